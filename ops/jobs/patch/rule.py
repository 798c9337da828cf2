"""A rule file: loading it as a module, and asking it about a row."""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from ops.clients.decoding import read_file
from ops.errors import Refused
from ops.jobs.patch.edits import removed_fields, with_edits
from ops.jobs.patch.limits import BrokenRule, Gate, require_allowed
from ops.model.changes import differing_fields
from ops.model.rows import Row
from ops.runs.store import dump, load

MAX_BYTES = 256 * 2**10
_MODULE_NAME = "demi_ops_rule"


@dataclass(frozen=True)
class Rule:
    path: Path
    source: str
    container: str
    where: str
    change: Callable[[Row], object]

    def edited(self, row: Row) -> Row | None:
        """Return the row as the rule wants it, or None if it is so already. Raise `BrokenRule` if it may not be."""
        wanted = self._ask(row, "rule_runs")
        if wanted == row and not differing_fields(wanted, row):  # Python alone takes 1 and True for equal
            return None
        require_allowed(self.container, row, wanted)
        if again := differing_fields(wanted, self._ask(wanted, "rule_idempotent")):
            hint = " If it comes from a set, use sorted()." if isinstance(wanted.get(again[0]), list) else ""
            raise BrokenRule("rule_idempotent", f"Given its own result, it changes {again[0]} again.{hint}")
        return wanted

    def _ask(self, row: Row, gate: Gate) -> Row:
        """Return the row with the fields that the rule gives it. The rule gets a copy."""
        copy = load(dump(row))
        try:
            fields = self.change(copy)
            if fields is not None and not isinstance(fields, dict):
                raise TypeError(f"change returned a {type(fields).__name__}, not a dict of fields or None")
            if fields is None and copy != row:
                raise ValueError("change altered its argument and returned None. Return the fields to set")
            wanted = with_edits(row, fields or {})
            if ignored := set(removed_fields(row, copy)) - set(removed_fields(row, wanted)):
                raise ValueError(f"change removed {min(ignored)} from its argument. Return REMOVE as its value instead")
        except (Exception, SystemExit) as error:
            raise BrokenRule(gate, _explain(error, self.path)) from error
        return wanted


@contextmanager
def loaded_rule(source: str, path: Path, name: str) -> Iterator[Rule]:
    """Run a rule's source as the module at `path`, which may import from beside it. Messages call it `name`."""
    module = ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    with _importing_from(path.parent, module):
        try:
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise Refused(f"{name} can't be loaded: {_explain(error, path)}") from error
        yield Rule(path, source, *_declarations(vars(module), name))


def read_source(path: Path) -> str:
    content = read_file(path)
    if len(content) > MAX_BYTES:
        raise Refused(f"{path} is larger than the limit of {MAX_BYTES // 2**10} KB for a rule.")
    try:
        return decode_source(content)
    except (SyntaxError, UnicodeError) as error:
        raise Refused(f"{path} isn't Python source in UTF-8: {error}.") from error


@contextmanager
def _importing_from(folder: Path, module: ModuleType) -> Iterator[None]:
    """Let the module import its neighbours, and forget them afterwards, so that a notebook's next run sees an edit."""
    imported = set(sys.modules)
    sys.modules[module.__name__] = module
    sys.path.append(str(folder))  # last, so that a neighbour can't replace a package that the run needs
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.path_importer_cache.pop(str(folder), None)
        neighbours = {entry.stem for entry in folder.glob("*")}
        for name in sys.modules.keys() - imported:
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            if name.partition(".")[0] in neighbours and file.is_relative_to(folder):
                del sys.modules[name]
        sys.modules.pop(module.__name__, None)


def _declarations(names: dict[str, Any], name: str) -> tuple[str, str, Callable[[Row], object]]:
    """Return a rule's container, where and change."""
    container, where, change = names.get("container"), names.get("where") or "", names.get("change")
    if not isinstance(container, str) or not container.strip():
        raise Refused(f'{name} must name its container, as in container = "projects".')
    if not callable(change):
        raise Refused(f"{name} must define change(row), which returns the fields to set, or None.")
    if not isinstance(where, str):
        raise Refused(f'In {name}, where must be text, as in where = "IS_STRING(c.sector)".')
    if "where" not in names and (misnamed := [each for each in names if _looks_like_a_where(each, names[each])]):
        raise Refused(f"{name} sets {misnamed[0]}, so it would reach every row. Did you mean where?")
    return container.strip(), where.strip(), change


def _looks_like_a_where(name: str, value: object) -> bool:
    is_condition = isinstance(value, str) and re.search(r"(?<![\w.])c(\.[A-Za-z_]|\[)", value) is not None
    return name.lower() == "where" or (is_condition and not name.startswith("__"))


def _explain(error: BaseException, path: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    return f"{type(error).__name__}: {error!s:.200}{f', at line {lines[-1]}' if lines else ''}."
