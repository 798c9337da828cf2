import pytest

from ops.jobs.backfill import Backfill
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.model.changes import PENDING_PAIR
from ops.runs.folder import runs_in, runs_root
from ops.sandbox import Corpus
from ops.sandbox.faults import answer, any_write, before, cosmos_write
from tests import world
from tests.support import (
    applying,
    contents,
    failed_gates,
    report,
    run,
    run_until_cut_off,
    run_until_killed,
    table,
    writes,
)
from tests.world import PUBLIC, STAFF

FLAGS = ("parentFieldsPending", "parentFieldsPendingAt", "parentStampedAt", "cascadePendingAt", "itemHash")


def seeded(sandbox, **parameters):
    seed = run(Seed, sandbox, live=True, reconcile=True, **parameters)
    assert seed.result.status == "passed"
    sandbox.requests.clear()
    return seed.run.folder.path


def restore(sandbox, folder, env=None, **parameters):
    return run(Restore, sandbox, env, run=folder, **{"live": True} | parameters)


def newest_run():
    return runs_in(runs_root())[0][0].path


@pytest.fixture
def gone(current):
    id = world.extracted(current)[0]
    current.eagle.delete("Document", id)
    return id


@pytest.fixture
def one_of_each(current, gone):
    """Upstream changes that make the next seed create, update, re-stamp, move, narrow and delete."""
    retyped, moved = world.extracted(current)[1:3]
    world.eagle_edits(current, "Document", retyped, type=world.another_type(current, retyped))
    world.eagle_edits(current, "Document", moved, project=world.project(current, "2")["eagleId"])
    current.eagle.put("Document", current.eagle.get("Document", moved) | {"_id": "f" * 24})
    world.eagle_unpublishes_project(current, "6")
    world.track_gains(current, {"track_project_id": 77, "name": "New"})
    return contents(current, ignoring=FLAGS)


def test_restore_is_dry_by_default_and_names_the_live_command(current, gone):
    chunks = len(world.chunks(current, gone))
    folder = seeded(current)

    job = run(Restore, current, run=folder, republish=True)

    assert (job.result.counters["documents"]["created"], job.result.counters["chunks"]["restored"]) == (1, chunks)
    assert job.result.next_command == applying(job)
    assert "New rows that are public: 1" in report(job)
    assert writes(current) == []


def test_a_deleted_document_comes_back_exactly_and_the_indexer_picks_it_up(current, gone):
    earlier, indexed = contents(current), len(world.index_rows(current, gone))

    restore(current, seeded(current), republish=True)
    current.search.run_indexers()

    assert contents(current) == earlier
    assert len(world.index_rows(current, gone)) == indexed


def test_every_kind_of_change_is_undone_and_a_second_restore_writes_nothing(current, one_of_each):
    folder = seeded(current)

    assert restore(current, folder, republish=True).result.status == "passed"
    assert contents(current, ignoring=FLAGS) == one_of_each
    current.requests.clear()
    assert restore(current, folder, republish=True).result.warnings == writes(current) == []


@pytest.mark.parametrize("step", [1, 4, 6, 9, 13])
def test_a_seed_that_was_killed_midway_is_undone(current, one_of_each, step):
    assert run_until_killed(Seed, current, any_write(), skip=step, live=True, reconcile=True)

    job = restore(current, newest_run(), republish=True)

    assert job.result.status == "passed"
    assert contents(current, ignoring=FLAGS) == one_of_each


@pytest.mark.parametrize("step", [0, 2, 5, 8])
def test_a_restore_that_was_killed_midway_is_finished_by_a_rerun(current, one_of_each, step):
    folder = seeded(current)
    assert run_until_killed(Restore, current, any_write(), skip=step, run=folder, live=True, republish=True)

    assert restore(current, folder, republish=True).result.status == "passed"
    assert contents(current, ignoring=FLAGS) == one_of_each


def test_a_delete_killed_after_its_chunks_is_undone_from_the_journal_alone(current, gone, tmp_path):
    earlier = contents(current, ignoring=PENDING_PAIR)
    assert run_until_killed(Seed, current, cosmos_write("chunks"), live=True, reconcile=True)

    restore(current, newest_run(), {"XDG_STATE_HOME": tmp_path / "another user"}, republish=True)

    assert contents(current, ignoring=PENDING_PAIR) == earlier


def test_what_eagle_doesnt_serve_comes_back_at_staff_until_it_is_republished(current, gone):
    folder = seeded(current)

    job = restore(current, folder)
    row = world.document(current, gone)
    assert row["read"] == row["ownRead"] == STAFF
    assert [row["Id"] for row in table(job, "withheld")] == [gone]

    current.requests.clear()
    restore(current, folder)
    assert writes(current) == []

    restore(current, folder, republish=True)
    assert {tuple(row["read"]) for row in (world.document(current, gone), *world.chunks(current, gone))} == {
        tuple(PUBLIC)
    }


def test_what_eagle_serves_again_comes_back_public(current):
    record = current.eagle.get("Document", world.extracted(current)[0])
    current.eagle.delete("Document", record["_id"])
    folder = seeded(current)
    current.eagle.put("Document", record)

    restore(current, folder)

    assert world.document(current, record["_id"])["isPublished"]


def test_undoing_a_narrowing_doesnt_republish_a_project_that_eagle_hides(current):
    world.eagle_unpublishes_project(current, "5")

    restore(current, seeded(current))

    assert world.project(current, "5")["read"] == STAFF
    assert world.too_visible(current) == []


def test_a_restored_row_is_capped_at_its_current_parent_even_when_republished(current, gone):
    folder = seeded(current)
    world.app_writes(current, "projects", "1", read=STAFF)

    restore(current, folder, republish=True)

    assert world.document(current, gone)["read"] == STAFF


def test_undoing_a_widening_caps_the_documents_added_since(current):
    world.app_writes(current, "projects", "5", read=STAFF)
    folder = seeded(current)
    current.cosmos.put("documents", world.documents(current, "5")[0] | {"id": "later"})

    assert "later" in {row["Id"] for row in table(run(Restore, current, run=folder), "planned_narrowed")}
    restore(current, folder)

    assert world.too_visible(current) == []


@pytest.mark.parametrize("is_racing", [False, True], ids=["stored", "racing"])
def test_each_field_that_still_holds_what_the_run_wrote_goes_back_and_the_others_are_listed(current, is_racing):
    id = world.extracted(current)[0]
    name = world.document(current, id)["displayName"]
    world.eagle_edits(current, "Document", id, displayName="Renamed", description="Ours")
    folder = seeded(current)

    def write():
        world.app_writes(current, "documents", id, description="Theirs")

    current.faults.on(any_write(), before(write)) if is_racing else write()
    job = restore(current, folder)

    assert world.document(current, id).items() >= {"displayName": name, "description": "Theirs"}.items()
    assert job.result.counters["documents"].items() >= {"leftAlone": 1, "updated": 1}.items()
    assert "Not restored, because it changed after that run: description" in report(job)


def test_what_the_app_wrote_between_the_seeds_read_and_write_is_what_comes_back(current):
    id = world.extracted(current)[0]
    name = world.document(current, id)["displayName"]
    world.eagle_edits(current, "Document", id, displayName="Renamed")
    current.faults.on(any_write(), before(lambda: world.app_writes(current, "documents", id, pdfTitle="Found")))

    restore(current, seeded(current))

    assert world.document(current, id).items() >= {"displayName": name, "pdfTitle": "Found"}.items()


@pytest.mark.large_corpus
def test_undoing_creates_obeys_the_ceiling_and_needs_search(empty):
    folder = seeded(empty)

    assert failed_gates(restore(empty, folder)) == ["surplus_documents"]
    assert failed_gates(restore(empty, folder, {"SEARCH_ENDPOINT": None}, max_surplus=119)) == ["search_configured"]
    assert writes(empty) == []


def test_a_created_project_stays_while_it_has_a_document_that_stays(empty):
    folder = run(Seed, empty, live=True, limit_documents=3).run.folder.path
    kept = world.app_writes(empty, "documents", world.documents(empty)[0]["id"], contentExtracted=True)

    assert restore(empty, folder).result.status == "passed"
    assert [row["id"] for rows in contents(empty).values() for row in rows] in (
        [kept["projectId"], kept["id"]],
        [kept["id"], kept["projectId"]],
    )


def test_a_row_whose_chunks_cant_come_back_claims_no_text(current, gone):
    folder = seeded(current)
    current.faults.on(cosmos_write("chunks"), answer(400), times=None)

    assert failed_gates(restore(current, folder)) == ["writes_landed"]
    assert world.document(current, gone)["contentExtracted"] is False


def test_only_a_live_run_on_this_target_can_be_undone(current, empty, gone):
    assert "run is required" in run(Restore, current).result.message
    assert "is a dry seed run" in restore(current, run(Seed, current).run.folder.path).result.message
    assert "this run is aimed at" in restore(empty, seeded(current)).result.message


def test_a_moved_document_that_was_deleted_since_stays_deleted(current):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, project=world.project(current, "2")["eagleId"])
    folder = seeded(current)
    world.app_deletes(current, id, "2")

    assert "It was deleted since" in report(restore(current, folder))
    assert writes(current) == []


def test_a_document_that_comes_back_under_a_sealed_project_isnt_named(current, gone):
    name, folder = world.document(current, gone)["displayName"], seeded(current)
    world.app_writes(current, "projects", "1", read=["compliance"], sealedAt=world.EARLIER)

    assert name not in report(run(Restore, current, run=folder))


@pytest.mark.parametrize("container", ["projects", "boundaries"])
def test_undoing_created_projects_or_boundaries_obeys_the_ceiling_too(open_sandbox, container):
    sandbox = open_sandbox("empty", Corpus(documents=60, projects=100))
    folder = run(Seed, sandbox, live=True, only=container).run.folder.path
    sandbox.requests.clear()

    assert failed_gates(restore(sandbox, folder)) == [f"surplus_{container}"]
    assert writes(sandbox) == []


@pytest.mark.parametrize("also_moves", [False, True])
def test_a_publication_is_undone_although_the_app_has_touched_another_field(current, also_moves):
    id = world.extracted(current)[0]
    world.app_writes(current, "documents", id, read=STAFF, ownRead=STAFF)
    if also_moves:
        world.eagle_edits(current, "Document", id, project=world.project(current, "2")["eagleId"])
    folder = seeded(current)
    world.app_writes(current, "documents", id, pdfTitle="Found", updatedAt=world.EARLIER)

    restore(current, folder)

    expected = {"read": STAFF, "ownRead": STAFF, "projectId": "1", "pdfTitle": "Found"}
    assert world.document(current, id).items() >= expected.items()


def test_a_narrowing_isnt_undone_past_a_later_takedown_even_when_republished(current):
    world.eagle_unpublishes_project(current, "5")
    folder = seeded(current)
    world.staff_take_down(current, "5")

    restore(current, folder, republish=True)

    assert world.project(current, "5")["read"] == STAFF
    assert world.too_visible(current) == []


def test_a_document_that_a_push_recreated_gets_its_text_back(current, gone):
    row, chunks = world.document(current, gone), len(world.chunks(current, gone))
    folder = seeded(current)
    blank = {"contentExtracted": False, "contentExtractedAt": None, "contentPageCount": 0, "updatedAt": world.EARLIER}
    current.cosmos.put("documents", row | blank | {"description": "Pushed"})

    restore(current, folder)

    assert world.document(current, gone).items() >= {"contentExtracted": True, "description": "Pushed"}.items()
    assert len(world.chunks(current, gone)) == chunks


def test_a_run_that_was_cut_off_and_its_rerun_are_both_undone(current):
    world.add_children(current, "1")
    earlier = contents(current, ignoring=(*FLAGS, "updatedAt"))
    world.eagle_unpublishes_project(current, "1")
    first = run_until_cut_off(Seed, current, cosmos_write("projects"), live=True).run.folder.path

    for folder in (seeded(current), first):
        restore(current, folder, republish=True)

    assert contents(current, ignoring=(*FLAGS, "updatedAt")) == earlier


def test_a_document_that_came_back_under_a_hidden_project_opens_with_it(current, gone):
    world.eagle_unpublishes_project(current, "1")
    current.faults.on(cosmos_write("documents", containing='"operationType":"Delete"'), answer(403), times=None)
    first = run(Seed, current, live=True, reconcile=True).run.folder.path
    current.faults.clear()
    second = seeded(current)
    assert world.copies(current, gone) == []

    restore(current, second, republish=True)
    assert world.document(current, gone)["read"] == STAFF
    restore(current, first, republish=True)

    assert world.document(current, gone)["read"] == PUBLIC


def test_a_restore_can_be_undone(current, one_of_each):
    folder = seeded(current)
    seeded_rows = contents(current, ignoring=FLAGS)

    restore(current, restore(current, folder, republish=True).run.folder.path, republish=True)

    assert contents(current, ignoring=FLAGS) == seeded_rows


def test_a_reviewed_restore_takes_its_run_from_the_plan(current, one_of_each):
    dry = run(Restore, current, run=seeded(current), republish=True)

    assert run(Restore, current, live=True, plan=dry.run.folder.path).result.status == "passed"
    assert contents(current, ignoring=FLAGS) == one_of_each


def test_purged_index_rows_come_back_no_wider_than_their_documents_hold(current):
    lost, held = world.extracted(current)[:2]
    indexed = world.index_rows(current, lost)
    for id in (lost, held):
        world.app_purges_text(current, id)
    purge = run(Backfill, current, live=True).run.folder.path
    world.app_writes(current, "documents", held, read=STAFF, levelHeldAt=world.EARLIER)

    assert "Index rows to put back" in run(Restore, current, run=purge).result.headline
    restore(current, purge)

    assert world.index_rows(current, lost) == indexed
    assert {tuple(row["read"]) for row in world.index_rows(current, held)} == {("staff",)}
    assert run(Restore, current, run=purge).result.headline == "Nothing would change."


@pytest.mark.parametrize("read", [STAFF, []])
def test_a_purged_index_row_comes_back_no_wider_than_a_chunk_that_is_back(current, read):
    id = next(id for id in world.extracted(current) if world.document(current, id)["isPublished"])
    chunks = world.chunks(current, id)
    world.app_purges_text(current, id)
    purge = run(Backfill, current, live=True).run.folder.path
    current.cosmos.put_many("chunks", [chunk | {"read": read} for chunk in chunks])

    restore(current, purge)

    rows = [row for row in world.index_rows(current, id) if "chunkId" in row]
    assert ["public" in row["read"] for row in rows] == [False] * len(chunks)
