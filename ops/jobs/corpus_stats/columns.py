"""The snapshot's columns, and how each is read. A field that isn't named here is never read from Cosmos."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ops.model import acl
from ops.model.contact_details import hide_contact_details
from ops.model.documents import LIST_FIELDS
from ops.model.rows import Row
from ops.model.values import LARGEST_EXACT_INTEGER, has_value, reference, to_number, to_timestamp
from ops.runs.tables import encodable

Reader = Callable[[Any], Any]

VISIBILITY = {acl.PUBLIC: "public", acl.IDIR: "idir", acl.STAFF: "staff", acl.TEAM: "team", acl.SEALED: "sealed"}
TEXT = pa.string()
COUNT = pa.int64()
BOOLEAN = pa.bool_()
DEGREES = pa.float64()
MOMENT = pa.timestamp("ms", "UTC")
_LIST_ID = re.compile(r"[0-9a-f]{24}")


class Unreadable(ValueError):
    """The field has a value, but of the wrong type or form. Each reader raises this rather than guess."""


def optional(read: Reader) -> Reader:
    return lambda value: read(value) if has_value(value) else None


def text(value: object) -> str:
    if isinstance(value, dict) or (found := reference(value)) is None:
        raise Unreadable
    return encodable(found)


def title(value: object) -> str:
    return hide_contact_details(text(value))


def named(value: object) -> str | None:
    """Read the name of a List entry, which a project stores as an object."""
    name = value.get("name") if isinstance(value, dict) else value
    return text(name) if has_value(name) else None


def extension(value: object) -> str:
    return text(value).strip().removeprefix(".").lower()


def count(value: object) -> int:
    number = to_number(value)
    if not isinstance(number, int) or not 0 <= number <= LARGEST_EXACT_INTEGER:
        raise Unreadable
    return number


def moment(value: object) -> datetime:
    if (found := to_timestamp(value)) is None:
        raise Unreadable
    return datetime.fromisoformat(found)


def flag(value: object) -> bool:
    """Read a boolean that is absent until it is first set."""
    if not isinstance(value, bool | None):
        raise Unreadable
    return value is True


def is_filled(value: object) -> bool:
    return has_value(value) and value is not False


def visibility(read: object) -> str:
    return VISIBILITY[acl.level(read)] if isinstance(read, list) else "unset"


def longitude(point: object) -> float:
    return _position(point.get("coordinates") if isinstance(point, dict) else point)[0]


def latitude(point: object) -> float:
    return _position(point.get("coordinates") if isinstance(point, dict) else point)[1]


def outline(geometry: Any) -> str:
    """Read a Polygon or MultiPolygon as a GeoJSON MultiPolygon, so that a map has only one type to draw."""
    try:
        polygons = {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}[geometry["type"]]
        positions = [[[_position(pair) for pair in ring] for ring in polygon if ring] for polygon in polygons]
    except (KeyError, TypeError):
        raise Unreadable from None
    return json.dumps({"type": "MultiPolygon", "coordinates": positions})


def _position(pair: object) -> tuple[float, float]:
    if isinstance(pair, list) and len(pair) >= 2:
        x = to_number(pair[0])
        y = to_number(pair[1])
        if x is not None and y is not None and abs(x) <= 180 and abs(y) <= 90:
            return float(x), float(y)
    raise Unreadable


class Column(NamedTuple):
    name: str
    field: str
    type: Any = TEXT
    read: Reader = optional(text)


_ID = Column("id", "id", TEXT, lambda id: encodable(str(id)))
_VISIBILITY = Column("visibility", "read", TEXT, visibility)
_DELETED = Column("is_deleted", "isDeleted", BOOLEAN, flag)

PROJECTS = (
    _ID,
    Column("name", "name", TEXT, optional(title)),
    _VISIBILITY,
    Column("source", "sourceSystem"),
    Column("eagle_id", "eagleId"),
    Column("type", "projectType"),
    Column("sub_type", "projectSubType"),
    Column("sector", "sector"),
    Column("proponent", "proponentName"),
    Column("state", "projectState"),
    Column("phase", "currentPhaseName", TEXT, named),
    Column("decision", "eacDecision", TEXT, named),
    Column("region", "region"),
    Column("date_added", "dateAdded", MOMENT, optional(moment)),
    Column("date_decided", "decisionDate", MOMENT, optional(moment)),
    Column("longitude", "centroid", DEGREES, optional(longitude)),
    Column("latitude", "centroid", DEGREES, optional(latitude)),
    _DELETED,
)
DOCUMENTS = (
    _ID,
    Column("name", "displayName", TEXT, optional(title)),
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
    Column("date_posted", "datePosted", MOMENT, optional(moment)),
    Column("date_uploaded", "dateUploaded", MOMENT, optional(moment)),
    Column("file_type", "fileExt", TEXT, optional(extension)),
    Column("file_size", "fileSize", COUNT, optional(count)),
    Column("has_file_key", "s3Key", BOOLEAN, lambda key: optional(text)(key) is not None),
    Column("is_extracted", "contentExtracted", BOOLEAN, flag),
    Column("extraction_failed", "contentExtractionError", BOOLEAN, is_filled),
    Column("pages", "contentPageCount", COUNT, optional(count)),
    Column("stamp_pending", "parentFieldsPending", BOOLEAN, flag),
    _DELETED,
)
DISTRICTS = (_ID, Column("name", "name"), _VISIBILITY, Column("outline", "simplifiedGeometry", TEXT, outline))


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
    if visibility(row.get("read")) == "sealed":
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
