"""The snapshot's columns. They are an allowlist: a field that isn't named here is never read from Cosmos."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ops.jobs.corpus_stats import values
from ops.jobs.corpus_stats.values import Reader, Unreadable, optional
from ops.model.documents import LIST_FIELDS
from ops.model.rows import Row
from ops.runs.tables import encodable

TEXT = pa.string()
COUNT = pa.int64()
BOOLEAN = pa.bool_()
DEGREES = pa.float64()
MOMENT = pa.timestamp("ms", "UTC")
_LIST_ID = re.compile(r"[0-9a-f]{24}")


class Column(NamedTuple):
    name: str
    field: str
    type: Any = TEXT
    read: Reader = optional(values.text)


_ID = Column("id", "id", TEXT, lambda id: encodable(str(id)))
_VISIBILITY = Column("visibility", "read", TEXT, values.visibility)
_DELETED = Column("is_deleted", "isDeleted", BOOLEAN, values.flag)

PROJECTS = (
    _ID,
    Column("name", "name", TEXT, optional(values.title)),
    _VISIBILITY,
    Column("source", "sourceSystem"),
    Column("eagle_id", "eagleId"),
    Column("type", "projectType"),
    Column("sub_type", "projectSubType"),
    Column("sector", "sector"),
    Column("proponent", "proponentName"),
    Column("state", "projectState"),
    Column("phase", "currentPhaseName", TEXT, values.named),
    Column("decision", "eacDecision", TEXT, values.named),
    Column("region", "region"),
    Column("date_added", "dateAdded", MOMENT, optional(values.moment)),
    Column("date_decided", "decisionDate", MOMENT, optional(values.moment)),
    Column("longitude", "centroid", DEGREES, optional(values.longitude)),
    Column("latitude", "centroid", DEGREES, optional(values.latitude)),
    _DELETED,
)
DOCUMENTS = (
    _ID,
    Column("name", "displayName", TEXT, optional(values.title)),
    _VISIBILITY,
    Column("source", "sourceSystem"),
    Column("project_id", "projectId"),
    Column("type", "type"),
    Column("type_id", "typeId"),
    Column("milestone", "milestone"),
    Column("milestone_id", "milestoneId"),
    Column("phase", "projectPhase"),
    Column("phase_id", "projectPhaseId"),
    Column("author_type", "documentAuthorType"),
    Column("author_type_id", "documentAuthorTypeId"),
    Column("date_posted", "datePosted", MOMENT, optional(values.moment)),
    Column("date_uploaded", "dateUploaded", MOMENT, optional(values.moment)),
    Column("file_type", "fileExt", TEXT, optional(values.extension)),
    Column("file_size", "fileSize", COUNT, optional(values.count)),
    Column("has_file_key", "s3Key", BOOLEAN, lambda key: optional(values.text)(key) is not None),
    Column("is_extracted", "contentExtracted", BOOLEAN, values.flag),
    Column("extraction_failed", "contentExtractionError", BOOLEAN, values.is_filled),
    Column("pages", "contentPageCount", COUNT, optional(values.count)),
    Column("stamp_pending", "parentFieldsPending", BOOLEAN, values.flag),
    _DELETED,
)
DISTRICTS = (_ID, Column("name", "name"), _VISIBILITY, Column("outline", "simplifiedGeometry", TEXT, values.outline))


def _schema(columns: Sequence[Column], *derived: str) -> pa.Schema:
    return pa.schema([*((c.name, c.type) for c in columns), *((name, TEXT) for name in (*derived, "unreadable"))])


SCHEMAS = {
    "projects": _schema(PROJECTS),
    "documents": _schema(DOCUMENTS, "parent", "unresolved"),
    "chunks": pa.schema(
        [
            ("document_id", TEXT),
            ("has_document", BOOLEAN),
            *((name, COUNT) for name in ("chunks", "stamped", "outdated", "unstamped")),
        ]
    ),
    "districts": _schema(DISTRICTS),
}


def fields_of(columns: Sequence[Column]) -> list[str]:
    return list(dict.fromkeys(column.field for column in columns))


def record(columns: Sequence[Column], row: Row) -> Row:
    """Convert a Cosmos row to cells. A value that can't be read is null, and its field is listed in `unreadable`."""
    if values.visibility(row.get("read")) == "sealed":
        columns = (_ID, _VISIBILITY)
    cells = {}
    unreadable = []
    for name, field, _, read in columns:
        try:
            cells[name] = read(row.get(field))
        except Unreadable:
            unreadable.append(field)
    return cells | {"unreadable": ", ".join(dict.fromkeys(unreadable)) or None}


def document_record(row: Row, project_ids: Collection[str]) -> Row:
    cells = record(DOCUMENTS, row)
    if cells["visibility"] == "sealed":
        return cells
    unresolved = [field for field, id_field in LIST_FIELDS.items() if _is_raw_id(row.get(field), row.get(id_field))]
    return cells | {"parent": _parent(row, project_ids), "unresolved": ", ".join(unresolved) or None}


def hide_sealed_copies(documents: pa.Table) -> pa.Table:
    """Reduce every row of a sealed document to its id. A copy left by a move could otherwise reveal its fields."""
    sealed = documents.filter(pc.field("visibility") == "sealed")["id"]
    is_sealed = pc.is_in(documents["id"], sealed.combine_chunks())
    kept = {"id": documents["id"], "visibility": "sealed"}
    columns = [pc.if_else(is_sealed, kept.get(name), documents[name]) for name in documents.column_names]
    return pa.table(columns, schema=documents.schema)


def _parent(row: Row, project_ids: Collection[str]) -> str:
    """Classify a document's projectId. Absent, null and "" are three partitions, and 7 isn't the partition "7"."""
    match row:
        case {"projectId": None}:
            return "null"
        case {"projectId": ""}:
            return "empty"
        case {"projectId": key}:
            return "project" if isinstance(key, str) and key in project_ids else "unknown"
    return "absent"


def _is_raw_id(label: object, list_id: object) -> bool:
    """Say whether a label is really a List id, which a seed stores when Eagle's List has no such entry."""
    return isinstance(label, str) and bool(label) and (label == list_id or bool(_LIST_ID.fullmatch(label)))
