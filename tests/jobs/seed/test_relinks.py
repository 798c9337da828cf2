"""What staff have decided about a project follows its Eagle id, to whichever row Track gives that."""

import pytest

from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.sandbox.faults import cosmos_write
from tests import world
from tests.app.demi import App
from tests.app.sources import Track
from tests.support import run, run_until_cut_off, table, writes
from tests.world import EARLIER, STAFF

STAFF_DATA = {"externalIds": ["x"], "staffNotes": "Ours"}


@pytest.fixture
def held(current):
    """The Eagle id of project 1, which staff have taken down and described."""
    world.staff_take_down(current, "1")
    App(current).edit_project(world.project(current, "1"), description="Staff's words")
    return world.project(current, "1")["eagleId"]


def move_the_guid(sandbox, guid):
    Track(sandbox).edit(1, epic_guid="")
    world.track_gains(sandbox, {"track_project_id": 900, "name": "The right row", "epic_guid": guid})
    return "900"


def swap_guids(sandbox, guid):
    Track(sandbox).edit(1, epic_guid=world.project(sandbox, "3")["eagleId"])
    Track(sandbox).edit(3, epic_guid=guid)
    return "3"


def replace_the_row(sandbox, guid):
    Track(sandbox).remove(1)
    world.track_gains(sandbox, {"track_project_id": 900, "name": "Entered again", "epic_guid": guid})
    return "900"


def point_the_row_elsewhere(sandbox, guid):
    Track(sandbox).edit(1, epic_guid=world.eagle_only_project(sandbox)["eagleId"])
    return f"eagle-{guid}"


@pytest.mark.parametrize("how", ["live", "reviewed", "cut off"])
@pytest.mark.parametrize("relink", [move_the_guid, swap_guids, replace_the_row, point_the_row_elsewhere])
def test_a_hold_and_staffs_edits_follow_the_eagle_id(current, held, relink, how):
    documents = {row["id"] for row in world.documents(current, "1")}
    public = {row["id"] for row in world.documents(current) if row["isPublished"]}
    heir = relink(current, held)
    if how == "cut off":
        run_until_cut_off(Seed, current, cosmos_write("projects"), live=True)
    plan = {"plan": run(Seed, current).run.folder.path} if how == "reviewed" else {}

    assert run(Seed, current, live=True, **plan).result.status == "passed"

    row = world.project(current, heir)
    assert (row["eagleId"], row["read"], row["description"]) == (held, STAFF, "Staff's words")
    assert row["levelHeldAt"]
    assert {row["id"] for row in world.documents(current, heir)} == documents
    assert {row["id"] for row in world.documents(current) if row["isPublished"]} == public
    assert not [row for row in current.cosmos.rows("projects") if "formerEagle" in row["sources"]]
    current.requests.clear()
    run(Seed, current, live=True)
    assert writes(current) == []


def test_a_relinked_row_doesnt_publish_the_documents_of_the_hidden_project_that_it_stood_for(current):
    current.eagle.hides_documents_of_hidden_projects = True
    world.eagle_unpublishes_project(current, "1")
    run(Seed, current, live=True)
    hidden = [row["id"] for row in world.documents(current, "1")]
    point_the_row_elsewhere(current, "")

    run(Seed, current, live=True)
    App(current).cascade(world.project(current, "1"))

    assert world.project(current, "1")["isPublished"]
    assert not [id for id in hidden if world.document(current, id)["isPublished"]]


def test_a_link_isnt_undone_past_a_later_takedown_of_the_new_row(current):
    heir = move_the_guid(current, world.project(current, "1")["eagleId"])
    folder = run(Seed, current, live=True).run.folder.path
    world.staff_take_down(current, heir)

    run(Restore, current, run=folder, live=True)

    assert (world.project(current, "1")["eagleId"], world.project(current, "1")["read"]) == (None, STAFF)
    assert world.documents(current, "1") == []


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
