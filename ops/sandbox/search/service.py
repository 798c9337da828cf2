"""The service's routes, the switches that make it misbehave, and direct access for tests and the corpus."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ops.model.rows import Row
from ops.sandbox.http import Reply, Request
from ops.sandbox.search import batches, catalog, demi, queries
from ops.sandbox.search.access import Access
from ops.sandbox.search.calls import Call
from ops.sandbox.search.errors import SearchError
from ops.sandbox.search.indexers import Indexers
from ops.sandbox.search.sign_in import WORKING_SIGN_IN
from ops.sandbox.search.store import NOUNS, Store
from ops.sandbox.search.table import Table, column

if TYPE_CHECKING:
    from ops.sandbox.cosmos import CosmosService

_KIND = "/(indexes|datasources|indexers)"
_NAME = r"\('([^'/]+)'\)"


class SearchService:
    def __init__(self, path: Path, key: str, cosmos: CosmosService) -> None:
        self.access = Access(key)
        self.refused_keys: dict[str, int] = {}  # the status that each of these keys gets in an index batch
        self.hold_runs = False  # runs stay in progress until finish_runs()
        self.queue_runs = False  # one search unit: a run waits, unseen, while another indexer's is in progress
        self.fail_next_run: str | None = None  # the message with which the next run to end fails
        self.ignored_resets = 0  # how many of the next resets are recorded, yet leave the mark standing

        self._queued: list[str] = []
        self._store = Store(path)
        self._indexers = Indexers(self._store, cosmos)
        # Method and path, the handler, and the query parameters that it takes.
        self._routes: list[tuple[str, Callable[..., Reply], tuple[str, ...]]] = [
            (f"GET {_KIND}", self._list, ()),
            (f"POST {_KIND}", self._create, ()),
            (f"GET {_KIND}{_NAME}", self._get, ()),
            (f"PUT {_KIND}{_NAME}", self._put, ("allowIndexDowntime",)),
            (f"DELETE {_KIND}{_NAME}", self._delete, ()),
            (rf"POST /indexes{_NAME}/docs/search\.post\.search", self._search, ()),
            (rf"POST /indexes{_NAME}/docs/search\.index", self._index, ()),
            (rf"GET /indexes{_NAME}/docs/\$count", self._count, ()),
            (rf"GET /indexes{_NAME}/docs\('(.*)'\)", self._lookup, ("$select",)),
            (rf"GET /indexers{_NAME}/search\.status", self._status, ()),
            (rf"POST /indexers{_NAME}/search\.reset", self._reset, ()),
            (rf"POST /indexers{_NAME}/search\.run", self._run, ()),
        ]

    def handle(self, request: Request) -> Reply:
        line = f"{request.method} {unquote(request.path)}"
        try:
            self.access.check(request)
            call = Call(request)
            for pattern, handler, options in self._routes:
                if match := re.fullmatch(pattern, line):
                    call.allow_options(*options)
                    return handler(call, *match.groups())
            raise SearchError(f"The sandbox doesn't serve {line}.")
        except SearchError as error:
            return Reply(error.status, {"error": {"code": "", "message": str(error)}})

    def install(self, rolled_out: bool) -> None:
        """Create DEMI's definitions. As on the service, each new indexer runs at once."""
        for kind, definition in demi.definitions(rolled_out, connection_string=None):
            self._define(kind, definition | WORKING_SIGN_IN if kind == "datasources" else definition, conditions={})

    def run_indexers(self) -> None:
        """One scheduled tick. It passes over an indexer that is disabled or already running."""
        with self._store.transaction():
            enabled = [indexer["name"] for indexer in self._store.all("indexers") if not indexer["disabled"]]
        for name in enabled:
            try:
                self._run_indexer(name)
            except SearchError as error:
                if error.status != 409:
                    raise

    def finish_runs(self) -> None:
        """End the held runs, which lets the queue move."""
        for name in self._indexers.release_held():
            self._finish(name)
        while self._queued and not self._indexers.running():
            self._run_indexer(self._queued.pop(0))

    def rows(self, index: str) -> list[Row]:
        with self._store.transaction():
            table = Table(self._store, index)
            return table.select(list(table.schema.fields), f"ORDER BY {column(table.schema.key)}")

    def put(self, index: str, row: Row) -> None:
        self.put_many(index, [row])

    def put_many(self, index: str, rows: Iterable[Row]) -> None:
        """Upload rows as the index holds them, so a chunk's id is its index_key. One bad row stores none."""
        with self._store.transaction():
            table = Table(self._store, index)
            table.replace(map(table.schema.checked, rows))

    def delete(self, index: str, key: str) -> None:
        with self._store.transaction():
            Table(self._store, index).delete(key)

    def close(self) -> None:
        self._store.close()

    def _list(self, call: Call, kind: str) -> Reply:
        with self._store.transaction():
            found = [catalog.shown(definition, call.preview) for definition in self._store.all(kind)]
        return Reply(200, {"@odata.context": f"{call.origin}/$metadata#{kind}", "value": found})

    def _get(self, call: Call, kind: str, name: str) -> Reply:
        with self._store.transaction():
            return _definition_reply(200, call, kind, self._store.get(kind, name))

    def _create(self, call: Call, kind: str) -> Reply:
        try:
            stored, _ = self._define(kind, _definition_in(call), conditions={"if-none-match": "*"})
        except SearchError as error:
            if error.status == 412:
                raise SearchError(f"The {NOUNS[kind]} '{call.body()['name']}' already exists.", 409) from None
            raise
        return _definition_reply(201, call, kind, stored)

    def _put(self, call: Call, kind: str, name: str) -> Reply:
        definition = _definition_in(call)
        if definition.get("name") != name:
            raise SearchError(f"The name in the body must be the one in the URL, '{name}'.")
        allow_downtime = call.options.get("allowIndexDowntime") == "true"
        stored, created = self._define(kind, definition, call.headers, allow_downtime)
        if not created and call.headers.get("prefer") != "return=representation":
            return Reply(204)
        return _definition_reply(201 if created else 200, call, kind, stored)

    def _delete(self, call: Call, kind: str, name: str) -> Reply:
        with self._store.transaction():
            catalog.check_conditions(self._store.find(kind, name), call.headers)
            catalog.delete(self._store, kind, name)
        return Reply(204)

    def _search(self, call: Call, index: str) -> Reply:
        with self._store.transaction():
            return Reply(200, queries.search(Table(self._store, index), call.body(), call.url))

    def _index(self, call: Call, index: str) -> Reply:
        with self._store.transaction():
            return batches.index_batch(Table(self._store, index), call.body(), self.refused_keys)

    def _count(self, call: Call, index: str) -> Reply:
        with self._store.transaction():
            return Reply(200, Table(self._store, index).count())

    def _lookup(self, call: Call, index: str, key: str) -> Reply:
        with self._store.transaction():
            return Reply(200, queries.lookup(Table(self._store, index), key, call.options.get("$select", "")))

    def _status(self, call: Call, name: str) -> Reply:
        return Reply(200, self._indexers.status(name))

    def _reset(self, call: Call, name: str) -> Reply:
        with self._store.transaction():
            self._indexers.reset(name, takes=not self.ignored_resets)
            self.ignored_resets = max(0, self.ignored_resets - 1)
        return Reply(204)

    def _run(self, call: Call, name: str) -> Reply:
        self._run_indexer(name)
        return Reply(202)

    def _define(
        self, kind: str, definition: Row, conditions: Mapping[str, str], allow_downtime: bool = False
    ) -> tuple[Row, bool]:
        with self._store.transaction():
            old = self._store.find(kind, str(definition.get("name")))
            catalog.check_conditions(old, conditions)
            stored = catalog.put(self._store, kind, definition, allow_downtime)
        if kind == "indexers" and old is None and not stored["disabled"]:
            self._run_indexer(stored["name"])
        return stored, old is None

    def _run_indexer(self, name: str) -> None:
        with self._store.transaction():
            self._store.get("indexers", name)
            if name in self._queued:
                raise SearchError("Another indexer invocation is currently in progress.", 409)
            running = self._indexers.running()
            if self.queue_runs and running and name not in running:
                self._queued.append(name)
                return
        held = self.hold_runs
        self._indexers.start(name, held)
        if not held:
            self._finish(name)

    def _finish(self, name: str) -> None:
        failure, self.fail_next_run = self.fail_next_run, None
        self._indexers.finish(name, failure)


def _definition_in(call: Call) -> Row:
    definition = call.body()
    if "identity" in definition and not call.preview:
        raise SearchError("The property 'identity' needs a preview API version.")
    return definition


def _definition_reply(status: int, call: Call, kind: str, stored: Row) -> Reply:
    body = {"@odata.context": f"{call.origin}/$metadata#{kind}/$entity", **catalog.shown(stored, call.preview)}
    return Reply(status, body, {"ETag": stored["@odata.etag"]})
