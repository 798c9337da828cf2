"""Point requests and transactional batches, as they travel on the wire."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import orjson

from ops.model.rows import Row
from ops.sandbox.cosmos.charges import REFUSAL_CHARGE, charge_header
from ops.sandbox.cosmos.containers import Container
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.headers import flag, partition_in
from ops.sandbox.cosmos.items import LogicalPartition, Operation, Outcome
from ops.sandbox.cosmos.store import Store
from ops.sandbox.http import Reply, Request

MAX_BATCH_OPERATIONS = 100
MAX_BATCH_BYTES = 2 * 1024 * 1024


@dataclass(frozen=True)
class ItemRequest:
    store: Store
    container: Container
    request: Request
    now: Callable[[], float]
    same_value_patch_keeps_ts: bool

    def point(self, kind: str, id: str | None) -> Reply:
        request = self.request
        operation = Operation(kind, id, request.json if request.body else None, request.headers.get("if-match"))
        with nullcontext() if kind == "Read" else self.store.transaction():
            outcome = self._partition(self._key()).perform(operation)
        headers = charge_header(outcome.charge) | ({"etag": outcome.etag} if outcome.etag else {})
        return Reply(outcome.status, self._echo(operation, outcome), headers)

    def batch(self) -> Reply:
        operations = self._operations()
        outcomes: list[Outcome] = []
        key = self._key()
        try:
            with self.store.transaction():
                partition = self._partition(key)
                for operation in operations:
                    outcomes.append(partition.perform(operation))
        except CosmosError as error:
            return _rolled_back(len(operations), len(outcomes), error)
        results = [self._result(operation, outcome) for operation, outcome in zip(operations, outcomes, strict=True)]
        return Reply(200, results, charge_header(sum(outcome.charge for outcome in outcomes)))

    def _key(self) -> str:
        key = partition_in(self.request, self.container)
        if key is None:
            raise CosmosError(400, "This operation needs a partition key.")
        return key

    def _partition(self, key: str) -> LogicalPartition:
        """Call it inside the transaction, so that _ts never runs backwards from one commit to the next."""
        return LogicalPartition(self.store, self.container, key, int(self.now()), self.same_value_patch_keeps_ts)

    def _operations(self) -> list[Operation]:
        request = self.request
        if not flag(request, "x-ms-cosmos-batch-atomic"):
            raise CosmosError(400, "The sandbox serves only atomic batches.")
        if len(request.body) > MAX_BATCH_BYTES:
            raise CosmosError(413, f"The batch has {len(request.body):,} bytes, over the limit of {MAX_BATCH_BYTES:,}.")
        if not isinstance(request.json, list) or not 0 < len(request.json) <= MAX_BATCH_OPERATIONS:
            raise CosmosError(400, f"A batch holds 1 to {MAX_BATCH_OPERATIONS} operations.")
        return [_operation(entry) for entry in request.json]

    def _echo(self, operation: Operation, outcome: Outcome) -> bytes | None:
        minimal = self.request.headers.get("prefer") == "return=minimal"
        return None if minimal and operation.kind != "Read" else outcome.body

    def _result(self, operation: Operation, outcome: Outcome) -> Row:
        result: Row = {"statusCode": outcome.status, "requestCharge": round(outcome.charge, 2)}
        if outcome.etag:
            result["eTag"] = outcome.etag
        if body := self._echo(operation, outcome):
            result["resourceBody"] = orjson.Fragment(body)
        return result


def _operation(entry: Any) -> Operation:
    if not isinstance(entry, dict) or not entry.keys() <= {"operationType", "id", "resourceBody", "ifMatch"}:
        raise CosmosError(400, "The sandbox's batch operations have operationType, id, resourceBody and ifMatch.")
    return Operation(entry.get("operationType", ""), entry.get("id"), entry.get("resourceBody"), entry.get("ifMatch"))


def _rolled_back(size: int, offender: int, error: CosmosError) -> Reply:
    results: list[Row] = [
        {"statusCode": 424, "requestCharge": REFUSAL_CHARGE if index < offender else 0} for index in range(size)
    ]
    results[offender] = {
        "statusCode": error.status,
        "subStatusCode": error.substatus,
        "requestCharge": REFUSAL_CHARGE,
        "message": str(error),
    }
    return Reply(207, results, charge_header(REFUSAL_CHARGE * (offender + 1)))
