"""A run that is killed at any write gets a true report: what landed, what is in doubt, and what was never sent."""

import csv
import itertools
from collections import defaultdict
from pathlib import Path

import pytest

from ops.jobs.patch import Patch
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.reports.dead_runs import complete_record, report_dead_runs
from ops.runs.folder import runs_in, runs_root
from ops.sandbox import Corpus
from ops.sandbox.faults import any_write, before, cosmos_write, eagle_lookup, search_write
from tests import world
from tests.app.sources import UNPUBLISHED
from tests.jobs.verify.helpers import GHOST, plant_index_row
from tests.support import command, run, run_until_killed, variables

TINY = Corpus(documents=24, projects=10)
NEW = "f" * 24
BOOKKEEPING = ("_", "updatedAt", "parentFields", "movedFrom")


def a_create_an_update_a_narrowing_and_a_move(sandbox):
    moved, edited = world.extracted(sandbox)[:2]
    denied = next(row["id"] for row in world.documents(sandbox, "2") if row["isPublished"])
    sandbox.eagle.put("Document", sandbox.eagle.get("Document", edited) | {"_id": NEW})
    world.eagle_edits(sandbox, "Document", edited, description="Corrected")
    world.eagle_edits(sandbox, "Document", denied, read=UNPUBLISHED)
    world.eagle_edits(sandbox, "Document", moved, project=world.project(sandbox, "2")["eagleId"])
    return Seed, {"only": "projects,documents"}


def two_deletes(sandbox):
    for id in world.extracted(sandbox)[:2]:
        sandbox.eagle.delete("Document", id)
    return Seed, {"only": "projects,documents", "reconcile": True}


def a_rule_on_three_projects(sandbox):
    Path("rule.py").write_text("container = 'projects'\ndef change(row):\n    return {'sector': 'Mines'}\n")
    return Patch, {"rule": "rule.py", "ids": "1,2,3"}


def the_undoing_of_a_delete_and_an_update(sandbox):
    deleted, edited = world.extracted(sandbox)[:2]
    sandbox.eagle.delete("Document", deleted)
    world.eagle_edits(sandbox, "Document", edited, description="Corrected")
    seed = run(Seed, sandbox, {"DEMI_RUNS_DIR": "earlier"}, live=True, reconcile=True, only="projects,documents")
    return Restore, {"run": seed.run.folder.path, "republish": True}


def rows(sandbox):
    """By id, the copies of each project and document, without the fields that only record work."""
    copies = defaultdict(list)
    for row in (*sandbox.cosmos.rows("projects"), *sandbox.cosmos.rows("documents")):
        copies[row["id"]].append({name: value for name, value in row.items() if not name.startswith(BOOKKEEPING)})
    return copies


def listed(folder, result, *tables, **cells):
    paths = [folder.path / f"{name}.csv" for name in tables if name in result.tables]
    lines = (line for path in paths for line in csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    return {line["Id"] for line in lines if all(text in line[column] for column, text in cells.items())}


def assert_true_to_the_database(folder, was, after):
    result = folder.load()
    changed = {id for id in was.keys() | after.keys() if was[id] != after[id]}
    actions = ("created", "updated", "moved", "deleted")
    landed = listed(folder, result, *(f"landed_{action}" for action in actions))
    unfinished = listed(folder, result, "landed_partly")
    in_doubt = listed(folder, result, "landed_partly", What="no answer")
    never_sent = listed(folder, result, "landed_never_sent") - listed(
        folder, result, "landed_never_sent", **{"Would have been": "put back"}
    )
    counts = result.details["landed"]["actions"].values()

    assert landed | (unfinished - in_doubt) <= changed <= landed | unfinished
    assert never_sent.isdisjoint(changed | landed | unfinished)
    assert landed | unfinished | never_sent == listed(folder, result, *(f"planned_{action}" for action in actions))
    text_to_come = listed(folder, result, "landed_never_sent", **{"Would have been": "put back"})
    text_to_come |= listed(folder, result, "landed_partly", What="put-backs")
    assert {id for id in landed if not was[id] and after[id][0].get("contentExtracted") is False} - {
        NEW
    } <= text_to_come
    assert len(landed) == sum(sum(each.values()) for each in counts)
    assert listed(folder, result, "landed_deleted") <= {id for id in changed if not after[id]}
    assert result.headline in folder.report_file.read_text()
    assert result.next_command.startswith(f"demi-ops {result.job} ")


@pytest.mark.parametrize(
    "work",
    [
        a_create_an_update_a_narrowing_and_a_move,
        two_deletes,
        a_rule_on_three_projects,
        the_undoing_of_a_delete_and_an_update,
    ],
)
def test_the_report_of_a_run_killed_at_each_write_agrees_with_the_database(open_sandbox, work):
    for write in itertools.count():
        sandbox = open_sandbox("current", TINY)
        job_type, parameters = work(sandbox)
        was = rows(sandbox)
        if not run_until_killed(
            job_type, sandbox, any_write(), skip=write, landed=write % 3 < 2, live=True, **parameters
        ):
            break

        report_dead_runs(runs_root())

        assert_true_to_the_database(runs_in(runs_root())[0][0], was, rows(sandbox))
    assert write >= 3


def test_the_next_run_of_any_job_reports_a_dead_run_whose_command_then_finishes_it(current):
    job_type, parameters = two_deletes(current)
    assert run_until_killed(job_type, current, any_write(), skip=2, live=True, **parameters)
    [(dead, _)] = runs_in(runs_root())

    command("list-ids", env=variables(current))

    assert "<title>Died" in dead.report_file.read_text()
    assert (
        dead.load().headline == "Deletes that were begun and not finished: 1. Planned changes that were never sent: 1."
    )
    assert dead.load().next_command == "demi-ops seed --live --only projects,documents --reconcile --env dev"


def test_a_change_that_met_a_conflict_just_before_the_kill_is_listed_as_never_sent(current):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, description="Corrected")
    conflict = current.faults.on(
        cosmos_write("documents"), before(lambda: world.app_writes(current, "documents", id, pageCount=7))
    )
    assert run_until_killed(Seed, current, lambda request: conflict.fired and eagle_lookup()(request), live=True)

    report_dead_runs(runs_root())

    assert runs_in(runs_root())[0][1].headline.endswith("Planned changes that were never sent: 1.")


def test_a_run_that_died_after_its_last_write_has_its_headline(current):
    world.eagle_edits(current, "Document", world.extracted(current)[0], description="Corrected")
    folder = run(Seed, current, live=True).run.folder
    result = folder.load().model_copy(update={"status": "running", "headline": ""})

    complete_record(folder, result)

    assert result.headline == "Updated 1 document."


def test_a_killed_verify_lists_its_unfinished_and_unsent_repairs(current):
    plant_index_row(current)
    current.search.delete("documents", id := world.extracted(current)[0])
    plan = run(Verify, current, skip_eagle=True).run.folder.path
    assert run_until_killed(Verify, current, search_write("documents"), live=True, plan=plan)

    report_dead_runs(runs_root())

    folder, result = runs_in(runs_root())[0]
    assert [listed(folder, result, name) for name in ("landed_partly", "landed_never_sent")] == [{GHOST}, {id}]
