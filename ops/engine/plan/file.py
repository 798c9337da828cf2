"""plan.sqlite: all the work that a run means to do, and a note on each row that it leaves."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Self

from ops.engine import notes
from ops.model.changes import Change, Note, NoteKind
from ops.model.repairs import PutBack, Repair, RepairKind, Work, key_of
from ops.model.rows import Partition, Row
from ops.runs.run import Run
from ops.runs.store import create_store, dump, load, open_store, pack, partition_text, unpack, version_of

FORMAT = 2  # format 1 has no put-backs and no notes
FILE = "plan.sqlite"
DIGEST_LENGTH = 12
_SCHEMA = f"""
CREATE TABLE changes (
    container TEXT, id TEXT, partition TEXT, action TEXT, narrows INTEGER, existing BLOB, desired BLOB, source BLOB,
    PRIMARY KEY (container, id, partition)
);
CREATE INDEX in_order ON changes (container, action = 'deleted', narrows DESC, partition);
{notes.SCHEMA}
"""
_INSERT = "REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)"


class Plan:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @classmethod
    def begin(cls, run: Run) -> Self:
        connection = create_store(run.folder.path / FILE, _SCHEMA, FORMAT, durable=False)
        return run.resources.enter_context(closing(cls(connection)))

    @classmethod
    def temporary(cls, run: Run) -> Self:
        """Begin a plan that is never applied. SQLite removes its file when the run ends."""
        return run.resources.enter_context(closing(cls(create_store("", _SCHEMA, FORMAT, durable=False))))

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / FILE).is_file()

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(open_store(folder / FILE, FORMAT))

    def close(self) -> None:
        self._db.close()

    # Writing

    def add(self, change: Change) -> None:
        key = change.container, change.id, partition_text(change.partition)
        rows = pack(change.existing), pack(change.desired), pack(change.source)
        # A repeated key fails a gate, so it doesn't matter which of the two is kept.
        self._db.execute(_INSERT, (*key, change.action, change.narrows, *rows))

    def add_work(self, work: Work) -> None:
        if isinstance(work, Repair):
            self._db.execute(_INSERT, (*_key(work), "repair", 0, None, None, None))
        else:
            claim = (pack(work.claim.existing), pack(work.claim.desired)) if work.claim else (None, None)
            self._db.execute(_INSERT, (*_key(work), "put back", 0, *claim, dump({"chunks": work.chunks})))

    def add_note(self, note: Note) -> None:
        notes.insert(self._db, note)

    def drop_repairs(self, kind: RepairKind, container: str) -> None:
        self._db.execute("DELETE FROM changes WHERE container = ?", (f"{kind} {container}",))

    def commit(self) -> None:
        self._db.commit()

    # Reading

    def digest(self) -> str:
        """Return a short hash of exactly this work."""
        digest = hashlib.sha256()
        query = "SELECT container, id, partition, existing, desired, source FROM changes ORDER BY 1, 2, 3"
        for cells in self._db.execute(query):
            digest.update(b"\0".join(cell.encode() if isinstance(cell, str) else cell or b"" for cell in cells) + b"\n")
        return digest.hexdigest()[:DIGEST_LENGTH]

    def changes(self) -> Iterator[Change]:
        """Yield every change of a row, in the order in which they were planned."""
        return self._select("action NOT IN ('repair', 'put back') ORDER BY rowid")

    def writes(self, container: str) -> Iterator[Change]:
        """Yield the creates, updates and moves. Narrowings come first, since each is a leak until it lands."""
        return self._select("container = ? AND (action = 'deleted') = 0 ORDER BY narrows DESC, partition", container)

    def rewrites(self, container: str) -> Iterator[Change]:
        """Yield the updates and moves."""
        return self._select("container = ? AND action IN ('updated', 'moved')", container)

    def deletes(self, container: str) -> Iterator[Change]:
        return self._select("container = ? AND (action = 'deleted') = 1", container)

    def find(self, container: str, id: str, partition: Partition) -> Change | None:
        found = self._select("container = ? AND id = ? AND partition = ?", container, id, partition_text(partition))
        return next(found, None)

    def of_row(self, container: str, id: str) -> list[Change]:
        """Return the changes of one id, in any partition."""
        return list(self._select("container = ? AND id = ?", container, id))

    def takes_away(self, document: Row) -> bool:
        """Say whether the plan deletes the document, or moves it to another project."""
        changes = self.of_row("documents", document["id"])
        return any(each.desired is None or each.partition != document["projectId"] for each in changes)

    def includes(self, work: Work) -> bool:
        if isinstance(work, PutBack) and version_of(self._db) == 1:
            return True  # its report showed the put-backs, but the file didn't hold them
        return self._count("container = ? AND id = ? AND partition = ?", *_key(work)) > 0

    def repairs(self, kind: RepairKind, container: str) -> Iterator[Repair]:
        found = self._db.execute("SELECT id, partition FROM changes WHERE container = ?", (f"{kind} {container}",))
        return (Repair(kind, container, id, load(chunk_id)) for id, chunk_id in found)

    def put_backs(self) -> Iterator[PutBack]:
        query = "SELECT container, id, partition, existing, desired, source FROM changes WHERE action = 'put back'"
        for name, id, fingerprint, existing, desired, details in self._db.execute(f"{query} ORDER BY rowid"):
            kind, container = name.rsplit(" ", 1)
            claim = Change(container, load(existing), load(desired)) if desired else None
            yield PutBack(kind, container, id, load(details)["chunks"], claim, load(fingerprint))

    def work(self) -> Iterator[Work]:
        yield from self.put_backs()
        for name, id, chunk_id in self._db.execute(
            "SELECT container, id, partition FROM changes WHERE action = 'repair'"
        ):
            kind, container = name.rsplit(" ", 1)
            yield Repair(kind, container, id, load(chunk_id))

    def notes(self) -> Iterator[Note]:
        return notes.read(self._db)

    def partitions(self, container: str) -> list[str]:
        """Return the partition keys, where they are text, of the container's changed rows."""
        found = self._db.execute("SELECT DISTINCT partition FROM changes WHERE container = ?", (container,))
        return [key for (text,) in found if text and isinstance(key := load(text), str)]

    def ids_and_parents(self) -> set[object]:
        """Return the ids of the changed rows, with the partitions that they are in or leave."""
        found: set[object] = set()
        for id, partition, source in self._db.execute("SELECT id, partition, source FROM changes"):
            found |= {id, partition and load(partition), source and load(source).get("projectId")}
        return found

    def size(self) -> int:
        """Count the changes, repairs and put-backs."""
        return self._count("true")

    def count(self, container: str, *, deletes: bool = False) -> int:
        return self._count("container = ? AND (action = 'deleted') = ?", container, deletes)

    def count_repairs(self) -> int:
        return self._count("action = 'repair'")

    def count_notes(self, kind: NoteKind) -> int:
        return int(self._db.execute("SELECT count(*) FROM notes WHERE kind = ?", (kind,)).fetchone()[0])

    def _count(self, where: str, *values: object) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM changes WHERE {where}", values).fetchone()[0])

    def _select(self, where: str, *values: str) -> Iterator[Change]:
        query = f"SELECT container, existing, desired, source FROM changes WHERE {where}"
        return (Change(container, *map(unpack, rows)) for container, *rows in self._db.execute(query, values))


def _key(work: Work) -> tuple[str, str, str]:
    """Return the work's key in the table. No container has such a name, so it is never taken for a change."""
    name, id, detail = key_of(work)
    return name, id, partition_text(detail)
