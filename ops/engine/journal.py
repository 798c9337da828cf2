"""journal.sqlite: each row as it was and as it was about to become, on disk before the write is sent."""

from __future__ import annotations

import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ops.errors import Failed
from ops.model.changes import Change
from ops.model.deletion import with_text_reclaimed
from ops.model.rows import Row, partition_of
from ops.runs.run import Run
from ops.runs.store import create_store, dump, load, open_store, pack, partition_text, unpack

FORMAT = 1
FILE = "journal.sqlite"
INDEXES = {name: f"{name} index" for name in ("projects", "documents", "chunks")}  # in the place of a container
_SCHEMA = """
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, container TEXT, id TEXT, partition TEXT, before BLOB, after BLOB, chunks BLOB,
    landed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX by_row ON entries (container, id)
"""
_INSERT = "INSERT INTO entries (container, id, partition, before, after, chunks) VALUES (?, ?, ?, ?, ?, ?)"
_MARK_LANDED = """
UPDATE entries SET landed = 1
WHERE number = (SELECT max(number) FROM entries WHERE container = ? AND id = ? AND partition = ?)
"""


@dataclass(frozen=True)
class Entry:
    """One attempt on one copy of a row. A move has two. A kill can leave `landed` false for a write that landed."""

    partition: str
    before: Row | None
    after: Row | None
    landed: bool


class Journal:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._landed: list[tuple[str, str, str]] = []

    @classmethod
    def begin(cls, run: Run) -> Self:
        # Made under another name, so that a kill never leaves a journal that can't be opened.
        draft, path = run.folder.path / f".{FILE}", run.folder.path / FILE
        create_store(draft, _SCHEMA, FORMAT, durable=True).close()
        draft.replace(path)
        return run.resources.enter_context(closing(cls.open(run.folder.path)))

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / FILE).is_file()

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(open_store(folder / FILE, FORMAT))

    def close(self) -> None:
        self._db.close()

    def record(self, changes: Iterable[Change], chunks: Sequence[Row] = ()) -> None:
        """`chunks` are those that go with a deleted document."""
        saved = dump(chunks) if chunks else None
        entries = [
            (*key, pack(before), pack(after), saved) for change in changes for key, before, after in _copies(change)
        ]
        self._insert(entries)

    def _insert(self, entries: Sequence[tuple[object, ...]]) -> None:
        try:
            with self._db:
                self._db.executemany(_MARK_LANDED, self._landed)
                self._db.executemany(_INSERT, entries)
        except sqlite3.OperationalError as error:
            raise Failed(
                f"{FILE} couldn't be written ({error}), so the disk may be full. "
                "No write was sent that isn't in it. Free some space, and run again."
            ) from error
        self._landed.clear()

    def record_index_deletes(self, container: str, rows: Iterable[Row]) -> None:
        """Whole rows of the container's index. Those of chunks may be the last copy of their text."""
        self._insert([(INDEXES[container], row["id"], "", pack(row), None, None) for row in rows])

    def mark_landed(self, container: str, copy: Row) -> None:
        """Written with the next record, so that it can't fail. The marks are whole only in a run that passed."""
        self._landed.append((container, copy["id"], partition_text(partition_of(container, copy))))

    def commit(self) -> None:
        self.record(())

    def histories(self, container: str) -> Iterator[tuple[str, list[Entry]]]:
        """Each id with its entries, oldest first."""
        return self._grouped("container = ?", container)

    def history(self, container: str, id: str) -> list[Entry]:
        return dict(self._grouped("container = ? AND id = ?", container, id)).get(id, [])

    def containers(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT DISTINCT container FROM entries")]

    def count(self, container: str) -> int:
        query = "SELECT count(DISTINCT id) FROM entries WHERE container = ?"
        return int(self._db.execute(query, (container,)).fetchone()[0])

    def count_chunks_of(self, document_id: str) -> int:
        """The chunks that were written one by one, as a rule or a verify does."""
        query = "SELECT count(DISTINCT id) FROM entries WHERE container = 'chunks' AND partition = ? AND landed"
        return int(self._db.execute(query, (partition_text(document_id),)).fetchone()[0])

    def count_indexed_chunks_of(self, document_id: str) -> int:
        """The rows of the chunks index that were deleted."""
        query = """
            SELECT count(*) FROM entries WHERE container = ? AND json_extract(CAST(before AS TEXT), '$.documentId') = ?
        """
        return int(self._db.execute(query, (INDEXES["chunks"], document_id)).fetchone()[0])

    def deleted_text(self, id: str) -> tuple[Row, list[Row]] | None:
        """The document and its chunks as they were when the run set out to delete them, if it had any."""
        query = """
            SELECT before, chunks FROM entries WHERE container = 'documents' AND id = ? AND chunks IS NOT NULL
            ORDER BY number
        """
        found = self._db.execute(query, (id,)).fetchone()
        if not found:
            return None
        row, chunks = map(load, found)
        return with_text_reclaimed(row, len(chunks)), chunks  # an earlier run may have marked it

    def ids_with_text(self) -> list[str]:
        return [id for (id,) in self._db.execute("SELECT DISTINCT id FROM entries WHERE chunks IS NOT NULL")]

    def _grouped(self, where: str, *values: str) -> Iterator[tuple[str, list[Entry]]]:
        query = f"SELECT id, partition, before, after, landed FROM entries WHERE {where} ORDER BY id, number"
        for id, rows in itertools.groupby(self._db.execute(query, values), key=lambda row: row[0]):
            yield (
                id,
                [Entry(key, unpack(before), unpack(after), bool(landed)) for _, key, before, after, landed in rows],
            )


def _copies(change: Change) -> Iterator[tuple[tuple[str, str, str], Row | None, Row | None]]:
    if change.fields or not change.cancels_a_move:
        yield (change.container, change.id, partition_text(change.partition)), change.existing, change.desired
    if change.source is not None:
        left = partition_text(partition_of(change.container, change.source))
        yield (change.container, change.id, left), change.source, None
