"""Hiding the documents that Eagle denies by id: it has unpublished or deleted them, and DEMI missed the push.

They are capped at staff, without a hold, so that Eagle can publish them again.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from ops.engine.proof import Proof
from ops.engine.terms import Terms
from ops.model import acl
from ops.model.ceiling import CEILING_FLOOR, ceiling
from ops.model.changes import Note
from ops.model.exposure import audience
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.origin import can_be_denied, eagle_id, hidden_as_denied, should_be_served
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.rows import Row
from ops.runs.run import Run

UNASKABLE = "Eagle's list lacks it, and its id reads as a number, so Eagle can't be asked. Check it by hand"

Copies = Mapping[str, list[Row]]


class Denials:
    def __init__(self, run: Run, terms: Terms, proof: Proof) -> None:
        self._run = run
        self._terms = terms
        self._proof = proof
        self.to_hide: set[str] = set()
        self._unreviewed: set[str] = set()  # those that count against the ceiling

    def plan(self, unfetched: Iterable[Copies], parents: Parents) -> Iterator[Note]:
        """Ask Eagle about the documents that its fetch lacked. Yields a note on each that it denies and that stays."""
        run, selection = self._run, self._terms.selection
        denied: dict[str, Row] = {}
        for copies in unfetched:
            chosen = {id: rows for id, rows in copies.items() if selection.chooses("documents", *rows)}
            yield from self._unaskable(chosen, parents)
            for id in self._denied_among(chosen, parents):
                row = _to_name(copies[id])
                if selection.excludes("documents", *copies[id]):
                    yield Note("documents", row, "It is excluded", "excluded")
                else:
                    denied[id] = row
        self._unreviewed = {id for id in denied if not self._was_reviewed(id)}
        waiting = self._unreviewed if self._is_over_the_ceiling() and self._waits_for_a_review() else set()
        self.to_hide = denied.keys() - waiting
        hidden = run.table("unserved", "Documents to cap at staff, since Eagle no longer serves them", ROW_COLUMNS)
        for id, row in denied.items():
            if id in waiting:
                yield Note("documents", row, "would be capped at staff, since Eagle no longer serves it", "deferred")
            else:
                hidden.add(*row_cells("documents", row))

    def look_again(self, found: Found) -> None:
        """Follow the answers that Eagle has given about these documents since the plan was made."""
        served, unserved = set(), {}
        for id, rows in found.copies.items():
            if rows and found.answers.get(str(eagle_id("documents", rows[0]))):
                served.add(id)
            elif id not in self.to_hide and id not in self._unreviewed:
                unserved[id] = rows
        self.to_hide -= served
        denied = self._denied_among(unserved, found.parents)
        self._unreviewed.update(denied)
        if not self._is_over_the_ceiling():
            self.to_hide.update(denied)

    def applied_to(self, row: Row) -> Row:
        return hidden_as_denied(row) if row["id"] in self.to_hide else row

    def _denied_among(self, copies: Copies, parents: Parents) -> list[str]:
        shown = [row for rows in copies.values() for row in rows if audience("documents", row).level == acl.PUBLIC]
        return list(dict.fromkeys(row["id"] for row in self._proof.denied_documents(shown, parents)))

    def _unaskable(self, copies: Copies, parents: Parents) -> Iterator[Note]:
        """Yield a note on each public document that Eagle's list lacks, and that Eagle can't look up by its id."""
        for row in map(_to_name, (rows for rows in copies.values() if any(map(_is_unaskable, rows)))):
            if parents.is_public(row.get("projectId")) and not self._proof.is_kept(row, parents):
                yield Note("documents", row, UNASKABLE, "blocked")

    def _was_reviewed(self, id: str) -> bool:
        shown = self._terms.reviewed.of_row("documents", id) if self._terms.reviewed else []
        return any(each.desired is None or audience("documents", each.row).level <= acl.STAFF for each in shown)

    def _is_over_the_ceiling(self) -> bool:
        return len(self._unreviewed) > CEILING_FLOOR and len(self._unreviewed) > self._ceiling

    def _waits_for_a_review(self) -> bool:
        """Say that there are too many to hide unreviewed. Returns False in the dry run that makes the plan."""
        finding = (
            f"Documents that Eagle no longer serves: {len(self._unreviewed):,}, over the ceiling of {self._ceiling:,}."
        )
        if self._terms.is_for_review:
            self._run.warn(f"A live run needs this plan to hide them. {finding}")
        else:
            self._run.call_attention(f"{finding} They stay public until a reviewed plan hides them.")
        return not self._terms.is_for_review

    @cached_property
    def _ceiling(self) -> int:
        return ceiling(self._run.services.container("documents").count(), self._terms.max_surplus)


def _is_unaskable(row: Row) -> bool:
    return should_be_served("documents", row) and not can_be_denied("documents", row)


def _to_name(copies: list[Row]) -> Row:
    """Return what a list needs of the most hidden copy, which is the one that says whether it may be named."""
    row = min(copies, key=lambda copy: acl.level(copy.get("read")))
    return {name: row[name] for name in ("id", "projectId", "displayName", "read") if name in row}
