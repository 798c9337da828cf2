"""Deleting the new text that a run added: by that run, if the document changed meanwhile, or by its undo."""

from __future__ import annotations

from collections.abc import Iterable

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import Delete
from ops.clients.search import MAX_PAGE
from ops.demi.index_rows import odata_in
from ops.demi.text import orphans_of, read_stored_text
from ops.engine.apply.breaker import Breaker
from ops.engine.apply.context import KEPT_CHANGING, MAX_ROUNDS, ApplyContext
from ops.engine.apply.search_writer import require_accepted
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import Change
from ops.model.recovery import Addition, StoredText, removable
from ops.model.repairs import PutBack
from ops.model.rows import ITEM_HASH, Row

MAX_FAILED_DOCUMENTS = 3  # in a row


class TextRemoval:
    def __init__(self, context: ApplyContext) -> None:
        self._context = context

    def take_back(self, addition: Addition, entry: int) -> None:
        """Remove what this run has just added. The source still has the text, so the journal doesn't get it."""
        if removed := self._remove(addition, is_ours=True):
            self._context.journal.tallies["chunks_put_back"] -= removed
            self._context.journal.settle({entry: "withdrawn"})

    def undo_all(self, additions: Iterable[Addition]) -> None:
        """Make the plan's removals. The chunks are journalled first, since their source may be gone by now."""
        context, breaker = self._context, Breaker(MAX_FAILED_DOCUMENTS)
        for addition in additions:
            if context.plan.includes(work := PutBack("removal", "documents", addition.row["id"])):
                try:
                    with breaker.attempt(), context.journal.doing([work]):
                        self._remove(addition, is_ours=False)
                except Failed as error:
                    context.fail(Change("documents", addition.row, addition.row), f"Its text wasn't removed. {error}")
                context.journal.save()
                context.run.safe_point()

    def _remove(self, addition: Addition, *, is_ours: bool) -> int:
        """Delete the addition's chunks, and then the index rows that they brought. Return how many chunks went."""
        context, id, removed = self._context, addition.row["id"], 0
        for _ in range(MAX_ROUNDS):
            stored = read_stored_text(context.services, [id])[id]
            if not is_ours and any(map(acl.is_sealed, stored.copies)):
                context.note_overtaken(Change("documents", addition.row, addition.row), stored.copies, "It is sealed")
                return removed
            chunks = removable(addition, stored.copies, stored.chunks)
            if not chunks:
                self._unindex(addition, stored, is_ours=is_ours)
                context.journal.tallies["texts_removed"] += not is_ours
                return removed
            # An ingest skips a chunk whose hash it knows, and no etag would show that the chunk is now the app's.
            if hashed := [chunk for chunk in chunks if chunk.get(ITEM_HASH) and "read" in chunk]:
                context.rows.touch("chunks", hashed)
                continue
            if not is_ours:
                self._journal(next(iter(stored.copies), addition.row), chunks)
            outcomes = context.rows.write_unjournalled("chunks", id, [Delete(c["id"], c["_etag"]) for c in chunks])
            deleted = sum(each.landed or (each.conflicted and each.is_in_doubt) for each in outcomes)
            removed += deleted
            context.journal.tallies["chunks_removed"] += 0 if is_ours else deleted
            context.rows.require_answers(outcomes)
        raise Failed(KEPT_CHANGING)

    def _journal(self, row: Row, chunks: list[Row]) -> None:
        """Save the chunks with their row as this run found it, so that an undo of this run claims them again."""
        journal = self._context.journal
        if journal.deleted_text(row["id"]) is None:
            found = next((entry.before for entry in journal.history("documents", row["id"]) if entry.before), row)
            journal.record([Change("documents", found, found)], "text saved", chunks)

    def _unindex(self, addition: Addition, stored: StoredText, *, is_ours: bool) -> None:
        """Delete the orphans that are left, and have the indexer pull any chunk that has taken the place of one."""
        context, id = self._context, addition.row["id"]
        if orphans := orphans_of(context.services, [addition], {id: stored}):
            unindexed = {row["chunkId"] for row in orphans}
            _, saved = context.journal.deleted_text(id) or ({}, [])
            for ids in batched(() if is_ours else sorted(unindexed - {chunk["id"] for chunk in saved}), MAX_PAGE):
                context.search.journal("chunks", context.services.index("chunks").find_whole(odata_in("chunkId", ids)))
            require_accepted(context.search.delete("chunks", [row["id"] for row in orphans]), "delete", "chunks")
            context.rows.touch("chunks", [chunk for chunk in context.chunks_of(id) if chunk["id"] in unindexed])
