"""ACLs (a row's `read` list): the app's five levels, and the functions that compare and cap two ACLs."""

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


def from_upstream(read: object) -> list[str]:
    """Return the ACL that DEMI derives from an upstream ACL. `compliance` is dropped: upstream can't seal a row."""
    if not isinstance(read, list):
        return read_for(STAFF)
    return [role for role in read if isinstance(role, str) and role != "compliance" and role.strip()] or ["sysadmin"]


def cap(own: object, parent: object) -> list[str]:
    """Return `own` capped at `parent`. As in the app, this takes the lower level, and is not an intersection."""
    lowest = min(level(own), level(parent))
    if lowest != TEAM:
        return read_for(lowest)
    own_roles, parent_roles = _roles(own), _roles(parent)
    if not _has_level_role(own_roles):
        kept = [role for role in own_roles if _admits(parent_roles, role)]
    elif parent_roles and not _has_level_role(parent_roles):
        kept = [role for role in parent_roles if role in PRIVILEGED]
    else:
        kept = read_for(TEAM)
    return kept or ["sysadmin"]


def is_wider(read: object, than: object) -> bool:
    """Say whether `read` admits a reader that `than` doesn't: by a higher level, or a role that `cap` would drop."""
    own_level = level(read)
    if own_level > level(than):
        return True
    if own_level != TEAM:
        return False
    kept, allowed = cap(read, than), _roles(than)
    return any(isinstance(role, str) and role not in kept and not _admits(allowed, role) for role in _roles(read))


def narrowed(read: Any, limit: object) -> Any:
    """Return `read` capped at `limit`, or unchanged if it is no wider."""
    return cap(read, limit) if is_wider(read, limit) else read


def widest(reads: list[Any]) -> Any:
    return reduce(lambda one, other: other if is_wider(other, one) else one, reads)


def access_differs(one: object, other: object) -> bool:
    """Say whether either ACL admits a reader that the other doesn't."""
    return one != other and (is_wider(one, other) or is_wider(other, one))


def is_public(read: object) -> bool:
    return isinstance(read, list) and "public" in read


def is_sealed(row: Row) -> bool:
    """Say whether the row has both `compliance` and `sealedAt`. Either alone is a leftover, or a lifted seal."""
    return bool(row.get("sealedAt")) and level(row.get("read")) == SEALED


def is_held(row: Row) -> bool:
    """Say whether staff fixed the row's level (a hold), so that upstream may narrow the row but not widen it."""
    return row.get("levelHeldAt") is not None and isinstance(row.get("read"), list)


def capped_by_hold_and_delete(read: list[str], row: Row) -> list[str]:
    """Return the upstream ACL capped at the row's held level, and at staff if the row is soft-deleted."""
    if is_held(row):
        read = cap(read, row["read"])
    if row.get("isDeleted"):
        read = cap(read, read_for(STAFF))
    return read


def in_stored_order(read: Any, stored: object) -> Any:
    """Return `stored` if it has the same roles as `read`, else `read`. A new order isn't worth a write."""
    if read == stored or not (isinstance(read, list) and isinstance(stored, list)):
        return read
    same_roles = all(role in stored for role in read) and all(role in read for role in stored)
    return stored if same_roles else read


def with_read(row: Row, read: list[str]) -> Row:
    """Return the row with this ACL, and `isPublished` to match."""
    return {**row, "read": list(in_stored_order(read, row.get("read"))), "isPublished": is_public(read)}


def _roles(read: object) -> list[Any]:
    return read if isinstance(read, list) else read_for(TEAM)


def _has_level_role(roles: list[Any]) -> bool:
    return any(role in roles for role in ("team", "staff", "idir", "public"))


def _admits(roles: list[Any], role: object) -> bool:
    return isinstance(role, str) and (role in PRIVILEGED or role in roles or "public" in roles)
