import json
import shutil
import sqlite3

import pytest

from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.seed import Seed
from ops.sandbox.faults import before, cosmos_write
from tests import world
from tests.app.demi import App
from tests.app.sources import PUBLISHED, UNPUBLISHED, Eagle, Push
from tests.support import report, run, run_until_cut_off, run_until_killed, table, writes
from tests.world import PUBLIC, STAFF


def apply(sandbox, review, **parameters):
    return run(Seed, sandbox, live=True, plan=review.run.folder.path, **parameters)


def test_a_plan_is_applied_whole_and_its_report_sets_it_against_what_landed(aged):
    review = run(Seed, aged)

    seed = apply(aged, review)

    assert seed.result.counters == review.result.counters
    assert run(Seed, aged).result.headline == "Nothing would change."
    assert "Reviewed" in report(seed)
    assert "differs</td>" not in report(seed)


def test_a_plan_that_was_cut_short_can_be_applied_again(aged):
    review = run(Seed, aged)
    assert run_until_killed(Seed, aged, cosmos_write("documents"), skip=2, live=True, plan=review.run.folder.path)

    assert table(apply(aged, review), "deferred") == []
    assert run(Seed, aged).result.headline == "Nothing would change."


def test_a_document_deleted_upstream_after_the_review_is_deferred(current):
    reviewed, later = world.extracted(current)[:2]
    current.eagle.delete("Document", reviewed)
    review = run(ReconcileReview, current)
    current.eagle.delete("Document", later)

    seed = apply(current, review)

    assert seed.result.status == "passed"
    assert (len(world.copies(current, reviewed)), len(world.copies(current, later))) == (0, 1)
    assert [(row["Id"], row["Change"]) for row in table(seed, "deferred")] == [(later, "would be deleted")]
    assert seed.result.next_command == "demi-ops seed --only projects,documents --reconcile --env dev"


def test_a_reviewed_delete_that_is_no_longer_right_isnt_made(current):
    record = current.eagle.get("Document", world.extracted(current)[0])
    current.eagle.delete("Document", record["_id"])
    review = run(ReconcileReview, current)
    current.eagle.put("Document", record)

    apply(current, review)

    assert writes(current) == []


def test_a_row_waits_whole_if_part_of_its_change_wasnt_reviewed(current):
    id = world.extracted(current)[0]
    stored = world.document(current, id)
    world.eagle_edits(current, "Document", id, description="Reviewed", displayName="Reviewed")
    review = run(Seed, current)
    world.eagle_edits(current, "Document", id, displayName="Changed again", region="Never reviewed")

    seed = apply(current, review)

    assert world.document(current, id) == stored
    assert "Changed again" in table(seed, "deferred")[0]["Change"]


def test_a_narrowing_is_never_deferred(current):
    review = run(Seed, current)
    world.eagle_unpublishes_project(current, "5")

    apply(current, review)

    assert world.project(current, "5")["read"] == STAFF
    assert {(*row["read"], "public" in row["ownRead"]) for row in world.documents(current, "5")} == {("staff", True)}


def test_the_documents_of_a_project_whose_creation_is_deferred_wait_for_it(empty):
    review = run(Seed, empty)
    world.eagle_edits(empty, "Project", next(empty.eagle.rows("Project"))["_id"], region="Changed since")
    world.track_gains(empty, {"track_project_id": 77, "name": "Later"})

    seed = apply(empty, review)

    assert {row["Id"] for row in table(seed, "deferred") if row["Kind"] == "project"} == {"1", "77"}
    assert world.documents(empty, "1") == []


def test_a_deferred_widening_of_a_project_keeps_its_documents_down(current):
    world.eagle_unpublishes_project(current, "5")
    run(Seed, current, live=True)
    review = run(Seed, current)
    world.eagle_edits(current, "Project", world.project(current, "5")["eagleId"], read=PUBLIC)

    seed = apply(current, review)

    assert seed.result.counters["projects"]["deferred"] == 1
    assert world.project(current, "5")["read"] == STAFF
    assert world.too_visible(current) == []


def test_a_deferred_move_still_narrows_the_document_to_its_new_parent(current):
    review = run(Seed, current)
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, project=world.project(current, "9")["eagleId"])

    seed = apply(current, review)

    assert world.document(current, id).items() >= {"projectId": "1", "read": STAFF}.items()
    assert "would be moved" in table(seed, "deferred")[0]["Change"]


@pytest.mark.large_corpus
def test_a_deferred_delete_under_a_narrowed_project_is_capped(current):
    review = run(ReconcileReview, current)
    current.eagle.delete("Document", world.extracted(current, "5")[0])
    world.eagle_unpublishes_project(current, "5")

    apply(current, review)

    assert len(world.documents(current, "5")) == 13
    assert world.too_visible(current) == []


def test_a_plan_supplies_the_parameters_and_refuses_one_that_contradicts_it(empty):
    review = run(Seed, empty, only="projects")

    assert "review again" in apply(empty, review, only="projects,documents").result.message
    assert apply(empty, review, max_surplus=99).result.status == "refused"
    assert writes(empty) == []
    assert list(apply(empty, review, pages_in_flight=2, only="projects").result.counters) == ["projects"]


def test_a_plan_from_another_target_is_refused(empty, current):
    assert "this run is aimed at" in apply(current, run(Seed, empty)).result.message


def test_a_run_that_has_no_plan_is_refused(empty, tmp_path):
    uncompared, live = run(Seed, empty, {"COSMOS_ENDPOINT": None}), run(Seed, empty, live=True, only="projects")
    world.track_gains(empty, {"track_project_id": 8_000_000, "name": "Invented"})

    assert "didn't pass" in apply(empty, run(Seed, empty)).result.message
    assert "compared nothing" in apply(empty, uncompared).result.message
    assert "is a live seed run" in apply(empty, live).result.message
    assert "isn't a run folder" in run(Seed, empty, live=True, plan=tmp_path).result.message


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:40_000]), "damaged or cut short"),
        (lambda path: sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close(), "a newer demi-ops"),
    ],
)
def test_a_plan_file_that_cant_be_trusted_is_refused(empty, damage, cause):
    review = run(Seed, empty)
    damage(review.run.folder.path / "plan.sqlite")

    assert cause in apply(empty, review).result.message
    assert writes(empty) == []


def test_a_reviewed_delete_of_a_row_that_staff_edited_since_is_deferred(current):
    current.eagle.delete("Document", id := world.extracted(current)[0])
    review = run(ReconcileReview, current)
    world.app_writes(current, "documents", id, displayName="Staff kept this")

    assert apply(current, review).result.counters["documents"]["deferred"] == 1
    assert world.document(current, id).items() >= {"displayName": "Staff kept this", "read": STAFF}.items()


def test_a_deferred_change_counts_once_though_its_row_met_a_conflict(current):
    world.eagle_edits(current, "Document", id := world.extracted(current)[0], displayName="Reviewed")
    review = run(Seed, current)
    world.eagle_edits(current, "Document", id, description="Not reviewed")
    world.app_writes(current, "projects", "1", read=STAFF, levelHeldAt=world.EARLIER)
    write = before(lambda: world.app_writes(current, "documents", id, pdfTitle="Found"))
    current.faults.on(cosmos_write("documents"), write)

    assert apply(current, review).result.counters["documents"]["deferred"] == 1
    assert world.document(current, id).items() >= {"read": STAFF, "pdfTitle": "Found"}.items()


@pytest.mark.large_corpus
def test_a_hold_put_on_a_twin_after_the_review_isnt_lost_when_its_track_row_takes_it_over(current):
    twin = world.eagle_only_project(current)
    world.track_gains(current, {"track_project_id": 900, "name": "Soon", "epic_guid": ""})
    run(Seed, current, live=True)
    *others, last = json.loads(world.track_file(current).read_bytes())
    world.track_file(current).write_text(json.dumps([*others, last | {"epic_guid": twin["eagleId"]}]))
    review = run(Seed, current)
    world.staff_take_down(current, twin["id"])

    apply(current, review)
    run(Seed, current, live=True)

    assert world.project(current, "900")["read"] == STAFF
    assert [row["isPublished"] for row in world.documents(current, "900")] == [False] * 4


def test_a_plan_that_isnt_the_one_that_its_report_showed_is_refused(current):
    review = run(Seed, current)
    world.eagle_edits(current, "Document", world.extracted(current)[0], description="Never reviewed")
    other = run(Seed, current)
    shutil.copy(other.run.folder.path / "plan.sqlite", review.run.folder.path)

    assert "It isn't the plan that was reviewed" in apply(current, review).result.message
    assert "Check which was approved" in apply(current, other, digest=review.result.details["digest"]).result.message
    assert writes(current) == []
    assert apply(current, other, digest=other.result.details["digest"].upper()).result.status == "passed"


def test_a_dry_run_with_nothing_to_do_offers_no_live_run(current):
    assert run(Seed, current).result.next_command is None


@pytest.mark.parametrize(("container", "dataset"), [("documents", "Document"), ("projects", "Project")])
def test_a_reviewed_publication_waits_when_its_description_is_corrected_again(current, container, dataset):
    row = world.eagle_only_project(current) if container == "projects" else world.documents(current, "1")[0]
    eagle = Eagle(current, App(current))
    eagle.edit(dataset, row["eagleId"], Push.STAMPED, read=UNPUBLISHED, description="Draft: names the complainant")
    eagle.edit(dataset, row["eagleId"], Push.LOST, read=PUBLISHED, description="Cleared")
    review = run(Seed, current)
    eagle.edit(dataset, row["eagleId"], Push.LOST, description="Cleared.")

    apply(current, review)

    assert App(current).find(container, id=row["id"], isPublished=True) == []


def test_a_reviewed_delete_that_eagle_calls_off_leaves_the_row_whole(current):
    id = world.extracted(current)[0]
    record, whole = current.eagle.get("Document", id), world.traces(current, id)
    current.eagle.delete("Document", id)
    review = run(ReconcileReview, current)
    run_until_cut_off(Seed, current, cosmos_write("documents"), live=True, plan=review.run.folder.path)
    current.eagle.put("Document", record)

    apply(current, review)

    assert world.document(current, id).items() >= {"isPublished": True, "contentExtracted": True}.items()
    assert world.traces(current, id) == whole
