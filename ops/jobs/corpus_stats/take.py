"""Taking a snapshot: stream DEMI's rows into Parquet files, and count each document's chunks."""

from __future__ import annotations

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ops.clients.cosmos import Container
from ops.demi.rows import read_after_catch_up, select_list
from ops.errors import Failed
from ops.jobs.corpus_stats.columns import (
    DISTRICTS,
    DOCUMENTS,
    PROJECTS,
    document_record,
    fields_of,
    hide_sealed_copies,
    record,
)
from ops.jobs.corpus_stats.store import Counts, Manifest, as_table, drafting, write_manifest, write_table
from ops.model.chunks import ParentFields
from ops.model.rows import Row
from ops.runs.run import Run
from ops.runs.tables import encodable

_TABLES = """
CREATE TABLE documents (id TEXT, stamp BLOB, sealed INTEGER, extracted INTEGER);
CREATE INDEX by_id ON documents (id, stamp);
CREATE TABLE chunks (id TEXT, stamp BLOB, n INTEGER);
"""
# While a document is being moved it has two rows, and a chunk that agrees with either is stamped.
_BY_DOCUMENT = """
SELECT id, max(has_document), max(sealed), sum(n), sum(stamped), sum(unstamped) FROM (
    SELECT id, 1 AS has_document, sealed, 0 AS n, 0 AS stamped, 0 AS unstamped FROM documents
    UNION ALL
    SELECT id, 0, 0, n, n * EXISTS (SELECT 1 FROM documents d WHERE d.id = c.id AND d.stamp = c.stamp),
           n * (stamp IS NULL)
    FROM chunks c
) GROUP BY id
"""
_UNMATCHED = """
SELECT id FROM chunks WHERE id IS NOT NULL AND id NOT IN (SELECT id FROM documents)
UNION
SELECT id FROM documents WHERE extracted AND id NOT IN (SELECT id FROM chunks WHERE id IS NOT NULL)
"""


def take_snapshot(run: Run, folder: Path, *, count_chunks: bool) -> None:
    meter = run.services.meter
    taken_at = datetime.now(UTC)
    parent_fields = run.target.settings.parent_fields
    with drafting(folder) as draft, closing(ChunkCounts(parent_fields)) as chunk_counts:
        projects = as_table("projects", (record(PROJECTS, row) for row in _rows(run, "projects", fields_of(PROJECTS))))
        project_ids = set(projects["id"].to_pylist())
        outlines = _rows(run, "boundaries", fields_of(DISTRICTS), "c.type = 'Regional District'")
        districts = as_table("districts", (record(DISTRICTS, row) for row in outlines))
        documents = _documents(_rows(run, "documents", _document_fields(run)), project_ids, chunk_counts)
        counts = Counts(
            projects=len(projects),
            districts=len(districts),
            documents=len(documents),
            request_charge=meter.request_charge,
        )
        if count_chunks:
            for page in _pages(run, "chunks", ("documentId", *parent_fields.indexed)):
                chunk_counts.add_chunks(page)
            counts.chunk_request_charge = round(meter.request_charge - counts.request_charge, 2)
            documents = _with_unmatched_read_again(run, documents, project_ids, chunk_counts)
            counts.documents = len(documents)
            counts.chunks, counts.sealed_chunks = chunk_counts.totals()
        counts.request_charge = round(meter.request_charge, 2)
        write_table(draft, "projects", projects)
        write_table(draft, "districts", districts)
        write_table(draft, "documents", hide_sealed_copies(documents))
        write_table(draft, "chunks", as_table("chunks", chunk_counts.records(counted=count_chunks)))
        manifest = Manifest(
            environment=run.target.environment,
            account=run.target.account,
            database=run.target.settings.cosmos_nosql_database,
            taken_at=taken_at,
            counts=counts,
        )
        write_manifest(draft, manifest)


def _documents(rows: Iterable[Row], project_ids: set[str], chunk_counts: ChunkCounts) -> pa.Table:
    """Build the table of these documents, and add each of them to `chunk_counts`."""

    def counted(row: Row) -> Row:
        cells = document_record(row, project_ids)
        chunk_counts.add_document(row, cells)
        return cells

    return as_table("documents", map(counted, rows))


def _with_unmatched_read_again(
    run: Run, documents: pa.Table, project_ids: set[str], chunk_counts: ChunkCounts
) -> pa.Table:
    """Reread the documents that don't match their chunks, in case they were uploaded or deleted during the run."""
    ids = chunk_counts.unmatched()
    chunk_counts.forget_documents(ids)
    rows = read_after_catch_up(run.services.container("documents"), "id", ids, select_list(*_document_fields(run)))
    matched = documents.filter(~pc.field("id").isin(pa.array(ids, pa.string())))
    return pa.concat_tables([matched, _documents(rows, project_ids, chunk_counts)])


def _document_fields(run: Run) -> list[str]:
    return [*fields_of(DOCUMENTS), *run.target.settings.parent_fields.names]


def _rows(run: Run, name: str, fields: Iterable[str], where: str = "") -> Iterator[Row]:
    return chain.from_iterable(_pages(run, name, fields, where))


def _pages(run: Run, name: str, fields: Iterable[str], where: str = "") -> Iterator[list[Row]]:
    """Yield pages of the matching rows, and check their number against a COUNT from before and after the read."""
    container = run.services.container(name)
    query = f"SELECT {select_list(*fields)} FROM c" + (f" WHERE {where}" if where else "")
    before = _count_now(container, where)
    read = 0
    with run.progress(f"Reading {name}", before) as progress:
        for page in container.pages(query):
            yield page
            read += len(page)
            progress.advance(len(page))
    after = _count_now(container, where)
    if read < min(before, after):
        raise Failed(f"Cosmos gave {read:,} of its {min(before, after):,} {name}, so no snapshot was kept. Run again.")
    if not before == read == after:
        run.warn(f"The {name} changed as they were read: {before:,} before, {read:,} read, {after:,} after.")


def _count_now(container: Container, where: str) -> int:
    container.catch_up()
    return container.count(where)


class ChunkCounts:
    """Counts chunks by document. Cosmos's SDK can't GROUP BY, so a temporary SQLite file does, in constant memory."""

    def __init__(self, fields: ParentFields) -> None:
        self._fields = fields
        self._database = sqlite3.connect("")  # a temporary file, which SQLite deletes itself
        self._database.executescript(_TABLES)

    def close(self) -> None:
        self._database.close()

    def add_document(self, row: Row, cells: Row) -> None:
        entry = cells["id"], self._stamp(row), cells["visibility"] == "sealed", cells.get("is_extracted")
        self._database.execute("INSERT INTO documents VALUES (?, ?, ?, ?)", entry)

    def forget_documents(self, ids: Iterable[str]) -> None:
        self._database.executemany("DELETE FROM documents WHERE id = ?", ((id,) for id in ids))

    def unmatched(self) -> list[str]:
        """Return the ids that have chunks and no document, or an extracted document and no chunks."""
        return [id for (id,) in self._database.execute(_UNMATCHED)]

    def add_chunks(self, chunks: list[Row]) -> None:
        groups = Counter(
            (_document_id(chunk), None if self._fields.is_behind(chunk) else self._stamp(chunk)) for chunk in chunks
        )
        self._database.executemany("INSERT INTO chunks VALUES (?, ?, ?)", [(*key, n) for key, n in groups.items()])

    def totals(self) -> tuple[int, int]:
        """Return the number of all chunks, and of the chunks of sealed documents."""
        query = "SELECT total(n), total(n * (id IN (SELECT id FROM documents WHERE sealed))) FROM chunks"
        chunks, sealed = self._database.execute(query).fetchone()
        return int(chunks), int(sealed)

    def records(self, *, counted: bool) -> Iterator[Row]:
        """Yield a row for each document id, including the ids that only chunks refer to."""
        for id, has_document, sealed, chunks, stamped, unstamped in self._database.execute(_BY_DOCUMENT):
            cells = {"document_id": id, "has_document": bool(has_document)}
            if counted and not sealed:
                cells["chunks"] = chunks
                if has_document:
                    cells |= {"stamped": stamped, "outdated": chunks - stamped - unstamped, "unstamped": unstamped}
            yield cells

    def _stamp(self, row: Row) -> bytes:
        return hashlib.blake2b(ascii(self._fields.of(row)).encode(), digest_size=8).digest()


def _document_id(chunk: Row) -> str | None:
    id = chunk.get("documentId")
    return encodable(id) if isinstance(id, str) else None
