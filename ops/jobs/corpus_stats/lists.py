"""The lists made from a snapshot: documents by project, and the rows that fail each data quality check."""

from __future__ import annotations

from collections import Counter, defaultdict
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
    "extracted_without_chunks": "Documents with contentExtracted set and no chunks",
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
_SEALED_DOCUMENTS = ("(sealed documents)", "")  # the name and id of their row in the list by project
_BY_PROJECT = ["Project", "Id", "Documents", "Public", "Extracted", "Known size (MB)"]


def list_by_project(run: Run, snapshot: StoredSnapshot) -> None:
    """List the projects, largest first. Every document is in one row, so the column adds up to the corpus."""
    names = {
        project["id"]: "(sealed project)" if project["visibility"] == "sealed" else project["name"] or "(no name)"
        for project in rows_of(snapshot.table("projects"))
    }
    totals = defaultdict(Counter, {(name, id): Counter[str]() for id, name in names.items()})
    documents = snapshot.table("documents").select(["project_id", "parent", "visibility", "is_extracted", "file_size"])
    for document in rows_of(documents):
        id = document["project_id"] or ""
        labels = {"project": names.get(id), "unknown": "(not a stored project)", None: _SEALED_DOCUMENTS[0]}
        total = totals[labels.get(document["parent"]) or "(no project)", id]
        total["documents"] += 1
        total["public"] += document["visibility"] == "public"
        total["extracted"] += document["is_extracted"] is True
        total["bytes"] += document["file_size"] or 0

    table = run.table("documents_by_project", "The projects with the most documents", _BY_PROJECT)
    for (name, id), total in sorted(totals.items(), key=lambda item: (-item[1]["documents"], item[0])):
        if (name, id) == _SEALED_DOCUMENTS:
            table.add(name, id, total["documents"], 0, None, None)
        else:
            table.add(name, id, total["documents"], total["public"], total["extracted"], round(total["bytes"] / 1e6, 1))


def check_quality(run: Run, snapshot: StoredSnapshot) -> dict[str, int | None]:
    """List the rows that fail each check, and return their counts. A count is None if it needs uncounted chunks."""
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
    no_centroid = field("longitude").is_null() & (field("visibility") != "sealed")
    yield "no_centroid", projects.filter(no_centroid).select(["id", "name"])
    yield "unreadable_projects", projects.filter(field("unreadable").is_valid()).select(["id", "name", "unreadable"])
    if snapshot.manifest.counts.chunks is not None:
        chunks = snapshot.table("chunks")
        chunkless = chunks.filter(field("chunks") == 0)["document_id"]
        yield "extracted_without_chunks", documents_where(field("is_extracted") & _among("id", chunkless))
        yield "chunks_without_document", chunks.filter(~field("has_document")).select(["document_id", "chunks"])


def _among(column: str, ids: pa.ChunkedArray) -> pc.Expression:
    return pc.field(column).isin(ids.combine_chunks())  # an empty ChunkedArray would lose its type
