"""The rows that would trip an analysis or a search, each kind counted and listed."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from ops.jobs.corpus_stats.store import StoredSnapshot, rows_of
from ops.runs.run import Run

CHECKS = {
    "public_under_non_public": "Public documents in a project that isn't public",
    "no_read_list": "Documents without a read list",
    "no_file_key": "Documents without a file key",
    "unresolved_refs": "Documents with a raw List id in place of a label",
    "no_project": "Documents that name no project",
    "unknown_project": "Documents under a notification, or a project that isn't stored",
    "repeated_ids": "Document rows that share an id",
    "unreadable_documents": "Documents with a value that can't be read",
    "extracted_without_chunks": "Documents marked as extracted that have no chunks",
    "chunks_without_document": "Missing documents that still have chunks",
    "no_centroid": "Projects without a centroid",
    "unreadable_projects": "Projects with a value that can't be read",
}
_HEADINGS = {
    "id": "Id",
    "document_id": "Document id",
    "name": "Name",
    "project_id": "Project id",
    "parent": "Its projectId is",
    "unresolved": "Fields",
    "unreadable": "Fields",
    "chunks": "Chunks",
}


def check_quality(run: Run, snapshot: StoredSnapshot) -> dict[str, int | None]:
    """The count for each check, which is None for one that needs chunks that weren't counted."""
    counts: dict[str, int | None] = dict.fromkeys(CHECKS)
    for name, rows in _findings(snapshot):
        table = run.table(name, CHECKS[name], [_HEADINGS[column] for column in rows.column_names])
        for row in rows_of(rows):
            table.add(*("" if cell is None else cell for cell in row.values()))
        counts[name] = len(table)
        run.safe_point()
    return counts


def _findings(snapshot: StoredSnapshot) -> Iterator[tuple[str, pa.Table]]:
    projects = snapshot.table("projects")
    documents = snapshot.table("documents")
    field = pc.field

    def documents_where(condition: pc.Expression, detail: str = "project_id") -> pa.Table:
        return documents.filter(condition).select(["id", "name", detail])

    is_public = field("visibility") == "public"
    closed_projects = projects.filter(~is_public)["id"]
    repeated = documents.group_by("id").aggregate([([], "count_all")]).filter(field("count_all") > 1)["id"]
    yield "public_under_non_public", documents_where(is_public & _among("project_id", closed_projects))
    yield "no_read_list", documents_where(field("visibility") == "unset")
    yield "no_file_key", documents_where(~field("has_file_key"))
    yield "unresolved_refs", documents_where(field("unresolved").is_valid(), "unresolved")
    yield "no_project", documents_where(field("parent").isin(["null", "absent", "empty"]), "parent")
    yield "unknown_project", documents_where(field("parent") == "unknown")
    yield "repeated_ids", documents_where(_among("id", repeated)).sort_by("id")
    yield "unreadable_documents", documents_where(field("unreadable").is_valid(), "unreadable")
    unplaced = field("longitude").is_null() & (field("visibility") != "sealed")
    yield "no_centroid", projects.filter(unplaced).select(["id", "name"])
    yield "unreadable_projects", projects.filter(field("unreadable").is_valid()).select(["id", "name", "unreadable"])
    if snapshot.manifest.counts.chunks is not None:
        chunks = snapshot.table("chunks")
        chunkless = chunks.filter(field("chunks") == 0)["document_id"]
        yield "extracted_without_chunks", documents_where(field("is_extracted") & _among("id", chunkless))
        yield "chunks_without_document", chunks.filter(~field("has_document")).select(["document_id", "chunks"])


def _among(column: str, ids: pa.ChunkedArray) -> pc.Expression:
    return pc.field(column).isin(ids.combine_chunks())  # left in chunks, an empty column would lose its type
