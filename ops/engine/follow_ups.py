"""Bringing a document's chunks into line after a write to it, and then taking a move's markers off its row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ops.clients.cosmos_writer import Replace
from ops.engine.session import MAX_ROUNDS, Session
from ops.engine.stamping.restamper import Restamper
from ops.model.changes import Change
from ops.model.chunks import chunk_read, is_flagged
from ops.model.follow_ups import has_follow_ups, may_change_chunk_acls, without_markers
from ops.model.moves import is_being_moved
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.rows import Partition, Row, partition_of


class FollowUps:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._run = run = session.run
        self._restamper = Restamper(run, session.writers, spares_sealed=True)
        self._counters = session.outcome.chunks = {"pendingRaised": 0, "readsChanged": 0}
        self._unstamped = run.table("unstamped", "Documents whose chunks weren't re-stamped", ROW_COLUMNS)
        self._unaligned = run.table("unsynced", "Documents whose chunks weren't brought into line", ROW_COLUMNS)

    def misaligned(self, changes: Sequence[Change]) -> set[str]:
        """Return the ids of the documents whose chunks' read must follow their change."""
        rows = {change.id: change.row for change in changes if may_change_chunk_acls(change)}
        if not rows:
            return set()
        chunks = self._session.fresh("chunks").among("documentId", rows, "c.documentId, c.read, c.isPublished")
        return {chunk["documentId"] for chunk in chunks if chunk_read(chunk, rows[chunk["documentId"]]) is not None}

    def finish(self, ids: list[str], misaligned: set[str]) -> None:
        """`ids` were written. The chunks of `misaligned` are looked at again, whether or not a flag is still up."""
        documents = self._unfinished(ids)
        flagged = [row for row in documents if is_flagged(row)]
        self._counters["pendingRaised"] += len(flagged)
        try:
            failed = self._restamper.restamp(flagged) if flagged else set()
            unflagged = misaligned - {row["id"] for row in flagged}
            failed |= self._restamper.align_reads(unflagged) if unflagged else set()
        finally:
            self._count()
        self._run.stop.check()
        for id in sorted(failed):
            self._run.log.info(f"The chunks of document {id} aren't finished. Its flag stays up.")
            row = next((row for row in flagged if row["id"] == id), {"id": id})
            (self._unaligned if id in misaligned else self._unstamped).add(*row_cells("documents", row))
        self._remove_markers([row["id"] for row in documents if row.get("movedFromEtag")])

    def restamp(self, documents: Sequence[Row]) -> set[str]:
        """Stamp the chunks of documents that this run didn't write. Returns the ids that failed."""
        try:
            return self._restamper.restamp(documents)
        finally:
            self._count()

    @property
    def has_failed(self) -> bool:
        return len(self._unstamped) + len(self._unaligned) > 0

    def judge(self) -> None:
        if kept := self._counters.get("pendingKept"):
            self._run.warn(f"Documents that stay flagged, over a chunk that is stamped in the future: {kept:,}.")
        remedy = f"Their flags are up. Run: {self._run.command('backfill', '--live', '--pending')}"
        self._run.gate("chunks_restamped", "Documents whose chunks weren't re-stamped", self._unstamped, remedy=remedy)
        measure = "Documents whose chunks may not have their new read[]"
        self._run.gate("chunks_in_line", measure, self._unaligned, remedy=remedy)

    def _count(self) -> None:
        self._counters |= self._restamper.counters()

    def _unfinished(self, ids: list[str]) -> list[Row]:
        """A move that is under way comes first."""
        copies = self._session.copies("documents", ids).values()
        return [row for found in copies if not is_being_moved(found) for row in found if has_follow_ups(row)]

    def _remove_markers(self, ids: list[str]) -> None:
        """One that stays does no harm, and the next run takes it off."""
        writer = self._session.container("documents")
        for _ in range(MAX_ROUNDS):
            by_partition: dict[Partition, list[Replace]] = defaultdict(list)
            for row in self._unfinished(ids):
                if row.get("movedFromEtag"):
                    by_partition[partition_of("documents", row)].append(Replace(without_markers(row), row["_etag"]))
            ids = [
                operation.row["id"]
                for partition, operations in by_partition.items()
                for operation, outcome in zip(operations, writer.write(partition, operations), strict=True)
                if not outcome.landed
            ]
