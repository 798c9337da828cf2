"""How much of a change a reviewer has approved. Approval is per row and field value, and a narrowing needs none."""

from __future__ import annotations

from dataclasses import replace

from ops.model import acl
from ops.model.changes import VISIBILITY, Change, differing_fields, is_same_row, was_moved_from
from ops.model.deletion import MARK, is_marked
from ops.model.derived import DERIVED, with_derived
from ops.model.documents import FILE_FIELDS, LIST_FIELDS, NOT_EXTRACTED, no_wider_than, own_read
from ops.model.moves import absorb, in_place
from ops.model.rows import ABSENT, Row, taking
from ops.model.twins import HOLDS, without_parked

# Half of one of these would be a row that neither the reviewer nor Eagle ever saw.
TOGETHER = (
    VISIBILITY | {MARK},
    frozenset({"displayName", "displayNameSort"}),
    FILE_FIELDS,
    frozenset({"eacDecision", "eacDecisionSort"}),
    *(frozenset(pair) for pair in LIST_FIELDS.items()),
)


def approved_part(change: Change, reviewed: Change | None) -> Change | None:
    """`reviewed` is the reviewed plan's change to the same row, if it has one."""
    before, desired = change.before, change.desired
    if desired is None:
        was_shown = reviewed and reviewed.desired is None and is_same_row(reviewed.existing, before)
        return change if was_shown or is_marked(change.row) else None  # a delete that has begun was approved then
    if before is None:
        shown = reviewed.desired if reviewed and reviewed.action == "created" else None
        return change if shown and _is_same_or_narrower(desired, shown) else None
    if change.source is None:
        return replace(change, desired=_approved_row(change.container, before, desired, reviewed))
    return _approved_move(change, change.source, desired, reviewed)


def _approved_move(change: Change, source: Row, desired: Row, reviewed: Change | None) -> Change | None:
    """A move that has begun is finished, or taken back, whatever the review showed."""
    was_shown = reviewed is not None and reviewed.action == "moved"
    if change.existing is None:
        if was_shown:
            return replace(change, desired=_approved_row(change.container, source, desired, reviewed))
        return Change(change.container, source, only_narrowed(source, in_place(desired, source)))
    if change.withdraws_a_copy or acl.is_sealed(change.existing):
        return change
    if not was_shown and not was_moved_from(change.existing, source):
        return None
    # What the old copy brings is another writer's work, and no review's to defer.
    return replace(change, desired=_approved_row(change.container, absorb(change.existing, source), desired, reviewed))


def _approved_row(container: str, before: Row, desired: Row, reviewed: Change | None) -> Row:
    fields = differing_fields(before, desired)
    shown = without_parked(reviewed.desired) if reviewed and reviewed.desired else {}
    shown_fields = set(shown if reviewed.before is None else reviewed.fields) if reviewed else set()
    wanted = without_parked(desired)
    unapproved = {
        name
        for name in differing_fields(without_parked(before), wanted)
        if name not in shown_fields or shown.get(name, ABSENT) != wanted.get(name, ABSENT)
    }
    unapproved = unapproved.union(*(group for group in TOGETHER if group & unapproved))
    if not unapproved:
        return desired
    if container == "projects" and "eagleId" in fields and not unapproved <= DERIVED:
        unapproved |= {*fields, *VISIBILITY}  # a twin is taken over once, so whole or not at all
    row = taking(desired, before, unapproved)
    if container == "projects" and set(fields) - unapproved - VISIBILITY:
        row = with_derived(row)
    return only_narrowed(row, desired) if "read" in unapproved else row


def _is_same_or_narrower(desired: Row, shown: Row) -> bool:
    """A document that comes back claims its text only once that is back too."""
    is_textless = desired.get("contentExtracted") is False
    return (
        (VISIBILITY | DERIVED).union(NOT_EXTRACTED if is_textless else ()).issuperset(differing_fields(desired, shown))
        and not acl.is_wider(desired.get("read"), shown.get("read"))
        and not acl.is_wider(own_read(desired), own_read(shown))
    )


def only_narrowed(row: Row, desired: Row) -> Row:
    """`row`, with whatever in `desired` makes it less visible."""
    narrower = no_wider_than(row, desired, keeps_own="ownRead" in desired)
    narrower |= {name: desired[name] for name in ("isDeleted", *HOLDS) if desired.get(name)}
    read = narrower.get("read")
    is_wrongly_published = narrower.get("isPublished") and isinstance(read, list) and not acl.is_public(read)
    return narrower | {"isPublished": False} if is_wrongly_published else narrower
