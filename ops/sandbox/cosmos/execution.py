"""Runs one query against one container, a page at a time."""

from __future__ import annotations

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import orjson

from ops.model.rows import ABSENT, Row
from ops.sandbox.cosmos.containers import Container
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.evaluate import Evaluator, Scope
from ops.sandbox.cosmos.index import conjuncts, served_by_index
from ops.sandbox.cosmos.scan import Position, Scan
from ops.sandbox.cosmos.store import Store
from ops.sandbox.cosmos.syntax import Field, Literal, Query
from ops.sandbox.cosmos.values import identity

MAX_PAGE_BYTES = 4 * 1024 * 1024
MAX_ROWS_SCANNED = 5000
_ENVELOPE_BYTES = 100


class Continuation(NamedTuple):
    after: Position | None = None
    returned: int = 0
    pages: int = 0

    def token(self, padded_to: int) -> str:
        return urlsafe_b64encode(orjson.dumps(list(self))).decode().ljust(padded_to, ".")

    @classmethod
    def parse(cls, token: str) -> Continuation:
        try:
            fields = orjson.loads(urlsafe_b64decode(token.rstrip(".")))
        except ValueError:
            fields = None
        match fields:
            case [None | [*_] as after, int(returned), int(pages)]:
                if all(isinstance(key, str | int | float) for key in after or ()):
                    return cls(after and list(after), returned, pages)
        raise CosmosError(400, "The continuation token is invalid.")


@dataclass
class Page:
    results: list[bytes] = field(default_factory=list)
    size: int = 0
    scanned: int = 0
    loaded: int = 0
    loaded_bytes: int = 0
    continuation: Continuation | None = None

    def load(self, body: bytes) -> None:
        self.loaded += 1
        self.loaded_bytes += len(body)


class Execution:
    """`planned` marks a query that came out of a query plan: its client merges, sums and removes duplicates."""

    def __init__(
        self,
        store: Store,
        container: Container,
        query: Query,
        parameters: Mapping[str, Any],
        key: str | None = None,
        planned: bool = False,
    ) -> None:
        scope = Scope(query.alias, parameters)
        self._query, self._planned = query, planned
        terms = list(conjuncts(query.where))
        self._index_terms = [scope.compile(term) for term in terms if served_by_index(term, container)]
        self._row_terms = [scope.compile(term) for term in terms if not served_by_index(term, container)]
        self._select = scope.compile(Literal(1) if query.counts else query.selection)
        self._sort_value = scope.compile(query.order.field) if query.order else None
        self._whole_rows = query.selection == Field(query.alias)
        self._top = None if planned and query.distinct else top_of(query, parameters)
        self._seen: set[Hashable] = set()
        self.scan = Scan(store, container, query, scope, key)

    def stream(self) -> Iterator[Any]:
        if self._query.counts and not self._query.where:
            yield sum(1 for _ in self.scan.rows(None))
            return
        results = (result for _, body in self.scan.rows(None) if (result := self._result(body)))
        if self._query.counts:
            yield sum(1 for _ in results)
        else:
            yield from map(orjson.loads, islice(results, self._top))

    def page(self, start: Continuation, limit: int) -> Page:
        if self._query.counts:
            return self._count(start)
        if self._query.distinct and not self._planned:
            self._recall(start.after)
        page, after = Page(), start.after
        for position, body in self.scan.rows(after, expected=limit + 1):
            returned = start.returned + len(page.results)
            if returned == self._top:
                break
            full = len(page.results) >= limit or page.scanned >= MAX_ROWS_SCANNED
            result = None if full else self._result(body)
            if full or (result and page.results and page.size + len(result) > MAX_PAGE_BYTES - _ENVELOPE_BYTES):
                page.continuation = Continuation(after, returned, start.pages + 1)
                break
            after = position
            page.scanned += 1
            if result is not None:
                page.load(body)
            if result:
                page.results.append(result)
                page.size += len(result) + 1
        return page

    def _count(self, start: Continuation) -> Page:
        page, count = Page(), 0
        for position, body in self.scan.rows(start.after):
            page.scanned += 1
            row = orjson.loads(body) if self._query.where else {}
            if _all_hold(self._index_terms, row):
                count += _all_hold(self._row_terms, row)
                if self._row_terms:  # otherwise the index alone gives the count
                    page.load(body)
            if self._planned and page.scanned == MAX_ROWS_SCANNED:
                page.continuation = Continuation(position, pages=start.pages + 1)
                break
        page.results = [orjson.dumps([{"item": count}] if self._planned else count)]
        return page

    def _recall(self, until: Position | None) -> None:
        """Notes the values of earlier pages, for a DISTINCT whose client removes no duplicates."""
        if until is not None:
            for position, body in self.scan.rows(None):
                if position < until if self._query.order and self._query.order.descending else position > until:
                    return
                self._result(body)

    def _result(self, body: bytes) -> bytes | None:
        """What the row adds to the answer, which may be nothing. None means that the index rules it out, unloaded."""
        if self._whole_rows and not self._query.where and not self._sort_value:
            return body
        row = orjson.loads(body)
        if not _all_hold(self._index_terms, row):
            return None
        if not _all_hold(self._row_terms, row) or (value := self._select(row)) is ABSENT:
            return b""
        if self._query.distinct:
            if identity(value) in self._seen:
                return b""
            self._seen.add(identity(value))
        result = body if self._whole_rows else orjson.dumps(value)
        if self._planned and self._sort_value:
            item = {} if (key := self._sort_value(row)) is ABSENT else {"item": key}
            return orjson.dumps({"_rid": row["_rid"], "orderByItems": [item], "payload": orjson.Fragment(result)})
        return result


def _all_hold(terms: Sequence[Evaluator], row: Row) -> bool:
    for term in terms:  # noqa: SIM110  # all() costs several times as much, for each of a million rows
        if term(row) is not True:
            return False
    return True


def top_of(query: Query, parameters: Mapping[str, Any]) -> int | None:
    if query.top is None:
        return None
    top = Scope(query.alias, parameters).compile(query.top)({})
    if type(top) is not int or top < 0:
        raise CosmosError(400, f"TOP takes a whole number, not {top!r}.")
    return top
