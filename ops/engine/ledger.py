"""The account of a run's changes, as counts and tables. A run keeps one of its plan, and one of what landed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from ops.engine.describe import KINDS, differences, identify, visibility
from ops.model import acl
from ops.model.changes import Change, was_moved_from
from ops.model.rows import Row
from ops.runs.run import Run

ROW_COLUMNS = ("Kind", "Id", "Name", "Under")
ACTIONS = ("created", "updated", "moved", "deleted")
Book = Literal["planned", "landed"]


class Ledger:
    def __init__(self, run: Run, book: Book, containers: Iterable[str]) -> None:
        self._run, self._book = run, book
        self.actions = {container: dict.fromkeys(ACTIONS, 0) for container in containers}
        self.visibility = dict.fromkeys(("madePublic", "newPublic", "widened", "narrowed"), 0)
        self._fields: Counter[str] = Counter()
        run.result.details[book] = {"actions": self.actions, "visibility": self.visibility, "fields": self._fields}
        # A dry run's counters say what would happen, and a live run's what did.
        self._counters = run.result.counters if run.result.live == (book == "landed") else {}

    def record(self, change: Change) -> None:
        container, action, before, row = change.container, change.action, change.before, change.row
        self.actions[container][action] += 1
        if container in self._counters:
            self._counters[container][action] += 1
        cells = identify(container, row, before)
        if action == "deleted":
            self._add("deleted", "Deleted rows", ("Visible to",), *cells, visibility(row))
        elif before is None:
            self.visibility["newPublic"] += acl.is_public(row.get("read"))
            self._add("created", "New rows", ("Visible to",), *cells, visibility(row))
        else:
            fields = change.fields
            self._fields.update(f"{KINDS[container]} {name}" for name in fields)
            what = differences(change, fields) if fields or not change.source else "removes its other copy"
            self._add(action, f"{action.capitalize()} rows", ("What differs",), *cells, what)
            # A move that met a conflict landed in two writes, and what people could see before is the old copy.
            is_midway = self._book == "landed" and change.source and was_moved_from(before, change.source)
            self._record_visibility(change.source if change.source and is_midway else before, row, cells)

    def leave_alone(self, container: str, row: Row, reason: str) -> None:
        self._add("left_alone", "Rows left alone", ("Why",), *identify(container, row), reason)

    def defer(self, change: Change, what: str) -> None:
        if self._book == "landed":  # a second look at a row, whose deferral the plan may already have counted
            self.leave_alone(change.container, change.before or change.row, "Part of its change wasn't reviewed")
            return
        self._run.result.counters[change.container]["deferred"] += 1
        cells = identify(change.container, change.row, change.before)
        self._run.table("deferred", "Deferred: not in the reviewed plan", (*ROW_COLUMNS, "Change")).add(*cells, what)

    def _record_visibility(self, before: Row, row: Row, cells: tuple[str, ...]) -> None:
        was, now = before.get("read"), row.get("read")
        if acl.is_public(now) and not acl.is_public(was):
            counter, name, title = "madePublic", "made_public", "Stored rows that become public"
        elif acl.is_wider(now, was):
            counter, name, title = "widened", "widened", "Rows that become more visible, short of public"
        elif acl.is_wider(was, now):
            counter, name, title = "narrowed", "narrowed", "Rows that become less visible"
        else:
            return
        self.visibility[counter] += 1
        self._add(name, title, ("From", "To"), *cells, visibility(before), visibility(row))

    def _add(self, name: str, title: str, columns: tuple[str, ...], *cells: str) -> None:
        self._run.table(f"{self._book}_{name}", title, ROW_COLUMNS + columns).add(*cells)

    @property
    def is_empty(self) -> bool:
        return not any(count for counts in self.actions.values() for count in counts.values())

    def headline(self) -> str:
        """As in "Would create 2 projects and 40 documents; update 1 document. 38 new rows are public." """
        past = self._book == "landed"
        if self.is_empty:
            return "Nothing was changed." if past else "Nothing would change."
        clauses = []
        for action in ACTIONS:
            if rows := [counted(counts[action], name) for name, counts in self.actions.items() if counts[action]]:
                listed = " and ".join(filter(None, [", ".join(rows[:-1]), rows[-1]]))
                clauses.append(f"{action if past else action[:-1]} {listed}")
        sentence = "; ".join(clauses)
        seen = {
            "Stored rows made public": self.visibility["madePublic"],
            "New public rows": self.visibility["newPublic"],
            "Made less visible": self.visibility["narrowed"],
        }
        visible = "".join(f" {label}: {count:,}." for label, count in seen.items() if count)
        return f"{sentence.capitalize() if past else f'Would {sentence}'}.{visible}"


def counted(count: int, container: str) -> str:
    return f"{count:,} {KINDS[container] if count == 1 else container}"
