"""What release 0.2.0 stored, beyond what test_upgrade.py tries for each release."""

import ast
import importlib
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from papermill.iorw import load_notebook_node

from ops.cli.launch import job_named
from ops.engine import Journal
from tests import world
from tests.app import acl
from tests.app.demi import App
from tests.jobs.verify.helpers import parse
from tests.release.helpers import (
    assert_all_is_as_before,
    assert_documents_follow_eagle,
    assert_renders_whole,
    changes,
    passes,
    result_in,
    sandbox,
    traces_of_the_deleted,
)


@pytest.fixture
def release():
    return "0.2.0"


def apply(folder, **positional):
    """Run the command that a dry run named, with its digest."""
    job, parameters = parse(result_in(folder)["next_command"])
    assert parameters.keys() >= {"live", "plan", "digest"}
    return passes(job.name, **parameters, **positional)


def links_and_partitions():
    with sandbox() as demi:
        links = {row["id"]: row["eagleId"] for row in demi.cosmos.rows("projects")}
        return links, {(row["id"], row.get("projectId")) for row in world.documents(demi)}


def test_every_stored_run_gets_a_whole_report(scenes, tmp_path):
    copy = shutil.copytree(scenes, tmp_path / "scenes", ignore=shutil.ignore_patterns(".sandbox"))
    folders = [path.parent for path in sorted(copy.glob("*/runs/*/result.json"))]
    assert {result_in(folder)["status"] for folder in folders} == {"passed", "failed", "refused", "running"}

    for folder in folders:
        assert_renders_whole(folder)


def test_a_reviews_plan_is_applied(upgrade):
    scene = upgrade("planned")

    assert changes(apply("runs/review")) == [1, 2, 1, 1]

    assert_documents_follow_eagle(scene)
    assert traces_of_the_deleted(scene) == (0, 0, 0)


def test_a_plan_that_was_made_with_a_keep_file_spares_what_that_names(upgrade):
    scene = upgrade("planned-with-a-keep-file")
    with sandbox() as demi:
        kept = world.document(demi, scene["kept"]), world.traces(demi, scene["kept"])

    assert changes(apply("runs/seed")) == [1, 2, 1, 1]

    assert traces_of_the_deleted(scene) == (0, 0, 0)
    with sandbox() as demi:
        assert (world.document(demi, scene["kept"]), world.traces(demi, scene["kept"])) == kept


def test_a_patchs_plan_is_applied_without_its_rule_file(upgrade):
    upgrade("patch-planned")
    Path("rule.py").unlink()

    assert apply("runs/patch")["counters"]["patched"] == 1

    with sandbox() as demi:
        assert world.project(demi, "1")["sector"] == "Patched"


def test_a_patch_is_restored(upgrade):
    scene = upgrade("patched")

    passes("restore", run="runs/live", live=True)

    assert_all_is_as_before(scene)


def test_a_verifys_repairs_are_made(upgrade):
    scene = upgrade("verify-planned")

    apply("runs/verify")

    with sandbox() as demi:
        demi.search.run_indexers()
        held = world.chunks(demi, scene["held"]) + world.index_rows(demi, scene["held"])
        assert {acl.level(row["read"]) for row in held} == {acl.STAFF}
        assert world.index_rows(demi, scene["ghost"]) == []
        assert scene["unindexed"] in {row["id"] for row in demi.search.rows("documents")}


def test_restoring_a_verify_puts_its_index_row_back_at_staff_and_leaves_a_held_text_hidden(upgrade):
    scene = upgrade("verified")

    passes("restore", run="runs/live", live=True)

    with sandbox() as demi:
        assert [row["read"] for row in world.index_rows(demi, scene["ghost"])] == [world.STAFF]
        assert {acl.level(chunk["read"]) for chunk in world.chunks(demi, scene["held"])} == {acl.STAFF}


def test_a_rollouts_plan_is_applied(upgrade):
    upgrade("rollout-planned")

    assert apply("runs/rollout", action="apply")["counters"]["reset"] == 1

    assert passes("rollout", action="apply")["drift"] == 0


def test_a_purged_orphan_comes_back_without_the_file_key_that_was_journalled_on_it(upgrade):
    orphan = upgrade("purged")["orphan"]
    with closing(Journal.open(Path("runs/backfill"))) as journal:
        assert [bool(entries[0].before["_s3Key"]) for _, entries in journal.histories("chunks index")] == [True]

    passes("restore", run="runs/backfill", live=True)

    with sandbox() as demi:
        assert orphan in demi.search.rows("chunks")


def test_a_delete_that_was_cut_off_is_finished(upgrade):
    scene = upgrade("killed-with-chunks-deleted")
    with sandbox() as demi:
        assert world.document(demi, scene["deleted"])["opsDelete"]

    passes("seed", live=True, reconcile=True)

    assert_documents_follow_eagle(scene)
    assert traces_of_the_deleted(scene) == (0, 0, 0)


def test_a_move_that_was_cut_off_is_finished(upgrade):
    scene = upgrade("killed-in-a-move")

    passes("seed", live=True)

    assert_documents_follow_eagle(scene)


@pytest.mark.parametrize("kill", ["killed-in-a-relink", "killed-in-a-swap"])
def test_a_relink_that_was_cut_off_is_left_alone_and_its_hold_is_kept(upgrade, kill):
    upgrade(kill)
    with sandbox() as demi:
        then = world.project(demi, "1")
        ((eagle_id, parked),) = then["sources"]["formerEagle"].items()
        held_documents = {row["id"] for row in world.documents(demi, "1")}
    assert parked["levelHeldAt"]

    result = passes("seed", live=True)

    with sandbox() as demi:
        now, projects = world.project(demi, "1"), demi.cosmos.rows("projects")
        for project in projects:
            App(demi).cascade(project)
        held = [now, *(row for row in projects if row.get("eagleId") == eagle_id)]
        held += [row for row in world.documents(demi) if row["id"] in held_documents]
    assert [row["id"] for row in held if acl.level(row["read"]) > acl.level(parked["read"])] == []
    assert now["eagleId"] == then["eagleId"]
    assert now["sources"].get("formerEagle") == then["sources"]["formerEagle"]
    assert "formerEagle" in " ".join(result["warnings"])


def test_restoring_a_swap_leaves_the_links_and_the_documents_where_they_are(upgrade):
    upgrade("swapped")
    swapped = links_and_partitions()

    passes("restore", run="runs/seed", live=True)

    assert links_and_partitions() == swapped


@pytest.mark.parametrize(
    ("document", "is_pushed_since"),
    [
        ("draft", False),
        ("resized", True),
        ("rekeyed", False),
        ("rekeyed", True),
    ],
)
def test_the_text_of_a_file_that_was_taken_for_replaced_is_restored(upgrade, document, is_pushed_since):
    scene = upgrade("text-removed")
    id = scene[document]
    text = {chunk["id"]: chunk["content"] for chunk in scene["chunks"] if chunk["documentId"] == id}
    with sandbox() as demi:
        assert text
        assert world.chunks(demi, id) == []
        if is_pushed_since:
            App(demi).push_document(demi.eagle.get("Document", id))

    passes("restore", run="runs/seed", live=True)

    with sandbox() as demi:
        assert {chunk["id"]: chunk["content"] for chunk in world.chunks(demi, id)} == text
        assert world.document(demi, id)["contentExtracted"]


def test_every_notebook_uses_only_names_that_still_exist(scenes):
    """Running them all would take too long. test_upgrade.py runs two."""
    notebooks = sorted(scenes.glob("aged/notebooks/*.ipynb"))
    assert len(notebooks) == 12

    for path in notebooks:
        job = job_named(path.stem)
        parameters, *cells = (cell.source for cell in load_notebook_node(str(path)).cells if cell.cell_type == "code")
        code = "\n".join(cells)
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom):
                assert all(hasattr(importlib.import_module(node.module), each.name) for each in node.names), path
        (variable,) = re.findall(r"^(\w+) = start\(", code, re.MULTILINE)
        steps = re.findall(rf"^{variable}\.(\w+)\(", code, re.MULTILINE)
        assert steps, path
        assert [step for step in steps if not hasattr(job, step)] == [], path
        assert set(re.findall(r"^(\w+) = ", parameters, re.MULTILINE)) <= job.parameters_type.model_fields.keys(), path
