"""A re-seed runs against rows that the app and its staff have written, and are writing."""

import pytest

from ops.jobs.seed import Seed
from ops.sandbox.faults import after, answer, before, cosmos_write
from tests import world
from tests.support import contents, failed_gates, report, run, run_until_cut_off, run_until_killed, table, writes
from tests.world import EARLIER, PUBLIC, STAFF

THEIRS = {
    "extraction": {"contentPageCount": 77, "pdfTitle": "Found", "chunkIngestFailures": 2},
    "held level": {"read": STAFF, "ownRead": STAFF, "levelHeldAt": EARLIER},
    "soft delete": {"read": STAFF, "isDeleted": True},
    "unknown field": {"addedNextYear": {"a": [1]}},
}


@pytest.fixture
def renamed(current):
    """The id of a document that the next seed has a reason to write."""
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, displayName="Renamed")
    return id


def meanwhile(sandbox, action, container="documents"):
    """Between the seed's read and its first write."""
    return sandbox.faults.on(cosmos_write(container), before(action))


@pytest.mark.parametrize("is_racing", [False, True], ids=["stored", "racing"])
@pytest.mark.parametrize("kind", THEIRS)
def test_another_writers_values_survive(current, renamed, kind, is_racing):
    def write():
        world.app_writes(current, "documents", renamed, **THEIRS[kind])

    meanwhile(current, write) if is_racing else write()
    seed = run(Seed, current, live=True)

    row = world.document(current, renamed)
    assert seed.result.counters["documents"]["updated"] == 1
    assert row["displayName"] == "Renamed"
    assert row.items() >= THEIRS[kind].items()


@pytest.mark.parametrize("is_racing", [False, True], ids=["stored", "racing"])
def test_a_sealed_row_is_untouched_and_appears_by_id_only(current, renamed, is_racing):
    sealed = []

    def seal():
        sealed.append(world.app_writes(current, "documents", renamed, read=["compliance"], sealedAt=EARLIER))

    meanwhile(current, seal) if is_racing else seal()
    seed = run(Seed, current, live=True)

    assert world.document(current, renamed) == sealed[0]
    assert renamed in report(seed)
    assert sealed[0]["displayName"] not in report(seed)
    assert "Renamed" not in report(seed)


def test_the_stamp_of_a_push_doesnt_shield_a_row_and_is_kept(current, renamed):
    world.app_writes(current, "documents", renamed, eaglePushedAt=1_000)

    run(Seed, current, live=True)

    assert world.document(current, renamed).items() >= {"displayName": "Renamed", "eaglePushedAt": 1_000}.items()


def test_a_row_deleted_meanwhile_isnt_brought_back(current, renamed):
    meanwhile(current, lambda: current.cosmos.delete("documents", renamed, "1"))

    assert run(Seed, current, live=True).result.status == "passed"
    assert world.copies(current, renamed) == []


def test_a_row_that_the_app_creates_elsewhere_meanwhile_gets_no_second_copy(current, renamed):
    row = world.document(current, world.extracted(current, "2")[0])
    current.cosmos.delete("documents", row["id"], "2")
    meanwhile(current, lambda: current.cosmos.put("documents", row | {"projectId": "3"}))

    run(Seed, current, live=True)

    assert world.document(current, row["id"])["contentExtracted"]


def test_a_row_that_never_holds_still_fails_the_run(current, renamed):
    current.faults.on(
        cosmos_write("documents"), before(lambda: world.app_writes(current, "documents", renamed)), times=None
    )

    assert failed_gates(run(Seed, current, live=True)) == ["writes_landed"]


def test_a_document_that_demi_sent_to_eagle_gets_no_second_row(current, renamed):
    row = world.document(current, renamed)
    current.cosmos.delete("documents", renamed, "1")
    current.cosmos.put("documents", row | {"id": "made-here", "sourceSystem": "demi"})

    run(Seed, current, live=True, reconcile=True)

    assert writes(current) == []


@pytest.mark.parametrize("is_racing", [False, True], ids=["stored", "racing"])
def test_a_projects_staff_edits_and_app_fields_survive(current, is_racing):
    theirs = {"name": "Ours", "staffEditedAt": {"name": EARLIER}, "works": [1], "tags": ["a"], "shortCode": "x"}
    world.eagle_edits(current, "Project", world.project(current, "1")["eagleId"], region="Elsewhere")

    def edit():
        world.app_writes(current, "projects", "1", **theirs)

    meanwhile(current, edit, "projects") if is_racing else edit()
    run(Seed, current, live=True)

    assert world.project(current, "1").items() >= (theirs | {"region": "Elsewhere"}).items()


@pytest.mark.large_corpus
def test_a_project_that_eagle_no_longer_serves_is_capped_with_its_documents_but_not_their_chunks(current):
    stored, chunks = world.project(current, "5"), contents(current)["chunks"]
    uploaded = world.documents(current, "5")[0] | {"id": "upload", "eagleId": None, "sourceSystem": "demi"}
    del uploaded["ownRead"]
    current.cosmos.put("documents", uploaded)
    world.eagle_unpublishes_project(current, "5")

    seed = run(Seed, current, live=True)

    row = world.project(current, "5")
    assert (row["read"], row["region"], row["sources"]) == (STAFF, stored["region"], stored["sources"])
    assert row["cascadePendingAt"]
    assert {(*row["read"], "public" in row["ownRead"]) for row in world.documents(current, "5")} == {("staff", True)}
    assert contents(current)["chunks"] == chunks
    assert len(table(seed, "landed_narrowed")) == 1 + 14


def test_a_project_missing_from_the_fetch_that_eagle_still_answers_for_is_left_public(current):
    record = current.eagle.get("Project", world.project(current, "5")["eagleId"])
    current.eagle.delete("Project", record["_id"])
    current.faults.on(lambda r: r.query.get("dataset") == ["List"], after(lambda: current.eagle.put("Project", record)))

    run(Seed, current, live=True)

    assert writes(current) == []


def test_a_track_project_without_an_eagle_match_is_narrowed_to_staff_and_never_widened(current):
    world.app_writes(current, "projects", "8", read=PUBLIC)
    world.app_writes(current, "projects", "9", read=["team"])

    run(Seed, current, live=True)

    assert (world.project(current, "8")["read"], world.project(current, "9")["read"]) == (STAFF, ["team"])


@pytest.mark.large_corpus
def test_rows_that_become_public_are_listed_first(current):
    world.eagle_unpublishes_project(current, "5")
    run(Seed, current, live=True)
    world.eagle_edits(current, "Project", world.project(current, "5")["eagleId"], read=PUBLIC)
    world.eagle_unpublishes_project(current, "6")

    seed = run(Seed, current)

    assert len(table(seed, "planned_made_public")) == 1 + 13
    assert report(seed).index("rows that become public") < report(seed).index("Rows that become less visible")


@pytest.mark.large_corpus
def test_a_project_unpublished_while_we_create_its_documents_caps_them_all(current):
    for row in world.documents(current, "1"):
        current.cosmos.delete("documents", row["id"], "1")
    meanwhile(current, lambda: world.app_pushes(current, "projects", "1", read=STAFF))

    assert run(Seed, current, live=True).result.status == "passed"
    assert len(world.documents(current, "1")) == 24
    assert world.too_visible(current) == []


def test_a_project_unpublished_before_its_documents_turn_never_gets_a_public_one(current, renamed):
    for row in world.documents(current, "2"):
        current.cosmos.delete("documents", row["id"], "2")
    meanwhile(current, lambda: world.app_pushes(current, "projects", "2", read=STAFF))

    run(Seed, current, live=True)

    sent = [
        operation["resourceBody"] for request in filter(cosmos_write(), current.requests) for operation in request.json
    ]
    assert {row["isPublished"] for row in sent if row["projectId"] == "2"} == {False}


def test_a_rerun_finishes_a_cascade_that_a_kill_cut_short(current):
    world.eagle_unpublishes_project(current, "5")

    assert run_until_killed(Seed, current, cosmos_write("projects"), live=True)
    assert world.too_visible(current)
    run(Seed, current, live=True)

    assert world.too_visible(current) == []


@pytest.fixture
def republished(current):
    """A document that is stored at staff, chunks and all, and that Eagle serves as public."""
    id = world.extracted(current)[0]
    world.app_writes(current, "documents", id, read=STAFF, ownRead=STAFF)
    for chunk in world.chunks(current, id):
        current.cosmos.put("chunks", chunk | {"read": STAFF})
    return id


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_chunks_get_their_new_acl_and_stamp_although_a_push_rebuilds_the_row(current, republished, is_cut_off):
    type_id = world.another_type(current, republished)
    world.eagle_edits(current, "Document", republished, type=type_id)
    if is_cut_off:
        run_until_cut_off(Seed, current, cosmos_write("documents"), live=True)
        world.app_pushes(current, "documents", republished)
    else:
        current.faults.on(cosmos_write("documents"), after(lambda: world.app_pushes(current, "documents", republished)))

    assert run(Seed, current, live=True).result.status == "passed"
    chunks = world.chunks(current, republished)
    assert {(*row["read"], row["isPublished"], row["typeId"]) for row in chunks} == {(*PUBLIC, True, type_id)}
    assert world.document(current, republished)["parentFieldsPending"] is False


def test_chunks_get_their_new_acl_although_the_app_clears_the_flag(current, republished):
    lowered = {"parentFieldsPending": False, "parentFieldsPendingAt": None}
    clear = after(lambda: world.app_writes(current, "documents", republished, **lowered))
    current.faults.on(cosmos_write("documents"), clear)

    run(Seed, current, live=True)

    assert {tuple(row["read"]) for row in world.chunks(current, republished)} == {tuple(PUBLIC)}


def test_chunk_work_that_the_first_release_left_owed_is_finished(current, republished):
    world.app_writes(current, "documents", republished, read=PUBLIC, ownRead=["public"], chunksOwed=["read"])
    world.eagle_edits(current, "Document", republished, read=["public"])

    headline = run(Seed, current, live=True).result.headline
    assert headline == "Pending re-stamps finished: 1. Chunks given their document's level: 3."
    assert {tuple(row["read"]) for row in world.chunks(current, republished)} == {tuple(PUBLIC)}
    assert "chunksOwed" not in world.document(current, republished)


def test_a_flag_stays_up_over_a_wrong_chunk_that_is_stamped_in_the_future(current):
    id = world.extracted(current)[0]
    future = {"parentStampedAt": "2999-01-01T00:00:00.000Z"}
    current.cosmos.put_many("chunks", [chunk | future for chunk in world.chunks(current, id)])
    world.eagle_edits(current, "Document", id, type=world.another_type(current, id))

    seed = run(Seed, current, live=True)

    assert (seed.result.status, world.document(current, id)["parentFieldsPending"]) == ("passed", True)
    assert "stamped in the future: 1" in seed.result.warnings[0]


def test_chunks_end_with_the_level_that_staff_set_while_we_wrote_them(current, republished):
    hold = {"read": STAFF, "ownRead": STAFF, "levelHeldAt": EARLIER}
    meanwhile(current, lambda: world.app_writes(current, "documents", republished, **hold), "chunks")

    run(Seed, current, live=True)

    assert {tuple(row["read"]) for row in world.chunks(current, republished)} == {("staff",)}


def test_chunks_that_cant_take_their_new_acl_fail_the_run(current, republished):
    current.faults.on(cosmos_write("chunks"), answer(400), times=None)

    assert failed_gates(run(Seed, current, live=True)) == ["chunks_in_line"]


def test_a_changed_list_id_raises_the_flag_in_the_same_write_then_restamps_and_clears(current):
    id = world.extracted(current)[0]
    type_id = world.another_type(current, id)
    world.eagle_edits(current, "Document", id, type=type_id)

    run(Seed, current, live=True)

    first = writes(current)[0].json[0]["resourceBody"]
    assert (first["typeId"], first["parentFieldsPending"]) == (type_id, True)
    assert {row["typeId"] for row in world.chunks(current, id)} == {type_id}
    assert world.document(current, id).items() >= {"parentFieldsPending": False, "parentFieldsPendingAt": None}.items()


def test_a_failed_restamp_keeps_the_flag_up_prints_the_id_and_names_the_repair(current, capsys):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, type=world.another_type(current, id))
    current.faults.on(cosmos_write("chunks"), answer(500), times=None)

    seed = run(Seed, current, live=True)

    assert failed_gates(seed) == ["chunks_restamped"]
    assert seed.result.next_command == "demi-ops backfill --live --pending --env dev"
    assert world.document(current, id)["parentFieldsPending"] is True
    assert id in capsys.readouterr().out


@pytest.mark.large_corpus
def test_a_project_that_couldnt_be_narrowed_still_gets_no_public_document(current):
    current.eagle.put("Document", current.eagle.get("Document", world.extracted(current)[0]) | {"_id": "f" * 24})
    world.eagle_unpublishes_project(current, "1")
    current.faults.on(cosmos_write("projects"), answer(400), times=None)

    assert failed_gates(run(Seed, current, live=True)) == ["writes_landed"]
    assert [row["isPublished"] for row in world.documents(current, "1")] == [False] * 25


def track_pushes_a_name(sandbox, at):
    sources = world.project(sandbox, "1")["sources"]
    sources["track"]["name"] = "Pushed"
    world.app_writes(sandbox, "projects", "1", name="Pushed", sources=sources, trackPushedAt=at)


def test_an_export_never_takes_back_what_track_pushed(current):
    track_pushes_a_name(current, at=1_000)

    seed = run(Seed, current, live=True)

    assert writes(current) == []
    assert "Track's own push" in seed.result.warnings[0]


def test_tracks_api_gives_way_only_to_a_push_that_came_after_our_read(current):
    track_pushes_a_name(current, at=9e12)
    run(Seed, current, current.track_variables, live=True)
    assert world.project(current, "1")["name"] != "Pushed"

    world.eagle_edits(current, "Project", world.project(current, "1")["eagleId"], region="Elsewhere")
    meanwhile(current, lambda: track_pushes_a_name(current, at=1), "projects")
    run(Seed, current, current.track_variables, live=True)

    assert world.project(current, "1").items() >= {"name": "Pushed", "region": "Elsewhere"}.items()
