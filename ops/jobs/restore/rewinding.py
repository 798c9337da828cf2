"""What a row was before a run touched it. This goes by content, since a killed run never learnt what landed."""

from __future__ import annotations

from collections.abc import Sequence

from ops.engine.journal import Entry
from ops.model import acl
from ops.model.approval import VISIBILITY
from ops.model.changes import BOOKKEEPING, MOVE_MARKERS, Change, differing_fields, is_same_row
from ops.model.rows import SYSTEM_FIELDS, Row, partition_of
from ops.runs.store import partition_text


class CannotUndo(Exception):
    """The row must be left alone. The message says why."""


WRITTEN_SINCE = "It was written since"


def undoing(container: str, entries: Sequence[Entry], copies: Sequence[Row], *, republish: bool) -> Change | None:
    """The change that takes one id back. None when it didn't exist and doesn't now."""
    now = {partition_text(partition_of(container, copy)): copy for copy in copies}
    partitions = {entry.partition for entry in entries}
    if container == "documents" and not partitions.issuperset(now):
        raise CannotUndo("It has moved to another project since")
    rewound = {
        key: _rewind(now.get(key), [entry for entry in entries if entry.partition == key], republish)
        for key in partitions
    }
    earlier = {key: row for key, row in rewound.items() if row is not None}
    surplus = [now[key] for key in partitions if key in now and key not in earlier]
    if len(earlier) > 1 or len(surplus) > 1:
        raise CannotUndo("It had two copies, and only one can be current")
    source = surplus[0] if surplus else None
    if not earlier:
        return Change(container, source, None) if source else None
    ((key, row),) = earlier.items()
    if not copies and any(entry.after for entry in entries if entry.partition != key):  # the run only moved it
        raise CannotUndo("It was deleted since")
    return Change(container, now.get(key), _with_bookkeeping_of(row, now.get(key) or source), source)


def _rewind(row: Row | None, entries: Sequence[Entry], republish: bool) -> Row | None:
    is_ours = False
    for entry in reversed(entries):
        if is_same_row(row, entry.after) or is_same_row(row, entry.before):  # the latter never landed, or is undone
            row, is_ours = entry.before, True
        elif _was_restored_narrower(row, entry.before):
            row, is_ours = entry.before if republish else row, True
        elif is_ours:  # the run's later write went on top of somebody else's, which is what must come back
            break
    if not is_ours:
        raise CannotUndo(WRITTEN_SINCE if row else "It was deleted since")
    return row


def _was_restored_narrower(row: Row | None, before: Row | None) -> bool:
    if row is None or before is None or row.get("updatedAt") != before.get("updatedAt") or acl.is_sealed(row):
        return False
    only_visibility = (VISIBILITY - {"isDeleted"}).issuperset(differing_fields(row, before))
    return only_visibility and not acl.is_wider(row.get("read"), before.get("read"))


def _with_bookkeeping_of(row: Row, stored: Row | None) -> Row:
    """Flags and markers describe the chunks and cascades as they are now, so they don't go back in time."""
    if stored is None:
        return {name: value for name, value in row.items() if name not in SYSTEM_FIELDS}
    is_in_place = stored.get("projectId") == row.get("projectId")
    kept = BOOKKEEPING if is_in_place else BOOKKEEPING - SYSTEM_FIELDS - set(MOVE_MARKERS)
    content = {name: value for name, value in row.items() if name not in BOOKKEEPING}
    return content | {name: value for name, value in stored.items() if name in kept}
