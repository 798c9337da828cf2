"""The seed's notebook in a real kernel, driven as JupyterLab drives it."""

import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client import KernelManager
from typer.testing import CliRunner

from ops.cli import app
from ops.jobs.seed import Seed
from ops.runs.folder import runs_in
from ops.sandbox.faults import after, cosmos_write
from tests import world
from tests.support import run, variables, writes

UP_TO_APPLY = ("= start(", ".build_registry()", ".fetch()", ".plan()", ".check()")


class Lab:
    def __init__(self, notebook, env):
        self.cells = [cell.source for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code"]
        self.kernel = KernelManager(shutdown_wait_time=120)
        self.kernel.start_kernel(cwd=notebook.parent, env=env | {"JPY_SESSION_NAME": str(notebook)})
        self.client = self.kernel.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=120)

    def set_live(self, live):
        self._execute(self.cells[0].replace("live = False", f"live = {live}"))

    def run(self, *texts):
        """Run the cells that hold those texts, and return what the last one shows."""
        for text in texts:
            [cell] = [cell for cell in self.cells if text in cell]
            shown = self._execute(cell)
            assert shown.strip(), text
        return shown

    def _execute(self, code):
        messages = []
        self.client.execute_interactive(code, output_hook=lambda each: messages.append(each["content"]), timeout=120)
        pages = [each["data"].get("text/html", "") for each in messages if "data" in each]
        errors = [line for each in messages for line in each.get("traceback", ())]
        return "\n".join([*pages, *errors])

    def close(self):
        self.client.stop_channels()
        self.kernel.shutdown_kernel(now=True)


@pytest.fixture
def lab(empty):
    CliRunner().invoke(app, ["init", "work"])
    lab = Lab(Path("work/notebooks/seed.ipynb").absolute(), variables(empty, DEMI_RUNS_DIR=None))
    yield lab
    lab.close()


def ended_run(status, cause):
    """The latest run, which must have ended so, with a report and a next step."""
    folder, result = runs_in(Path("work/runs"))[0]
    assert (result.status, cause in result.message) == (status, True), result.message
    assert result.next_note
    assert f"<title>{status.capitalize()}" in folder.report_file.read_text()
    assert "Still running" not in Path("work/runs/index.html").read_text()
    return result


@pytest.mark.large_corpus
def test_a_notebook_is_safe_through_an_edit_of_live_an_interrupt_and_a_restart(lab, empty):
    lab.set_live(True)
    lab.run(*UP_TO_APPLY)
    again = lab.run(".plan()")
    assert ("has already run" in again, "<table" in again, "Traceback" in again) == (True, True, False)

    lab.set_live(False)
    assert "live was True and is now False" in lab.run(".apply()")
    assert writes(empty) == []
    ended_run("refused", "parameters have changed")

    lab.set_live(True)
    lab.run(*UP_TO_APPLY)
    empty.faults.on(cosmos_write("documents"), after(lab.kernel.interrupt_kernel))
    shown = lab.run(".apply()")
    created = ended_run("interrupted", "a signal").counters["documents"]["created"]
    assert 0 < created == len(world.documents(empty)) < 119
    assert all(text in shown for text in ("Interrupted", "first code cell", "report.html"))
    assert not re.search(r"\s--[a-z]", shown)

    lab.run(*UP_TO_APPLY[:2])
    assert "work/notebooks/seed.ipynb. Run that notebook's last cell" in run(Seed, empty, live=True).result.message
    lab.kernel.restart_kernel()
    ended_run("interrupted", "The kernel was restarted or shut down before its step fetch")

    assert run(Seed, empty, live=True).result.status == "passed"
    assert len(world.documents(empty)) == 119
