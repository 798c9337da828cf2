"""The service: HTTP for the SDK, and direct access for tests and the other stand-ins."""

from __future__ import annotations

import time
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

import orjson

from ops.model.rows import Partition, Row
from ops.sandbox.cosmos.auth import check_signature
from ops.sandbox.cosmos.charges import REFUSAL_CHARGE, Throttle, charge_header
from ops.sandbox.cosmos.containers import DATABASE, Container, definition_of, demi_definitions
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.execution import Execution
from ops.sandbox.cosmos.grammar import parse_query
from ops.sandbox.cosmos.headers import flag, refuse_long_headers, refuse_unserved
from ops.sandbox.cosmos.items import stamp
from ops.sandbox.cosmos.metadata import answer_metadata
from ops.sandbox.cosmos.queries import answer_plan, answer_query
from ops.sandbox.cosmos.replica import Replica
from ops.sandbox.cosmos.store import Store
from ops.sandbox.cosmos.writes import ItemRequest
from ops.sandbox.http import Reply, Request

_ROWS_PER_LOAD = 5000
_POINT_OPERATIONS = {"GET": "Read", "PUT": "Replace", "PATCH": "Patch", "DELETE": "Delete"}


class CosmosService:
    """One account with one physical partition per container. `key` is its master key, in base64."""

    def __init__(self, path: Path, key: str) -> None:
        self.ru_per_second: float | None = None
        self.throttle = Throttle()
        self.ragged_pages = False
        self.same_value_patch_keeps_ts = False  # and the etag. The docs don't say that such a patch is a write
        self.clock: Callable[[], float] = time.time
        self._key = b64decode(key)
        self._store = Store(path)
        self._replica = Replica(self._store)

    @property
    def lagging_replica(self) -> bool:
        """Whether the SDK's reads are as old as their session tokens allow. Direct access sees the primary."""
        return self._replica.lagging

    @lagging_replica.setter
    def lagging_replica(self, lagging: bool) -> None:
        self._replica.lagging = lagging

    def replicate(self) -> None:
        """Brings the replica up to date, as a new client or `advance` does."""
        self._replica.catch_up()

    def close(self) -> None:
        self._store.close()

    def now(self) -> float:
        """The time that a write would get as its _ts."""
        return self.clock() + self._store.seconds_ahead()

    def advance(self, seconds: float) -> None:
        """Moves _ts forward for good, and for every process that serves this file."""
        if not seconds >= 0:
            raise ValueError(f"The clock only moves forward, not by {seconds} s.")
        self._store.advance(seconds)
        self.replicate()

    def create_containers(self) -> None:
        """Create those of DEMI's containers that are missing."""
        present = self._store.container_names(DATABASE)
        if not present:
            self._store.create_database(DATABASE)
        for definition in demi_definitions():
            if definition["id"] not in present:
                self._store.create_container(DATABASE, definition)

    def create_container(self, name: str, partition_field: str) -> None:
        """One more of DEMI's, which no job knows by name."""
        self._store.create_container(DATABASE, definition_of(name, partition_field))

    def delete_container(self, name: str) -> None:
        """Remove a container and its rows. The sandbox's next start creates one of DEMI's again, empty."""
        self._store.delete_container(DATABASE, name)

    def put(self, container: str, row: Row) -> Row:
        stored: Row = orjson.loads(self._load(self._container(container), [row])[0])
        return stored

    def put_many(self, container: str, rows: Iterable[Row]) -> None:
        target, remaining = self._container(container), iter(rows)
        while some := list(islice(remaining, _ROWS_PER_LOAD)):
            self._load(target, some)

    def get(self, container: str, id: str, partition: Partition) -> Row | None:
        target = self._container(container)
        body = self._store.read(target, id, target.partition_key(partition))
        return None if body is None else orjson.loads(body)

    def delete(self, container: str, id: str, partition: Partition) -> None:
        """Removes the row, if it is there."""
        target = self._container(container)
        self._store.delete(target, id, target.partition_key(partition))

    def rows(self, container: str) -> list[Row]:
        """Every row, by id and then by partition."""
        return [orjson.loads(body) for body in self._store.read_all(self._container(container))]

    def dump(self) -> dict[str, list[Row]]:
        return {name: self.rows(name) for name in self._store.container_names(DATABASE)}

    def select(self, container: str, text: str, parameters: Mapping[str, Any]) -> Iterator[Row]:
        """Streams a query over all partitions. Parameters are named with their @."""
        as_json = orjson.loads(orjson.dumps(dict(parameters)))
        return Execution(self._store, self._container(container), parse_query(text), as_json).stream()

    def handle(self, request: Request) -> Reply:
        self._replica.meet(request.headers.get("x-ms-client-id", ""))
        activity_id = request.headers.get("x-ms-activity-id") or str(uuid4())
        return _with_headers(self._answer(request), {"x-ms-activity-id": activity_id})

    def _answer(self, request: Request) -> Reply:
        segments = [unquote(segment) for segment in request.path.split("/") if segment]
        try:
            refuse_long_headers(request)
            check_signature(request, segments, self._key)
            match segments:
                case ["dbs", database, "colls", name, "docs", *rest]:
                    return self._metered(self._store.container(database, name), request, rest)
            return answer_metadata(self._store, request, segments)
        except CosmosError as error:
            return error.reply()
        except orjson.JSONDecodeError as error:
            return CosmosError(400, f"The request isn't valid JSON: {error}.").reply()
        except RecursionError:
            return CosmosError(400, "The request is nested too deeply.").reply()

    def _metered(self, container: Container, request: Request, rest: Sequence[str]) -> Reply:
        if flag(request, "x-ms-cosmos-is-query-plan-request"):
            return answer_plan(request)
        limit = self.ru_per_second
        if limit:
            self.throttle.admit(container.number)
        reply = self._in_session(container, request, rest)
        if limit:
            self.throttle.spend(container.number, float(reply.headers["x-ms-request-charge"]), limit)
        return reply

    def _in_session(self, container: Container, request: Request, rest: Sequence[str]) -> Reply:
        if request.method == "GET" or flag(request, "x-ms-documentdb-isquery"):
            with self._replica.reading(container, request.headers.get("x-ms-session-token")) as token:
                reply = self._charged(container, request, rest)
        else:
            reply = self._charged(container, request, rest)
            token = self._replica.primary_token(container)
        session = {
            "x-ms-session-token": token,
            "x-ms-alt-content-path": container.path,
            "x-ms-documentdb-partitionkeyrangeid": "0",
        }
        return _with_headers(reply, session)

    def _charged(self, container: Container, request: Request, rest: Sequence[str]) -> Reply:
        try:
            return self._answer_items(container, request, rest)
        except CosmosError as error:
            return _with_headers(error.reply(), charge_header(0 if error.status == 400 else REFUSAL_CHARGE))

    def _answer_items(self, container: Container, request: Request, rest: Sequence[str]) -> Reply:
        refuse_unserved(request)
        items = ItemRequest(self._store, container, request, self.now, self.same_value_patch_keeps_ts)
        match request.method, *rest:
            case ("POST",) if flag(request, "x-ms-cosmos-is-batch-request"):
                return items.batch()
            case ("POST",) if not flag(request, "x-ms-documentdb-isquery"):
                return items.point("Upsert" if flag(request, "x-ms-documentdb-is-upsert") else "Create", None)
            case ("POST" | "GET",):
                return answer_query(self._store, container, request, self.ragged_pages)
            case method, id if method in _POINT_OPERATIONS:
                return items.point(_POINT_OPERATIONS[method], id)
        raise CosmosError(400, f"The sandbox doesn't serve {request.method} {request.path}.")

    def _container(self, name: str) -> Container:
        return self._store.container(DATABASE, name)

    def _load(self, container: Container, rows: Sequence[Row]) -> list[bytes]:
        with self._store.transaction():
            ts = int(self.now())
            items = [stamp(container, row, ts)[0] for row in rows]
            self._store.write(container, items)
        return [item.body for item in items]


def _with_headers(reply: Reply, headers: Mapping[str, str]) -> Reply:
    return Reply(reply.status, reply.body, {**reply.headers, **headers})
