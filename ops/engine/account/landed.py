"""Reading from the journal what a live run did: what landed, what is in doubt, and what was never sent."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ops.engine.account.lists import Account
from ops.engine.account.wording import LOOSE_ENDS
from ops.engine.journal import Entry, Fate, Journal, Purpose, Tally
from ops.engine.outcome import OtherWork
from ops.engine.plan.file import Plan
from ops.model import acl
from ops.model.changes import MOVE_MARKERS, Change, Note, NoteKind
from ops.model.naming import has_sealed_level, row_cells, visibility
from ops.model.repairs import Repair
from ops.model.rows import Row, with_fields_of

_TALLIES: dict[Tally, OtherWork] = {
    "texts_put_back": "textsPutBack",
    "chunks_put_back": "chunksPutBack",
    "texts_removed": "textsRemoved",
    "chunks_removed": "chunksRemoved",
    "index_rows_put_back": "indexRowsPutBack",
    "index_rows_cleared": "indexRowsCleared",
    "chunks_aligned": "chunksAligned",
    "repairs": "repairs",
    "follow_ups": "followedUp",
}
_DELETE_STAGES: dict[NoteKind, OtherWork] = {
    "delete_begun": "halfDeleted",
    "delete_called_off": "deletesCalledOff",
    "deleted_by_another": "deletedByAnother",
}
_Key = tuple[str, str]  # a container and an id


@dataclass(frozen=True)
class _Attempt:
    """One try at a change, with the fates of its write to the row and of its removal of an old copy."""

    change: Change
    purpose: Purpose | None
    row: Fate | None
    old_copy: Fate | None = "not written"


def add_journal(account: Account, journal: Journal, plan: Plan, *, has_finished: bool) -> None:
    """Fill the account of what landed. A run that hasn't finished also gets a list of what it never sent."""
    deletes: dict[_Key, Note] = {}  # the latest note on each delete that was begun
    noted: set[_Key] = set()
    for note in journal.notes():
        noted.add((note.container, note.id))
        if note.kind in _DELETE_STAGES:
            deletes[note.container, note.id] = note
        else:
            account.add_note(note)
    for container in journal.containers():
        for id, entries in journal.histories(container):
            _RowHistory(account, deletes.pop((container, id), None)).add(list(_attempts(container, entries)))
    for note in deletes.values():
        _add_loose_end(account, _DELETE_STAGES[note.kind], Change(note.container, note.row, None))
    _add_new_text(account, journal, plan, noted, has_finished=has_finished)
    _add_unfinished_work(account, journal, plan, has_finished=has_finished)
    for tally, work in _TALLIES.items():
        account.count(work, journal.tallies[tally])
    if not account.totals.visibility.narrowed:  # otherwise it goes without saying
        account.count("indexRowsNarrowed", journal.tallies["index_rows_narrowed"])
    for change in () if has_finished else plan.changes():
        was_tried = any(each.landed or each.is_in_doubt for each in journal.history(change.container, change.id))
        if (change.container, change.id) not in noted and not was_tried:
            _add_never_sent(account, row_cells(change.container, change.row, change.before), change.action)


def _add_new_text(account: Account, journal: Journal, plan: Plan, noted: set[_Key], *, has_finished: bool) -> None:
    begun = set()
    for addition, fate in journal.additions():
        row = addition.row
        begun.add(row["id"])
        if fate is None:
            _add_loose_end(account, "inDoubt", Change("documents", row, row))
        elif fate == "landed":
            account.add_to("text", "Documents that were given chunks", (), *row_cells("documents", row))
    for id in () if has_finished else (each.id for each in plan.put_backs() if each.kind == "new text"):
        if id not in begun and ("documents", id) not in noted and not journal.history("documents", id):
            _add_never_sent(account, row_cells("documents", {"id": id}), "given text")


def _add_unfinished_work(account: Account, journal: Journal, plan: Plan, *, has_finished: bool) -> None:
    """List the repairs and put-backs that were begun and not ended, and those that a run never got to."""
    owed = (Repair("restamp", "chunks", each.id) for each in plan.changes() if each.is_noop)
    for work in itertools.chain((each for each in plan.work() if each.kind != "new text"), owed):
        container = "projects" if work.container == "projects" else "documents"
        row, has_done = {"id": work.id}, journal.has_done(work)
        if has_done is False:
            _add_loose_end(account, "halfDone", Change(container, row, row), f": {work.kind}")
        elif has_done is None and not has_finished and plan.includes(work):
            _add_never_sent(account, row_cells(container, row), "repaired" if isinstance(work, Repair) else "put back")


def _add_never_sent(account: Account, cells: tuple[str, ...], action: str) -> None:
    account.totals.never_sent += 1
    account.add_to("never_sent", "Planned changes that were never sent", ("Would have been",), *cells, action)


class _RowHistory:
    """The attempts on one id. It counts once for each action, and as updated only if that was its first."""

    def __init__(self, account: Account, delete: Note | None) -> None:
        """`delete` is the journal's latest note on how far this row's delete got."""
        self._account = account
        self._counted: dict[object, set[str]] = {}  # the actions so far, by partition. A document's copies are one row
        self._begun_move: Change | None = None  # its new copy has landed, and its old copy is still stored
        self._unmarked: dict[object, Row | None] = {}  # by partition, the row before its delete mark hid it
        self._loose_end = (_DELETE_STAGES[delete.kind], Change(delete.container, delete.row, None)) if delete else None
        self._was_delete_called_off = delete is not None and delete.kind == "delete_called_off"

    def add(self, attempts: list[_Attempt]) -> None:
        for attempt in attempts:
            if attempt.change.source is not None:
                self._add_move(attempt)
            elif attempt.row == "landed":
                self._add_landed(attempt)
        if self._begun_move:  # a move counts once its new copy has landed
            self._count(self._begun_move)
            self._loose_end = "halfMoved", self._begun_move
        in_doubt = {each.change.partition: each.change for each in attempts if each.row is None}.values()
        may_be_deleted = any(change.desired is None for change in in_doubt)  # then its delete may well be finished
        if self._loose_end and not (may_be_deleted and self._loose_end[0] == "halfDeleted"):
            _add_loose_end(self._account, *self._loose_end)
        for change in in_doubt:
            _add_in_doubt(self._account, change)

    def _add_landed(self, attempt: _Attempt) -> None:
        change = attempt.change
        if attempt.purpose == "delete mark":
            self._loose_end = self._loose_end or ("halfDeleted", change)
            self._unmarked.setdefault(change.partition, change.existing)
        elif change.fields or attempt.purpose != "text claimed":
            unmarked = self._unmarked.get(change.partition)
            is_marked_delete = unmarked and change.desired is None and not has_sealed_level(change.existing)
            self._count(replace(change, existing=unmarked) if is_marked_delete else change)
            if change.desired is None and not self._was_delete_called_off:
                self._loose_end = None

    def _add_move(self, attempt: _Attempt) -> None:
        change, begun = attempt.change, self._begun_move
        if attempt.row == "withdrawn":
            self._begun_move, self._loose_end = None, ("movesCalledOff", change)
        elif attempt.old_copy not in ("landed", "already gone"):
            if attempt.row == "landed" and (change.existing is None or change.fields or attempt.old_copy is None):
                self._begun_move = begun or change
        elif attempt.purpose == "move cancelled":
            self._count(change, is_repeat=begun is not None)
            self._begun_move, self._loose_end = None, ("movesCalledOff", change) if begun else self._loose_end
        else:
            is_our_move = attempt.old_copy == "landed" or begun or change.existing is None
            self._count(change if is_our_move else replace(change, source=None))
            self._begun_move, self._loose_end = None, None

    def _count(self, change: Change, *, is_repeat: bool = False) -> None:
        earlier = self._counted.setdefault(change.container == "documents" or change.partition, set())
        is_repeat = is_repeat or change.action in earlier or (change.action == "updated" and bool(earlier))
        self._account.add_change(change, is_repeat=is_repeat)
        earlier.update(() if change.is_noop else [change.action])


def _add_loose_end(account: Account, what: OtherWork, change: Change, detail: str = "") -> None:
    account.count(what)
    cells = row_cells(change.container, change.row, change.before)
    account.add_to("partly", "Unfinished or unconfirmed writes", ("What",), *cells, LOOSE_ENDS[what] + detail)


def _add_in_doubt(account: Account, change: Change) -> None:
    """List a write that got no answer, with what it did if it landed."""
    before, after = (visibility(row) if row else "nobody" for row in (change.before, change.desired))
    audience = f", and visible to {after} instead of {before}" if before != after else ""
    _add_loose_end(account, "inDoubt", change, f". If this one did, the row is {change.action}{audience}")
    was_public, is_public = (acl.is_public((row or {}).get("read")) for row in (change.before, change.desired))
    account.count("inDoubtPublic", is_public and not was_public)


def _attempts(container: str, entries: list[Entry]) -> Iterator[_Attempt]:
    """Rebuild each attempt from one id's entries. A move has one for the row, and the next is for its old copy."""
    remaining = (entry for entry in entries if entry.purpose != "text saved")
    for entry in remaining:
        if entry.purpose not in ("moved", "move cancelled"):
            yield _Attempt(Change(container, entry.before, entry.after), entry.purpose, entry.fate)
        elif entry.after is not None:
            old = next(remaining)
            yield _Attempt(
                Change(container, entry.before, entry.after, old.before), entry.purpose, entry.fate, old.fate
            )
        else:  # a cancelled move that left the original copy as it was, and so has no entry for that
            removed = entry.before or {}
            original = with_fields_of(removed, {}, MOVE_MARKERS) | {"projectId": removed.get("movedFromProjectId")}
            yield _Attempt(Change(container, original, original, removed), entry.purpose, "landed", entry.fate)
