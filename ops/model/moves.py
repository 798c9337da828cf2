"""Resolve a document that has two copies in Cosmos: during a move, or after an older seed left a duplicate."""

from __future__ import annotations

from collections.abc import Sequence

from ops.model import acl
from ops.model.changes import BOOKKEEPING, Change, was_moved_from
from ops.model.documents import EXTRACTION, SEED_FIELDS, no_wider_than, own_read
from ops.model.rows import Row
from ops.model.values import to_number, to_timestamp

_NEVER_MERGED = BOOKKEEPING | {"projectId", "read", "ownRead", "isPublished", "updatedAt"}


def current_and_leftover(copies: Sequence[Row], project_id: str | None) -> tuple[Row, Row | None] | None:
    """Return (current copy, leftover), told apart by move marker, `project_id` or soft delete. None if unclear."""
    if len(copies) == 1:
        return copies[0], None
    if len(copies) > 2:
        return None
    pairs = [(copies[0], copies[1]), (copies[1], copies[0])]
    by_marker = [(one, other) for one, other in pairs if was_moved_from(one, other)]
    by_parent = [(one, other) for one, other in pairs if project_id and one.get("projectId") == project_id]
    by_delete = [(one, other) for one, other in pairs if one.get("isDeleted") and not project_id]
    # Both have a marker if a move and its undoing were each cut off. Only the later one names an etag that is stored.
    by_etag = [(one, other) for one, other in by_marker if one["movedFromEtag"] == other["_etag"]]
    return next((found[0] for found in (by_marker, by_parent, by_delete, by_etag) if len(found) == 1), None)


def _must_cancel_move(leftover: Row, current: Row) -> bool:
    """Say whether the move's old copy has since been sealed or pushed to, so that the old copy must stay."""
    if not was_moved_from(current, leftover) or acl.is_sealed(current):
        return False
    return acl.is_sealed(leftover) or _pushed_at(leftover) > _pushed_at(current)


def change_ending_move(copies: Sequence[Row]) -> Change | None:
    """Return the change that finishes or cancels a move under way, leaving one copy."""
    current, leftover = current_and_leftover(copies, None) or (None, None)
    if current is None or leftover is None:
        return None
    if _must_cancel_move(leftover, current):
        return Change("documents", leftover, cancel_move(leftover, current), source=current)
    return Change("documents", current, merge_leftover(current, leftover), source=leftover)


def is_being_moved(copies: Sequence[Row]) -> bool:
    return any(was_moved_from(copy, other) for copy in copies for other in copies if other is not copy)


def no_wider_than_other_copies(copy: Row, copies: Sequence[Row]) -> Row:
    """Cap a copy at the document's current copy, and at any copy that is sealed, held or soft-deleted."""
    row = copy
    for other in copies:
        if other is not copy and is_hidden_on_purpose(other):
            row = no_wider_than(row, {"read": other.get("read")})
        elif other is not copy and was_moved_from(other, copy):
            row = no_wider_than(row, other)
    return row


def merge_leftover(current: Row, leftover: Row) -> Row:
    """Return the current copy, with the values and narrowings that deleting the leftover would lose."""
    if current.get("movedFromEtag") == leftover["_etag"] or acl.is_sealed(current):
        return current
    # Under a move marker, the leftover was written after the move began, so it wins. Otherwise it only fills gaps.
    leftover_is_newer = was_moved_from(current, leftover)
    row = current | {
        name: value
        for name, value in leftover.items()
        if value and name not in _NEVER_MERGED | EXTRACTION and (leftover_is_newer or not current.get(name))
    }
    row |= _extraction_to_take(current, leftover, leftover_is_newer)
    is_narrowed_since = leftover_is_newer and acl.is_wider(own_read(current), own_read(leftover))
    return no_wider_than(row, leftover) if is_hidden_on_purpose(leftover) or is_narrowed_since else row


def cancel_move(old_copy: Row, new_copy: Row) -> Row:
    """Return the old copy of a cancelled move, with the extraction, hold and fields that the app gave the new copy."""
    if acl.is_sealed(old_copy):
        return old_copy
    row = dict(old_copy)
    if _extracted_at(new_copy) > _extracted_at(old_copy):
        row |= {name: value for name, value in new_copy.items() if name in EXTRACTION}
    if acl.is_held(new_copy) and new_copy["levelHeldAt"] != old_copy.get("levelHeldAt"):
        row = no_wider_than(row | {"levelHeldAt": new_copy["levelHeldAt"]}, new_copy)
    not_carried = _NEVER_MERGED | SEED_FIELDS
    return {name: value for name, value in new_copy.items() if name not in not_carried} | row


def in_stored_partition(row: Row, stored: Row) -> Row:
    """Return `row` under the stored copy's project. Until its move is settled, it may narrow but not widen."""
    kept = {name: value for name, value in row.items() if name != "projectId"}
    kept |= {"projectId": stored["projectId"]} if "projectId" in stored else {}
    return acl.with_read(kept, acl.narrowed(row["read"], stored.get("read")))


def is_hidden_on_purpose(row: Row) -> bool:
    return acl.is_sealed(row) or acl.is_held(row) or bool(row.get("isDeleted"))


def _pushed_at(row: Row) -> float:
    """Return the time of Eagle's last push to the row, in epoch milliseconds on Eagle's clock, or 0."""
    return to_number(row.get("eaglePushedAt")) or 0


def _extraction_to_take(current: Row, leftover: Row, leftover_is_newer: bool) -> Row:
    """Return the extraction fields to take from the leftover. If it is newer, a reset to false or null counts too."""
    if _extracted_at(current) > _extracted_at(leftover):
        return {}
    state = {name: leftover[name] for name in EXTRACTION if name in leftover}
    return state if leftover_is_newer else {key: state[key] for key in state if state[key] and not current.get(key)}


def _extracted_at(row: Row) -> str:
    return to_timestamp(row.get("contentExtractedAt")) or ""
