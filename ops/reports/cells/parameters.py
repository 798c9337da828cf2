"""Read a notebook's parameters from its variables and cells, and detect an edit in mid-run."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ops.errors import Refused
from ops.reports.cells.jupyterlab import saved_notebooks
from ops.runs.parameters import Parameters

DEFAULTS_CELL = "# Parameters. "
INJECTED_CELL = "# Parameters\n"  # as papermill writes it
PAPERMILL_NAMES = frozenset({"PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH"})


def given_parameters(model: type[Parameters], namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters injected or edited by hand, including misspelt names, which papermill only warns of."""
    fields = model.model_fields
    given = {
        name: namespace[name]
        for name, field in fields.items()
        if name in namespace and (namespace[name] != field.default or type(namespace[name]) is not type(field.default))
    }
    for cell in _parameter_cells(namespace.get("In", [])):
        names = _names_set_by(cell, namespace)
        given |= {name: namespace.get(name) for name in names if cell.startswith(INJECTED_CELL) or name not in fields}
    return {name: value for name, value in given.items() if name not in PAPERMILL_NAMES}


def parameters_as_text(model: type[Parameters], namespace: Mapping[str, Any]) -> dict[str, str]:
    """Return the repr of every parameter: a snapshot that later changes to a list can't alter."""
    defaults = {name: field.default for name, field in model.model_fields.items()}
    return {name: repr(value) for name, value in (defaults | given_parameters(model, namespace)).items()}


def require_unchanged(began_with: Mapping[str, str], now: Mapping[str, str]) -> None:
    changes = [
        f"{name} was {began_with.get(name, 'unset'):.80} and is now {now.get(name, 'unset'):.80}"
        for name in {**began_with, **now}
        if began_with.get(name) != now.get(name)
    ]
    if changes:
        raise Refused(f"The parameters have changed since this run began: {'; '.join(changes)}.")


def require_no_saved_edit(run_folder: Path, began_at: float, namespace: Mapping[str, Any]) -> None:
    """Refuse if the parameters cell was edited and saved since it ran. The kernel sees no edit until it is rerun."""
    ran = [(count, cell) for count, cell in enumerate(namespace.get("In", [])) if cell.startswith(DEFAULTS_CELL)]
    if not ran:
        return
    count, source = ran[-1]
    for notebook, saved_at, cells in saved_notebooks(run_folder):
        saved = next((cell for cell in cells if "".join(cell["source"]).startswith(DEFAULTS_CELL)), None)
        is_newer = saved and (saved_at > began_at or saved.get("execution_count") == count)
        if saved and is_newer and _assignments("".join(saved["source"])) != _assignments(source):
            raise Refused(f"The parameters have changed: their cell in {notebook.name} was edited after it was run.")


def _assignments(cell: str) -> list[str]:
    return [line.split(" #")[0].strip() for line in cell.splitlines() if re.match(r"\w+ *=", line)]


def _parameter_cells(history: Sequence[str]) -> Iterator[str]:
    """Yield the parameters cells that were run, newest first, back to the last run of the defaults cell."""
    for cell in reversed(history):
        if cell.startswith((INJECTED_CELL, DEFAULTS_CELL)):
            yield cell
        if cell.startswith(DEFAULTS_CELL):
            return


def _names_set_by(cell: str, namespace: Mapping[str, Any]) -> list[str]:
    """Return the names that a cell assigns. Refuse a cell that failed partway, as `live = false` does."""
    try:
        nodes = list(ast.walk(ast.parse(cell)))
    except SyntaxError as error:
        raise Refused(f"The cell of parameters didn't run, because its line {error.lineno} isn't Python.") from None
    names = [node for node in nodes if isinstance(node, ast.Name)]
    assigned = [name.id for name in names if isinstance(name.ctx, ast.Store)]
    defined = {*assigned, *(node.arg for node in nodes if isinstance(node, ast.arg)), *namespace, *vars(builtins)}
    for name in names:
        if name.id not in defined:
            raise Refused(
                f"The cell of parameters stopped at its line {name.lineno}, where {name.id} isn't defined. "
                "Write True or False, and put text in quotes."
            )
    return assigned
