"""Finds a query's candidate rows through SQLite's indexes. The query still judges every one of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ops.sandbox.cosmos.containers import Container
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.evaluate import Scope
from ops.sandbox.cosmos.index import conjuncts
from ops.sandbox.cosmos.store import Store
from ops.sandbox.cosmos.syntax import Call, Expression, Field, Order, Query
from ops.sandbox.cosmos.values import KINDS

Position = list[Any]  # a row's sort keys; the last one is its seq, so no two are alike

SLICE = 1000
_MAX_LOOKUPS = 5000  # two such lists in each of three ranges fit SQLite's limit on bound values
_RANK = (
    "CASE json_type({}) WHEN 'null' THEN 1 WHEN 'false' THEN 2 WHEN 'true' THEN 2 WHEN 'integer' THEN 3"
    " WHEN 'real' THEN 3 WHEN 'text' THEN 4 WHEN 'array' THEN 5 WHEN 'object' THEN 6 ELSE 0 END"
)


class Scan:
    def __init__(self, store: Store, container: Container, query: Query, scope: Scope, key: str | None) -> None:
        self._store, self._container = store, container
        self._descending = bool(query.order and query.order.descending)
        self._sort_keys = [*self._order_columns(query.order), "seq"]
        self._lookups: dict[str, set[str]] = {} if key is None else {"key": {key}}
        self._earliest: float | None = None
        self._needs_bodies = bool(query.where) or not query.counts
        if not self._needs_bodies and key is None:  # as in Cosmos, an index alone gives a plain count
            self._sort_keys = ["id", "seq"]
        for term in conjuncts(query.where):
            self._push_down(term, scope)

    @property
    def stays_in_one_partition(self) -> bool:
        return "key" in self._lookups and len(self._lookups["key"]) <= 1

    def rows(self, after: Position | None, expected: int = SLICE) -> Iterator[tuple[Position, bytes]]:
        """Reads a slice at a time, and holds no lock in between. For a count without a filter, each body is empty."""
        if after is not None and len(after) != len(self._sort_keys):
            raise CosmosError(400, "The continuation token belongs to another query.")
        size = min(expected, SLICE)
        while True:
            found = self._store.execute(*self._statement(after, size))
            for body, *after in found:
                yield after, body
            if len(found) < size:
                return
            size = SLICE

    def _order_columns(self, order: Order | None) -> list[str]:
        if order is None:
            return []
        steps = order.field.steps
        if not steps or not self._container.indexes(steps) or any('"' in str(step) for step in steps):
            raise CosmosError(400, "The index path corresponding to the specified order-by item is excluded.")
        if steps in (("id",), ("_ts",)):
            return ["id" if steps == ("id",) else "ts"]
        path = "".join(f'."{step}"' if isinstance(step, str) else f"[{step}]" for step in steps).replace("'", "''")
        member = f"CAST(body AS TEXT), '${path}'"
        return [_RANK.format(member), f"coalesce(json_extract({member}), 0)"]

    def _push_down(self, term: Expression, scope: Scope) -> None:
        if isinstance(term, Call) and term.name == "ARRAY_CONTAINS":
            return
        match scope.membership(term):
            case Field(_, steps), choices if len(choices) <= _MAX_LOOKUPS:
                if steps == self._container.partition_steps:
                    self._narrow("key", set(map(self._container.partition_key, choices)))
                if steps == ("id",):
                    self._narrow("id", {choice for choice in choices if isinstance(choice, str)})
        match term:
            case Call(">" | ">=", (Field(_, ("_ts",)), bound)) if values := scope.constants([bound]):
                if KINDS[type(values[0])] == "number" and self._sort_keys[0] == "ts":
                    self._earliest = float(values[0])

    def _narrow(self, column: str, choices: set[str]) -> None:
        self._lookups[column] = self._lookups.get(column, choices) & choices

    def _statement(self, after: Position | None, size: int) -> tuple[str, list[Any]]:
        table, keys = self._container.table, self._sort_keys
        terms = [f"{column} IN ({_marks(len(choices))})" for column, choices in self._lookups.items()]
        values: list[Any] = [choice for choices in self._lookups.values() for choice in choices]
        index = next((f" INDEXED BY {table}_{name}" for name in ("id", "key") if self._lookups.get(name)), "")
        columns = ", ".join(f"{key} AS k{number}" for number, key in enumerate(keys))
        order = ", ".join(f"k{number}{' DESC' * self._descending}" for number in range(len(keys)))
        selects, bound_values = [], []
        for beyond, position in self._ranges(after):
            selects.append(f"SELECT {columns} FROM {table}{index} WHERE {' AND '.join([*beyond, *terms]) or 1}")
            bound_values += [*position, *values]
        # The inner query settles the order from an index alone, so that only the slice's bodies are read.
        chosen = f"{' UNION ALL '.join(selects)} ORDER BY {order} LIMIT {size}"
        if not self._needs_bodies:
            return f"SELECT x'', * FROM ({chosen})", bound_values
        sql = f"SELECT body, chosen.* FROM ({chosen}) AS chosen CROSS JOIN {table} ON seq = k{len(keys) - 1}"
        return sql, bound_values

    def _ranges(self, after: Position | None) -> list[tuple[list[str], Position]]:
        """What lies past a position, as ranges that SQLite can seek to even when a million rows share one _ts."""
        if after is None:
            return [([], []) if self._earliest is None else (["ts >= ?"], [self._earliest])]
        keys, sign = self._sort_keys, "<" if self._descending else ">"
        return [
            ([*(f"{key} = ?" for key in keys[:depth]), f"{keys[depth]} {sign} ?"], after[: depth + 1])
            for depth in range(len(keys))
        ]


def _marks(count: int) -> str:
    return ",".join("?" * count)
