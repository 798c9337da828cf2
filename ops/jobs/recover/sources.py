"""The three sources of saved text: a backup, the team's dump, and the chunks index."""

from __future__ import annotations

import gzip
import re
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from ops.backups.archive import Archive, Damaged
from ops.backups.catalog import Catalog
from ops.backups.stores import open_store, split_manifest
from ops.clients.search import literal
from ops.demi.index_rows import odata_in, other_documents, rows_matching
from ops.errors import Failed, Refused
from ops.model.extraction import extracted_at, last_extracted_at
from ops.model.recovery import SavedText, digest_of
from ops.model.restrictions import Restriction
from ops.model.rows import Row, without_system_fields
from ops.model.selection import Selection
from ops.model.values import to_number, to_timestamp
from ops.runs.run import Run
from ops.runs.store import create_store, load

USUAL_CHUNKS = 20  # of a document
INGEST_ENDS_WITHIN_S = 5  # of its last write to a chunk


class Source(ABC):
    description: str

    @abstractmethod
    def texts(self, document_ids: Sequence[str]) -> Mapping[str, SavedText]:
        """Return each document's saved text, which has no chunks if the source lacks it."""

    @abstractmethod
    def sizes(self, document_ids: Sequence[str]) -> dict[str, int]:
        """Return about how many chunks the source has of each document, in the best order for reading them."""

    @abstractmethod
    def other_documents(self, stored: Mapping[str, object]) -> Iterator[str]:
        """Yield the documents that the source has text of, except the `stored`, which come with their projectId."""

    def restrictions(self, document_id: str) -> Sequence[Restriction]:
        return ()


def open_source(run: Run, place: str | None, selection: Selection) -> Source:
    if place is None:
        return IndexSource(run)
    if "://" not in place and not Path(place).exists():
        raise Refused(f"{place} doesn't exist. Check --from.")
    store, number = split_manifest(place)
    if number is None and Path(place).is_file():
        return DumpSource(run, Path(place), selection)
    return BackupSource(run, store, number)


class BackupSource(Source):
    def __init__(self, run: Run, place: str, number: int | None) -> None:
        """Open that backup, or the newest. The restrictions are always the newest's, which has any that came since."""
        self._archive = archive = Archive(open_store(place, run.services))
        header, newest = archive.header(), archive.newest()
        if header is None or newest is None:
            raise Refused(f"{place} has no finished backup. Give what the backup's --to was given, or a dump's file.")
        manifest = newest if number is None else archive.manifest(number)
        self.description = (
            f"backup {manifest.number} in {place}, taken of {manifest.environment} "
            f"at {manifest.taken_at:%Y-%m-%d %H:%M} UTC"
        )
        if manifest.environment != run.target.environment:
            run.warn(f"The backup is of {manifest.environment}, and this run is for {run.target.environment}.")
        entries = archive.entries(manifest.catalog)
        # A forget that was cut off may have left their text in the files.
        self._catalog = Catalog(run.resources, (e.without_text() if e.id in header.forgotten else e for e in entries))
        self._newest = self._catalog if manifest == newest else Catalog(run.resources, archive.entries(newest.catalog))
        self._chunks_in = lru_cache(maxsize=2)(archive.chunks)

    def texts(self, document_ids: Sequence[str]) -> dict[str, SavedText]:
        texts = {}
        for entry in map(self._catalog.get, document_ids):
            chunks = [c for c in self._chunks_in(entry.file) if c["documentId"] == entry.id] if entry.file else []
            if len(chunks) != entry.saved:
                raise Damaged(self._archive.store, str(entry.file))
            as_of = max(extracted_at(entry.fields), last_extracted_at(chunks))
            doubt = "" if entry.is_whole else "DEMI didn't claim just these chunks when they were saved"
            texts[entry.id] = SavedText(chunks, entry.fields, entry.is_whole, as_of, self.restrictions(entry.id), doubt)
        return texts

    def sizes(self, document_ids: Sequence[str]) -> dict[str, int]:
        found = ((entry.file or "", entry.id, entry.saved) for entry in map(self._catalog.get, document_ids))
        return {id: chunks for _, id, chunks in sorted(found)}

    def other_documents(self, stored: Mapping[str, object]) -> Iterator[str]:
        return (entry.id for entry in self._catalog if entry.saved and entry.id not in stored)

    def restrictions(self, document_id: str) -> Sequence[Restriction]:
        return self._newest.get(document_id).restrictions


class DumpSource(Source):
    """A whole chunk on each line, in no order. A resumed export repeats lines, and the later one is the newer."""

    def __init__(self, run: Run, path: Path, selection: Selection) -> None:
        self.description = f"the dump {path}"
        schema = "CREATE TABLE lines (document TEXT, line TEXT); CREATE INDEX by_document ON lines (document)"
        self._db = run.resources.enter_context(closing(create_store("", schema, 1, durable=False)))
        with run.progress("Lines of the dump") as progress:
            for chunk, line in _read_dump(path):
                if selection.chooses("chunks", chunk):
                    self._db.execute("INSERT INTO lines VALUES (?, ?)", (chunk["documentId"], line))
                progress.advance()
        if not progress.done:
            raise Failed(f"{path} is empty.")

    def texts(self, document_ids: Sequence[str]) -> dict[str, SavedText]:
        query = "SELECT line FROM lines WHERE document = ? ORDER BY rowid"
        return {id: _text_of([load(line) for (line,) in self._db.execute(query, (id,))]) for id in document_ids}

    def sizes(self, document_ids: Sequence[str]) -> dict[str, int]:
        counts = dict(self._db.execute("SELECT document, count(*) FROM lines GROUP BY document"))
        return {id: counts.get(id, 0) for id in document_ids}

    def other_documents(self, stored: Mapping[str, object]) -> Iterator[str]:
        return (id for (id,) in self._db.execute("SELECT DISTINCT document FROM lines") if id not in stored)


def _text_of(lines: Sequence[Row]) -> SavedText:
    """Return one document's text. Only its own lines date it, since an export takes hours and may be appended to."""
    chunks = {line["id"]: without_system_fields(line) for line in lines}
    is_mixed = any(digest_of(line) != digest_of(chunks[line["id"]]) for line in lines)
    doubt = "The dump has two extractions of one of its chunks, and the later is taken" if is_mixed else ""
    last_write = max((to_number(line.get("_ts")) or 0 for line in lines), default=0)
    ended_at = to_timestamp((last_write + INGEST_ENDS_WITHIN_S) * 1000) if last_write else None
    as_of = max(ended_at or "", last_extracted_at(lines))
    return SavedText(list(chunks.values()), as_of=as_of, doubt=doubt, is_mixed=is_mixed)


def _read_dump(path: Path) -> Iterator[tuple[Row, str]]:
    """Yield each chunk with its line. Fail on a line that isn't a whole chunk, and never repeat its text."""
    number = 0
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):
                if line.strip():
                    yield _parse_chunk(line, f"{path}, line {number:,}"), line
    except UnicodeDecodeError:
        raise Failed(f"{path} isn't UTF-8 text. A dump has a chunk's JSON on each line, or is that as .gz.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Failed(f"{path} is cut short or damaged, after line {number:,}: {error}.") from None


def _parse_chunk(line: str, where: str) -> Row:
    try:
        chunk = load(line)
    except (ValueError, RecursionError):
        raise Failed(
            f"{where} is cut short, or isn't JSON. If an export was cut off there, delete that line and try again."
        ) from None
    match chunk:
        case {"id": str(id), "documentId": str(owner), "content": str()} if id.startswith(f"{owner}::"):
            return dict(chunk)
    raise Failed(f"{where} isn't a chunk, which has a documentId, an id that begins with that and ::, and content.")


class IndexSource(Source):
    """The index has each chunk's id, page and content. It never drops a row by itself."""

    def __init__(self, run: Run) -> None:
        self._index = run.services.index("chunks")
        self._columns = self._index.columns_among(["content", "pageNumber", "pageNumbered"])
        self.description = f"the {self._index.name} index"
        if "content" not in self._columns:
            raise Refused(f"The {self._index.name} index doesn't return its content. Give --from.")

    def texts(self, document_ids: Sequence[str]) -> dict[str, SavedText]:
        chunks = defaultdict(list)
        for row in rows_matching(self._index, odata_in("documentId", document_ids), columns=self._columns):
            position = re.fullmatch(rf"{re.escape(row['documentId'])}::p\d+::c(\d+)", row["chunkId"])
            if position and isinstance(row["content"], str):
                values = {name: row[name] for name in ("documentId", "read", *self._columns) if row[name] is not None}
                chunks[row["documentId"]].append(values | {"id": row["chunkId"], "chunkIndex": int(position[1])})
        return {id: SavedText(sorted(chunks[id], key=lambda chunk: chunk["chunkIndex"])) for id in document_ids}

    def sizes(self, document_ids: Sequence[str]) -> dict[str, int]:
        return dict.fromkeys(document_ids, USUAL_CHUNKS)

    def other_documents(self, stored: Mapping[str, object]) -> Iterator[str]:
        """Search project by project, so that no filter has to name every stored document."""
        by_project = defaultdict(list)
        for id, project_id in stored.items():
            by_project[project_id].append(id)
        named = {
            project_id: ids for project_id, ids in by_project.items() if isinstance(project_id, str) and project_id
        }
        scopes = {f"projectId eq {literal(project_id)}": ids for project_id, ids in named.items()}
        scopes[f"not {odata_in('projectId', named)}"] = []
        pages = (page for within, ids in scopes.items() for page in other_documents(self._index, within, ids))
        return iter(dict.fromkeys(id for page in pages for id in page if id not in stored))
