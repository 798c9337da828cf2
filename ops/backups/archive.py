"""The format of the backups in one store. docs/backup.md describes it.

A Parquet file is named for its SHA-256, and never changes. A manifest is written last, and makes a backup exist.
"""

from __future__ import annotations

import hashlib
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Final, TypeVar

import pyarrow as pa
import pyarrow.json as pj
import pyarrow.parquet as pq
from pydantic import AwareDatetime

from ops.backups.catalog import Entry
from ops.backups.stores import Store
from ops.clients.bounded import batched
from ops.errors import Failed, Refused
from ops.model.rows import SYSTEM_FIELDS, Row
from ops.runs.result import Part
from ops.runs.store import dump, load

FORMAT: Final = 1
HEADER: Final = "store.json"
_MANIFEST = re.compile(r"manifests/(\d{6})\.json")
_CHUNKS = pa.schema({"documentId": "string", "id": "string", "content": "string", "fields": "string"})
_DOCUMENTS = pa.schema(
    {"id": "string", "projectId": "string", "file": "string", "chunks": "int64", "whole": "bool"}
    | {"fields": "string", "restrictions": "string", "stored": "int64", "unsaved": "bool"}
)
_NOT_IN_FIELDS = SYSTEM_FIELDS | {"documentId", "id", "content"}
_ROWS_AT_ONCE = 2000


class Damaged(Failed):
    def __init__(self, store: Store, name: str) -> None:
        super().__init__(f"{store.place}/{name} is missing, cut short or altered.")


class Header(Part):
    """What holds for every backup in a store."""

    format: int = FORMAT
    environment: str
    database: str
    forgotten: frozenset[str] = frozenset()  # the documents whose text the store must never have
    unerased: frozenset[str] = frozenset()  # those of them that a cut-off run may have left in some file


class Manifest(Part):
    format: int = FORMAT
    number: int
    environment: str
    account: str | None
    taken_at: AwareDatetime
    catalog: str  # the documents file
    documents: int  # that have saved text
    chunks: int


Model = TypeVar("Model", Header, Manifest)


class Archive:
    def __init__(self, store: Store) -> None:
        self.store = store

    def header(self) -> Header | None:
        """Return the store's header, or None if nothing was ever saved there."""
        is_new = self.store.read(HEADER) is None and not self.store.names("manifests") + self.store.names("chunks")
        return None if is_new else self._read_model(HEADER, Header)

    def write_header(self, header: Header) -> None:
        self.store.write(HEADER, header.model_dump_json(by_alias=True, indent=2).encode())

    def numbers(self) -> list[int]:
        """Return the numbers of the finished backups, oldest first."""
        return [int(found[1]) for name in self.store.names("manifests") if (found := _MANIFEST.fullmatch(name))]

    def manifest(self, number: int) -> Manifest:
        return self._read_model(manifest_name(number), Manifest)

    def newest(self) -> Manifest | None:
        return self.manifest(numbers[-1]) if (numbers := self.numbers()) else None

    def write_manifest(self, manifest: Manifest) -> None:
        content = manifest.model_dump_json(by_alias=True, indent=2).encode()
        self.store.write(manifest_name(manifest.number), content)

    def entries(self, catalog: str) -> Iterator[Entry]:
        for batch in self._open(catalog).iter_batches(_ROWS_AT_ONCE, use_threads=False):
            yield from map(Entry.of, batch.to_pylist())

    def write_catalog(self, entries: Iterable[Entry]) -> str:
        """Write a documents file, and return its name."""
        return self._write("documents", _DOCUMENTS, map(_documents_table, batched(entries, _ROWS_AT_ONCE)))

    def chunks(self, file: str) -> list[Row]:
        """Return a file's chunks, each as Cosmos had it but for the system fields."""
        return list(map(_as_chunk, self._open(file).read(use_threads=False).to_pylist()))

    def owners(self, file: str) -> list[str]:
        """Return the documentId of each chunk in a file."""
        return list(self._open(file).read(["documentId"], use_threads=False)["documentId"].to_pylist())

    def write_chunks(self, chunks: Sequence[Row]) -> str:
        """Write a chunks file, and return its name."""
        return self._write("chunks", _CHUNKS, [_chunks_table(chunks)])

    def is_intact(self, file: str) -> bool:
        with suppress(Damaged):
            return bool(self._read_checked(file))
        return False

    def checkpoints(self, number: int) -> Iterator[list[Entry]]:
        """Yield what the unfinished attempts at this backup saved, oldest first."""
        return filter(None, map(self._read_checkpoint, self._checkpoint_names(number)))

    def next_checkpoint(self, number: int) -> int:
        return max((int(re.split("[-.]", name)[1]) for name in self._checkpoint_names(number)), default=0) + 1

    def write_checkpoint(self, number: int, sequence: int, entries: Iterable[Entry]) -> None:
        self._write_checkpoint(f"unfinished/{number:06}-{sequence:06}.json", entries)

    def rewrite_checkpoints(self, rewrite: Callable[[Entry], Entry]) -> None:
        """Pass each checkpoint's entries through `rewrite`, and keep those that still have text."""
        for name in self._checkpoint_names():
            self._write_checkpoint(name, (each for each in map(rewrite, self._read_checkpoint(name)) if each.file))

    def delete_checkpoints(self) -> None:
        for name in self._checkpoint_names():
            self.store.delete(name)

    def _read_checkpoint(self, name: str) -> list[Entry]:
        with suppress(ValueError):  # its documents are read from DEMI again
            return list(map(Entry.of, load(self.store.read(name) or b"")))
        return []

    def _write_checkpoint(self, name: str, entries: Iterable[Entry]) -> None:
        self.store.write(name, dump([each.as_record() for each in entries]))

    def _checkpoint_names(self, number: int | None = None) -> list[str]:
        backup = r"\d{6}" if number is None else f"{number:06}"
        return [name for name in self.store.names("unfinished") if re.fullmatch(rf"\w+/{backup}-\d+\.json", name)]

    def _write(self, folder: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> str:
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, schema, compression="zstd", use_dictionary=False, write_statistics=False) as writer:
            for table in tables:
                writer.write_table(table)
        content = sink.getvalue().to_pybytes()
        name = _name_of(folder, content)
        self.store.write(name, content)
        return name

    def _open(self, file: str) -> pq.ParquetFile:
        return pq.ParquetFile(pa.BufferReader(self._read_checked(file)))

    def _read_checked(self, file: str) -> bytes:
        content = self.store.read(file)
        if content is None or _name_of(file.partition("/")[0], content) != file:
            raise Damaged(self.store, file)
        return content

    def _read_model(self, name: str, model: type[Model]) -> Model:
        try:
            values = load(self.store.read(name) or b"")
            if values["format"] > FORMAT:
                raise Refused(f"{self.store.place}/{name} has format {values['format']}, which needs a newer demi-ops.")
            return model.model_validate(values)
        except (ValueError, TypeError, KeyError):
            raise Damaged(self.store, name) from None


def manifest_name(number: int) -> str:
    return f"manifests/{number:06}.json"


def _name_of(folder: str, content: bytes) -> str:
    return f"{folder}/{hashlib.sha256(content).hexdigest()}.parquet"


# Neither table is made with `pa.array`, which would import pandas, and that takes 50 MB.


def _documents_table(entries: list[Entry]) -> pa.Table:
    lines = b"\n".join(dump(each.as_record()) for each in entries)
    one_block = pj.ReadOptions(use_threads=False, block_size=len(lines) + 1)
    return pj.read_json(pa.BufferReader(lines), one_block, pj.ParseOptions(explicit_schema=_DOCUMENTS))


def _chunks_table(chunks: Sequence[Row]) -> pa.Table:
    columns = []
    for cells in zip(*map(_cells, chunks), strict=True):
        offsets = array("i", accumulate(map(len, cells), initial=0))
        columns.append(pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(b"".join(cells))))
    return pa.Table.from_arrays(columns, schema=_CHUNKS)


def _cells(chunk: Row) -> tuple[bytes, ...]:
    fields = {name: value for name, value in chunk.items() if name not in _NOT_IN_FIELDS}
    try:
        content = chunk["content"].encode()
    except (KeyError, AttributeError, UnicodeEncodeError):  # JSON can have half a surrogate pair, and Parquet can't
        fields["content"] = chunk.get("content")
        content = str(fields["content"] or "").encode(errors="replace")
    return chunk["documentId"].encode(), chunk["id"].encode(), content, dump(fields)


def _as_chunk(record: Row) -> Row:
    fields: Row = load(record.pop("fields"))
    return record | fields
