"""A document with two copies: one that is being moved, or that an older seed left behind."""

from __future__ import annotations

from collections.abc import Sequence

from ops.model import acl
from ops.model.changes import BOOKKEEPING, Change, was_moved_from
from ops.model.documents import EXTRACTION, SEED_FIELDS, no_wider_than, own_read
from ops.model.rows import Row
from ops.model.values import to_number, to_timestamp

_NEVER_ABSORBED = BOOKKEEPING | {"projectId", "read", "ownRead", "isPublished", "updatedAt"}


def current_and_leftover(copies: Sequence[Row], project_id: str | None) -> tuple[Row, Row | None] | None:
    """The copy whose marker names the other, else the one under `project_id`, else the soft-deleted one."""
    if len(copies) == 1:
        return copies[0], None
    if len(copies) > 2:
        return None
    pairs = [(copies[0], copies[1]), (copies[1], copies[0])]
    by_marker = [(one, other) for one, other in pairs if was_moved_from(one, other)]
    by_parent = [(one, other) for one, other in pairs if project_id and one.get("projectId") == project_id]
    by_delete = [(one, other) for one, other in pairs if one.get("isDeleted") and not project_id]
    return next((found[0] for found in (by_marker, by_parent, by_delete) if len(found) == 1), None)


def _outranks(leftover: Row, current: Row) -> bool:
    """Whether the copy that a move was leaving has since been sealed or pushed to, so that it must stay."""
    if not was_moved_from(current, leftover) or acl.is_sealed(current):
        return False
    return acl.is_sealed(leftover) or _pushed_at(leftover) > _pushed_at(current)


def end_of_move(copies: Sequence[Row]) -> Change | None:
    """The change that leaves one copy of a document whose move is under way."""
    current, leftover = current_and_leftover(copies, None) or (None, None)
    if current is None or leftover is None:
        return None
    if _outranks(leftover, current):
        return Change("documents", leftover, take_back(leftover, current), source=current)
    return Change("documents", current, absorb(current, leftover), source=leftover)


def is_being_moved(copies: Sequence[Row]) -> bool:
    return any(was_moved_from(copy, other) for copy in copies for other in copies if other is not copy)


def no_wider_than_other_copies(copy: Row, copies: Sequence[Row]) -> Row:
    """The copy, no more visible than the current one, or than any that staff or Eagle hid."""
    row = copy
    for other in copies:
        if other is not copy and _is_hidden_on_purpose(other):
            row = no_wider_than(row, {"read": other.get("read")})
        elif other is not copy and was_moved_from(other, copy):
            row = no_wider_than(row, other)
    return row


def absorb(current: Row, leftover: Row) -> Row:
    """The current copy, with whatever would be lost with the leftover."""
    if current.get("movedFromEtag") == leftover["_etag"] or acl.is_sealed(current):
        return current
    # After a move began, the old copy's values are the later ones. Without a marker they only fill gaps.
    is_later = was_moved_from(current, leftover)
    row = current | {
        name: value
        for name, value in leftover.items()
        if value and name not in _NEVER_ABSORBED | EXTRACTION and (is_later or not current.get(name))
    }
    row |= _extraction_to_take(current, leftover, is_later)
    is_narrowed_since = is_later and acl.is_wider(own_read(current), own_read(leftover))
    return no_wider_than(row, leftover) if _is_hidden_on_purpose(leftover) or is_narrowed_since else row


def take_back(staying: Row, withdrawn: Row) -> Row:
    """The copy that outranks its move, with what the app has done to the other copy since that was made."""
    if acl.is_sealed(staying):
        return staying
    row = dict(staying)
    if _extracted_at(withdrawn) > _extracted_at(staying):
        row |= {name: value for name, value in withdrawn.items() if name in EXTRACTION}
    if acl.is_held(withdrawn) and withdrawn["levelHeldAt"] != staying.get("levelHeldAt"):
        row = no_wider_than(row | {"levelHeldAt": withdrawn["levelHeldAt"]}, withdrawn)
    not_the_apps = _NEVER_ABSORBED | SEED_FIELDS
    return {name: value for name, value in withdrawn.items() if name not in not_the_apps} | row


def in_place(row: Row, stored: Row) -> Row:
    """`row` under the stored copy's project. Where it belongs isn't settled, so it may narrow but not widen."""
    kept = {name: value for name, value in row.items() if name != "projectId"}
    kept |= {"projectId": stored["projectId"]} if "projectId" in stored else {}
    return acl.with_read(kept, acl.narrowed(row["read"], stored.get("read")))


def _is_hidden_on_purpose(row: Row) -> bool:
    return acl.is_sealed(row) or acl.is_held(row) or bool(row.get("isDeleted"))


def _pushed_at(row: Row) -> float:
    """Epoch milliseconds of Eagle's last push to the row, on Eagle's clock, or 0."""
    return to_number(row.get("eaglePushedAt")) or 0


def _extraction_to_take(current: Row, leftover: Row, is_later: bool) -> Row:
    """Here a false or a null is news too, as when staff send a document back to be extracted again."""
    if _extracted_at(current) > _extracted_at(leftover):
        return {}
    theirs = {name: leftover[name] for name in EXTRACTION if name in leftover}
    return theirs if is_later else {name: value for name, value in theirs.items() if value and not current.get(name)}


def _extracted_at(row: Row) -> str:
    return to_timestamp(row.get("contentExtractedAt")) or ""
