"""Index definitions: the defaults that the service adds, and the changes that it allows in place."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from ops.model.rows import Row, timestamp
from ops.sandbox.search.errors import SearchError, expect, refuse_unsupported, with_defaults

STRING = "Edm.String"
STRINGS = "Collection(Edm.String)"
BOOLEAN = "Edm.Boolean"
POINT = "Edm.GeographyPoint"
DATE = "Edm.DateTimeOffset"

_ODATA_DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def utc_date(value: Any) -> str | None:
    """Return a date as an index keeps it, in UTC and to the millisecond, or None if it lacks a time or a zone."""
    try:
        return timestamp(datetime.fromisoformat(value)) if _ODATA_DATE.fullmatch(value) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _is_point(value: Any) -> bool:
    match value:
        case {"type": "Point", "coordinates": [int() | float() as longitude, int() | float() as latitude]}:
            return abs(longitude) <= 180 and abs(latitude) <= 90
    return False


HOLDS: dict[str, Callable[[Any], bool]] = {
    STRING: lambda value: type(value) is str,
    STRINGS: lambda value: type(value) is list and all(type(item) is str for item in value),
    BOOLEAN: lambda value: type(value) is bool,
    POINT: _is_point,
    DATE: lambda value: utc_date(value) is not None,
    "Edm.Int32": lambda value: type(value) is int and -(2**31) <= value < 2**31,
    "Edm.Int64": lambda value: type(value) is int and -(2**63) <= value < 2**63,
}

_INDEX: Row = {
    "name": "",
    "description": None,
    "defaultScoringProfile": None,
    "fields": [],
    "scoringProfiles": [],
    "corsOptions": None,
    "suggesters": [],
    "analyzers": [],
    "normalizers": [],
    "tokenizers": [],
    "tokenFilters": [],
    "charFilters": [],
    "encryptionKey": None,
    "similarity": {},
    "semantic": None,
    "vectorSearch": None,
}
_SIMILARITY: Row = {"@odata.type": "#Microsoft.Azure.Search.BM25Similarity", "k1": None, "b": None}
_FIELD: Row = {
    "name": "",
    "type": "",
    "searchable": True,
    "filterable": True,
    "retrievable": True,
    "stored": True,
    "sortable": True,
    "facetable": True,
    "key": False,
    "indexAnalyzer": None,
    "searchAnalyzer": None,
    "analyzer": None,
    "normalizer": None,
    "dimensions": None,
    "vectorSearchProfile": None,
    "vectorEncoding": None,
    "synonymMaps": [],
}
_CHANGEABLE_IN_A_FIELD = {"retrievable", "searchAnalyzer", "synonymMaps"}
_NEED_DOWNTIME = ("analyzers", "normalizers", "tokenizers", "tokenFilters", "charFilters", "similarity")


def complete_index(given: Row) -> Row:
    index = with_defaults(given, _INDEX, "The index")
    refuse_unsupported(index, "vectorSearch", "encryptionKey")
    index["similarity"] = with_defaults(index["similarity"], _SIMILARITY, "The similarity")
    index["fields"] = fields = [_complete_field(field) for field in index["fields"]]
    if len({field["name"].lower() for field in fields}) < len(fields):
        raise SearchError("Two fields of the index have the same name.")
    if [field["type"] for field in fields if field["key"]] != [STRING]:
        raise SearchError(f"An index needs exactly one key field, of type {STRING}.")
    return index


def _complete_field(given: object) -> Row:
    kind = expect(expect(given, dict, "A field").get("type"), str, "A field's type")
    if kind not in HOLDS:
        raise SearchError(f"The sandbox doesn't support fields of type '{kind}'.")
    possible = {"searchable": kind in (STRING, STRINGS), "sortable": kind != STRINGS, "facetable": kind != POINT}
    field = with_defaults(given, _FIELD | possible, "A field")
    refuse_unsupported(field, "normalizer", "dimensions", "vectorSearchProfile", "vectorEncoding")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,127}", field["name"]):
        raise SearchError(f"'{field['name']}' is not a valid field name.")
    for attribute, allowed in possible.items():
        if field[attribute] and not allowed:
            raise SearchError(f"The field '{field['name']}' of type {kind} cannot be {attribute}.")
    return field


def check_in_place(old: Row, new: Row, allow_downtime: bool) -> None:
    """Refuse a change that only a rebuild of the index could make."""
    new_fields = {field["name"]: field for field in new["fields"]}
    for field in old["fields"]:
        name = field["name"]
        if name not in new_fields:
            raise SearchError(f"Existing field(s) '{name}' cannot be deleted.")
        if any(field[key] != new_fields[name][key] for key in field.keys() - _CHANGEABLE_IN_A_FIELD):
            raise SearchError(f"Existing field '{name}' cannot be changed.")
        if _suggests(old, name) != _suggests(new, name):
            raise SearchError(f"Existing field '{name}' cannot be added to a suggester or removed from one.")
    for key in _NEED_DOWNTIME:
        if old[key] != new[key] and not allow_downtime:
            raise SearchError(f"A change of '{key}' would cause downtime, and needs allowIndexDowntime=true.")


def _suggests(index: Row, field: str) -> bool:
    return any(field in expect(each, dict, "A suggester").get("sourceFields", ()) for each in index["suggesters"])


class Schema:
    """The fields of one index, by name."""

    def __init__(self, index: Row) -> None:
        self.name: str = index["name"]
        self.fields: dict[str, Row] = {field["name"]: field for field in index["fields"]}
        self.key: str = next(name for name, field in self.fields.items() if field["key"])

    def type_of(self, name: str, must_be: str | None = None) -> str:
        if name not in self.fields:
            raise SearchError(f"Could not find a property named '{name}' on type 'search.document'.")
        if must_be and not self.fields[name][must_be]:
            raise SearchError(f"'{name}' is not a {must_be} field.")
        kind: str = self.fields[name]["type"]
        return kind

    def checked(self, row: Row) -> Row:
        key = row.get(self.key)
        if not isinstance(key, str) or not re.fullmatch(r"[A-Za-z0-9=-][A-Za-z0-9_=-]{0,1023}", key):
            raise SearchError(
                f"Invalid document key: {key!r}. A key holds letters, digits, underscores, dashes and equal signs."
            )
        for name, value in row.items():
            kind = self.type_of(name)
            if value is not None and not HOLDS[kind](value):
                raise SearchError(f"Cannot convert {value!r} to {kind}, the type of the field '{name}'.")
        return row
