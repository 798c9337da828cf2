"""A rule file, and what its `change` may do to a row."""

from __future__ import annotations

import json
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Self

from ops.clients.decoding import read_file
from ops.errors import Refused
from ops.model import acl
from ops.model.changes import BOOKKEEPING, Change, differing_fields, differs
from ops.model.deletion import DELETE_MARK
from ops.model.derived import DERIVED, with_derived
from ops.model.documents import no_wider_than, own_read
from ops.model.origin import DATASETS
from ops.model.rows import ABSENT, Row, partition_field
from ops.model.values import as_object, to_number
from ops.runs.store import dump, load

MAX_BYTES = 256 * 2**10
_FILE_NAME = "rule.py"  # in tracebacks
_KEPT_BY_THE_ENGINE = BOOKKEEPING | {"updatedAt", "sealedAt", DELETE_MARK}
_HIDES_THE_ROW = ("levelHeldAt", "isDeleted", "demiOwnedAt")


class BrokenRule(Exception):
    """The rule did something to a row that it may not."""

    def __init__(self, gate: str, message: str) -> None:
        super().__init__(message)
        self.gate = gate


@dataclass(frozen=True)
class Rule:
    source: str
    container: str
    where: str
    change: Callable[[Row], object]

    @classmethod
    def load(cls, source: str, name: str) -> Self:
        """Runs the file's top level."""
        names: dict[str, Any] = {"__name__": "rule"}
        try:
            exec(compile(source, _FILE_NAME, "exec"), names)
        except (Exception, SystemExit) as error:
            raise Refused(f"{name} can't be loaded: {_explain(error)}") from error
        container, where, change = names.get("container"), names.get("where") or "", names.get("change")
        if not isinstance(container, str) or not container.strip():
            raise Refused(f'{name} must name its container, as in container = "projects".')
        if not callable(change):
            raise Refused(f"{name} must define change(row), which returns the fields to set, or None.")
        if not isinstance(where, str):
            raise Refused(f'In {name}, where must be text, as in where = "IS_STRING(c.sector)".')
        if "where" not in names and (misnamed := [each for each in names if _looks_like_a_where(each, names[each])]):
            raise Refused(f"{name} sets {misnamed[0]}, so it would reach every row. Did you mean where?")
        return cls(source, container.strip(), where.strip(), change)

    def applied_to(self, row: Row) -> Change | None:
        """The rule's change to a stored row, if it has one."""
        wanted = self._ask(row, "rule_runs")
        names = [name for name in wanted if differs(wanted[name], row.get(name, ABSENT))]
        if not names:
            return None
        fixed = {"id", partition_field(self.container, row), *_KEPT_BY_THE_ENGINE}
        if forbidden := [name for name in names if name in fixed]:
            raise BrokenRule("rule_keeps_keys", f"It changes {forbidden[0]}.")
        if how := _how_it_widens(Change(self.container, row, wanted)):
            raise BrokenRule("rule_never_widens", how)
        if again := differing_fields(wanted, self._ask(wanted, "rule_idempotent")):
            raise BrokenRule("rule_idempotent", f"Given its own result, it changes {again[0]} again.")
        return Change(self.container, row, _with_what_follows(self.container, row, wanted))

    def _ask(self, row: Row, gate: str) -> Row:
        """The row with the fields that the rule gives it. The rule gets a copy."""
        copy = load(dump(row))
        try:
            fields = self.change(copy)
            if fields is not None and not isinstance(fields, dict):
                raise TypeError(f"change returned a {type(fields).__name__}, not a dict of fields or None")
            if fields is None and copy != row:
                raise ValueError("change altered its argument and returned None. Return the fields to set")
            if fields is copy and (removed := row.keys() - set(fields or ())):
                raise ValueError(f"change removed {min(removed)}, which a rule can't do. Set it to None")
            return row | json.loads(json.dumps(fields, allow_nan=False)) if fields else row
        except (Exception, SystemExit) as error:
            raise BrokenRule(gate, _explain(error)) from error


def read_source(path: Path) -> str:
    content = read_file(path)
    if len(content) > MAX_BYTES:
        raise Refused(f"{path} is larger than the limit of {MAX_BYTES // 2**10} KB for a rule.")
    try:
        return decode_source(content)
    except (SyntaxError, UnicodeError) as error:
        raise Refused(f"{path} isn't Python source in UTF-8: {error}.") from error


def _looks_like_a_where(name: str, value: object) -> bool:
    is_condition = isinstance(value, str) and re.search(r"\bc[.\[]", value) is not None
    return name.lower() == "where" or (is_condition and name != "__doc__")


def _with_what_follows(container: str, row: Row, wanted: Row) -> Row:
    """What the app would set along with the rule's fields."""
    if container in DATASETS and wanted.get("isDeleted") and not row.get("isDeleted"):
        wanted = no_wider_than(wanted, {"read": acl.read_for(acl.STAFF)}, keeps_own=container == "documents")
    if container == "documents" and "ownRead" in row and acl.is_wider(row.get("read"), wanted.get("read")):
        wanted = wanted | {"ownRead": acl.narrowed(own_read(wanted), wanted.get("read"))}  # or a cascade undoes it
    has_derived = container == "projects" and row.keys() >= DERIVED
    return with_derived(wanted) if has_derived and DERIVED.isdisjoint(differing_fields(row, wanted)) else wanted


def _how_it_widens(change: Change) -> str | None:
    before, row = change.existing or {}, change.row
    if change.may_reveal or (
        row.get("isPublished") and not before.get("isPublished") and not acl.is_public(row.get("read"))
    ):
        return "It lets more people read the row."
    if lifted := [name for name in _HIDES_THE_ROW if before.get(name) and not row.get(name)]:
        return f"It clears {lifted[0]}, which keeps the row's level down."
    if change.container == "documents" and "s3Key" in change.fields and row["s3Key"]:
        return "It points the document at another file, which may be a hidden one."
    if change.links_a_visible_project:
        return "It links a visible project to another Eagle project."
    dials = as_object(row.get("vis"))
    for field, level in as_object(before.get("vis")).items():
        if dials.get(field) != level and not 0 <= _dial(dials.get(field)) <= _dial(level):
            return f"It turns up the vis dial of {field}."
    return None


def _dial(value: object) -> float:
    level = to_number(value)
    return acl.PUBLIC if level is None else level


def _explain(error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE_NAME]
    return f"{type(error).__name__}: {error!s:.200}{f', at line {lines[-1]}' if lines else ''}."
