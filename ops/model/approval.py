"""The check of a live run's changes against the reviewed plan.

A row is written if all that would change was reviewed, and otherwise only narrowed. Half of a change would make a row
that neither the reviewer nor Eagle ever saw, such as a published document with its draft's title.
"""

from __future__ import annotations

from dataclasses import replace

from ops.model import acl
from ops.model.changes import HIDDEN_REASON, READ_LISTS, Change, differing_fields, differs, is_same_row, was_moved_from
from ops.model.deletion import is_being_deleted, without_delete_mark
from ops.model.derived import DERIVED
from ops.model.documents import NOT_EXTRACTED, own_read
from ops.model.exposure import Audience, limited_to, own_acl
from ops.model.moves import in_stored_partition, merge_leftover
from ops.model.rows import ABSENT, Row
from ops.model.twins import HOLD_AND_SEAL_FIELDS


def approved_part(change: Change, reviewed: Change | None) -> Change | None:
    """Return the whole change, or only its narrowing, or None. `reviewed` is the plan's change to the same row."""
    before, desired = change.before, change.desired
    if desired is None:
        was_in_plan = reviewed and reviewed.desired is None and _is_as_reviewed(before, reviewed.row)
        # A delete that has begun was approved by the run that began it.
        return change if was_in_plan or is_being_deleted(change.row) else None
    if before is None:
        shown = reviewed.desired if reviewed and reviewed.action == "created" else None
        return change if shown and _is_same_or_narrower(desired, shown) else None
    if change.source is not None:
        return _approved_move(change, change.source, reviewed)
    if reviewed and reviewed.desired is None and not is_being_deleted(desired):
        # The reviewed delete was called off, so compare with the row as the reviewer saw it.
        before = without_delete_mark(before)
    if _was_reviewed(before, change, reviewed):
        return change
    # A relink's narrower ACL belongs to the new Eagle project, so it waits with the rest.
    return None if change.is_relink else replace(change, desired=narrowing_only(change.container, before, desired))


def is_whole(part: Change | None, change: Change) -> bool:
    """Say whether the approved part is all of the change."""
    return part is not None and part.action == change.action and not differing_fields(part.row, change.row)


def narrowing_only(container: str, row: Row, desired: Row) -> Row:
    """Return `row` with only the parts of `desired` that make it less visible: ACLs, soft delete and holds."""
    narrower = limited_to(container, row, Audience(desired.get("read"), own_acl(container, desired)))
    holds = (
        HOLD_AND_SEAL_FIELDS if row.get("eagleId") == desired.get("eagleId") else ()
    )  # a twin's hold needs the link too
    narrower |= {name: desired[name] for name in ("isDeleted", HIDDEN_REASON, *holds) if desired.get(name)}
    read = narrower.get("read")
    is_wrongly_published = narrower.get("isPublished") and isinstance(read, list) and not acl.is_public(read)
    return narrower | {"isPublished": False} if is_wrongly_published else narrower


def _is_as_reviewed(row: Row | None, shown: Row) -> bool:
    """Say whether a row to delete is as the review showed it. A run that failed before its deletes hid it instead."""
    was_only_hidden = row is not None and HIDDEN_REASON in row and READ_LISTS.issuperset(differing_fields(row, shown))
    return was_only_hidden or is_same_row(row, shown)


def _approved_move(change: Change, source: Row, reviewed: Change | None) -> Change | None:
    """Return the approved part of a move. A move under way is finished or cancelled, whatever was reviewed."""
    was_in_plan = reviewed is not None and reviewed.action == "moved"
    if change.existing is None:
        if was_in_plan and _was_reviewed(source, change, reviewed):
            return change
        return Change("documents", source, narrowing_only("documents", source, in_stored_partition(change.row, source)))
    if change.cancels_a_move or acl.is_sealed(change.existing):
        return change
    if not was_in_plan and not was_moved_from(change.existing, source):
        return None
    # The old copy's values are another writer's work, so they need no review.
    merged = merge_leftover(change.existing, source)
    if _was_reviewed(merged, change, reviewed):
        return change
    return replace(change, desired=narrowing_only("documents", merged, change.row))


def _was_reviewed(before: Row, change: Change, reviewed: Change | None) -> bool:
    """Say whether the review showed each value that would change. A narrowing needs no review."""
    if reviewed is None or reviewed.desired is None:
        return False
    shown, desired = reviewed.desired, change.row

    def was_shown(name: str) -> bool:
        is_listed = reviewed.before is None or name in reviewed.fields
        return is_listed and not differs(shown.get(name, ABSENT), desired.get(name, ABSENT))

    narrowed = narrowing_only(change.container, before, desired)
    widest_allowed = shown if reviewed.before is None or READ_LISTS.intersection(reviewed.fields) else before
    # Guard: a reviewed row is written whole
    has_shown_values = all(map(was_shown, set(differing_fields(narrowed, desired)) - READ_LISTS))
    return has_shown_values and (_is_no_wider(desired, before) or _is_no_wider(desired, widest_allowed))


def _is_same_or_narrower(desired: Row, shown: Row) -> bool:
    """Say whether a new row is as reviewed, apart from being narrower, its derived fields and text still to come."""
    is_textless = desired.get("contentExtracted") is False
    may_differ = READ_LISTS.union(DERIVED, ["isDeleted"], NOT_EXTRACTED if is_textless else ())
    return may_differ.issuperset(differing_fields(desired, shown)) and _is_no_wider(desired, shown)


def _is_no_wider(row: Row, other: Row) -> bool:
    return not acl.is_wider(row.get("read"), other.get("read")) and not acl.is_wider(own_read(row), own_read(other))
