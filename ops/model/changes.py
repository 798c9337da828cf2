"""A change to one row: the unit that is planned, gated, reviewed, journalled and applied."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

from ops.model import acl
from ops.model.earlier_formats import CHUNKS_OWED
from ops.model.exposure import audience, own_acl
from ops.model.rows import (
    ABSENT,
    ITEM_HASH,
    KEY_FIELD,
    PARTITION_FIELD,
    SYSTEM_FIELDS,
    Partition,
    Row,
    partition_field,
    partition_of,
)
from ops.model.twins import matched_eagle_id
from ops.model.values import has_value

Action = Literal["created", "updated", "moved", "deleted"]
ACTIONS: tuple[Action, ...] = get_args(Action)

PENDING_PAIR = ("parentFieldsPending", "parentFieldsPendingAt")
MOVE_MARKERS = ("movedFromProjectId", "movedFromEtag")
# On a row that a run hid because Eagle denied it.
HIDDEN_REASON = "opsHidden"
# These record how a row was written or what is still to do, and say nothing about the row itself.
BOOKKEEPING = SYSTEM_FIELDS | {*PENDING_PAIR, *MOVE_MARKERS, CHUNKS_OWED, ITEM_HASH, HIDDEN_REASON, "cascadePendingAt"}
_NO_DIFFERENCE = BOOKKEEPING | {"updatedAt"}

READ_LISTS = frozenset({"read", "ownRead", "isPublished"})
VISIBILITY = READ_LISTS | {"isDeleted"}


@dataclass(frozen=True)
class Change:
    """A row as it is stored and as it should be. Nothing may alter these dicts afterwards."""

    container: str
    existing: Row | None  # what is stored where `desired` belongs, with its etag
    desired: Row | None
    source: Row | None = None  # of a move: the copy in the partition that the document leaves

    @property
    def action(self) -> Action:
        if self.desired is None:
            return "deleted"
        if self.source is not None and not self.cancels_a_move:
            return "moved"
        return "created" if self.existing is None else "updated"

    @property
    def cancels_a_move(self) -> bool:
        """Whether this removes the new copy of an unfinished move, and leaves the document where it was."""
        if self.source is None or self.existing is None:
            return False
        return was_moved_from(self.source, self.existing) and not was_moved_from(self.existing, self.source)

    @property
    def row(self) -> Row:
        row = self.desired or self.existing
        assert row is not None
        return row

    @property
    def before(self) -> Row | None:
        return self.existing or self.source

    @property
    def stored_copies(self) -> list[Row]:
        return [row for row in (self.existing, self.source) if row is not None]

    @property
    def id(self) -> str:
        return str(self.row["id"])

    @property
    def partition(self) -> Partition:
        return partition_of(self.container, self.row)

    @cached_property
    def fields(self) -> list[str]:
        return differing_fields(self.before, self.desired) if self.before and self.desired else []

    @property
    def emptied_fields(self) -> list[str]:
        before = self.before or {}
        return [name for name in self.fields if has_value(before.get(name)) and not has_value(self.row.get(name))]

    @property
    def is_noop(self) -> bool:
        """Whether the change creates nothing, alters no value and removes no copy."""
        return self.action == "updated" and self.source is None and not self.fields

    @property
    def changes_file_key(self) -> bool:
        """Whether a document's file key changes to another, which Eagle itself never does."""
        keys = {(row or {}).get("s3Key") for row in (self.before, self.desired)}
        return self.container == "documents" and len(keys) == 2 and all(keys)

    @property
    def narrows(self) -> bool:
        return self.before is not None and acl.is_wider(self.before.get("read"), self.row.get("read"))

    @property
    def widens(self) -> bool:
        return self.before is not None and acl.is_wider(self.row.get("read"), self.before.get("read"))

    @property
    def may_reveal(self) -> bool:
        """Whether more people could see the row afterwards, at once or through the app's next cascade."""
        if self.desired is None:
            return False
        container, after = self.container, audience(self.container, self.desired)
        own = own_acl(container, self.desired)
        if self.before is None:
            return max(acl.level(own), after.level) > acl.STAFF
        has_wider_own = acl.is_wider(own, own_acl(container, self.before))
        return self.widens or has_wider_own or after.exceeds(audience(container, self.before))

    @property
    def links_a_visible_project(self) -> bool:
        """Whether a project that more than staff can see is given an Eagle id, or another one."""
        is_linked = self.container == "projects" and "eagleId" in self.fields
        return is_linked and acl.level(self.row.get("read")) > acl.STAFF

    @property
    def is_relink(self) -> bool:
        """Whether a project row gives up the Eagle project that it was matched with."""
        if self.container != "projects" or "eagleId" not in self.fields:
            return False
        return matched_eagle_id(self.before or {}) not in (None, self.row.get("eagleId"))

    @property
    def opens_a_project(self) -> bool:
        """Whether the documents under a project may be shown by it to more than staff, as they weren't before."""
        is_in_view = self.container == "projects" and acl.level(self.row.get("read")) > acl.STAFF
        return is_in_view and (self.may_reveal or self.links_a_visible_project)

    def abridged(self) -> Change:
        """Return this update with only the fields that change, the row's keys, and the fields of its visibility."""
        assert self.existing is not None
        key = partition_field(self.container, self.row)
        names = {*self.fields, *VISIBILITY, "id", key, KEY_FIELD, "_etag", "updatedAt", "levelHeldAt"}
        existing, desired = ({name: row[name] for name in row if name in names} for row in (self.existing, self.row))
        return Change(self.container, existing, desired)


NoteKind = Literal[
    "left_alone",  # it isn't ours to change, and nobody need do anything
    "excluded",
    "deferred",  # until a reviewed plan shows it
    "withheld",  # from view, since Eagle doesn't serve it
    "spared",  # from a delete
    "blocked",  # until a person or another run has done something
    "overtaken",  # by another writer
    "failed",
    # How far a delete got, which only the journal records:
    "delete_begun",
    "delete_called_off",
    "deleted_by_another",
]


@dataclass(frozen=True, slots=True)
class Note:
    """Why a row is left as it is, wholly or in part."""

    container: str
    row: Row
    text: str
    kind: NoteKind = "left_alone"

    @property
    def id(self) -> str:
        return str(self.row["id"])

    def abridged(self) -> Note:
        """Return this note with only the fields by which a report names its row."""
        names = (
            "id",
            "name",
            "displayName",
            "read",
            KEY_FIELD,
            PARTITION_FIELD.get(self.container) or self.row.get(KEY_FIELD),
        )
        return replace(self, row={name: value for name, value in self.row.items() if name in names})


Decision = Change | Note


def most_hidden(rows: Iterable[Row]) -> Row:
    """Return the version of a row that has the lowest level. A report names that one, in case it is sealed."""
    return min(rows, key=lambda row: acl.level(row.get("read")))


def was_moved_from(copy: Row, other: Row) -> bool:
    return bool(copy.get("movedFromEtag")) and copy.get("movedFromProjectId") == other.get("projectId")


def differs(one: object, other: object) -> bool:
    """Say whether Cosmos would store two different values. Python alone takes 1 and True for equal."""
    return one != other or isinstance(one, bool) != isinstance(other, bool)


def differing_fields(one: Row, other: Row) -> list[str]:
    names = (one.keys() | other.keys()) - _NO_DIFFERENCE
    return sorted(name for name in names if differs(one.get(name, ABSENT), other.get(name, ABSENT)))


def is_same_row(one: Row | None, other: Row | None) -> bool:
    """Say whether two readings of a row differ in nothing but bookkeeping fields."""
    if one is None or other is None:
        return one is other
    return one.get("updatedAt") == other.get("updatedAt") and not differing_fields(one, other)
