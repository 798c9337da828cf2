"""What follows a write to a document: its chunks are re-stamped, and then a move's markers come off its row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ops.clients.cosmos_writer import Replace
from ops.engine.apply.context import MAX_ROUNDS, ApplyContext
from ops.engine.apply.restamp.restamper import Restamper
from ops.model.changes import Change
from ops.model.chunks import is_flagged, wanted_chunk_read
from ops.model.follow_ups import has_follow_ups, may_change_chunk_acls, without_move_markers
from ops.model.moves import is_being_moved
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.rows import Partition, Row, partition_of
from ops.runs.gates import GateCheck, Offenders


class FollowUps:
    def __init__(self, context: ApplyContext, counters: dict[str, int]) -> None:
        """`counters` are kept up to date with the work on chunks, which the journal doesn't list."""
        self._context = context
        self._restamper = Restamper(context.run, context.rows, spares_sealed=True)
        self._counters = counters
        counters.update(pendingRaised=0, readsChanged=0)
        self.has_failed = False
        self._unstamped = Offenders("unstamped", "Documents whose chunks weren't re-stamped", ROW_COLUMNS)
        self._misaligned = Offenders("unsynced", "Documents whose chunks may not have their new read[]", ROW_COLUMNS)

    def with_misaligned_chunks(self, changes: Sequence[Change]) -> set[str]:
        """Return the ids of the documents whose chunks' read must follow their change."""
        rows = {change.id: change.row for change in changes if may_change_chunk_acls(change)}
        if not rows:
            return set()
        chunks = self._context.fresh("chunks").among("documentId", rows, "c.documentId, c.read, c.isPublished")
        return {
            chunk["documentId"] for chunk in chunks if wanted_chunk_read(chunk, rows[chunk["documentId"]]) is not None
        }

    def finish(self, written: list[str], misaligned: set[str]) -> set[str]:
        """Finish these documents' chunks and markers, and return the ids that failed.

        The chunks of `misaligned` get their read even if the app has cleared our flag.
        """
        run = self._context.run
        documents = self._unfinished(written)
        flagged = {row["id"]: row for row in documents if is_flagged(row)}
        self._counters["pendingRaised"] += len(flagged)
        failed = self.restamp(list(flagged.values())) if flagged else set()
        if unflagged := misaligned - flagged.keys():
            failed |= self._restamper.align_reads(unflagged)
            self._update_chunk_counts()
        run.stop.check()
        for id in sorted(failed):
            self.has_failed = True
            run.log.info(f"The chunks of document {id} aren't finished. Its flag stays up.")
            (self._misaligned if id in misaligned else self._unstamped).add(
                *row_cells("documents", flagged.get(id, {"id": id}))
            )
        self._remove_markers([row["id"] for row in documents if row.get("movedFromEtag")])
        return failed

    def restamp(self, documents: Sequence[Row]) -> set[str]:
        """Re-stamp these documents' chunks, and return the ids that failed."""
        try:
            return self._restamper.restamp(documents)
        finally:
            self._update_chunk_counts()

    def record_gates(self) -> None:
        run = self._context.run
        if kept := self._restamper.counters()["pendingKept"]:
            run.warn(f"Documents that stay flagged, because a chunk is stamped in the future: {kept:,}.")
        remedy = f"Their flags are up. Run: {run.command('backfill', '--live', '--pending')}"
        run.record(GateCheck("chunks_restamped", self._unstamped.title, self._unstamped, remedy=remedy))
        run.record(GateCheck("chunks_in_line", self._misaligned.title, self._misaligned, remedy=remedy))

    def _update_chunk_counts(self) -> None:
        self._counters.update(self._restamper.counters())
        self._context.journal.tallies["chunks_aligned"] = self._counters["readsChanged"]

    def _unfinished(self, ids: list[str]) -> list[Row]:
        """Read the documents that still have a flag or a marker. One with an unfinished move must wait for that."""
        copies = self._context.copies("documents", ids).values()
        return [row for found in copies if not is_being_moved(found) for row in found if has_follow_ups(row)]

    def _remove_markers(self, ids: list[str]) -> None:
        """Take the move markers off these documents."""
        for _ in range(MAX_ROUNDS):
            by_partition: dict[Partition, list[Replace]] = defaultdict(list)
            for row in self._unfinished(ids):
                if row.get("movedFromEtag"):
                    by_partition[partition_of("documents", row)].append(
                        Replace(without_move_markers(row), row["_etag"])
                    )
            ids = []
            for partition, operations in by_partition.items():
                outcomes = self._context.rows.write_unjournalled("documents", partition, operations)
                for each, outcome in zip(operations, outcomes, strict=True):
                    if outcome.conflicted:
                        ids.append(each.row["id"])
                    elif not outcome.landed:
                        self._context.run.stop.check()
                        self._context.fail(Change("documents", each.row, each.row), outcome.error)
