"""Deleting orphans: rows of the chunks index whose chunk is gone. One may be the last copy of its text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ops.demi.index_rows import chunks_for, odata_in
from ops.demi.orphans import documents_lacking_text
from ops.engine.apply.breaker import Breaker
from ops.engine.apply.emptied_columns import touch_chunks
from ops.engine.apply.row_writer import RowWriter
from ops.engine.apply.search_writer import SearchWriter
from ops.errors import Failed
from ops.model.rows import Row
from ops.runs.run import Run


@dataclass
class OrphanFates:
    """The keys of some orphans, by what became of them. One that is in none of these has a chunk again."""

    deleted: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)  # as the last copy of their text
    failed: dict[str, str] = field(default_factory=dict)  # each with why


class OrphanDeleter:
    AT_ONCE = 100  # so that little time passes between the point read of a chunk and the delete of its index row

    def __init__(self, run: Run, writer: RowWriter | None = None) -> None:
        self._services = run.services
        self._writer = writer or RowWriter(run)
        self._search = SearchWriter(self._writer)
        self._breaker = Breaker()

    def delete(self, orphans: Sequence[Row]) -> OrphanFates:
        """Confirm that each is an orphan and no last copy, journal it, delete it, and look for its chunk again."""
        try:
            with self._breaker.attempt():
                rows = self._confirmed(orphans)
                lacking = documents_lacking_text(self._services, {row["documentId"] for row in rows})
        except Failed as error:
            return OrphanFates(failed={orphan["id"]: f"not deleted: {error}" for orphan in orphans})
        fates = OrphanFates(kept={row["id"] for row in rows if row["documentId"] in lacking})
        rows = [row for row in rows if row["id"] not in fates.kept]
        self._search.journal("chunks", rows)
        try:
            with self._breaker.attempt():
                refused = self._search.delete("chunks", [row["id"] for row in rows])
            fates.failed = {key: f"not deleted: HTTP {status}" for key, status in refused.items()}
        except Failed as error:
            fates.failed = {row["id"]: f"not deleted: {error}" for row in rows}
        fates.deleted = {row["id"] for row in rows} - fates.failed.keys()
        # A chunk that was extracted again, and indexed before the delete landed, has just lost its index row.
        untouched = touch_chunks(self._writer, chunks_for(self._services.container("chunks"), rows, ["read"]).values())
        fates.failed |= {row["id"]: untouched[row["documentId"]] for row in rows if row["documentId"] in untouched}
        return fates

    def _confirmed(self, orphans: Sequence[Row]) -> list[Row]:
        """Return the whole index row of each orphan whose chunk a point read doesn't find."""
        keys, chunks = {orphan["id"] for orphan in orphans}, self._services.container("chunks")
        rows = self._services.index("chunks").find_whole(odata_in("chunkId", (each["chunkId"] for each in orphans)))
        chunks.catch_up()
        return [row for row in rows if row["id"] in keys and not chunks.read(row["chunkId"], row["documentId"])]
