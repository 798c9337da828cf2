"""One rule for every path that a person gives."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from ops.cli import app
from ops.errors import Refused
from ops.runs.files import replace_file
from ops.runs.folder import RunFolder, runs_in, runs_root
from ops.runs.parameters import Parameters, RunPath
from ops.runs.settings import Settings
from ops.runs.target import open_target, sandbox_folder


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def state_home(text):
    with open_target("dev", {"XDG_STATE_HOME": text}) as target:
        return target.state_root.parent


def setting(name):
    return lambda text: getattr(Settings.read({name: text}), name.lower())


SETTINGS = ("TRACK_PROJECTS_FILE", "BOUNDARIES_DIR", "SEARCH_DEFINITIONS_DIR", "RECONCILE_LOG")
READERS = {
    "run_dir": lambda text: RunFolder.begin("seed", {"run_dir": text}, {})[0].path,
    "a parameter": lambda text: Parameters.parse({"run_dir": text}).run_dir,
    "DEMI_RUNS_DIR": lambda text: runs_root({"DEMI_RUNS_DIR": text}),
    "DEMI_SANDBOX_DIR": lambda text: sandbox_folder({"DEMI_SANDBOX_DIR": text}),
    "XDG_STATE_HOME": state_home,
    **{name: setting(name) for name in SETTINGS},
}


@pytest.mark.parametrize("where", READERS)
def test_a_path_is_read_the_same_way_wherever_it_is_given(where, home):
    assert READERS[where]("~/demi\r") == home / "demi"
    assert READERS[where](" {here}") == Path.cwd() / "{here}"
    with pytest.raises(Refused, match="~no-such-user, which is no user's home"):
        READERS[where]("~no-such-user/demi")


def test_the_commands_read_their_paths_by_the_same_rule(home):
    CliRunner().invoke(app, ["init", "~/work"])
    CliRunner().invoke(app, ["seed", "-f", "~/work/parameters/test/seed.yaml", "--only", "none", "--run-dir", "~/r/1"])

    [(folder, result)] = runs_in(home / "r")
    assert (result.environment, result.status) == ("test", "refused")
    assert CliRunner().invoke(app, ["render", "~/r/1/report.html"]).output == f"Report: {folder.report_file}\n"
    assert not Path("~").exists()


class Planned(Parameters):
    plan: RunPath | None = None


def test_a_file_of_a_run_stands_for_the_run():
    folder, _ = RunFolder.begin("seed", {}, {})
    folder.report_file.touch()

    for path in (folder.path, folder.report_file, folder.result_file):
        assert Planned.parse({"plan": path}).plan == folder.path
    assert Planned.parse({"plan": folder.path / "mistyped"}).plan == folder.path / "mistyped"


@pytest.mark.parametrize("given", [{}, {"DEMI_RUNS_DIR": "runs", "DEMI_SANDBOX_DIR": ".sandbox"}])
@pytest.mark.parametrize("current", ["work", "work/notebooks"])
def test_the_notebooks_and_the_command_share_their_runs_and_their_sandbox(tmp_path, monkeypatch, current, given):
    CliRunner().invoke(app, ["init", "work"])
    monkeypatch.chdir(current)

    assert (runs_root(given), sandbox_folder(given)) == (tmp_path / "work/runs", tmp_path / "work/.sandbox")
    assert Planned.parse({"plan": "runs/a"}).plan == tmp_path / "work/runs/a"


def test_another_folder_named_notebooks_keeps_its_own_runs(tmp_path, monkeypatch):
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")

    assert runs_root({}) == tmp_path / "notebooks/runs"


def test_a_run_that_the_first_release_left_under_notebooks_is_still_found(tmp_path, monkeypatch):
    for folder in ("parameters", "notebooks/runs/a"):
        Path(folder).mkdir(parents=True)
    monkeypatch.chdir("notebooks")

    assert Planned.parse({"plan": "runs/a"}).plan == tmp_path / "notebooks/runs/a"


def test_the_state_folder_is_made_only_when_something_is_written(home):
    with open_target("dev", {}) as target:
        file = target.state_file("owed.json")
    assert not home.exists()

    replace_file(file, b"{}")

    assert file.is_relative_to(home / ".local/state/demi-ops")
    assert file.parent.stat().st_mode & 0o077 == 0
