"""The command and plain papermill, each in a process of its own with a real kernel."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ops.cli import app
from ops.runs.folder import runs_in, runs_root
from ops.sandbox.faults import after, cosmos_write
from tests import world
from tests.support import DEMI_OPS, ROOT, command, variables, writes

PAPERMILL = [sys.executable, "-m", "papermill", ROOT / "notebooks/seed.ipynb", "out.ipynb"]


def only_run():
    ((folder, result),) = runs_in(runs_root())
    return folder, result


def papermill(*arguments, env):
    return subprocess.run([*PAPERMILL, *arguments], env=env, capture_output=True, text=True, timeout=120)


def test_the_command_runs_the_notebook_with_flags_over_a_file_and_leaves_a_whole_run_folder(empty):
    Path("p.yaml").write_text("only: boundaries\nlive: false\n", encoding="utf-16")

    done = command("seed", "-f", "p.yaml", "--live", "--run-dir", "it's here", env=variables(empty))

    folder = Path("it's here").absolute()
    assert done.returncode == 0
    assert {"report.html", "notebook.ipynb", "run.log", "result.json"} <= {path.name for path in folder.iterdir()}
    assert all(path.stat().st_mode & 0o077 == 0 for path in (folder, *folder.iterdir()))
    assert done.stdout.endswith(f"Report: {folder / 'report.html'}\n")
    assert "Eagle Project: 7 of 7" in done.stdout
    assert len(empty.cosmos.rows("boundaries")) == 12


def test_a_failed_gate_gives_a_whole_report_and_exit_1(empty):
    world.track_gains(empty, {"track_project_id": 8_000_000, "name": "Invented"})

    done = command("seed", "--live", env=variables(empty))

    assert done.returncode == 1
    assert "Traceback" not in done.stdout + done.stderr
    assert all(text in only_run()[0].report_file.read_text() for text in ("Failed", "Invented", "Source facts"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["seed", "--limit-document", "5", "--live"], "Did you mean --limit-documents?"),
        (["seed", "--live", "false"], "takes no value"),
        (["seed", "--only", "projects", "--only=boundaries"], "--only is given more than once"),
        (["seed", "--only", ""], "only is empty"),
        (["seed", "-f", "missing.yaml"], "No such file"),
        (["restore", "--lve"], "Did you mean --live?"),
        (["reconcile-review", "--live"], "There is no flag --live"),
        (["backfill", "--live", "--dry-run"], "dry_run"),
    ],
)
def test_a_bad_command_line_is_refused_with_a_report(arguments, cause):
    done = CliRunner().invoke(app, arguments)

    folder, result = only_run()
    assert (done.exit_code, result.status) == (2, "refused")
    assert cause in result.message
    assert "Refused" in folder.report_file.read_text()


def signalled_at_a_write(sandbox, arguments, send):
    def act():
        send(process)
        time.sleep(0.3)  # so that the signal has been passed on before the run moves on

    sandbox.faults.on(cosmos_write("documents"), after(act))
    process = subprocess.Popen(arguments, env=variables(sandbox), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return process.wait(timeout=120)


@pytest.mark.parametrize("received", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_command_is_recorded_as_interrupted(empty, received):
    code = signalled_at_a_write(empty, [*DEMI_OPS, "seed", "--live"], lambda process: process.send_signal(received))

    folder, result = only_run()
    assert (code, result.status) == (130, "interrupted")
    assert result.counters["documents"]["created"] == len(world.documents(empty)) < 119
    assert "Interrupted" in folder.report_file.read_text()


def test_a_kernel_that_dies_is_reported_as_such(empty):
    code = signalled_at_a_write(
        empty, [*DEMI_OPS, "seed", "--live"], lambda _: os.kill(only_run()[1].pid, signal.SIGKILL)
    )

    assert code == 1
    assert all(text in only_run()[0].report_file.read_text() for text in ("died", "more may have landed"))


def test_plain_papermill_works_with_no_configuration_and_render_makes_the_same_report():
    unconfigured = {name: value for name, value in os.environ.items() if not name.startswith(("ENVIRONMENT", "DEMI_"))}

    assert papermill(env=unconfigured).returncode == 0
    folder, result = only_run()
    made = folder.report_file.read_text()
    folder.report_file.unlink()

    assert (result.environment, result.live, result.status) == ("sandbox", False, "passed")
    assert CliRunner().invoke(app, ["render", "out.ipynb"]).exit_code == 0
    assert folder.report_file.read_text() == made


def test_plain_papermill_takes_the_text_false_as_false(empty):
    assert papermill("-p", "live", "false", env=variables(empty)).returncode == 0
    assert writes(empty) == []


def test_plain_papermill_refuses_a_misspelt_name_and_an_empty_value(empty):
    done = papermill("-p", "limit_document", "5", "-p", "live", "True", "-y", "only:", env=variables(empty))

    assert done.returncode == 1
    assert all(cause in only_run()[1].message for cause in ("Did you mean limit_documents?", "only is empty"))
    assert empty.requests == []
    assert CliRunner().invoke(app, ["render", "out.ipynb"]).exit_code == 2


def test_init_copies_the_notebooks_and_parameters_and_keeps_what_was_edited():
    CliRunner().invoke(app, ["init", "work"])
    Path("work/parameters/test/seed.yaml").write_text("mine")

    again = CliRunner().invoke(app, ["init", "work"])

    assert Path("work/notebooks/seed.ipynb").read_bytes() == (ROOT / "notebooks/seed.ipynb").read_bytes()
    assert Path("work/parameters/test/seed.yaml").read_text() == "mine"
    assert again.output.startswith(f"Kept {Path.cwd()}/work/parameters/test/seed.yaml")
