"""Describe how two versions of a row differ, value by value. A contact detail appears only by its field's name."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import zip_longest

from ops.model import acl
from ops.model.changes import VISIBILITY, Change, differs
from ops.model.contact_details import HIDDEN, hide_contact_details
from ops.model.documents import LIST_FIELDS
from ops.model.rows import ABSENT, Row
from ops.model.values import has_value
from ops.model.word_diff import shortened, word_difference

LONG_TEXT = 200  # characters, past which only the words that differ are shown
PERSONAL_CONTAINERS = ("comments", "groups", "users")  # any value in these may name a person
_PERSONAL_FIELD = re.compile(
    "mail|phone|fax|postal|contact|lead|epd|member|author(?!type|it)|director|staff|user|(first|last|full)_?name|by$"
    "|secret|password|token",
    re.IGNORECASE,
)
_WITHHELD = " (values withheld)"
_PROJECT_FIELDS = ("projectId", "foldedInto")
_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True)
class Difference:
    line: str  # as in `s3Key: "a.pdf" → null`
    kind: str  # as in "s3Key emptied". Reports group rows by this


class Comparison:
    def __init__(self, change: Change, project_names: Mapping[str, str]) -> None:
        self._container = change.container
        self._before = change.before or {}
        self._after = change.row
        self._project_names = project_names

    def differences(self, fields: list[str]) -> Iterator[Difference]:
        """Yield the differences in these fields, with the visibility fields first."""
        for name in sorted(fields, key=lambda name: name not in VISIBILITY):
            old = self._before.get(name, ABSENT)
            new = self._after.get(name, ABSENT)
            is_personal = _is_personal(name) or (self._container in PERSONAL_CONTAINERS and name not in VISIBILITY)
            yield from self._diff_at(name, old, new, is_personal, kind="")

    def _diff_at(self, path: str, old: object, new: object, is_personal: bool, kind: str) -> Iterator[Difference]:
        """Yield the differences under `path`. A `kind` is inherited from a parent value added or removed whole."""
        if is_personal:
            yield Difference(path + _WITHHELD, kind or _kind(path, old, new))
        elif parts := _differing_parts(old, new):
            if type(old) is not type(new):
                kind = kind or _kind(path, old, new)
            for step, old_part, new_part in parts:
                yield from self._diff_at(path + step, old_part, new_part, _is_personal(step), kind)
        else:
            yield Difference(path + self._old_and_new(path, old, new), kind or _kind(path, old, new))

    def _old_and_new(self, path: str, old: object, new: object) -> str:
        before = self._text(path, old)
        after = self._text(path, new)
        if before == after:  # two List items can share a label
            before = _literal(old)
            after = _literal(new)
        if before == after:
            return _WITHHELD
        if max(len(before), len(after)) > LONG_TEXT and type(old) is type(new) and old and new:
            return f": {word_difference(before, after)}"
        return f": {shortened(before)} → {shortened(after)}"

    def _text(self, path: str, value: object) -> str:
        """Format a value. A reference appears as the name of what it refers to, without quotes."""
        if path in _PROJECT_FIELDS and isinstance(value, str) and value in self._project_names:
            return _one_line(f"{self._project_names[value]} ({value})")
        if _is_list_item(value) and isinstance(value, dict):
            return _one_line(value["name"])
        if path.endswith((".id", "Id", "Ids", "History")):
            if isinstance(value, list):
                return f"[{', '.join(self._text(path, item) for item in value)}]"
            if isinstance(value, str) and value in self._labels:
                return _one_line(self._labels[value])
        return _literal(value)

    @cached_property
    def _labels(self) -> dict[str, str]:
        """The names of the List items that either version of the row refers to, by id."""
        rows = (self._before, self._after)
        pairs = [(row.get(id_field), row.get(field)) for row in rows for field, id_field in LIST_FIELDS.items()]
        if self._container == "projects":
            pairs += [(item["_id"], item["name"]) for row in rows for item in _list_items(row)]
        return {id: label for id, label in pairs if isinstance(id, str) and isinstance(label, str) and label != id}


@lru_cache(maxsize=1024)
def _is_personal(field: str) -> bool:
    return bool(_PERSONAL_FIELD.search(field))


def _differing_parts(old: object, new: object) -> list[tuple[str, object, object]]:
    """Return (path step, old, new) for each differing member of two objects or two lists of objects."""
    present = [value for value in (old, new) if value is not None and value is not ABSENT]
    parts: list[tuple[str, object, object]] = []
    if all(isinstance(value, dict) for value in present):
        before, after = (value if isinstance(value, dict) else {} for value in (old, new))
        if before.get("_id") == after.get("_id") or not all(map(_is_list_item, present)):
            parts = [(f".{key}", before.get(key, ABSENT), after.get(key, ABSENT)) for key in before | after]
    elif all(isinstance(value, list) and all(isinstance(item, dict) for item in value) for value in present):
        pairs = zip_longest(*(value if isinstance(value, list) else [] for value in (old, new)), fillvalue=ABSENT)
        parts = [(f"[{number}]", one, other) for number, (one, other) in enumerate(pairs)]
    return [(step, one, other) for step, one, other in parts if differs(one, other)]


def _kind(path: str, old: object, new: object) -> str:
    had, has = (value is not ABSENT and has_value(value) for value in (old, new))
    if path in ("read", "ownRead") and (acl.is_wider(new, old) or acl.is_wider(old, new)):
        verb = "widened" if acl.is_wider(new, old) else "narrowed"
    else:
        verb = "changed" if had == has else "emptied" if had else "filled"
    return f"{re.sub(r'[0-9]+]', ']', path)} {verb}"


def _is_list_item(value: object) -> bool:
    match value:
        case {"_schemaName": "List", "_id": str(), "name": str()}:
            return True
    return False


def _list_items(value: object) -> Iterator[Row]:
    if isinstance(value, dict) and _is_list_item(value):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _list_items(part)


def _literal(value: object) -> str:
    return "(absent)" if value is ABSENT else _json(_without_contact_details(value))


def _without_contact_details(value: object) -> object:
    match value:
        case str():
            return hide_contact_details(value)
        case list():
            return [_without_contact_details(item) for item in value]
        case dict():
            return {key: HIDDEN if _is_personal(key) else _without_contact_details(value[key]) for key in value}
    return value


def _one_line(name: str) -> str:
    return " ".join(name.split())
