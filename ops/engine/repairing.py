"""Carrying out a plan's repairs. Each is decided again on a fresh look, so one that is no longer due does nothing."""

from __future__ import annotations

from collections.abc import Callable

from ops.clients.bounded import batched
from ops.demi.index_rows import index_rows_of, odata_in
from ops.engine.follow_ups import FollowUps
from ops.engine.indexes import Indexes
from ops.engine.orphans import AT_ONCE, OrphanCounts, OrphanDeleter
from ops.engine.plan import Plan
from ops.engine.session import MAX_ROUNDS, Session
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import Change
from ops.model.chunks import chunk_read, current_copy
from ops.model.deletion import is_being_deleted
from ops.model.index_rows import differing_columns, shows_more
from ops.model.repairs import Repair, RepairKind
from ops.model.rows import Row

Maker = Callable[[str, list[Repair]], None]


class Repairing:
    def __init__(self, session: Session, plan: Plan, indexes: Indexes, follow_ups: FollowUps) -> None:
        self._session = session
        self._plan = plan
        self._indexes = indexes
        self._follow_ups = follow_ups
        self.made = 0

    def carry_out(self) -> None:
        """What may be exposed comes first."""
        self._indexes.try_again()
        makers: dict[RepairKind, tuple[Maker, Maker]] = {
            "narrow": (self._narrow, self._narrow_chunks),
            "unindex": (self._unindex, self._unindex_chunks),
            "reindex": (self._reindex, self._reindex_chunks),
        }
        for kind, (of_rows, of_chunks) in makers.items():
            self._make(kind, "projects", of_rows)
            self._make(kind, "documents", of_rows)
            self._make(kind, "chunks", of_chunks)
        self._make("restamp", "chunks", self._restamp)

    def _make(self, kind: RepairKind, container: str, make: Maker) -> None:
        session = self._session
        outage = ""  # each further batch would spend a whole retry budget
        for batch in batched(self._plan.repairs(kind, container), AT_ONCE):
            try:
                if not outage:
                    make(container, batch)
                    self.made += len(batch)
            except Failed as error:
                outage = str(error)
            for repair in batch if outage else ():
                row = {"id": repair.id}
                session.fail(Change("projects" if container == "projects" else "documents", row, row), outage)
            session.run.safe_point()

    def _narrow(self, container: str, batch: list[Repair]) -> None:
        rows = self._indexes.current(container, [repair.id for repair in batch])
        indexed = self._indexes.find(container, odata_in("id", rows))
        wider = [rows[each["id"]] for each in indexed if shows_more(each, rows[each["id"]])]
        # The indexer never empties a field, so only a merge hides a row that has lost its read.
        self._indexes.narrow(container, [row | {"read": row.get("read") or []} for row in wider])
        for id in sorted(self._indexes.unmerged(container).intersection(rows)):
            self._session.fail(Change(container, rows[id], rows[id]), self._indexes.last_error)
            self.made -= 1

    def _narrow_chunks(self, container: str, batch: list[Repair]) -> None:
        """A merge has no guard and may cover a later value. So the chunks are read again, and then pulled again."""
        session, ids = self._session, [repair.id for repair in batch]
        index = session.writers.index("chunks")
        chunks = self._chunks_of(ids)
        indexed = list(index_rows_of(index, ids, chunks.values(), ()))
        merged: set[str] = set()
        for _ in range(MAX_ROUNDS):
            wider = [row for row in indexed if row["chunkId"] in chunks and shows_more(row, chunks[row["chunkId"]])]
            if not wider:
                break
            for row in wider:
                row["read"] = acl.narrowed(row["read"], chunks[row["chunkId"]].get("read"))
            if refused := index.merge({"id": row["id"], "read": row["read"]} for row in wider):
                status = next(iter(refused.values()))
                raise Failed(f"AI Search refused to narrow {len(refused):,} rows (HTTP {status}).")
            merged.update(row["chunkId"] for row in wider)
            chunks = self._chunks_of(ids)
        self._pull_chunks(ids, [chunk for id, chunk in chunks.items() if id in merged])

    def _reindex(self, container: str, batch: list[Repair]) -> None:
        rows = self._indexes.current(container, [repair.id for repair in batch])
        indexed = {each["id"]: each for each in self._indexes.find(container, odata_in("id", rows))}
        behind = [row for id, row in rows.items() if id not in indexed or differing_columns(indexed[id], row)]
        self._indexes.pull_again(container, (row for row in behind if not is_being_deleted(row)))

    def _reindex_chunks(self, container: str, batch: list[Repair]) -> None:
        ids = [repair.id for repair in batch]
        stamps = self._session.run.target.settings.parent_fields.indexed
        index = self._session.writers.index("chunks")
        chunks = self._chunks_of(ids)
        indexed = index_rows_of(index, ids, chunks.values(), index.columns_among(stamps))
        known = (row for row in indexed if row["chunkId"] in chunks)
        right = {row["chunkId"] for row in known if not differing_columns(row, chunks[row["chunkId"]], stamps)}
        self._pull_chunks(ids, [chunk for id, chunk in chunks.items() if id not in right])

    def _chunks_of(self, document_ids: list[str]) -> dict[str, Row]:
        return {chunk["id"]: chunk for chunk in self._session.fresh("chunks").among("documentId", document_ids)}

    def _pull_chunks(self, document_ids: list[str], chunks: list[Row]) -> None:
        documents = self._session.copies("documents", document_ids if chunks else [])
        self._indexes.pull_again(
            "chunks", (each for each in chunks if _may_be_pulled(each, documents[each["documentId"]]))
        )

    def _unindex(self, container: str, batch: list[Repair]) -> None:
        """Journal, delete, and look again: a row that came meanwhile has just lost its index row."""
        session, ids = self._session, [repair.id for repair in batch]
        indexed = self._indexes.find(container, odata_in("id", ids))
        stored = self._indexes.current(container, ids)
        rowless = [row for row in indexed if row["id"] not in stored]
        session.journal.record_index_deletes(container, rowless)
        self._indexes.delete(container, [row["id"] for row in rowless])
        self._indexes.pull_again(container, self._indexes.current(container, [row["id"] for row in rowless]).values())

    def _unindex_chunks(self, container: str, batch: list[Repair]) -> None:
        session = self._session
        chunk_ids = odata_in("chunkId", (repair.chunk_id for repair in batch))
        orphans = session.writers.index("chunks").find(chunk_ids, ["id", "chunkId"])
        deleter = OrphanDeleter(session.run, session.writers, session.journal, OrphanCounts())
        deleter.delete(orphans)
        if deleter.last_failure:
            raise Failed(f"An index row whose chunk is gone: {deleter.last_failure}")

    def _restamp(self, container: str, batch: list[Repair]) -> None:
        copies = self._session.copies("documents", [repair.id for repair in batch]).values()
        if failed := self._follow_ups.restamp([rows[0] for rows in copies if len(rows) == 1]):
            raise Failed(f"The chunks of {len(failed):,} documents weren't re-stamped. See failed_documents.csv.")


def _may_be_pulled(chunk: Row, copies: list[Row]) -> bool:
    """Not if its document is gone, going or sealed, or the chunk is still wider than it should be."""
    if not copies or any(acl.is_sealed(copy) or is_being_deleted(copy) for copy in copies):
        return False
    due = chunk_read(chunk, current_copy(copies))
    return due is None or not acl.is_wider(chunk.get("read"), due)
