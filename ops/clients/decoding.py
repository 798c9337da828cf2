"""Parse JSON from replies and files, with limits on size and depth."""

from __future__ import annotations

import json
from itertools import chain, compress
from pathlib import Path
from typing import Any, NoReturn

from ops.errors import Failed
from ops.model.rows import Row

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 64
_CONTAINERS = {dict, list}


def too_large(source: object) -> Failed:
    return Failed(f"{source} is larger than the limit of {MAX_BYTES // 2**20} MB.")


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Failed(f"Can't read {path}: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise too_large(path)
    return content


def read_json(path: Path) -> Any:
    return parse_json(read_file(path), str(path))


def parse_json(content: bytes, source: str) -> Any:
    too_deep = f"{source} is nested deeper than the limit of {MAX_DEPTH} levels."
    try:
        # This parser takes the byte-order marks and UTF-16 that Windows writes, and the half of a surrogate
        # pair that JavaScript leaves when it cuts text short.
        value = json.loads(content, parse_constant=_refuse_constant)
    except RecursionError:
        raise Failed(too_deep) from None
    except UnicodeDecodeError as error:
        raise Failed(f"{source} isn't UTF-8 text (byte {error.start:,}). Save it as UTF-8.") from error
    except ValueError as error:
        raise Failed(f"{source} {_why_not_json(content, error)}.") from error
    if _is_too_deep(value):
        raise Failed(too_deep)
    return value


def records(value: Any, source: str) -> list[Row]:
    """Return the value if it is a non-empty list of objects, and otherwise fail."""
    if not isinstance(value, list):
        raise Failed(f"{source} must be a JSON array of records, but is {kind_of(value)}.")
    if not value:
        raise Failed(f"{source} is empty. An empty source is never taken to mean that nothing exists.")
    for number, record in enumerate(value, start=1):
        if not isinstance(record, dict):
            raise Failed(f"{source}: record {number} is {kind_of(record)}, not an object.")
    return value


def kind_of(value: Any) -> str:
    kinds = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
    return kinds.get(type(value), "a number")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _why_not_json(content: bytes, error: ValueError) -> str:
    if not content.strip():
        return "is empty"
    if content.lstrip().startswith(b"<"):
        return "is an HTML page, not JSON"
    return f"is cut short or isn't valid JSON: {error}"


def _is_too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        children = list(chain.from_iterable(parent.values() if type(parent) is dict else parent for parent in level))
        level = list(compress(children, map(_CONTAINERS.__contains__, map(type, children))))
        if not level:
            return False
    return True
