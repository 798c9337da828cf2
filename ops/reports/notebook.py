"""The three calls that a notebook makes: start a job, show a section of its report, and conclude."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ops.clients.decoding import read_json
from ops.errors import OpsError, Refused
from ops.reports.cells.jupyterlab import run_folders_shown
from ops.reports.cells.parameters import given_parameters
from ops.reports.cells.session import CellFailed, Session
from ops.reports.cells.wording import block_for_a_notebook, commands_as_notebooks, flags_as_parameters
from ops.reports.dead_runs import report_dead_runs
from ops.reports.html import heading, render, show_section
from ops.reports.index import publish, refresh_index
from ops.runs.folder import RunFolder, runs_root
from ops.runs.job import Job
from ops.runs.origin import UNDER_THE_COMMAND, open_notebook

J = TypeVar("J", bound=Job[Any])

_sessions: dict[Job[Any], Session] = {}


class RunDidNotPass(CellFailed):
    pass


def start(job_type: type[J], namespace: Mapping[str, Any]) -> J:
    """Begin a run with the notebook's parameters. One that this kernel still has open is ended first."""
    os.umask(0o077)
    ended = _end_open_runs("The notebook was begun again")
    reword = None
    if UNDER_THE_COMMAND not in os.environ:
        reword = partial(flags_as_parameters, job_type.parameters_type)
    report_dead_runs(runs_root())
    try:
        job = job_type(given_parameters(job_type.parameters_type, namespace), os.environ, reword)
    except OpsError as error:
        raise CellFailed(f"No run was begun. {error}") from None
    session = Session(job, namespace)
    _sessions[job] = session
    job.around_step = session.take_step
    folder = job.run.folder
    parent = os.getppid()
    # When papermill is killed, its kernel has about a second left. Spend it on stopping well.
    job.run.stop.watch("the end of the process that started it", lambda: os.getppid() != parent)
    job.run.stop.watch("a signal", folder.stop_file.exists)
    if job.run.has_ended:
        _publish_at_once(folder)
    else:
        job.run.resources.callback(_publish_at_once, folder)
        refresh_index(folder)

    session.display(render("cell_start.html", ended=ended, **heading(job.result, folder)), f"Run folder: {folder.path}")
    if job.run.has_ended:
        session.show_the_end()
    return job


def show(job: Job[Any], *titles: str) -> None:
    """Display these sections of the run's report, as they stand after the latest step."""
    session = _session_of(job)
    reword = partial(block_for_a_notebook, job.parameters_type)
    try:
        sections = [show_section(title, job.result, job.run.folder, for_a_notebook=reword) for title in titles]
    except KeyboardInterrupt:
        if job.run.has_ended:
            raise
        job.finish("The kernel was interrupted")
        session.show_the_end()
        return
    filled = [each for each in sections if each.html or each.fault]
    if filled or session.cell_is_blank:
        # If the run has ended, a step in this cell has said so already.
        result = job.result if session.cell_is_blank else job.result.model_copy(update={"status": "running"})
        page = render("fragment.html", sections=filled, result=result, folder=job.run.folder.path)
        session.display(page, f"{job.name}: {job.result.status}")
    session.warn_of_writing()


def conclude(job: Job[Any]) -> None:
    """End the run and write its report. Raises unless it passed, which is what makes papermill exit 1."""
    result = job.finish()
    folder = job.run.folder
    publish(folder)
    _session_of(job).show_the_end()
    report = f"Report: {folder.report_file}"
    if result.status != "passed":
        raise RunDidNotPass(f"{result.status}: {commands_as_notebooks(result.message)}\n{report}")
    if UNDER_THE_COMMAND not in os.environ and not open_notebook(os.environ):
        print(report, file=sys.__stdout__, flush=True)  # plain papermill shows no cell's output, but shares this stream


def run_folder_of(notebook: Path) -> RunFolder:
    """Return the folder of the run that made an executed notebook."""
    match read_json(notebook):
        case {"cells": list(cells)}:
            shown = run_folders_shown(cells)
        case _:
            raise Refused(f"{notebook} isn't a notebook.")
    if (notebook.parent / "result.json").exists() and notebook.name == "notebook.ipynb":
        return RunFolder(notebook.parent.absolute())  # the folder may have been moved since
    if shown:
        return RunFolder(Path(shown[-1]))
    raise Refused(f"{notebook} doesn't record a run. Give papermill's output notebook, or the run folder.")


def _session_of(job: Job[Any]) -> Session:
    return _sessions.get(job) or Session(job, {})  # the job may have been made without start()


def _end_open_runs(cause: str) -> list[Job[Any]]:
    """End the runs that this kernel has open, and return them. Each gets its report and releases its lock."""
    still_open = [job for job in _sessions if not job.run.has_ended]
    for job in still_open:
        job.finish(cause)
    _sessions.clear()
    return still_open


def _publish_at_once(folder: RunFolder) -> None:
    """Report a run as it ends, since the last cell may never run. If that fails, `conclude` says why."""
    with suppress(OSError):
        publish(folder)


atexit.register(_end_open_runs, "The kernel was restarted or shut down")
