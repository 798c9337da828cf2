"""A live run's report says why its counts differ from the review's, and names what it changed."""

import html
import re
from pathlib import Path

import pytest

from ops.jobs.patch import Patch
from ops.jobs.seed import Seed
from ops.reports.dead_runs import report_dead_runs
from ops.runs.folder import runs_in, runs_root
from ops.sandbox.faults import after, cosmos_write
from tests import world
from tests.app.sources import UNPUBLISHED
from tests.support import report, run, run_until_killed, table, variables


def matches(job):
    return [html.unescape(cell) for cell in re.findall('data-label="Match">([^<]*)', report(job))]


def correct_a_document_in(sandbox, *projects):
    ids = [next(row["id"] for row in world.documents(sandbox, id) if row["isPublished"]) for id in projects]
    for id in ids:
        world.eagle_edits(sandbox, "Document", id, description="Corrected")
    return ids


@pytest.mark.parametrize("is_reviewed", [True, False])
def test_a_run_that_finishes_an_interrupted_one_names_it_for_the_counts_and_the_undo(current, is_reviewed):
    correct_a_document_in(current, "1", "2")
    given = {"live": True, "ids": "1,2"}
    if is_reviewed:
        given["plan"] = run(Seed, current, ids="1,2").run.folder.path
    first = Seed(given, variables(current))
    current.faults.on(cosmos_write("documents"), after(lambda: first.run.stop.request("a signal")))
    for step in Seed.steps():
        getattr(first, step)()

    second = run(Seed, current, **given)

    assert matches(first) == ["✗ differs: 1 never sent"]
    assert matches(second) == ["✓ 1 landed in the earlier run" if is_reviewed else "✓ same"]
    assert f'Continues <a href="../{first.run.folder.path.name}/' in report(second)
    assert "Next:" not in report(first)
    undone = re.findall(r"demi-ops restore (\S+)", second.result.next_note)
    assert undone == [str(job.run.folder.path) for job in (second, first)]


def test_a_narrowing_that_came_after_the_review_is_given_as_the_reason_even_if_the_counts_agree(current):
    [reviewed] = correct_a_document_in(current, "1")
    dry = run(Seed, current, project="1")
    hidden = next(row["id"] for row in world.documents(current, "1") if row["isPublished"] and row["id"] != reviewed)
    world.eagle_edits(current, "Document", hidden, read=UNPUBLISHED)
    world.eagle_edits(current, "Document", reviewed, description="Corrected again")

    live = run(Seed, current, live=True, plan=dry.run.folder.path)

    [match] = matches(live)
    assert match.startswith("✗ differs: 1 narrowed since the review, which needs no approval; 1 held back")
    assert [row["Id"] for row in table(live, "planned_unreviewed")] == [hidden]


def test_a_dead_reconcile_counts_each_delete_once_and_says_who_could_see_the_deleted(current):
    ids = [row["id"] for row in world.documents(current, "1") if row["isPublished"]][:3]
    for id in ids:
        current.eagle.delete("Document", id)

    # Each delete is a mark and then the delete itself, so the kill comes at the second row's delete.
    assert run_until_killed(Seed, current, cosmos_write("documents"), skip=3, live=True, reconcile=True, project="1")
    report_dead_runs(runs_root())

    [(_, result)] = runs_in(runs_root())
    assert result.headline == (
        "Deleted 1 document. Writes that got no answer, and may have landed: 1. "
        "Planned changes that were never sent: 1."
    )
    assert [row[-1] for row in result.tables["landed_deleted"].sample] == ["public"]


def test_a_chunk_is_listed_with_its_documents_and_its_projects_names_in_a_dead_run_too(current):
    id = world.extracted(current)[0]
    Path("rule.py").write_text("container = 'chunks'\ndef change(row):\n    return {'language': 'en'}\n")
    name = f"{world.document(current, id)['displayName']}, in {world.project(current, '1')['name']}"

    assert run_until_killed(Patch, current, cosmos_write("chunks"), rule="rule.py", ids=id, live=True)
    report_dead_runs(runs_root())

    [(_, result)] = runs_in(runs_root())
    assert {row[2] for each in ("planned_updated", "landed_partly") for row in result.tables[each].sample} == {name}
