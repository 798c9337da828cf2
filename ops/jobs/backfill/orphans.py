"""The orphans of one backfill: collected during the walk, held to the ceiling, and then deleted."""

from __future__ import annotations

import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from ops.clients.bounded import batched
from ops.demi.index_rows import chunks_for
from ops.demi.orphans import HOW_TO_GET_TEXT_BACK, documents_lacking_text, orphans_among
from ops.demi.rows import read_after_catch_up
from ops.engine import OrphanDeleter
from ops.model.ceiling import ceiling
from ops.model.naming import SEALED, has_sealed_level, name_of
from ops.model.rows import Row
from ops.runs.run import Run

_SCHEMA = 'CREATE TABLE orphans (id TEXT PRIMARY KEY, chunkId TEXT, documentId TEXT, "partition" TEXT, sealed INTEGER)'
KEPT = "kept: the last copy of its text"


@dataclass
class OrphanCounts:
    found: int = 0
    kept: int = 0  # as the last copy of their text
    purged: int = 0
    failed: int = 0
    partitions_left: int = 0
    documents_losing_text: int = 0

    @property
    def to_delete(self) -> int:
        return self.found - self.kept


class Orphans:
    """One run's orphans. Threads may `add` them, and none is deleted until all have been counted."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._chunks = run.services.container("chunks")
        self._lock = threading.Lock()
        # A temporary file, because every row of another database's index is an orphan.
        self._found = run.resources.enter_context(closing(sqlite3.connect("", check_same_thread=False)))
        self._found.row_factory = sqlite3.Row
        self._found.execute(_SCHEMA)
        self.counts = OrphanCounts()
        self._listed = run.table("orphans", "Orphaned index rows", ["Chunk", "Name", "Found under", "Outcome"])
        self._names: dict[str, str] = {}  # of the orphans' stored documents, by id
        self._left = run.table("another_pass", "Partitions whose orphans are left for now", ["Partition", "Orphans"])
        self._lacking_text = run.table(
            "lacking_text", "Documents that lack chunks, whose orphans are kept", ["Document", "Name", "Under"]
        )
        self._losing_text = run.table(
            "losing_text", "Stored documents whose only searchable text is in orphans", ["Document", "Name", "Under"]
        )

    def add(self, index_rows: Sequence[Row], partition: str) -> bool:
        """Collect those of the index rows that have no chunk in Cosmos, and return whether there were any."""
        orphans = orphans_among(index_rows, chunks_for(self._chunks, index_rows).values())
        entries = [(row["id"], row["chunkId"], row["documentId"], partition, has_sealed_level(row)) for row in orphans]
        with self._lock:  # two scans can meet the same row
            added = self._found.executemany("INSERT OR IGNORE INTO orphans VALUES (?, ?, ?, ?, ?)", entries).rowcount
            self.counts.found += added
        return bool(entries)

    def purge(self, max_surplus: int | None, *, is_count_whole: bool) -> bool:
        """List the orphans, and in a live run delete them if they are under the ceiling. Return whether all went."""
        self._look_up_documents()
        found = self.counts.to_delete
        is_allowed = is_count_whole and self._is_within_ceiling(found, max_surplus)
        if not found:
            return True
        if not is_allowed:
            self._leave("left: over the ceiling" if is_count_whole else "left: the count isn't whole")
        elif not self._run.result.live:
            self._list_all("would be deleted")
        else:
            self._delete_all(found)
        return is_allowed and self._run.result.live and not self.counts.failed

    def _is_within_ceiling(self, found: int, max_surplus: int | None) -> bool:
        index = self._run.services.index("chunks")
        rows = index.count()
        return self._run.gate(
            "surplus_orphans",
            f"Orphans to delete, of {rows:,} rows in the {index.name} index",
            found,
            limit=ceiling(rows, max_surplus),
            remedy="None was deleted. Check that SEARCH_ENDPOINT is this database's, and that Cosmos hasn't lost "
            f"chunks. If they should all go, run again with --max-surplus {found}.",
        )

    def _look_up_documents(self) -> None:
        """Set aside the orphans that are a last copy, and note which are of sealed or textless documents."""
        documents = self._run.services.container("documents")
        owners = [id for (id,) in self._found.execute("SELECT DISTINCT documentId FROM orphans ORDER BY 1")]
        self._found.execute("CREATE INDEX by_document ON orphans (documentId)")
        for ids in batched(owners, OrphanDeleter.AT_ONCE):
            self._run.safe_point()
            copies = list(read_after_catch_up(documents, "id", ids, "c.id, c.projectId, c.displayName, c.read"))
            sealed = {row["id"] for row in copies if has_sealed_level(row)}
            self._found.executemany("UPDATE orphans SET sealed = 1 WHERE documentId = ?", [(id,) for id in sealed])
            stored = {row["id"]: row for row in copies}
            lacking = documents_lacking_text(self._run.services, stored)
            with_text = {chunk["documentId"] for chunk in self._chunks.among("documentId", stored, "c.documentId")}
            for id, row in sorted(stored.items()):
                cells = (SEALED, "") if id in sealed else (name_of(row), str(row.get("projectId") or ""))
                self._names[id] = cells[0]
                if id in lacking:
                    self._keep_those_of(id)
                    self._lacking_text.add(id, *cells)
                elif id not in with_text:
                    self._losing_text.add(id, *cells)
        if self._lacking_text:
            self._run.call_attention(
                f"Documents that lack chunks: {len(self._lacking_text):,}. Their {self.counts.kept:,} orphaned index "
                f"rows are kept, as the last copy of that text. {HOW_TO_GET_TEXT_BACK}"
            )
        self.counts.documents_losing_text = len(self._losing_text)
        if self._losing_text:
            self._run.warn(
                f"Stored documents that have no chunks, and lose their last searchable text with their orphans: "
                f"{len(self._losing_text):,}. See losing_text.csv."
            )

    def _keep_those_of(self, document_id: str) -> None:
        for orphan in self._found.execute("SELECT * FROM orphans WHERE documentId = ?", (document_id,)).fetchall():
            self._list(dict(orphan), KEPT)
            self.counts.kept += 1
        self._found.execute("DELETE FROM orphans WHERE documentId = ?", (document_id,))

    def _leave(self, fate: str) -> None:
        self._list_all(fate)
        for partition, count in Counter(map(_found_under, self._all())).most_common():
            self._left.add(partition, count)
        self.counts.partitions_left = len(self._left)

    def _list_all(self, fate: str) -> None:
        for orphan in self._all():
            self._list(orphan, fate)

    def _list(self, orphan: Row, fate: str) -> None:
        name = SEALED if orphan["sealed"] else self._names.get(orphan["documentId"], "(its document has no row)")
        self._listed.add(orphan["chunkId"], name, _found_under(orphan), fate)

    def _delete_all(self, found: int) -> None:
        deleter = OrphanDeleter(self._run)
        with self._run.progress("Orphans", found) as progress:
            for orphans in batched(self._all(), OrphanDeleter.AT_ONCE):
                fates = deleter.delete(orphans)
                self.counts.purged += len(fates.deleted)
                self.counts.kept += len(fates.kept)
                self.counts.failed += len(fates.failed)
                outcomes = dict.fromkeys(fates.deleted, "deleted") | dict.fromkeys(fates.kept, KEPT) | fates.failed
                for orphan in orphans:
                    self._list(orphan, outcomes.get(orphan["id"], "no longer an orphan"))
                progress.advance(len(orphans))

    def _all(self) -> Iterator[Row]:
        return map(dict, self._found.execute("SELECT * FROM orphans ORDER BY documentId, chunkId"))


def _found_under(orphan: Row) -> str:
    return SEALED if orphan["sealed"] else str(orphan["partition"])
