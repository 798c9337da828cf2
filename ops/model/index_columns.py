"""The index columns that copy a Cosmos field, and the values that each can take.

They are listed here because the devbox's standing roles can't read an index's definition. An older index lacks some.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from typing import Any, Final, NamedTuple

from ops.model.documents import LIST_FIELDS
from ops.model.rows import Row
from ops.model.values import to_timestamp


def _same_name(*names: str) -> dict[str, str]:
    return {name: name for name in names}


# Container -> index column -> the Cosmos field that fills the column, apart from `read` and `isPublished`.
COLUMNS: Final = {
    "projects": {
        **_same_name("name", "description", "sector", "region", "centroid", "decisionDate", "dateUpdated"),
        "displayName": "abbreviation",
        "proponent": "proponentName",
        "status": "projectState",
        "legacyEagleId": "eagleId",
    },
    "documents": _same_name(
        *("displayName", "documentFileName", "description", "type", "projectId", "datePosted", "documentSource"),
        *("typeId", "milestoneId", "projectPhaseId", "documentAuthorTypeId", "isFeatured", "fileSize"),
    ),
}


def _is_point(value: Any) -> bool:
    match value:
        case {"type": "Point", "coordinates": [int() | float() as longitude, int() | float() as latitude]}:
            return abs(longitude) <= 180 and abs(latitude) <= 90
    return False


class ColumnType(NamedTuple):
    description: str
    fits: Callable[[Any], bool]


_TEXT: Final = ColumnType("text", lambda value: isinstance(value, str))
_TEXTS: Final = ColumnType("a list of texts", lambda value: isinstance(value, list) and all(map(_TEXT.fits, value)))
_BOOLEAN: Final = ColumnType("True or False", lambda value: isinstance(value, bool))
_INT32: Final = ColumnType("a whole number under 2^31", lambda value: type(value) is int and abs(value) < 2**31)
_INT64: Final = ColumnType("a whole number", lambda value: type(value) is int)
_DATE: Final = ColumnType("a time like 2024-05-01T00:00:00.000Z", lambda value: value == to_timestamp(value))
_POINT: Final = ColumnType('a point like {"type": "Point", "coordinates": [-125.1, 54.2]}', _is_point)

# Container -> Cosmos field -> the type of the index column that it fills.
FIELD_TYPES: Final = {
    "projects": {
        **dict.fromkeys([*COLUMNS["projects"].values(), "projectType"], _TEXT),
        **dict.fromkeys(("decisionDate", "dateUpdated"), _DATE),
        "centroid": _POINT,
        "phaseIds": _TEXTS,
        "read": _TEXTS,
        "isPublished": _BOOLEAN,
    },
    "documents": {
        **dict.fromkeys(COLUMNS["documents"].values(), _TEXT),
        **dict.fromkeys(("isFeatured", "isPublished", "isDeleted"), _BOOLEAN),
        "datePosted": _DATE,
        "fileSize": _INT64,
        "read": _TEXTS,
    },
    "chunks": {
        **dict.fromkeys(("content", "projectId", *LIST_FIELDS.values()), _TEXT),
        "pageNumber": _INT32,
        "parentFieldsVersion": _INT32,
        "read": _TEXTS,
    },
    "updates": {"eagleId": _TEXT, "read": _TEXTS},
    "notifications": {"eagleId": _TEXT, "read": _TEXTS},
}


def why_it_would_stop_the_indexer(container: str, row: Row, field: str) -> str | None:
    """Say why a field's value doesn't fit its index column, or return None. An indexer stops at such a row."""
    column, value = FIELD_TYPES.get(container, {}).get(field), row.get(field)
    if column is None or value is None or column.fits(value):
        return None
    return f"{field} must be {column.description}, not {reprlib.repr(value)}."


def emptied_columns(container: str, before: Row, after: Row) -> list[str]:
    """Return the columns whose field had a value, and is now null or absent. The indexer may leave the old value."""
    fields = COLUMNS.get(container, {})
    return [column for column, field in fields.items() if before.get(field) is not None and after.get(field) is None]


def stale_columns(container: str, indexed: Row, row: Row) -> list[str]:
    """Return the columns in which the index row has a value, and the row in Cosmos has none."""
    fields = COLUMNS[container]
    return [column for column, field in fields.items() if indexed.get(column) is not None and row.get(field) is None]
