"""journal.sqlite: each row before and after a write, on disk before the write is sent, and then what became of it."""

from __future__ import annotations

import itertools
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from ops.engine import notes
from ops.errors import Failed
from ops.model.changes import Action, Change, Note
from ops.model.deletion import with_text_reclaimed
from ops.model.recovery import Addition
from ops.model.repairs import Work, key_of
from ops.model.rows import Row, partition_of
from ops.runs.run import Run
from ops.runs.store import create_store, dump, load, open_store, pack, partition_text, unpack, version_of

FORMAT = 2  # format 1 has only the table of entries, without their purpose
FILE = "journal.sqlite"
_SCHEMA = f"""
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, container TEXT, id TEXT, partition TEXT, before BLOB, after BLOB, chunks BLOB,
    landed INTEGER NOT NULL DEFAULT 0, purpose TEXT
);
CREATE INDEX by_row ON entries (container, id);
CREATE TABLE fates (number INTEGER PRIMARY KEY, fate TEXT);
CREATE TABLE work (name TEXT, id TEXT, detail TEXT, is_done INTEGER, PRIMARY KEY (name, id, detail));
CREATE TABLE tallies (name TEXT PRIMARY KEY, count INTEGER);
{notes.SCHEMA}
"""
_INSERT = "INSERT INTO entries (container, id, partition, before, after, chunks, purpose) VALUES (?, ?, ?, ?, ?, ?, ?)"
_ADDED = "added chunks"  # in the place of a container. Like an index's, this name has a space in it

Purpose = Action | Literal["move cancelled", "delete mark", "text saved", "text claimed", "index row deleted"]
Fate = Literal[
    "landed",
    "not written",  # it met a conflict, was rejected, or was never sent
    "already gone",  # another writer had removed the old copy of a move
    "withdrawn",  # the new copy of a move, or a document's new text, landed, and we removed it again
]
_TOOK_EFFECT: tuple[Fate, ...] = ("landed", "already gone", "withdrawn")
Tally = Literal[
    "texts_put_back",
    "chunks_put_back",
    "texts_removed",
    "chunks_removed",
    "index_rows_put_back",
    "index_rows_narrowed",
    "index_rows_cleared",
    "chunks_aligned",
    "repairs",
    "follow_ups",
]


@dataclass(frozen=True)
class Entry:
    """One write to one copy of a row. A move has two entries."""

    partition: str
    before: Row | None
    after: Row | None
    landed: bool
    purpose: Purpose | None = None
    fate: Fate | None = None  # None until Cosmos answers, and for good if it never does

    @property
    def is_in_doubt(self) -> bool:
        """Whether the write may or may not have landed. A journal of format 1 doesn't say."""
        return self.fate is None and self.purpose not in (None, "text saved")


class EntryNumbers(NamedTuple):
    """The entries of one change."""

    row: int | None
    old_copy: int | None


class Journal:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._has_fates = version_of(connection) > 1
        # These wait in memory while the disk is full, so that the run's own account is whole all the same.
        self._unsaved_fates: dict[int, Fate] = {}
        self._unsaved_notes: list[Note] = []
        self._unsaved_work: dict[tuple[str, str, str], bool] = {}
        self.tallies: Counter[Tally] = Counter(
            dict(self._db.execute("SELECT * FROM tallies") if self._has_fates else ())
        )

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

    # Writing

    def record(
        self, changes: Iterable[Change], purpose: Purpose | None = None, chunks: Sequence[Row] = ()
    ) -> list[EntryNumbers]:
        """Put these changes on disk, or raise. `chunks` are the text of a document that is about to be deleted."""
        text = dump(chunks) if chunks else None
        with self._transaction():
            return [self._insert_change(change, purpose, text) for change in changes]

    def record_index_deletes(self, container: str, rows: Iterable[Row]) -> None:
        """Put on disk whole rows of the container's index, before they are deleted there."""
        with self._transaction():
            for row in rows:
                self._insert(_index_name(container), row["id"], "", pack(row), None, None, "index row deleted")

    def record_additions(self, additions: Iterable[Addition]) -> list[int]:
        """Put on disk which chunks are about to be created, and return each addition's entry."""
        with self._transaction():
            return [
                self._insert(_ADDED, each.row["id"], "", pack(each.row), dump(_without_row(each)), None, "created")
                for each in additions
            ]

    def settle(self, fates: Mapping[int, Fate]) -> None:
        """Record what became of these entries. This never raises."""
        self._unsaved_fates |= fates
        self.save()

    @contextmanager
    def doing(self, work: Collection[Work]) -> Iterator[None]:
        """Record that the run has begun this work, and then that it has ended it, unless the block raises."""
        self._record_work(work, is_done=False)
        yield
        self._record_work(work, is_done=True)

    def _record_work(self, work: Collection[Work], *, is_done: bool) -> None:
        self._unsaved_work |= dict.fromkeys(map(key_of, work), is_done)
        if work:
            self.save()

    def note(self, note: Note) -> None:
        """Record why a planned change wasn't made. It reaches the disk with the next write."""
        self._unsaved_notes.append(note)

    def save(self) -> None:
        """Put the fates, notes and tallies on disk, if there is room."""
        with suppress(Failed), self._transaction():
            pass

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        landed = [(number,) for number, fate in self._unsaved_fates.items() if fate in _TOOK_EFFECT]
        try:
            with self._db:
                self._db.executemany("UPDATE entries SET landed = 1 WHERE number = ?", landed)
                self._db.executemany("REPLACE INTO fates VALUES (?, ?)", self._unsaved_fates.items())
                self._db.executemany("REPLACE INTO tallies VALUES (?, ?)", self.tallies.items())
                work = [(*key, is_done) for key, is_done in self._unsaved_work.items()]
                self._db.executemany("REPLACE INTO work VALUES (?, ?, ?, ?)", work)
                for note in self._unsaved_notes:
                    notes.insert(self._db, note)
                yield
        except sqlite3.OperationalError as error:
            raise Failed(
                f"{FILE} couldn't be written ({error}), so the disk may be full. "
                "No write was sent that isn't in it. Free some space, and run again."
            ) from error
        self._unsaved_fates.clear()
        self._unsaved_notes.clear()
        self._unsaved_work.clear()

    def _insert_change(self, change: Change, purpose: Purpose | None, text: bytes | None) -> EntryNumbers:
        purpose = purpose or ("move cancelled" if change.cancels_a_move else change.action)

        def insert(before: Row | None, after: Row | None) -> int:
            partition = partition_text(partition_of(change.container, after or before or {}))
            return self._insert(change.container, change.id, partition, pack(before), pack(after), text, purpose)

        writes_the_row = change.fields or not change.cancels_a_move
        return EntryNumbers(
            row=insert(change.existing, change.desired) if writes_the_row else None,
            old_copy=insert(change.source, None) if change.source else None,
        )

    def _insert(self, *values: object) -> int:
        return self._db.execute(_INSERT, values).lastrowid or 0

    # Reading

    def containers(self) -> list[str]:
        """Return the Cosmos containers that the run wrote to, in the order in which it began on them."""
        query = "SELECT container FROM entries WHERE container NOT LIKE '% %' GROUP BY 1 ORDER BY min(number)"
        return [name for (name,) in self._db.execute(query)]

    def histories(self, container: str) -> Iterator[tuple[str, list[Entry]]]:
        """Yield each id with its entries, oldest first."""
        return self._grouped("container = ?", container)

    def history(self, container: str, id: str) -> list[Entry]:
        return dict(self._grouped("container = ? AND id = ?", container, id)).get(id, [])

    def count(self, container: str) -> int:
        return self._count("container = ?", container)

    def has_done(self, work: Work) -> bool | None:
        """Say whether the run ended this work, or return None if it never began it."""
        query = "SELECT is_done FROM work WHERE name = ? AND id = ? AND detail = ?"
        saved = self._db.execute(query, key_of(work)).fetchone()
        return self._unsaved_work.get(key_of(work), saved and bool(saved[0]))

    def notes(self) -> Iterator[Note]:
        yield from notes.read(self._db)
        yield from self._unsaved_notes

    def additions(self) -> Iterator[tuple[Addition, Fate | None]]:
        """Yield the chunks that the run set out to add to each document, with what became of them."""
        for _, [entry] in self.histories(_ADDED):
            yield Addition(entry.before or {}, **entry.after or {}), entry.fate

    def deleted_index_rows(self, container: str) -> Iterator[Row]:
        return (entries[0].before or {} for _, entries in self.histories(_index_name(container)))

    def has_deleted_index_row(self, container: str, id: str) -> bool:
        return self._count("container = ? AND id = ?", _index_name(container), id) > 0

    def count_chunks_of(self, document_id: str) -> int:
        """Count the document's chunks that were written one by one, as a rule or a verify does."""
        return self._count("container = 'chunks' AND partition = ? AND landed", partition_text(document_id))

    def count_chunks_added_to(self, document_id: str) -> tuple[int, bool]:
        """Count the chunks that a recovery gave the document, and say whether a write of them is in doubt."""
        added = [entry for entry in self.history(_ADDED, document_id) if entry.landed or entry.is_in_doubt]
        return sum(len((entry.after or {})["digests"]) for entry in added), not all(entry.landed for entry in added)

    def count_indexed_chunks_of(self, document_id: str) -> int:
        """Count the document's rows that were deleted from the chunks index."""
        of_the_document = "json_extract(CAST(before AS TEXT), '$.documentId') = ?"
        return self._count(f"container = ? AND {of_the_document}", _index_name("chunks"), document_id)

    def deleted_text(self, id: str) -> tuple[Row, list[Row]] | None:
        """Return a document and its chunks as they were when the run began to delete them, if it had any."""
        query = """
            SELECT before, chunks FROM entries WHERE container = 'documents' AND id = ? AND chunks IS NOT NULL
            ORDER BY number
        """
        found = self._db.execute(query, (id,)).fetchone()
        if not found:
            return None
        row, chunks = map(load, found)
        return with_text_reclaimed(row, len(chunks)), chunks  # an earlier run's delete mark may have reset its state

    def ids_with_text(self) -> list[str]:
        return [id for (id,) in self._db.execute("SELECT DISTINCT id FROM entries WHERE chunks IS NOT NULL")]

    def ids_given_text_back(self) -> set[str]:
        """Return the documents whose text the run put back, and didn't then delete."""
        query = """
            SELECT id FROM entries WHERE container = 'documents' GROUP BY id
            HAVING max(number * (purpose IS 'text claimed' AND landed)) > max(number * (chunks IS NOT NULL))
        """
        return {id for (id,) in self._db.execute(query)} if self._has_fates else set()

    def deleted_index_keys(self, container: str) -> set[str]:
        query = "SELECT id FROM entries WHERE container = ?"
        return {id for (id,) in self._db.execute(query, (_index_name(container),))}

    def _count(self, where: str, *values: str) -> int:
        return int(self._db.execute(f"SELECT count(DISTINCT id) FROM entries WHERE {where}", values).fetchone()[0])

    def _grouped(self, where: str, *values: str) -> Iterator[tuple[str, list[Entry]]]:
        source = (
            "purpose, fate FROM entries LEFT JOIN fates USING (number)"
            if self._has_fates
            else "NULL, NULL FROM entries"
        )
        query = f"SELECT id, number, partition, before, after, landed, {source} WHERE {where} ORDER BY id, number"
        rows = self._db.execute(query, values)
        for id, of_one_id in itertools.groupby(rows, key=lambda row: row[0]):
            entries = []
            for _, number, partition, before, after, landed, purpose, saved_fate in of_one_id:
                fate = self._unsaved_fates.get(number, saved_fate)
                has_landed = bool(landed) or fate in _TOOK_EFFECT
                entries.append(Entry(partition, unpack(before), unpack(after), has_landed, purpose, fate))
            yield id, entries


def _without_row(addition: Addition) -> Row:
    return {"digests": addition.digests, "indexed": addition.indexed}


def _index_name(container: str) -> str:
    """Return the name under which the journal keeps the rows of a container's index."""
    return f"{container} index"
