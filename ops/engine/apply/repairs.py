"""Carrying out a plan's repairs. Each reads its rows afresh, so a repair that is no longer due writes nothing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

from ops.clients.bounded import batched
from ops.demi.index_rows import index_rows_of, odata_in
from ops.demi.orphans import orphans_among
from ops.engine.apply.breaker import Breaker
from ops.engine.apply.context import MAX_ROUNDS, ApplyContext
from ops.engine.apply.emptied_columns import clear_emptied_columns
from ops.engine.apply.follow_ups import FollowUps
from ops.engine.apply.orphans import OrphanDeleter
from ops.engine.apply.search_sync import SearchSync
from ops.engine.apply.search_writer import require_accepted
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import Change
from ops.model.chunks import chunk_limit, current_copy, wanted_chunk_read
from ops.model.deletion import is_being_deleted
from ops.model.index_columns import stale_columns, wrong_columns
from ops.model.index_rows import differing_columns, is_index_row_wider
from ops.model.repairs import Repair, RepairKind
from ops.model.rows import Row
from ops.runs.services import IndexName

_Repairer = Callable[[IndexName, list[Repair]], Collection[str]]
"""Makes a batch of repairs, and returns the ids, or the orphans' chunk ids, for which it wrote anything."""


class Repairs:
    def __init__(self, context: ApplyContext, search: SearchSync, follow_ups: FollowUps) -> None:
        self._context = context
        self._search = search
        self._follow_ups = follow_ups

    def make_all(self) -> None:
        """Make the plan's repairs, beginning with those of index rows that may be exposed."""
        self._search.try_again()
        repairers: dict[RepairKind, tuple[_Repairer, _Repairer]] = {
            "narrow": (self._narrow, self._narrow_chunks),
            "unindex": (self._unindex, self._unindex_chunks),
            "reindex": (self._reindex, self._reindex_chunks),
        }
        self._make("narrow orphans", "documents", self._narrow_orphans)
        for kind, (of_rows, of_chunks) in repairers.items():
            self._make(kind, "projects", of_rows)
            self._make(kind, "documents", of_rows)
            self._make(kind, "chunks", of_chunks)
        self._make("restamp", "chunks", self._restamp)

    def _make(self, kind: RepairKind, index: IndexName, repair: _Repairer) -> None:
        context, breaker = self._context, Breaker()
        for batch in batched(context.plan.repairs(kind, index), OrphanDeleter.AT_ONCE):
            try:
                with breaker.attempt(), context.journal.doing(batch):
                    written = repair(index, batch)
                    context.journal.tallies["repairs"] += sum((each.chunk_id or each.id) in written for each in batch)
            except Failed as error:
                for row in ({"id": each.id} for each in batch):
                    context.fail(Change("projects" if index == "projects" else "documents", row, row), str(error))
            context.journal.save()
            context.run.safe_point()

    def _find(self, index: IndexName, ids: Iterable[str]) -> list[Row]:
        return self._context.services.index(index).find_whole(odata_in("id", ids))

    def _narrow(self, index: IndexName, batch: list[Repair]) -> set[str]:
        rows = self._search.current(index, [repair.id for repair in batch])
        wider = [rows[each["id"]] for each in self._find(index, rows) if is_index_row_wider(each, rows[each["id"]])]
        # The indexer may not clear a column, so only a merge is sure to hide a row that has lost its read.
        self._search.narrow(index, [row | {"read": row.get("read") or []} for row in wider])
        for id in sorted(self._search.unmerged[index].intersection(rows)):
            self._context.fail(Change(index, rows[id], rows[id]), self._search.last_error)
        return {row["id"] for row in wider} - self._search.unmerged[index]

    def _narrow_orphans(self, index: IndexName, batch: list[Repair]) -> set[str]:
        under = odata_in("projectId", (repair.id for repair in batch))
        indexed = list(self._context.services.index(index).walk(under, ["id", "projectId", "read"]))
        wider = {row["id"]: row for row in indexed if acl.level(row["read"]) > acl.STAFF}
        orphans = wider.keys() - self._search.current(index, list(wider)).keys()
        hidden = (acl.with_read({"id": id}, acl.read_for(acl.STAFF)) for id in sorted(orphans))
        require_accepted(self._context.search.merge(index, hidden), "narrow", index)
        return {wider[id]["projectId"] for id in orphans}

    def _narrow_chunks(self, index: IndexName, batch: list[Repair]) -> set[str]:
        """Merge the chunks' read into their index rows. A merge may cover a newer value, so touch the chunks after."""
        ids = [repair.id for repair in batch]
        chunks = self._chunks_of(ids)
        indexed = list(index_rows_of(self._context.services.index(index), ids, chunks.values(), ()))
        holds = self._holds_of({row["documentId"] for row in orphans_among(indexed, chunks.values())})
        merged: dict[str, str] = {}  # by chunk id, its document
        for _ in range(MAX_ROUNDS):
            limits = {row["id"]: chunks.get(row["chunkId"]) or holds.get(row["documentId"]) for row in indexed}
            wider = [row for row in indexed if (limit := limits[row["id"]]) and is_index_row_wider(row, limit)]
            if not wider:
                break
            for row in wider:
                row["read"] = acl.narrowed(row["read"], (limits[row["id"]] or {}).get("read"))
            refused = self._context.search.merge(index, ({"id": row["id"], "read": row["read"]} for row in wider))
            require_accepted(refused, "narrow", index)
            merged |= {row["chunkId"]: row["documentId"] for row in wider}
            chunks = self._chunks_of(ids)
        self._touch_chunks(ids, [chunk for id, chunk in chunks.items() if id in merged])
        return set(merged.values())

    def _holds_of(self, document_ids: set[str]) -> dict[str, Row]:
        """Return, by id, the read to which each held document limits its orphans."""
        documents = map(current_copy, filter(None, self._context.copies("documents", sorted(document_ids)).values()))
        return {row["id"]: {"read": limit} for row in documents if (limit := chunk_limit(row))}

    def _reindex(self, index: IndexName, batch: list[Repair]) -> set[str]:
        """Have the indexer pull the rows that the index lacks or has wrong, and clear the values that it wouldn't."""
        context = self._context
        copies = context.copies(index, [repair.id for repair in batch])
        rows = {id: current_copy(found) for id, found in copies.items() if found}
        indexed = {each["id"]: each for each in self._find(index, rows)}
        wrong = [
            id
            for id in indexed
            if differing_columns(indexed[id], rows[id]) or wrong_columns(index, indexed[id], rows[id])
        ]
        if emptied := [id for id in wrong if stale_columns(index, indexed[id], rows[id])]:
            clear_emptied_columns(context.rows, index, emptied)
        behind = {
            id: row for id, row in rows.items() if (id not in indexed or id in wrong) and not is_being_deleted(row)
        }
        context.rows.touch(index, behind.values())
        return set(behind)

    def _reindex_chunks(self, index: IndexName, batch: list[Repair]) -> set[str]:
        services, ids = self._context.services, [repair.id for repair in batch]
        stamps, reader = services.settings.parent_fields.indexed, services.index(index)
        chunks = self._chunks_of(ids)
        indexed = (
            row
            for row in index_rows_of(reader, ids, chunks.values(), reader.columns_among(stamps))
            if row["chunkId"] in chunks
        )
        right = {row["chunkId"] for row in indexed if not differing_columns(row, chunks[row["chunkId"]], stamps)}
        return self._touch_chunks(ids, [chunk for id, chunk in chunks.items() if id not in right])

    def _unindex(self, index: IndexName, batch: list[Repair]) -> set[str]:
        """Delete the index rows that have no row in Cosmos, and have the indexer pull any row that came meanwhile."""
        ids = [repair.id for repair in batch]
        indexed = self._find(index, ids)
        stored = self._search.current(index, ids)
        rowless = [row for row in indexed if row["id"] not in stored]
        require_accepted(self._context.search.journal_and_delete(index, rowless), "delete", index)
        self._context.rows.touch(index, self._search.current(index, [row["id"] for row in rowless]).values())
        return {row["id"] for row in rowless}

    def _unindex_chunks(self, index: IndexName, batch: list[Repair]) -> set[str]:
        context = self._context
        orphans = context.services.index(index).find(
            odata_in("chunkId", (each.chunk_id for each in batch)), ["id", "chunkId"]
        )
        fates = OrphanDeleter(context.run, context.rows).delete(orphans)
        if fates.failed:
            raise Failed(f"An index row whose chunk is gone: {next(iter(fates.failed.values()))}")
        return {row["chunkId"] for row in orphans if row["id"] in fates.deleted}

    def _restamp(self, index: IndexName, batch: list[Repair]) -> set[str]:
        copies = self._context.copies("documents", [repair.id for repair in batch]).values()
        if failed := self._follow_ups.restamp([rows[0] for rows in copies if len(rows) == 1]):
            raise Failed(f"The chunks of {len(failed):,} documents weren't re-stamped. See failed_documents.csv.")
        return {rows[0]["id"] for rows in copies if len(rows) == 1}

    def _chunks_of(self, document_ids: list[str]) -> dict[str, Row]:
        return {chunk["id"]: chunk for chunk in self._context.fresh("chunks").among("documentId", document_ids)}

    def _touch_chunks(self, document_ids: list[str], chunks: list[Row]) -> set[str]:
        """Have the indexer pull those of these chunks that it may, and return their documents' ids."""
        documents = self._context.copies("documents", document_ids if chunks else [])
        due = [each for each in chunks if _may_be_indexed(each, documents[each["documentId"]])]
        self._context.rows.touch("chunks", due)
        return {each["documentId"] for each in due}


def _may_be_indexed(chunk: Row, copies: list[Row]) -> bool:
    """Say whether a chunk's document is stored, unsealed and staying, and the chunk is no wider than it should be."""
    if not copies or any(acl.is_sealed(copy) or is_being_deleted(copy) for copy in copies):
        return False
    due = wanted_chunk_read(chunk, current_copy(copies))
    return due is None or not acl.is_wider(chunk.get("read"), due)
