"""Turning changes and notes into counts and lists: once for the plan, and once for what landed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from ops.engine.outcome import OtherWork, Totals
from ops.engine.plan.file import Plan
from ops.model import acl
from ops.model.changes import ACTIONS, Change, Note, NoteKind, was_moved_from
from ops.model.naming import ROW_COLUMNS, has_sealed_level, kind_of, name_of, row_cells, visibility, what_differs
from ops.model.repairs import PutBack
from ops.model.rows import Row
from ops.runs.tables import Tables, encodable

Book = Literal["planned", "landed"]
Reasons = defaultdict[NoteKind, Counter[str]]
"""By kind of note, how many notes have each text."""

_COPY_REMOVED = ("other copy removed", "removes its other copy")
# The kinds of note that have a list of their own: its name, its title, and the column of the note's text.
_NOTE_LISTS: dict[NoteKind, tuple[str, str, str | None]] = {
    "deferred": ("deferred", "Deferred: they wait for a reviewed plan", "Change"),
    "withheld": ("withheld", "Not made more visible, because Eagle doesn't serve them", None),
    "spared": ("held", "Spared: missing from Eagle's list, but not deleted", "Why"),
    "failed": ("failed_writes", "Writes that failed", "Cause"),
}


class Account:
    """The totals of one book. It writes each row that it counts to that book's lists."""

    def __init__(
        self,
        book: Book,
        tables: Tables,
        containers: Iterable[str],
        project_names: dict[str, str],
        chunk_names: Mapping[str, str],
        reasons: Reasons | None = None,
    ) -> None:
        self.book = book
        self.totals = Totals(actions={name: dict.fromkeys(ACTIONS, 0) for name in containers})
        self._reasons = defaultdict(Counter) if reasons is None else reasons
        self._tables = tables
        self._project_names = project_names
        self._chunk_names = chunk_names  # by document id

    def add_plan(self, plan: Plan) -> None:
        for change in plan.changes():
            self.add_change(change)
        for put_back in plan.put_backs():
            if put_back.kind == "removal":
                self.add_removal(put_back)
                continue
            self.count("indexRowsPutBack" if put_back.kind == "index row" else "textsPutBack")
            self.count("chunksPutBack", put_back.chunks)
            if put_back.claim:
                self.add_change(put_back.claim)
        self.count("repairs", plan.count_repairs())
        for note in plan.notes():
            self.add_note(note)

    def add_removal(self, removal: PutBack) -> None:
        self.count("textsRemoved")
        self.count("chunksRemoved", removal.chunks)
        table = self._tables.get("planned_chunks_deleted", "Documents that lose their recovered text", ("Id", "Chunks"))
        table.add(removal.id, removal.chunks)

    def add_change(self, change: Change, *, is_repeat: bool = False) -> None:
        """Count and list a change. A later write to the same row `is_repeat`, and only its visibility counts."""
        container, action, before, row = change.container, change.action, change.before, change.row
        cells = row_cells(container, row, before)
        if container == "projects":
            self._name_project(row, before)
        if change.is_noop:
            self.count("followedUp", self.book == "planned")  # the journal's tally has those that were finished
            self.add_to("followed_up", "Documents whose chunks an earlier write left unfinished", (), *cells)
            return
        if action == "deleted":
            self.add_to("deleted", "Deleted rows", ("Visible to",), *cells, visibility(row))
        elif before is None:
            self.totals.visibility.new_public += acl.is_public(row.get("read"))
            self.add_to("created", "New rows", ("Visible to",), *cells, visibility(row))
        else:
            # If a move landed in two attempts, what people could see before it is the old copy.
            is_midway = self.book == "landed" and change.source and was_moved_from(before, change.source)
            self._add_visibility(change.source if change.source and is_midway else before, row, cells)
            if is_repeat:
                return
            self._add_differences(change, cells)
        self.totals.actions.setdefault(container, dict.fromkeys(ACTIONS, 0))[action] += 1

    def add_note(self, note: Note) -> None:
        counts = self.totals.notes.setdefault(note.container, {})
        counts[note.kind] = counts.get(note.kind, 0) + 1
        self._reasons[note.kind][note.text if note.kind != "deferred" else ""] += 1
        name, title, column = _NOTE_LISTS.get(note.kind, (f"{self.book}_left_alone", "Rows left alone", "Why"))
        table = self._tables.get(name, title, (*ROW_COLUMNS, column) if column else ROW_COLUMNS)
        table.add(*self._named(*row_cells(note.container, note.row)), *([note.text] if column else []))

    def count(self, work: OtherWork, rows: int = 1) -> None:
        if rows:
            self.totals.other[work] = self.totals.other.get(work, 0) + rows

    def add_to(self, name: str, title: str, columns: tuple[str, ...], *cells: str) -> None:
        self._tables.get(f"{self.book}_{name}", title, ROW_COLUMNS + columns).add(*self._named(*cells))

    def _named(self, kind: str, id: str, name: str, under: str, *rest: str) -> tuple[str, ...]:
        """Return a row's cells, with a name filled in for a chunk."""
        return kind, id, self._chunk_names.get(under, name) if kind == kind_of("chunks") else name, under, *rest

    def _name_project(self, row: Row, before: Row | None) -> None:
        if has_sealed_level(row) or has_sealed_level(before):
            self._project_names.pop(row["id"], None)
        elif row.get("name"):
            self._project_names.setdefault(row["id"], encodable(name_of(row)))

    def _add_differences(self, change: Change, cells: tuple[str, ...]) -> None:
        for label in (f"{kind_of(change.container)} {name}" for name in change.fields):
            self.totals.fields[label] = self.totals.fields.get(label, 0) + 1
        kinds, what = what_differs(change, change.fields, self._project_names) if change.fields else _COPY_REMOVED
        self.add_to(
            change.action, f"{change.action.capitalize()} rows", ("What differs", "Kind of change"), *cells, what, kinds
        )

    def _add_visibility(self, before: Row, row: Row, cells: tuple[str, ...]) -> None:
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
        self.add_to(name, title, ("From", "To"), *cells, visibility(before), visibility(row))
