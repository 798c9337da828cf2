"""plan.sqlite: every change that a run means to make, with the row before and after."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Self

from ops.model.changes import Change
from ops.model.repairs import Repair, RepairKind
from ops.model.rows import Partition, Row
from ops.runs.run import Run
from ops.runs.store import create_store, load, open_store, pack, partition_text, unpack

FORMAT = 1
FILE = "plan.sqlite"
DIGEST_LENGTH = 12
_SCHEMA = """
CREATE TABLE changes (
    container TEXT, id TEXT, partition TEXT, action TEXT, narrows INTEGER, existing BLOB, desired BLOB, source BLOB,
    PRIMARY KEY (container, id, partition)
);
CREATE INDEX in_order ON changes (container, action = 'deleted', narrows DESC, partition)
"""


class Plan:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @classmethod
    def begin(cls, run: Run) -> Self:
        connection = create_store(run.folder.path / FILE, _SCHEMA, FORMAT, durable=False)
        return run.resources.enter_context(closing(cls(connection)))

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(open_store(folder / FILE, FORMAT))

    def finish(self) -> str:
        """Put the whole plan on disk, and return its digest."""
        self._db.commit()
        return self.digest()

    def digest(self) -> str:
        """A short name for exactly these changes."""
        digest = hashlib.sha256()
        query = "SELECT container, id, partition, existing, desired, source FROM changes ORDER BY 1, 2, 3"
        for cells in self._db.execute(query):
            digest.update(b"\0".join(cell.encode() if isinstance(cell, str) else cell or b"" for cell in cells) + b"\n")
        return digest.hexdigest()[:DIGEST_LENGTH]

    def close(self) -> None:
        self._db.close()

    def add(self, change: Change) -> None:
        key = change.container, change.id, partition_text(change.partition)
        rows = pack(change.existing), pack(change.desired), pack(change.source)
        # A repeated key fails a gate, so it doesn't matter which of the two is kept.
        values = *key, change.action, change.narrows, *rows
        self._db.execute("REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)

    def add_repair(self, repair: Repair) -> None:
        self._db.execute("REPLACE INTO changes VALUES (?, ?, ?, 'repair', 0, NULL, NULL, NULL)", _key(repair))

    def has_repair(self, repair: Repair) -> bool:
        query = "SELECT 1 FROM changes WHERE container = ? AND id = ? AND partition = ?"
        return self._db.execute(query, _key(repair)).fetchone() is not None

    def repairs(self, kind: RepairKind, container: str) -> Iterator[Repair]:
        found = self._db.execute("SELECT id, partition FROM changes WHERE container = ?", (f"{kind} {container}",))
        return (Repair(kind, container, id, load(chunk_id)) for id, chunk_id in found)

    def count_repairs(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM changes WHERE action = 'repair'").fetchone()[0])

    def drop_repairs(self, kind: RepairKind, container: str) -> None:
        self._db.execute("DELETE FROM changes WHERE container = ?", (f"{kind} {container}",))

    def find(self, container: str, id: str, partition: Partition) -> Change | None:
        found = self._select("container = ? AND id = ? AND partition = ?", container, id, partition_text(partition))
        return next(found, None)

    def writes(self, container: str) -> Iterator[Change]:
        """Narrowings first, since each is a leak until it lands. Then by partition, which is what a batch shares."""
        return self._select("container = ? AND (action = 'deleted') = 0 ORDER BY narrows DESC, partition", container)

    def of_row(self, container: str, id: str) -> list[Change]:
        """In whichever partitions."""
        return list(self._select("container = ? AND id = ?", container, id))

    def takes_away(self, document: Row) -> bool:
        """Say whether the plan deletes the document, or moves it to another project."""
        changes = self.of_row("documents", document["id"])
        return any(each.desired is None or each.partition != document["projectId"] for each in changes)

    def rewrites(self, container: str) -> Iterator[Change]:
        """The updates and moves."""
        return self._select("container = ? AND action IN ('updated', 'moved')", container)

    def deletes(self, container: str) -> Iterator[Change]:
        return self._select("container = ? AND (action = 'deleted') = 1", container)

    def ids_and_parents(self) -> set[object]:
        """The ids of the changed rows, with the partitions that they are in, or leave."""
        found: set[object] = set()
        for id, partition, source in self._db.execute("SELECT id, partition, source FROM changes"):
            found |= {id, partition and load(partition), source and load(source).get("projectId")}
        return found

    def size(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM changes").fetchone()[0])

    def count(self, container: str, *, deletes: bool = False) -> int:
        query = "SELECT count(*) FROM changes WHERE container = ? AND (action = 'deleted') = ?"
        return int(self._db.execute(query, (container, deletes)).fetchone()[0])

    def _select(self, where: str, *values: str) -> Iterator[Change]:
        query = f"SELECT container, existing, desired, source FROM changes WHERE {where}"
        return (Change(container, *map(unpack, rows)) for container, *rows in self._db.execute(query, values))


def _key(repair: Repair) -> tuple[str, str, str]:
    """No container has such a name, so a repair is never taken for a change."""
    return f"{repair.kind} {repair.container}", repair.id, partition_text(repair.chunk_id)
