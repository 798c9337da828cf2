"""The definitions of indexes, data sources and indexers, and their conditional writes."""

from __future__ import annotations

import re
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime

from ops.model.rows import Row, timestamp
from ops.sandbox.search.errors import SearchError, refuse_unsupported, with_defaults
from ops.sandbox.search.schema import Schema, check_in_place, complete_index
from ops.sandbox.search.sign_in import connection_settings
from ops.sandbox.search.store import Store
from ops.sandbox.search.table import Table

HIGH_WATER_MARK: Row = {
    "@odata.type": "#Microsoft.Azure.Search.HighWaterMarkChangeDetectionPolicy",
    "highWaterMarkColumnName": "_ts",
}
_DATA_SOURCE: Row = {
    "name": "",
    "description": None,
    "type": "",
    "subtype": None,
    "credentials": {},
    "container": {},
    "dataChangeDetectionPolicy": None,
    "dataDeletionDetectionPolicy": None,
    "encryptionKey": None,
    "identity": None,
}
_INDEXER: Row = {
    "name": "",
    "description": None,
    "dataSourceName": "",
    "skillsetName": None,
    "targetIndexName": "",
    "disabled": None,
    "schedule": None,
    "parameters": None,
    "fieldMappings": [],
    "outputFieldMappings": [],
    "encryptionKey": None,
}
_PARAMETERS: Row = {
    "batchSize": None,
    "maxFailedItems": None,
    "maxFailedItemsPerBatch": None,
    "base64EncodeKeys": None,
    "configuration": {},
}
_MAPPING: Row = {"sourceFieldName": "", "targetFieldName": "", "mappingFunction": None}


def put(store: Store, kind: str, given: Row, allow_downtime: bool = False) -> Row:
    name = given.get("name")
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,127}", name):
        raise SearchError(f"{name!r} is not a valid name. Use lower-case letters, digits, dashes and underscores.")
    old = store.find(kind, name)
    given = {key: value for key, value in given.items() if key not in ("@odata.etag", "@odata.context")}
    if kind == "indexes":
        new = complete_index(given)
        if old:
            check_in_place(old, new, allow_downtime)
    elif kind == "datasources":
        new = _complete_data_source(given, old)
    else:
        new = _complete_indexer(given, store)
    new = {"@odata.etag": f'"0x{secrets.token_hex(8).upper()}"', **new}
    store.save(kind, new)
    if kind == "indexes":
        Table(store, name).fit_schema()
    return new


def delete(store: Store, kind: str, name: str) -> None:
    store.get(kind, name)
    if kind == "indexes":
        Table(store, name).drop()
    elif kind == "indexers":
        store.remove("progress", name)
    store.remove(kind, name)


def check_conditions(stored: Row | None, headers: Mapping[str, str]) -> None:
    matching = ("*", stored["@odata.etag"]) if stored else ()
    if ("if-match" in headers and headers["if-match"] not in matching) or headers.get("if-none-match") in matching:
        raise SearchError("The precondition given in one of the request headers evaluated to false.", 412)


def shown(definition: Row, preview: bool) -> Row:
    """What a caller may see: never a connection string, and an identity only on a preview API version."""
    visible = {key: value for key, value in definition.items() if preview or key != "identity"}
    if "credentials" in visible:
        visible["credentials"] = {"connectionString": None}
    return visible


def _complete_data_source(given: Row, old: Row | None) -> Row:
    source = with_defaults(given, _DATA_SOURCE, "The data source")
    refuse_unsupported(source, "subtype", "dataDeletionDetectionPolicy", "encryptionKey")
    if source["type"] != "cosmosdb":
        raise SearchError("The sandbox supports only data sources of type 'cosmosdb'.")
    if source["dataChangeDetectionPolicy"] not in (None, HIGH_WATER_MARK):
        raise SearchError("A Cosmos DB data source detects changes only by a high-water mark on '_ts'.")
    container = with_defaults(source["container"], {"name": "", "query": ""}, "The container")
    if not container["name"]:
        raise SearchError("The data source's container needs a name.")
    source["container"] = container | {"query": container["query"] or None}
    source["credentials"] = _credentials(source["credentials"], old)
    if old and source["identity"] is None:
        source["identity"] = old["identity"]
    return source


def _credentials(given: Row, old: Row | None) -> Row:
    secret = with_defaults(given, {"connectionString": ""}, "The credentials")["connectionString"]
    if old and secret == "<unchanged>":
        return dict(old["credentials"])
    if old and secret == "<redacted>":
        return {"connectionString": None}
    settings = connection_settings(secret).keys()
    if "Database" not in settings or not settings & {"AccountEndpoint", "ResourceId"}:
        raise SearchError("The data source needs a connection string with Database, and AccountEndpoint or ResourceId.")
    return {"connectionString": secret}


def _complete_indexer(given: Row, store: Store) -> Row:
    indexer = with_defaults(given, _INDEXER, "The indexer")
    refuse_unsupported(indexer, "skillsetName", "outputFieldMappings", "encryptionKey")
    store.get("datasources", indexer["dataSourceName"], status_if_missing=400)
    schema = Schema(store.get("indexes", indexer["targetIndexName"], status_if_missing=400))
    indexer["fieldMappings"] = [_complete_mapping(mapping, schema) for mapping in indexer["fieldMappings"]]
    if indexer["schedule"] is not None:
        schedule = {"interval": "", "startTime": timestamp(datetime.now(UTC))}
        indexer["schedule"] = with_defaults(indexer["schedule"], schedule, "The schedule")
    if indexer["parameters"] is not None:
        indexer["parameters"] = with_defaults(indexer["parameters"], _PARAMETERS, "The parameters")
        refuse_unsupported(indexer["parameters"], "maxFailedItems", "maxFailedItemsPerBatch", "base64EncodeKeys")
    return indexer


def _complete_mapping(given: object, schema: Schema) -> Row:
    mapping = with_defaults(given, _MAPPING, "A field mapping")
    mapping["targetFieldName"] = mapping["targetFieldName"] or mapping["sourceFieldName"]
    schema.type_of(mapping["targetFieldName"])
    if mapping["mappingFunction"] is not None:
        function = with_defaults(mapping["mappingFunction"], {"name": "", "parameters": None}, "A mapping function")
        if function["name"] != "base64Encode" or function["parameters"]:
            raise SearchError("The only mapping function in the sandbox is base64Encode, without parameters.")
        mapping["mappingFunction"] = function
    return mapping
