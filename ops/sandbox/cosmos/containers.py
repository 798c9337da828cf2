"""A container's partition key and indexing policy, and those that DEMI has."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from ops.model.rows import ABSENT, Row
from ops.sandbox.cosmos.errors import CosmosError

DATABASE = "demi"
MAX_PARTITION_KEY_BYTES = 2048
VERSION_1_KEY_BYTES = 101

# The jobs have a table of their own, so that the two can disagree.
_PARTITION_FIELDS = {
    "projects": "id",
    "documents": "projectId",
    "chunks": "documentId",
    "boundaries": "type",
    "config": "id",
    "commentPeriods": "projectId",
    "comments": "periodId",
    "groups": "projectId",
    "inspections": "inspection",
    "updates": "id",
    "notifications": "id",
    "lists": "kind",
    "users": "id",
    "mines": "projectId",
    "regulatoryRecords": "projectId",
    "projectSummaries": "id",
}
_ACL = ("read/[]", "isPublished")
_BOUNDARY_NAMES = ("regionalDistrict", "municipality", "electoralDistrict")
_SORT_KEYS = (
    "proponentName",
    "projectType",
    "sector",
    "region",
    "dateUpdated",
    "currentPhaseName/name",
    "eacDecisionSort",
)
_INDEXED = {
    "projects": (*_ACL, *_BOUNDARY_NAMES, *_SORT_KEYS, "name", "sourceSystem", "eagleId"),
    "documents": (
        *_ACL,
        "projectId",
        "contentExtracted",
        "sourceSystem",
        "eagleId",
        "dateUploaded",
        "documentSource",
        "parentFieldsPending",
        "scanStatus",
    ),
    "chunks": (*_ACL, "documentId", "projectId"),
    "boundaries": (*_ACL, "type", "name"),
    "commentPeriods": (*_ACL, "projectId", "dateStarted", "dateCompleted", "dateAdded"),
    "comments": (*_ACL, "periodId", "projectId", "dateAdded", "commentId"),
    "updates": (*_ACL, "projectId", "status", "publishDate", "dateAdded", "dateUpdated", "pinned", "headline", "type"),
    "notifications": (*_ACL, "name", "type", "subType", "region", "proponent", "decision", "notificationReceivedDate"),
    "lists": (*_ACL, "kind", "type", "name", "companyType", "listOrder", "legislation"),
    "users": ("read/[]", "displayName", "orgName"),
}
_INDEX_EVERYTHING = {"indexingMode": "consistent", "includedPaths": [{"path": "/*"}], "excludedPaths": []}


@dataclass(frozen=True)
class Container:
    number: int
    database: str
    definition: Row

    @property
    def table(self) -> str:
        return f"items_{self.number}"

    @cached_property
    def path(self) -> str:
        return f"dbs/{self.database}/colls/{self.definition['id']}"

    @cached_property
    def rid(self) -> str:
        return b64encode(bytes(4) + (0x80000000 + self.number).to_bytes(4), altchars=b"+-").decode()

    @cached_property
    def link(self) -> str:
        """The SDK files session tokens under the resource id that it finds here."""
        return f"dbs/AAAAAA==/colls/{self.rid}/"

    @cached_property
    def partition_steps(self) -> tuple[str, ...]:
        return tuple(self.definition["partitionKey"]["paths"][0].split("/")[1:])

    def partition_key(self, value: Any) -> str:
        """Return the stored form of a partition's value. It is JSON, so null, "" and absent ({}) stay apart.

        A key without a version has version 1, to which texts that begin with the same 101 bytes are one partition.
        """
        if value is ABSENT or value == {}:
            return "{}"
        if isinstance(value, str) and self.definition["partitionKey"].get("version", 1) == 1:
            value = value.encode()[:VERSION_1_KEY_BYTES].decode(errors="backslashreplace")
        return orjson.dumps(int(value) if isinstance(value, float) and value.is_integer() else value).decode()

    def checked_partition_key(self, value: Any) -> str:
        if isinstance(value, list) or (isinstance(value, dict) and value):
            raise CosmosError(400, "A partition key is a string, a number, a boolean, null or absent.")
        if isinstance(value, str) and len(value.encode()) > MAX_PARTITION_KEY_BYTES:
            raise CosmosError(400, f"The partition key is longer than {MAX_PARTITION_KEY_BYTES:,} bytes.")
        return self.partition_key(value)

    def resource(self) -> Row:
        return {**self.definition, "_rid": self.rid, "_self": self.link}

    def indexes(self, steps: Sequence[str | int]) -> bool:
        """The most precise path of the policy decides. id and _ts are always indexed."""
        if tuple(steps) in (("id",), ("_ts",)):
            return True
        names = [step if isinstance(step, str) else "[]" for step in steps]
        paths = [[*names, "?"], *([*names[:depth], "*"] for depth in range(len(names), -1, -1))]
        ruled = (self._index_rules.get("/" + "/".join(path)) for path in paths)
        return next((is_indexed for is_indexed in ruled if is_indexed is not None), False)

    @cached_property
    def _index_rules(self) -> dict[str, bool]:
        """By path, whether it is indexed. An exclusion overrides an inclusion."""
        policy = self.definition["indexingPolicy"]
        lists = (("includedPaths", True), ("excludedPaths", False))
        return {rule["path"].replace('"', ""): indexed for name, indexed in lists for rule in policy.get(name, ())}


def checked_definition(body: Any) -> Row:
    match body:
        case {"id": str(), "partitionKey": {"paths": [str(path)]}, **rest} if path.startswith("/"):
            policy = rest.pop("indexingPolicy", _INDEX_EVERYTHING)
            if not rest and isinstance(policy, dict) and policy.get("indexingMode", "consistent") == "consistent":
                return {**body, "indexingPolicy": policy}
    raise CosmosError(400, "The sandbox's containers have an id, one partition key path, a consistent index, no more.")


def demi_definitions() -> list[Row]:
    return [definition_of(name, field) for name, field in _PARTITION_FIELDS.items()]


def definition_of(name: str, partition_field: str) -> Row:
    return {
        "id": name,
        "partitionKey": {"paths": [f"/{partition_field}"], "kind": "Hash"},
        "indexingPolicy": _index_only(_INDEXED[name]) if name in _INDEXED else _INDEX_EVERYTHING,
    }


def _index_only(paths: Sequence[str]) -> Row:
    included = [{"path": f"/{path}/?"} for path in paths]
    return {"indexingMode": "consistent", "includedPaths": included, "excludedPaths": [{"path": "/*"}]}
