"""Index rows whose chunk is gone. The indexer never sees a delete, so nothing else removes them.

The index is asked for the rows that are *not* among the chunks just read. A row that is only waiting for the indexer
never comes back, so it costs nothing and can't crowd out an orphan.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from ops.clients.azure import ServiceError
from ops.clients.bounded import batched
from ops.clients.search import MAX_PAGE, Index, IndexWriter
from ops.engine.stamping import DOCUMENTS_AT_ONCE, Comparer
from ops.engine.stamping.index_rows import among, lacks_column, rows_matching
from ops.engine.stamping.tally import Tally
from ops.errors import Failed
from ops.model.rows import Row
from ops.runs.run import Run

CAP = 2000  # orphans a partition, in one run
IDS_IN_A_FILTER = 5000  # the service answers quickly for thousands
CONFIRMED_AT_ONCE = 100  # so that little time passes between a point read and its delete


class Orphans:
    """The purge of one run. It only counts unless it has a `writer`."""

    def __init__(self, run: Run, writer: IndexWriter | None) -> None:
        self.stop, self.comparer = run.stop, Comparer(run.services)
        self.tally = Tally("orphansFound", "orphansPurged", "orphansFailed", "orphansSkipped")
        self.skipped_reason: str | None = None
        self.index: Index | None = None
        self.capped = run.table("another_pass", "Partitions with more orphans than one run takes", ["Partition"])
        self._found = run.table("orphans", "Orphaned index rows", ["Chunk", "Found under", "Outcome"])
        self._writer, self._chunks = writer, run.services.container("chunks")
        self._keys: set[str] = set()
        self._lock = threading.Lock()
        if run.services.has_search:
            self._open(run.services.index("chunks"))
        else:
            self.skipped_reason = "SEARCH_ENDPOINT isn't set."

    def is_new(self, row: Row) -> bool:
        """Two scans can meet the same row, and a deleted one lingers in results for some seconds."""
        with self._lock:
            is_new = row["id"] not in self._keys
            self._keys.add(row["id"])
        return is_new

    def purge(self, candidates: list[Row], partition: str) -> bool:
        """Delete those whose chunk a point read doesn't find. Returns whether the service took every delete."""
        orphans = [row for row in candidates if self._chunks.read(row["chunkId"], row["documentId"]) is None]
        refused = self._delete([row["id"] for row in orphans])
        purged = len(orphans) - len(refused) if self._writer else 0
        self.tally.add(orphansFound=len(orphans), orphansPurged=purged, orphansFailed=len(refused))
        for row in orphans:
            outcome = refused.get(row["id"], "deleted" if self._writer else "would be deleted")
            self._found.add(row["chunkId"], partition, outcome)
        return not refused

    def _delete(self, keys: list[str]) -> dict[str, str]:
        try:
            refused = self._writer.delete(keys) if self._writer else {}
        except Failed as error:
            return dict.fromkeys(keys, f"not deleted: {error}")
        return {key: f"not deleted: HTTP {status}" for key, status in refused.items()}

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

    def __init__(self, orphans: Orphans, partition: str) -> None:
        self._orphans, self._partition, self._left = orphans, partition, CAP
        self._index: Index | None = orphans.index
        self.is_clean = self._index is not None  # so far as it went, it left no orphan behind

    def of_documents(self, chunks: Mapping[str, list[Row]], within: str = "true") -> None:
        """Among the index rows of documents whose chunks have just been read."""
        some: dict[str, list[Row]] = {}
        named = 0
        for id, its_chunks in chunks.items():
            if some and named + len(its_chunks) > IDS_IN_A_FILTER:
                self._of_some(some, within)
                some, named = {}, 0
            some[id], named = its_chunks, named + len(its_chunks)
        self._of_some(some, within)

    def _of_some(self, chunks: Mapping[str, list[Row]], within: str) -> None:
        if not self._index or not chunks:
            return
        known = (chunk["id"] for each in chunks.values() for chunk in each)
        with self._skipped_on_failure():
            rows = rows_matching(self._index, f"{within} and {among('documentId', chunks)}", known)
            candidates = filter(self._orphans.is_new, rows)
            for batch in batched(islice(candidates, self._left), CONFIRMED_AT_ONCE):
                self._orphans.stop.check()
                self._left -= len(batch)
                self.is_clean &= self._orphans.purge(batch, self._partition)
            if not self._left and next(candidates, None):
                self._orphans.capped.add(self._partition)
                self._give_up()

    def of_strangers(self, within: str, documents: Iterable[str] = ()) -> None:
        """Among the index rows that match `within` and belong to none of these documents."""
        known = {"", *documents}
        while self._index:
            with self._skipped_on_failure():
                others = f"{within} and documentId ne null and documentId ne '' and not {among('documentId', known)}"
                page = self._index.find(others, ["documentId"])
                strangers = sorted({row["documentId"] for row in page} - known)
                for batch in batched(strangers, DOCUMENTS_AT_ONCE):
                    self.of_documents(self._orphans.comparer.chunks_of(batch), within)
                if len(page) < MAX_PAGE or not strangers:
                    return
                known.update(strangers)

    def close(self) -> None:
        if self._orphans.index is None:
            self._orphans.tally.add(orphansSkipped=1)

    @contextmanager
    def _skipped_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Failed as error:
            self._orphans.skipped_reason = str(error)
            self._orphans.tally.add(orphansSkipped=1)
            self._give_up()

    def _give_up(self) -> None:
        self._index, self.is_clean = None, False
