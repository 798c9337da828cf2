"""A re-stamp: patch the chunks, check that their document is unchanged, mend the index, and then clear the flag."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from ops.demi.stamps import Comparison, StampComparer
from ops.engine.apply.emptied_columns import clear_emptied_columns, clear_emptied_stamps
from ops.engine.apply.restamp.flags import Flags
from ops.engine.apply.restamp.patches import ROUNDS, Patcher
from ops.engine.apply.row_writer import RowWriter
from ops.errors import Failed
from ops.model import acl
from ops.model.chunks import is_flagged, is_from_the_future, stamp_clears_a_field, stamp_instant, stamped_at
from ops.model.naming import name_and_project
from ops.model.rows import Row, timestamp
from ops.model.values import to_timestamp
from ops.runs.run import Run
from ops.runs.tally import Tally

COUNTERS = (
    *("documentsReStamped", "patched", "skippedNewer", "chunksGone", "failedDocuments", "failedChunks"),
    *("tokensRaised", "pendingCleared", "pendingKept", "pendingConflicts", "pendingMissed"),
    *("nullsMerged", "readsChanged"),
)


@dataclass
class _DocumentState:
    """The state of one document's re-stamp."""

    id: str
    found_flagged: bool
    cells: tuple[str, str]  # its name and its project, for the lists
    flagged: dict[object, Row] = field(default_factory=dict)  # the rows to clear, by project
    source: Row = field(default_factory=dict)  # the row that the latest round stamped from
    instant: str = ""  # of the latest round's patches
    own_token: str = ""  # of the flag that we raised last
    owes_read: bool = False  # another writer's flag may stand for a change of read[] too
    was_patched: bool = False
    met_newer_stamp: bool = False  # the guard refused one of the latest round's patches
    skipped: set[str] = field(default_factory=set)  # the chunks left as another walk stamped them
    waits_until: str = ""  # the latest stamp from the future on a chunk that is wrong
    failure: str = ""

    def note_flag(self, document: Row) -> None:
        if is_flagged(document):
            self.flagged[document.get("projectId")] = document
            self.owes_read |= document.get("parentFieldsPendingAt") != self.own_token


class Restamper:
    """Threads may share one. It raises only if Cosmos can't be read, a chunk is ahead of us, or the run stops."""

    def __init__(
        self,
        run: Run,
        writer: RowWriter | None = None,
        *,
        force: bool = False,
        spares_sealed: bool = False,
        sealed_ids: Collection[str] = (),
    ) -> None:
        """`force` patches chunks that are right too. `spares_sealed` leaves a sealed document's chunks and flag.

        `sealed_ids` are the documents with a sealed copy in any partition, which are listed by id only.
        """
        self._sealed_ids = sealed_ids
        self._spares_sealed = spares_sealed
        self._stop = run.stop
        self._began = timestamp(run.result.started_at)
        self._comparer = StampComparer(run.services, force=force)
        self._fields = run.target.settings.parent_fields
        self._has_search = run.services.has_search
        self._writer = writer or RowWriter(run)
        self._patcher = Patcher(self._writer, self._fields)
        self._flags = Flags(self._writer, spares_sealed=spares_sealed)
        self._tally = Tally(*COUNTERS)
        self._failures = run.table(
            "failed_documents", "Documents that couldn't be re-stamped", ["Document", "Name", "Under", "Why"]
        )
        self._missed = run.table(
            "pending_missed", "Flagged documents whose row had gone", ["Document", "Name", "Under"]
        )
        self._kept = run.table(
            "pending_kept",
            "Documents left flagged, because a chunk is stamped in the future",
            ["Document", "Name", "Under", "Stamped at"],
        )

    @property
    def has_given_up(self) -> bool:
        return self._patcher.breaker.is_open

    def counters(self) -> dict[str, int]:
        return self._tally.totals()

    def restamp(self, documents: Sequence[Row]) -> set[str]:
        """Re-stamp up to 100 documents, as Cosmos returned them. Return the ids that failed, whose flags stay up.

        A document that only waits for a stamp from the future keeps its flag too, but hasn't failed.
        """
        return self.apply(self._comparer.compare(documents))

    def align_reads(self, document_ids: Collection[str]) -> set[str]:
        """Give the chunks their right read, whether or not a flag is up. Return the ids that failed."""
        return set(self._patcher.align_reads(self._comparer, document_ids, self._tally))

    def apply(self, comparisons: Sequence[Comparison]) -> set[str]:
        """Re-stamp documents that have been compared with their chunks already. Return the ids that failed."""
        works = {}
        for row in (each.walked for each in comparisons):
            cells = name_and_project(row, is_sealed=row["id"] in self._sealed_ids)
            works[row["id"]] = _DocumentState(row["id"], is_flagged(row), cells)
        for comparison in comparisons:
            works[comparison.walked["id"]].note_flag(comparison.walked)
        self._stamp_in_rounds(works, comparisons)
        self._align_reads(works)
        self._mend_index(works)
        missed = self._clear_flags(works)
        for work in works.values():
            self._record(work)
        return missed | {work.id for work in works.values() if work.failure}

    def _stamp_in_rounds(self, works: dict[str, _DocumentState], comparisons: Sequence[Comparison]) -> None:
        for number in range(ROUNDS):
            unsure = [work for each in comparisons if self._stamp(work := works[each.walked["id"]], each, number > 0)]
            comparisons = self._comparer.compare(self._changed_meanwhile(unsure))
        for comparison in comparisons:
            if comparison.wrong:
                work = works[comparison.walked["id"]]
                self._flags.raise_afresh(comparison.document, _now_or_after(work.instant))
                work.failure = "Its row kept changing."

    def _stamp(self, work: _DocumentState, comparison: Comparison, is_repeat: bool) -> bool:
        """Patch the stale chunks that may be patched. Return whether the document must be read again."""
        if self._spares_sealed and acl.is_sealed(comparison.document):
            return False
        work.source = comparison.document
        due = self._chunks_due(work, comparison)
        if not due and not work.waits_until:
            return False
        self._stop.check()
        if not self.has_given_up and self._needs_fresh_token(work, due, is_repeat):
            self._raise_flag(work, due)
            if not work.source:
                return not work.failure
        work.instant = stamp_instant(work.source, self._began)
        results = self._patcher.stamp(work.source, due, work.instant)
        self._tally.add(patched=len(results.landed), chunksGone=len(results.gone), failedChunks=len(results.failed))
        work.failure = results.error
        if results.landed and not work.was_patched:
            work.was_patched = True
            self._tally.add(documentsReStamped=1)
        work.met_newer_stamp = bool(results.refused)
        work.skipped = (work.skipped | results.refused) - results.landed
        self._stop.check()
        return bool(results.landed or results.refused)

    def _chunks_due(self, work: _DocumentState, comparison: Comparison) -> list[Row]:
        """Return the chunks to patch in this round. Those with a stamp from the future are noted on `work` instead."""
        now = max(timestamp(datetime.now(UTC)), work.instant, stamp_instant(work.source, self._began))
        stale = comparison.wrong if work.was_patched else [chunk for chunk, _ in comparison.stale]
        future = {chunk["id"] for chunk in stale if is_from_the_future(chunk, now)}
        work.skipped |= future
        work.waits_until = max((stamped_at(chunk) for chunk in comparison.wrong if chunk["id"] in future), default="")
        return [chunk for chunk in stale if chunk["id"] not in future]

    def _needs_fresh_token(self, work: _DocumentState, due: list[Row], is_repeat: bool) -> bool:
        instant = stamp_instant(work.source, self._began)
        if any(is_repeat or instant < stamped_at(chunk) for chunk in due):
            return True
        if is_flagged(work.source):
            return False
        # Once a chunk is patched, only the flag can tell a rerun that the index still holds the value.
        wanted = self._fields.of(work.source)
        return bool(
            work.waits_until or (self._has_search and any(stamp_clears_a_field(chunk, wanted) for chunk in due))
        )

    def _raise_flag(self, work: _DocumentState, due: list[Row]) -> None:
        """Give the document a token later than the stamps to replace. Empties `work.source` if that doesn't land."""
        raised, outcome = self._flags.raise_afresh(work.source, _now_or_after(work.instant, *map(stamped_at, due)))
        if not outcome.landed:
            work.source = {}
            work.failure = "" if outcome.conflicted else outcome.error
            return
        work.note_flag(work.source)
        work.source = raised
        work.own_token = raised["parentFieldsPendingAt"]
        work.note_flag(raised)
        self._tally.add(tokensRaised=1)

    def _changed_meanwhile(self, works: list[_DocumentState]) -> list[Row]:
        """Return the documents that changed during our patches, unless a newer flag's writer will re-stamp them."""
        current = self._comparer.reread(work.id for work in works)
        again = []
        for work in works:
            if (row := current.get(work.id)) is None:
                continue
            has_changed = work.met_newer_stamp or self._fields.of(row) != self._fields.of(work.source)
            if not work.source or (has_changed and stamp_instant(row, "") <= work.instant):
                work.note_flag(row)
                again.append(row)
        return again

    def _align_reads(self, works: dict[str, _DocumentState]) -> None:
        """Patch the chunks' read, even where stamping failed: text that should be hidden mustn't wait for that."""
        owed = [work.id for work in works.values() if work.owes_read]
        for id, reason in self._patcher.align_reads(self._comparer, owed, self._tally).items():
            works[id].failure = works[id].failure or reason
        self._stop.check()

    def _mend_index(self, works: dict[str, _DocumentState]) -> None:
        """Clear emptied values from search, for every document: the app's own re-stamp leaves them there too."""
        if self._has_search:
            documents = [work.source for work in works.values() if work.source and not work.failure]
            for id, reason in clear_emptied_stamps(self._writer, documents, self._tally).items():
                works[id].failure = reason
        flagged = [work for work in works.values() if work.flagged and not work.failure]
        if self._has_search and flagged:  # a flag also stands for a value that the row itself has lost
            try:
                clear_emptied_columns(self._writer, "documents", [work.id for work in flagged])
            except Failed as error:
                for work in flagged:
                    work.failure = str(error)

    def _clear_flags(self, works: dict[str, _DocumentState]) -> set[str]:
        """Clear the flags of the finished documents, and return those whose flagged row had gone."""
        missed = set()
        finished = (work for work in works.values() if not work.failure and not work.waits_until)
        for row, clearing in self._flags.clear(row for work in finished for row in work.flagged.values()):
            work = works[row["id"]]
            if clearing == "failed":
                work.failure = "Its chunks are right, but its flag couldn't be cleared."
            elif work.found_flagged or clearing == "pendingConflicts":  # our own flag is no news
                self._tally.add({clearing: 1})
                if clearing == "pendingMissed":
                    missed.add(work.id)
                    self._missed.add(work.id, *work.cells)
        return missed

    def _record(self, work: _DocumentState) -> None:
        self._tally.add(skippedNewer=len(work.skipped))
        if work.failure:
            self._tally.add(failedDocuments=1)
            self._failures.add(work.id, *work.cells, work.failure)
        elif work.waits_until:
            self._tally.add(pendingKept=1)
            self._kept.add(work.id, *work.cells, work.waits_until)


def _now_or_after(*instants: str) -> datetime:
    moments = (datetime.fromisoformat(instant) for instant in map(to_timestamp, instants) if instant)
    return max([datetime.now(UTC), *(moment + timedelta(milliseconds=1) for moment in moments)])
