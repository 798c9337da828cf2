"""The walk that brings a catalog up to date: it reads the chunks that may have changed, and saves them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ops.backups.archive import Archive
from ops.backups.catalog import Catalog, Entry
from ops.clients.bounded import batched, map_in_order
from ops.demi.text import LEAST_WEIGHT, chunks_by_document, miscounted
from ops.jobs.backup.listing import SAVED_FIELDS, Listing, current
from ops.model.extraction import claimed_chunks, has_failed, is_same_extraction, is_whole_text
from ops.model.rows import Row
from ops.runs.run import Run

CHUNKS_IN_A_FILE = 1000  # about 1 MB, which is all that the recovery of one document reads
DOCUMENTS_IN_A_COUNT = 100
READERS = 2  # each takes about 40 MB

_Document = tuple[Entry, Row]


class Walk:
    def __init__(
        self,
        run: Run,
        archive: Archive,
        number: int,
        catalog: Catalog,
        forgotten: frozenset[str],
        damaged: frozenset[str],
    ) -> None:
        """`catalog` has what is saved so far, some of it in `damaged` files. `number` is that of the backup to be."""
        self._run = run
        self._archive = archive
        self._number = number
        self._catalog = catalog
        self._forgotten = forgotten
        self._damaged = damaged
        self._chunks = run.services.container("chunks")
        self._sequence = itertools.count(archive.next_checkpoint(number))
        self.listing = Listing(run)
        self.chunks_read = 0

    def save_all(self) -> int:
        """Save what DEMI has. Return how many of its chunks no document accounts for, even after a search for them."""
        listing = self.listing
        listing.read()
        gone = [entry.id for entry in self._catalog if not listing.copies(entry.id)]
        self._save(itertools.chain(listing.ids(), gone))
        listing.read()  # for whatever was extracted, purged, moved, held or sealed meanwhile
        self._save(listing.changed())
        if self._unaccounted_chunks():
            owners: Iterable[object] = self._chunks.query("SELECT DISTINCT VALUE c.documentId FROM c")
            self._save(id for id in owners if isinstance(id, str) and not self._catalog.get(id).in_demi)
            return self._unaccounted_chunks()
        return 0

    def entries(self) -> Iterator[Entry]:
        """Yield the finished entries. While DEMI lacks a saved text, its entry keeps the fields that it had.

        A lost hold or seal is kept until it is back or lifted. A push lifts a soft delete without a trace, so a lost
        one is kept only while DEMI lacks the text.
        """
        for entry, row in map(self._with_its_row, self._catalog):
            is_in_demi = has_its_saved_text(entry, row) and entry.in_demi == entry.saved
            fields = _saved_fields(row) if is_in_demi or (row and not entry.saved) else entry.fields
            is_covered = has_its_latest_text(entry, row) and entry.in_demi <= entry.saved
            is_unsaved = bool(entry.in_demi) and not is_covered and entry.id not in self._forgotten
            is_undeleted = is_in_demi and not row.get("isDeleted")
            kept = tuple(each for each in entry.restrictions if not (is_undeleted and each.kind == "soft delete"))
            yield replace(entry, fields=fields, restrictions=kept, is_unsaved=is_unsaved)

    def _unaccounted_chunks(self) -> int:
        return max(self._chunks.count() - self._catalog.in_demi(), 0)

    def _save(self, ids: Iterable[str]) -> None:
        with self._run.progress("Chunks read") as progress:
            groups = zip(self._sequence, _in_files(self._to_read(ids)), strict=False)
            for entries in map_in_order(lambda each: self._save_file(*each), groups, READERS):
                self._catalog.put(entries)
                self.chunks_read += (count := sum(entry.in_demi for entry in entries))
                progress.advance(count)

    def _to_read(self, ids: Iterable[str]) -> Iterator[_Document]:
        """Yield the documents whose chunks must be read: those that were extracted since, or whose count is off."""
        for batch in batched(ids, DOCUMENTS_IN_A_COUNT):
            self._run.safe_point()
            documents = [self._with_its_row(self._catalog.get(id)) for id in batch]
            self._catalog.put(entry for entry, _ in documents)
            expected = {entry.id: entry.in_demi for entry, row in documents if self._is_settled(entry, row)}
            if len(expected) < len(documents) and not any(expected.values()):
                expected = {}  # documents without chunks cost nothing to read along with the others
            unchanged = expected.keys() - set(miscounted(self._chunks, expected))
            yield from (each for each in documents if each[0].id not in unchanged)

    def _with_its_row(self, entry: Entry) -> _Document:
        """Give an entry its project and its restrictions as they are listed, with any that DEMI has lost."""
        copies, restrictions = self.listing.copies(entry.id), self.listing.restrictions
        row = current(copies)
        project_id = row.get("projectId", entry.project_id)
        copies = copies or [{"projectId": project_id}]  # a document without a row is still under its project's holds
        known = (*restrictions.in_place(copies), *restrictions.lost(entry.restrictions, copies))
        return replace(entry, project_id=project_id if isinstance(project_id, str) else None, restrictions=known), row

    def _save_file(self, sequence: int, documents: list[_Document]) -> list[Entry]:
        """Read these documents' chunks, write those that are worth saving to one file, and return the new entries."""
        self._run.stop.check()
        stored = chunks_by_document(self._chunks, (entry.id for entry, _ in documents))
        entries = {entry.id: replace(entry, in_demi=len(stored[entry.id])) for entry, _ in documents}
        saving = [
            (entry.id, row)
            for entry, row in documents
            if entry.id not in self._forgotten and self._is_worth_saving(entry, row, stored[entry.id])
        ]
        if saving:
            file = self._archive.write_chunks([chunk for id, _ in saving for chunk in stored[id]])
            for id, row in saving:
                count, is_whole = len(stored[id]), is_whole_text(row, stored[id])
                entries[id] = replace(entries[id], file=file, saved=count, is_whole=is_whole, fields=_saved_fields(row))
            self._archive.write_checkpoint(self._number, sequence, (entries[id] for id, _ in saving))
        for chunk in itertools.chain.from_iterable(stored.values()):
            chunk.clear()  # the SDK keeps a query's last page in a cycle, until the next full collection of garbage
        return list(entries.values())

    def _is_settled(self, entry: Entry, row: Row) -> bool:
        """Say whether a count is enough to show that the entry is still right."""
        is_saved = has_its_saved_text(entry, row) and entry.file not in self._damaged
        return is_saved or not (claimed_chunks(row) or entry.in_demi)

    def _is_worth_saving(self, entry: Entry, row: Row, chunks: list[Row]) -> bool:
        """Say whether the chunks should replace the entry's text.

        A whole text replaces any other. Part of one never replaces a whole one, even if that one's file is damaged.
        """
        is_damaged = entry.file in self._damaged
        if chunks and is_whole_text(row, chunks):
            return is_damaged or not has_its_saved_text(entry, row)
        return not entry.is_whole and (len(chunks) >= entry.saved if is_damaged else len(chunks) > entry.saved)


def has_its_saved_text(entry: Entry, row: Row) -> bool:
    """Say whether the entry has, whole, the extraction that the row claims."""
    return entry.is_whole and is_same_extraction(entry.fields, row)


def has_its_latest_text(entry: Entry, row: Row) -> bool:
    """Say whether the entry has, whole, the row's latest text. A failed extraction isn't a later one."""
    return has_its_saved_text(entry, row) or (entry.is_whole and has_failed(row))


def _saved_fields(row: Row) -> Row:
    return {name: row[name] for name in SAVED_FIELDS if name in row}


def _in_files(documents: Iterable[_Document]) -> Iterator[list[_Document]]:
    """Group documents by the chunks that they are likely to have. A larger document has a file to itself."""
    group: list[_Document] = []
    total = 0
    for entry, row in documents:
        size = max(claimed_chunks(row), entry.in_demi, LEAST_WEIGHT)
        if group and total + size > CHUNKS_IN_A_FILE:
            yield group
            group, total = [], 0
        group.append((entry, row))
        total += size
    if group:
        yield group
