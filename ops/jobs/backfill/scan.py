"""Finding the index rows whose chunk is gone. The indexer never sees a delete, so nothing else removes them.

The index is asked for the rows that are *not* among the chunks just read. A row that is only waiting for the indexer
never comes back, so it costs nothing and can't crowd out an orphan.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from ops.clients.azure import ServiceError
from ops.clients.bounded import batched
from ops.clients.search import MAX_PAGE, Index
from ops.demi.index_rows import lacks_column, odata_in, other_documents, rows_matching
from ops.demi.stamps import CHUNK_KEYS, DOCUMENTS_AT_ONCE, StampComparer
from ops.errors import Failed
from ops.jobs.backfill.orphans import Orphans
from ops.model.rows import Row
from ops.runs.run import Run

IDS_IN_A_FILTER = 5000  # the service answers quickly for thousands


class Scanner:
    """What one run's scans share. `index` is None when search can't be scanned at all."""

    def __init__(self, run: Run) -> None:
        self.stop = run.stop
        self.comparer = StampComparer(run.services)
        self.orphans = Orphans(run)
        self.skipped: list[str] = []  # the partitions that weren't scanned to the end
        self.skipped_reason: str | None = None
        self.index: Index | None = None
        if run.services.has_search:
            self._open(run.services.index("chunks"))
        else:
            self.skipped_reason = "SEARCH_ENDPOINT isn't set."

    def _open(self, index: Index) -> None:
        try:
            index.find("parentFieldsVersion eq null", ["id"], top=1)
        except Failed as error:
            is_old = isinstance(error, ServiceError) and lacks_column(error, "parentFieldsVersion")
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

    def of_documents(self, chunks: Mapping[str, list[Row]], within: str = "true") -> None:
        """Find the orphans among the index rows of documents whose chunks have just been read."""
        batch: dict[str, list[Row]] = {}
        named = 0
        for id, its_chunks in chunks.items():
            if batch and named + len(its_chunks) > IDS_IN_A_FILTER:
                self._of_batch(batch, within)
                batch = {}
                named = 0
            batch[id] = its_chunks
            named += len(its_chunks)
        self._of_batch(batch, within)

    def _of_batch(self, chunks: Mapping[str, list[Row]], within: str) -> None:
        if not self._index or not chunks:
            return
        known = (chunk["id"] for each in chunks.values() for chunk in each)
        with self._skipped_on_failure():
            rows = rows_matching(self._index, f"{within} and {odata_in('documentId', chunks)}", known)
            for page in batched(rows, MAX_PAGE):
                self._scanner.stop.check()
                self.found_orphans |= self._scanner.orphans.add(page, self._partition)

    def of_other_documents(self, within: str, documents: Iterable[str] = ()) -> None:
        """Find the orphans among the index rows that match `within` and belong to none of these documents."""
        if not self._index:
            return
        with self._skipped_on_failure():
            for others in other_documents(self._index, within, documents):
                for batch in batched(others, DOCUMENTS_AT_ONCE):
                    self.of_documents(self._scanner.comparer.chunks_of(batch, CHUNK_KEYS), within)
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
