"""Stream DEMI's rows into a snapshot."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ops.clients.cosmos import Container
from ops.demi.rows import read_afresh, select_list
from ops.errors import Failed
from ops.jobs.corpus_stats.chunk_counts import ChunkCounts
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
from ops.model.rows import Row
from ops.runs.run import Run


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
    rows = read_afresh(run.services.container("documents"), "id", ids, select_list(*_document_fields(run)))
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
