"""Partial document update."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from ops.model.rows import ABSENT, SYSTEM_FIELDS, Row
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.evaluate import Evaluator, Scope
from ops.sandbox.cosmos.grammar import parse_condition
from ops.sandbox.cosmos.syntax import Literal
from ops.sandbox.cosmos.values import KINDS

MAX_OPERATIONS = 10


class Patch:
    def __init__(self, body: Any, partition_field: str) -> None:
        match body:
            case {"operations": [_, *_] as operations} if isinstance(body.get("condition", ""), str):
                self._operations = operations
            case _:
                raise CosmosError(400, "A patch needs a list of operations, and its condition is a string.")
        if len(operations) > MAX_OPERATIONS:
            raise CosmosError(400, f"A patch holds at most {MAX_OPERATIONS} operations, not {len(operations)}.")
        for operation in operations:
            _refuse_immutable(operation, ("id", partition_field))
        self._condition = _predicate(body["condition"]) if "condition" in body else None

    def apply(self, row: Row) -> None:
        if self._condition and self._condition(row) is not True:
            raise CosmosError(412, "The patch's condition isn't met.")
        for operation in self._operations:
            _apply(row, operation)


@lru_cache(maxsize=256)
def _predicate(text: str) -> Evaluator:
    query = parse_condition(text)
    return Scope(query.alias, {}).compile(query.where or Literal(True))


def _refuse_immutable(operation: Any, fields: tuple[str, ...]) -> None:
    """Even where the value stays the same: the docs don't say that Cosmos allows that."""
    for path in (operation.get("path"), operation.get("from")) if isinstance(operation, dict) else ():
        if path in [f"/{field}" for field in fields]:
            raise CosmosError(400, f"{path} is the id or the partition key, which can't be patched.")


def _apply(row: Row, operation: Any) -> None:
    match operation:
        case {"op": "set" | "add" as verb, "path": str(path), "value": value}:
            _put(row, path, value, insert=verb == "add")
        case {"op": "replace", "path": str(path), "value": value}:
            _take(row, path)
            _put(row, path, value, insert=True)
        case {"op": "remove", "path": str(path)}:
            _take(row, path)
        case {"op": "move", "from": str(source), "path": str(path)}:
            _put(row, path, _take(row, source), insert=True)
        case {"op": "incr", "path": str(path), "value": step}:
            current = _member(*_locate(row, path))
            current = 0 if current is ABSENT else current
            if {KINDS[type(current)], KINDS[type(step)]} != {"number"}:
                raise CosmosError(400, f"Only a number can be incremented, and only by a number: {path}.")
            _put(row, path, current + step, insert=False)
        case _:
            raise CosmosError(400, f"This is no patch operation: {str(operation)[:200]}.")


def _put(row: Row, path: str, value: Any, insert: bool) -> None:
    parent, step = _locate(row, path)
    if isinstance(parent, list) and (insert or step == len(parent)):
        parent.insert(int(step), value)
    else:
        parent[step] = value


def _take(row: Row, path: str) -> Any:
    parent, step = _locate(row, path)
    if _member(parent, step) is ABSENT:
        raise CosmosError(400, f"The row has nothing at {path}.")
    return parent.pop(step)


def _member(parent: Any, step: str | int) -> Any:
    if isinstance(parent, dict):
        return parent.get(step, ABSENT)
    return parent[step] if int(step) < len(parent) else ABSENT


def _locate(row: Row, path: str) -> tuple[Any, str | int]:
    """The object or array that the path ends in, and the name or index there."""
    start, *names = (name.replace("~1", "/").replace("~0", "~") for name in path.split("/"))
    if start or not names or not all(names) or names[0] in SYSTEM_FIELDS:
        raise CosmosError(400, f"The path {path!r} can't be patched.")
    parent: Any = row
    for name in names[:-1]:
        parent = _member(parent, _step(parent, name, path))
    return parent, _step(parent, names[-1], path)


def _step(parent: Any, name: str, path: str) -> str | int:
    if isinstance(parent, dict):
        return name
    if isinstance(parent, list) and name == "-":
        return len(parent)
    if isinstance(parent, list) and name.isdecimal() and int(name) <= len(parent):
        return int(name)
    raise CosmosError(400, f"The path {path} leads through something that the row doesn't have.")
