"""What a row was before a run touched it. Each field goes back if it still holds what the run wrote.

This goes by content, since a killed run never learnt whether its last writes landed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ops.engine import Entry
from ops.model import acl
from ops.model.changes import (
    BOOKKEEPING,
    MOVE_MARKERS,
    READ_LISTS,
    VISIBILITY,
    Change,
    Decision,
    Note,
    differing_fields,
    is_same_row,
    most_hidden,
)
from ops.model.deletion import DELETE_MARK, is_being_deleted, without_delete_mark
from ops.model.derived import DERIVED, with_derived
from ops.model.documents import EXTRACTION, LIST_FIELDS, NOT_EXTRACTED, no_wider_than, own_read
from ops.model.origin import DATASETS
from ops.model.rows import ABSENT, SYSTEM_FIELDS, Row, partition_of, with_fields_of
from ops.model.twins import HOLD_AND_SEAL_FIELDS
from ops.model.values import to_number
from ops.runs.store import partition_text

# Each group is undone whole or not at all. Half of one would be a row that neither Eagle nor the app ever had.
_TOGETHER = (
    VISIBILITY | {DELETE_MARK},
    frozenset({"displayName", "displayNameSort"}),
    frozenset({"s3Key", "fileSize", "fileExt", "mimeType", "uploadSha256"}),
    EXTRACTION,
    frozenset({"eacDecision", "eacDecisionSort"}),
    *(frozenset(pair) for pair in LIST_FIELDS.items()),
)


class _CannotUndo(Exception):
    """The row must be left alone. The message says why."""


def undo(
    container: str,
    entries: Sequence[Entry],
    copies: Sequence[Row],
    *,
    has_text: bool = False,
    set_its_holds: bool = False,
) -> Iterator[Decision]:
    """Take one id back. With `has_text`, its extraction state waits for its chunks.

    A project's hold is undone only if the run `set_its_holds` itself. Any other run only passes on staff's.
    """
    if set_its_holds and container == "projects":
        entries = [replace(each, before=_as_an_edit(each.before), after=_as_an_edit(each.after)) for each in entries]
    if set_its_holds and any("levelHeldAt" in copy for copy in copies):
        entries = [replace(each, before=each.before and _with_a_null_hold(each.before)) for each in entries]
    try:
        if set_its_holds and container in DATASETS:
            entries = _as_if_written_to(container, entries, copies)
        change = _undoing(container, entries, copies)
    except _CannotUndo as reason:
        rows = copies or [row for entry in entries if (row := entry.before or entry.after)]
        yield Note(container, most_hidden(rows), str(reason), "blocked")
        return
    if change is None or change.desired is None:
        yield from [change] if change else []
        return
    row = change.desired
    if written_since := _not_undone(entries, row) - (NOT_EXTRACTED.keys() if has_text else set()):
        yield Note(
            container,
            change.before or row,
            f"Not restored, because it changed after that run: {', '.join(sorted(written_since))}",
            "blocked",
        )
    if has_text:
        row = row | {name: (change.before or {}).get(name, blank) for name, blank in NOT_EXTRACTED.items()}
    if container == "projects" and written_since and row.keys() >= DERIVED and change.fields:
        row = with_derived(row)
    if set_its_holds and change.fields and (version := to_number(row.get("syncVersion"))):
        row = row | {"syncVersion": version + 1}  # it never goes back, or the app wouldn't tell Eagle
    yield Change(container, change.existing, row, change.source)


def _as_if_written_to(container: str, entries: Sequence[Entry], copies: Sequence[Row]) -> Sequence[Entry]:
    """Return a takedown's writes to one copy, aimed at the copy that is stored now. A move takes the hold along."""
    if len(copies) > 1:
        raise _CannotUndo("It has two copies. Have a seed of its id leave one, and restore again")
    for copy in copies:
        partition = partition_text(partition_of(container, copy))
        own = [each for each in entries if each.partition == partition]
        return own or [replace(each, partition=partition) for each in entries if each.partition == entries[0].partition]
    return entries


def _as_an_edit(project: Row | None) -> Row | None:
    """Return only the fields of a project row that a takedown changes."""
    return project and {
        name: project[name] for name in (*READ_LISTS, "id", "levelHeldAt", "updatedAt") if name in project
    }


def _with_a_null_hold(row: Row) -> Row:
    """Give a row without a hold a null one, as the app's release does. A backup takes an absent hold for a lost one."""
    return {"levelHeldAt": None} | row


def _undoing(container: str, entries: Sequence[Entry], copies: Sequence[Row]) -> Change | None:
    """Return the change that takes one id back, or None if it didn't exist then and doesn't now."""
    by_partition: dict[str, list[Entry]] = {}
    for entry in entries:
        by_partition.setdefault(entry.partition, []).append(entry)
    now = {partition_text(partition_of(container, copy)): copy for copy in copies}
    if container == "documents" and not by_partition.keys() >= now.keys():
        raise _CannotUndo("It has moved to another project since")
    if any(map(is_being_deleted, copies)) and not any(map(_begins_or_ends_a_row, entries)):
        raise _CannotUndo("Another run has begun to delete it")
    if not copies and any(history[-1].after for history in by_partition.values()):
        if any(history[0].before for history in by_partition.values()):
            raise _CannotUndo("It was deleted since")
        return None
    earlier = {key: history for key, history in by_partition.items() if history[0].before}
    created = {key: history for key, history in by_partition.items() if key in now and key not in earlier}
    if len(earlier) > 1 or len(created) > 1:
        raise _CannotUndo("It had two copies, and only one can be current")
    source = next((now[key] for key in created), None)
    if not earlier:
        return next((_delete_of_created(container, now[key], history) for key, history in created.items()), None)
    ((key, history),) = earlier.items()
    row = _rewound(container, now.get(key), history)
    for new_key, new_history in created.items():
        row = _moved_back(row, history[-1], _rewound(container, now[new_key], new_history), new_history[0])
    return Change(container, now.get(key), _with_bookkeeping_of(row, now.get(key) or source), source)


def _begins_or_ends_a_row(entry: Entry) -> bool:
    if entry.before is None or entry.after is None:
        return True
    # A takedown or a cap may narrow a row whose delete is another run's. A journal of format 1 has no purposes.
    is_of_a_delete = not is_being_deleted(entry.before) or entry.purpose in (None, "delete mark", "text saved")
    return is_being_deleted(entry.after) and is_of_a_delete


def _delete_of_created(container: str, stored: Row, history: list[Entry]) -> Change:
    if not is_being_deleted(stored) and not _is_as_left(_rewound(container, stored, history), history[0].after):
        raise _CannotUndo("It was written since")
    return Change(container, stored, None)


def _moved_back(old: Row, removal: Entry, new: Row, creation: Entry) -> Row:
    """Return the old copy of a move, with whatever was written to the new one since the move."""
    assert creation.after is not None
    if _is_as_left(new, creation.after):
        has_called_off_a_delete = is_being_deleted(removal.before or {})  # and the text that it reclaimed stays claimed
        return with_fields_of(old, new, NOT_EXTRACTED) if has_called_off_a_delete else old
    if not is_same_row(old, removal.before):
        raise _CannotUndo("Both of its copies were written since")
    return _undo_fields("documents", new, old, creation.after)


def _rewound(container: str, stored: Row | None, history: list[Entry]) -> Row:
    """Return one copy with each journalled write undone, back to its creation."""
    last = history[-1]
    row = without_delete_mark(stored or last.before or {})
    is_there_again = stored is not None and last.after is None and not is_same_row(stored, last.before)
    for entry in () if is_there_again else reversed(history):
        if entry.before and entry.after:
            row = _undo_fields(container, row, *_without_delete_marks(entry.before, entry.after))
    first = history[0].before and without_delete_mark(history[0].before)
    if not first:
        return row
    compared = _as_an_edit(row) if first == _as_an_edit(first) else row  # a takedown's entry has only those fields
    return with_fields_of(row, first, READ_LISTS) if _is_as_left(compared or row, first) else row


def _without_delete_marks(before: Row, after: Row) -> tuple[Row, Row]:
    """Return a write's two rows unmarked. Text that it reclaimed from a called-off delete stays claimed."""
    return without_delete_mark(
        with_fields_of(before, after, NOT_EXTRACTED) if is_being_deleted(before) else before
    ), without_delete_mark(after)


def _undo_fields(container: str, row: Row, before: Row, after: Row) -> Row:
    changed = {*differing_fields(before, after), "updatedAt"}
    written_since = {
        name for name in changed if row.get(name, ABSENT) not in (after.get(name, ABSENT), before.get(name, ABSENT))
    }
    written_since = written_since.union(*(group for group in _TOGETHER if group & written_since - VISIBILITY))
    is_whole_project = container == "projects" and "sourceSystem" in after  # a rule's entry has only what it set
    if is_whole_project and "eagleId" not in changed:
        written_since |= {
            hold for hold in HOLD_AND_SEAL_FIELDS if hold in changed and row.get(hold)
        }  # staff's, passed on from a twin
    elif is_whole_project and written_since - READ_LISTS - {"updatedAt"}:
        written_since = changed  # a link is undone whole or not at all
    undone = with_fields_of(row, before, changed - written_since - READ_LISTS)
    if READ_LISTS.isdisjoint(changed) or row.get("levelHeldAt") != after.get("levelHeldAt"):
        return undone
    as_before = _with_read_lists_undone(undone, before, after, is_ours=_is_as_left(row, after))
    is_deleted_since = row.get("isDeleted") and not after.get("isDeleted")
    # A comment that was rejected since looks just as our cap left it, and Eagle can't be asked about one.
    is_unproven = container not in DATASETS and "updatedAt" in written_since
    is_hidden_since = (
        is_deleted_since or is_unproven or not written_since.isdisjoint({*HOLD_AND_SEAL_FIELDS, "eagleId"})
    )
    return no_wider_than(undone, as_before, keeps_own=container == "documents") if is_hidden_since else as_before


def _with_read_lists_undone(row: Row, before: Row, after: Row, *, is_ours: bool) -> Row:
    """Undo read and ownRead. They are compared by whom they let in, since the app respells a list at each push."""
    has_our_read = is_ours or not acl.access_differs(row.get("read"), after.get("read"))
    has_our_own = is_ours or not acl.access_differs(own_read(row), own_read(after))
    if has_our_read and has_our_own:
        return with_fields_of(row, before, READ_LISTS)
    if "ownRead" not in row:
        return row
    own = own_read(before) if has_our_own else own_read(row)
    read = before.get("read") if has_our_read else row.get("read")
    return acl.with_read(row | {"ownRead": own}, acl.narrowed(read, own))


def _is_as_left(row: Row, left: Row | None) -> bool:
    """Say whether the row is as the run left it, but for a restore that gave it less visibility or no text yet."""
    if left is None or row.get("updatedAt") != left.get("updatedAt") or acl.is_sealed(row):
        return False
    is_textless = not row.get("contentExtracted") and left.get("contentExtracted")
    ignored = READ_LISTS.union(NOT_EXTRACTED if is_textless else ())
    differing = differing_fields(_with_a_null_hold(row), _with_a_null_hold(left))
    return ignored.issuperset(differing) and not acl.is_wider(row.get("read"), left.get("read"))


def _not_undone(entries: Sequence[Entry], row: Row) -> set[str]:
    """Return the fields that the run changed, and that don't go back."""
    first = next(_without_delete_marks(each.before, each.after or each.before)[0] for each in entries if each.before)
    later = [without_delete_mark(entry.after) for entry in entries if entry.after]
    changed = {name for after in later for name in differing_fields(first, after)}
    is_flag_right = row.get("isPublished") is acl.is_public(row.get("read"))  # an old chunk had none
    return changed.intersection(differing_fields(first, row)) - ({"isPublished"} if is_flag_right else set())


def _with_bookkeeping_of(row: Row, stored: Row | None) -> Row:
    """Keep the stored flags and markers. They describe the chunks and cascades as they are now."""
    if stored is None:
        return with_fields_of(row, {}, SYSTEM_FIELDS)
    is_in_place = stored.get("projectId") == row.get("projectId")
    kept = BOOKKEEPING if is_in_place else BOOKKEEPING - SYSTEM_FIELDS - set(MOVE_MARKERS)
    return with_fields_of(with_fields_of(row, {}, BOOKKEEPING), stored, kept)
