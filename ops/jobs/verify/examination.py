"""What is wrong with one project or document, given what each layer holds. Nothing here makes a request."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeVar

from ops.demi.layers import Layers
from ops.jobs.verify import problems
from ops.jobs.verify.findings import Diagnosis, Finding
from ops.jobs.verify.planner import Mend, mended, mends_of
from ops.jobs.verify.problems import Problem
from ops.model import acl
from ops.model.changes import Change
from ops.model.chunks import ParentFields, current_copy, lacks_text, wanted_chunk_read
from ops.model.deletion import is_being_deleted
from ops.model.documents import is_scan_cleared
from ops.model.exposure import is_index_row_served, is_public_now
from ops.model.follow_ups import has_follow_ups
from ops.model.index_columns import why_it_would_stop_the_indexer, wrong_columns
from ops.model.index_rows import differing_columns, is_index_row_wider
from ops.model.moves import is_being_moved, is_hidden_on_purpose
from ops.model.naming import has_sealed_level, visibility
from ops.model.origin import can_be_denied, is_owned_by_eagle
from ops.model.parents import Parents
from ops.model.repairs import Repair, RepairKind
from ops.model.rows import Row, timestamp
from ops.model.values import to_timestamp

T = TypeVar("T")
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
class CheckContext:
    """What holds for every row of one look."""

    parents: Parents  # with each project as verify's plan would leave it
    fields: ParentFields
    is_rolled_out: bool  # before that, no chunk is expected to be stamped
    due_through: Mapping[str, float | None]  # by index, the _ts up to which every row should be in it, if that is known
    stuck_before: datetime  # a pending flag from before this is stuck
    hidden_in_eagle: Collection[str] | None = ()  # the ids that Eagle would narrow. None if it couldn't be asked
    public_in_eagle: Collection[str] = ()  # the ids, ours or Eagle's, that it publishes and DEMI may lack or hide


class Examination:
    def __init__(self, layers: Layers, context: CheckContext) -> None:
        self.layers = layers
        self._context = context
        self.diagnoses: list[Diagnosis] = []
        self.is_on_its_way = False  # the app or an indexer has yet to catch up
        self.has_later_stamps = False
        self._is_sealed = any(map(acl.is_sealed, layers.copies))
        is_allowed = context.hidden_in_eagle is not None and layers.id not in context.hidden_in_eagle
        self._may_show_more = is_allowed and not any(map(is_being_deleted, layers.copies))
        row = self._examine_rows()
        self._examine_index_row()
        if layers.chunks is not None:
            self._examine_chunks(row, layers.chunks)
            self._examine_indexed_chunks(layers.chunks)

    @property
    def findings(self) -> list[Finding]:
        return [each.finding for each in self.diagnoses]

    @property
    def evidence(self) -> int:
        """A value that is the same in two looks only if nobody wrote in between."""
        parent = self._context.parents.projects.get(str(self._current.get("projectId")), {})
        return hash(frozenset(row.get("_etag") for row in [parent, *self.layers.rows]))

    @property
    def _current(self) -> Row:
        return current_copy(self.layers.copies) if self.layers.copies else self.layers.selector_rows[0]

    def _find(
        self,
        problem: Problem,
        detail: str = "",
        changes: Sequence[Change] = (),
        repairs: Sequence[Repair] = (),
        *,
        is_exposed: bool = False,
        only_hides: bool = False,
    ) -> None:
        """Record a finding. Any write has the indexer pull its row, so only hiding is safe whatever Eagle says."""
        layers, parent = self.layers, self._context.parents.of(self._current.get("projectId"))
        is_sealed = any(map(has_sealed_level, [parent, *layers.rows]))
        finding = Finding.of(
            problem, layers.container, self._current, detail, is_exposed=is_exposed, is_sealed=is_sealed
        )
        is_withheld = not (only_hides or self._may_show_more)
        self.diagnoses.append(Diagnosis(finding, changes, repairs, layers.copies, is_withheld))

    def _repair(self, kind: RepairKind, container: str) -> list[Repair]:
        return [Repair(kind, container, self.layers.id)]

    # The rows

    def _examine_rows(self) -> Row | None:
        """Examine each copy, and return the current one as it should be."""
        container, copies, parents = self.layers.container, self.layers.copies, self._context.parents
        if not copies:
            return None
        current = mended(container, self._current, copies, parents)
        for row in copies:
            mends = mends_of(container, row, copies, parents)
            for mend in mends:
                wanted = mends[-1].after
                levels = (
                    f"{visibility(row)}, and should be {visibility(wanted)}" if row["read"] != wanted["read"] else ""
                )
                is_exposed = self._ends_an_exposure(mend) and not acl.is_public(current.get("read"))
                only_hides = mend.problem is not problems.PUBLIC_BUT_UNPUBLISHED
                self._find(
                    mend.problem, levels, [Change(container, row, wanted)], is_exposed=is_exposed, only_hides=only_hides
                )
        if not self._is_sealed:
            self._examine_loose_ends(current)
        return current

    def _ends_an_exposure(self, mend: Mend) -> bool:
        context, container = self._context, self.layers.container
        is_open = context.parents.is_open_to_the_public
        is_only_early = mend.before.get("projectId") in context.public_in_eagle and self._may_show_more
        is_only_early = is_only_early and not any(map(is_hidden_on_purpose, self.layers.copies))
        if mend.problem is problems.WIDER_THAN_PARENT and is_only_early:
            return False  # a seed is about to publish its project
        if is_open(container, mend.before):
            return not is_open(container, mend.after)
        # A soft-deleted document is served by no read of its row. Search's check of a hit ignores isDeleted, though.
        hits = self.layers.indexed_chunks
        has_public_hits = hits is None or any(acl.is_public(hit["read"]) for hit in hits)
        is_found = has_public_hits or any(map(is_index_row_served, self.layers.indexed or ()))
        return is_found and acl.is_public(mend.before["read"]) and not acl.is_public(mend.after["read"])

    def _examine_loose_ends(self, row: Row) -> None:
        container, copies, parents = self.layers.container, self.layers.copies, self._context.parents
        if not isinstance(row.get("read"), list):
            self._find(problems.NO_READ if is_owned_by_eagle(container, row) else problems.NO_READ_OF_ITS_OWN)
        if container == "documents" and parents.is_missing(row.get("projectId")):
            self._find(problems.NO_PARENT)
        if container == "documents" and len(copies) == 1 and self._awaits_a_cascade(row):
            self._find(problems.AWAITS_CASCADE, f"{visibility(row)}, and its own ACL is public")
        if is_being_deleted(row):
            self._find(problems.DELETE_CUT_OFF)
        elif has_follow_ups(row) and self._was_flagged_lately(row) and (len(copies) == 1 or is_being_moved(copies)):
            self.is_on_its_way = True
        elif len(copies) > 1:
            others = [] if any(map(has_sealed_level, copies)) else sorted(str(copy.get("projectId")) for copy in copies)
            self._find(problems.TWO_COPIES, f"under {' and '.join(others)}")
        elif has_follow_ups(row):
            detail = f"flagged at {row.get('parentFieldsPendingAt') or 'an unknown time'}"
            self._find(problems.FLAG_STUCK, detail, [Change("documents", copies[0], row)])

    def _awaits_a_cascade(self, document: Row) -> bool:
        """Say whether only the app's cascade would make it public. A seed raises one that Eagle can be asked about."""
        context = self._context
        is_due = context.parents.is_open_to_the_public("documents", document) and not acl.is_public(
            document.get("read")
        )
        is_parent_closing = document.get("projectId") in (context.hidden_in_eagle or ())
        return is_due and not is_parent_closing and not can_be_denied("documents", document)

    def _was_flagged_lately(self, row: Row) -> bool:
        """_ts counts too, or a flag that a fast clock dated in the future would be on its way until then."""
        since = self._context.stuck_before
        flagged_at = to_timestamp(row.get("parentFieldsPendingAt")) or ""
        return flagged_at > timestamp(since) and row["_ts"] > since.timestamp()

    # The projects and documents indexes

    def _examine_index_row(self) -> None:
        container, copies = self.layers.container, self.layers.copies
        if self.layers.indexed is None or not (self.layers.indexed or copies):
            return
        indexed = next(iter(self.layers.indexed), None)
        is_exposed = indexed is not None and self._shows_what_is_hidden(indexed)
        if not copies:
            problem = problems.PUBLIC_INDEX_ONLY if is_exposed else problems.INDEX_ONLY
            self._find(problem, repairs=self._repair("unindex", container), is_exposed=is_exposed, only_hides=True)
            return
        row = self._current
        columns = [*differing_columns(indexed, row), *wrong_columns(container, indexed, row)] if indexed else []
        lag = self._lag(container, row, indexed, columns)
        if lag is None or (lag != "wider" and not is_scan_cleared(row)):
            return
        if lag != "wider" and (why := why_it_would_stop_the_indexer(container, row, row)):
            self._find(problems.STOPS_THE_INDEXER, why)
            return
        detail = ", ".join(columns)
        if indexed and visibility(indexed) != visibility(row):
            detail = f"{visibility(indexed)} in search, and {visibility(row)} in Cosmos"
        repairs = self._repair("narrow" if lag == "wider" else "reindex", container)
        is_exposed = is_exposed and lag == "wider"
        self._find(_OF_A_ROW[lag], detail, repairs=repairs, is_exposed=is_exposed, only_hides=lag == "wider")

    def _shows_what_is_hidden(self, indexed: Row) -> bool:
        """Say whether the public gets this index row, although Cosmos and Eagle give it no right to."""
        names = [self.layers.id] if self.layers.copies else [self.layers.id, indexed.get("legacyEagleId")]
        is_published = any(name in self._context.public_in_eagle for name in names)
        is_public_in_cosmos = any(map(is_public_now, self.layers.copies))
        return is_index_row_served(indexed) and not is_published and not is_public_in_cosmos

    def _lag(self, index: str, row: Row, indexed: Row | None, differing: Sequence[str]) -> Lag | None:
        """Say how the index is wrong about a row. One that is yet to be pulled counts only if too much shows."""
        if indexed is not None and not differing:
            return None
        if indexed is not None and is_index_row_wider(indexed, row):
            return "wider"
        if self._is_sealed or len(self.layers.copies) != 1 or is_being_deleted(self._current) or "read" not in row:
            return None  # no repair could write these, and all but the sealed have a finding of their own
        due_through = self._context.due_through[index]
        if due_through is None or row["_ts"] > due_through:
            self.is_on_its_way |= due_through is not None
            return None
        if indexed is None:
            return "absent"
        return "narrower" if is_index_row_wider(row, indexed) else "differs"

    # The chunks

    def _examine_chunks(self, document: Row | None, chunks: list[Row]) -> None:
        if document is None:
            if chunks:
                self._find(problems.TEXT_WITHOUT_ROW, self._share(chunks))
        elif self._is_sealed:
            if unsealed := [chunk for chunk in chunks if not has_sealed_level(chunk)]:
                self._find(problems.SEALED_TEXT, self._share(unsealed))
        else:
            self._examine_reads(document, chunks)
            self._examine_stamps(document, chunks)
            if lacks_text(document, len(chunks)):
                self._find(problems.NO_TEXT, f"chunks: {len(chunks):,} of {document['contentPageCount']}")

    def _examine_reads(self, document: Row, chunks: list[Row]) -> None:
        wanted_read = _cached_while_alike(lambda chunk: wanted_chunk_read(chunk, document), "read", "isPublished")
        by_problem: dict[Problem, list[Change]] = {}
        for chunk in chunks:
            if read := wanted_read(chunk):
                change = Change("chunks", chunk, acl.with_read(chunk, read))
                by_problem.setdefault(_problem_of_read(change), []).append(change)
        for problem, changes in by_problem.items():
            levels = f"{visibility(changes[0].before or {})} under a row that is {visibility(document)}"
            narrows = problem is problems.TEXT_TOO_WIDE
            repairs = self._repair("narrow", "chunks") if narrows and self.layers.indexed_chunks else []
            self._find(problem, f"{self._share(changes)}, {levels}", changes, repairs, only_hides=narrows)

    def _examine_stamps(self, document: Row, chunks: list[Row]) -> None:
        fields = self._context.fields
        if has_follow_ups(document) or is_being_deleted(document) or len(self.layers.copies) > 1:
            return
        if any(map(fields.is_ahead, chunks)):
            self.has_later_stamps = True
            return
        wanted = fields.of(document)
        why_stale = _cached_while_alike(lambda chunk: fields.why_stale(chunk, wanted), *fields.indexed)
        expected = chunks if self._context.is_rolled_out else [each for each in chunks if not fields.is_behind(each)]
        if stale := list(filter(why_stale, expected)):
            causes = ", ".join(sorted({cause for chunk in stale for cause in why_stale(chunk)}))
            self._find(problems.STAMPS, f"{self._share(stale)}: {causes}", repairs=self._repair("restamp", "chunks"))

    def _examine_indexed_chunks(self, chunks: list[Row]) -> None:
        if self.layers.indexed_chunks is None:
            return
        by_chunk_id: dict[str, list[Row]] = {}
        for row in self.layers.indexed_chunks:
            by_chunk_id.setdefault(row["chunkId"], []).append(row)
        by_lag: dict[Lag, list[Row]] = {}
        stamps = self._context.fields.indexed
        for chunk in chunks:
            indexed = _worst_index_row(by_chunk_id.pop(chunk["id"], []), chunk, stamps)
            if lag := self._lag("chunks", chunk, indexed, differing_columns(indexed, chunk, stamps) if indexed else ()):
                by_lag.setdefault(lag, []).append(chunk)
        for lag, found in by_lag.items():
            repairs = self._repair("narrow" if lag == "wider" else "reindex", "chunks")
            if lag == "differs":  # the indexer may never empty a column, and a re-stamp does
                repairs += self._repair("restamp", "chunks")
            self._find(_OF_A_CHUNK[lag], self._share(found), repairs=repairs, only_hides=lag == "wider")
        is_the_last_copy = any(lacks_text(copy, len(chunks)) for copy in self.layers.copies)
        if by_chunk_id and not is_the_last_copy:
            last = ". They are the last of its text" if self.layers.copies and not chunks else ""
            repairs = [Repair("unindex", "chunks", self.layers.id, chunk_id) for chunk_id in by_chunk_id]
            detail = f"index rows: {sum(map(len, by_chunk_id.values())):,}{last}"
            self._find(problems.TEXT_INDEX_ONLY, detail, repairs=repairs, only_hides=True)

    def _share(self, some: Collection[object]) -> str:
        return f"{len(some):,} of {len(self.layers.chunks or ()):,} chunks"


def _worst_index_row(index_rows: list[Row], chunk: Row, stamps: Sequence[str]) -> Row | None:
    """Pick the index row to judge a chunk by. One under an older key counts only if it shows too much."""
    if len(index_rows) < 2:
        return index_rows[0] if index_rows else None
    return min(
        index_rows, key=lambda row: (not is_index_row_wider(row, chunk), len(differing_columns(row, chunk, stamps)))
    )


def _problem_of_read(change: Change) -> Problem:
    if change.widens:
        return problems.TEXT_TOO_NARROW
    return problems.TEXT_TOO_WIDE if change.narrows else problems.TEXT_FLAG


def _cached_while_alike(judge: Callable[[Row], T], *fields: str) -> Callable[[Row], T]:
    """Reuse the last answer while these fields repeat. There are a million chunks, and a document's mostly agree."""
    last: tuple[list[object], T] | None = None

    def cached(row: Row) -> T:
        nonlocal last
        values: list[object] = [row.get(name) for name in fields]
        if last is None or last[0] != values:
            last = values, judge(row)
        return last[1]

    return cached
