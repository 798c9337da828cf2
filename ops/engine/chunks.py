"""Bringing a document's chunks into line after a write to it, and then taking the reminder off its row."""

from __future__ import annotations

from collections import defaultdict

from ops.clients.cosmos_writer import NOT_FOUND, Patch, Replace
from ops.engine.describe import identify
from ops.engine.ledger import ROW_COLUMNS
from ops.engine.session import Session
from ops.engine.stamping import Restamper
from ops.model import acl
from ops.model.follow_ups import READ, STAMP, finished, is_unfinished, owed_by
from ops.model.rows import Partition, Row, partition_of

MAX_ROUNDS = 4


class ChunkFollowUps:
    def __init__(self, session: Session) -> None:
        self._session, self._run = session, session.run
        self._restamper = Restamper(session.run, session.writers)
        self.counters = self._run.result.details["chunks"] = {"pendingRaised": 0, "readsChanged": 0}
        self._unstamped = self._run.table("unstamped", "Documents whose chunks weren't re-stamped", ROW_COLUMNS)
        self._unsynced = self._run.table("unsynced", "Documents whose chunks weren't brought into line", ROW_COLUMNS)

    def finish(self, ids: list[str]) -> None:
        documents = self._unfinished(ids)
        if not documents:
            return
        flagged = [row for row in documents if STAMP in owed_by(row) and row.get("parentFieldsPending") is True]
        self.counters["pendingRaised"] += len(flagged)
        unstamped = self._restamper.restamp(flagged) if flagged else set()
        self.counters.update(self._restamper.counters())
        self._run.stop.check()
        for row in flagged:
            if row["id"] in unstamped:
                self._run.log.info(f"The chunks of document {row['id']} weren't re-stamped. Its flag stays up.")
                self._unstamped.add(*identify("documents", row))
        for _ in range(MAX_ROUNDS):
            # The row is read before its chunks and released under that etag, so they end with its latest read list.
            documents = self._unfinished([row["id"] for row in documents])
            unsynced = self._copy_read([row for row in documents if READ in owed_by(row)])
            released = self._release([row for row in documents if row["id"] not in unsynced], unstamped)
            documents = [row for row in documents if row["id"] not in released]
            self._run.stop.check()
        for row in documents:
            self._unsynced.add(*identify("documents", row))

    @property
    def has_failed(self) -> bool:
        return len(self._unstamped) + len(self._unsynced) > 0

    def judge(self) -> None:
        repair = self._run.command("backfill", "--live", "--pending")
        remedy = f"Their flags are up. Run: {repair}"
        self._run.gate("chunks_restamped", "Documents whose chunks weren't re-stamped", self._unstamped, remedy=remedy)
        measure = "Documents whose chunks may not have their new read[]"
        self._run.gate("chunks_in_line", measure, self._unsynced, remedy="Running again finishes them.")

    def _unfinished(self, ids: list[str]) -> list[Row]:
        """A move that is under way comes first."""
        copies = self._session.copies("documents", ids).values()
        settled = (found for found in copies if len(found) == 1 or not any(row.get("movedFromEtag") for row in found))
        return [row for found in settled for row in found if is_unfinished(row)]

    def _copy_read(self, documents: list[Row]) -> set[str]:
        """Returns the ids of the documents with a chunk that couldn't be written."""
        chunks, unsynced = self._session.container("chunks"), set()
        for document in documents:
            id, read = document["id"], document.get("read")
            patches = [
                Patch(chunk["id"], {"read": read, "isPublished": acl.is_public(read)}, etag=chunk["_etag"])
                for chunk in chunks.query("SELECT c.id, c.read, c.isPublished, c._etag FROM c", partition=id)
                if chunk.get("read") != read or chunk.get("isPublished") != acl.is_public(read)
            ]
            outcomes = chunks.write(id, patches)
            self.counters["readsChanged"] += sum(outcome.landed for outcome in outcomes)
            if not all(outcome.landed or outcome.status == NOT_FOUND for outcome in outcomes):
                unsynced.add(id)
        return unsynced

    def _release(self, documents: list[Row], unstamped: set[str]) -> set[str]:
        by_partition: dict[Partition, list[Replace]] = defaultdict(list)
        for row in documents:
            still_owed = {STAMP} if row["id"] in unstamped else set()
            by_partition[partition_of("documents", row)].append(Replace(finished(row, still_owed), row["_etag"]))
        writer = self._session.container("documents")
        return {
            operation.row["id"]
            for partition, operations in by_partition.items()
            for operation, outcome in zip(operations, writer.write(partition, operations), strict=True)
            if outcome.landed
        }
