"""What the indexer can't be trusted with goes to search by a merge: narrowings, and emptied values."""

from pathlib import Path

import pytest

from ops.jobs.patch import Patch
from ops.jobs.seed import Seed
from ops.sandbox.faults import before, cosmos_write, search_write
from tests import world
from tests.support import run, run_until_cut_off
from tests.world import STAFF


def indexed(sandbox, container, id):
    sandbox.search.run_indexers()
    return next(row for row in sandbox.search.rows(container) if row["id"] == id)


@pytest.fixture(params=["projects", "documents"])
def emptying(request, current):
    """A row that has a description, and the parameters of a patch that empties it."""
    container = request.param
    id = "1" if container == "projects" else world.extracted(current)[0]
    world.app_writes(current, container, id, description="Names the complainant")
    assert indexed(current, container, id)["description"]
    Path("rule.py").write_text(f"container = {container!r}\ndef change(row):\n    return {{'description': None}}\n")
    return container, id, {"rule": "rule.py", "ids": id, "live": True}


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_a_value_that_a_rule_empties_leaves_search(current, emptying, is_cut_off):
    container, id, parameters = emptying
    if is_cut_off:
        run_until_cut_off(Patch, current, cosmos_write(container), **parameters)

    assert run(Patch, current, **parameters).result.status == "passed"

    assert indexed(current, container, id).get("description") is None


def test_a_value_that_comes_back_just_before_our_merge_is_pulled_again(current, emptying):
    container, id, parameters = emptying

    def describe_again():
        world.app_writes(current, container, id, description="Cleared")
        current.search.run_indexers()

    current.faults.on(search_write(container), before(describe_again))
    run(Patch, current, **parameters)

    assert indexed(current, container, id)["description"] == "Cleared"


def test_a_description_that_eagle_empties_leaves_search(current):
    project = world.eagle_only_project(current)
    world.eagle_edits(current, "Project", project["eagleId"], description="")

    run(Seed, current, live=True)

    assert indexed(current, "projects", project["id"]).get("description") is None


def test_one_refused_merge_doesnt_stop_the_later_ones(current):
    for id in "12":
        world.eagle_unpublishes_project(current, id)
    current.search.refused_keys = {"1": 400}

    job = run(Seed, current, live=True)

    reads = {row["id"]: row["read"] for index in ("projects", "documents") for row in current.search.rows(index)}
    assert all(reads[id] == STAFF for id in ["2", *(row["id"] for row in world.documents(current, "1"))])
    assert "may show in search" in job.result.warnings[-1]
