"""The index columns that copy a Cosmos field, and the values that each can take.

They are listed here because the devbox's standing roles can't read an index's definition. An older index lacks some.
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Collection
from typing import Any, Final, NamedTuple

from ops.model.documents import LIST_FIELDS
from ops.model.rows import Row
from ops.model.values import as_object, to_timestamp


def _same_name(*names: str) -> dict[str, str]:
    return {name: name for name in names}


# Container -> index column -> the path of the Cosmos field that fills it, apart from `read` and `isPublished`.
COLUMNS: Final = {
    "projects": {
        **_same_name("name", "description", "sector", "region", "centroid", "decisionDate", "dateUpdated"),
        "phaseIds": "phaseIds",
        "type": "projectType",
        "currentPhaseName": "currentPhaseName.name",
        "currentPhaseNameId": "currentPhaseName._id",
        "eacDecision": "eacDecision.name",
        "eacDecisionId": "eacDecision._id",
        "activeWorkAct": "activeWork.eaAct",
        "activeWorkType": "activeWork.workType",
        "activeWorkPhase": "activeWork.currentPhase",
        "displayName": "abbreviation",
        "proponent": "proponentName",
        "status": "projectState",
        "legacyEagleId": "eagleId",
    },
    "documents": _same_name(
        *("displayName", "documentFileName", "description", "type", "projectId", "datePosted", "documentSource"),
        *("typeId", "milestoneId", "projectPhaseId", "documentAuthorTypeId", "isFeatured", "fileSize", "isDeleted"),
    ),
}


def _is_point(value: Any) -> bool:
    match value:
        case {"type": "Point", "coordinates": [longitude, latitude]} if {type(longitude), type(latitude)} <= {
            int,
            float,
        }:
            return bool(abs(longitude) <= 180 and abs(latitude) <= 90)
    return False


class ColumnType(NamedTuple):
    description: str
    fits: Callable[[Any], bool]


_LONG_TEXT: Final = ColumnType("text", lambda value: isinstance(value, str))
_TEXT: Final = ColumnType(  # the limit of a column that can be filtered or sorted
    "text of at most 32,766 bytes",
    lambda value: isinstance(value, str) and len(value.encode(errors="replace")) <= 32_766,
)
_OBJECT: Final = ColumnType("an object", lambda value: isinstance(value, dict))
_TEXTS: Final = ColumnType("a list of texts", lambda value: isinstance(value, list) and all(map(_TEXT.fits, value)))
_BOOLEAN: Final = ColumnType("True or False", lambda value: isinstance(value, bool))
_INT32: Final = ColumnType("a whole number under 2^31", lambda value: type(value) is int and abs(value) < 2**31)
_INT64: Final = ColumnType("a whole number", lambda value: type(value) is int)
_DATE: Final = ColumnType("a time like 2024-05-01T00:00:00.000Z", lambda value: value == to_timestamp(value))
_POINT: Final = ColumnType('a point like {"type": "Point", "coordinates": [-125.1, 54.2]}', _is_point)

# Container -> a Cosmos field's path -> the type of the index column that it fills.
FIELD_TYPES: Final = {
    "projects": {
        **dict.fromkeys(COLUMNS["projects"].values(), _TEXT),
        **dict.fromkeys(("decisionDate", "dateUpdated"), _DATE),
        "centroid": _POINT,
        "phaseIds": _TEXTS,
        "vis": _OBJECT,
        "activeWork": _OBJECT,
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
        **dict.fromkeys(("projectId", *LIST_FIELDS.values()), _TEXT),
        "content": _LONG_TEXT,
        "pageNumber": _INT32,
        "parentFieldsVersion": _INT32,
        "read": _TEXTS,
    },
    "updates": {"eagleId": _TEXT, "headline": _LONG_TEXT, "content": _LONG_TEXT, "read": _TEXTS},
    "notifications": {"eagleId": _TEXT, "name": _TEXT, "description": _LONG_TEXT, "read": _TEXTS},
}


def why_it_would_stop_the_indexer(container: str, row: Row, fields: Collection[str]) -> str | None:
    """Say why a value in one of these fields doesn't fit its index column. An indexer stops at such a row."""
    for path, column in FIELD_TYPES.get(container, {}).items():
        if path.partition(".")[0] in fields and (value := _value_at(row, path)) is not None and not column.fits(value):
            return f"{path} must be {column.description}, not {reprlib.repr(value)}."
    return None


def fields_of_columns(container: str) -> set[str]:
    """Return the top-level fields from which the container's index is filled."""
    return {path.partition(".")[0] for path in COLUMNS[container].values()}


def emptied_columns(container: str, before: Row, after: Row) -> list[str]:
    """Return the columns whose field had a value, and is now null or absent. The indexer may leave the old value.

    Empty text counts as a value, since the index may still have the text from before it.
    """
    paths = COLUMNS.get(container, {}).items()
    return [name for name, path in paths if _value_at(before, path) is not None and _value_at(after, path) is None]


def stale_columns(container: str, indexed: Row, row: Row) -> list[str]:
    """Return the columns in which the index row has a value, and the row in Cosmos has none."""
    return [name for name in wrong_columns(container, indexed, row) if _value_at(row, COLUMNS[container][name]) is None]


def wrong_columns(container: str, indexed: Row, row: Row) -> list[str]:
    """Return those of the index row's columns that don't show what the row in Cosmos has."""
    paths = ((name, path) for name, path in COLUMNS[container].items() if name in indexed and _can_follow(row, path))
    return [
        name for name, path in paths if not _shows(indexed[name], _value_at(row, path), FIELD_TYPES[container][path])
    ]


def _can_follow(row: Row, path: str) -> bool:
    """Say whether a path leads through an object or null. What a data source makes of a bare id isn't known."""
    return "." not in path or isinstance(row.get(path.partition(".")[0]), dict | None)


def _value_at(row: Row, path: str) -> Any:
    name, _, inner = path.partition(".")
    return as_object(row.get(name)).get(inner) if inner else row.get(name)


def _shows(indexed: Any, stored: Any, column: ColumnType) -> bool:
    """Say whether an index's value stands for a stored one. The service respells dates, points and numbers."""
    if indexed == stored or not (indexed or stored):
        return True
    if column is _DATE:
        return indexed is not None and to_timestamp(indexed) == to_timestamp(stored)
    if column is _POINT and _is_point(indexed) and _is_point(stored):
        return math.dist(indexed["coordinates"], stored["coordinates"]) < 1e-6
    return indexed is not None and str(indexed) == str(stored)
