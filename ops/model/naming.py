"""Name rows and changes for reports. Sealed rows appear by id only, and no contact detail appears at all."""

from __future__ import annotations

import json
from collections.abc import Mapping

from ops.model import acl
from ops.model.changes import Change
from ops.model.contact_details import hide_contact_details
from ops.model.differences import PERSONAL_CONTAINERS, Comparison
from ops.model.rows import Row, partition_field

ROW_COLUMNS = ("Kind", "Id", "Name", "Under")

SEALED = "(sealed)"
_KINDS = {
    "projects": "project",
    "documents": "document",
    "boundaries": "boundary",
    "chunks": "chunk",
    "commentPeriods": "comment period",
    "comments": "comment",
    "updates": "update",
    "notifications": "notification",
    "lists": "list item",
    "groups": "group",
    "inspections": "inspection row",
}
_LEVELS = ("sealed", "team", "staff", "IDIR", "public")


def kind_of(container: str) -> str:
    return _KINDS.get(container, f"{container} row")


def has_sealed_level(row: Row | None) -> bool:
    """Say whether the row's ACL is `compliance`: it is sealed, or is capped at a sealed project."""
    return row is not None and acl.level(row.get("read")) == acl.SEALED


def row_cells(
    container: str, row: Row, *other_versions: Row | None, is_sealed: bool = False
) -> tuple[str, str, str, str]:
    """Return a row's cells for the columns Kind, Id, Name and Under."""
    if is_sealed or has_sealed_level(row) or any(map(has_sealed_level, other_versions)):
        return kind_of(container), str(row.get("id")), SEALED, ""
    parent_field = "projectId" if container == "updates" else partition_field(container, row)
    under = "" if parent_field == "id" else row.get(parent_field) or "(none)"
    return kind_of(container), str(row.get("id")), "" if container in PERSONAL_CONTAINERS else name_of(row), str(under)


def name_and_project(document: Row, *, is_sealed: bool = False) -> tuple[str, str]:
    """Return a document's cells for the columns Name and Under."""
    return row_cells("documents", document, is_sealed=is_sealed)[2:]


def name_of(row: Row) -> str:
    return hide_contact_details(str(row.get("displayName") or row.get("name") or row.get("headline") or ""))


def counted(count: int, container: str) -> str:
    return plural(count, kind_of(container))


def plural(count: int, kind: str) -> str:
    many = "boundaries" if kind == "boundary" else f"{kind}s"
    return f"{count:,} {kind if count == 1 else many}"


def visibility(row: Row) -> str:
    read = row.get("read")
    if acl.level(read) == acl.TEAM and isinstance(read, list) and "team" not in read:
        return "only " + (", ".join(map(str, read)) or "privileged roles")
    return _LEVELS[acl.level(read)]


def differences(change: Change, fields: list[str]) -> str:
    """Return a line for each value that differs."""
    return what_differs(change, fields, {})[1]


def what_differs(change: Change, fields: list[str], project_names: Mapping[str, str]) -> tuple[str, str]:
    """Return a change's cells for the columns Kind of change and What differs."""
    if has_sealed_level(change.before) or has_sealed_level(change.row):
        return SEALED, SEALED
    found = list(Comparison(change, project_names).differences(fields))
    kinds = ", ".join(dict.fromkeys(each.kind for each in found))
    return _escape_invisible(kinds), "\n".join(_escape_invisible(each.line) for each in found)


def _escape_invisible(text: str) -> str:
    """Escape invisible characters, which can make a change look like a no-op, or reverse the text's direction."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else json.dumps(each).strip('"') for each in text)
