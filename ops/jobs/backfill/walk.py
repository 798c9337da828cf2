"""The walk through the partitions. A dry one is the same walk without a re-stamper."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from ops.clients import search
from ops.clients.bounded import batched
from ops.engine.stamping import DOCUMENT_COLUMNS, DOCUMENTS_AT_ONCE, Comparer, Comparison, Restamper
from ops.engine.stamping.tally import Tally
from ops.jobs.backfill.listing import FLAGGED, NULL_PROJECT, label, names_a_project
from ops.jobs.backfill.orphans import Orphans, Scan
from ops.jobs.backfill.parameters import BackfillParameters
from ops.model.chunks import is_pending
from ops.model.rows import Partition, partition_of
from ops.runs.run import Run

TICK_S = 0.5
COMPARED_AT_ONCE = 250  # documents: enough that most pages of their chunks are full
COUNTERS = ("documents", "nullProject", "departed", "chunks", "planned", "skipped", "staleDocuments", "pendingFound")


class Walk:
    def __init__(
        self, run: Run, parameters: BackfillParameters, restamper: Restamper | None, orphans: Orphans | None
    ) -> None:
        self._run, self._parameters, self._restamper, self._orphans = run, parameters, restamper, orphans
        self._documents = run.services.container("documents")
        self._comparer = Comparer(run.services, force=parameters.force)
        self._halted = threading.Event()
        self.tally, self.causes, self.stale_by_partition = Tally(*COUNTERS), Tally(), Tally()
        self.unreached: dict[Partition, set[str]] = {}
        self._stale = run.table("stale_documents", "Documents with chunks to patch", ["Document", "Chunks", "Why"])
        self.left_raised = run.table("pending_left_raised", "Flagged documents that weren't reached", ["Document"])

    def through(
        self, listed: Mapping[Partition, set[str]], checkpoint: Callable[[str, int], None], tick: Callable[[], None]
    ) -> None:
        """`checkpoint` hears of each partition that is left with nothing to do. `tick` runs in the caller's thread."""
        self.unreached = {partition: set(ids) for partition, ids in listed.items()}
        largest_first = sorted(listed, key=lambda partition: (-len(listed[partition]), label(partition)))
        with (
            self._run.progress("Documents", sum(map(len, listed.values()))) as progress,
            ThreadPoolExecutor(self._parameters.concurrency) as pool,
        ):
            running, shown = {pool.submit(self._partition, each, checkpoint) for each in largest_first}, 0
            try:
                while running:
                    done, running = wait(running, TICK_S, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    tick()
                    walked = self.tally.totals()["documents"]
                    progress.advance(walked - shown)
                    shown = walked
            finally:
                self._halted.set()

    @property
    def _must_stop(self) -> bool:
        return self._halted.is_set() or bool(self._restamper and self._restamper.has_given_up)

    def _partition(self, partition: Partition, checkpoint: Callable[[str, int], None]) -> None:
        if self._must_stop:
            return
        scan = Scan(self._orphans, label(partition)) if self._orphans else None
        query = f"SELECT {DOCUMENT_COLUMNS} FROM c" + (f" WHERE {FLAGGED}" if self._parameters.pending else "")
        seen: set[str] = set()
        is_finished = True
        for documents in batched(self._documents.query(query, partition=partition), COMPARED_AT_ONCE):
            if self._must_stop:
                return
            self._run.stop.check()
            comparisons = self._comparer.compare(documents)
            ids = [document["id"] for document in documents]
            seen.update(ids)
            self.unreached[partition].difference_update(ids)
            self.tally.add(documents=len(ids), nullProject=len(ids) * (partition in NULL_PROJECT))
            is_finished &= self._visit(comparisons, partition, scan)
        is_finished &= self._look_for_unreached(partition)
        if scan:
            if names_a_project(partition):  # the sweep takes the rows that name no project
                scan.of_strangers(f"projectId eq {search.literal(str(partition))}", seen)
            scan.close()
        if is_finished and scan and scan.is_clean:
            checkpoint(label(partition), len(seen))

    def _visit(self, comparisons: Sequence[Comparison], partition: Partition, scan: Scan | None) -> bool:
        """Returns whether every one of the documents is finished."""
        self._count(comparisons, partition)
        unfinished: set[str] = set()
        if self._restamper:
            for some in batched(comparisons, DOCUMENTS_AT_ONCE):
                unfinished |= self._restamper.apply(some)
        if scan:
            scan.of_documents({each.walked["id"]: each.chunks for each in comparisons})
        return not unfinished

    def _look_for_unreached(self, partition: Partition) -> bool:
        """A listed document that the walk didn't meet was deleted, has moved, or was lost by the query."""
        is_finished, unreached = True, self.unreached[partition]
        for ids in batched(sorted(unreached), DOCUMENTS_AT_ONCE):
            rows = self._comparer.reread(ids).values()
            lost = {row["id"] for row in rows if partition_of("documents", row) == partition}
            if self._parameters.pending:
                lost = set()
                for row in filter(is_pending, rows):
                    self.left_raised.add(row["id"])
            elif self._parameters.scope == "corpus":  # its new partition may be behind us
                moved = [row for row in rows if row["id"] not in lost]
                is_finished &= self._visit(self._comparer.compare(moved), partition, None)
            unreached -= set(ids) - lost
            self.tally.add(departed=len(ids) - len(lost))
        return is_finished and not unreached

    def _count(self, comparisons: Sequence[Comparison], partition: Partition) -> None:
        stale = [each for each in comparisons if each.stale]
        chunks, planned = sum(len(each.chunks) for each in comparisons), sum(len(each.stale) for each in stale)
        flagged = sum(is_pending(each.walked) for each in comparisons)
        self.tally.add(
            chunks=chunks, planned=planned, skipped=chunks - planned, staleDocuments=len(stale), pendingFound=flagged
        )
        for each in stale:
            causes = Counter(cause for _, causes in each.stale for cause in causes)
            self.causes.add(causes)
            self._stale.add(each.walked["id"], len(each.stale), ", ".join(causes))
        if planned:
            self.stale_by_partition.add({label(partition): planned})
