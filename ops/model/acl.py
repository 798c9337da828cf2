"""Who may read a row: the app's ladder of levels, and how one read list caps another."""

from __future__ import annotations

from functools import reduce
from typing import Any, Final

from ops.model.rows import Row

SEALED: Final = 0
TEAM: Final = 1
STAFF: Final = 2
IDIR: Final = 3
PUBLIC: Final = 4

PRIVILEGED: Final = ("sysadmin", "demi-admin", "demi-service-read", "demi-service-write")
_READ_AT_LEVEL: Final = (("compliance",), ("team",), ("staff",), ("staff", "idir"), ("staff", "idir", "public"))


def level(read: object) -> int:
    if not isinstance(read, list):
        return TEAM
    if "compliance" in read:
        return SEALED
    if "public" in read:
        return PUBLIC
    if "idir" in read:
        return IDIR
    return STAFF if "staff" in read else TEAM


def read_for(level: int) -> list[str]:
    return list(_READ_AT_LEVEL[level])


def base(x: object) -> list[str]:
    """The read list that DEMI takes from an upstream one. Upstream can't seal a row."""
    if not isinstance(x, list):
        return read_for(STAFF)
    return [name for name in x if isinstance(name, str) and name != "compliance" and name.strip()] or ["sysadmin"]


def cap(own: object, parent: object) -> list[str]:
    """`own`, no more visible than `parent`. This takes the lower level; it is not an intersection."""
    lowest = min(level(own), level(parent))
    if lowest != TEAM:
        return read_for(lowest)
    own_names, parent_names = _names(own), _names(parent)
    if not _has_token(own_names):
        kept = [name for name in own_names if _lets_in(parent_names, name)]
    elif parent_names and not _has_token(parent_names):
        kept = [name for name in parent_names if name in PRIVILEGED]
    else:
        kept = read_for(TEAM)
    return kept or ["sysadmin"]


def is_wider(read: object, than: object) -> bool:
    """Whether `read` lets in someone whom `than` keeps out: a higher level, or a name that `cap` would remove."""
    own_level = level(read)
    if own_level > level(than):
        return True
    if own_level != TEAM:
        return False
    kept, allowed = cap(read, than), _names(than)
    return any(isinstance(name, str) and name not in kept and not _lets_in(allowed, name) for name in _names(read))


def narrowed(read: Any, limit: object) -> Any:
    """`read` as it is, unless it is wider than `limit`."""
    return cap(read, limit) if is_wider(read, limit) else read


def widest(reads: list[Any]) -> Any:
    return reduce(lambda one, other: other if is_wider(other, one) else one, reads)


def reach_differs(one: object, other: object) -> bool:
    """Whether someone can read under one list who can't under the other."""
    return one != other and (is_wider(one, other) or is_wider(other, one))


def is_public(read: object) -> bool:
    return isinstance(read, list) and "public" in read


def is_sealed(row: Row) -> bool:
    """`compliance` without `sealedAt` is a leftover, and `sealedAt` without `compliance` is a released row."""
    return bool(row.get("sealedAt")) and level(row.get("read")) == SEALED


def is_held(row: Row) -> bool:
    """Whether staff set this row's level by hand, so that upstream may narrow it but not widen it."""
    return row.get("levelHeldAt") is not None and isinstance(row.get("read"), list)


def restricted(read: list[str], row: Row) -> list[str]:
    """What is left of an upstream `read` under the row's hold and soft delete."""
    if is_held(row):
        read = cap(read, row["read"])
    if row.get("isDeleted"):
        read = cap(read, read_for(STAFF))
    return read


def in_stored_order(read: Any, stored: object) -> Any:
    """`stored` when it has the same names as `read`: a new order is no change, and not worth a write."""
    if read == stored or not (isinstance(read, list) and isinstance(stored, list)):
        return read
    same_names = all(name in stored for name in read) and all(name in read for name in stored)
    return stored if same_names else read


def with_read(row: Row, read: list[str]) -> Row:
    """A copy of the row with this read list, and `isPublished` in step with it."""
    return {**row, "read": list(in_stored_order(read, row.get("read"))), "isPublished": is_public(read)}


def _names(read: object) -> list[Any]:
    return read if isinstance(read, list) else read_for(TEAM)


def _has_token(names: list[Any]) -> bool:
    return any(token in names for token in ("team", "staff", "idir", "public"))


def _lets_in(names: list[Any], name: object) -> bool:
    return isinstance(name, str) and (name in PRIVILEGED or name in names or "public" in names)
