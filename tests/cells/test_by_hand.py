"""What people do to a notebook, with its cells run in this process."""

import html
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest

from ops.errors import Refused
from ops.jobs.seed import Seed
from ops.reports import notebook
from ops.reports.cells.jupyterlab import RUN_FOLDER_KEY
from ops.reports.cells.session import CellFailed
from ops.runs.folder import RunFolder, runs_in, runs_root
from tests import world
from tests.jobs.verify.helpers import plant_index_row
from tests.support import ROOT, run, variables, writes


class Notebook:
    def __init__(self, job, displayed):
        cells = nbformat.read(ROOT / f"notebooks/{job}.ipynb", 4).cells
        self.first, self.start, *self.steps, self.last = [cell.source for cell in cells if cell.cell_type == "code"]
        self.names = {"In": []}
        self._displayed = displayed

    def run(self, *cells):
        """Returns what the last of them shows."""
        for cell in cells:
            self._displayed.clear()
            self.names["In"].append(cell)
            exec(cell, self.names)
        return html.unescape("".join(self._displayed))

    def begin(self, lines=""):
        return self.run(f"{self.first}\n{lines}", self.start)


@pytest.fixture
def open_notebook(empty, monkeypatch):
    def display(data, display_id=None, **_):
        displayed.append(page := data["text/html"])
        return display_id and SimpleNamespace(update=lambda *_, **__: page in displayed and displayed.remove(page))

    displayed = []
    for name, value in variables(empty, JPY_SESSION_NAME="seed.ipynb").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(os, "umask", lambda mask: 0)
    monkeypatch.setattr("ops.reports.cells.session.display", display)
    monkeypatch.setattr(notebook, "_sessions", {})
    yield lambda job: Notebook(job, displayed)
    for job in notebook._sessions:
        job.finish()


@pytest.fixture
def seed(open_notebook):
    return open_notebook("seed")


def cells_offered(shown):
    return re.findall('<pre class="cell">(.*?)</pre>', shown, flags=re.DOTALL)


def save(source, path="seed.ipynb", outputs=(), **cell):
    cells = [nbformat.v4.new_code_cell(source, outputs=list(outputs), **cell)]
    Path(path).parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


def latest():
    return runs_in(runs_root())[0]


def test_every_step_shows_its_mode_and_the_first_what_it_read(seed):
    seed.begin('only = "projects"')

    shown = [seed.run(cell) for cell in seed.steps]

    assert all("DRY RUN" in each for each in shown)
    assert ("Eagle Project: 7." in shown[0], "Nothing was written." in shown[-1]) == (True, True)


def test_the_cell_that_a_dry_run_offers_applies_its_plan(seed, empty):
    mine = 'only = "boundaries"\ncheck = True\ndry_run = True\nrun_dir = "it\'s here"\nnote = "DEMI-12"'
    seed.begin(mine)
    [cell] = cells_offered(seed.run(*seed.steps, seed.last))

    shown = seed.run(cell, seed.start, *seed.steps, seed.last)

    _, result = latest()
    assert (result.status, result.note, result.parameters["plan"]) == ("passed", "DEMI-12", f"{Path.cwd()}/it's here")
    assert len(empty.cosmos.rows("boundaries")) == 12
    assert "begin with restore.ipynb (run = " in shown
    assert "\nlive = False" in cells_offered(shown)[0]


def test_a_verify_lists_the_rows_of_each_count_and_gives_every_remedy_as_a_notebooks_whole_cell(open_notebook, empty):
    run(Seed, empty, live=True, project="1")
    edited = world.documents(empty, "1")[0]["id"]
    world.eagle_edits(empty, "Document", edited, description="Corrected")
    empty.search.run_indexers()
    for number in range(25):  # they fill the first rows of the list of findings
        plant_index_row(empty, f"{number:024}")
    verify, seed = open_notebook("verify"), open_notebook("seed")
    verify.begin('project = "1"')

    findings = "".join(verify.run(cell) for cell in verify.steps)
    _, for_the_seed = cells_offered(verify.run(verify.last))
    seed.run(f"{seed.first}\nlive = True\nexclude = {edited!r}", for_the_seed, seed.start, *seed.steps, seed.last)

    assert any(edited in rows for rows in re.findall("<details>.*?</details>", findings, flags=re.DOTALL))
    assert (latest()[1].live, latest()[1].counters["documents"]["updated"]) == (False, 1)


def test_a_next_step_for_another_program_stays_a_command(open_notebook, empty):
    run(Seed, empty, live=True, project="1")
    takedown = open_notebook("takedown")
    takedown.begin(f"live = True\nreason = 'A test'\nids = {world.documents(empty, '1')[0]['id']!r}")

    shown = takedown.run(*takedown.steps, takedown.last)

    assert f"<pre>{latest()[1].next_command}</pre>" in shown
    [restore] = cells_offered(shown)  # for lifting the takedown
    assert "live = False" in restore
    assert "republish = False" in restore


def test_the_apply_cell_of_a_live_verify_counts_its_repairs(open_notebook, empty):
    ids = [f"{number:024x}" for number in range(10, 13)]
    for id in ids:
        plant_index_row(empty, id)
    verify = open_notebook("verify")
    verify.begin(f"live = True\nskip_eagle = True\nids = {ids}")

    shown = verify.run(*verify.steps)

    assert re.search(r">(\d+)</td>\s*<td[^>]*>repairs<", shown)[1] == "3"


@pytest.mark.parametrize("live", [True, False])
def test_the_last_output_above_a_cell_that_will_write_says_so(seed, live):
    seed.begin(f'live = {live}\nonly = "boundaries"')

    *earlier, above_apply, apply = (seed.run(cell) for cell in seed.steps)

    assert (
        above_apply.split("</table>")[-1].count("apply(), will write to DEV") == above_apply.count("will write") == live
    )
    assert not any("will write" in shown for shown in (*earlier, apply))


def test_the_report_has_no_link_if_jupyterlab_doesnt_serve_its_folder(seed, monkeypatch):
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(Path.cwd()))
    monkeypatch.setenv("JPY_PARENT_PID", "7")
    Path("jpserver-7.json").write_text(json.dumps({"root_dir": str(Path("notebooks").absolute())}))

    shown = seed.begin("pages_in_flight = 0")

    assert ("report.html</a>" in shown, "--notebook-dir" in shown) == (False, True)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("live = False", "live was True and is now False"),
        ('environment = "sandbox"', "environment was None and is now 'sandbox'"),
        ('only.append("projects")', "is now ['boundaries', 'projects']"),
        ("# Parameters. \nlve = False", "lve was unset"),
        ("# Parameters. \nlive = false", "where false isn't defined"),
        ("# Parameters. \nlive = False False", "line 2 isn't Python"),
    ],
)
def test_no_step_goes_on_after_an_edit_of_the_parameters(seed, empty, edit, cause):
    seed.begin('live = True\nonly = ["boundaries"]')
    seed.run(*seed.steps[:-1])
    with suppress(NameError, SyntaxError):
        seed.run(edit)

    shown = seed.run(seed.steps[-1])

    assert (cause in shown, latest()[1].status, writes(empty)) == (True, "refused", [])


@pytest.mark.parametrize(("saved_live", "status"), [("False", "refused"), ("True", "passed")])
def test_an_edit_that_is_saved_counts_although_its_cell_wasnt_run(seed, empty, saved_live, status):
    first = seed.first.replace("live = False", "live = True").replace("only = None", 'only = "boundaries"')
    save(first.replace("live = True", "live = False"))  # as it was before the operator's first edit
    seed.run(first, seed.start, *seed.steps[:-1])

    save(first.replace("live = True", f"live = {saved_live}"))
    seed.run(seed.steps[-1])

    assert (seed.names["seed"].finish().status, bool(writes(empty))) == (status, status == "passed")


@pytest.mark.parametrize("path", ["renamed.ipynb", "folder/moved.ipynb"])
def test_an_edit_that_is_saved_under_the_notebooks_new_name_counts(seed, empty, path):
    seed.begin('live = True\nonly = "boundaries"')
    seed.run(*seed.steps[:-1])
    output = nbformat.v4.new_output("display_data", metadata={RUN_FOLDER_KEY: str(latest()[0].path)})

    save(seed.first, path, [output])
    shown = seed.run(seed.steps[-1])

    assert (f"{Path(path).name} was edited" in shown, writes(empty)) == (True, [])


def test_an_edit_that_was_saved_and_not_run_before_the_run_began_counts(seed, empty):
    seed.run(f'{seed.first}\nlive = True\nonly = "boundaries"')
    save(seed.first, execution_count=0)

    seed.run(seed.start, *seed.steps)

    assert (latest()[1].status, writes(empty)) == ("refused", [])


def test_the_first_cell_may_be_run_again_unchanged(seed):
    seed.begin('only = "boundaries"')

    seed.run(seed.names["In"][0], *seed.steps, seed.last)

    assert latest()[1].status == "passed"


def test_no_run_begins_from_a_first_cell_that_stopped_halfway(seed):
    with pytest.raises(NameError):
        seed.run(seed.first.replace("live = False", "live = True").replace("only = None", "only = boundaries"))

    with pytest.raises(CellFailed, match="boundaries isn't defined"):
        seed.run(seed.start)
    assert runs_in(runs_root()) == []


def test_a_cell_that_is_run_too_early_names_the_one_that_is_due_and_harms_nothing(seed):
    seed.begin('only = "boundaries"')

    with pytest.raises(CellFailed, match=r"Run the cell with build_registry\(\) first"):
        seed.run(seed.steps[-1])
    seed.run(*seed.steps, seed.last)

    assert latest()[1].status == "passed"


def test_beginning_again_gives_the_open_run_its_report_and_takes_its_lock(seed):
    seed.begin("live = True")
    folder, _ = latest()

    shown = seed.run(seed.start)

    assert (latest()[1].status, str(folder.report_file) in shown) == ("running", True)
    assert all(text in folder.report_file.read_text() for text in ("was begun again", "Running it again is safe"))


def test_an_interrupt_while_a_section_is_drawn_ends_the_run(seed, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    seed.begin()
    monkeypatch.setattr(notebook, "show_section", interrupt)

    assert "Running it again is safe" in seed.run(*seed.steps[:2])
    assert "<title>Interrupted" in latest()[0].report_file.read_text()


def test_a_run_whose_kernel_was_killed_gets_its_report_from_the_next_one(seed):
    killed, _ = RunFolder.begin("seed", {}, os.environ)
    going = Seed({})

    seed.begin()

    assert "<title>Died" in killed.report_file.read_text()
    assert not going.run.folder.report_file.exists()
    going.finish()


def test_a_refusal_at_the_start_names_parameters_and_has_its_report_at_once(seed, monkeypatch):
    monkeypatch.delenv("ENVIRONMENT")

    shown = seed.begin("live = True")

    report = latest()[0].report_file.read_text()
    assert all("Give the parameter environment" in page and "--env" not in page for page in (shown, report))
    assert all("is skipped" in seed.run(cell) for cell in seed.steps)


def test_the_sections_in_a_notebook_name_no_flag(open_notebook):
    stats = open_notebook("corpus_stats")
    stats.begin()
    stats.run(*stats.steps[:1])

    shown = stats.run("show(stats, 'The snapshot')")

    assert "skip_chunks = True" in shown
    assert "--skip-chunks" not in shown


def test_a_notebook_lists_the_documents_without_text_and_none_of_them_after_a_refusal(open_notebook, empty):
    empty.cosmos.put("documents", {"id": "a", "projectId": "1", "displayName": "A scan", "read": world.PUBLIC})
    stats = open_notebook("corpus_stats")
    opening, *examples = stats.steps[stats.steps.index("conclude(stats)") + 1 :]
    stats.begin()
    coverage = stats.run(stats.steps[0], "show(stats, 'Search coverage')")
    stats.run(opening)

    stats.begin('snapshot = "nowhere"')

    assert re.search("<summary>Not extracted, in “Every document”: 1<.*A scan", coverage, flags=re.DOTALL)
    for cell in (*examples, opening, *examples):
        with pytest.raises(Refused, match=r"[Nn]o snapshot") as refusal:
            stats.run(cell)
        assert refusal.value._render_traceback_() == [str(refusal.value)]
