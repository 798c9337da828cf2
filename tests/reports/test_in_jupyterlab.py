"""An operator has JupyterLab, started as the manual says, and follows each next step with the mouse and keyboard."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from ops.cli import app
from ops.jobs.verify import inspection
from ops.runs.folder import runs_in
from tests import world
from tests.jobs.verify.helpers import plant_index_row
from tests.support import ROOT, variables, writes

PATIENCE_MS = 90_000
OFFLINE = (
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.news_url=",
    "--LabApp.extension_manager=readonly",
)


def set_parameters(job, **values):
    """Save values in a notebook's first code cell, as an earlier session would have."""
    path = f"notebooks/{job}.ipynb"
    notebook = nbformat.read(path, 4)
    cell = next(cell for cell in notebook.cells if cell.cell_type == "code")
    for name, value in values.items():
        cell.source = re.sub(rf"(?m)^{name} = \S+", f"{name} = {value!r}", cell.source)
    nbformat.write(notebook, path)


@pytest.fixture
def lab_url(current, tmp_path):
    CliRunner().invoke(app, ["init"])
    startup = tmp_path / "ipython/profile_default/startup"
    startup.mkdir(parents=True)
    (startup / "no_pause.py").write_text(f"import {inspection.__name__} as inspection\ninspection.PAUSE_S = 0\n")
    [command] = re.findall(r"^jupyter lab .*", (ROOT / "docs/devbox.md").read_text(), flags=re.MULTILINE)
    homes = {f"JUPYTER_{kind}_DIR": tmp_path / ".jupyter" / kind for kind in ("CONFIG", "DATA", "RUNTIME")}
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *shlex.split(command)[2:], "--no-browser", "--allow-root", *OFFLINE],
        env=variables(current, DEMI_RUNS_DIR=None, PYTHONPATH=f"{ROOT}:{os.environ['PYTHONPATH']}", **homes),
    )
    info = homes["JUPYTER_RUNTIME_DIR"] / f"jpserver-{server.pid}.json"
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not info.with_name(f"{info.stem}-open.html").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    time.sleep(0.1)  # it listens just after writing that file
    listening = json.loads(info.read_text())
    yield f"http://127.0.0.1:{listening['port']}/lab/tree/notebooks/explain.ipynb?token={listening['token']}"
    server.terminate()
    server.wait(60)


class Lab:
    def __init__(self, page):
        self.page = page
        self.tab = page.locator(".lm-DockPanel .lm-TabBar-tab.lm-mod-current")

    @property
    def notebook(self):
        return self.page.locator(f"#{self.tab.get_attribute('data-id')}")

    def menu(self, menu, item):
        self.page.get_by_role("menuitem", name=menu, exact=True).click()
        self.page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    def run_all(self):
        """Run the notebook in front, and return the output of its last cell."""
        earlier = [folder.path.name for folder, _ in runs_in(Path("runs"))]
        self.notebook.get_by_text("Python 3 (ipykernel)").wait_for()
        self.notebook.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for()
        self.menu("Run", "Run All Cells")
        end = self.notebook.locator(".jp-Cell").last
        report = end.get_by_text("The report is")
        for name in earlier:
            report = report.filter(has_not_text=f"{name}/")
        report.wait_for(state="attached")
        return end

    def follow(self, step, notebook):
        """Copy a step's cell, open its notebook by its link, and paste over the first code cell."""
        step.locator("pre.cell:visible").first.click()
        self.page.keyboard.press("Control+c")
        step.get_by_role("link", name=notebook).first.click()
        self.tab.filter(has_text=notebook).wait_for()
        self.notebook.locator(".cm-line", has_text="# Parameters.").click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.press("Control+v")


def latest():
    return runs_in(Path("runs"))[0]


def test_a_finding_is_followed_through_three_notebooks_to_its_mend_and_its_report(lab_url, browser, current):
    edited, other = world.extracted(current)[:2]
    world.eagle_edits(current, "Document", edited, description="Corrected")
    plant_index_row(current)
    set_parameters("explain", id="1")
    set_parameters("verify", live=True, exclude=edited)
    set_parameters("seed", live=True, exclude=edited, ids=other)
    page = browser.new_page(viewport={"width": 1300, "height": 900}, permissions=["clipboard-read", "clipboard-write"])
    page.set_default_timeout(PATIENCE_MS)
    page.goto(lab_url)
    lab = Lab(page)
    lab.tab.filter(has_text="explain.ipynb").wait_for()

    lab.follow(lab.run_all(), "verify.ipynb")
    end = lab.run_all()
    findings_report = latest()[0].report_file
    expect(end.locator(".verdict.bad")).to_contain_text("1 exposed")
    end.locator("summary", has_text="seed.ipynb").click()
    lab.follow(end.locator("details[open]"), "seed.ipynb")
    end = lab.run_all()
    assert writes(current) == []

    lab.follow(end, "seed.ipynb")
    lab.run_all()
    assert world.document(current, edited)["description"] == "Corrected"

    page.locator(".lm-TabBar-tab", has_text="verify.ipynb").click()
    lab.notebook.locator(".jp-Cell").last.get_by_role("link", name=str(findings_report)).click()
    report = page.frame_locator(".jp-HTMLViewer iframe")
    report.get_by_text("Scripts are off").wait_for()
    expect(report.locator("td a[href]")).to_have_count(0)
    page.get_by_text("Trust HTML", exact=True).click()
    report.locator("tr.marked").get_by_role("link").click()
    expect(report.locator("#list-findings")).to_contain_text("Showing 1 of 1.")
    report.locator("#list-findings").get_by_role("button", name="Save as CSV").click()
    expect(report.get_by_label("findings.csv")).to_have_value(re.compile(r"^Severity,.*\nexposed,.*\n$"))
