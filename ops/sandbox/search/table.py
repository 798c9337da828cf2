"""The rows of one index, as a SQLite table with a column for each field."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from ops.model.rows import Row
from ops.sandbox.search.schema import BOOLEAN, DATE, POINT, STRINGS, Schema, utc_date
from ops.sandbox.search.store import Store

# What the jobs filter a million chunks by.
_INDEXED = ("documentId", "projectId", "parentFieldsVersion")


def column(field: str) -> str:
    """Safe to put in SQL once the schema has vouched for the name."""
    return f'rows."{field}"'


class Table:
    def __init__(self, store: Store, index: str) -> None:
        self.db = store.db
        self.schema = Schema(store.get("indexes", index))
        self._name = f'"rows:{index}"'
        self.source = f"{self._name} AS rows"
        self._by_key = f"{column(self.schema.key)} = ?"

    def fit_schema(self) -> None:
        """Create the table, or widen it. Old rows read null in a new column."""
        self.db.execute(f'CREATE TABLE IF NOT EXISTS {self._name} ("{self.schema.key}" PRIMARY KEY)')
        present = {name for _, name, *_ in self.db.execute(f"PRAGMA table_info({self._name})")}
        for name in self.schema.fields:
            if name not in present:
                self.db.execute(f'ALTER TABLE {self._name} ADD COLUMN "{name}"')
                if name in _INDEXED:
                    self.db.execute(f'CREATE INDEX "{self.schema.name}:{name}:index" ON {self._name} ("{name}")')

    def drop(self) -> None:
        self.db.execute(f"DROP TABLE {self._name}")

    def count(self, where: str = "TRUE", values: Sequence[Any] = ()) -> int:
        count: int = self.db.execute(f"SELECT count(*) FROM {self.source} WHERE {where}", values).fetchone()[0]
        return count

    def has(self, key: str) -> bool:
        return self.count(self._by_key, [key]) > 0

    def select(self, fields: Sequence[str], clauses: str, values: Sequence[Any] = ()) -> list[Row]:
        found = self.db.execute(f"SELECT {', '.join(map(column, fields))} FROM {self.source} {clauses}", values)
        rows = [dict(zip(fields, cells, strict=True)) for cells in found]
        for name in {name for name in fields if self.schema.fields[name]["type"] in (STRINGS, POINT, BOOLEAN, DATE)}:
            for row in rows:
                row[name] = self.decode(name, row[name])
        return rows

    def find(self, key: str, fields: Sequence[str]) -> Row | None:
        return next(iter(self.select(fields, f"WHERE {self._by_key}", [key])), None)

    def decode(self, field: str, cell: Any) -> Any:
        kind = self.schema.fields[field]["type"]
        if kind == STRINGS:
            return orjson.loads(cell or "[]")
        if kind == POINT:
            return orjson.loads(cell or "null")
        if kind == DATE:  # the service drops a fraction's trailing zeros, so the text isn't what Cosmos holds
            return cell and cell.removesuffix("Z").rstrip("0").removesuffix(".") + "Z"
        return bool(cell) if kind == BOOLEAN and cell is not None else cell

    def replace(self, rows: Iterable[Row]) -> None:
        self._upsert(list(self.schema.fields), rows, 'excluded."{0}"')

    def merge(self, row: Row) -> None:
        """Set the fields that the row names. A null clears its field."""
        self._upsert(list(row), [row], 'excluded."{0}"')

    def merge_ignoring_nulls(self, rows: Iterable[Row]) -> None:
        self._upsert(list(self.schema.fields), rows, 'coalesce(excluded."{0}", "{0}")')

    def delete(self, key: str) -> None:
        self.db.execute(f"DELETE FROM {self.source} WHERE {self._by_key}", [key])

    def _upsert(self, fields: list[str], rows: Iterable[Row], new_value: str) -> None:
        names = ", ".join(f'"{name}"' for name in fields)
        updates = ", ".join(f'"{name}" = {new_value.format(name)}' for name in fields)
        encoders = [(name, utc_date if self.schema.type_of(name) == DATE else _encode) for name in fields]
        self.db.executemany(
            f"INSERT INTO {self._name} ({names}) VALUES ({', '.join('?' * len(fields))}) "
            f'ON CONFLICT ("{self.schema.key}") DO UPDATE SET {updates}',
            ([encode(row.get(name)) for name, encode in encoders] for row in rows),
        )


def _encode(value: Any) -> Any:
    return orjson.dumps(value).decode() if isinstance(value, list | dict) else value
