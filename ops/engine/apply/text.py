"""A document's chunks: deleted as part of its delete, and put back after one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import Create, Delete, Operation, Replace
from ops.clients.search import MAX_PAGE, literal
from ops.demi.index_rows import odata_in, rows_matching
from ops.engine.apply.context import MAX_ROUNDS, ApplyContext
from ops.engine.apply.search_sync import SearchSync
from ops.errors import Failed
from ops.model.changes import Change
from ops.model.deletion import (
    can_put_text_back,
    chunk_to_put_back,
    is_being_deleted,
    with_extraction_of,
    with_text_reclaimed,
)
from ops.model.documents import NOT_EXTRACTED
from ops.model.rows import Row, with_fields_of


class DocumentText:
    def __init__(self, context: ApplyContext, search: SearchSync) -> None:
        self._context = context
        self._search = search

    def delete(self, document: Row, chunks: Sequence[Row]) -> None:
        """Journal these chunks, unless the journal has them, and delete each one that is still as it was read."""
        journal = self._context.journal
        _, saved = journal.deleted_text(document["id"]) or ({}, [])
        if not {chunk["_etag"] for chunk in chunks} <= {chunk["_etag"] for chunk in saved}:
            journal.record([Change("documents", document, document)], "text saved", chunks)
        self._delete_chunks(document["id"], chunks)

    def delete_from_search(self, id: str) -> None:
        """Delete a document's rows from the chunks index. Those whose chunk the journal lacks are journalled first."""
        context = self._context
        _, saved = context.journal.deleted_text(id) or ({}, [])
        index = context.services.index("chunks")
        unsaved = rows_matching(index, f"documentId eq {literal(id)}", {chunk["id"] for chunk in saved})
        for chunk_ids in batched([row["chunkId"] for row in unsaved], MAX_PAGE):
            context.search.journal("chunks", index.find_whole(odata_in("chunkId", chunk_ids)))
        self._search.purge_chunks(id)

    def with_text_reclaimed(self, change: Change) -> Change:
        """If the change removes a delete mark, make it claim the text that is left, and return that text to search."""
        before = change.before
        if change.container != "documents" or not (before and is_being_deleted(before)) or is_being_deleted(change.row):
            return change
        chunks = self._context.chunks_of(change.id)
        self._context.rows.touch("chunks", chunks)  # first, since a rerun knows to do this only while the mark lasts
        reclaimed = with_text_reclaimed(before, len(chunks))
        return (
            change
            if reclaimed is before
            else replace(change, desired=with_fields_of(change.row, reclaimed, NOT_EXTRACTED))
        )

    def put_back(self, then: Row, saved: Sequence[Row]) -> bool:
        """Give a document the `saved` chunks that it had when its row was `then`. Return False if it may not.

        The row is marked extracted last, under an etag that was read before the chunks were written.
        """
        context, id = self._context, then["id"]
        created: dict[str, str | None] = {}  # by id, the etags of the chunks that we made
        for _ in range(MAX_ROUNDS):
            copies = context.copies("documents", [id])[id]
            present = context.chunks_of(id)
            if len(copies) != 1 or not can_put_text_back(then, saved, copies[0], present):
                self._delete_restored_chunks(
                    id, [chunk for chunk in present if created.get(chunk["id"]) == chunk["_etag"]]
                )
                return False
            row = copies[0]
            claim = Change("documents", row, with_extraction_of(then, row))
            if self._write_chunks(then, saved, row, present, created) and context.write_one(claim, "text claimed"):
                context.journal.tallies["texts_put_back"] += 1
                return True
        raise Failed(f"Another writer changed it during each of {MAX_ROUNDS} attempts to put its text back.")

    def _write_chunks(
        self, then: Row, saved: Sequence[Row], row: Row, present: list[Row], created: dict[str, str | None]
    ) -> bool:
        """Write every saved chunk, and return whether all landed. One that is there too needs a new _ts for search."""
        context, stored = self._context, {chunk["id"]: chunk for chunk in present}
        operations: list[Operation] = []
        for chunk in saved:
            back = chunk_to_put_back(stored.get(chunk["id"], chunk), then, row, context.services.settings.parent_fields)
            operations.append(Replace(back, stored[chunk["id"]]["_etag"]) if chunk["id"] in stored else Create(back))
        outcomes = context.rows.write_unjournalled("chunks", row["id"], operations)
        for chunk, outcome in zip(saved, outcomes, strict=True):
            is_new = chunk["id"] not in stored
            is_ours = outcome.landed or (outcome.conflicted and outcome.is_in_doubt)
            context.journal.tallies["chunks_put_back"] += is_new and is_ours
            if outcome.landed and (is_new or chunk["id"] in created):
                created[chunk["id"]] = outcome.etag
        context.rows.require_answers(outcomes)
        return all(outcome.landed for outcome in outcomes)

    def _delete_restored_chunks(self, id: str, chunks: list[Row]) -> None:
        """Delete the chunks that we have just put back, because their document changed meanwhile."""
        context = self._context
        if not chunks:
            return
        self._delete_chunks(id, chunks)
        context.journal.tallies["chunks_put_back"] -= len(chunks)
        if context.services.has_search:
            self._search.purge_chunks(id)
            context.rows.touch("chunks", context.chunks_of(id))

    def _delete_chunks(self, document_id: str, chunks: Sequence[Row]) -> None:
        rows = self._context.rows
        deletes = [Delete(chunk["id"], chunk["_etag"]) for chunk in chunks]
        rows.require_answers(rows.write_unjournalled("chunks", document_id, deletes))
