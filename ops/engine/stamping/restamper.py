"""Patch the chunks, confirm that their document held still, mend the index, and only then clear the flag."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from ops.engine.stamping.comparison import Comparer, Comparison
from ops.engine.stamping.flags import Flags
from ops.engine.stamping.index_rows import merge_nulls
from ops.engine.stamping.patches import Patcher
from ops.engine.stamping.reads import align_reads
from ops.engine.stamping.tally import Tally
from ops.errors import Failed
from ops.model.chunks import is_pending, loses_a_value, parent_fields, stamp_instant, stamped_at
from ops.model.rows import Row, timestamp
from ops.runs.run import Run
from ops.runs.services import Writers

ROUNDS = 4
COUNTERS = (
    *("documentsReStamped", "patched", "skippedNewer", "chunksGone", "failedDocuments", "failedChunks"),
    *("tokensRaised", "pendingCleared", "pendingConflicts", "pendingMissed", "nullsMerged", "readsChanged"),
)


@dataclass
class _Work:
    """One document, through its rounds."""

    id: str
    found_flagged: bool
    flagged: dict[object, Row] = field(default_factory=dict)  # the rows to clear, by project
    source: Row = field(default_factory=dict)  # the row that the latest round stamped from
    instant: str = ""  # of the latest round's patches
    own_token: str = ""  # of the flag that we raised last
    owes_read: bool = False  # another writer's flag may stand for a change of read[] too
    was_patched: bool = False
    failure: str = ""

    def owe_clear(self, document: Row) -> None:
        if is_pending(document):
            self.flagged[document.get("projectId")] = document
            self.owes_read |= document.get("parentFieldsPendingAt") != self.own_token


class Restamper:
    """Threads may share one. It raises only if Cosmos can't be read, a chunk is ahead of us, or the run stops."""

    def __init__(self, run: Run, writers: Writers, *, force: bool = False) -> None:
        self._stop, self._force, self._began = run.stop, force, timestamp(run.result.started_at)
        self._comparer = Comparer(run.services, force=force)
        self._chunks = writers.container("chunks")
        self._patcher = Patcher(self._chunks)
        self._flags = Flags(writers.container("documents"))
        self._index = writers.index("chunks") if run.services.has_search else None
        self._tally = Tally(*COUNTERS)
        self._failures = run.table("failed_documents", "Documents that couldn't be re-stamped", ["Document", "Why"])
        self._missed = run.table("pending_missed", "Flagged documents whose row had gone", ["Document"])

    @property
    def has_given_up(self) -> bool:
        return self._patcher.has_given_up

    def counters(self) -> dict[str, int]:
        return self._tally.totals()

    def restamp(self, documents: Sequence[Row]) -> set[str]:
        """Takes up to 100 rows as Cosmos returned them. Returns the ids that aren't finished, whose flags stay up."""
        return self.apply(self._comparer.compare(documents))

    def apply(self, comparisons: Sequence[Comparison]) -> set[str]:
        works = {each.walked["id"]: _Work(each.walked["id"], is_pending(each.walked)) for each in comparisons}
        for comparison in comparisons:
            works[comparison.walked["id"]].owe_clear(comparison.walked)
        for number in range(ROUNDS):
            unsure = [work for each in comparisons if self._stamp(work := works[each.walked["id"]], each, number > 0)]
            comparisons = self._comparer.compare(self._overtaken(unsure))
        for comparison in comparisons:
            if comparison.stale:
                self._flags.raise_afresh(comparison.document, self._after(works[comparison.walked["id"]].instant))
                works[comparison.walked["id"]].failure = "Its row kept changing."
        self._align_reads(works)
        self._mend_index([work for work in works.values() if not work.failure])
        missed = self._clear_flags(works)
        failed = [work for work in works.values() if work.failure]
        for work in failed:
            self._failures.add(work.id, work.failure)
        self._tally.add(failedDocuments=len(failed))
        return missed | {work.id for work in failed}

    def _stamp(self, work: _Work, comparison: Comparison, is_repeat: bool) -> bool:
        """Returns whether the document must be read again."""
        work.source, stale = comparison.document, [chunk for chunk, _ in comparison.stale]
        if not stale:
            return False
        self._stop.check()
        if not self.has_given_up and (is_repeat or self._needs_fresh_token(work.source, stale)):
            raised, outcome = self._flags.raise_afresh(work.source, self._after(work.instant))
            if not outcome.landed:
                work.source, work.failure = {}, "" if outcome.conflicted else outcome.error
                return outcome.conflicted
            work.owe_clear(work.source)
            work.source = raised
            work.own_token = raised["parentFieldsPendingAt"]
            work.owe_clear(raised)
            self._tally.add(tokensRaised=1)
        work.instant = stamp_instant(work.source, self._began)
        counts, work.failure = self._patcher.patch(work.source, stale, work.instant)
        self._tally.add(counts, documentsReStamped=int(counts["patched"] > 0 and not work.was_patched))
        work.was_patched |= counts["patched"] > 0
        self._stop.check()
        if counts["skippedNewer"]:
            self._comparer.chunks_of([work.id])  # refuses, if it was a higher version that the guard met
        return counts["patched"] > 0

    def _needs_fresh_token(self, document: Row, stale: list[Row]) -> bool:
        instant, wanted = stamp_instant(document, self._began), parent_fields(document)
        if any(instant < stamped_at(chunk) <= self._began for chunk in stale):
            return True  # an old token would lose to a stamp that is no newer walk's
        # Once the chunk is patched, only the flag can tell a rerun that the index still holds the value.
        return bool(self._index) and not is_pending(document) and any(loses_a_value(each, wanted) for each in stale)

    def _overtaken(self, works: list[_Work]) -> list[Row]:
        """The documents that changed under our patches, unless a newer flag shows that their writer will mend that."""
        current, again = self._comparer.reread(work.id for work in works), []
        for work in works:
            if (row := current.get(work.id)) is None:
                continue
            is_unchanged = parent_fields(row) == parent_fields(work.source)
            if not work.source or not (is_unchanged or stamp_instant(row, "") > work.instant):
                work.owe_clear(row)
                again.append(row)
        return again

    def _align_reads(self, works: dict[str, _Work]) -> None:
        owed = [work.id for work in works.values() if work.owes_read and not work.failure]
        for id, reason in align_reads(self._chunks, self._comparer, owed, self._tally).items():
            works[id].failure = reason
        self._stop.check()

    def _mend_index(self, works: list[_Work]) -> None:
        """For every document, since the app's own re-stamp leaves the old value in the index too."""
        if not self._index:
            return
        try:
            merged, refused = merge_nulls(self._index, self._comparer, [work.source for work in works if work.source])
            reason = "AI Search refused to take a null for one of its chunks."
        except Failed as error:
            # The others aren't known to need it, and the orphan scan reports the same fault.
            merged, refused, reason = 0, {work.id for work in works if work.flagged or self._force}, str(error)
        self._tally.add(nullsMerged=merged)
        for work in works:
            if work.id in refused:
                work.failure = reason

    def _clear_flags(self, works: dict[str, _Work]) -> set[str]:
        missed = set()
        rows = [row for work in works.values() if not work.failure for row in work.flagged.values()]
        for row, clearing in self._flags.clear(rows):
            work = works[row["id"]]
            if clearing == "failed":
                work.failure = "Its chunks are right, but its flag couldn't be cleared."
            elif work.found_flagged or clearing == "pendingConflicts":  # our own flag is no news
                self._tally.add({clearing: 1})
                if clearing == "pendingMissed":
                    missed.add(work.id)
                    self._missed.add(work.id)
        return missed

    @staticmethod
    def _after(instant: str) -> datetime:
        now = datetime.now(UTC)
        return max(now, datetime.fromisoformat(instant) + timedelta(milliseconds=1)) if instant else now
