"""Ways to run today's jobs in a scene, and to look at what they left."""

import html
import json
import re
from pathlib import Path

from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook
from typer.testing import CliRunner

from ops.cli.commands import app
from ops.cli.launch import job_named
from ops.runs.parameter_file import read_parameter_file
from ops.sandbox import Sandbox
from tests import world
from tests.support import contents

EXIT_CODES = {"passed": 0, "failed": 1, "running": 1, "refused": 2}
BOOKKEEPING = {"updatedAt", "parentFieldsPending", "parentFieldsPendingAt", "parentStampedAt", "itemHash"}


def result_in(folder):
    return json.loads(Path(folder, "result.json").read_bytes())


def passes(job, **parameters):
    """Run today's job on the scene's sandbox, and return its result.json."""
    result = result_in(job_named(job).execute(parameters).run.folder.path)
    assert result["status"] == "passed", result["message"]
    return result


def sandbox():
    return Sandbox(".sandbox")


def changes(result):
    """How many documents were created, updated, moved and deleted."""
    return [result["counters"]["documents"][action] for action in ("created", "updated", "moved", "deleted")]


def by_id(rows, ignoring=frozenset()):
    return {
        (row["id"], row.get("projectId")): {
            k: v for k, v in row.items() if k not in BOOKKEEPING | ignoring and k[0] != "_"
        }
        for row in rows
    }


def assert_documents_follow_eagle(scene):
    with sandbox() as demi:
        assert world.document(demi, scene["created"])["isPublished"]
        assert world.document(demi, scene["renamed"])["displayName"] == "Renamed"
        moved = world.copies(demi, scene["moved"]) + world.chunks(demi, scene["moved"])
        assert {row["projectId"] for row in moved} == {"2"}
        new_type = demi.eagle.get("Document", scene["retyped"])["type"]
        retyped = world.chunks(demi, scene["retyped"])
        assert {(chunk["typeId"], "public" in chunk["read"]) for chunk in retyped} == {(new_type, True)}
        assert not [row["id"] for row in world.documents(demi) if row.get("chunksOwed") or row.get("movedFromEtag")]


def assert_the_project_follows_eagle(release):
    """Today's seed gives a project fields that no plan of 0.1.0 showed, so there the whole row waits for a new one."""
    if release == "0.1.0":
        passes("seed", live=True, plan=job_named("seed").execute({}).run.folder.path)
    with sandbox() as demi:
        assert world.project(demi, "2")["sector"] == "Another sector"


def assert_all_is_as_before(scene):
    with sandbox() as demi:
        now = contents(demi)
        for container, rows in scene["before"].items():
            # A chunk that was raised with its document stays so, since search checks each hit's document.
            ignoring = {"read", "isPublished"} if container == "chunks" else set()
            assert by_id(now[container], ignoring) == by_id(rows, ignoring)
        demi.search.run_indexers()
        assert {chunk["id"] for chunk in now["chunks"]} <= {row["chunkId"] for row in demi.search.rows("chunks")}


def traces_of_the_deleted(scene):
    with sandbox() as demi:
        return world.traces(demi, scene["deleted"])


def text_of(page):
    return html.unescape(re.sub("<[^>]*>", " ", page))


def assert_renders_whole(folder):
    """Render a stored run again. Its report must have all that the old one had."""
    stored = (folder / "result.json").read_bytes()
    result = json.loads(stored)
    report = folder / "report.html"
    sections = re.findall("<h2>(.*?)</h2>", report.read_text()) if report.exists() else []
    report.unlink(missing_ok=True)

    rendering = CliRunner().invoke(app, ["render", str(folder)], catch_exceptions=False)

    text = text_of(report.read_text())
    assert rendering.exit_code == EXIT_CODES[result["status"]]
    assert not re.findall("couldn't be (?:made|drawn), because.*", text), folder
    said = [*sections, result["headline"], result["next_command"] or "", *result["warnings"]]
    assert [words for words in said if html.unescape(words) not in text] == [], folder
    assert ("Died" in text) == (result["status"] == "running"), folder
    assert (folder / "result.json").read_bytes() == stored


def run_notebook(job, **parameters):
    """Run the release's notebook in this process, with its parameters file, as papermill would."""
    given = read_parameter_file(Path(f"parameters/sandbox/{job}.yaml")) | {"run_dir": f"runs/today-{job}"} | parameters
    notebook = parameterize_notebook(load_notebook_node(f"notebooks/{job}.ipynb"), given)
    namespace = {"In": []}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            namespace["In"].append(cell.source)
            exec(cell.source, namespace)
    return result_in(given["run_dir"])
