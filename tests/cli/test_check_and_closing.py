"""What a schedule relies on: the exit code of --check, the last line, and the last 4 KB of output."""

import shlex
import subprocess
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ops.cli import app
from ops.errors import Failed
from ops.jobs.seed import Seed
from ops.runs.folder import RunFolder, runs_root
from tests import world
from tests.cli.helpers import last_line, only_run
from tests.support import command_without_a_kernel, run, variables, writes


@pytest.fixture
def without_a_kernel(empty):
    return partial(command_without_a_kernel, env=variables(empty))


def test_a_check_that_finds_work_passes_with_exit_3_and_its_next_command_applies_it(empty, without_a_kernel):
    found = without_a_kernel("seed", "--check", "--only", "boundaries")

    folder, result = only_run()
    assert (found.exit_code, result.status, writes(empty)) == (3, "passed", [])
    assert last_line(found.stdout).items() >= {"status": "passed", "drift": "12", "run": str(folder.path)}.items()
    assert f"Next: {result.next_command}\n" in found.stdout

    applied = without_a_kernel(*shlex.split(result.next_command)[1:])
    again = without_a_kernel("seed", "--check", "--only", "boundaries")

    assert (applied.exit_code, len(empty.cosmos.rows("boundaries"))) == (0, 12)
    assert (again.exit_code, last_line(again.stdout)["drift"]) == (0, "0")


def test_without_check_a_dry_run_that_finds_work_exits_0(without_a_kernel):
    done = without_a_kernel("seed", "--only", "boundaries")

    assert (done.exit_code, last_line(done.stdout)["drift"]) == (0, "12")


def test_a_check_whose_kernel_dies_at_the_start_still_matches_the_alert_for_a_leak(monkeypatch):
    def die(*arguments):
        raise RuntimeError("Kernel died before replying to kernel_info")

    monkeypatch.setattr("ops.cli.launch._run_notebook", die)

    done = CliRunner().invoke(app, ["verify", "--check"])

    assert (done.exit_code, last_line(done.stdout)["exposed"]) == (1, "unknown")


def test_a_check_that_compared_nothing_fails(empty, without_a_kernel):
    done = without_a_kernel("seed", "--check", "--only", "boundaries", env=variables(empty, COSMOS_ENDPOINT=None))

    assert done.exit_code == 1
    assert last_line(done.stdout).items() >= {"status": "failed", "drift": "unknown"}.items()


def test_a_check_that_finds_work_and_fails_a_gate_exits_1(empty, without_a_kernel):
    world.track_gains(empty, {"track_project_id": 8_000_000, "name": "Invented"})

    done = without_a_kernel("seed", "--check", "--only", "projects")

    assert (done.exit_code, last_line(done.stdout)["status"]) == (1, "failed")


@pytest.mark.parametrize(("run_dir", "cause"), [("~no-such-user/run", "is no user's home"), ("a/b", "Can't make")])
def test_a_refusal_without_a_run_folder_has_the_last_line_too(run_dir, cause):
    Path("a").touch()

    done = CliRunner().invoke(app, ["seed", "--run-dir", run_dir])

    assert (done.exit_code, done.stderr.count(cause)) == (2, 1)
    assert done.stdout == "job=seed env=sandbox mode=unknown status=refused drift=unknown run=unknown\n"


def test_a_run_whose_index_cant_be_written_exits_1_and_has_the_last_line_too(without_a_kernel):
    (runs_root() / "index.html").mkdir(parents=True)

    done = without_a_kernel("seed", "--only", "boundaries")

    assert (done.exit_code, "couldn't be written" in done.stderr, last_line(done.stdout)["drift"]) == (1, True, "12")


def test_the_last_4_kb_hold_all_that_an_operator_needs_however_much_there_is_to_say(without_a_kernel, monkeypatch):
    ids = ",".join(f"{number:024x}" for number in range(500))

    def fail_at_length(job):
        job.run.call_attention("First " + "é" * 5000)
        for number in range(200):
            job.run.warn(f"Number {number} " + "é" * 5000)
        job.result.headline = "Headline " + "é" * 5000
        job.run.suggest("Note " + "é" * 5000, "seed", "--live", "--ids", ids)
        raise Failed("Cause " + "é" * 5000)

    monkeypatch.setattr(Seed, "prepare", fail_at_length)
    folder = RunFolder(Path(str(Path("run").absolute()).ljust(200, "n")))

    tail = without_a_kernel("seed", "--run-dir", folder.path).output.encode()[-4096:].decode(errors="ignore")

    said = ["Attention: First", "Warning: Number 0", "The report has 197 more", "Headline", "FAILED. Cause", "Note"]
    paths = [f"Next: sh {folder.path}/next.sh\n", f"Report: {folder.report_file}\n", f"run={folder.path}\n"]
    assert [text for text in (*said, *paths) if text not in tail] == []
    Path("demi-ops").write_text('#!/bin/sh\necho "$@"\n')
    Path("demi-ops").chmod(0o700)
    ran = subprocess.check_output(["/bin/sh", folder.path / "next.sh"], env={"PATH": Path.cwd()}, text=True)
    assert ran == f"seed --live --ids {ids} --env dev\n"


def test_many_short_warnings_are_all_shown(empty, monkeypatch, capsys):
    monkeypatch.setattr(Seed, "summarize", lambda job: [job.run.warn(f"Number {number}.") for number in range(12)])

    run(Seed, empty, only="boundaries")

    assert capsys.readouterr().out.count("Warning: Number") == 12
