"""A Track row takes over from its `eagle-<id>` twin."""

import pytest

from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.sandbox.faults import cosmos_write
from tests import world
from tests.app.sources import Track
from tests.support import run, run_until_cut_off, table, writes
from tests.world import EARLIER, STAFF

STAFF_DATA = {"externalIds": ["x"], "staffNotes": "Ours"}


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_a_track_row_takes_over_an_owned_twin_as_the_apps_relink_does(current, is_cut_off):
    twin = world.track_gains_the_eagle_only_project(current)
    world.app_writes(current, "projects", twin, demiOwnedAt=EARLIER, syncOut={"eagle": {}}, syncVersion=3, **STAFF_DATA)
    if is_cut_off:
        run_until_cut_off(Seed, current, cosmos_write("projects"), live=True)

    run(Seed, current, live=True, plan=run(Seed, current).run.folder.path)

    row, emptied = world.project(current, "900"), world.project(current, twin)
    assert row.items() >= (STAFF_DATA | {"demiOwnedAt": EARLIER}).items()
    assert not row.keys() & {"foldedInto", "syncOut", "syncVersion"}
    assert emptied["foldedInto"] == "900"
    assert not emptied.keys() & {"demiOwnedAt", "syncOut", "syncVersion", *STAFF_DATA}


def test_a_twin_keeps_staff_data_that_differs_from_its_track_rows_and_is_listed(current):
    twin = world.eagle_only_project(current)
    world.app_writes(current, "projects", twin["id"], staffNotes="The twin's")
    world.app_writes(current, "projects", "8", staffNotes="Track's")
    Track(current).edit(8, epic_guid=twin["eagleId"])

    run(Seed, current, live=True)

    assert world.project(current, twin["id"]).items() >= {"staffNotes": "The twin's"}.items()
    assert "foldedInto" not in world.project(current, twin["id"])
    assert "staff data differs" in table(run(Seed, current), "planned_left_alone")[0]["Why"]


def test_a_twin_that_was_folded_into_another_project_isnt_taken_over(current):
    twin = world.track_gains_the_eagle_only_project(current)
    world.app_writes(current, "projects", twin, foldedInto="7")

    seed = run(Seed, current, live=True)

    assert "folded into project 7" in table(seed, "planned_left_alone")[0]["Why"]
    assert writes(current) == []


def test_a_link_isnt_undone_past_a_later_takedown_of_the_track_row(current):
    twin = world.track_gains_the_eagle_only_project(current)
    folder = run(Seed, current, live=True).run.folder.path
    world.staff_take_down(current, "900")

    run(Restore, current, run=folder, live=True)

    assert world.documents(current, twin) == []
    assert world.project(current, "900")["read"] == STAFF


def test_a_track_row_waits_with_its_twin_when_the_twins_change_wasnt_reviewed(current):
    twin = world.track_gains_the_eagle_only_project(current)
    world.app_writes(current, "projects", twin, demiOwnedAt=EARLIER)
    plan = run(Seed, current).run.folder.path
    current.cosmos.put("projects", world.project(current, twin) | {"syncVersion": 3})  # which the fold takes off

    job = run(Seed, current, live=True, plan=plan)

    assert writes(current) == []
    assert {row["Id"] for row in table(job, "deferred")} == {"900", twin}


def test_a_twins_hold_waits_with_a_link_that_was_not_reviewed(current):
    twin = world.eagle_only_project(current)
    world.staff_take_down(current, twin["id"])
    Track(current).add({"track_project_id": 359, "name": "Linked later", "epic_guid": ""})
    run(Seed, current, live=True)
    plan = run(Seed, current).run.folder.path
    Track(current).edit(359, epic_guid=twin["eagleId"])

    run(Seed, current, live=True, plan=plan)

    assert not world.project(current, "359").get("levelHeldAt")
