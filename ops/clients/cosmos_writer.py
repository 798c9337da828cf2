"""The Cosmos writer: create, replace, patch and delete, in batches. There is no upsert: each is conditional."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from azure.cosmos.exceptions import CosmosBatchOperationError

from ops.clients.azure import RESENT, first_line, support_details
from ops.clients.cosmos import Container, SdkOperation
from ops.errors import Failed, Interrupted
from ops.model.rows import ITEM_HASH, PARTITION_FIELD, SYSTEM_FIELDS, Partition, Row, without_system_fields

MAX_BATCH_OPERATIONS = 100
MAX_BATCH_BYTES = 2_000_000
OPERATION_OVERHEAD_BYTES = 200
NOT_FOUND, EXISTS, CHANGED = 404, 409, 412


@dataclass(frozen=True)
class Create:
    row: Row

    def for_sdk(self) -> SdkOperation:
        return "create", (without_system_fields(self.row),), {}


@dataclass(frozen=True)
class Replace:
    row: Row
    etag: str

    def for_sdk(self) -> SdkOperation:
        # Guard: If-Match on replace
        options = {"if_match_etag": self.etag}
        return "replace", (self.row["id"], without_system_fields(self.row)), options


@dataclass(frozen=True)
class Delete:
    id: str
    etag: str

    def for_sdk(self) -> SdkOperation:
        # Guard: If-Match on delete
        options = {"if_match_etag": self.etag}
        return "delete", (self.id,), options


@dataclass(frozen=True)
class Patch:
    """Sets up to ten fields, guarded by an etag, a `condition` (what follows WHERE), or both.

    It can't set the id, a system field or the partition key.
    """

    id: str
    values: Mapping[str, Any]
    etag: str | None = None
    condition: str | None = None

    def __post_init__(self) -> None:
        if not (self.etag or self.condition):
            raise ValueError("A patch needs an etag or a condition.")
        self.refuse_fields("id", *SYSTEM_FIELDS)

    def refuse_fields(self, *immutable: str) -> None:
        if named := [name for name in self.values if name in immutable]:
            raise ValueError(f"A patch can't set {named[0]}, even to the value that it has.")

    def for_sdk(self) -> SdkOperation:
        steps = [{"op": "set", "path": _path(name), "value": value} for name, value in self.values.items()]
        # Guard: If-Match on patch
        options = {"if_match_etag": self.etag} if self.etag else {}
        if self.condition:
            options["filter_predicate"] = f"FROM c WHERE {self.condition}"
        return "patch", (self.id, steps), options


def _path(field: str) -> str:
    """Return the JSON pointer to a top-level field, with `~` and `/` escaped."""
    return "/" + field.replace("~", "~0").replace("/", "~1")


Operation = Create | Replace | Delete | Patch


def literal(text: str) -> str:
    """Quote text for a patch condition, which takes no parameters."""
    return json.dumps(text)


@dataclass(frozen=True)
class WriteResult:
    status: int | None  # None if there was no answer, or the write was never sent
    etag: str | None = None
    error: str = ""
    is_in_doubt: bool = False  # an attempt got no answer. It may have landed, and be what a later one conflicted with

    @property
    def landed(self) -> bool:
        return self.status is not None and self.status < 300

    @property
    def conflicted(self) -> bool:
        """Whether the row changed since we read it. The change may be this write, if its first reply was lost."""
        return self.status in (NOT_FOUND, EXISTS, CHANGED)


class Writer(Container):
    def write_one(self, partition: Partition, operation: Operation) -> WriteResult:
        return self.write(partition, [operation])[0]

    def write(self, partition: Partition, operations: Sequence[Operation]) -> list[WriteResult]:
        """Send any number of operations in atomic batches, and return an outcome for each, in order.

        A refused operation is dropped from its batch, and the rest are resent. This doesn't raise when Cosmos fails or
        the run is stopped, because the writes that landed before then must still be counted.
        """
        for operation in operations:
            if isinstance(operation, Patch):
                operation.refuse_fields(PARTITION_FIELD.get(self.name, "id"))
        if self.name == "chunks":
            operations = list(map(_without_item_hash, operations))
        outcomes: dict[int, WriteResult] = {}
        unsent = WriteResult(None)
        batch: list[int] = []
        is_in_doubt = False
        try:
            for batch in _split_into_batches(operations):
                is_in_doubt = False  # if a batch landed but its reply was lost, each operation conflicts in turn
                while batch:
                    answers = self._send(partition, {position: operations[position] for position in batch})
                    is_in_doubt = is_in_doubt or any(outcome.is_in_doubt for outcome in answers.values())
                    outcomes |= {position: replace(each, is_in_doubt=is_in_doubt) for position, each in answers.items()}
                    batch = [position for position in batch if position not in outcomes]
                self._probe_for_throttling()
        except (Failed, Interrupted) as error:
            status = getattr(error, "status", None)
            # A 404 for a whole batch is about the container, and must not read as "the row is gone".
            unsent = WriteResult(None if WriteResult(status).conflicted else status, error=str(error))
            outcomes |= dict.fromkeys(batch, replace(unsent, is_in_doubt=is_in_doubt or error.is_in_doubt))
        return [outcomes.get(position, unsent) for position in range(len(operations))]

    def _send(self, partition: Partition, batch: dict[int, Operation]) -> dict[int, WriteResult]:
        # Built afresh for each call, because the SDK pops the etag and the condition from the dicts it is given.
        operations = [operation.for_sdk() for operation in batch.values()]
        with self._errors("write to"):
            try:
                results = self._execute_batch(partition, operations)
            except CosmosBatchOperationError as error:
                return {list(batch)[error.error_index]: _refusal(error)}
        return {
            position: WriteResult(result["statusCode"], result.get("eTag"))
            for position, result in zip(batch, results, strict=True)
        }


def _without_item_hash(operation: Operation) -> Operation:
    """Make a chunk's patch set itemHash to null, as the app's patches do."""
    if not isinstance(operation, Patch):
        return operation
    return replace(operation, values={**operation.values, ITEM_HASH: None})


def _refusal(error: CosmosBatchOperationError) -> WriteResult:
    result = error.operation_responses[error.error_index]
    cause = f": {first_line(result['message'])}" if result.get("message") else ""
    details = support_details(error.headers, result.get("subStatusCode"))
    message = f"Cosmos refused the write (HTTP {error.status_code}){cause}.{details}"
    return WriteResult(error.status_code, error=message, is_in_doubt=RESENT in error.headers)


def _split_into_batches(operations: Sequence[Operation]) -> Iterator[list[int]]:
    batch: list[int] = []
    batch_bytes = 0
    for position, operation in enumerate(operations):
        size = _wire_bytes(operation)
        if batch and (len(batch) == MAX_BATCH_OPERATIONS or batch_bytes + size > MAX_BATCH_BYTES):
            yield batch
            batch, batch_bytes = [], 0
        batch.append(position)
        batch_bytes += size
    if batch:
        yield batch


def _wire_bytes(operation: Operation) -> int:
    # The SDK sends the standard library's JSON, in which a character outside ASCII takes six bytes or twelve.
    return len(json.dumps(operation.for_sdk(), separators=(",", ":"))) + OPERATION_OVERHEAD_BYTES
