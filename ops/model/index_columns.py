"""The columns of the projects and documents indexes that copy a Cosmos field, apart from `read` and `isPublished`.

They are listed here because the devbox's standing roles can't read an index's definition. An older index lacks some.
"""

from __future__ import annotations

from typing import Final

from ops.model.rows import Row


def _same_name(*names: str) -> dict[str, str]:
    return {name: name for name in names}


# Container -> index column -> the Cosmos field that fills the column.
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


def emptied_columns(container: str, before: Row, after: Row) -> list[str]:
    """Return the columns whose field had a value, and is now null or absent. The indexer may leave the old value."""
    fields = COLUMNS.get(container, {})
    return [column for column, field in fields.items() if before.get(field) is not None and after.get(field) is None]


def stale_columns(container: str, indexed: Row, row: Row) -> list[str]:
    """Return the columns in which the index row has a value, and the row in Cosmos has none."""
    fields = COLUMNS[container]
    return [column for column, field in fields.items() if indexed.get(column) is not None and row.get(field) is None]
