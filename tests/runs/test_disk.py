"""A runs folder on a network share, which refuses locks or chmod."""

import errno
import fcntl
import os
import sqlite3
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ops.cli import app
from ops.errors import Refused
from ops.jobs.doctor import Doctor
from ops.runs.store import create_store, open_store
from tests.jobs.doctor.helpers import findings
from tests.support import run


def refusal(number):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    return refuse


def without_flock(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", refusal(errno.ENOLCK))


def without_sqlites_locks(monkeypatch):
    connect, holders = sqlite3.connect, []

    def connect_to_a_locked_file(path, **options):
        if "share" in Path(path).parts:
            holders.append(connect(path, check_same_thread=False))
            holders[-1].execute("BEGIN EXCLUSIVE")
            options["timeout"] = 0
        return connect(path, **options)

    monkeypatch.setattr(sqlite3, "connect", connect_to_a_locked_file)


def without_chmod(monkeypatch):
    mkdir, chmod = os.mkdir, os.chmod
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0: (mkdir(path), chmod(path, 0o777)))
    monkeypatch.setattr(Path, "chmod", refusal(errno.EPERM))


@pytest.mark.parametrize(
    ("share", "cause"), [(without_flock, "locks"), (without_sqlites_locks, "locks"), (without_chmod, "chmod")]
)
@pytest.mark.parametrize("job", ["seed", "doctor"])
def test_a_run_is_refused_with_the_folder_and_the_remedy(monkeypatch, share, cause, job):
    monkeypatch.setenv("DEMI_RUNS_DIR", str(folder := Path("share").absolute()))
    share(monkeypatch)

    done = CliRunner().invoke(app, [job])

    assert (done.exit_code, list(folder.iterdir())) == (2, [])
    assert all(text in done.stderr for text in (str(folder), cause, "Point DEMI_RUNS_DIR at a folder on a local disk"))


def test_a_doctor_whose_own_folder_is_elsewhere_fails_the_runs_folder(current, monkeypatch):
    Path("share").mkdir()
    without_sqlites_locks(monkeypatch)

    finding = findings(run(Doctor, current, {"DEMI_RUNS_DIR": "share"}, run_dir="local"))["Runs folder"]

    assert (finding.state, "refuses file locks" in finding.found) == ("failed", True)


def test_a_plan_that_cant_be_locked_isnt_called_damaged(monkeypatch):
    Path("share").mkdir()
    create_store("share/plan.sqlite", "CREATE TABLE changes (id)", 1, durable=False).close()
    without_sqlites_locks(monkeypatch)

    with pytest.raises(Refused, match="copy its folder to a local disk"):
        open_store(Path("share/plan.sqlite"), 1)
