"""Record a write's follow-up work (re-stamp, cascade, end of a move) in the write, so that any run can finish it."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from ops.model import acl
from ops.model.changes import HIDDEN_REASON, MOVE_MARKERS, Change
from ops.model.chunks import ParentFields, chunk_limit, is_flagged, next_token, without_item_hash
from ops.model.documents import own_read
from ops.model.earlier_formats import CHUNKS_OWED
from ops.model.index_columns import emptied_columns
from ops.model.rows import Row, timestamp


def with_follow_ups(
    change: Change,
    now: datetime,
    updated_at: str | None,
    fields: ParentFields,
    *,
    has_chunks_to_align: bool,
    has_search: bool,
) -> Change:
    """Return the change as it is sent: with updatedAt, and any pending flag, move markers or cascadePendingAt."""
    before = change.before
    if change.desired is None or (change.existing and acl.is_sealed(change.existing)):
        return change
    row = dict(without_item_hash(change.desired) if change.container == "chunks" and change.fields else change.desired)
    has_updated_at = before is None or "updatedAt" in before or change.container in ("projects", "documents")
    if updated_at and has_updated_at and (before is None or change.fields):
        row["updatedAt"] = updated_at
    if before and change.container == "projects" and acl.access_differs(before.get("read"), row.get("read")):
        row["cascadePendingAt"] = timestamp(now)  # asks the app to cascade, since only it can widen comments and so on
    if acl.is_public(own_read(row)):
        row.pop(HIDDEN_REASON, None)
    if before and change.container == "documents":
        source = change.source
        if source is not None and not change.cancels_a_move:
            row |= {"movedFromProjectId": source.get("projectId"), "movedFromEtag": source["_etag"]}
        empties_a_column = has_search and emptied_columns("documents", before, row)
        if row.pop(CHUNKS_OWED, None) or _has_new_stamp(change, fields) or has_chunks_to_align or empties_a_column:
            row |= {"parentFieldsPending": True, "parentFieldsPendingAt": next_token(before, now)}
    return replace(change, desired=row)


def may_change_chunk_acls(change: Change) -> bool:
    """Say whether the chunks' ACL may need a patch: the document widens, its hold changes, or this is a no-op."""
    if change.container != "documents" or change.before is None or change.desired is None:
        return False
    return change.widens or change.is_noop or chunk_limit(change.before) != chunk_limit(change.desired)


def may_write_chunks(change: Change, fields: ParentFields) -> bool:
    """Say whether a change to a stored document may be followed by writes to its chunks."""
    return _has_new_stamp(change, fields) or has_follow_ups(change.row) or may_change_chunk_acls(change)


def has_follow_ups(document: Row) -> bool:
    """Say whether the document has a pending flag or a move marker. A sealed row's flag is left to the backfill."""
    is_pending = is_flagged(document) or bool(document.get(CHUNKS_OWED)) or bool(document.get("movedFromEtag"))
    return is_pending and not acl.is_sealed(document)


def without_move_markers(document: Row) -> Row:
    return {name: value for name, value in document.items() if name not in MOVE_MARKERS}


def _has_new_stamp(change: Change, fields: ParentFields) -> bool:
    return any(fields.of(copy) != fields.of(change.row) for copy in change.stored_copies)
