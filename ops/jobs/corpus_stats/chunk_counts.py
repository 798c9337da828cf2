"""Counting chunks by document. Cosmos's SDK can't GROUP BY, so a temporary SQLite file does, in constant memory."""

from __future__ import annotations

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator

from ops.model.chunks import ParentFields
from ops.model.rows import Row
from ops.runs.tables import encodable

_TABLES = """
CREATE TABLE documents (id TEXT, stamp BLOB, sealed INTEGER, extracted INTEGER);
CREATE INDEX by_id ON documents (id, stamp);
CREATE TABLE chunks (id TEXT, stamp BLOB, n INTEGER);
"""
# While a document is being moved it has two rows, and a chunk that agrees with either is stamped.
_BY_DOCUMENT = """
SELECT id, max(has_document), max(sealed), sum(n), sum(stamped), sum(unstamped) FROM (
    SELECT id, 1 AS has_document, sealed, 0 AS n, 0 AS stamped, 0 AS unstamped FROM documents
    UNION ALL
    SELECT id, 0, 0, n, n * EXISTS (SELECT 1 FROM documents d WHERE d.id = c.id AND d.stamp = c.stamp),
           n * (stamp IS NULL)
    FROM chunks c
) GROUP BY id
"""
_UNMATCHED = """
SELECT id FROM chunks WHERE id IS NOT NULL AND id NOT IN (SELECT id FROM documents)
UNION
SELECT id FROM documents WHERE extracted AND id NOT IN (SELECT id FROM chunks WHERE id IS NOT NULL)
"""


class ChunkCounts:
    def __init__(self, fields: ParentFields) -> None:
        self._fields = fields
        self._database = sqlite3.connect("")  # a temporary file, which SQLite deletes itself
        self._database.executescript(_TABLES)

    def close(self) -> None:
        self._database.close()

    def add_document(self, row: Row, cells: Row) -> None:
        entry = cells["id"], self._stamp(row), cells["visibility"] == "sealed", cells.get("is_extracted")
        self._database.execute("INSERT INTO documents VALUES (?, ?, ?, ?)", entry)

    def forget_documents(self, ids: Iterable[str]) -> None:
        self._database.executemany("DELETE FROM documents WHERE id = ?", ((id,) for id in ids))

    def unmatched(self) -> list[str]:
        """Return the ids that have chunks and no document, or an extracted document and no chunks."""
        return [id for (id,) in self._database.execute(_UNMATCHED)]

    def add_chunks(self, chunks: list[Row]) -> None:
        groups = Counter(
            (_document_id(chunk), None if self._fields.is_behind(chunk) else self._stamp(chunk)) for chunk in chunks
        )
        self._database.executemany("INSERT INTO chunks VALUES (?, ?, ?)", [(*key, n) for key, n in groups.items()])

    def totals(self) -> tuple[int, int]:
        """Return the number of all chunks, and of the chunks of sealed documents."""
        query = "SELECT total(n), total(n * (id IN (SELECT id FROM documents WHERE sealed))) FROM chunks"
        chunks, sealed = self._database.execute(query).fetchone()
        return int(chunks), int(sealed)

    def records(self, *, counted: bool) -> Iterator[Row]:
        """Yield a row for each document id, including the ids that only chunks refer to."""
        for id, has_document, sealed, chunks, stamped, unstamped in self._database.execute(_BY_DOCUMENT):
            cells = {"document_id": id, "has_document": bool(has_document)}
            if counted and not sealed:
                cells["chunks"] = chunks
                if has_document:
                    cells |= {"stamped": stamped, "outdated": chunks - stamped - unstamped, "unstamped": unstamped}
            yield cells

    def _stamp(self, row: Row) -> bytes:
        return hashlib.blake2b(ascii(self._fields.of(row)).encode(), digest_size=8).digest()


def _document_id(chunk: Row) -> str | None:
    id = chunk.get("documentId")
    return encodable(id) if isinstance(id, str) else None
