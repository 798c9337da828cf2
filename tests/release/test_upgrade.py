"""Whatever a release stored or copied out still works. script/record-release makes the fixtures.

A test is of 0.1.0 unless it is marked for each release. test_0_2_0.py has what only that release stores.
"""

import json
import shlex
from itertools import product
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ops.cli.commands import app
from ops.cli.launch import job_named
from ops.reports.snapshot import open_snapshot
from ops.runs.parameter_file import read_parameter_file
from tests import world
from tests.release.helpers import (
    assert_all_is_as_before,
    assert_documents_follow_eagle,
    assert_renders_whole,
    assert_the_project_follows_eagle,
    by_id,
    changes,
    passes,
    result_in,
    run_notebook,
    sandbox,
    traces_of_the_deleted,
)
from tests.support import command_without_a_kernel

JOBS = ["backfill", "corpus_stats", "list_ids", "public_config", "reconcile_review", "restore", "rollout", "seed"]
JOBS_OF = {"0.1.0": JOBS, "0.2.0": [*JOBS, "doctor", "explain", "patch", "verify"]}
each_release = pytest.mark.parametrize("release", JOBS_OF)


@pytest.fixture
def release():
    return "0.1.0"


@pytest.mark.parametrize("job", JOBS)
def test_a_run_gets_a_whole_report_however_it_ended(upgrade, job):
    upgrade("endings")
    folders = sorted(Path("runs").glob(f"{job}-*"))
    assert {result_in(folder)["status"] for folder in folders} >= {"passed", "failed", "running"}

    for folder in folders:
        assert_renders_whole(folder)


@each_release
def test_the_index_lists_every_run_and_an_executed_notebook_renders(upgrade):
    upgrade("planned")

    for path in ("runs/seed/notebook.ipynb", "runs"):
        Path("runs/index.html").unlink()
        assert CliRunner().invoke(app, ["render", path], catch_exceptions=False).exit_code == 0

    index = Path("runs/index.html").read_text()
    assert all(f"{name}/report.html" in index for name in ("seed", "review", "snapshot"))


def test_the_command_that_a_review_named_applies_its_plan(upgrade):
    scene = upgrade("planned")
    _, *words = shlex.split(result_in("runs/review")["next_command"])

    done = command_without_a_kernel(*words, "--run-dir", "runs/applied")

    assert done.exit_code == 0, done.output
    assert changes(result_in("runs/applied")) == changes(result_in("runs/review")) == [1, 2, 1, 1]
    assert_documents_follow_eagle(scene)
    assert traces_of_the_deleted(scene) == (0, 0, 0)
    assert_the_project_follows_eagle("0.1.0")


@each_release
def test_a_seeds_plan_is_applied_and_what_it_did_not_show_is_deferred(upgrade, release):
    scene = upgrade("planned")
    with sandbox() as demi:
        other = world.documents(demi, "3")[0]["id"]
        world.eagle_edits(demi, "Document", other, displayName="Never reviewed")

    result = passes("seed", live=True, plan="runs/seed")

    assert (changes(result), result["counters"]["documents"]["deferred"]) == (
        [1, 3, 1, 0],
        1,
    )  # with the cap of a denied one
    assert_documents_follow_eagle(scene)
    with sandbox() as demi:
        assert world.document(demi, other)["displayName"] != "Never reviewed"
    assert_the_project_follows_eagle(release)


@each_release
def test_a_plan_of_list_ids_is_applied(upgrade):
    upgrade("aged")
    planned = result_in("runs/list-ids")["counters"]["planned"]

    assert passes("list_ids", live=True, plan="runs/list-ids")["counters"]["patched"] == planned > 0
    assert passes("list_ids")["counters"]["planned"] == 0


@each_release
@pytest.mark.parametrize("reviewed", [{"republish": True}, {"plan": "runs/restore"}], ids=["directly", "by its plan"])
def test_a_journal_is_restored(upgrade, reviewed):
    scene = upgrade("seeded")

    result = passes("restore", run="runs/seed", live=True, **reviewed)

    assert changes(result) == [1, 2, 1, 1]
    assert_all_is_as_before(scene)


KILLS = ["killed-with-chunks-owed", "killed-in-a-move", "killed-with-chunks-deleted", "killed-with-row-deleted"]
KILLS_OF_0_2_0 = ["killed-in-a-move", "killed-with-chunks-deleted"]


@pytest.mark.parametrize(("release", "kill"), [*product(["0.1.0"], KILLS), *product(["0.2.0"], KILLS_OF_0_2_0)])
def test_the_journal_of_a_killed_seed_is_restored(upgrade, kill):
    scene = upgrade(kill)

    passes("restore", run="runs/seed", live=True, republish=True)

    assert_all_is_as_before(scene)
    assert not list(Path(".sandbox/state").glob("*/open-delete.json"))


@pytest.mark.parametrize("kill", KILLS)
def test_a_killed_seed_is_finished_by_a_rerun(upgrade, kill):
    scene = upgrade(kill)
    with sandbox() as demi:
        is_owed = any(row.get("chunksOwed") for row in world.documents(demi))
    assert is_owed or list(Path(".sandbox/state").glob("*/open-delete.json"))

    passes("seed", live=True, reconcile=True)

    assert_documents_follow_eagle(scene)
    assert traces_of_the_deleted(scene) == (0, 0, 0)
    assert not list(Path(".sandbox/state").glob("*/open-delete.json"))


def test_an_open_delete_gives_back_its_chunks_when_the_row_stays(upgrade):
    scene = upgrade("killed-with-chunks-deleted")
    text = [chunk for chunk in scene["before"]["chunks"] if chunk["documentId"] == scene["deleted"]]
    assert traces_of_the_deleted(scene) == (1, 0, 0)

    passes("seed", live=True)

    with sandbox() as demi:
        assert by_id(world.chunks(demi, scene["deleted"])) == by_id(text)


@each_release
def test_a_killed_walk_resumes_from_its_state_file(upgrade):
    upgrade("killed-in-a-walk")
    state = json.loads(Path("backfill-chunk-parent-fields.state.json").read_bytes())

    counters = passes("backfill", live=True, force=True)["counters"]

    assert counters["checkpointed"] == sum(state["walked"].values()) > 0
    assert counters["checkpointed"] + counters["documents"] == state["expected"]


def test_a_reset_that_a_killed_rollout_owed_is_made(upgrade):
    upgrade("killed-before-a-reset")
    (record,) = Path(".sandbox/state").glob("*/reset-*.json")

    assert passes("rollout", action="apply", live=True)["counters"]["reset"] == 1

    assert not record.exists()


@each_release
def test_a_snapshot_opens_and_a_new_one_is_compared_with_it(upgrade):
    scene = upgrade("planned")
    snapshot = open_snapshot("runs/snapshot")
    assert sorted(snapshot.documents["id"]) == sorted(row["id"] for row in scene["before"]["documents"])
    assert snapshot.documents["chunks"].sum() == len(scene["before"]["chunks"])
    described = passes("corpus_stats", snapshot="runs/snapshot")
    assert described["counters"].items() >= result_in("runs/snapshot")["counters"].items()

    passes("seed", live=True, reconcile=True)
    since = passes("corpus_stats", since="runs/snapshot")["counters"]["changes"]["documents"]

    assert (since["added"], since["removed"], since["changed"]) == (1, 1, 3)


def test_a_sandbox_gains_the_newer_containers_empty_and_a_project_is_hidden_in_it(upgrade):
    gained = {"commentPeriods", "updates", "notifications", "lists", "users"}
    assert gained.isdisjoint(upgrade("planned")["before"])
    with sandbox() as demi:
        assert not any(map(demi.cosmos.rows, gained))
        world.eagle_unpublishes_project(demi, "1")

    passes("seed", live=True)

    with sandbox() as demi:
        assert not any(row["isPublished"] for row in [world.project(demi, "1"), *world.documents(demi, "1")])


@pytest.mark.parametrize(("release", "job"), [*product(["0.1.0"], JOBS), *product(["0.2.0"], ["seed", "verify"])])
def test_a_notebook_that_init_copied_out_still_runs(upgrade, job):
    upgrade("aged")
    parameters = {
        "backfill": {"live": True, "skip_order_checks": True},
        "list_ids": {"live": True},
        "public_config": {"live": True},
        "restore": {"live": True, "run": "runs/undone"},
        "rollout": {"live": True, "action": "apply"},
        "seed": {"live": True},
    }.get(job, {})
    if job == "backfill":
        passes("rollout", action="apply", live=True)
    if job == "restore":
        passes("seed", live=True, only="projects", run_dir="runs/undone")

    result = run_notebook(job, **parameters)

    assert (result["status"], result["live"]) == ("passed", "live" in parameters)


@each_release
def test_every_parameters_file_that_init_copied_out_is_still_a_dry_run_of_its_environment(scenes, release):
    files = sorted(scenes.glob("aged/parameters/*/*.yaml"))
    assert len(files) == 4 * len(JOBS_OF[release])
    required = {"restore": {"run": "a"}, "patch": {"rule": "a.py"}, "explain": {"id": "1"}}

    for file in files:
        given = read_parameter_file(file) | required.get(file.stem, {})
        parameters = job_named(file.stem).parameters_type.parse(given)
        assert (parameters.environment, parameters.is_live) == (file.parent.name, False)
