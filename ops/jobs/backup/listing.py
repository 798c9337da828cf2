"""The stored documents, as the latest of two listings found them. They are on disk, which keeps memory flat."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

from ops.demi.rows import select_list
from ops.demi.text import read_restrictions
from ops.model.changes import MOVE_MARKERS
from ops.model.chunks import current_copy
from ops.model.documents import EXTRACTION
from ops.model.rows import Row
from ops.runs.run import Run
from ops.runs.store import create_store, dump, load

SAVED_FIELDS = ("s3Key", *sorted(EXTRACTION))
_COLUMNS = select_list(
    *("id", "projectId", "displayName", "updatedAt", "_etag", *MOVE_MARKERS),
    *("read", "ownRead", "levelHeldAt", "sealedAt", "isDeleted", *SAVED_FIELDS),
)
_SCHEMA = """
CREATE TABLE copies (listing INTEGER, id TEXT, project TEXT, etag TEXT, row BLOB);
CREATE INDEX by_id ON copies (id, listing)
"""


class Listing:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._db = run.resources.enter_context(closing(create_store("", _SCHEMA, 1, durable=False)))
        self._number = 0

    def read(self) -> None:
        """List the documents and their projects afresh. Chunks that are read after this are no older than the rows."""
        services = self._run.services
        self._number += 1
        documents = services.container("documents")
        documents.catch_up()
        with self._run.progress("Stored documents") as progress:
            for page in documents.pages(f"SELECT {_COLUMNS} FROM c"):
                values = (
                    (self._number, row["id"], dump(row.get("projectId")), row["_etag"], dump(row)) for row in page
                )
                self._db.executemany("INSERT INTO copies VALUES (?, ?, ?, ?, ?)", values)
                progress.advance(len(page))
        self.restrictions = read_restrictions(services)
        services.container("chunks").catch_up()

    def ids(self) -> Iterator[str]:
        """Yield the ids project by project, so that a project's text shares few files."""
        query = "SELECT id FROM copies WHERE listing = ? GROUP BY id ORDER BY min(project), id"
        return (id for (id,) in self._db.execute(query, (self._number,)))

    def changed(self) -> list[str]:
        """Return the documents that were written, made or deleted between the two listings."""
        return [
            id for (id,) in self._db.execute("SELECT DISTINCT id FROM copies GROUP BY id, etag HAVING count(*) = 1")
        ]

    def copies(self, id: str) -> list[Row]:
        found = self._db.execute("SELECT row FROM copies WHERE id = ? AND listing = ?", (id, self._number))
        return [load(row) for (row,) in found]


def current(copies: list[Row]) -> Row:
    """Return a document's current copy, or an empty row, which claims no text, if it has none."""
    return current_copy(copies) if len(copies) > 1 else next(iter(copies), {})
