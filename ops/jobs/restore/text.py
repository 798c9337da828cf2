"""The text that a run took away and that can come back: documents' chunks, and rows of the indexes."""

from __future__ import annotations

from collections.abc import Iterator

from ops.clients.bounded import batched
from ops.demi.index_rows import odata_in
from ops.demi.rows import copies_of
from ops.engine.applying import IndexRows
from ops.engine.draft import Draft
from ops.engine.journal import INDEXES, Journal
from ops.model import acl
from ops.model.changes import Change
from ops.model.chunks import chunk_limit, current_copy
from ops.model.deletion import is_being_deleted, text_fits, with_extraction_of
from ops.model.earlier_formats import JOURNALLED_FILE_KEY
from ops.model.rows import Row
from ops.model.selection import Selection
from ops.runs.services import INDEX_NAMES, Services


def plan_texts(services: Services, journal: Journal, draft: Draft, selection: Selection) -> list[str]:
    """Count the text that would come back once the draft's rows have, and return its documents' ids."""
    owed = []
    for id in journal.ids_with_text():
        then, saved = journal.deleted_text(id) or ({}, [])
        if not selection.admits("documents", then):
            continue
        planned = [change.desired for change in draft.plan.of_row("documents", id)]
        rows = planned or services.container("documents").with_ids([id])
        present = list(services.container("chunks").query("SELECT c.id, c.extractedAt FROM c", partition=id))
        if len(rows) == 1 and (row := rows[0]) and text_fits(then, saved, row, present):
            missing = {chunk["id"] for chunk in saved} - {chunk["id"] for chunk in present}
            claim = Change("documents", row, with_extraction_of(then, row))
            if claim.fields and not planned:
                draft.ledger.record(claim)
            if missing or claim.fields:
                owed.append(id)
                draft.ledger.texts_put_back += 1
                draft.ledger.chunks_put_back += len(missing)
    return owed


def marked_by_other_runs(journal: Journal, draft: Draft) -> Iterator[tuple[Row, int]]:
    """Yield each document that comes back and whose delete an earlier run began, with the chunks that it gets."""
    for change in draft.plan.writes("documents"):
        first = journal.history("documents", change.id)[:1] if change.before is None else []
        if first and first[0].before and is_being_deleted(first[0].before):
            _, chunks = journal.deleted_text(change.id) or ({}, [])
            yield first[0].before, len(chunks)


def index_rows_owed(
    services: Services, journal: Journal, selection: Selection, *, republish: bool
) -> Iterator[IndexRows]:
    """The journalled rows that each index lacks, a batch at a time."""
    for name in INDEX_NAMES:
        saved = (entries[0].before for _, entries in journal.histories(INDEXES[name]))
        for rows in batched((row for row in saved if row and selection.admits(name, row)), 500):
            key = "chunkId" if name == "chunks" else "id"
            present = {
                row["id"] for row in services.index(name).find(odata_in(key, (row[key] for row in rows)), ["id"])
            }
            absent = [row for row in rows if row["id"] not in present]
            owed = (
                _of_chunks(services, absent, republish)
                if name == "chunks"
                else _rowless(services, name, absent, republish)
            )
            yield name, list(owed)


def _of_chunks(services: Services, index_rows: list[Row], republish: bool) -> Iterator[Row]:
    """Yield each row no wider than its document's hold, or than staff if the document has no row."""
    documents = copies_of(services.container("documents"), [row["documentId"] for row in index_rows])
    for row in index_rows:
        row.pop(JOURNALLED_FILE_KEY, None)
        if copies := documents[row["documentId"]]:
            limit = chunk_limit(current_copy(copies))
        else:
            limit = None if republish else acl.read_for(acl.STAFF)
        yield row if limit is None else row | {"read": acl.narrowed(row.get("read"), limit)}


def _rowless(services: Services, container: str, index_rows: list[Row], republish: bool) -> Iterator[Row]:
    """The indexer brings any whose row is back. Nothing vouches for the others, so they are capped at staff."""
    stored = copies_of(services.container(container), [row["id"] for row in index_rows], "c.id")
    for row in index_rows:
        if not stored[row["id"]]:
            yield row if republish else acl.with_read(row, acl.narrowed(row["read"], acl.read_for(acl.STAFF)))
