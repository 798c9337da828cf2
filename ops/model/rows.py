"""Types and helpers for a row of any container: partition keys, system fields and timestamps."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from enum import Enum
from typing import Any, Final

CHILD_CONTAINERS = ("commentPeriods", "comments", "groups", "inspections")

Row = dict[str, Any]


class Absent(Enum):
    """A field that isn't there. To Cosmos, absent, null and "" are three different partitions."""

    ABSENT = "absent"


ABSENT: Final = Absent.ABSENT
Partition = str | int | None | Absent

PARTITION_FIELD = {
    "projects": "id",
    "documents": "projectId",
    "chunks": "documentId",
    "boundaries": "type",
    "config": "id",
    "commentPeriods": "projectId",
    "comments": "periodId",
    "groups": "projectId",
    "inspections": "inspection",
    "updates": "id",
    "notifications": "id",
    "lists": "kind",
}
KEY_FIELD: Final = "_partitionField"  # names the partition key on rows read from other containers. Never stored
# The app's ingest skips a chunk whose stored hash matches, so any other writer of a chunk must null this.
ITEM_HASH: Final = "itemHash"
SYSTEM_FIELDS = frozenset({"_rid", "_self", "_etag", "_attachments", "_ts", KEY_FIELD})


class BadRecord(ValueError):
    """An upstream record that no row can be built from. The message names the record and the cause."""


def partition_field(container: str, row: Row) -> str:
    return PARTITION_FIELD.get(container) or row[KEY_FIELD]


def partition_of(container: str, row: Row) -> Partition:
    partition: Partition = row.get(partition_field(container, row), ABSENT)
    return partition


def without_system_fields(row: Row) -> Row:
    return {name: value for name, value in row.items() if name not in SYSTEM_FIELDS}


def timestamp(moment: datetime) -> str:
    """Format a time in the only form that the app accepts. Patch conditions compare these as strings."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def with_fields_of(row: Row, other: Row, names: Collection[str]) -> Row:
    """Return `row` with the named fields taken from `other`, or removed if `other` lacks them."""
    kept = {name: value for name, value in row.items() if name not in names}
    return kept | {name: other[name] for name in names if name in other}


def by_id(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Group rows by id. An id may have a row in each of several partitions."""
    copies: dict[str, list[Row]] = {}
    for row in rows:
        copies.setdefault(row["id"], []).append(row)
    return copies
