"""What a journal can undo besides rows: the chunks and index rows that its run deleted, and the chunks it added."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass

from ops.clients.bounded import batched
from ops.demi.index_rows import chunks_for, odata_in
from ops.demi.rows import copies_of
from ops.demi.text import orphans_of, read_stored_text
from ops.engine import Draft, Journal
from ops.model import acl
from ops.model.changes import Change, Note, most_hidden
from ops.model.chunks import chunk_limit, current_copy
from ops.model.deletion import can_put_text_back, is_being_deleted, with_extraction_of
from ops.model.earlier_formats import JOURNALLED_FILE_KEY
from ops.model.recovery import Addition, removable
from ops.model.repairs import PutBack
from ops.model.rows import Row
from ops.model.selection import Selection
from ops.runs.services import INDEX_NAMES, IndexName, Services


@dataclass(frozen=True)
class JournalledData:
    services: Services
    journal: Journal
    selection: Selection
    _: KW_ONLY
    republish: bool

    def add_put_backs(self, draft: Draft) -> None:
        """Add the text that can come back once the draft's rows have, and the index rows."""
        for then, saved in self.texts(self.journal.ids_with_text()):
            if self.selection.admits("documents", then) and (put_back := self._text_put_back(draft, then, saved)):
                draft.add(put_back)
        for index, rows in self.index_rows():
            for row in rows:
                draft.add(PutBack("index row", index, row["id"]))
        for additions in batched(self.additions(), 25):
            self._add_removals(draft, additions)

    def additions(self) -> Iterator[Addition]:
        """Yield the selected new text that the run added, or may have."""
        added = (addition for addition, fate in self.journal.additions() if fate in ("landed", None))
        return (each for each in added if self.selection.admits("documents", each.row))

    def texts(self, document_ids: Iterable[str]) -> Iterator[tuple[Row, list[Row]]]:
        return filter(None, map(self.journal.deleted_text, document_ids))

    def index_rows(self) -> Iterator[tuple[IndexName, list[Row]]]:
        """Yield batches of the journalled rows that each index lacks, capped at what may be shown now."""
        for name in INDEX_NAMES:
            key = "chunkId" if name == "chunks" else "id"
            selected = (row for row in self.journal.deleted_index_rows(name) if self.selection.admits(name, row))
            for rows in batched(selected, 500):
                found = self.services.index(name).find(odata_in(key, (row[key] for row in rows)), ["id"])
                present = {row["id"] for row in found}
                absent = [row for row in rows if row["id"] not in present]
                yield (
                    name,
                    list(self._capped_chunks(absent) if name == "chunks" else self._capped_rowless(name, absent)),
                )

    def marked_by_earlier_runs(self, draft: Draft) -> Iterator[tuple[Row, int]]:
        """Yield each returning document whose delete an earlier run began, with how many chunks this journal has."""
        for change in draft.plan.writes("documents"):
            first = self.journal.history("documents", change.id)[:1] if change.before is None else []
            if first and first[0].before and is_being_deleted(first[0].before):
                _, chunks = self.journal.deleted_text(change.id) or ({}, [])
                yield first[0].before, len(chunks)

    def _text_put_back(self, draft: Draft, then: Row, saved: list[Row]) -> PutBack | None:
        """Return what a document needs of its saved text, or None if it has all of it, or newer text."""
        id = then["id"]
        planned = [change.desired for change in draft.plan.of_row("documents", id)]
        rows = planned or self.services.container("documents").with_ids([id])
        present = list(self.services.container("chunks").query("SELECT c.id, c.extractedAt FROM c", partition=id))
        if len(rows) != 1 or not (row := rows[0]) or not can_put_text_back(then, saved, row, present):
            return None
        missing = {chunk["id"] for chunk in saved} - {chunk["id"] for chunk in present}
        claim = Change("documents", row, with_extraction_of(then, row))
        if not missing and not claim.fields:
            return None
        return PutBack("text", "documents", id, len(missing), claim if claim.fields and not planned else None)

    def _add_removals(self, draft: Draft, additions: list[Addition]) -> None:
        """Plan to delete the chunks that the run added, once the draft's rows have dropped their claims."""
        stored = read_stored_text(self.services, [each.row["id"] for each in additions])
        orphans = {row["documentId"] for row in orphans_of(self.services, additions, stored)}
        for addition in additions:
            id = addition.row["id"]
            copies, chunks = stored[id].copies, stored[id].chunks
            going = removable(addition, [each.row for each in draft.plan.of_row("documents", id)] or copies, chunks)
            if any(map(acl.is_sealed, copies)):
                draft.note(Note("documents", most_hidden(copies), "It is sealed, and keeps its chunks", "blocked"))
            elif going or id in orphans:
                draft.add(PutBack("removal", "documents", id, len(going)))
            elif any(map(addition.made, chunks)):
                draft.note(Note("documents", most_hidden(copies), "It has claimed its chunks since", "blocked"))

    def _capped_chunks(self, index_rows: list[Row]) -> Iterator[Row]:
        """Yield each row no wider than its chunk and its document's hold, or than staff if the document has no row."""
        chunks = chunks_for(self.services.container("chunks"), index_rows, ["read"]) if index_rows else {}
        documents = copies_of(self.services.container("documents"), [row["documentId"] for row in index_rows])
        for row in index_rows:
            row.pop(JOURNALLED_FILE_KEY, None)
            if copies := documents[row["documentId"]]:
                limit = chunk_limit(current_copy(copies))
            else:
                limit = None if self.republish else acl.read_for(acl.STAFF)
            if limit:
                row["read"] = acl.narrowed(row.get("read"), limit)
            if row["chunkId"] in chunks:
                row["read"] = acl.narrowed(row.get("read"), chunks[row["chunkId"]].get("read"))
            yield row

    def _capped_rowless(self, container: str, index_rows: list[Row]) -> Iterator[Row]:
        """Yield, capped at staff, the index rows that still have no row in Cosmos. The indexer brings the others."""
        stored = copies_of(self.services.container(container), [row["id"] for row in index_rows], "c.id")
        for row in index_rows:
            if not stored[row["id"]]:
                yield row if self.republish else acl.with_read(row, acl.narrowed(row["read"], acl.read_for(acl.STAFF)))
