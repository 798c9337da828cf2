"""What a reviewed plan allows. A row is written if all that would change was reviewed, and otherwise only narrowed.

Half of a change would be a row that neither the reviewer nor Eagle ever saw, such as a draft's text, published.
"""

from __future__ import annotations

from dataclasses import replace

from ops.model import acl
from ops.model.changes import HIDDEN_REASON, READ_LISTS, Change, differing_fields, differs, is_same_row, was_moved_from
from ops.model.deletion import is_being_deleted, without_delete_mark
from ops.model.derived import DERIVED
from ops.model.documents import NOT_EXTRACTED, own_read
from ops.model.exposure import Audience, limited_to, own_acl
from ops.model.moves import absorb, in_place
from ops.model.rows import ABSENT, Row
from ops.model.twins import HOLDS


def approved_part(change: Change, reviewed: Change | None) -> Change | None:
    """Return the whole change, or only its narrowing, or None. `reviewed` is the plan's change to the same row."""
    before, desired = change.before, change.desired
    if desired is None:
        was_shown = reviewed and reviewed.desired is None and is_same_row(reviewed.existing, before)
        return (
            change if was_shown or is_being_deleted(change.row) else None
        )  # a delete that has begun was approved then
    if before is None:
        shown = reviewed.desired if reviewed and reviewed.action == "created" else None
        return change if shown and _is_same_or_narrower(desired, shown) else None
    if change.source is not None:
        return _approved_move(change, change.source, reviewed)
    if reviewed and reviewed.desired is None and not is_being_deleted(desired):
        before = without_delete_mark(
            before
        )  # a reviewed delete was called off, and the row is again as the reviewer saw it
    if _was_reviewed(before, change, reviewed):
        return change
    # A row that gives up its Eagle project narrows only for that reason.
    return None if change.is_relink else replace(change, desired=only_narrowed(change.container, before, desired))


def is_whole(part: Change | None, change: Change) -> bool:
    """Say whether the approved part is all of the change."""
    return part is not None and part.action == change.action and not differing_fields(part.row, change.row)


def only_narrowed(container: str, row: Row, desired: Row) -> Row:
    """Return `row` with whatever in `desired` makes it less visible, and nothing else."""
    narrower = limited_to(container, row, Audience(desired.get("read"), own_acl(container, desired)))
    holds = HOLDS if row.get("eagleId") == desired.get("eagleId") else ()  # a twin's hold comes only with the link
    narrower |= {name: desired[name] for name in ("isDeleted", HIDDEN_REASON, *holds) if desired.get(name)}
    read = narrower.get("read")
    is_wrongly_published = narrower.get("isPublished") and isinstance(read, list) and not acl.is_public(read)
    return narrower | {"isPublished": False} if is_wrongly_published else narrower


def _approved_move(change: Change, source: Row, reviewed: Change | None) -> Change | None:
    """A move that has begun is finished, or taken back, whatever the review showed."""
    was_shown = reviewed is not None and reviewed.action == "moved"
    if change.existing is None:
        if was_shown and _was_reviewed(source, change, reviewed):
            return change
        return Change("documents", source, only_narrowed("documents", source, in_place(change.row, source)))
    if change.cancels_a_move or acl.is_sealed(change.existing):
        return change
    if not was_shown and not was_moved_from(change.existing, source):
        return None
    # What the old copy brings is another writer's work, and no review's to defer.
    merged = absorb(change.existing, source)
    if _was_reviewed(merged, change, reviewed):
        return change
    return replace(change, desired=only_narrowed("documents", merged, change.row))


def _was_reviewed(before: Row, change: Change, reviewed: Change | None) -> bool:
    """Say whether the review showed each value that would change. Showing the row to fewer people needs none."""
    if reviewed is None or reviewed.desired is None:
        return False
    shown, desired = reviewed.desired, change.row

    def was_shown(name: str) -> bool:
        is_listed = reviewed.before is None or name in reviewed.fields
        return is_listed and not differs(shown.get(name, ABSENT), desired.get(name, ABSENT))

    narrowed = only_narrowed(change.container, before, desired)
    widest = shown if reviewed.before is None or READ_LISTS.intersection(reviewed.fields) else before
    # Guard: a reviewed row is written whole
    has_shown_values = all(map(was_shown, set(differing_fields(narrowed, desired)) - READ_LISTS))
    return has_shown_values and (_is_no_wider(desired, before) or _is_no_wider(desired, widest))


def _is_same_or_narrower(desired: Row, shown: Row) -> bool:
    """A document that comes back claims its text only once that is back too."""
    is_textless = desired.get("contentExtracted") is False
    may_differ = READ_LISTS.union(DERIVED, ["isDeleted"], NOT_EXTRACTED if is_textless else ())
    return may_differ.issuperset(differing_fields(desired, shown)) and _is_no_wider(desired, shown)


def _is_no_wider(row: Row, other: Row) -> bool:
    return not acl.is_wider(row.get("read"), other.get("read")) and not acl.is_wider(own_read(row), own_read(other))
