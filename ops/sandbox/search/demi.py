"""DEMI's three indexes with their data sources and indexers, before and after the parent fields."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from ops.model.rows import Row
from ops.sandbox.search.catalog import HIGH_WATER_MARK
from ops.sandbox.search.schema import BOOLEAN, DATE, POINT, STRING, STRINGS

_LIST_IDS = ("typeId", "milestoneId", "projectPhaseId", "documentAuthorTypeId")
# By index, the columns that aren't the row's field of the same name.
_EXPRESSIONS = {
    "chunks": {},
    "documents": {"isDeleted": "((c.isDeleted = true) ?? false)"},
    "projects": {
        "displayName": "c.abbreviation",
        "proponent": "c.proponentName",
        "status": "c.projectState",
        "legacyEagleId": "c.eagleId",
        "type": "c.projectType",
        "currentPhaseName": "c.currentPhaseName.name",
        "currentPhaseNameId": "c.currentPhaseName._id",
        "eacDecision": "c.eacDecision.name",
        "eacDecisionId": "c.eacDecision._id",
        "activeWorkId": "(IS_NUMBER(c.activeWork.trackWorkId) ? c.activeWork.trackWorkId : null)",
        "activeWorkAct": "c.activeWork.eaAct",
        "activeWorkType": "c.activeWork.workType",
        "activeWorkPhase": "c.activeWork.currentPhase",
        "vis": "ToString(c.vis)",
    },
}
_SCAN_CLEARED = " AND (NOT IS_STRING(c.scanStatus) OR c.scanStatus = 'clean')"


def definitions(rolled_out: bool, connection_string: str | None) -> Iterator[tuple[str, Row]]:
    """Each definition with its kind, in an order in which they can be created."""
    for index in (_chunks(rolled_out), _documents(), _projects()):
        yield "indexes", index
        yield "datasources", _data_source(index, connection_string)
        yield "indexers", _indexer(index["name"])


def write_definitions(folder: Path) -> None:
    """Write the rolled-out definitions as DEMI keeps them: indexes/, datasources/ and indexers/, without secrets."""
    for kind, definition in definitions(rolled_out=True, connection_string=None):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        (folder / kind / f"{definition['name']}.json").write_text(json.dumps(definition, indent=2) + "\n")


def _field(name: str, kind: str, *attributes: str) -> Row:
    switches = {each: each in attributes for each in ("key", "searchable", "filterable", "sortable", "facetable")}
    return {"name": name, "type": kind, "retrievable": True, "stored": True, **switches}


def _chunks(rolled_out: bool) -> Row:
    fields = [
        _field("id", STRING, "key"),
        *(_field(name, STRING, "filterable") for name in ("chunkId", "documentId", "projectId")),
        _field("pageNumber", "Edm.Int32", "filterable"),
        _field("read", STRINGS, "filterable"),
        _field("content", STRING, "searchable") | {"analyzer": "en.microsoft"},
    ]
    if rolled_out:
        fields += map(_facet, _LIST_IDS)
        fields.append(_field("parentFieldsVersion", "Edm.Int32", "filterable"))
    priorities = {
        "titleField": None,
        "prioritizedContentFields": [{"fieldName": "content"}],
        "prioritizedKeywordsFields": [],
    }
    configurations = [{"name": "chunks-semantic", "prioritizedFields": priorities}]
    semantic = {"defaultConfiguration": None, "configurations": configurations}
    return {"name": "chunks", "fields": fields, "semantic": semantic}


def _documents() -> Row:
    own = [
        *map(_prose, ("displayName", "documentFileName", "description")),
        *map(_label, ("type", "projectId")),
        *map(_facet, (*_LIST_IDS, "documentSource")),
        _date("datePosted"),
        _label("isFeatured", BOOLEAN),
        _field("fileSize", "Edm.Int64"),
        _field("isDeleted", BOOLEAN, "filterable"),
    ]
    return _registry_index("documents", own)


def _projects() -> Row:
    own = [
        *map(_prose, ("name", "displayName", "description", "proponent")),
        *map(_label, ("sector", "status", "region", "legacyEagleId", "type")),
        _field("centroid", POINT, "filterable", "sortable"),
        *(_field(name, STRING, "sortable") for name in ("currentPhaseName", "eacDecision")),
        *map(_facet, ("currentPhaseNameId", "eacDecisionId")),
        *map(_date, ("decisionDate", "dateUpdated")),
        _field("phaseIds", STRINGS, "filterable"),
        _field("activeWorkId", "Edm.Int32"),
        *(_field(name, STRING) for name in ("activeWorkAct", "activeWorkType", "activeWorkPhase", "vis")),
    ]
    return _registry_index("projects", own)


def _registry_index(name: str, own_fields: list[Row]) -> Row:
    key = _label("id") | {"key": True}
    visibility = [_field("read", STRINGS, "filterable", "facetable"), _label("isPublished", BOOLEAN)]
    return {"name": name, "fields": [key, *own_fields, *visibility]}


def _label(name: str, kind: str = STRING) -> Row:
    return _field(name, kind, "filterable", "sortable", "facetable")


def _facet(name: str) -> Row:
    return _field(name, STRING, "filterable", "facetable")


def _date(name: str) -> Row:
    return _field(name, DATE, "filterable", "sortable")


def _prose(name: str) -> Row:
    return _label(name) | {"searchable": True, "analyzer": "en.microsoft"}


def _data_source(index: Row, connection_string: str | None) -> Row:
    names = [field["name"] for field in index["fields"] if field["name"] != "chunkId"]
    # DEMI selects content before read, and operators compare queries as exact strings.
    if "content" in names:
        names.remove("content")
        names.insert(names.index("read"), "content")
    computed = _EXPRESSIONS[index["name"]]
    columns = ", ".join(f"{computed[name]} AS {name}" if name in computed else f"c.{name}" for name in [*names, "_ts"])
    only = _SCAN_CLEARED if index["name"] == "documents" else ""
    return {
        "name": f"demi-{index['name']}-ds",
        "type": "cosmosdb",
        "credentials": {"connectionString": connection_string},
        "container": {
            "name": index["name"],
            "query": f"SELECT {columns} FROM c WHERE c._ts >= @HighWaterMark{only} ORDER BY c._ts",
        },
        "dataChangeDetectionPolicy": HIGH_WATER_MARK,
    }


def _indexer(index: str) -> Row:
    # A chunk's id holds colons, which a key may not.
    chunk_mappings = [
        {"sourceFieldName": "id", "targetFieldName": "id", "mappingFunction": {"name": "base64Encode"}},
        {"sourceFieldName": "id", "targetFieldName": "chunkId"},
    ]
    return {
        "name": f"{index}-indexer",
        "dataSourceName": f"demi-{index}-ds",
        "targetIndexName": index,
        "schedule": {"interval": "PT5M"},
        "parameters": {"maxFailedItems": 0, "maxFailedItemsPerBatch": 0},
        "fieldMappings": chunk_mappings if index == "chunks" else [],
    }
