"""How the fields that a rule returns are set on a row. Nothing that the rule doesn't name is removed."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Final

from ops.model.rows import Row
from ops.model.values import as_object, has_value


class _Removal(Enum):
    REMOVE = "REMOVE"


REMOVE: Final = _Removal.REMOVE
"""The value that a rule gives a field to remove it."""


def with_edits(row: Row, edits: Mapping[object, object]) -> Row:
    """Return the row with a rule's fields. A name with dots is a path, unless the row has a field of that very name."""
    for name, value in edits.items():
        if isinstance(name, str) and name not in row:
            name, *path = name.split(".")
            _require_objects_along(row, name, path)
            for step in reversed(path):
                value = {step: value}
        row = _merged(row, {name: value})
    return row


def lost_fields(before: Row, after: Row, prefix: str = "") -> Iterator[str]:
    """Yield the path of each field, at any depth, that is removed or loses its value."""
    for name, value in before.items():
        if name not in after or (has_value(value) and not has_value(after[name])):
            yield prefix + name
        elif isinstance(value, dict) and value != after[name]:
            yield from lost_fields(value, as_object(after[name]), f"{prefix}{name}.")


def removed_fields(before: Row, after: Row, prefix: str = "") -> Iterator[str]:
    """Yield the path of each field, at any depth, that `after` lacks."""
    for name, value in before.items():
        if name not in after:
            yield prefix + name
        elif isinstance(value, dict) and isinstance(after[name], dict):
            yield from removed_fields(value, after[name], f"{prefix}{name}.")


def _merged(stored: Row, edits: Mapping[object, object]) -> Row:
    """Return an object with these edits. An object is merged into the stored one, and any other value replaces it."""
    merged = dict(stored)
    for name, value in edits.items():
        if not isinstance(name, str):
            raise TypeError(f"a field's name must be text, not {name!r}")
        if "." in name and name not in stored:
            raise ValueError(f"{name} has a dot, and is inside another field. Give its whole path as one name instead")
        if value is REMOVE:
            merged.pop(name, None)
        elif not isinstance(value, Mapping):
            merged[name] = json.loads(json.dumps(value, allow_nan=False))
        elif (inner := _merged(as_object(stored.get(name)), value)) or not value or isinstance(stored.get(name), dict):
            merged[name] = inner  # not otherwise, or removing a.b would create an empty a
    return merged


def _require_objects_along(row: Row, name: str, path: list[str]) -> None:
    steps, value = [name, *path], row.get(name)
    if not all(steps):
        raise ValueError(f"{'.'.join(steps)!r} isn't a field's name or path")
    for depth, step in enumerate(path, start=1):
        if value is not None and not isinstance(value, dict):
            raise ValueError(f"{'.'.join(steps)} can't be set, because {'.'.join(steps[:depth])} isn't an object")
        value = as_object(value).get(step)
