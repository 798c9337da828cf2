"""A document's chunks, taken away as part of a delete and put back after one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import Create, Delete, Operation, Replace
from ops.clients.search import MAX_PAGE, literal
from ops.demi.index_rows import odata_in, rows_matching
from ops.engine.indexes import Indexes
from ops.engine.session import MAX_ROUNDS, Session
from ops.errors import Failed
from ops.model.changes import Change
from ops.model.deletion import (
    chunk_put_back,
    is_being_deleted,
    journal_with_lost_text,
    text_fits,
    with_extraction_of,
    with_text_reclaimed,
)
from ops.model.documents import NOT_EXTRACTED
from ops.model.rows import Row, with_fields_of
from ops.runs.run import Run


class DocumentText:
    def __init__(self, session: Session, indexes: Indexes) -> None:
        self._session = session
        self._indexes = indexes

    def remove(self, document: Row, chunks: Sequence[Row]) -> None:
        """Journal these chunks unless the journal has them, and delete each one that is still as it was read."""
        session = self._session
        saved = session.journal.deleted_text(document["id"])
        if not {chunk["_etag"] for chunk in chunks} <= {chunk["_etag"] for chunk in (saved[1] if saved else ())}:
            session.journal.record([Change("documents", document, document)], chunks)
        deletes = [Delete(chunk["id"], chunk["_etag"]) for chunk in chunks]
        session.require_answers(session.container("chunks").write(document["id"], deletes))

    def remove_from_search(self, id: str) -> None:
        """Delete the index rows of a document's chunks. Those that are the last copy of their text are journalled."""
        session = self._session
        _, saved = session.journal.deleted_text(id) or ({}, [])
        known = {chunk["id"] for chunk in saved}
        index = session.writers.index("chunks")
        orphans = [row["chunkId"] for row in rows_matching(index, f"documentId eq {literal(id)}", known)]
        for chunk_ids in batched(orphans, MAX_PAGE):
            session.journal.record_index_deletes("chunks", index.find_whole(odata_in("chunkId", chunk_ids)))
        self._indexes.purge_chunks(id)

    def after_a_called_off_delete(self, change: Change) -> Change:
        """Return the change, claiming the text that the delete left. Search gets it first, while the mark lasts."""
        before = change.before
        if (
            change.container != "documents"
            or before is None
            or not is_being_deleted(before)
            or is_being_deleted(change.row)
        ):
            return change
        chunks = self._session.chunks_of(change.id)
        self._indexes.pull_again("chunks", chunks)
        reclaimed = with_text_reclaimed(before, len(chunks))
        return (
            change
            if reclaimed is before
            else replace(change, desired=with_fields_of(change.row, reclaimed, NOT_EXTRACTED))
        )

    def put_back(self, then: Row, saved: Sequence[Row]) -> None:
        """Give a document the chunks that it had when it was `then`, unless it has been extracted again.

        The row claims the text last, under an etag that was read before the chunks were written.
        """
        session, id = self._session, then["id"]
        created: dict[str, str | None] = {}  # the etags of the chunks that we made, by id
        for _ in range(MAX_ROUNDS):
            copies = self._copies(id)
            present = session.chunks_of(id)
            if len(copies) != 1 or not text_fits(then, saved, copies[0], present):
                self._take_back(id, [chunk for chunk in present if created.get(chunk["id"]) == chunk["_etag"]])
                return
            row = copies[0]
            claim = Change("documents", row, with_extraction_of(then, row))
            if self._write_chunks(then, saved, row, present, created) and session.rewrite(claim, counts=True):
                session.ledger.texts_put_back += 1
                return
        raise Failed(f"Another writer changed it during each of {MAX_ROUNDS} attempts to put its text back.")

    def _write_chunks(
        self, then: Row, saved: Sequence[Row], row: Row, present: list[Row], created: dict[str, str | None]
    ) -> bool:
        """One that was never deleted is written too, since only a newer _ts brings back its index row."""
        stored = {chunk["id"]: chunk for chunk in present}
        fields = self._session.run.target.settings.parent_fields
        operations: list[Operation] = []
        for chunk in saved:
            back = chunk_put_back(stored.get(chunk["id"], chunk), then, row, fields)
            operations.append(Replace(back, stored[chunk["id"]]["_etag"]) if chunk["id"] in stored else Create(back))
        outcomes = self._session.container("chunks").write(row["id"], operations)
        for chunk, outcome in zip(saved, outcomes, strict=True):
            is_new = chunk["id"] not in stored
            self._session.ledger.chunks_put_back += is_new and (
                outcome.landed or (outcome.conflicted and outcome.was_resent)
            )
            if outcome.landed and (is_new or chunk["id"] in created):
                created[chunk["id"]] = outcome.etag
        self._session.require_answers(outcomes)
        return all(outcome.landed for outcome in outcomes)

    def _take_back(self, id: str, chunks: list[Row]) -> None:
        """The document changed while we wrote these."""
        session = self._session
        if not chunks:
            return
        deletes = [Delete(chunk["id"], chunk["_etag"]) for chunk in chunks]
        session.require_answers(session.container("chunks").write(id, deletes))
        session.ledger.chunks_put_back -= len(chunks)
        if session.run.services.has_search:
            self._indexes.purge_chunks(id)
            self._indexes.pull_again("chunks", session.chunks_of(id))

    def _copies(self, id: str) -> list[Row]:
        return self._session.copies("documents", [id])[id]


def warn_of_lost_text(run: Run, documents: Iterable[tuple[Row, int]]) -> None:
    """Say whose journal has the text that a cut-off delete took. Each marked document comes with its chunk count."""
    by_journal: dict[str, list[str]] = {}
    for row, chunks in documents:
        if journal := journal_with_lost_text(row, chunks):
            by_journal.setdefault(journal, []).append(row["id"])
    for journal, ids in by_journal.items():
        run.warn(
            f"Documents that come back without their text: {len(ids):,}. To get it back, restore {journal}, "
            f"with --ids {','.join(ids)}. That run was cut off while deleting them, and its journal has the text."
        )
