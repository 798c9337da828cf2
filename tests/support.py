"""Ways to run a job against a test's sandbox, and to look at what it left."""

import csv
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import patch

from typer.testing import CliRunner

from ops.cli import app, launch
from ops.model.rows import without_system_fields
from ops.reports.html import write_report
from ops.sandbox.faults import any_write, hang_up
from ops.sandbox.http import Hangup
from tests.faults.forked import TIMEOUT_S, process_for
from tests.keyless import CLIENT_ID

ROOT = Path(__file__).parent.parent
JOBS = sorted(path.stem for path in ROOT.glob("notebooks/*.ipynb"))
DEMI_OPS = [sys.executable, "-m", "ops.cli"]


def variables(sandbox, **changes):
    """An environment that reaches the sandbox as it would reach dev. A change to None unsets a variable."""
    merged = {**os.environ, "ENVIRONMENT": "dev", **sandbox.variables, **changes}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(job_type, sandbox, env=None, /, **parameters):
    """Run a job in this process, and return it. `env` holds changes to its variables."""
    return job_type.execute(parameters, variables(sandbox, **env or {}))


def command(*arguments, env=None):
    _refuse_keyless(env or {})
    return subprocess.run([*DEMI_OPS, *map(str, arguments)], env=env, capture_output=True, text=True, timeout=120)


def command_without_a_kernel(*arguments, env=None):
    """Run the command in this process, with its job's steps in place of the notebook. That saves over two seconds."""
    with patch.object(launch, "_run_notebook", lambda job, given, _: launch.job_named(job).execute(given)):
        given = {"DEMI_PROGRESS": "lines", "COLUMNS": "80"} | (env or {})
        return CliRunner().invoke(app, list(map(str, arguments)), env=given, catch_exceptions=False)


def run_until_killed(job_type, sandbox, match, *, skip=0, landed=True, env=None, **parameters):
    """Run a job in a process of its own, and SIGKILL it at a matching request, which lands or doesn't.

    Returns whether the job got that far.
    """
    _refuse_keyless(env or {})
    started = threading.Event()

    def kill(request, forward):
        started.wait()
        if landed:
            forward(request)
        process.kill()
        raise Hangup

    fault = sandbox.faults.on(match, kill, skip=skip)
    given = {name: str(value) for name, value in parameters.items()}
    process = process_for(job_type, given, variables(sandbox, **env or {}), Path.cwd())
    process.start()
    started.set()
    process.join(TIMEOUT_S)
    fault.times = fault.fired
    return process.exitcode == -signal.SIGKILL


def _refuse_keyless(env):
    """Another process lacks the static token of tests/keyless.py, and would ask a real credential for one."""
    assert env.get("AZURE_CLIENT_ID") != CLIENT_ID, "as_devbox works only with a job in this process."


def run_until_cut_off(job_type, sandbox, match, *, skip=0, env=None, **parameters):
    """Run a job whose requests stop arriving once a matching one has landed. To the services, that is a kill."""

    def cut_off(request, forward):
        forward(request)
        sandbox.faults.on(lambda request: True, hang_up(), times=None)
        raise Hangup

    fault = sandbox.faults.on(match, cut_off, skip=skip)
    job = run(job_type, sandbox, env, **parameters)
    sandbox.faults.clear()
    assert fault.fired
    return job


def applying(dry):
    """The command that applies a dry run's plan."""
    job = "seed" if dry.name == "reconcile_review" else dry.name.replace("_", "-")
    return f"demi-ops {job} --live --plan {dry.run.folder.path} --digest {dry.result.details['digest']} --env dev"


def writes(sandbox):
    return list(filter(any_write(), sandbox.requests))


def contents(sandbox, *, ignoring=()):
    """Every container's rows, without system fields."""
    return {
        container: [{k: v for k, v in without_system_fields(row).items() if k not in ignoring} for row in rows]
        for container, rows in sandbox.cosmos.dump().items()
    }


def failed_gates(job):
    return [gate.name for gate in job.result.failed_gates]


def table(job, name):
    """The rows of one of a run's CSV files, as dicts."""
    path = job.run.folder.path / f"{name}.csv"
    if not path.exists():
        return []
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def report(job):
    write_report(job.run.folder)
    page = job.run.folder.report_file.read_text()
    assert not re.findall("couldn't be (?:made|drawn), because.*", page)
    return page
