"""A row is given another Eagle project only by a reviewed plan, and only when nothing but documents hangs on it."""

import pytest

from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.sandbox.faults import answer, before, cosmos_write
from tests import world
from tests.app.demi import App
from tests.app.sources import UNPUBLISHED, Track
from tests.support import contents, run, run_until_cut_off, table, writes
from tests.world import STAFF

# Each of these takes project 1's Eagle id away from it, and returns the row that is to have it.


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


RELINKS = [move_the_guid, swap_guids, replace_the_row, point_the_row_elsewhere]


@pytest.fixture
def guid(current):
    return world.project(current, "1")["eagleId"]


def links(sandbox):
    return {row["id"]: row["eagleId"] for row in sandbox.cosmos.rows("projects") if row["eagleId"]}


def places(sandbox):
    return {row["id"]: (row["projectId"], row["read"]) for row in world.documents(sandbox)}


def reviewed(sandbox):
    return run(Seed, sandbox, live=True, plan=run(Seed, sandbox).run.folder.path)


@pytest.mark.parametrize("relink", RELINKS)
def test_without_a_plan_the_rows_keep_their_links_and_the_run_goes_on(current, guid, relink):
    earlier = links(current), places(current)
    relink(current, guid)
    Track(current).edit(2, description="Edited")

    job = run(Seed, current, live=True)

    assert (links(current), places(current)) == earlier
    assert world.project(current, "2")["description"] == "Edited"
    assert "Not relinked, because only a reviewed plan does that" in " ".join(job.result.warnings)
    assert (job.result.status, job.result.next_command) == ("passed", "demi-ops seed --env dev")
    assert "relink" in {row["Code"] for row in table(run(Verify, current), "findings")}


@pytest.mark.parametrize("is_cut_off", [False, True])
@pytest.mark.parametrize("relink", RELINKS)
def test_a_reviewed_plan_relinks_and_the_documents_follow(current, guid, relink, is_cut_off):
    documents = {row["id"] for row in world.documents(current, "1")}
    public = {row["id"] for row in world.documents(current) if row["isPublished"]}
    code = "only-the-first"
    world.eagle_edits(current, "Project", guid, code=code)
    run(Seed, current, live=True)
    heir = relink(current, guid)
    plan = run(Seed, current).run.folder.path
    if is_cut_off:
        run_until_cut_off(Seed, current, cosmos_write("projects"), live=True, plan=plan)

    assert run(Seed, current, live=True, plan=plan).result.status == "passed"

    assert world.project(current, heir).items() >= {"eagleId": guid, "code": code}.items()
    assert world.project(current, "1").get("code") != code
    assert {row["id"] for row in world.documents(current, heir)} == documents
    assert {row["id"] for row in world.documents(current) if row["isPublished"]} == public
    assert run(Seed, current).result.drift == 0


def add_document(sandbox, **values):
    sandbox.cosmos.put("documents", world.documents(sandbox, "1")[0] | {"id": "e" * 24, "eagleId": "e" * 24} | values)


OBSTACLES = {
    "project 1 is held by staff": lambda sandbox: world.staff_take_down(sandbox, "1"),
    "project 3 has visibility dials": lambda sandbox: App(sandbox).turn_dials(world.project(sandbox, "3"), address=2),
    "project 1 has staff edits": lambda sandbox: App(sandbox).edit_project(world.project(sandbox, "1"), name="Ours"),
    "project 3 is sealed": lambda sandbox: App(sandbox).seal_project(world.project(sandbox, "3")),
    "project 1 has 1 comment period": lambda sandbox: world.add_children(sandbox, "1"),
    "project 1 has 1 document held": lambda sandbox: add_document(sandbox, documentSource="UPDATE"),
    "not in Eagle's list": lambda sandbox: add_document(sandbox, sourceSystem="demi"),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_not_even_a_plan_relinks_past_what_staff_or_the_app_have_added(current, guid, obstacle):
    swap_guids(current, guid)
    plan = run(Seed, current).run.folder.path
    OBSTACLES[obstacle](current)
    current.requests.clear()

    job = run(Seed, current, live=True, plan=plan)

    assert (job.result.status, writes(current)) == ("passed", [])
    assert obstacle in job.result.warnings[0]
    assert "Correct the guid in Track, or have the app's owners relink it" in job.result.next_note
    assert "relink_blocked" in {row["Code"] for row in table(run(Verify, current), "findings")}


def test_a_group_that_cant_be_written_is_never_left_under_another_project(current, guid):
    world.add_children(current, "1")
    swap_guids(current, guid)
    current.faults.on(cosmos_write("groups"), answer(403), times=None)

    job = reviewed(current)

    assert world.project(current, "1")["eagleId"] == guid
    assert "project 1 has 1 group" in job.result.next_note


def test_a_row_that_keeps_its_link_is_still_narrowed_with_its_own_eagle_project(current, guid):
    swap_guids(current, guid)
    world.eagle_edits(current, "Project", guid, read=UNPUBLISHED)

    job = reviewed(current)

    assert world.project(current, "1").items() >= {"eagleId": guid, "read": STAFF}.items()
    assert world.project(current, "3")["isPublished"]
    assert world.too_visible(current) == []
    assert f"Eagle doesn't serve project {guid}" in job.result.warnings[0]


@pytest.mark.parametrize("relink", [move_the_guid, swap_guids])
def test_both_rows_wait_when_track_edits_one_after_the_review(current, guid, relink):
    heir = relink(current, guid)
    plan = run(Seed, current).run.folder.path
    Track(current).edit(int(heir), description="Corrected to go with its new guid")

    job = run(Seed, current, live=True, plan=plan)

    assert writes(current) == []
    assert {row["Id"] for row in table(job, "deferred")} == {"1", heir}


def test_a_takedown_in_the_midst_of_a_swap_holds_its_project_on_every_row(current, guid):
    other = world.project(current, "3")["eagleId"]
    held = [row["id"] for row in world.documents(current, "3")]
    swap_guids(current, guid)
    plan = run(Seed, current).run.folder.path
    current.faults.on(cosmos_write("projects"), before(lambda: world.staff_take_down(current, "3")))

    job = run(Seed, current, live=True, plan=plan)

    assert not App(current).find("projects", eagleId=other, isPublished=True)
    assert not any(world.document(current, id)["isPublished"] for id in held)
    assert "Nothing more is needed" not in job.result.next_note


@pytest.mark.parametrize("relink", RELINKS)
def test_restore_never_undoes_a_relink(current, guid, relink):
    relink(current, guid)
    folder = reviewed(current).run.folder.path
    relinked = contents(current)

    job = run(Restore, current, run=folder, live=True, republish=True)

    assert contents(current) == relinked
    assert "restore never undoes" in table(job, "planned_left_alone")[0]["Why"]


@pytest.mark.parametrize("republish", [False, True])
def test_a_deleted_document_comes_back_hidden_under_a_row_that_was_relinked_since(current, guid, republish):
    id = world.extracted(current)[0]
    record = current.eagle.get("Document", id)
    current.eagle.delete("Document", id)
    delete = run(Seed, current, live=True, reconcile=True).run.folder.path
    swap_guids(current, guid)
    reviewed(current)
    current.eagle.put("Document", record)

    run(Restore, current, run=delete, live=True, republish=republish)

    assert world.document(current, id).items() >= {"read": STAFF, "ownRead": STAFF}.items()


def test_a_guid_that_matched_nothing_is_corrected_without_a_plan(current):
    twin = world.eagle_only_project(current)
    world.track_gains(current, {"track_project_id": 900, "name": "Mistyped", "epic_guid": "f" * 24})
    run(Seed, current, live=True)
    Track(current).edit(900, epic_guid=twin["eagleId"])

    run(Seed, current, live=True)

    assert world.project(current, "900")["eagleId"] == twin["eagleId"]
    assert world.documents(current, twin["id"]) == []


def test_a_hidden_project_that_an_older_seed_blanked_isnt_taken_for_a_guid_that_matched_nothing(current, guid):
    world.eagle_unpublishes_project(current, "1")
    run(Seed, current, live=True)
    world.app_writes(current, "projects", "1", sources=world.project(current, "1")["sources"] | {"eagle": None})
    point_the_row_elsewhere(current, guid)

    reviewed(current)

    assert world.project(current, "1").items() >= {"eagleId": guid, "read": STAFF}.items()
