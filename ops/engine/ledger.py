"""The account of a run's changes, as counts and tables. A run keeps one of its plan, and one of what landed."""

from __future__ import annotations

import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from typing import Literal

from ops.demi.rows import read_project_names
from ops.engine.left_undone import LeftUndone
from ops.engine.outcome import ACTIONS, EngineOutcome, Totals
from ops.engine.terms import Terms
from ops.model import acl
from ops.model.changes import Change, Note, was_moved_from
from ops.model.naming import (
    ROW_COLUMNS,
    SEALED,
    counted,
    has_sealed_level,
    kind_of,
    name_of,
    row_cells,
    visibility,
    what_differs,
)
from ops.model.rows import Row
from ops.runs.run import Run
from ops.runs.tables import encodable

NOTHING_CHANGED = "Nothing was changed."
Book = Literal["planned", "landed"]

_HALF_MOVED = "Moves whose old copy is still stored"
_HALF_DELETED = "Deletes that were begun and not finished"
_DELETE_CALLED_OFF = "Deletes that were begun and called off"
_DELETED_BY_ANOTHER = "Deletes that another run finished"
_MOVE_CALLED_OFF = "Moves that were begun and called off"
_UNANSWERED = "Writes that got no answer, and may have landed"
_COPY_REMOVED = ("other copy removed", "removes its other copy")


class Ledger:
    def __init__(self, run: Run, book: Book, terms: Terms, undone: LeftUndone) -> None:
        assert isinstance(run.outcome, EngineOutcome)
        self._outcome = run.outcome
        self._run = run
        self._book = book
        self.undone = undone
        self.totals = Totals(actions={name: dict.fromkeys(ACTIONS, 0) for name in terms.containers})
        self.notes: dict[str, Counter[str]] = defaultdict(Counter)  # by container, then by kind
        self.followed_up = 0
        self.texts_put_back = 0
        self.chunks_put_back = 0
        self.index_rows_put_back = 0
        self.hidden_in_search = 0
        self.emptied_in_search = 0
        self._partly: dict[tuple[str, str], tuple[Change, str]] = {}
        self._doubts: dict[tuple[str, str], Change] = {}
        self._loose_ends: Counter[str] = Counter()
        self._counted = run.resources.enter_context(closing(sqlite3.connect("")))  # spills to disk when it is large
        self._counted.execute("CREATE TABLE counted (row TEXT, action TEXT, PRIMARY KEY (row, action)) WITHOUT ROWID")
        if self._outcome.project_names is None:  # so it is read for the plan, and never in the midst of writing
            self._outcome.project_names = read_project_names(run)
        self._project_names = self._outcome.project_names

    def record(self, change: Change) -> None:
        container, action, before, row = change.container, change.action, change.before, change.row
        cells = row_cells(container, row, before)
        if container == "projects":
            self._name_project(row, before)
        takes_back_our_move = change.cancels_a_move and (container, change.id) in self._partly
        self._end(change)
        if change.is_noop:
            self.followed_up += 1
            self._add("followed_up", "Documents whose chunks an earlier write left unfinished", (), *cells)
            return
        is_repeat = takes_back_our_move or (self._book == "landed" and self._has_counted(change))
        if action == "deleted":
            self._add("deleted", "Deleted rows", ("Visible to",), *cells, visibility(row))
        elif before is None:
            self.totals.visibility.new_public += acl.is_public(row.get("read"))
            self._add("created", "New rows", ("Visible to",), *cells, visibility(row))
        else:
            # A move that met a conflict landed in two writes, and what people could see before is the old copy.
            is_midway = self._book == "landed" and change.source and was_moved_from(before, change.source)
            self._record_visibility(change.source if change.source and is_midway else before, row, cells)
            if is_repeat:
                return
            fields = change.fields
            for label in (f"{kind_of(container)} {name}" for name in fields):
                self.totals.fields[label] = self.totals.fields.get(label, 0) + 1
            kinds, what = what_differs(change, fields, self._project_names) if fields else _COPY_REMOVED
            self._add(action, f"{action.capitalize()} rows", ("What differs", "Kind of change"), *cells, what, kinds)
        self.totals.actions.setdefault(container, dict.fromkeys(ACTIONS, 0))[action] += 1

    def note(self, note: Note) -> None:
        self.notes[note.container][note.kind] += 1
        self.undone.add(note.kind, note.text)
        cells = row_cells(note.container, note.row, is_sealed=note.text == SEALED)  # in another version
        if note.kind == "deferred":
            title = "Deferred: they wait for a reviewed plan"
            self._run.table("deferred", title, (*ROW_COLUMNS, "Change")).add(*cells, note.text)
        elif note.kind == "withheld":
            title = "Not made more visible, because Eagle doesn't answer for them"
            self._run.table("withheld", title, ROW_COLUMNS).add(*cells)
        else:
            self._add("left_alone", "Rows left alone", ("Why",), *cells, note.text)

    def begin(self, change: Change) -> None:
        """The first write of a move or a delete is on its way."""
        what = _HALF_DELETED if change.desired is None else _HALF_MOVED
        self._partly.setdefault((change.container, change.id), (change, what))

    def has_begun(self, change: Change) -> bool:
        return (change.container, change.id) in self._partly

    def call_off(self, change: Change, *, is_gone: bool = False) -> None:
        what = _DELETED_BY_ANOTHER if is_gone else _DELETE_CALLED_OFF if change.desired is None else _MOVE_CALLED_OFF
        self._partly[change.container, change.id] = change, what

    def doubt(self, change: Change) -> None:
        """Nothing says yet whether this write landed."""
        self._doubts[change.container, change.id] = change

    def resolve_doubt(self, change: Change) -> None:
        self._doubts.pop((change.container, change.id), None)

    def close(self) -> None:
        """List what was left half done. A move counts once its new copy has landed."""
        partly = [*self._partly.values(), *((change, _UNANSWERED) for change in self._doubts.values())]
        for change, what in partly:
            cells = row_cells(change.container, change.row, change.before)
            self._add("partly", "Changes that aren't whole", ("What",), *cells, what)
            if what == _HALF_MOVED:
                self.record(change)
        self._loose_ends = Counter(what for _, what in partly)

    @property
    def is_empty(self) -> bool:
        return not self._clauses() and not self._other_work()

    def headline(self) -> str:
        """As in "Would create 2 projects and 40 documents; update 1 document. New public rows: 38." """
        is_past = self._book == "landed"
        if self.is_empty and is_past:
            return NOTHING_CHANGED
        if self.is_empty:
            has_passed = self._run.result.status == "passed"
            return "Nothing would change." if has_passed else "It didn't pass, so what needs changing is unknown."
        rows = "; ".join(self._clauses())
        sentences = [f"{rows.capitalize() if is_past else f'Would {rows}'}."] if rows else []
        seen = {
            "Stored rows made public": self.totals.visibility.made_public,
            "New public rows": self.totals.visibility.new_public,
            "Made less visible": self.totals.visibility.narrowed,
        }
        counts = {label: count for label, count in seen.items() if count} | self._other_work()
        return " ".join([*sentences, *(f"{label}: {count:,}." for label, count in counts.items())])

    def _name_project(self, row: Row, before: Row | None) -> None:
        if has_sealed_level(row) or has_sealed_level(before):
            self._project_names.pop(row["id"], None)
        elif row.get("name"):
            self._project_names.setdefault(row["id"], encodable(name_of(row)))

    def _has_counted(self, change: Change) -> bool:
        """A row may be written several times. It counts once for each action, and as updated only if nothing else."""
        row = repr((change.container, change.id, change.container == "documents" or change.partition))
        earlier = {action for (action,) in self._counted.execute("SELECT action FROM counted WHERE row = ?", (row,))}
        self._counted.execute("REPLACE INTO counted VALUES (?, ?)", (row, change.action))
        return change.action in earlier or (change.action == "updated" and bool(earlier))

    def _end(self, change: Change) -> None:
        key = change.container, change.id
        self._doubts.pop(key, None)
        if change.cancels_a_move and key in self._partly:
            self.call_off(change)
        elif change.source is not None or change.desired is None:
            self._partly.pop(key, None)

    def _clauses(self) -> list[str]:
        clauses = []
        for action in ACTIONS:
            if rows := [
                counted(counts[action], name) for name, counts in self.totals.actions.items() if counts[action]
            ]:
                listed = " and ".join(filter(None, [", ".join(rows[:-1]), rows[-1]]))
                clauses.append(f"{action if self._book == 'landed' else action[:-1]} {listed}")
        return clauses

    def _other_work(self) -> dict[str, int]:
        is_past = self._book == "landed"
        counts = {
            f"Documents whose chunks {'were' if is_past else 'are to be'} followed up": self.followed_up,
            f"Documents {'given' if is_past else 'to give'} their text back": self.texts_put_back,
            f"Chunks {'put' if is_past else 'to put'} back": self.chunks_put_back,
            f"Index rows {'put' if is_past else 'to put'} back": self.index_rows_put_back,
            "Index rows narrowed": 0 if self.totals.visibility.narrowed else self.hidden_in_search,
            "Index rows cleared of an emptied value": self.emptied_in_search,
            **self._loose_ends,
        }
        return {label: count for label, count in counts.items() if count}

    def _record_visibility(self, before: Row, row: Row, cells: tuple[str, ...]) -> None:
        was, now, counts = before.get("read"), row.get("read"), self.totals.visibility
        if acl.is_public(now) and not acl.is_public(was):
            counts.made_public += 1
            name, title = "made_public", "Stored rows that become public"
        elif acl.is_wider(now, was):
            counts.widened += 1
            name, title = "widened", "Rows that become more visible, short of public"
        elif acl.is_wider(was, now):
            counts.narrowed += 1
            name, title = "narrowed", "Rows that become less visible"
        else:
            return
        self._add(name, title, ("From", "To"), *cells, visibility(before), visibility(row))

    def _add(self, name: str, title: str, columns: tuple[str, ...], *cells: str) -> None:
        self._run.table(f"{self._book}_{name}", title, ROW_COLUMNS + columns).add(*cells)
