"""work.sqlite: the stored documents beside Eagle's records, so that gates see them all and memory stays flat."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ops.clients.bounded import batched
from ops.demi.same_eagle import SameEagle
from ops.model.origin import should_be_served
from ops.model.rows import Row, partition_of
from ops.runs.run import Run
from ops.runs.store import create_store, dump, load, partition_text

BATCH = 100
_SCHEMA = """
CREATE TABLE fetched (id TEXT PRIMARY KEY, body BLOB);
CREATE TABLE stored (id TEXT, partition TEXT, should_be_served INTEGER, body BLOB, PRIMARY KEY (id, partition))
"""


@dataclass(frozen=True)
class Documents:
    """A batch of ids, each with its stored copies and, if it was fetched, its record."""

    copies: dict[str, list[Row]]
    records: dict[str, Row]


class WorkFile:
    """Add the stored rows before Eagle's records. A push that is newer than a record then shows as a changed etag."""

    def __init__(self, run: Run) -> None:
        self._path = run.folder.path / "work.sqlite"
        self._db = create_store(self._path, _SCHEMA, 1, durable=False)
        run.resources.callback(self.close)
        self._fetched = 0

    def close(self) -> None:
        self._db.close()
        self._path.unlink(missing_ok=True)

    def add_stored(self, rows: Sequence[Row]) -> None:
        assert not self._fetched
        values = (
            (row["id"], partition_text(partition_of("documents", row)), should_be_served("documents", row), dump(row))
            for row in rows
        )
        self._db.executemany("REPLACE INTO stored VALUES (?, ?, ?, ?)", values)

    def is_stored(self, id: str) -> bool:
        return self._db.execute("SELECT 1 FROM stored WHERE id = ?", (id,)).fetchone() is not None

    def is_fetched(self, id: str) -> bool:
        return self._db.execute("SELECT 1 FROM fetched WHERE id = ?", (id,)).fetchone() is not None

    # `Eagle.fetch` fills the file through the next three methods.

    def clear(self) -> None:
        self._db.execute("DELETE FROM fetched")
        self._fetched = 0

    def add(self, records: Sequence[Row]) -> None:
        values = ((record["_id"], dump(record)) for record in records)
        self._fetched += self._db.executemany("INSERT OR IGNORE INTO fetched VALUES (?, ?)", values).rowcount

    def __len__(self) -> int:
        return self._fetched

    def require_the_same_eagle(self, gate: SameEagle) -> None:
        """Judge the gate `same_eagle` on every stored document. Call this only after a whole fetch."""
        public = "stored WHERE should_be_served"
        strangers = self._count(f"{public} AND id NOT IN (SELECT id FROM fetched)")
        gate.judge("documents", self._count(public), strangers)

    def records(self) -> Iterator[Row]:
        return (load(body) for (body,) in self._db.execute("SELECT body FROM fetched"))

    def count_stored(self) -> int:
        return self._count("stored")

    def count_ids(self) -> int:
        return self._count("(SELECT id FROM fetched UNION SELECT id FROM stored)")

    def batches(self) -> Iterator[Documents]:
        """Yield every id that is fetched or stored."""
        fetched = "SELECT id, fetched.body, stored.body FROM fetched LEFT JOIN stored USING (id) ORDER BY id"
        yield from self._batches(fetched)
        yield from self.unfetched()

    def unfetched(self) -> Iterator[Documents]:
        return self._batches("SELECT id, NULL, body FROM stored WHERE id NOT IN (SELECT id FROM fetched) ORDER BY id")

    def _batches(self, query: str) -> Iterator[Documents]:
        by_id = itertools.groupby(self._db.execute(query), key=lambda row: row[0])
        for batch in batched(((id, list(rows)) for id, rows in by_id), BATCH):
            yield Documents(
                copies={id: [load(stored) for _, _, stored in rows if stored] for id, rows in batch},
                records={id: load(rows[0][1]) for id, rows in batch if rows[0][1]},
            )

    def _count(self, source: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {source}").fetchone()[0])
