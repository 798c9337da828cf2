"""Queries as they travel on the wire: paging headers and the query-plan handshake."""

from __future__ import annotations

import re
from typing import Any

from ops.model.rows import ABSENT
from ops.sandbox.cosmos.charges import charge_header, query_charge
from ops.sandbox.cosmos.containers import Container
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.execution import MAX_ROWS_SCANNED, Continuation, Execution, top_of
from ops.sandbox.cosmos.grammar import parse_query
from ops.sandbox.cosmos.headers import MAX_HEADER_BYTES, flag, partition_in
from ops.sandbox.cosmos.store import Store
from ops.sandbox.cosmos.syntax import Record
from ops.sandbox.http import Reply, Request

DEFAULT_PAGE_SIZE = 100
TOKEN_GROWTH_BYTES = 512  # for each page of a filtered query: Cosmos keeps the work of its index in the token

# Cosmos rewrites a planned query so that it answers in the shape that the client merges. This asks for that shape.
_PLANNED = "-- planned\n"


def answer_query(store: Store, container: Container, request: Request, ragged: bool) -> Reply:
    text, parameters = _statement(request)
    query, key = parse_query(text), partition_in(request, container)
    execution = Execution(store, container, query, parameters, key, planned=text.startswith(_PLANNED))
    if key is None and "x-ms-documentdb-partitionkeyrangeid" not in request.headers:
        may_cross = request.method == "GET" or flag(request, "x-ms-documentdb-query-enablecrosspartition")
        if not (may_cross or execution.scan.stays_in_one_partition):
            raise CosmosError(400, "Cross partition query is required but disabled.")
        if query.needs_plan:
            raise CosmosError(400, "The gateway can't serve this cross partition query directly.", substatus=1004)

    token = request.headers.get("x-ms-continuation")
    start = Continuation.parse(token) if token else Continuation()
    limit = _page_size(request)
    page = execution.page(start, _ragged(limit, start.pages) if ragged else limit)

    headers = charge_header(query_charge(page.loaded, page.loaded_bytes, len(page.results), page.size))
    headers["x-ms-item-count"] = str(len(page.results))
    if flag(request, "x-ms-documentdb-populatequerymetrics"):
        headers["x-ms-documentdb-query-metrics"] = (
            f"retrievedDocumentCount={page.loaded};retrievedDocumentSize={page.loaded_bytes};"
            f"outputDocumentCount={len(page.results)};outputDocumentSize={page.size}"
        )
    if page.continuation:
        grown = TOKEN_GROWTH_BYTES * page.continuation.pages if query.where else 0
        headers["x-ms-continuation"] = page.continuation.token(padded_to=min(grown, _token_limit(request)))
    return Reply(200, b'{"Documents":[%b],"_count":%d}' % (b",".join(page.results), len(page.results)), headers)


def answer_plan(request: Request) -> Reply:
    text, parameters = _statement(request)
    query = parse_query(text)
    info = {
        "distinctType": "Unordered" if query.distinct else "None",
        "top": top_of(query, parameters),
        "orderBy": ["Descending" if query.order.descending else "Ascending"] if query.order else [],
        "aggregates": ["Count"] if query.counts else [],
        "hasSelectValue": not isinstance(query.selection, Record),
        "rewrittenQuery": _PLANNED + text if query.needs_plan else "",
    }
    ranges = [{"min": "", "max": "FF", "isMinInclusive": True, "isMaxInclusive": False}]
    return Reply(200, {"partitionedQueryExecutionInfoVersion": 2, "queryInfo": info, "queryRanges": ranges})


def _statement(request: Request) -> tuple[str, dict[str, Any]]:
    if request.method == "GET":
        return "SELECT * FROM c", {}
    match request.json:
        case {"query": str(text)} if isinstance(given := request.json.get("parameters") or [], list):
            names = [entry.get("name") if isinstance(entry, dict) else None for entry in given]
            if all(isinstance(name, str) and name.startswith("@") for name in names) and len(set(names)) == len(names):
                return text, {entry["name"]: entry.get("value", ABSENT) for entry in given}
    raise CosmosError(400, "A query is its text, and parameters that each have their own name starting with @.")


def _page_size(request: Request) -> int:
    asked = request.headers.get("x-ms-max-item-count", str(DEFAULT_PAGE_SIZE))
    if not re.fullmatch(r"-1|[1-9][0-9]{0,9}", asked):
        raise CosmosError(400, f"The page size is a positive number or -1, not {asked}.")
    return MAX_ROWS_SCANNED if asked == "-1" else int(asked)


def _token_limit(request: Request) -> int:
    kilobytes = request.headers.get("x-ms-documentdb-responsecontinuationtokenlimitinkb")
    if kilobytes is None:
        return MAX_HEADER_BYTES
    if not re.fullmatch(r"[0-9]{1,9}", kilobytes):
        raise CosmosError(400, f"The limit on a continuation token is a number of kilobytes, not {kilobytes}.")
    return int(kilobytes) * 1024


def _ragged(limit: int, page_number: int) -> int:
    sizes = (0, 1, 0, 7, limit, limit // 2, limit)
    return min(limit, sizes[page_number % len(sizes)])
