"""Reads the request headers that carry options."""

from __future__ import annotations

import orjson

from ops.sandbox.cosmos.containers import Container
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.http import Request

MAX_HEADER_BYTES = 16 * 1024

# Each would change the answer, so ignoring one would be a guess.
_UNSERVED = (
    "if-none-match",
    "a-im",
    "x-ms-documentdb-pre-trigger-include",
    "x-ms-documentdb-post-trigger-include",
    "x-ms-indexing-directive",
    "x-ms-start-epk",
)


def flag(request: Request, name: str) -> bool:
    return request.headers.get(name, "").lower() == "true"


def partition_in(request: Request, container: Container) -> str | None:
    header = request.headers.get("x-ms-documentdb-partitionkey")
    if header is None:
        return None
    match orjson.loads(header):
        case [value]:
            return container.checked_partition_key(value)
    raise CosmosError(400, f"The partition key header must be an array of one value, not {header}.")


def refuse_unserved(request: Request) -> None:
    for name in _UNSERVED:
        if name in request.headers:
            raise CosmosError(400, f"The sandbox doesn't serve the header {name}.")


def refuse_long_headers(request: Request) -> None:
    if sum(len(f"{name}: {value}\r\n") for name, value in request.headers.items()) > MAX_HEADER_BYTES:
        raise CosmosError(400, "The size of the request headers is too long.")
