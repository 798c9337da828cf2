"""Who can read a row, now and after the app's next cascade.

The app serves a row by its own `read`. But whenever a project's level changes, or a push finds a cascade pending, the
app rebuilds each child's `read` from the child's own ACL. So a row that is hidden in `read` alone can reappear.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Final

from ops.model import acl
from ops.model.documents import own_read
from ops.model.rows import Row
from ops.model.sources import source

# These keep their own ACL in `sources.<name>.read`. A document keeps its own ACL in ownRead.
_WITH_A_SOURCE_ACL: Final = ("commentPeriods", "comments", "groups", "inspections", "updates")
_CASCADED: Final = ("documents", *_WITH_A_SOURCE_ACL)
_PUBLIC: Final = acl.read_for(acl.PUBLIC)
_STAFF: Final = acl.read_for(acl.STAFF)


@dataclass(frozen=True)
class Audience:
    """A row's ACL now, and its ACL after the app's next cascade."""

    now: Any
    after_cascade: Any

    @property
    def level(self) -> int:
        """The highest level that the row has or will have."""
        return max(acl.level(self.now), acl.level(self.after_cascade))

    def exceeds(self, other: Audience) -> bool:
        return acl.is_wider(self.now, other.now) or acl.is_wider(self.after_cascade, other.after_cascade)


STAFF_ONLY: Final = Audience(_STAFF, _STAFF)


def audience(container: str, row: Row, parent_read: object = _PUBLIC) -> Audience:
    """Return who can read the row. By default its parent is taken to be public, which is the worst case.

    A document that awaits its virus scan counts as readable, since a clean scan shows it with no further approval.
    """
    now = row.get("read")
    is_cascaded = container in _CASCADED and isinstance(now, list) and not acl.is_sealed(row)
    after_cascade = acl.narrowed(own_acl(container, row), parent_read) if is_cascaded else now
    if row.get("isDeleted") and container in ("documents", "commentPeriods"):
        return Audience(acl.narrowed(now, _STAFF), acl.narrowed(after_cascade, _STAFF))
    return Audience(now, after_cascade)


def is_open_to_the_public(container: str, row: Row, parent_read: object = _PUBLIC) -> bool:
    """Say whether the public can read the row, now or after the app's next cascade."""
    return audience(container, row, parent_read).level == acl.PUBLIC


def is_public_now(row: Row | None) -> bool:
    """Say whether there is a row, and its `read` lets the public in."""
    return row is not None and acl.level(row.get("read")) == acl.PUBLIC


def is_index_row_served(indexed: Row) -> bool:
    """Say whether the public's search lists this row of the projects or documents index."""
    is_filtered_out = indexed.get("isDeleted") is True or indexed.get("documentSource") == "UPDATE"
    return is_public_now(indexed) and not is_filtered_out


def own_acl(container: str, row: Row) -> Any:
    """Return the row's own ACL: the `read` that it would have under a public parent."""
    if container == "documents":
        return own_read(row)
    name = _source_with_the_acl(container, row)
    if name is None:
        return row.get("read")
    own = source(row, name).get("read")
    return own if isinstance(own, list) else _PUBLIC


def limited_to(container: str, row: Row, limit: Audience) -> Row:
    """Return the row capped at `limit`. Its own ACL is capped too, so that the next cascade can't undo the cap."""
    read = acl.narrowed(row.get("read"), limit.now)
    own = acl.narrowed(own_acl(container, row), limit.after_cascade)
    is_narrowed = read != row.get("read")
    if container == "documents" and (is_narrowed or own != own_read(row)):
        row = row | {"ownRead": own}  # without ownRead, the cascade would treat the narrowed read as the own ACL
    elif (name := _source_with_the_acl(container, row)) and own != own_acl(container, row):
        row = row | {"sources": row["sources"] | {name: source(row, name) | {"read": own}}}
    return acl.with_read(row, read) if is_narrowed else dict(row)


def _source_with_the_acl(container: str, row: Row) -> str | None:
    eagles = source(row, "eagle")
    if container == "updates" and eagles.get("active") and not (eagles.get("read") or eagles.get("status")):
        return "eagle"  # an update from before they had a read inherits its parent's, until it is given one here
    owner = str(row.get("sourceSystem") or "eagle")
    others = () if container == "commentPeriods" else ("eagle", "demi")  # a period goes by its owner's copy alone
    names = (owner, *others) if container in _WITH_A_SOURCE_ACL else ()
    return next((name for name in names if isinstance(source(row, name).get("read"), list)), None)
