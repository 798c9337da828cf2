"""Compare an index row with the Cosmos row that it copies."""

from __future__ import annotations

from collections.abc import Iterable

from ops.model import acl
from ops.model.rows import Row


def is_index_row_wider(indexed: Row, row: Row) -> bool:
    """Say whether the index row is visible to someone who can't read the Cosmos row."""
    read = row.get("read")
    return acl.is_wider(indexed["read"], read) or (indexed.get("isPublished") is True and not acl.is_public(read))


def differing_columns(indexed: Row, row: Row, stamps: Iterable[str] = ()) -> list[str]:
    """Return the columns that differ, among `read`, `isPublished` (if both have it) and the selected `stamps`."""
    read = row.get("read")
    names = [] if set(indexed["read"] or ()) == set(map(str, read) if isinstance(read, list) else ()) else ["read"]
    is_published = row.get("isPublished")
    if isinstance(is_published, bool) and indexed.get("isPublished", is_published) is not is_published:
        names.append("isPublished")
    return names + [name for name in stamps if name in indexed and indexed[name] != row.get(name)]
