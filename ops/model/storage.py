"""Check a row against Cosmos's item limits while planning, so that no write fails on them halfway through a run."""

from __future__ import annotations

import json
import math
import re
import reprlib
from typing import Any, Final

import orjson

from ops.model.rows import Row, partition_field
from ops.model.values import LARGEST_EXACT_INTEGER

MAX_ID_BYTES: Final = 1023
MAX_PARTITION_KEY_BYTES: Final = 101  # DEMI's keys are of version 1, which ignores any later bytes
MAX_DEPTH: Final = 128
# 2 MB, less room for the system fields, the fields added when sending, and the batch envelope, which repeats the id.
MAX_ROW_BYTES: Final = 2_000_000 - 16_000

_NOT_IN_AN_ID: Final = re.compile(r"[/\\?#\x00-\x1f]")
_ALWAYS_FINE: Final = frozenset({str, bool, type(None)})
# The SDK escapes non-ASCII characters and pads separators, so one byte of compact JSON becomes at most six.
_GROWTH_WHEN_SENT: Final = 6


def why_unstorable(container: str, row: Row) -> str | None:
    """Say why Cosmos would refuse this row, alter it or leave it unreachable, or return None."""
    # The text is checked before the keys, because a key with a lone surrogate can't be encoded to measure it.
    return _value_refusal(row) or _text_refusal(row) or _id_refusal(row.get("id")) or _key_refusal(container, row)


def _id_refusal(row_id: object) -> str | None:
    if not isinstance(row_id, str):
        return f"its id should be text, not {reprlib.repr(row_id)}"
    if not row_id:
        return "its id is empty"
    if character := _NOT_IN_AN_ID.search(row_id):
        return f"its id contains {character[0]!r}"
    if row_id.endswith(" "):
        return "its id ends in a space"
    if row_id in (".", ".."):
        return f"its id is {row_id!r}, which a URL can't address"
    if (size := len(row_id.encode())) > MAX_ID_BYTES:
        return f"its id is {size:,} bytes long, over the limit of {MAX_ID_BYTES:,}"
    return None


def _key_refusal(container: str, row: Row) -> str | None:
    field = partition_field(container, row)
    key = row.get(field)
    if isinstance(key, dict | list):
        return f"its partition key {field} should be a plain value, not {reprlib.repr(key)}"
    if isinstance(key, str) and (size := len(key.encode())) > MAX_PARTITION_KEY_BYTES:
        return f"its partition key {field} is {size:,} bytes long, over the limit of {MAX_PARTITION_KEY_BYTES:,}"
    return None


def _value_refusal(row: Row) -> str | None:
    for field, value in row.items():
        if type(value) not in _ALWAYS_FINE and (cause := _nested_refusal(value, depth=1)):
            return f"its field {reprlib.repr(field)} {cause}"
    return None


def _nested_refusal(value: Any, depth: int) -> str | None:
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            return f"is nested more than {MAX_DEPTH} levels deep"
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) not in _ALWAYS_FINE and (cause := _nested_refusal(item, depth + 1)):
                return cause
    elif isinstance(value, float) and not math.isfinite(value):
        return f"has the value {value}, which JSON can't express"
    elif isinstance(value, int) and abs(value) > LARGEST_EXACT_INTEGER:
        return "has a whole number past 2^53, which Cosmos would round"
    return None


def _text_refusal(row: Row) -> str | None:
    try:
        size = len(orjson.dumps(row))
    except orjson.JSONEncodeError as error:
        return f"it can't be written as JSON: {error}"
    if size * _GROWTH_WHEN_SENT > MAX_ROW_BYTES and (size := len(json.dumps(row))) > MAX_ROW_BYTES:
        return f"it is {size:,} bytes as sent, over the limit of {MAX_ROW_BYTES:,}"
    return None
