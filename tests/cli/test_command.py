"""The command and plain papermill, each in a process of its own with a real kernel."""

import importlib.metadata
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from papermill.iorw import read_yaml_file
from pydantic import Field
from typer.testing import CliRunner

from ops.cli import app
from ops.cli.commands import job_command
from ops.jobs.public_config import PublicConfig
from ops.runs.parameters import Positive, RunPath
from tests import world
from tests.cli.helpers import last_line, only_run
from tests.support import DEMI_OPS, ROOT, command, variables, writes

PAPERMILL = [sys.executable, "-m", "papermill", ROOT / "notebooks/seed.ipynb", "out.ipynb"]


def papermill(*arguments, env):
    return subprocess.run([*PAPERMILL, *arguments], env=env, capture_output=True, text=True, timeout=120)


def test_the_command_runs_the_notebook_with_flags_over_a_file_and_leaves_a_whole_run_folder(empty):
    Path("p.yaml").write_text("only: boundaries\nlive: false\n", encoding="utf-16")

    done = command("seed", "-f", "p.yaml", "--live", "--run-dir", "it's {here}", env=variables(empty))

    folder = Path("it's {here}").absolute()
    assert done.returncode == 0
    assert {"report.html", "notebook.ipynb", "run.log", "result.json"} <= {path.name for path in folder.iterdir()}
    assert all(path.stat().st_mode & 0o077 == 0 for path in (folder, *folder.iterdir()))
    report_line, alert_line = done.stdout.splitlines()[-2:]
    assert report_line == f"Report: {folder / 'report.html'}"
    assert shlex.split(alert_line) == ["job=seed", "env=dev", "mode=live", "status=passed", "drift=12", f"run={folder}"]
    assert "Eagle Project: 7 of 7" in done.stdout
    assert len(empty.cosmos.rows("boundaries")) == 12


def test_the_command_passes_on_an_awkward_machine(empty):
    """Nobody reads its output, its home can't be written, and the current folder holds modules and settings."""
    for module in ("ops.py", "ipykernel_launcher.py"):
        Path(module).write_text("raise SystemExit('the wrong module')")
    Path("matplotlibrc").write_text("text.usetex: True")
    home = Path("matplotlibrc").absolute() / "home"  # under a file, where not even root can write
    env = variables(empty, HOME=home, XDG_STATE_HOME=None, IPYTHONDIR=None)
    reader, writer = os.pipe()
    os.close(reader)

    arguments = [sys.executable, "-P", *DEMI_OPS[1:], "seed", "--note", "-see DEMI-12"]
    done = subprocess.run(arguments, env=env, stdout=writer, stderr=writer, timeout=120)
    os.close(writer)

    folder, result = only_run()
    assert (done.returncode, result.status, result.note) == (0, "passed", "-see DEMI-12")
    assert "<title>Passed" in folder.report_file.read_text()


def test_the_list_of_commands_loads_no_job_and_a_jobs_help_loads_no_other():
    code = (
        "import sys; from ops.cli import app\n"
        "for words in (['--help'], ['public-config', '--help']):\n"
        "    app(words, standalone_mode=False)\n"
        "    print([name for name in sys.modules if name.startswith('ops.jobs.')], file=sys.stderr)"
    )

    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)

    assert done.stderr.splitlines() == ["[]", "['ops.jobs.public_config']"]


def test_the_usage_of_a_job_that_takes_plain_ids_shows_them():
    assert "takedown [ID_OR_LINK]... [OPTIONS]" in CliRunner().invoke(app, ["takedown", "--help"]).output


def test_the_version_is_the_packages():
    assert CliRunner().invoke(app, ["--version"]).output == f"demi-ops {importlib.metadata.version('demi-ops')}\n"


FIRST_RELEASE_FLAGS = {
    "seed": "--live --only --limit-documents --pages-in-flight --plan --reconcile --max-surplus --keep-ids "
    "--include-unpublished",
    "reconcile_review": "--max-surplus --keep-ids --include-unpublished",
    "restore": "run --live --republish --max-surplus",
    "backfill": "--live --dry-run --project --pending --force --concurrency --max-attempts --state "
    "--max-ru-per-second --max-surplus --skip-order-checks",
    "list_ids": "--live",
    "public_config": "--live --force",
    "rollout": "action --live --definitions --only --datasources --no-wait",
    "corpus_stats": "--skip-chunks --since --snapshot",
}


@pytest.mark.parametrize("job", FIRST_RELEASE_FLAGS)
def test_a_job_keeps_the_flags_that_it_was_released_with(job):
    offered = {flag for parameter in job_command(job).params for flag in parameter.opts}

    assert offered >= {*FIRST_RELEASE_FLAGS[job].split(), "--env", "-f", "--run-dir"}


def test_adding_a_parameter_adds_its_flag_and_its_help(monkeypatch):
    class Wider(PublicConfig.parameters_type):
        batch_size: Positive = Field(default=50, description="Rows at once.")
        like: RunPath | None = None

    monkeypatch.setattr(PublicConfig, "parameters_type", Wider)

    shown = " ".join(CliRunner().invoke(app, ["public-config", "--help"]).output.split())
    CliRunner().invoke(app, ["public-config", "--batch-size", "0"])

    assert "--batch-size N Rows at once. Defaults to 50. --like RUN" in shown
    assert "batch_size (given as '0') must be greater" in only_run()[1].message


def test_a_failed_gate_gives_a_whole_report_and_exit_1(empty):
    world.track_gains(empty, {"track_project_id": 8_000_000, "name": "Invented"})

    done = command("seed", "--live", env=variables(empty))

    assert done.returncode == 1
    assert "Traceback" not in done.stdout + done.stderr
    assert last_line(done.stdout).items() >= {"mode": "live", "status": "failed"}.items()
    assert all(text in only_run()[0].report_file.read_text() for text in ("Failed", "Invented", "Source facts"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["seed", "--limit-document", "5", "--live"], "Did you mean --limit-documents?"),
        (["seed", "--live", "false"], "takes no value"),
        (["seed", "--only", "projects", "--only=boundaries"], "--only is given more than once"),
        (["seed", "--live=false"], "The switch --live takes no value"),
        (["seed", "--live", "--only"], "--only needs a value"),
        (["seed", "--check", "--live"], "check is for a run that writes nothing"),
        (["seed", "--only", ""], "only is empty"),
        (["seed", "-f", "missing.yaml"], "No such file"),
        (["restore", "--lve"], "Did you mean --live?"),
        (["reconcile-review", "--live"], "There is no flag --live"),
        (["backfill", "--live", "--dry-run"], "dry_run"),
        (["seed", "--dry-run", "--live"], "contradict"),
        (["seed", "--only", "projects,", "documents"], "--only takes one value. Write a list without spaces"),
        (["seed", "--note", "approved", "by", "Sam"], "put other text in quotes"),
        (["backfill", "--note", "--pending", "--live"], "--note needs a value"),
        (["seed", "-f", "~no-such-user/p.yaml"], "is no user's home"),
    ],
)
def test_a_bad_command_line_is_refused_with_a_report(arguments, cause):
    done = CliRunner().invoke(app, arguments)

    folder, result = only_run()
    assert (done.exit_code, result.status) == (2, "refused")
    assert cause in result.message
    assert "Refused" in folder.report_file.read_text()
    assert last_line(done.stdout).items() >= {"mode": "unknown", "status": "refused", "run": str(folder.path)}.items()


def test_plain_papermill_works_with_no_configuration_and_render_makes_the_same_report():
    unconfigured = {name: value for name, value in os.environ.items() if not name.startswith(("ENVIRONMENT", "DEMI_"))}

    done = papermill(env=unconfigured)

    folder, result = only_run()
    assert (done.returncode, done.stdout) == (0, f"Report: {folder.report_file}\n")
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


def test_the_manual_says_what_papermill_makes_of_a_yaml_file_before_a_notebook_sees_it():
    Path("p.yaml").write_text("live: false\nproject: 0207\nlive: true\n")

    assert read_yaml_file("p.yaml") == {"live": True, "project": 135}
    assert all(text in (ROOT / "docs/devbox.md").read_text() for text in ("The last one wins", "project 135"))


def test_init_copies_the_notebooks_and_parameters_and_keeps_what_was_edited():
    CliRunner().invoke(app, ["init", "work"])
    Path("work/parameters/test/seed.yaml").write_text("mine")

    again = CliRunner().invoke(app, ["init", "work"])

    assert Path("work/notebooks/seed.ipynb").read_bytes() == (ROOT / "notebooks/seed.ipynb").read_bytes()
    assert Path("work/examples/trim_sectors.py").is_file()
    assert Path("work/parameters/test/seed.yaml").read_text() == "mine"
    assert again.output.startswith(f"Kept {Path.cwd()}/work/parameters/test/seed.yaml")
