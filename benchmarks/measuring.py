"""One measured run: a fresh sandbox process, a fresh process for the work, and what both say of it.

Time and CPU are those of the whole process, its start and its imports included, for a job and a baseline alike.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from benchmarks.child import peak_rss
from benchmarks.corpora import Built
from benchmarks.serving import IDEAL, Conditions, Served, Traffic
from ops.runs.folder import RunFolder

ROOT = Path(__file__).parent.parent
POLL_S = 0.01


class Invalid(Exception):
    """The run failed, or did other work than it should have, so its figure means nothing."""


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise Invalid(f"{what}: {found}, and not {expected}")


@dataclass(frozen=True)
class Measured:
    wall_s: float
    cpu_s: float
    peak_rss: int
    counts: Mapping[str, Any]  # a job's counters, or what a baseline returned
    traffic: Traffic
    run: RunFolder


@dataclass(frozen=True)
class Commanded:
    wall_s: float
    last_write_s: float
    kernel_peak_rss: int
    counts: Mapping[str, Any]


@dataclass(frozen=True)
class Runner:
    scratch: Path
    keeps_a_fixed_pace: bool = False  # the baseline of the pacing

    def job(self, name: str, built: Built, conditions: Conditions = IDEAL, **parameters: object) -> Measured:
        """`ops` alone, without a notebook. It is paced only on an account that has a limit, as no baseline is."""
        home = Path(mkdtemp(dir=self.scratch))
        pace = {} if conditions.ru_per_second else {"max_ru_per_second": 0}
        given = {**pace, **parameters, "run_dir": str(home / "run")}
        execute = f"ops.jobs.{name}:{name.title().replace('_', '')}.execute"
        if self.keeps_a_fixed_pace:
            measured = _call("benchmarks.baselines.pace:at_a_fixed_pace", [execute, given], home, built, conditions)
        else:
            measured = _call(execute, [given], home, built, conditions)
        return replace(measured, counts=_counters_if_passed(measured.run))

    def baseline(self, function: str, built: Built, conditions: Conditions = IDEAL, *arguments: object) -> Measured:
        home = Path(mkdtemp(dir=self.scratch))
        return _call(f"benchmarks.baselines.{function}", list(arguments), home, built, conditions)

    def command(self, built: Built, conditions: Conditions, *words: str) -> Commanded:
        """demi-ops itself, with its notebook and report."""
        home = Path(mkdtemp(dir=self.scratch))
        run = RunFolder(home / "run")
        kernel = None
        peak = 0
        with Served(built.folder, conditions) as sandbox:
            began = time.monotonic()
            with _start(["ops.cli", *words, "--run-dir", str(run.path)], home, sandbox) as process:
                while process.poll() is None:
                    kernel = kernel or (run.load().pid if run.result_file.exists() else None)
                    peak = max(peak, peak_rss(kernel) if kernel else 0)
                    time.sleep(POLL_S)
            wall_s = time.monotonic() - began
        _require_exit_0(process, home)
        require("The kernel was seen, and left a report", bool(peak) and run.report_file.exists(), True)
        return Commanded(wall_s, sandbox.traffic.last_write_at - began, peak, _counters_if_passed(run))

    def papermill(self, notebook: Path) -> float:
        """Return the seconds that plain papermill takes over a notebook."""
        began = time.monotonic()
        command = [sys.executable, "-m", "papermill", str(notebook), str(self.scratch / "executed.ipynb")]
        subprocess.run(command, check=True, capture_output=True)
        return time.monotonic() - began


def _call(function: str, arguments: list[Any], home: Path, built: Built, conditions: Conditions) -> Measured:
    output = home / "measured.json"
    with Served(built.folder, conditions) as sandbox:
        began = time.monotonic()
        with _start(["benchmarks.child", function, json.dumps(arguments), str(output)], home, sandbox) as process:
            process.wait()
        wall_s = time.monotonic() - began
    _require_exit_0(process, home)
    return Measured(wall_s, **json.loads(output.read_bytes()), traffic=sandbox.traffic, run=RunFolder(home / "run"))


def _start(module_and_arguments: list[str], home: Path, sandbox: Served) -> subprocess.Popen[bytes]:
    # None of the caller's service variables is passed on, so that this is safe on a devbox.
    variables = {name: os.environ[name] for name in ("PATH", "HOME", "LANG", "TMPDIR") if name in os.environ}
    variables |= {"ENVIRONMENT": "dev", "XDG_STATE_HOME": str(home), "PYTHONPATH": str(ROOT), **sandbox.variables}
    with (home / "output.log").open("wb") as log:
        command = [sys.executable, "-m", *module_and_arguments]
        return subprocess.Popen(command, cwd=home, env=variables, stdout=log, stderr=log)


def _require_exit_0(process: subprocess.Popen[bytes], home: Path) -> None:
    if process.returncode:
        last_lines = (home / "output.log").read_text().splitlines()[-3:]
        raise Invalid(f"Exit code {process.returncode}: {' '.join(last_lines)}")


def _counters_if_passed(run: RunFolder) -> Mapping[str, Any]:
    result = run.load()
    if result.status != "passed":
        raise Invalid(f"The {result.job} ended as {result.status}: {result.message}")
    return result.counters
