"""Rows and changes in a reviewer's words. Sealed rows appear by id only, and no contact detail appears at all."""

from __future__ import annotations

import json

from ops.model import acl
from ops.model.changes import Change
from ops.model.documents import LIST_FIELDS
from ops.model.rows import ABSENT, PARTITION_FIELD, Row

SEALED = "(sealed)"
KINDS = {
    "projects": "project",
    "documents": "document",
    "boundaries": "boundary",
    "commentPeriods": "comment period",
    "comments": "comment",
    "groups": "group",
    "inspections": "inspection row",
}
_LEVELS = ("sealed", "team", "staff", "IDIR", "public")
# Other fields appear by name alone.
_SHOWN_VALUES = frozenset(
    {"name", "displayName", "projectId", "eagleId", "read", "ownRead", "isPublished", "isDeleted", "s3Key", "fileSize"}
    | {"projectType", "projectSubType", "projectState", "sector", "region", "isActive", "datePosted", "eaoStatus"}
    | {*LIST_FIELDS, *LIST_FIELDS.values()}
)


def is_secret(row: Row | None) -> bool:
    """Also true under a sealed project, whose level a document takes without being sealed itself."""
    return row is not None and acl.level(row.get("read")) == acl.SEALED


def identify(
    container: str, row: Row, *other_versions: Row | None, is_sealed: bool = False
) -> tuple[str, str, str, str]:
    """The cells for the columns Kind, Id, Name and Under."""
    if is_sealed or is_secret(row) or any(map(is_secret, other_versions)):
        return KINDS[container], str(row.get("id")), SEALED, ""
    under = "" if container == "projects" else row.get(PARTITION_FIELD[container]) or "(none)"
    name = "" if container == "comments" else row.get("displayName") or row.get("name")  # a comment's is a person's
    return KINDS[container], str(row.get("id")), str(name or ""), str(under)


def counted(count: int, container: str) -> str:
    plural = "boundaries" if container == "boundaries" else f"{KINDS[container]}s"
    return f"{count:,} {KINDS[container] if count == 1 else plural}"


def visibility(row: Row) -> str:
    read = row.get("read")
    if acl.level(read) == acl.TEAM and isinstance(read, list) and "team" not in read:
        return "only " + (", ".join(map(str, read)) or "privileged roles")
    return _LEVELS[acl.level(read)]


def differences(change: Change, fields: list[str]) -> str:
    before, after = change.before or {}, change.row
    if is_secret(before) or is_secret(after):
        return SEALED
    shown = [f"{name}: {_value(before, name)} → {_value(after, name)}" for name in fields if name in _SHOWN_VALUES]
    named = ", ".join(name for name in fields if name not in _SHOWN_VALUES)
    return "\n".join(filter(None, [*shown, named]))


def _value(row: Row, name: str) -> str:
    value = row.get(name, ABSENT)
    return "(absent)" if value is ABSENT else json.dumps(value, ensure_ascii=False)
