"""A restore shows nothing that was hidden since, and hides what it can't take back."""

from pathlib import Path

import pytest

from ops.jobs.backfill import Backfill
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.takedown import Takedown
from ops.jobs.verify import Verify
from ops.sandbox.faults import cosmos_write
from tests import world
from tests.app.demi import App
from tests.app.sources import PUBLISHED, UNPUBLISHED, Eagle, Push, Track
from tests.support import failed_gates, run, run_until_cut_off, table, writes
from tests.world import STAFF


@pytest.fixture
def id(current):
    return world.extracted(current)[0]


def seeded(sandbox, **parameters):
    job = run(Seed, sandbox, live=True, **parameters)
    assert job.result.status == "passed"
    return job.run.folder.path


def is_public_after_cascades(sandbox, id):
    was_public = any(row["isPublished"] for row in world.copies(sandbox, id))
    for project in sandbox.cosmos.rows("projects"):
        App(sandbox).cascade(project)
    return was_public or any(row["isPublished"] for row in world.copies(sandbox, id))


def test_a_created_document_that_was_extracted_since_is_hidden(current, id):
    new = "f" * 24
    current.eagle.put("Document", current.eagle.get("Document", id) | {"_id": new})
    folder = seeded(current)
    App(current).extract(world.document(current, new))

    job = run(Restore, current, run=folder, live=True)

    assert world.chunks(current, new)
    assert not is_public_after_cascades(current, new)
    assert "are hidden because they can't be undone: 1" in " ".join(job.result.warnings)


def test_a_published_document_that_has_moved_since_is_hidden(current):
    twin = world.eagle_only_project(current)["id"]
    id = world.documents(current, twin)[0]["id"]
    world.app_writes(current, "documents", id, read=STAFF, ownRead=STAFF)
    publication = seeded(current)
    world.track_gains_the_eagle_only_project(current)
    seeded(current)

    run(Restore, current, run=publication, live=True)

    assert not is_public_after_cascades(current, id)


@pytest.mark.large_corpus
def test_hiding_more_than_the_ceiling_needs_a_plan(empty):
    folder = seeded(empty)
    empty.cosmos.put_many("documents", [row | {"contentExtracted": True} for row in world.documents(empty)])
    empty.requests.clear()

    assert "needs_plan" in failed_gates(run(Restore, empty, run=folder, live=True))
    assert writes(empty) == []


@pytest.mark.parametrize("republish", [False, True])
def test_a_move_isnt_undone_from_under_a_later_takedown(current, id, republish):
    world.eagle_edits(current, "Document", id, project=world.project(current, "2")["eagleId"])
    move = seeded(current)
    world.staff_take_down(current, "2")

    job = run(Restore, current, run=move, live=True, republish=republish)

    assert not is_public_after_cascades(current, id)
    assert "staff have held, released or edited that" in table(job, "planned_left_alone")[0]["Why"]


def test_a_move_that_is_undone_from_under_a_project_that_eagle_hides_doesnt_publish(current, id):
    world.eagle_edits(current, "Document", id, project=world.project(current, "2")["eagleId"])
    move = seeded(current)
    world.eagle_unpublishes_project(current, "2")
    seeded(current)

    run(Restore, current, run=move, live=True)

    assert not is_public_after_cascades(current, id)


def test_a_deleted_document_doesnt_come_back_public_under_a_project_that_eagle_has_hidden_since(current, id):
    record = current.eagle.get("Document", id)
    current.eagle.delete("Document", id)
    delete = seeded(current, reconcile=True)
    current.eagle.put("Document", record)
    current.eagle.hides_documents_of_hidden_projects = False
    world.eagle_edits(current, "Project", record["project"], read=UNPUBLISHED)

    job = run(Restore, current, run=delete, live=True)

    assert world.copies(current, id)
    assert not is_public_after_cascades(current, id)
    assert [row["Id"] for row in table(job, "withheld")] == [id]


def test_an_own_acl_isnt_given_back_for_the_cascade_of_a_project_that_eagle_has_hidden_since(current, id):
    world.staff_take_down(current, "1")
    world.eagle_edits(current, "Document", id, read=UNPUBLISHED)
    narrowing = seeded(current)
    world.eagle_edits(current, "Document", id, read=PUBLISHED)
    world.staff_release(current, "1")
    current.eagle.hides_documents_of_hidden_projects = False
    world.eagle_unpublishes_project(current, "1")

    run(Restore, current, run=narrowing, live=True)

    assert not is_public_after_cascades(current, id)


def test_a_deleted_document_doesnt_come_back_public_under_the_twin_of_a_held_project(current):
    id = world.documents(current, world.eagle_only_project(current)["id"])[0]["id"]
    current.eagle.delete("Document", id)
    delete = seeded(current, reconcile=True)
    world.track_gains_the_eagle_only_project(current)
    seeded(current)
    world.staff_take_down(current, "900")

    job = run(Restore, current, run=delete, live=True, republish=True)

    assert world.copies(current, id)
    assert not is_public_after_cascades(current, id)
    assert "Staff hold another row of its project" in job.result.next_note


def test_a_run_that_hid_only_children_isnt_undone_under_a_project_that_eagle_has_hidden_since(current):
    children = [id for _, id, _ in world.add_children(current, "1")]
    public = world.project(current, "1")["read"]
    world.eagle_unpublishes_project(current, "1")
    world.app_writes(current, "projects", "1", read=STAFF, isPublished=False)  # and its cascade failed
    hiding = run(Verify, current, live=True, project="1", skip_eagle=True).run.folder.path
    world.app_writes(current, "projects", "1", read=public, isPublished=True)

    job = run(Restore, current, run=hiding, live=True)

    assert [id for id in children if world.public_sees(current, id)] == []
    assert "period" in [row["Id"] for row in table(job, "withheld")]


@pytest.mark.parametrize("dataset", ["CommentPeriod", "RecentActivity"])
def test_a_row_that_eagle_serves_again_stays_hidden_under_a_project_that_it_has_hidden_since(current, dataset):
    id = world.add_one_of_each(current)[dataset]["id"]
    world.eagle_edits(current, dataset, id, read=UNPUBLISHED)
    hiding = run(Verify, current, live=True, project="1").run.folder.path
    world.eagle_edits(current, dataset, id, read=PUBLISHED)
    current.eagle.hides_documents_of_hidden_projects = False
    world.eagle_unpublishes_project(current, "1")

    run(Restore, current, run=hiding, live=True)

    assert not world.public_sees(current, id)
    App(current).cascade(world.project(current, "1"))
    assert not world.public_sees(current, id)


@pytest.mark.parametrize("is_held", [True, False])
def test_a_child_isnt_raised_under_the_public_twin_of_a_held_project(current, is_held):
    twin = world.eagle_only_project(current)
    children = [id for _, id, _ in world.add_children(current, twin["id"])]
    world.eagle_edits(current, "Project", twin["eagleId"], read=UNPUBLISHED)
    hiding = seeded(current)
    world.eagle_edits(current, "Project", twin["eagleId"], read=PUBLISHED)
    world.app_writes(current, "projects", twin["id"], read=twin["read"], isPublished=True)  # and its cascade failed
    world.track_gains_the_eagle_only_project(current)
    App(current).sync_track(Track(current).records())
    if is_held:
        world.staff_take_down(current, "900")

    job = run(Restore, current, run=hiding, live=True, republish=True)

    assert [id for id in children if world.public_sees(current, id)] == ([] if is_held else children)
    assert ("Staff hold another row of its project" in job.result.next_note) == is_held


def test_a_restore_that_raises_one_level_of_an_inspection_asks_to_be_run_again(current):
    children = [id for _, id, _ in world.add_children(current, "1")]
    public = world.project(current, "1")["read"]
    world.app_writes(current, "projects", "1", read=STAFF, isPublished=False)  # and its cascade failed
    hiding = run(Verify, current, live=True, project="1", skip_eagle=True).run.folder.path
    world.app_writes(current, "projects", "1", read=public, isPublished=True)

    notes = [run(Restore, current, run=hiding, live=True).result.next_note for _ in range(3)]

    assert ["Run this again" in note for note in notes] == [True, True, False]
    assert all(world.public_sees(current, id) for id in children)


def test_a_project_that_staff_have_released_doesnt_go_back_under_its_held_twin(current):
    twin = world.eagle_only_project(current)
    id = world.documents(current, twin["id"])[0]["id"]
    world.staff_take_down(current, twin["id"])
    world.track_gains(current, {"track_project_id": 900, "name": twin["name"], "epic_guid": ""})
    seeded(current)
    Track(current).edit(900, epic_guid=twin["eagleId"])
    link = seeded(current)
    world.staff_release(current, "900")

    job = run(Restore, current, run=link, live=True, republish=True)

    assert world.document(current, id)["projectId"] == "900"
    assert "have held, released or edited project 900" in str(table(job, "planned_left_alone"))


def test_a_document_that_a_move_published_is_hidden_if_it_cant_go_back(current):
    twin = world.track_gains_the_eagle_only_project(current)
    id = world.documents(current, twin)[0]["id"]
    world.staff_take_down(current, twin)
    App(current).sync_track(Track(current).records())
    world.staff_release(current, "900")
    move = seeded(current)
    assert world.public_sees(current, id)

    run(Restore, current, run=move, live=True)

    assert not is_public_after_cascades(current, id)


def test_a_move_that_called_off_a_delete_is_undone_with_its_text_still_claimed(current, id):
    record = current.eagle.get("Document", id)
    current.eagle.delete("Document", id)
    run_until_cut_off(Seed, current, cosmos_write("documents"), live=True, reconcile=True)
    current.eagle.put("Document", record | {"project": world.project(current, "2")["eagleId"]})

    run(Restore, current, run=seeded(current), live=True, republish=True)

    assert world.document(current, id).items() >= {"projectId": "1", "contentExtracted": True}.items()


def test_undoing_a_takedown_doesnt_call_off_another_runs_delete(current, id):
    current.eagle.delete("Document", id)
    run_until_cut_off(Seed, current, cosmos_write("chunks"), live=True, reconcile=True)
    takedown = run(Takedown, current, ids="1", level="team", reason="A breach.", live=True).run.folder.path

    run(Restore, current, run=takedown, live=True, republish=True)

    assert world.public_sees(current, "1")
    assert world.document(current, id).get("isDeleted")


def test_an_undone_mark_doesnt_leave_a_denied_document_for_the_cascade_to_publish(current, id):
    world.eagle_edits(current, "Document", id, read=UNPUBLISHED)
    cut_off = run_until_cut_off(Seed, current, cosmos_write("documents"), live=True, reconcile=True)

    run(Restore, current, run=cut_off.run.folder.path, live=True)

    assert not is_public_after_cascades(current, id)


def test_what_is_excluded_from_a_republished_project_isnt_published_by_its_cascade(current, id):
    world.add_children(current, "1")
    world.app_writes(current, "commentPeriods", "period", sources={"eagle": {"read": world.PUBLIC}})
    world.eagle_unpublishes_project(current, "1")
    plan = run(Restore, current, run=seeded(current), republish=True).run.folder.path

    run(Restore, current, plan=plan, exclude=f"{id},period", live=True)

    assert world.project(current, "1")["isPublished"]
    assert not is_public_after_cascades(current, id)
    assert current.cosmos.get("commentPeriods", "period", "1")["read"] == STAFF


def test_the_index_rows_of_a_document_without_a_row_come_back_at_staff(current, id):
    world.app_deletes(current, id, "1")
    purge = run(Backfill, current, live=True).run.folder.path

    run(Restore, current, run=purge, live=True)

    assert {tuple(row["read"]) for row in world.index_rows(current, id) if "content" in row} == {("staff",)}


def test_a_first_link_stays_once_staff_have_taken_the_track_row_down(current):
    twin = world.eagle_only_project(current)
    document = next(row["id"] for row in world.documents(current, twin["id"]) if row["isPublished"])
    Track(current).add({"track_project_id": 359, "name": "Linked later", "epic_guid": ""})
    seeded(current)
    Track(current).edit(359, epic_guid=twin["eagleId"])
    folder = seeded(current)
    world.staff_take_down(current, "359")

    run(Restore, current, run=folder, live=True)
    Eagle(current, App(current)).edit("Project", twin["eagleId"], Push.STAMPED, description="Edited")
    Eagle(current, App(current)).edit("Document", document, Push.STAMPED, description="Edited")

    assert world.project(current, "359")["eagleId"] == twin["eagleId"]
    assert not is_public_after_cascades(current, document)


@pytest.mark.parametrize("was_stored", [True, False])
def test_undoing_a_publication_hides_the_track_row_that_took_the_project_over(current, was_stored):
    twin = world.eagle_only_project(current)
    eagle_id = twin["eagleId"] if was_stored else "a" * 24
    if was_stored:
        world.eagle_unpublishes_project(current, twin["id"])
        seeded(current)
        world.eagle_edits(current, "Project", eagle_id, read=PUBLISHED)
    else:
        current.eagle.put("Project", current.eagle.get("Project", twin["eagleId"]) | {"_id": eagle_id})
    folder = seeded(current)
    Track(current).add({"track_project_id": 900, "name": "Linked later", "epic_guid": eagle_id})
    seeded(current)

    run(Restore, current, run=folder, live=True)

    assert not world.project(current, "900")["isPublished"]
    assert not any(row["isPublished"] for row in world.documents(current, "900"))


def test_a_restore_spares_what_the_undone_runs_keep_file_named(current, id):
    current.eagle.delete("Document", id)
    Path("keep.ids").write_text(id)
    world.eagle_unpublishes_project(current, "1")
    folder = seeded(current, keep_ids="keep.ids")
    world.eagle_edits(current, "Project", world.project(current, "1")["eagleId"], read=PUBLISHED)

    run(Restore, current, run=folder, live=True)

    assert is_public_after_cascades(current, id)


def test_a_track_row_that_comes_back_takes_the_hold_that_its_twin_has_gained(current):
    twin = world.track_gains_the_eagle_only_project(current)
    undoing = run(Restore, current, run=seeded(current), live=True).run.folder.path
    world.staff_take_down(current, twin)

    run(Restore, current, run=undoing, live=True)

    assert world.project(current, "900")["levelHeldAt"] == world.project(current, twin)["levelHeldAt"]


def test_a_document_that_is_undone_without_its_project_stays_hidden_at_the_next_cascade(current, id):
    world.eagle_unpublishes_project(current, "1")
    seeded(current)
    world.eagle_edits(current, "Project", world.project(current, "1")["eagleId"], read=PUBLISHED)

    run(Restore, current, run=seeded(current), ids=id, live=True)

    assert not is_public_after_cascades(current, id)


def hidden_for_its_notifications_sake(sandbox):
    notification = world.notification_with_a_document(sandbox)
    world.add_children(sandbox, notification)
    world.eagle_edits(sandbox, "ProjectNotification", notification, read=UNPUBLISHED)
    return world.documents(sandbox, notification)[0]["id"]


def test_a_document_that_stays_hidden_under_its_notification_is_reported(current):
    id = hidden_for_its_notifications_sake(current)

    job = run(Restore, current, run=seeded(current), ids=id, live=True)

    assert [row["Id"] for row in table(job, "withheld")] == [id]
    assert "Nothing more" not in job.result.next_note


def test_a_child_that_a_reviewed_restore_leaves_hidden_is_reported(current):
    hidden_for_its_notifications_sake(current)
    plan = run(Restore, current, run=seeded(current)).run.folder.path

    job = run(Restore, current, plan=plan, live=True)

    assert "period" in [row["Id"] for name in ("withheld", "deferred") for row in table(job, name)]


def test_a_document_that_a_restore_hides_again_with_its_notification_is_reported(current):
    notification = world.notification_with_a_document(current)
    id = world.documents(current, notification)[0]["id"]
    world.eagle_edits(current, "Document", id, read=UNPUBLISHED)
    folder = seeded(current)
    world.eagle(current).edit("Document", id, Push.STAMPED, read=PUBLISHED)
    world.eagle_edits(current, "ProjectNotification", notification, read=UNPUBLISHED)

    job = run(Restore, current, run=folder, live=True)

    assert [row["Id"] for row in table(job, "withheld")] == [id]
    assert "Nothing more" not in job.result.next_note


def test_a_child_that_a_restore_hides_again_with_its_notification_is_reported(current):
    id = hidden_for_its_notifications_sake(current)
    folder = seeded(current)
    run(Restore, current, run=folder, live=True, republish=True)

    job = run(Restore, current, run=folder, live=True, exclude=id)

    assert not world.public_sees(current, "period")
    assert "period" in [row["Id"] for row in table(job, "withheld")]


@pytest.mark.parametrize("work", ["edit_project", "turn_dials"])
def test_a_first_link_stays_once_staff_have_edited_the_track_row(current, work):
    twin = world.eagle_only_project(current)
    Track(current).add({"track_project_id": 900, "name": "Linked later", "epic_guid": ""})
    seeded(current)
    Track(current).edit(900, epic_guid=twin["eagleId"])
    folder = seeded(current)
    getattr(App(current), work)(world.project(current, "900"), description=2 if work == "turn_dials" else "Ours.")

    assert run(Restore, current, run=folder, live=True).result.status == "passed"

    assert world.project(current, "900")["eagleId"] == twin["eagleId"]
    assert world.documents(current, twin["id"]) == []


def test_a_track_row_that_comes_back_takes_the_edits_that_its_twin_has_had_since(current):
    twin = world.track_gains_the_eagle_only_project(current)
    undone = run(Restore, current, run=seeded(current), live=True, republish=True).run.folder.path
    App(current).edit_project(world.project(current, twin), description="Ours.")

    run(Restore, current, run=undone, live=True)

    assert world.project(current, "900")["description"] == "Ours."
