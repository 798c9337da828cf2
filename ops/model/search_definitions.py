"""AI Search definitions, as the REST API's JSON: what fills a field, how two differ, and what a PUT sends."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ops.model.chunks import VERSION, ParentFields
from ops.model.rows import Row
from ops.model.search_queries import Query, properties_in, read_query

Kind = Literal["indexes", "datasources", "indexers"]
NOUNS: dict[Kind, str] = {"indexes": "index", "datasources": "data source", "indexers": "indexer"}  # in PUT order

ETAG = "@odata.etag"
SECRET_PARTS = ("encryptionKey", "cache", "vectorSearch")  # these can contain a key or a password
_SERVER_KEYS = (ETAG, "@odata.context")
_DEFAULT_SIMILARITY = {"@odata.type": "#Microsoft.Azure.Search.BM25Similarity"}
_OWED_NOTE = re.compile(r" ?\[demi-ops: reset owed for ([^\]]+)\]")
# The parts of an indexer that are safe to change, as is its interval. Any other can lose rows or change their keys.
_HARMLESS_IN_AN_INDEXER = ("description", "dataSourceName", "parameters")


@dataclass(frozen=True)
class Difference:
    """One part of a definition, with its live and desired values. None stands for an absent part."""

    path: str
    live: Any
    desired: Any
    additive: bool = True  # False if it removes or alters something that the API's callers may rely on

    @property
    def may_be_secret(self) -> bool:
        return self.path.removeprefix("dataSource.").startswith(SECRET_PARTS)


@dataclass(frozen=True)
class SignIn:
    """A keyless sign-in to Cosmos. The account and the identity are resource ids."""

    account: str
    database: str
    identity: str


def indexer_filling(index: str, indexers: Iterable[Row]) -> Row | None:
    return next((each for each in indexers if each["targetIndexName"] == index), None)


def field_names(index: Row | None) -> list[str]:
    return [field["name"] for field in index["fields"]] if index else []


def text_filters(index: Row | None) -> list[str]:
    """Return the names of the index's filterable text fields."""
    return [field["name"] for field in _filterable(index) if field["type"] == "Edm.String"]


def unfilterable_fields(fields: ParentFields, index: Row | None) -> list[str]:
    """Return the parent fields that the index can't filter on as text, and parentFieldsVersion if not filterable."""
    usable = text_filters(index) + [VERSION for field in _filterable(index) if field["name"] == VERSION]
    return [name for name in fields.indexed if name not in usable]


def _filterable(index: Row | None) -> list[Row]:
    defined = map(_with_defaults, normalized(index["fields"]) if index else [])
    return [field for field in defined if field["filterable"]]


def unfilled_fields(fields: Iterable[str], data_source: Row, indexer: Row) -> list[str]:
    """Return the index fields in `fields` that no column of the data source fills."""
    return [name for name in fields if _column_for(name, data_source, indexer) is None]


def uncopied_fields(fields: Iterable[str], data_source: Row, indexer: Row) -> list[str]:
    """Return the index fields in `fields` that aren't filled solely from the Cosmos property of the same name."""
    encoded = {name for name, mapping in _mappings(indexer).items() if "mappingFunction" in mapping}
    columns = {name: _column_for(name, data_source, indexer) or "" for name in fields}
    return [name for name, column in columns.items() if name in encoded or properties_in(column) != {name}]


def key_function(indexer: Row) -> str | None:
    """Return the name of the mapping function, such as base64Encode, that makes the index's keys."""
    function: str | None = _mappings(indexer).get("id", {}).get("mappingFunction", {}).get("name")
    return function


def _column_for(field: str, data_source: Row, indexer: Row) -> str | None:
    """Return the expression, in the data source's query, of the column that fills an index field."""
    source = _mappings(indexer).get(field, {}).get("sourceFieldName", field)
    # A mapping may point into a column, as in /currentPhaseName/name.
    return read_query(data_source["container"].get("query")).column(source.strip("/").split("/")[0])


def _mappings(indexer: Row) -> dict[str, Row]:
    """Return the indexer's field mappings, by target field."""
    mappings = normalized(indexer.get("fieldMappings") or [])
    return {mapping.pop("targetFieldName", mapping["sourceFieldName"]): mapping for mapping in mappings}


def changes(kind: Kind, live: Row | None, desired: Row, filled: Collection[str] = ()) -> list[Difference]:
    """List how `desired` differs from `live`. For an indexer, `filled` is the index fields that it fills now."""
    if live is None:
        return [Difference("(the whole definition)", None, "new")]
    if kind == "indexes":
        return list(_index_changes(normalized(live), normalized(desired)))
    if kind == "indexers":
        return list(_indexer_changes(normalized(live), normalized(desired), filled))
    return list(_data_source_changes(normalized(with_resets_owed(live, ())), normalized(with_resets_owed(desired, ()))))


def _index_changes(live: Row, desired: Row) -> Iterator[Difference]:
    old, new = ({field["name"]: _with_defaults(field) for field in index.pop("fields")} for index in (live, desired))
    for name, field in new.items():
        if name in old:
            yield from _differences(f"fields.{name}", old[name], field, additive=False)
        else:
            yield Difference(f"fields.{name}", None, _described(field))
    for name, field in old.items():
        if name not in new:
            yield Difference(f"fields.{name}", _described(field), None, additive=False)
    defaults = {"similarity": _DEFAULT_SIMILARITY}
    yield from _differences("", defaults | live, defaults | desired, additive=False)


def _data_source_changes(live: Row, desired: Row) -> Iterator[Difference]:
    for change in _differences("", _without_sign_in(live), _without_sign_in(desired), additive=True):
        if change.path == "container.query":
            yield change
            yield from _query_changes(read_query(change.live), read_query(change.desired))
        else:
            same_rows = change.path not in ("type", "container.name")
            yield Difference(change.path, change.live, change.desired, same_rows and change.desired is not None)


def _query_changes(old: Query, new: Query) -> Iterator[Difference]:
    if old.rows != new.rows:
        yield Difference("rows", old.rows or "all", new.rows or "all", additive=False)
    if old.columns is None and new.columns is not None:
        yield Difference("columns", "all", ", ".join(sorted(new.columns)), additive=False)
        return
    for name in sorted({*(old.columns or ()), *(new.columns or ())}):
        before, after = old.column(name), new.column(name)
        if before != after:
            yield Difference(f"columns.{name}", before, after, additive=before is None)


def _indexer_changes(live: Row, desired: Row, filled: Collection[str]) -> Iterator[Difference]:
    for indexer in (live, desired):
        indexer.get("schedule", {}).pop("startTime", None)  # the service fills it in
        indexer.setdefault("disabled", False)
        indexer["fieldMappings"] = _mappings(indexer)
        if indexer.setdefault("parameters", {}).pop("base64EncodeKeys", False):
            indexer["base64EncodeKeys"] = True  # the one parameter that isn't harmless
    for change in _differences("", live, desired, additive=True):
        yield Difference(change.path, change.live, change.desired, _keeps_the_index_filled(change, filled))


def _keeps_the_index_filled(change: Difference, filled: Collection[str]) -> bool:
    match change.path.split("."):
        case ["fieldMappings", field] if change.live is None:
            # A new source overwrites a field's values. For the key, it puts every row in the index twice.
            return field not in filled or change.desired == {"sourceFieldName": field}
        case ["schedule", *_]:
            return change.desired is not None
        case ["disabled"]:
            return not change.desired
        case parts:
            return parts[0] in _HARMLESS_IN_AN_INDEXER


def _differences(path: str, live: Any, desired: Any, *, additive: bool) -> Iterator[Difference]:
    if isinstance(live, dict) and isinstance(desired, dict):
        for key in live | desired:
            yield from _differences(f"{path}.{key}".lstrip("."), live.get(key), desired.get(key), additive=additive)
    elif live != desired:
        yield Difference(path, live, desired, additive)


def normalized(value: Any) -> Any:
    """Copy a definition without its @odata keys, or the nulls and empty values that the service pads it with."""
    if isinstance(value, list):
        return [normalized(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: normalized(item) for key, item in value.items() if key not in _SERVER_KEYS}
    return {key: item for key, item in kept.items() if item not in (None, [], {})}


def _with_defaults(field: Row) -> Row:
    kind = field["type"]
    defaults = dict.fromkeys(("filterable", "facetable", "retrievable", "stored"), True)
    by_type = {"searchable": "Edm.String" in kind, "sortable": not kind.startswith("Collection")}
    return {"key": False} | by_type | defaults | field


def _described(field: Row) -> str:
    return ", ".join([field["type"], *(name for name, value in field.items() if value is True)])


def for_put(definition: Row) -> Row:
    """Strip the etag and the sign-in, which a file that was saved from a GET contains."""
    return {key: value for key, value in _without_sign_in(definition).items() if key not in _SERVER_KEYS}


def _without_sign_in(definition: Row) -> Row:
    return {key: value for key, value in definition.items() if key not in ("credentials", "identity")}


def identity_of(data_source: Row) -> str | None:
    return (data_source.get("identity") or {}).get("userAssignedIdentity")


def with_sign_in(data_source: Row, sign_in: SignIn) -> Row:
    """Return the data source, set to sign in to Cosmos as the search service's user-assigned identity."""
    connection = f"ResourceId={sign_in.account};Database={sign_in.database};IdentityAuthType=AccessToken"
    return data_source | {
        "credentials": {"connectionString": connection},
        "identity": {
            "@odata.type": "#Microsoft.Azure.Search.DataUserAssignedIdentity",
            "userAssignedIdentity": sign_in.identity,
        },
    }


def with_live_sign_in(data_source: Row, live: Row) -> Row:
    identity = {"identity": live["identity"]} if live.get("identity") else {}
    return data_source | {"credentials": {"connectionString": "<unchanged>"}} | identity


def resets_owed(data_source: Row | None) -> set[str]:
    """Return the indexers that the data source's description notes as still to be reset."""
    note = _OWED_NOTE.search((data_source or {}).get("description") or "")
    return set(note[1].split(", ")) if note else set()


def with_resets_owed(data_source: Row, indexers: Collection[str]) -> Row:
    """Return the data source, with a description that notes exactly these indexers as still to be reset."""
    own = _OWED_NOTE.sub("", data_source.get("description") or "")
    note = f"[demi-ops: reset owed for {', '.join(sorted(indexers))}]" if indexers else ""
    return data_source | {"description": " ".join(filter(None, (own, note))) or None}
