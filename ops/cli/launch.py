"""Run a job's notebook through papermill, and leave a report whatever happens to it."""

from __future__ import annotations

import logging
import os
import shutil
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import ops
from ops.errors import OpsError, Refused
from ops.jobs import job_named as job_named
from ops.reports.dead_runs import complete_record
from ops.reports.index import publish
from ops.runs.closing import MESSAGE_BYTES, alert_line, clipped, closing_lines, ensure_a_next_step
from ops.runs.folder import RunFolder, first_result
from ops.runs.parameter_file import read_parameter_file
from ops.runs.paths import read_path
from ops.runs.result import Status
from ops.runs.stop import handling

EXIT_CODES: dict[Status, int] = {"passed": 0, "failed": 1, "running": 1, "refused": 2, "interrupted": 130}
FOUND_DRIFT = 3


def packaged(name: str) -> Path:
    """Find notebooks/, parameters/ or examples/: inside the package in a wheel, and beside it in a checkout."""
    package = Path(ops.__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def launch(job: str, flags: Mapping[str, Any], file: str | None, usage_fault: str) -> int:
    """Run a job's notebook, write its report, and return the exit code."""
    given = dict(flags)
    refusal = ""
    try:
        given = ({} if file is None else read_parameter_file(read_path("-f", file))) | given
        if usage_fault:
            raise Refused(usage_fault)
        job_named(job).parameters_type.parse(given)  # before papermill, which would run a bad name as code
    except OpsError as error:
        refusal = str(error)
    try:
        folder, _ = RunFolder.begin(job, given, os.environ)
    except OpsError as error:
        return _refuse_without_a_folder(job, given, f"{refusal} {error}" if str(error) not in refusal else refusal)
    with handling(partial(_ask_to_stop, folder), signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        with folder.presence("launching"):
            if refusal:
                _record(folder, "refused", refusal)
            else:
                _execute(job, given | {"run_dir": str(folder.path)}, folder)
            has_report = _report(folder)
        result = folder.load()
        print(alert_line(result, folder.path))
        folder.stop_file.unlink(missing_ok=True)
    if not has_report:
        return EXIT_CODES["failed"]
    has_found_drift = result.status == "passed" and result.parameters.get("check") and result.drift
    return FOUND_DRIFT if has_found_drift else EXIT_CODES[result.status]


def _report(folder: RunFolder) -> bool:
    """Write the report and say where it is, or why there is none."""
    try:
        publish(folder)
    except OSError as error:
        print(f"Failed: the report or the index couldn't be written: {error}", file=sys.stderr)
        return False
    print(f"Report: {folder.report_file}")
    return True


def _refuse_without_a_folder(job: str, given: Mapping[str, Any], message: str) -> int:
    result = first_result(job, given, os.environ)
    result.status = "refused"
    print(f"Refused: {clipped(message.strip(), MESSAGE_BYTES)}", file=sys.stderr)
    print(alert_line(result, None))
    return EXIT_CODES[result.status]


def _ask_to_stop(folder: RunFolder, _: signal.Signals) -> None:
    """Ask the run to stop at its next safe point. If it has ended, the command goes on to write its report."""
    folder.stop_file.touch()
    with suppress(RuntimeError):  # the signal came in the middle of another write to stderr
        print("Stopping at the next safe point.", file=sys.stderr)


def _execute(job: str, given: dict[str, Any], folder: RunFolder) -> None:
    os.environ.setdefault("DEMI_PROGRESS", "bar" if sys.stderr.isatty() else "lines")
    os.environ["COLUMNS"] = str(shutil.get_terminal_size().columns)
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        message = _run_notebook(job, given, folder)
    except Exception as error:
        message = f"The run's process died or couldn't start ({type(error).__name__}: {error})."
    if folder.load().status == "running":
        _record(folder, "failed", message)


def _run_notebook(job: str, given: dict[str, Any], folder: RunFolder) -> str:
    """Execute the notebook. Return the message to record if the notebook has left its run unfinished."""
    # jsonschema would spend longer on this optional parser of IRIs than a small run takes, and no notebook has one.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    import papermill

    try:
        papermill.execute_notebook(
            _literal(packaged("notebooks") / f"{job}.ipynb"),
            _literal(folder.path / "notebook.ipynb"),
            parameters=given,
            progress_bar=False,
            request_save_on_cell_execute=False,
            stdout_file=sys.stdout,
            stderr_file=sys.stderr,
            kernel_manager_class="ops.cli.kernel.OwnKernel",
        )
    except papermill.PapermillExecutionError as error:
        return f"The notebook failed with {error.ename}: {error.evalue:.300}"
    return "The notebook ended without concluding its run."


def _literal(path: Path) -> str:
    """Escape a path for papermill, which takes it as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _record(folder: RunFolder, status: Status, message: str) -> None:
    """End a run that couldn't end itself."""
    result = folder.load()
    result.status = status
    result.message = message
    if result.pid is not None:
        complete_record(folder, result)
    ensure_a_next_step(result)
    folder.save(result)
    with (folder.path / "run.log").open("a", encoding="utf-8") as log:
        print(f"{status.upper()}. {message}", alert_line(result, folder.path), sep="\n", file=log)
    print(*closing_lines(result, folder.path), sep="\n", file=sys.stderr)
