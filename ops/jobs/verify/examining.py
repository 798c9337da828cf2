"""What is wrong with one project or document, given what each layer holds. Nothing here makes a request."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ops.demi.layers import Layers
from ops.jobs.verify import problems
from ops.jobs.verify.mending import mended
from ops.jobs.verify.problems import Finding, Problem
from ops.model import acl
from ops.model.changes import Change
from ops.model.chunks import ParentFields, current_copy, lacks_text, wanted_chunk_read
from ops.model.deletion import is_being_deleted
from ops.model.follow_ups import has_follow_ups
from ops.model.index_rows import differing_columns, is_index_row_wider
from ops.model.moves import is_being_moved
from ops.model.naming import has_sealed_level, visibility
from ops.model.origin import is_owned_by_eagle
from ops.model.parents import Parents
from ops.model.repairs import Repair, RepairKind
from ops.model.rows import Row
from ops.model.values import to_timestamp

Lag = Literal["absent", "wider", "narrower", "differs"]
_OF_A_ROW: dict[Lag, Problem] = {
    "wider": problems.INDEX_WIDER,
    "absent": problems.NOT_INDEXED,
    "narrower": problems.INDEX_NARROWER,
    "differs": problems.INDEX_DIFFERS,
}
_OF_A_CHUNK: dict[Lag, Problem] = {
    "wider": problems.TEXT_INDEX_WIDER,
    "absent": problems.TEXT_NOT_INDEXED,
    "narrower": problems.TEXT_INDEX_NARROWER,
    "differs": problems.TEXT_INDEX_DIFFERS,
}


@dataclass(frozen=True)
class Grounds:
    """What holds for every row of one look."""

    parents: Parents
    fields: ParentFields
    is_rolled_out: bool  # before that, no chunk is expected to be stamped
    marks: Mapping[str, float | None]  # by index: the _ts up to which its indexer has pulled, if that is known
    flagged_before: str  # a flag from before this instant is stuck
    may_show_more: Callable[[str], bool]  # not if Eagle hides that id, or couldn't be asked


class Examination:
    def __init__(self, layers: Layers, grounds: Grounds) -> None:
        self.layers = layers
        self._grounds = grounds
        self.findings: list[Finding] = []
        self.changes: list[Change] = []
        self.repairs: list[Repair] = []
        self.is_on_its_way = False  # the app or an indexer has yet to catch up
        self.has_later_stamps = False
        self._is_sealed = any(map(acl.is_sealed, layers.copies))
        self.may_show_more = grounds.may_show_more(layers.id) and not any(map(is_being_deleted, layers.copies))
        self.row = self._examine_rows()
        self._examine_index_row()
        if layers.chunks is not None:
            self._examine_chunks(layers.chunks)
            self._examine_indexed_chunks(layers.chunks)

    @property
    def evidence(self) -> int:
        """The same in two looks only if nobody wrote in between."""
        parent = self._grounds.parents.projects.get(str((self.row or {}).get("projectId")), {})
        etags = (row.get("_etag") for row in [parent, *self.layers.rows])
        return hash((frozenset(etags), *(finding.problem.code for finding in self.findings)))

    def _find(self, problem: Problem, detail: str = "") -> None:
        parent = self._grounds.parents.of(self._named.get("projectId"))
        is_sealed = any(map(has_sealed_level, [parent, *self.layers.rows]))
        self.findings.append(Finding.of(problem, self.layers.container, self._named, detail, is_sealed=is_sealed))

    def _repair(self, kind: RepairKind, container: str) -> None:
        """Any write has the indexer pull its row, so only a narrowing is safe whatever Eagle says."""
        if kind == "narrow" or self.may_show_more:
            self.repairs.append(Repair(kind, container, self.layers.id))

    @property
    def _named(self) -> Row:
        return current_copy(self.layers.copies) if self.layers.copies else self.layers.selector_rows[0]

    def _examine_rows(self) -> Row | None:
        """Returns the current copy as it should be."""
        container, copies = self.layers.container, self.layers.copies
        current = None
        for row in copies:
            wanted, found = mended(container, row, copies, self._grounds.parents)
            levels = f"{visibility(row)}, and should be {visibility(wanted)}"
            for problem in found:
                self._find(problem, levels if row["read"] != wanted["read"] else "")
            if found and (self.may_show_more or found != [problems.PUBLIC_BUT_UNPUBLISHED]):
                self.changes.append(Change(container, row, wanted))
            if row is self._named:
                current = wanted
        if current and not self._is_sealed:
            self._examine_loose_ends(current)
        return current

    def _examine_loose_ends(self, row: Row) -> None:
        copies = self.layers.copies
        is_recent = (to_timestamp(row.get("parentFieldsPendingAt")) or "") > self._grounds.flagged_before
        if not isinstance(row.get("read"), list):
            self._find(
                problems.NO_READ if is_owned_by_eagle(self.layers.container, row) else problems.NO_READ_OF_ITS_OWN
            )
        if self._grounds.parents.is_missing(row.get("projectId")) and self.layers.container == "documents":
            self._find(problems.NO_PARENT)
        if is_being_deleted(row):
            self._find(problems.DELETE_CUT_OFF)
        elif has_follow_ups(row) and is_recent and (len(copies) == 1 or is_being_moved(copies)):
            self.is_on_its_way = True
        elif len(copies) > 1:
            others = [] if any(map(has_sealed_level, copies)) else sorted(str(copy.get("projectId")) for copy in copies)
            self._find(problems.TWO_COPIES, f"under {' and '.join(others)}")
        elif has_follow_ups(row):
            self._find(problems.FLAG_STUCK, f"flagged at {row.get('parentFieldsPendingAt') or 'an unknown time'}")
            if self.may_show_more:
                self.changes.append(Change("documents", copies[0], row))

    def _examine_index_row(self) -> None:
        container, id, indexed = self.layers.container, self.layers.id, self.layers.indexed
        if indexed is None or not (indexed or self.layers.copies):
            return
        if not self.layers.copies:
            self._find(problems.PUBLIC_INDEX_ONLY if _is_shown(indexed[0]) else problems.INDEX_ONLY)
            self.repairs.append(Repair("unindex", container, id))
            return
        stored = self._named
        if lag := self._lag(container, stored, indexed[0] if indexed else None):
            self._find(_OF_A_ROW[lag], _difference(indexed[0], stored) if indexed else "")
            self._repair("narrow" if lag == "wider" else "reindex", container)

    def _lag(self, index: str, row: Row, indexed: Row | None, stamps: Sequence[str] = ()) -> Lag | None:
        """How the index is wrong about a row. One that the indexer has yet to pull counts only if too much shows."""
        if indexed is not None and not differing_columns(indexed, row, stamps):
            return None
        if indexed is not None and is_index_row_wider(indexed, row):
            return "wider"
        if self._is_sealed or len(self.layers.copies) != 1 or is_being_deleted(self._named) or "read" not in row:
            return None  # no repair could write these, and all but the sealed have a finding of their own
        mark = self._grounds.marks[index]
        if mark is None or row["_ts"] > mark:
            self.is_on_its_way |= mark is not None
            return None
        if indexed is None:
            return "absent"
        return "narrower" if is_index_row_wider(row, indexed) else "differs"

    def _examine_chunks(self, chunks: list[Row]) -> None:
        row = self.row
        if row is None:
            problem = problems.PUBLIC_TEXT_WITHOUT_ROW if any(map(_is_shown, chunks)) else problems.TEXT_WITHOUT_ROW
            self._find_among(problem, chunks)
        elif self._is_sealed:
            self._find_among(problems.SEALED_TEXT, [chunk for chunk in chunks if not has_sealed_level(chunk)])
        else:
            self._examine_reads(row, chunks)
            self._examine_stamps(row, chunks)
        if row and not self._is_sealed and lacks_text(row, len(chunks)):
            self._find(problems.NO_TEXT, f"chunks: {len(chunks):,} of {row['contentPageCount']}")

    def _examine_reads(self, row: Row, chunks: list[Row]) -> None:
        reads = _remembering(lambda chunk: wanted_chunk_read(chunk, row), "read", "isPublished")
        changes = [Change("chunks", chunk, acl.with_read(chunk, read)) for chunk in chunks if (read := reads(chunk))]
        wrong: dict[Problem, list[Row]] = {}
        for change in changes:
            assert change.existing is not None
            problem = _problem_of_read(change)
            wrong.setdefault(problem, []).append(change.existing)
            if problem is problems.TEXT_TOO_WIDE or self.may_show_more:
                self.changes.append(change)
        for problem, found in wrong.items():
            self._find_among(problem, found, f", {visibility(found[0])} under a row that is {visibility(row)}")
        if problems.TEXT_TOO_WIDE in wrong and self.layers.indexed_chunks:
            self._repair("narrow", "chunks")

    def _examine_stamps(self, row: Row, chunks: list[Row]) -> None:
        fields = self._grounds.fields
        if has_follow_ups(row) or is_being_deleted(row) or len(self.layers.copies) > 1:
            return
        wanted = fields.of(row)
        kinds = {tuple(map(chunk.get, fields.indexed)): chunk for chunk in chunks}.values()  # most have one
        if any(map(fields.is_ahead, kinds)):
            self.has_later_stamps = True
            return
        expected = (chunk for chunk in kinds if self._grounds.is_rolled_out or not fields.is_behind(chunk))
        if causes := {cause for chunk in expected for cause in fields.why_stale(chunk, wanted)}:
            stale = [chunk for chunk in chunks if fields.why_stale(chunk, wanted)]
            self._find_among(problems.STAMPS, stale, f": {', '.join(sorted(causes))}")
            self._repair("restamp", "chunks")

    def _examine_indexed_chunks(self, chunks: list[Row]) -> None:
        id = self.layers.id
        if self.layers.indexed_chunks is None:
            return
        indexed: dict[str, list[Row]] = {}
        for row in self.layers.indexed_chunks:
            indexed.setdefault(row["chunkId"], []).append(row)
        wrong: dict[Lag, list[Row]] = {}
        stamps = self._grounds.fields.indexed
        for chunk in chunks:
            if lag := self._lag("chunks", chunk, _telling(indexed.pop(chunk["id"], []), chunk, stamps), stamps):
                wrong.setdefault(lag, []).append(chunk)
        for lag, found in wrong.items():
            self._find_among(_OF_A_CHUNK[lag], found)
            self._repair("narrow" if lag == "wider" else "reindex", "chunks")
        if "differs" in wrong:  # the indexer never empties a field, and a re-stamp does
            self._repair("restamp", "chunks")
        if any(lacks_text(copy, len(chunks)) for copy in self.layers.copies):
            return  # its orphans are the last copy of that text
        if orphans := [row for rows in indexed.values() for row in rows]:
            last = "" if chunks or self.row is None else ". They are the last of its text"
            self._find(
                problems.PUBLIC_TEXT_INDEX_ONLY if any(map(_is_shown, orphans)) else problems.TEXT_INDEX_ONLY,
                f"index rows: {len(orphans):,}{last}",
            )
            self.repairs += [Repair("unindex", "chunks", id, chunk_id) for chunk_id in indexed]

    def _find_among(self, problem: Problem, chunks: list[Row], more: str = "") -> None:
        if chunks:
            self._find(problem, f"{len(chunks):,} of {len(self.layers.chunks or ()):,} chunks{more}")


def _telling(index_rows: list[Row], chunk: Row, stamps: Sequence[str]) -> Row | None:
    """A chunk may have another index row, under an older key. That one counts only if it shows too much."""
    if len(index_rows) < 2:
        return index_rows[0] if index_rows else None
    return min(
        index_rows, key=lambda row: (not is_index_row_wider(row, chunk), len(differing_columns(row, chunk, stamps)))
    )


def _problem_of_read(change: Change) -> Problem:
    if change.widens:
        return problems.TEXT_TOO_NARROW
    return problems.TEXT_TOO_WIDE if change.narrows else problems.TEXT_FLAG


def _difference(indexed: Row, stored: Row) -> str:
    if visibility(indexed) == visibility(stored):
        return ", ".join(differing_columns(indexed, stored))
    return f"{visibility(indexed)} in search, and {visibility(stored)} in Cosmos"


def _is_shown(row: Row) -> bool:
    return acl.is_public(row.get("read")) or row.get("isPublished") is True


def _remembering(judge: Callable[[Row], list[str] | None], *fields: str) -> Callable[[Row], list[str] | None]:
    """A document's chunks nearly always agree, and there are a million of them."""
    last: tuple[list[object], list[str] | None] | None = None

    def remembered(row: Row) -> list[str] | None:
        nonlocal last
        values: list[object] = [row.get(name) for name in fields]
        if last is None or last[0] != values:
            last = values, judge(row)
        return last[1]

    return remembered
