"""Everything durable, in one SQLite file that several processes may serve at once."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from filelock import FileLock

from ops.model.rows import Row
from ops.sandbox.cosmos.containers import Container
from ops.sandbox.cosmos.errors import CosmosError

FORMAT = 1

_CATALOGUE = f"""
BEGIN;
CREATE TABLE databases (name TEXT PRIMARY KEY);
CREATE TABLE containers (
    number INTEGER PRIMARY KEY AUTOINCREMENT, database TEXT, name TEXT, definition BLOB, UNIQUE (database, name)
);
CREATE TABLE clock (ahead REAL);
INSERT INTO clock VALUES (0);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# seq is the order of creation. An update keeps it, which is what keeps a continuation stable.
_ITEMS = (
    "CREATE TABLE {0} (seq INTEGER PRIMARY KEY, id TEXT, key TEXT, ts INTEGER, body BLOB)",
    "CREATE UNIQUE INDEX {0}_id ON {0} (id, key)",
    "CREATE INDEX {0}_key ON {0} (key)",
    "CREATE INDEX {0}_ts ON {0} (ts)",
)


class Item(NamedTuple):
    id: str
    key: str
    ts: int
    body: bytes


Address = tuple[str, str]  # a row's id and its partition key


class Version(NamedTuple):
    """What was at an address at one time: the table's columns, or None if there was no row."""

    address: Address
    columns: tuple[Any, ...] | None


@lru_cache(maxsize=256)
def _container(database: str, number: int, definition: bytes) -> Container:
    return Container(number, database, orjson.loads(definition))


class Store:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.before_change: Callable[[Container, Sequence[Address]], None] = lambda container, addresses: None
        self.lock = threading.RLock()
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        with FileLock(f"{path}.lock"):  # SQLite doesn't wait its turn to switch a new file to WAL
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000")
            [(found,)] = self.execute("PRAGMA user_version")
            if not found:
                self._db.executescript(_CATALOGUE)
        if found not in (0, FORMAT):
            self.close()
            raise ValueError(f"{path} is in format {found}, and this sandbox reads format {FORMAT}. Use a new folder.")

    def close(self) -> None:
        with self.lock:
            self._db.close()

    def execute(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self.lock:
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Shuts out every other writer, in any process. An exception undoes it all."""
        with self.lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def seconds_ahead(self) -> float:
        return float(self.execute("SELECT ahead FROM clock")[0][0])

    def advance(self, seconds: float) -> None:
        self.execute("UPDATE clock SET ahead = ahead + ?", [seconds])

    def create_database(self, name: str) -> bool:
        return bool(self.execute("INSERT OR IGNORE INTO databases VALUES (?) RETURNING name", [name]))

    def require_database(self, name: str) -> None:
        if not self.execute("SELECT 1 FROM databases WHERE name = ?", [name]):
            raise CosmosError(404, f"There is no database {name!r}.")

    def delete_database(self, name: str) -> None:
        with self.transaction():
            self.require_database(name)
            for container in self.container_names(name):
                self._drop(self.container(name, container))
            self.execute("DELETE FROM databases WHERE name = ?", [name])

    def create_container(self, database: str, definition: Row) -> bool:
        with self.transaction():
            self.require_database(database)
            if definition["id"] in self.container_names(database):
                return False
            values = [database, definition["id"], orjson.dumps(definition)]
            self.execute("INSERT INTO containers VALUES (NULL, ?, ?, ?)", values)
            for statement in _ITEMS:
                self.execute(statement.format(self.container(database, definition["id"]).table))
            return True

    def delete_container(self, database: str, name: str) -> None:
        with self.transaction():
            self._drop(self.container(database, name))

    def _drop(self, container: Container) -> None:
        self.execute(f"DROP TABLE {container.table}")
        self.execute("DELETE FROM containers WHERE number = ?", [container.number])

    def container_names(self, database: str) -> list[str]:
        return [
            name for (name,) in self.execute("SELECT name FROM containers WHERE database = ? ORDER BY 1", [database])
        ]

    def container(self, database: str, name: str) -> Container:
        found = self.execute(
            "SELECT number, definition FROM containers WHERE database = ? AND name = ?", [database, name]
        )
        if not found:
            raise CosmosError(404, f"There is no container {name!r} in the database {database!r}.", substatus=1003)
        return _container(database, *found[0])

    def read(self, container: Container, id: str, key: str) -> bytes | None:
        found = self.execute(f"SELECT body FROM {container.table} WHERE id = ? AND key = ?", [id, key])
        return found[0][0] if found else None

    def read_all(self, container: Container) -> list[bytes]:
        return [body for (body,) in self.execute(f"SELECT body FROM {container.table} ORDER BY id, key")]

    def write(self, container: Container, items: Sequence[Item]) -> None:
        with self.lock:
            self.before_change(container, [(item.id, item.key) for item in items])
            self._db.executemany(
                f"INSERT INTO {container.table} (id, key, ts, body) VALUES (?, ?, ?, ?)"
                " ON CONFLICT (id, key) DO UPDATE SET ts = excluded.ts, body = excluded.body",
                items,
            )

    def delete(self, container: Container, id: str, key: str) -> None:
        with self.lock:
            self.before_change(container, [(id, key)])
            self._remove(container, (id, key))

    def version(self, container: Container, address: Address) -> Version:
        found = self.execute(f"SELECT * FROM {container.table} WHERE id = ? AND key = ?", address)
        return Version(address, found[0] if found else None)

    @contextmanager
    def rewound(self, container: Container, versions: Iterable[Version]) -> Iterator[None]:
        """Within this, and for this thread alone, these versions are put back in turn."""
        with self.transaction():
            for address, columns in versions:
                self._remove(container, address)
                if columns:
                    self.execute(f"INSERT OR REPLACE INTO {container.table} VALUES (?, ?, ?, ?, ?)", columns)
            yield
            self._db.rollback()

    def _remove(self, container: Container, address: Address) -> None:
        self.execute(f"DELETE FROM {container.table} WHERE id = ? AND key = ?", address)
