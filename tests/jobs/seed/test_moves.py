"""A document whose parent changed is moved whole."""

import pytest

from ops.jobs.seed import Seed
from ops.sandbox.faults import after, answer, any_write, before, cosmos_query, cosmos_write, search_write
from tests import world
from tests.support import report, run, run_until_cut_off, run_until_killed, table, writes
from tests.world import EARLIER, STAFF


@pytest.fixture
def moving(current):
    """A document stored under project 1, which Eagle now has under project 2."""
    id = world.extracted(current)[0]
    world.app_writes(current, "documents", id, pdfTitle="Found")
    world.eagle_edits(current, "Document", id, project=world.project(current, "2")["eagleId"])
    return id


def assert_moved_whole(sandbox, id, project_id="2"):
    row = world.document(sandbox, id)
    assert (row["projectId"], row["contentExtracted"], row["parentFieldsPending"]) == (project_id, True, False)
    assert not row.keys() & {"movedFromProjectId", "movedFromEtag", "chunksOwed"}
    assert {chunk["projectId"] for chunk in world.chunks(sandbox, id)} == {project_id}


def test_a_move_keeps_the_chunks_and_index_rows_and_is_never_surplus(current, moving):
    indexed = len(world.index_rows(current, moving))

    seed = run(Seed, current, live=True, reconcile=True)

    assert_moved_whole(current, moving)
    assert world.document(current, moving)["pdfTitle"] == "Found"
    assert seed.result.counters["documents"].items() >= {"moved": 1, "surplus": 0, "created": 0, "deleted": 0}.items()
    assert len(world.index_rows(current, moving)) == indexed
    assert not any(map(search_write(), current.requests))


@pytest.mark.parametrize("step", range(5))
def test_a_kill_after_any_step_of_a_move_is_mended_by_a_rerun(current, moving, step):
    assert run_until_killed(Seed, current, any_write(), skip=step, live=True)

    assert run(Seed, current, live=True, reconcile=True).result.status == "passed"
    assert_moved_whole(current, moving)


def test_a_move_has_five_steps(current, moving):
    run(Seed, current, live=True)

    assert len(writes(current)) == 5


def test_an_eagle_only_project_that_gains_a_track_id_hands_over_its_documents_and_its_hold(current):
    twin = world.track_gains_the_eagle_only_project(current)
    world.app_writes(current, "projects", twin, read=STAFF, levelHeldAt=EARLIER, tags=["a"])
    ids = world.extracted(current, twin)

    seed = run(Seed, current, live=True, reconcile=True, include_unpublished=True)

    for id in ids:
        assert_moved_whole(current, id, "900")
    assert world.project(current, "900").items() >= {"read": STAFF, "tags": ["a"]}.items()
    assert world.too_visible(current) == world.documents(current, twin) == []
    assert world.project(current, twin)
    assert [(row["Id"], row["Replaced by"]) for row in table(seed, "twins")] == [(twin, "900")]


def test_an_emptied_twin_is_no_wider_than_its_track_row(current):
    twin = world.track_gains_the_eagle_only_project(current)
    run(Seed, current, live=True)
    world.app_writes(current, "projects", "900", read=["team"], levelHeldAt=EARLIER)

    run(Seed, current, live=True)

    assert world.project(current, twin)["read"] == ["team"]


def test_a_twin_unpublished_while_we_create_its_track_row_narrows_that_row(current):
    twin = world.track_gains_the_eagle_only_project(current)

    def unpublish():
        world.eagle_unpublishes_project(current, twin)
        world.app_pushes(current, "projects", twin, read=STAFF)

    current.faults.on(cosmos_write("projects"), before(unpublish))

    run(Seed, current, live=True)

    assert world.project(current, "900")["read"] == STAFF
    assert not any(row["isPublished"] for row in world.documents(current, "900"))


def test_documents_dont_move_to_a_project_that_isnt_stored(current):
    world.track_gains_the_eagle_only_project(current)

    run(Seed, current, live=True, only="documents")

    assert writes(current) == []


def write_to_the_old_copy_mid_move(sandbox, id, **values):
    def write():
        sandbox.cosmos.put("documents", sandbox.cosmos.get("documents", id, "1") | values)
        if "eaglePushedAt" in values:  # which Eagle sends because it has moved the document back
            world.eagle_edits(sandbox, "Document", id, project=world.project(sandbox, "1")["eagleId"])

    sandbox.faults.on(cosmos_write("documents"), after(write))


def test_what_lands_on_the_old_copy_mid_move_comes_along(current, moving):
    write_to_the_old_copy_mid_move(
        current, moving, pdfTitle="Later", read=STAFF, isPublished=False, levelHeldAt=EARLIER
    )

    seed = run(Seed, current, live=True)

    assert_moved_whole(current, moving)
    assert world.document(current, moving).items() >= {"pdfTitle": "Later", "read": STAFF}.items()
    assert seed.result.counters["documents"]["moved"] == 1


@pytest.mark.parametrize("values", [{"read": ["compliance"], "sealedAt": EARLIER}, {"eaglePushedAt": 9e12}])
def test_an_old_copy_that_is_sealed_or_pushed_to_mid_move_stays_and_the_new_one_goes(current, moving, values):
    write_to_the_old_copy_mid_move(current, moving, **values)

    seed = run(Seed, current, live=True)

    assert (seed.result.status, seed.result.counters["documents"]["moved"]) == ("passed", 0)
    assert world.document(current, moving).items() >= (values | {"projectId": "1"}).items()
    assert {chunk["projectId"] for chunk in world.chunks(current, moving)} == {"1"}


def test_a_copy_that_an_older_seed_left_behind_gives_up_its_extraction_state_and_goes(current, moving):
    bare = world.document(current, moving) | {"projectId": "2", "contentExtracted": False, "pdfTitle": None}
    current.cosmos.put("documents", bare)

    run(Seed, current, live=True, reconcile=True)

    assert_moved_whole(current, moving)
    assert world.document(current, moving)["pdfTitle"] == "Found"


def test_two_copies_with_nothing_to_tell_them_apart_are_left_alone(current, moving):
    current.cosmos.put("documents", world.document(current, moving) | {"projectId": "3"})

    seed = run(Seed, current, live=True, reconcile=True)

    assert writes(current) == []
    assert "several copies" in table(seed, "planned_left_alone")[0]["Why"]


def test_a_move_that_is_taken_back_takes_back_the_chunks_that_the_app_had_restamped(current, moving):
    def restamp():
        current.cosmos.put_many("chunks", [chunk | {"projectId": "2"} for chunk in world.chunks(current, moving)])

    current.faults.on(cosmos_write("documents"), after(restamp))
    write_to_the_old_copy_mid_move(current, moving, eaglePushedAt=9e12)

    assert run(Seed, current, live=True).result.status == "passed"
    assert_moved_whole(current, moving, "1")


def test_an_extraction_on_the_new_copy_outlasts_another_write_to_the_old_one(current, moving):
    extraction = {"contentExtractedAt": "2026-01-01T00:00:00.000Z", "contentPageCount": 77}

    def extract():
        current.cosmos.put("documents", current.cosmos.get("documents", moving, "2") | extraction)

    current.faults.on(cosmos_write("documents"), after(extract))
    write_to_the_old_copy_mid_move(current, moving, vis="Later")

    run(Seed, current, live=True)

    assert world.document(current, moving).items() >= (extraction | {"vis": "Later"}).items()


def test_a_hold_and_an_extraction_on_a_copy_that_is_taken_back_go_to_the_one_that_stays(current, moving):
    work = {"read": STAFF, "ownRead": STAFF, "levelHeldAt": EARLIER, "contentExtractedAt": "2026-01-01T00:00:00.000Z"}

    def work_on_the_new_copy():
        current.cosmos.put("documents", current.cosmos.get("documents", moving, "2") | work)

    current.faults.on(cosmos_write("documents"), after(work_on_the_new_copy))
    write_to_the_old_copy_mid_move(current, moving, eaglePushedAt=9e12)

    assert run(Seed, current, live=True).result.status == "passed"
    assert_moved_whole(current, moving, "1")
    assert world.document(current, moving).items() >= (work | {"isPublished": False}).items()


def test_a_sealed_copy_that_stays_takes_none_of_eagles_values(current, moving):
    row = world.document(current, moving)
    del row["s3Key"]
    current.cosmos.put("documents", row)
    write_to_the_old_copy_mid_move(current, moving, read=["compliance"], sealedAt=EARLIER)

    run(Seed, current, live=True)

    assert "s3Key" not in world.document(current, moving)


@pytest.mark.large_corpus
@pytest.mark.parametrize(
    "moment",
    [cosmos_query("boundaries"), cosmos_write("projects")],
    ids=["after our read", "at our write"],
)
def test_a_takedown_of_the_twin_during_the_run_passes_to_its_track_row(current, moment):
    twin = world.track_gains_the_eagle_only_project(current)
    current.faults.on(moment, before(lambda: world.staff_take_down(current, twin)))

    run(Seed, current, live=True)
    run(Seed, current, live=True)

    assert world.project(current, "900")["read"] == STAFF
    assert [row["isPublished"] for row in world.documents(current, "900")] == [False] * 4


def test_an_extraction_that_is_reset_on_the_old_copy_mid_move_stays_reset(current, moving):
    reset = {"contentExtracted": False, "pdfTitle": None}
    write_to_the_old_copy_mid_move(current, moving, **reset)

    run(Seed, current, live=True)

    assert world.document(current, moving).items() >= reset.items()


def test_a_move_that_publishes_is_reported_so_though_it_met_a_conflict(current, moving):
    world.app_writes(current, "documents", moving, read=STAFF)
    write_to_the_old_copy_mid_move(current, moving, pdfTitle="Later")

    assert [row["Id"] for row in table(run(Seed, current, live=True), "landed_made_public")] == [moving]


def test_a_document_that_the_app_deletes_as_we_copy_it_stays_deleted(current, moving):
    current.faults.on(cosmos_write("documents"), before(lambda: world.app_deletes(current, moving, "1")))

    assert run(Seed, current, live=True).result.status == "passed"
    assert world.copies(current, moving) == []


def test_a_document_that_eagle_moves_again_after_a_kill_gets_there_in_one_rerun(current, moving):
    assert run_until_killed(Seed, current, any_write(), live=True)
    world.eagle_edits(current, "Document", moving, project=world.project(current, "3")["eagleId"])

    assert run(Seed, current, live=True).result.status == "passed"
    assert_moved_whole(current, moving, "3")


@pytest.mark.parametrize("keeps_markers", [True, False])
@pytest.mark.parametrize("hidden", [{"read": ["compliance"], "sealedAt": EARLIER}, {"read": STAFF, "isDeleted": True}])
def test_the_old_copy_goes_when_the_current_one_is_hidden_after_a_kill(current, moving, hidden, keeps_markers):
    run_until_cut_off(Seed, current, any_write(), live=True)
    dropped = {} if keeps_markers else {"movedFromProjectId": None, "movedFromEtag": None}
    new = current.cosmos.get("documents", moving, "2") | hidden | dropped | {"isPublished": False}
    sealed = current.cosmos.put("documents", new)
    if "isDeleted" in hidden:
        current.eagle.delete("Document", moving)

    assert run(Seed, current, live=True).result.status == "passed"
    assert world.document(current, moving).items() >= (hidden | {"projectId": "2"}).items()
    assert "isDeleted" in hidden or world.document(current, moving) == sealed


def test_a_copy_beside_a_sealed_one_is_hidden_and_never_named(current, moving):
    row = world.document(current, moving)
    current.cosmos.put("documents", row | {"projectId": "3", "read": ["compliance"], "sealedAt": EARLIER})

    seed = run(Seed, current, live=True, reconcile=True)

    assert {tuple(copy["read"]) for copy in world.copies(current, moving)} == {("compliance",)}
    assert row["displayName"] not in report(seed)


@pytest.mark.large_corpus
def test_moves_that_an_outage_left_half_done_are_counted(current):
    ids = [row["id"] for row in world.documents(current, "1")]
    for id in ids:
        world.eagle_edits(current, "Document", id, project=world.project(current, "2")["eagleId"])
    outage = after(lambda: current.faults.on(lambda request: request.service == "cosmos", answer(503), times=None))
    current.faults.on(cosmos_write("documents"), outage)

    seed = run(Seed, current, live=True)

    assert {len(world.copies(current, id)) for id in ids} == {2}
    assert seed.result.counters["documents"]["moved"] == len(table(seed, "landed_partly")) == 24
    assert seed.result.headline == "Moved 24 documents. Moves whose old copy may still be stored: 24."
