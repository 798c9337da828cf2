"""Operations on single rows, and the limits that a row must keep to."""

from __future__ import annotations

import os
from base64 import b64encode
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

import orjson

from ops.model.rows import Row, without_system_fields
from ops.sandbox.cosmos.charges import read_charge, write_charge
from ops.sandbox.cosmos.containers import Container
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.patch import Patch
from ops.sandbox.cosmos.store import Item, Store
from ops.sandbox.cosmos.values import identity, lookup

MAX_ITEM_BYTES = 2 * 1024 * 1024
MAX_ID_BYTES = 1023
MAX_NESTING = 128


class Operation(NamedTuple):
    kind: str  # as a batch names it: Create, Upsert, Read, Replace, Patch or Delete
    id: Any
    body: Any
    if_match: str | None


class Outcome(NamedTuple):
    status: int
    charge: float
    body: bytes | None = None
    etag: str | None = None


def stamp(container: Container, row: Any, ts: int) -> tuple[Item, str]:
    """The row as it will be stored, with fresh system fields, and its etag."""
    id = _id_of(row)
    key = container.checked_partition_key(lookup(row, container.partition_steps))
    rid = b64encode(blake2b((key + id).encode(), digest_size=16).digest(), altchars=b"+-").decode()
    etag = f'"{os.urandom(16).hex()}"'
    system = {"_rid": rid, "_self": f"{container.link}docs/{rid}/", "_etag": etag, "_attachments": "attachments/"}
    own = _encode(without_system_fields(row))
    return Item(id, key, ts, own[:-1] + b"," + orjson.dumps({**system, "_ts": ts})[1:]), etag


def _id_of(row: Any) -> str:
    id = row.get("id") if isinstance(row, dict) else None
    if not isinstance(id, str) or not 0 < len(id.encode()) <= MAX_ID_BYTES or "/" in id or "\\" in id:
        raise CosmosError(400, f"An id is a string of 1 to {MAX_ID_BYTES:,} bytes without / or \\, not {id!r:.80}.")
    return id


def _encode(row: Row) -> bytes:
    try:
        body = orjson.dumps(row)
    except orjson.JSONEncodeError as error:
        raise CosmosError(400, f"The row {row['id']!r} isn't valid JSON: {error}.") from None
    if len(body) > MAX_ITEM_BYTES:
        raise CosmosError(413, f"The row {row['id']!r} has {len(body):,} bytes, over the limit of {MAX_ITEM_BYTES:,}.")
    if body.count(b"{") + body.count(b"[") > MAX_NESTING and _nesting(row) > MAX_NESTING + 1:
        raise CosmosError(400, f"The row {row['id']!r} is nested more than {MAX_NESTING} levels deep.")
    return body


def _nesting(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_nesting, value.values() if isinstance(value, dict) else value), default=0)


@dataclass(frozen=True)
class LogicalPartition:
    """The rows under one partition key, for the length of one transaction."""

    store: Store
    container: Container
    key: str
    ts: int
    same_value_patch_keeps_ts: bool

    def perform(self, operation: Operation) -> Outcome:
        match operation:
            case Operation("Create" | "Upsert"):
                return self._insert(operation)
            case Operation("Read", str(id)):
                stored, row = self._existing(id, if_match=None)
                return Outcome(200, read_charge(len(stored)), stored, row["_etag"])
            case Operation("Replace", str(id), body, if_match):
                self._existing(id, if_match)
                return self._write(id, body, replaces=True)
            case Operation("Patch", str(id), body, if_match):
                patch = Patch(body, "/".join(self.container.partition_steps))
                stored, row = self._existing(id, if_match)
                patch.apply(row)
                if self.same_value_patch_keeps_ts and identity(row) == identity(orjson.loads(stored)):
                    return Outcome(200, write_charge(len(stored), True), stored, row["_etag"])
                return self._write(id, row, replaces=True)
            case Operation("Delete", str(id), _, if_match):
                stored, _ = self._existing(id, if_match)
                self.store.delete(self.container, id, self.key)
                return Outcome(204, write_charge(len(stored)))
        raise CosmosError(400, f"{operation.kind!r} with the id {operation.id!r} is no operation.")

    def _insert(self, operation: Operation) -> Outcome:
        id = _id_of(operation.body)
        stored = self.store.read(self.container, id, self.key)
        if stored and operation.kind == "Create":
            raise CosmosError(409, f"The partition already has a row with the id {id!r}.")
        if stored:  # As in Cosmos, If-Match doesn't stop an upsert from bringing back a deleted row.
            _check_etag(orjson.loads(stored), operation.if_match)
        return self._write(id, operation.body, replaces=bool(stored))

    def _existing(self, id: str, if_match: str | None) -> tuple[bytes, Row]:
        stored = self.store.read(self.container, id, self.key)
        if stored is None:
            raise CosmosError(404, f"The partition has no row with the id {id!r}.")
        row = orjson.loads(stored)
        _check_etag(row, if_match)
        return stored, row

    def _write(self, id: str, row: Any, replaces: bool) -> Outcome:
        item, etag = stamp(self.container, row, self.ts)
        if item.key != self.key:
            raise CosmosError(400, f"The row's partition key is {item.key}, the request's {self.key}.", substatus=1001)
        if item.id != id:
            raise CosmosError(400, f"The row's id is {item.id!r}, the request's {id!r}.")
        self.store.write(self.container, [item])
        return Outcome(200 if replaces else 201, write_charge(len(item.body), replaces), item.body, etag)


def _check_etag(row: Row, if_match: str | None) -> None:
    if if_match not in (None, "*", row["_etag"]):
        raise CosmosError(412, "The row has changed since that etag was read.")
