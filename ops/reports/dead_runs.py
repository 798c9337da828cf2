"""Report a run whose process was killed. The run's command does so, or else the next run on the machine."""

from __future__ import annotations

import platform
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from ops.engine import EngineOutcome, account_for_dead_run
from ops.errors import OpsError
from ops.reports.html import report_module
from ops.reports.index import update_reports
from ops.runs.folder import RunFolder, folders_in
from ops.runs.job import RUN_IT_AGAIN
from ops.runs.result import Result


def complete_record(folder: RunFolder, result: Result) -> None:
    """Add to a dead run's result what its journal shows, and the command that finishes it. The caller saves it."""
    result.cut_off = True
    try:
        outcome = report_module(result.job).OUTCOME.of(result)
        if isinstance(outcome, EngineOutcome):
            account_for_dead_run(folder, result, outcome)
    except OpsError as error:
        result.warnings.append(f"What this run wrote couldn't be counted. {error}")
    if result.rerun_command:
        result.next_note, result.next_command = RUN_IT_AGAIN, result.rerun_command


def complete_if_dead(folder: RunFolder) -> None:
    """Complete the record of a live run that was killed outright, or ran out of disk. Its status stays."""
    if not _is_incomplete(folder.load()) or folder.is_alive():
        return
    with suppress(Timeout), folder.presence().acquire(blocking=False):  # so that only one process does it
        result = folder.load()
        if _is_incomplete(result):
            complete_record(folder, result)
            folder.save(result, is_progress=False)


def report_dead_runs(root: Path) -> None:
    """Report each run of this machine that died without a report. A lock can't show that another machine's has."""
    for folder in folders_in(root):
        with suppress(Exception):  # a damaged folder must not stop this run, and the index names it
            result = folder.load()
            is_unreported = result.status == "running" or not folder.report_file.exists()
            if is_unreported and result.host == platform.node() and not folder.is_alive():
                complete_if_dead(folder)
                update_reports(folder)


def _is_incomplete(result: Result) -> bool:
    lacks_its_account = result.began_writing and "planned" in result.details and "landed" not in result.details
    return (result.status == "running" or lacks_its_account) and result.rerun_command is not None and not result.cut_off
