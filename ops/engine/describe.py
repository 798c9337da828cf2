"""Rows and changes in a reviewer's words. Sealed rows appear by id only, and no contact detail appears at all."""

from __future__ import annotations

import json
import re
from itertools import takewhile

from ops.model import acl
from ops.model.changes import VISIBILITY, Change
from ops.model.documents import LIST_FIELDS
from ops.model.rows import ABSENT, Row, partition_field

SEALED = "(sealed)"
_KINDS = {
    "projects": "project",
    "documents": "document",
    "boundaries": "boundary",
    "chunks": "chunk",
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
_PERSONAL = re.compile("mail|phone|contact|lead|epd|member|author|director|staff|by$", re.IGNORECASE)
_OF_PEOPLE = ("comments", "groups")
MAX_VALUE_CHARACTERS = 500


def kind_of(container: str) -> str:
    return _KINDS.get(container, f"{container} row")


def is_secret(row: Row | None) -> bool:
    """Also true under a sealed project, whose level a document takes without being sealed itself."""
    return row is not None and acl.level(row.get("read")) == acl.SEALED


def identify(
    container: str, row: Row, *other_versions: Row | None, is_sealed: bool = False
) -> tuple[str, str, str, str]:
    """The cells for the columns Kind, Id, Name and Under."""
    if is_sealed or is_secret(row) or any(map(is_secret, other_versions)):
        return kind_of(container), str(row.get("id")), SEALED, ""
    under = "" if container == "projects" else row.get(partition_field(container, row)) or "(none)"
    name = "" if container in _OF_PEOPLE else row.get("displayName") or row.get("name")
    return kind_of(container), str(row.get("id")), str(name or ""), str(under)


def counted(count: int, container: str) -> str:
    plural = "boundaries" if container == "boundaries" else f"{kind_of(container)}s"
    return f"{count:,} {kind_of(container) if count == 1 else plural}"


def visibility(row: Row) -> str:
    read = row.get("read")
    if acl.level(read) == acl.TEAM and isinstance(read, list) and "team" not in read:
        return "only " + (", ".join(map(str, read)) or "privileged roles")
    return _LEVELS[acl.level(read)]


def differences(change: Change, fields: list[str], *, is_ruled: bool = False) -> str:
    """With `is_ruled`, the values are all that a reviewer has to go by, so any that can't be personal is shown."""
    before, after = change.before or {}, change.row
    if is_secret(before) or is_secret(after):
        return SEALED
    shown = [name for name in fields if name in _SHOWN_VALUES or (is_ruled and _is_impersonal(change, name))]
    shown = [] if change.container in _OF_PEOPLE and not VISIBILITY.issuperset(shown) else shown
    lines = [f"{name}: {_from_and_to(_value(before, name), _value(after, name))}" for name in shown]
    unshown = ", ".join(name for name in fields if name not in shown)
    return "\n".join(filter(None, [*lines, f"{unshown} (values withheld)" if unshown and is_ruled else unshown]))


def _is_impersonal(change: Change, name: str) -> bool:
    values = [(change.before or {}).get(name), change.row.get(name)]
    holds_text = any(isinstance(value, dict | list) and '"' in json.dumps(value) for value in values)
    is_plain = not holds_text and "@" not in str(values)
    return is_plain and not _PERSONAL.search(name)


def _value(row: Row, name: str) -> str:
    value = row.get(name, ABSENT)
    return "(absent)" if value is ABSENT else json.dumps(value, ensure_ascii=False)


def _from_and_to(*values: str) -> str:
    """Long values are cut down to the place where they begin to differ."""
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*values, strict=False)))
    start = same - 20 if same >= MAX_VALUE_CHARACTERS else 0
    end = start + MAX_VALUE_CHARACTERS
    return " → ".join(f"{'…' if start else ''}{text[start:end]}{'…' if text[end:] else ''}" for text in values)
