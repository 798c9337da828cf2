"""A run has a true report, wherever and however it stops."""

import json
import os
import shutil

import matplotlib
import pytest
from typer.testing import CliRunner

from ops.cli import app
from ops.cli.launch import job_named
from ops.errors import Interrupted
from ops.jobs.public_config import PublicConfig
from ops.jobs.seed import Seed
from ops.reports import notebook
from ops.reports.blocks import Grid, Text, listing
from ops.reports.charts import chart
from ops.reports.html import report_module, write_report
from ops.runs.folder import RunFolder, runs_in, runs_root
from ops.runs.result import TableSummary
from ops.sandbox.faults import cosmos_write
from tests import world
from tests.support import JOBS, ROOT, report, run, run_until_killed, variables


def render_runs():
    return CliRunner().invoke(app, ["render", str(runs_root())])


def page_of(folder):
    return folder.report_file.read_text()


def parameters_for(job, sandbox):
    """Those that take the job through the most of its work."""
    sandbox.eagle.config = sandbox.eagle.config | {"ENVIRONMENT": "dev"}
    sandbox.eagle.delete("Document", world.extracted(sandbox)[0])
    given = {"live": True} if "live" in job_named(job).parameters_type.model_fields else {}
    if job == "restore":
        given["run"] = run(Seed, sandbox, live=True, only="boundaries,projects").run.folder.path
    if job in ("verify", "explain"):
        given["ids" if job == "verify" else "id"] = world.extracted(sandbox)[0]
    if job == "takedown":
        given |= {"ids": world.extracted(sandbox)[1], "reason": "A test"}
    if job == "backup":
        del given["live"]  # which is only for --forget
    if job == "patch":
        given["rule"] = ROOT / "examples/flag_published_chunks.py"
    if job == "backfill":
        run(job_named("rollout"), sandbox, action="apply", live=True)
    particular = {"seed": {"reconcile": True}, "backfill": {"skip_order_checks": True}, "rollout": {"action": "apply"}}
    return given | particular.get(job, {}) | {"max_ru_per_second": 0}


@pytest.fixture
def without_drawing(monkeypatch):
    """Charts would take most of the time of a test that makes many reports."""
    monkeypatch.setattr("ops.reports.charts._svg", lambda *_: "<svg/>")


@pytest.mark.usefixtures("without_drawing")
@pytest.mark.parametrize("job", JOBS)
def test_a_job_that_is_stopped_at_each_step_has_a_whole_report(aged, job):
    job_type, given = job_named(job), parameters_for(job, aged)

    for stop_at in job_type.steps():
        stopped = job_type(given, variables(aged))
        for name in job_type.steps():
            if name == stop_at:
                stopped.run.stop.request("a signal")
            getattr(stopped, name)()

        assert (stopped.result.status, stopped.result.step) == ("interrupted", stop_at), stopped.result.message
        assert "<title>Interrupted" in report(stopped)
        assert "no summary" not in report(stopped)


@pytest.mark.usefixtures("without_drawing")
@pytest.mark.parametrize("job", JOBS)
def test_whatever_a_job_saves_on_its_way_makes_a_whole_report(aged, job, monkeypatch):
    """A kill leaves the last result that was saved, so each is rendered as it is saved."""
    given, save, pages = parameters_for(job, aged), RunFolder.save, []

    def save_and_render(folder, result):
        save(folder, result)
        write_report(folder)
        pages.append(page_of(folder))

    monkeypatch.setattr("ops.runs.run.SAVE_EVERY_S", 0)
    monkeypatch.setattr(RunFolder, "save", save_and_render)

    assert run(job_named(job), aged, **given).result.message == ""
    assert len(pages) > 2 * len(job_named(job).steps())
    assert {line for page in pages for line in page.splitlines() if "couldn't be made, because" in line} == set()


@pytest.fixture
def config(empty):
    empty.eagle.config = {"ENVIRONMENT": "dev"}
    return empty


@pytest.mark.parametrize("faulty", [lambda: {}["losses"], lambda: Grid("", ["A", "B"], [[1], None])])
def test_a_section_that_fails_is_named_on_the_first_screen_and_the_rest_is_shown(config, monkeypatch, faulty):
    def section(run):
        yield Text("Before the fault")
        yield faulty()

    monkeypatch.setitem(report_module("public_config").SECTIONS, "Changes", section)
    folder = run(PublicConfig, config).run.folder

    write_report(folder)

    first_screen, rest = page_of(folder).split("</header>")
    assert "This report is incomplete:</b> its section “Changes”" in first_screen
    assert all(text in rest for text in ("Before the fault", "couldn't be made, because of", "From Eagle", "Gates"))


class Unsummarized(PublicConfig):
    def summarize(self):
        self.result.headline = "Half a summary."
        raise KeyError("losses")


def test_a_summary_that_fails_fails_a_run_that_would_have_passed(config):
    result = run(Unsummarized, config).run.folder.load()

    assert (result.status, result.headline) == ("failed", "")
    assert "KeyError" in result.message


def test_a_summary_that_fails_doesnt_hide_why_the_run_stopped(config):
    job = Unsummarized({}, variables(config))
    job.run.stop.request("a signal")

    job.read()

    assert all(text in report(job) for text in ("<title>Interrupted", "a signal", "no summary, because of KeyError"))


def test_a_notebook_that_stops_has_its_report_without_its_last_cell(config, monkeypatch):
    for name, value in variables(config).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(os, "umask", lambda mask: 0)
    job = notebook.start(PublicConfig, {})
    job.run.stop.request("a signal")

    job.read()

    assert "<title>Interrupted" in page_of(job.run.folder)


def test_one_bad_folder_stops_neither_the_other_reports_nor_the_index(config):
    good = run(PublicConfig, config).run.folder
    saved = json.loads(good.result_file.read_text())
    damage = {
        "0-cut-short": "{",
        "0-unknown-job": json.dumps(saved | {"job": "from_the_future"}),
        "0-no-time-zone": json.dumps(saved | {"started_at": "2026-01-01T00:00:00"}),
    }
    for name, text in damage.items():
        (shutil.copytree(good.path, runs_root() / name) / "result.json").write_text(text)

    done = render_runs()

    index = (runs_root() / "index.html").read_text()
    assert (done.exit_code, f'href="{good.path.name}/report.html"' in index) == (0, True)
    assert all(f"No report for {name}" in done.output and f"{name}</b> isn't listed" in index for name in damage)


def test_a_report_made_while_a_live_run_goes_never_says_that_nothing_is_written_and_is_replaced(config):
    job = PublicConfig({"live": True}, variables(config))
    render_runs()
    while_going = page_of(job.run.folder)

    for name in job.steps():
        getattr(job, name)()
    job.run.record_error(Interrupted("Its command was killed."))
    job.run.close()
    render_runs()

    assert all(text in while_going for text in ("Still running", "It may have begun to write since."))
    assert "Nothing" not in while_going
    assert all(text in page_of(job.run.folder) for text in ("<title>Interrupted", "It had begun to write."))


def test_a_run_that_was_rendered_as_it_went_and_then_killed_has_died(empty):
    seen = []

    def render_at_the_first_write(request):
        if cosmos_write()(request) and not seen:
            [(folder, _)] = runs_in(runs_root())
            write_report(folder)
            seen.append(page_of(folder))
        return cosmos_write("documents")(request)

    assert run_until_killed(Seed, empty, render_at_the_first_write, live=True)
    render_runs()

    [(folder, _)] = runs_in(runs_root())
    assert "<title>Still running" in seen[0]
    assert all(text in page_of(folder) for text in ("<title>Died", "The counts come from its journal"))
    assert "Nothing was written" not in page_of(folder)


def test_a_run_whose_kernel_is_still_starting_hasnt_died():
    folder, _ = RunFolder.begin("seed", {}, os.environ)

    with folder.presence("launching"):
        render_runs()
    while_starting = page_of(folder)
    render_runs()

    assert ("<title>Still running" in while_starting, "<title>Died" in page_of(folder)) == (True, True)


def test_a_live_run_that_didnt_pass_titles_each_list_of_its_plan_as_one():
    _, result = RunFolder.begin("seed", {}, os.environ)
    result.tables["planned_narrowed"] = TableSummary(title="Hidden", columns=["Id"], rows=1, sample=[["a"]])
    result.live = True

    assert listing(result, "planned_narrowed").title == "Hidden (the plan, not what was written)"


def test_a_chart_ignores_the_users_settings():
    def drawn():
        return chart("Title", "One bar", lambda axes: axes.bar(["a_b"], [1]))

    usual = drawn()

    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert drawn() == usual
    assert "<svg" in usual.svg


def test_a_chart_that_cant_be_drawn_is_shown_as_its_description(config, monkeypatch):
    def section(run):
        yield chart("Counts", "a: 1; b: 2", lambda axes: 1 / 0)
        yield Text("After the chart")

    monkeypatch.setitem(report_module("public_config").SECTIONS, "Changes", section)
    folder = run(PublicConfig, config).run.folder

    write_report(folder)

    assert all(text in page_of(folder) for text in ("a: 1; b: 2", "couldn't be drawn", "After the chart"))
    assert "incomplete" not in page_of(folder)
