"""A snapshot on disk: Parquet files, and a manifest with their checksums."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from ops.clients.bounded import batched
from ops.clients.decoding import read_json
from ops.errors import Refused
from ops.jobs.corpus_stats.columns import SCHEMAS, hide_sealed_copies
from ops.model.rows import Row
from ops.runs.files import replace_file

FORMAT = 1
FOLDER = "snapshot"  # inside a run folder
MANIFEST = "manifest.json"
ROWS_AT_ONCE = 10_000


class Counts(BaseModel):
    """A snapshot's totals. The chunk counts are None if chunks weren't counted."""

    projects: int = Field(description="Projects, sealed ones included")
    documents: int = Field(description="Documents, sealed ones included")
    districts: int = Field(description="Districts")
    chunks: int | None = Field(default=None, description="Chunks, sealed ones included")
    sealed_chunks: int | None = Field(
        default=None, description="Chunks of sealed documents, which the snapshot leaves out"
    )
    request_charge: float = Field(description="Request units (RU) that the snapshot cost")
    chunk_request_charge: float | None = Field(default=None, description="Of those, the RU spent on chunks")


class Manifest(BaseModel):
    format: int = FORMAT
    environment: str
    account: str | None
    database: str
    taken_at: AwareDatetime
    counts: Counts
    sha256: dict[str, str] = {}


@dataclass(frozen=True)
class StoredSnapshot:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> Self:
        """Open a run folder, or the snapshot folder in it. Refuses a snapshot with a missing or altered file."""
        if not path.is_dir():
            raise Refused(f"{path} isn't a folder. Name a corpus-stats run folder, or the snapshot folder in it.")
        folder = path / FOLDER if (path / FOLDER).is_dir() else path
        manifest = _read_manifest(folder)
        for name in SCHEMAS:
            file = _file(folder, name)
            if not file.is_file() or _digest(file) != manifest.sha256.get(name):
                raise Refused(f"{file} is missing, cut short or altered. Copy the snapshot again, or take a new one.")
        return cls(folder, manifest)

    def table(self, name: str) -> pa.Table:
        with pq.ParquetFile(_file(self.path, name)) as file:
            table = file.read()
        return hide_sealed_copies(table) if name == "documents" else table  # earlier releases didn't hide them

    def copy_to(self, folder: Path) -> None:
        with drafting(folder) as draft:
            for file in (*(_file(self.path, name) for name in SCHEMAS), self.path / MANIFEST):
                shutil.copyfile(file, draft / file.name)


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, and rename it to `folder` only if the block raises no error."""
    draft = folder.with_suffix(".partial")
    draft.mkdir(mode=0o700)
    try:
        yield draft
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def as_table(name: str, records: Iterable[Row]) -> pa.Table:
    schema = SCHEMAS[name].with_metadata({"demi_ops_snapshot_format": str(FORMAT)})
    batches = [pa.RecordBatch.from_pylist(batch, schema) for batch in batched(records, ROWS_AT_ONCE)]
    return pa.Table.from_batches(batches, schema)


def write_table(folder: Path, name: str, table: pa.Table) -> None:
    pq.write_table(table, _file(folder, name), compression="zstd")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    manifest.sha256 = {name: _digest(_file(folder, name)) for name in SCHEMAS}
    replace_file(folder / MANIFEST, manifest.model_dump_json(indent=1).encode())


def rows_of(table: pa.Table) -> Iterator[Row]:
    for batch in table.to_batches(ROWS_AT_ONCE):
        yield from batch.to_pylist()


def _read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    if not file.is_file():
        raise Refused(f"{folder} holds no whole snapshot: there is no {MANIFEST}, which a finished one has.")
    content = read_json(file)
    if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
        raise Refused(f"{folder} is a snapshot of format {content['format']}, and this demi-ops reads {FORMAT}.")
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        raise Refused(f"{file} isn't the manifest of a demi-ops snapshot.") from error


def _file(folder: Path, name: str) -> Path:
    return folder / f"{name}.parquet"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
