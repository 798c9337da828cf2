"""The three calls that a notebook makes: start a job, show a section of its report, and conclude."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from IPython.display import display

from ops.clients.decoding import read_json
from ops.errors import Refused
from ops.reports.html import heading, render, show_section
from ops.reports.index import publish, refresh_index
from ops.runs.folder import RunFolder
from ops.runs.job import Job

J = TypeVar("J", bound=Job[Any])

RUN_FOLDER_KEY = "demi_ops_run_folder"
DEFAULTS_CELL = "# Parameters. "
INJECTED_CELL = "# Parameters\n"  # as papermill writes it
PAPERMILL_NAMES = frozenset({"PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH"})


class RunDidNotPass(Exception):
    def _render_traceback_(self) -> list[str]:
        return [str(self)]  # IPython shows this in place of a traceback


def start(job_type: type[J], namespace: Mapping[str, Any]) -> J:
    """Begin a run with the notebook's parameters."""
    os.umask(0o077)
    for earlier in namespace.values():
        if isinstance(earlier, Job):  # the cell is being run again, and the earlier run may hold the lock
            earlier.finish()
    job = job_type(given_parameters(job_type, namespace))
    # When papermill is killed, its kernel has about a second left. Spend it on stopping well.
    parent = os.getppid()
    job.run.stop.is_abandoned = lambda: os.getppid() != parent
    job.run.resources.callback(_publish_at_once, job.run.folder)
    refresh_index(job.run.folder)
    _display(job, "start.html", **heading(job.result, job.run.folder))
    return job


def show(job: Job[Any], *titles: str) -> None:
    sections = [show_section(title, job.result, job.run.folder, in_notebook=True) for title in titles]
    _display(job, "fragment.html", sections=[each for each in sections if each.html or each.fault], result=job.result)


def conclude(job: Job[Any]) -> None:
    """End the run and write its report. Raises unless it passed, which is what makes papermill exit 1."""
    result = job.finish()
    folder = job.run.folder
    publish(folder)
    _display(job, "conclusion.html", report=folder.report_file, **heading(result, folder))
    if result.status != "passed":
        raise RunDidNotPass(f"{result.status}: {result.message}\nReport: {folder.report_file}")


def given_parameters(job_type: type[Job[Any]], namespace: Mapping[str, Any]) -> dict[str, Any]:
    """What papermill injected and what was edited by hand. Papermill itself only warns about a misspelt name."""
    fields = job_type.parameters_type.model_fields
    given = {
        name: namespace[name]
        for name, field in fields.items()
        if name in namespace and (namespace[name] != field.default or type(namespace[name]) is not type(field.default))
    }
    for cell in _parameter_cells(namespace.get("In", [])):
        names = [node.id for node in ast.walk(ast.parse(cell)) if _is_assigned(node) and isinstance(node, ast.Name)]
        given |= {name: namespace.get(name) for name in names if cell.startswith(INJECTED_CELL) or name not in fields}
    return {name: value for name, value in given.items() if name not in PAPERMILL_NAMES}


def run_folder_of(notebook: Path) -> RunFolder:
    """The folder of the run that made an executed notebook."""
    match read_json(notebook):
        case {"cells": list(cells)}:
            outputs = [output for cell in cells for output in cell.get("outputs", [])]
        case _:
            raise Refused(f"{notebook} isn't a notebook.")
    if (notebook.parent / "result.json").exists() and notebook.name == "notebook.ipynb":
        return RunFolder(notebook.parent.absolute())  # the folder may have been moved since
    for output in reversed(outputs):
        if path := output.get("metadata", {}).get(RUN_FOLDER_KEY):
            return RunFolder(Path(path))
    raise Refused(f"{notebook} doesn't record a run. Give papermill's output notebook, or the run folder.")


def _publish_at_once(folder: RunFolder) -> None:
    """Report a run as it ends, since the last cell may never run. If that fails, `conclude` says why."""
    with suppress(OSError):
        publish(folder)


def _parameter_cells(history: Sequence[str]) -> Iterator[str]:
    """Back to the last time that the defaults ran."""
    for cell in reversed(history):
        if cell.startswith((INJECTED_CELL, DEFAULTS_CELL)):
            yield cell
        if cell.startswith(DEFAULTS_CELL):
            return


def _is_assigned(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _display(job: Job[Any], template: str, **values: Any) -> None:
    folder = job.run.folder.path
    bundle = {"text/html": render(template, folder=folder, **values), "text/plain": f"{job.name}: {job.result.status}"}
    display(bundle, raw=True, metadata={RUN_FOLDER_KEY: str(folder)})  # type: ignore[no-untyped-call]
