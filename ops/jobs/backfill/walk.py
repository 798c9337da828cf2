"""Walking the partitions, to compare each document with its chunks. A dry run is the same walk with no Restamper."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from ops.clients import search
from ops.clients.bounded import batched
from ops.demi.rows import FLAGGED
from ops.demi.stamps import DOCUMENTS_AT_ONCE, Comparison, StampComparer, chunk_acl_patches
from ops.engine import Restamper
from ops.jobs.backfill.listing import NULL_PROJECT, ListedDocuments, label, names_a_project
from ops.jobs.backfill.orphans import OrphanCounts
from ops.jobs.backfill.outcome import StampCounts, WalkCounts
from ops.jobs.backfill.parameters import BackfillParameters
from ops.jobs.backfill.scan import Scan, Scanner
from ops.model.chunks import is_flagged
from ops.model.naming import SEALED, has_sealed_level, name_and_project, name_of
from ops.model.rows import Partition, Row, partition_of
from ops.runs.run import Run
from ops.runs.tally import Tally

TICK_S = 0.5
COMPARED_AT_ONCE = 250  # enough documents that most pages of their chunks are full

Checkpoint = Callable[[str, set[str]], None]  # called with a finished partition's label and its document ids


class Walk:
    def __init__(
        self,
        run: Run,
        parameters: BackfillParameters,
        restamper: Restamper | None,
        scanner: Scanner | None,
        listed: ListedDocuments,
    ) -> None:
        self._run = run
        self.parameters = parameters
        self._restamper = restamper
        self.scanner = scanner
        self.listed = listed
        self._documents = run.services.container("documents")
        self._comparer = StampComparer(run.services, force=parameters.force)
        self._halted = threading.Event()
        self._counting = threading.Lock()
        self.counts = WalkCounts()
        self._wrong_chunks = 0  # excludes the chunks that only --force patches
        self.causes = Tally()
        self.stale_by_partition = Tally()
        self.awaiting_purge: dict[str, set[str]] = {}  # partitions that are finished once their orphans are deleted
        self.unreached: dict[Partition, set[str]] = {}
        self._stale = run.table(
            "stale_documents", "Documents with chunks to patch", ["Document", "Name", "Chunks", "Why", "Under"]
        )
        self.left_raised = run.table(
            "pending_left_raised", "Flagged documents that weren't reached", ["Document", "Name", "Under"]
        )

    def through(self, listed: Mapping[Partition, set[str]], checkpoint: Checkpoint, tick: Callable[[], object]) -> None:
        """Walk the partitions, calling `checkpoint` for each finished one, and `tick` regularly in this thread."""
        self.unreached = {partition: set(ids) for partition, ids in listed.items()}
        largest_first = sorted(listed, key=lambda partition: (-len(listed[partition]), label(partition)))
        with (
            self._run.progress("Documents", sum(map(len, listed.values()))) as progress,
            ThreadPoolExecutor(self.parameters.concurrency) as pool,
        ):
            running = {pool.submit(self._walk_partition, each, checkpoint) for each in largest_first}
            shown = 0
            try:
                while running:
                    done, running = wait(running, TICK_S, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    tick()
                    walked = self.counts.documents
                    progress.advance(walked - shown)
                    shown = walked
            finally:
                self._halted.set()

    @property
    def stamped(self) -> StampCounts:
        return StampCounts.model_validate(self._restamper.counters() if self._restamper else {})

    @property
    def orphan_counts(self) -> OrphanCounts:
        return self.scanner.orphans.counts if self.scanner else OrphanCounts()

    @property
    def writes_planned(self) -> int:
        return self.counts.planned + self.counts.reads_planned + self.counts.pending_found

    @property
    def drift(self) -> int:
        """The number of wrong stamps, wrong ACLs, pending flags and orphans found so far."""
        return self._wrong_chunks + self.counts.reads_planned + self.counts.pending_found + self.orphan_counts.to_delete

    @property
    def was_cut_short(self) -> bool:
        return bool(self._restamper and self._restamper.has_given_up)

    @property
    def _must_stop(self) -> bool:
        return self._halted.is_set() or self.was_cut_short

    def _walk_partition(self, partition: Partition, checkpoint: Checkpoint) -> None:
        if self._must_stop:
            return
        scan = Scan(self.scanner, label(partition)) if self.scanner else None
        seen: set[str] = set()
        is_finished = True
        for documents in batched(self._documents_in(partition), COMPARED_AT_ONCE):
            if self._must_stop:
                return
            self._run.stop.check()
            comparisons = self._comparer.compare(documents)
            ids = [document["id"] for document in documents]
            seen.update(ids)
            self.unreached[partition].difference_update(ids)
            with self._counting:
                self.counts.documents += len(ids)
                self.counts.null_project += len(ids) if partition in NULL_PROJECT else 0
            is_finished &= self._visit(comparisons, partition, scan)
        is_finished &= self._look_for_unreached(partition, scan)
        if scan:
            # Index rows without a project are left to the sweep.
            if names_a_project(partition) and partition not in self.listed.partial:
                scan.scan_other_documents(f"projectId eq {search.literal(str(partition))}", seen)
            scan.close()
        if not is_finished or not scan or scan.was_skipped:
            return
        if scan.found_orphans:
            self.awaiting_purge[label(partition)] = seen
        else:
            checkpoint(label(partition), seen)

    def _documents_in(self, partition: Partition) -> Iterator[Row]:
        columns = self._comparer.document_columns
        if partition in self.listed.partial:
            copies = self._documents.among("id", sorted(self.listed.ids[partition]), columns)
            return (row for row in copies if partition_of("documents", row) == partition)
        where = f" WHERE {FLAGGED}" if self.parameters.pending else ""
        return self._documents.query(f"SELECT {columns} FROM c{where}", partition=partition)

    def _visit(self, comparisons: Sequence[Comparison], partition: Partition, scan: Scan | None) -> bool:
        """Count, re-stamp and scan these documents. Returns whether every one is finished."""
        self._count(comparisons, partition)
        unfinished: set[str] = set()
        if self._restamper:
            for some in batched(comparisons, DOCUMENTS_AT_ONCE):
                unfinished |= self._restamper.apply(some)
        if scan:
            scan.scan_documents({each.walked["id"]: each.chunks for each in comparisons})
        return not unfinished

    def _look_for_unreached(self, partition: Partition, scan: Scan | None) -> bool:
        """Find out whether each listed document that the walk didn't see was deleted, moved, or missed by the query."""
        is_finished = True
        unreached = self.unreached[partition]
        for ids in batched(sorted(unreached), DOCUMENTS_AT_ONCE):
            rows = self._comparer.reread(ids).values()
            lost = {row["id"] for row in rows if partition_of("documents", row) == partition}
            if self.parameters.pending:
                lost = set()
                for row in filter(is_flagged, rows):
                    self.left_raised.add(row["id"], *name_and_project(row, is_sealed=row["id"] in self.listed.sealed))
            elif self.parameters.scope == "corpus" or partition in self.listed.partial:
                # A moved document is still in scope, and its new partition may be walked already, or not listed.
                moved = [row for row in rows if row["id"] not in lost]
                is_finished &= self._visit(self._comparer.compare(moved), partition, scan)
            unreached -= set(ids) - lost
            with self._counting:
                self.counts.departed += len(ids) - len(lost)
        return is_finished and not unreached

    def _count(self, comparisons: Sequence[Comparison], partition: Partition) -> None:
        stale = [each for each in comparisons if each.stale]
        chunks = sum(len(each.chunks) for each in comparisons)
        planned = sum(len(each.stale) for each in stale)
        flagged = [each.walked["id"] for each in comparisons if is_flagged(each.walked)]
        reads = sum(map(len, chunk_acl_patches(self._comparer, flagged).values()))
        with self._counting:
            self.counts.chunks += chunks
            self.counts.planned += planned
            self._wrong_chunks += sum(len(each.wrong) for each in stale)
            self.counts.skipped += chunks - planned
            self.counts.stale_documents += len(stale)
            self.counts.pending_found += len(flagged)
            self.counts.reads_planned += reads
        for each in stale:
            causes = Counter(cause for _, causes in each.stale for cause in causes)
            self.causes.add(causes)
            id = each.walked["id"]
            if id in self.listed.sealed or has_sealed_level(each.walked):
                self._stale.add(id, SEALED, "", SEALED, "")
                self.stale_by_partition.add({SEALED: len(each.stale)})
            else:
                self._stale.add(id, name_of(each.walked), len(each.stale), ", ".join(causes), label(partition))
                self.stale_by_partition.add({label(partition): len(each.stale)})
