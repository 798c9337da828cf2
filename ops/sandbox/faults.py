"""Faults for tests: which requests to catch, and what to do with them.

fault = sandbox.faults.on(cosmos_write("chunks"), throttle(5), times=2)
...
assert fault.fired == 2
"""

from __future__ import annotations

import math
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import orjson

from ops.sandbox.eagle import COMMENTS_PATH, SEARCH_PATH
from ops.sandbox.http import Handler, Hangup, Reply, Request

Match = Callable[[Request], bool]
Action = Callable[[Request, Handler], Reply]

_COSMOS_ROWS = re.compile(r"/colls/([^/]+)/docs")
_SEARCH_WRITE = re.compile(r"/indexes(?:\('|/)([^/']+)(?:'\))?/docs/(?:search\.)?index$")
_SEARCH_QUERY = re.compile(r"/docs/(?:search\.post\.)?search$")


@dataclass
class Fault:
    match: Match
    action: Action
    times: int | None
    skip: int
    fired: int = 0


class Faults:
    """Faults apply in the order they were added. A request that one forwards goes on to the next."""

    def __init__(self) -> None:
        self._faults: list[Fault] = []
        self._lock = threading.RLock()

    def on(self, match: Match, action: Action, times: int | None = 1, skip: int = 0) -> Fault:
        """Let `skip` matching requests pass, then act on the next `times` of them, or on all if that is None."""
        fault = Fault(match, action, times, skip)
        self._faults = [*self._faults, fault]
        return fault

    def clear(self) -> None:
        self._faults = []

    def apply(self, request: Request, service: Handler) -> Reply:
        return self._through(self._faults, request, service)

    def _through(self, faults: list[Fault], request: Request, service: Handler) -> Reply:
        if not faults:
            return service(request)

        def forward(forwarded: Request) -> Reply:
            return self._through(faults[1:], forwarded, service)

        return faults[0].action(request, forward) if self._fires(faults[0], request) else forward(request)

    def _fires(self, fault: Fault, request: Request) -> bool:
        with self._lock:
            if fault.fired == fault.times or not fault.match(request):
                return False
            if fault.skip:
                fault.skip -= 1
                return False
            fault.fired += 1
            return True


def eagle_page(dataset: str, number: int | None = None) -> Match:
    """A page of a walk through the dataset. Pages count from 0."""
    return lambda request: (
        _is_eagle_search(request)
        and "and[_id]" not in request.query
        and request.query.get("dataset") == [dataset]
        and (number is None or request.query.get("pageNum", ["0"]) == [str(number)])
    )


def eagle_lookup() -> Match:
    """A question about particular ids."""
    return lambda request: _is_eagle_search(request) and "and[_id]" in request.query


def eagle_comments(period: str | None = None) -> Match:
    """A page of a comment period's comments."""
    return lambda request: (
        (request.service, request.path) == ("eagle", COMMENTS_PATH)
        and (period is None or request.query.get("period") == [period])
    )


def cosmos_write(container: str | None = None, containing: str | None = None) -> Match:
    """A write of rows, single or batched, optionally with some text in its path or body."""
    return lambda request: (
        _is_for_rows(request, container)
        and _is_cosmos_write(request)
        and (containing is None or containing in unquote(request.path) or _body_has(request, containing))
    )


def cosmos_query(container: str | None = None) -> Match:
    """A request for a page of results, and not the one for the query's plan."""
    return lambda request: (
        _is_for_rows(request, container)
        and _says(request, "x-ms-documentdb-isquery")
        and not _says(request, "x-ms-cosmos-is-query-plan-request")
    )


def search_write(index: str | None = None) -> Match:
    """An upload, merge or delete of index rows."""

    def match(request: Request) -> bool:
        found = _SEARCH_WRITE.search(unquote(request.path))
        return request.service == "search" and found is not None and index in (None, found[1])

    return match


def any_write() -> Match:
    """Whatever a dry run must never send: rows, definitions, indexer resets and runs, and audit events."""

    def match(request: Request) -> bool:
        if request.service == "cosmos":
            return _is_cosmos_write(request)
        reads = request.method == "GET" or _SEARCH_QUERY.search(request.path)
        return request.service in ("search", "audit") and not reads

    return match


def answer(status: int, body: Any = None, headers: Mapping[str, str] | None = None) -> Action:
    """Answer in the service's place."""
    return lambda request, forward: Reply(status, body, headers or {})


def throttle(ms: int) -> Action:
    """Answer 429 with the service's own kind of hint. Only Cosmos counts in less than whole seconds."""

    def action(request: Request, forward: Handler) -> Reply:
        cosmos_hint = {"x-ms-retry-after-ms": str(ms), "x-ms-substatus": "3200"}
        hint = cosmos_hint if request.service == "cosmos" else {"Retry-After": str(math.ceil(ms / 1000))}
        return Reply(429, {"code": "TooManyRequests", "message": "The request rate is too high."}, hint)

    return action


def lose_reply() -> Action:
    """Carry the request out, then close the connection without answering."""

    def action(request: Request, forward: Handler) -> Reply:
        forward(request)
        raise Hangup

    return action


def hang_up() -> Action:
    """Close the connection without carrying the request out."""

    def action(request: Request, forward: Handler) -> Reply:
        raise Hangup

    return action


def before(callback: Callable[[], object]) -> Action:
    """Let something else happen just before the request is carried out."""

    def action(request: Request, forward: Handler) -> Reply:
        callback()
        return forward(request)

    return action


def after(callback: Callable[[], object]) -> Action:
    """Let something else happen once the request is carried out, before the client hears of it."""

    def action(request: Request, forward: Handler) -> Reply:
        reply = forward(request)
        callback()
        return reply

    return action


def edit_reply(edit: Callable[[Reply], Reply | None]) -> Action:
    """Send what `edit` returns, or the reply as `edit` left it."""

    def action(request: Request, forward: Handler) -> Reply:
        reply = forward(request)
        return edit(reply) or reply

    return action


def _is_eagle_search(request: Request) -> bool:
    return request.service == "eagle" and request.path == SEARCH_PATH


def _is_for_rows(request: Request, container: str | None) -> bool:
    found = _COSMOS_ROWS.search(request.path)
    return request.service == "cosmos" and found is not None and container in (None, found[1])


def _is_cosmos_write(request: Request) -> bool:
    if _says(request, "x-ms-cosmos-is-batch-request"):
        return any(operation["operationType"] != "Read" for operation in request.json)
    asks = _says(request, "x-ms-documentdb-isquery") or _says(request, "x-ms-cosmos-is-query-plan-request")
    return request.method != "GET" and not asks


def _says(request: Request, header: str) -> bool:
    return request.headers.get(header, "").lower() == "true"


def _body_has(request: Request, text: str) -> bool:
    """Look in the JSON with its \\u escapes undone, since clients differ on sending those."""
    return bool(request.body) and text.encode() in orjson.dumps(request.json)
