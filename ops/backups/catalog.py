"""A backup's catalog: for each document, which file has its text, and what its row said of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from typing import Self

from ops.model.restrictions import Restriction
from ops.model.rows import Row
from ops.runs.store import create_store, dump, load


@dataclass(frozen=True)
class Entry:
    id: str
    project_id: str | None = None
    file: str | None = None  # the file that has its chunks, if any are saved
    saved: int = 0  # how many
    is_whole: bool = False  # whether they are all of one extraction
    fields: Row = field(default_factory=dict)  # the row's extraction fields and s3Key, when DEMI last had those chunks
    restrictions: tuple[Restriction, ...] = ()
    in_demi: int = 0  # how many chunks DEMI had at this backup
    is_unsaved: bool = False  # whether the backup lacks a whole text for those

    def without_text(self) -> Entry:
        return Entry(self.id, self.project_id, restrictions=self.restrictions, in_demi=self.in_demi)

    def as_record(self) -> Row:
        """Return the entry as a row of the documents file."""
        return {
            "id": self.id,
            "projectId": self.project_id,
            "file": self.file,
            "chunks": self.saved,
            "whole": self.is_whole,
            "fields": dump(self.fields).decode(),
            "restrictions": dump([asdict(each) for each in self.restrictions]).decode(),
            "stored": self.in_demi,
            "unsaved": self.is_unsaved,
        }

    @classmethod
    def of(cls, record: Row) -> Self:
        return cls(
            id=record["id"],
            project_id=record["projectId"],
            file=record["file"],
            saved=record["chunks"],
            is_whole=record["whole"],
            fields=load(record["fields"]),
            restrictions=tuple(Restriction(**each) for each in load(record["restrictions"])),
            in_demi=record["stored"],
            is_unsaved=record["unsaved"],
        )


class Catalog:
    """Entries by id, in a temporary file, which keeps memory flat."""

    def __init__(self, resources: ExitStack, entries: Iterable[Entry] = ()) -> None:
        schema = "CREATE TABLE entries (id TEXT PRIMARY KEY, in_demi INTEGER, record BLOB) WITHOUT ROWID"
        self._db = resources.enter_context(closing(create_store("", schema, 1, durable=False)))
        self.put(entries)

    def put(self, entries: Iterable[Entry]) -> None:
        values = ((each.id, each.in_demi, dump(each.as_record())) for each in entries)
        self._db.executemany("REPLACE INTO entries VALUES (?, ?, ?)", values)

    def in_demi(self) -> int:
        """Return how many chunks DEMI had of all these documents."""
        return int(self._db.execute("SELECT total(in_demi) FROM entries").fetchone()[0])

    def get(self, id: str) -> Entry:
        """Return a document's entry, which is an empty one if the catalog has none."""
        found = self._db.execute("SELECT record FROM entries WHERE id = ?", (id,)).fetchone()
        return Entry.of(load(found[0])) if found else Entry(id)

    def __iter__(self) -> Iterator[Entry]:
        return (Entry.of(load(record)) for (record,) in self._db.execute("SELECT record FROM entries ORDER BY id"))
