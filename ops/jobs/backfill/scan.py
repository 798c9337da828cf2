"""Scanning for orphans, which the indexer never deletes, and for chunks whose document is gone.

The index is queried for the rows that are *not* among the chunks just read from Cosmos. So an index row that has a
chunk is never returned, even if it is stale, and a page has room for the orphans.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

from ops.clients.bounded import batched
from ops.clients.search import MAX_PAGE, Index
from ops.demi.index_rows import grouped, lacks_column, odata_in, other_documents, rows_matching
from ops.demi.stamps import CHUNK_KEYS, DOCUMENTS_AT_ONCE, StampComparer
from ops.errors import Failed
from ops.jobs.backfill.listing import ListedDocuments, names_a_project
from ops.jobs.backfill.orphans import Orphans
from ops.model.rows import Row
from ops.runs.run import Run

IDS_IN_A_FILTER = 5000  # the service answers quickly for thousands


class Scanner:
    """The state that one run's scans share. `index` is None if the chunks index can't be scanned at all."""

    def __init__(self, run: Run) -> None:
        self.stop = run.stop
        self.comparer = StampComparer(run.services)
        self.orphans = Orphans(run)
        self.skipped: list[str] = []  # the partitions that weren't scanned to the end
        self.skipped_reason: str | None = None
        self.index: Index | None = None
        if not run.services.has_search:
            self.skipped_reason = "SEARCH_ENDPOINT isn't set."
            return
        index = run.services.index("chunks")
        try:
            index.find("parentFieldsVersion eq null", ["id"], top=1)
        except Failed as error:
            is_old = lacks_column(error, "parentFieldsVersion")
            self.skipped_reason = f"The {index.name} index has no parentFieldsVersion column." if is_old else str(error)
        else:
            self.index = index


class Scan:
    """The search for one partition's orphans."""

    def __init__(self, scanner: Scanner, partition: str) -> None:
        self._scanner = scanner
        self._partition = partition
        self._index: Index | None = scanner.index
        self.found_orphans = False

    @property
    def was_skipped(self) -> bool:
        return self._index is None

    def scan_documents(self, chunks: Mapping[str, list[Row]], within: str = "true") -> None:
        """Find the orphans among the index rows of documents whose chunks have just been read."""
        if not self._index:
            return
        with self._skipped_on_failure():
            for ids in grouped({id: len(each) for id, each in chunks.items()}, IDS_IN_A_FILTER):
                known = (chunk["id"] for id in ids for chunk in chunks[id])
                rows = rows_matching(self._index, f"{within} and {odata_in('documentId', ids)}", known)
                for page in batched(rows, MAX_PAGE):
                    self._scanner.stop.check()
                    self.found_orphans |= self._scanner.orphans.add(page, self._partition)

    def scan_other_documents(self, within: str, documents: Iterable[str] = ()) -> None:
        """Find the orphans among the index rows that match `within` and belong to none of these documents."""
        if not self._index:
            return
        with self._skipped_on_failure():
            for others in other_documents(self._index, within, documents):
                for batch in batched(others, DOCUMENTS_AT_ONCE):
                    self.scan_documents(self._scanner.comparer.chunks_of(batch, CHUNK_KEYS), within)
                if self.was_skipped:
                    return

    def close(self) -> None:
        if self._scanner.index is None:
            self._scanner.skipped.append(self._partition)

    @contextmanager
    def _skipped_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Failed as error:
            self._scanner.skipped_reason = str(error)
            self._scanner.skipped.append(self._partition)
            self._index = None


def sweep_index(scanner: Scanner, listing: ListedDocuments) -> None:
    """Find the orphans among the index rows whose project has no documents."""
    projects = [str(partition) for partition in listing.ids if names_a_project(partition)]
    scan = Scan(scanner, "(no project with documents)")
    scan.scan_other_documents(f"not {odata_in('projectId', projects)}")
    if not listing.ids:  # otherwise the partitions' scans have already recorded an index that can't be scanned
        scan.close()


def sweep_deleted(scanner: Scanner, listing: ListedDocuments) -> None:
    """Find the orphans of the documents in --ids that have no row in Cosmos."""
    scan = Scan(scanner, "(no document)")
    for ids in batched(sorted(listing.deleted), DOCUMENTS_AT_ONCE):
        scan.scan_documents(scanner.comparer.chunks_of(ids, CHUNK_KEYS))
    scan.close()


def unlisted_documents(run: Run, listing: ListedDocuments) -> list[str]:
    """Return the document ids that chunks refer to, and that the listing lacks."""
    listed = {id for ids in listing.ids.values() for id in ids}
    unlisted = []
    with run.progress("Documents that chunks name") as progress:
        for page in run.services.container("chunks").pages("SELECT DISTINCT c.documentId FROM c"):
            unlisted += [id for row in page if isinstance(id := row.get("documentId"), str) and id not in listed]
            progress.advance(len(page))
    return unlisted


def list_documentless_chunks(run: Run, unlisted: Collection[str]) -> int:
    """List and count the chunks whose document is gone. They are kept, as their text may be all that is left of it."""
    table = run.table("chunks_without_document", "Chunks whose document has no row", ["Document", "Chunks"])
    comparer = StampComparer(run.services)
    total = 0
    for ids in batched(unlisted, DOCUMENTS_AT_ONCE):
        run.safe_point()
        lost = sorted(set(ids) - set(comparer.reread(ids)))  # the others were uploaded during the walk
        for id, found in comparer.chunks_of(lost, CHUNK_KEYS).items():
            table.add(id, len(found))
            total += len(found)
    return total
