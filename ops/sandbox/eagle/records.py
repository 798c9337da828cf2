"""Eagle's database, and which of its records an anonymous caller gets."""

from __future__ import annotations

import sqlite3
import threading
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import orjson

from ops.model.rows import Row, timestamp

DATASETS = (
    "Project",
    "ProjectNotification",
    "Document",
    "RecentActivity",
    "CommentPeriod",
    "Comment",
    "Organization",
    "List",
)
Filters = Sequence[tuple[str, Sequence[str]]]
"""Each is a column, `id` or `project`, and the values that match. A comment's `project` is its period."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS records (
    position INTEGER PRIMARY KEY, dataset TEXT, id TEXT, project TEXT, public INTEGER, body BLOB, UNIQUE (dataset, id)
);
CREATE INDEX IF NOT EXISTS served ON records (dataset, id, public, project);
CREATE TABLE IF NOT EXISTS config (position INTEGER PRIMARY KEY, body BLOB);
"""
_UNDER_A_SERVED_PARENT = (
    "(project = 'None' OR project IN "
    "(SELECT id FROM records WHERE dataset IN ('Project', 'ProjectNotification') AND public))"
)
_PARENT_GATES: Mapping[str, str] = {
    **dict.fromkeys(("Document", "RecentActivity", "CommentPeriod"), _UNDER_A_SERVED_PARENT),
    "Comment": "project IN "
    f"(SELECT id FROM records WHERE dataset = 'CommentPeriod' AND public AND {_UNDER_A_SERVED_PARENT})",
}
_STATUS, _PUBLISH_DATE = (f"json_extract(CAST(body AS TEXT), '$.{name}')" for name in ("status", "publishDate"))
_IS_LIVE = f"({_STATUS} IS NULL OR {_STATUS} = 'published' AND coalesce({_PUBLISH_DATE}, '') <= ?)"


class Records:
    def __init__(self, path: Path) -> None:
        self.lock = threading.RLock()
        self._listings: dict[tuple[object, ...], Sequence[int]] = {}
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        with self.lock:
            self._db.close()

    def rows(self, dataset: str) -> Iterator[Row]:
        """Yield every record, hidden ones too, in id order."""
        sql = "SELECT body FROM records WHERE dataset = ? AND id > ? ORDER BY id LIMIT 1000"
        last_id = ""
        while batch := self._bodies(sql, dataset, last_id):
            last_id = batch[-1]["_id"]
            yield from batch

    def get(self, dataset: str, id: str) -> Row | None:
        return next(iter(self._bodies("SELECT body FROM records WHERE dataset = ? AND id = ?", dataset, id)), None)

    def put(self, dataset: str, record: Row) -> None:
        self.put_many(dataset, [record])

    def put_many(self, dataset: str, records: Iterable[Row]) -> None:
        if dataset not in DATASETS:
            raise ValueError(f"Eagle has no dataset {dataset!r}. It has {', '.join(DATASETS)}.")
        self._write(
            "INSERT INTO records (dataset, id, project, public, body) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (dataset, id) DO UPDATE "
            "SET project = excluded.project, public = excluded.public, body = excluded.body",
            ((dataset, r["_id"], _parent_of(dataset, r), _is_listed(r), orjson.dumps(r)) for r in records),
        )

    def delete(self, dataset: str, id: str) -> None:
        self._write("DELETE FROM records WHERE dataset = ? AND id = ?", [(dataset, id)])

    @property
    def config(self) -> Row | None:
        """A copy of what /api/config answers; assign to change it. None makes it a 404."""
        return next(iter(self._bodies("SELECT body FROM config")), None)

    @config.setter
    def config(self, config: Row | None) -> None:
        self._write("REPLACE INTO config VALUES (1, ?)", [(orjson.dumps(config),)])

    def positions(self, dataset: str, filters: Filters, order: str, checks_parents: bool) -> Sequence[int]:
        """Find the listed records that match. Whole listings are kept, since OFFSET slows with every page."""
        where, values = "dataset = ? AND public", [dataset]
        for column, allowed in filters:
            where += f" AND {column} IN ({', '.join('?' * len(allowed))})"
            values += allowed
        if checks_parents and dataset in _PARENT_GATES:
            where += f" AND {_PARENT_GATES[dataset]}"
        if depends_on_the_time := dataset == "RecentActivity":
            where += f" AND {_IS_LIVE}"
            values.append(timestamp(datetime.now(UTC)))
        sql = f"SELECT position FROM records INDEXED BY served WHERE {where} ORDER BY {order}"
        with self.lock:
            version = self._db.execute("PRAGMA data_version").fetchone()  # moves when another process writes
            if (key := (sql, *values, version)) in self._listings:
                return self._listings[key]
            positions = memoryview(array("q", (position for (position,) in self._db.execute(sql, values))))
            if "id" not in dict(filters) and not depends_on_the_time:
                self._listings[key] = positions
        return positions

    def at(self, positions: Iterable[int]) -> list[Row]:
        sql = "SELECT body FROM json_each(?) AS wanted JOIN records ON position = wanted.value ORDER BY wanted.key"
        return self._bodies(sql, orjson.dumps(list(positions)).decode())

    def _bodies(self, sql: str, *values: str) -> list[Row]:
        with self.lock:
            return [orjson.loads(body) for (body,) in self._db.execute(sql, values)]

    def _write(self, sql: str, values: Iterable[tuple[object, ...]]) -> None:
        with self.lock, self._db:
            self._db.executemany(sql, values)
            self._listings.clear()


def is_readable(record: Row) -> bool:
    """Say whether a search may return the record. A missing `read` is public, and an Update's image is never found."""
    read = record.get("read")
    return (read is None or "public" in read) and record.get("documentSource") != "UPDATE"


def _is_listed(record: Row) -> bool:
    return is_readable(record) and record.get("isDeleted") is not True


def _parent_of(dataset: str, record: Row) -> str:
    parent = record.get("period" if dataset == "Comment" else "project")
    return str(parent.get("_id") if isinstance(parent, dict) else parent)
