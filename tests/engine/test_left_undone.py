"""A run says that nothing more is needed only when it left nothing undone."""

from pathlib import Path

import pytest

from ops.jobs.list_ids import ListIds
from ops.jobs.patch import Patch
from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.sandbox.faults import answer, search_write
from tests import world
from tests.app.sources import PUBLISHED, UNPUBLISHED
from tests.support import run
from tests.world import STAFF


@pytest.fixture
def id(current):
    return world.extracted(current)[0]


@pytest.mark.parametrize(("job_type", "command"), [(Seed, "seed"), (ListIds, "list-ids")])
def test_a_plan_whose_rows_were_all_deferred_gives_their_count_and_the_next_dry_run(current, id, job_type, command):
    world.eagle_edits(current, "Document", id, type=world.another_type(current, id))
    plan = run(job_type, current, project="1").run.folder.path
    world.eagle_edits(current, "Document", id, milestone=None)

    result = run(job_type, current, live=True, plan=plan).result

    assert result.next_note == "Changes that wait for a reviewed plan: 1. To review what is left:"
    assert result.next_command == f"demi-ops {command} --project 1 --env dev"


def test_a_patchs_next_dry_run_names_the_rule_of_its_plan(current, id):
    Path("rule.py").write_text("container = 'documents'\ndef change(row):\n    return {'region': row['description']}\n")
    plan = run(Patch, current, rule="rule.py", ids=id).run.folder.path
    world.app_writes(current, "documents", id, description="Edited since")

    result = run(Patch, current, live=True, plan=plan).result

    assert result.next_command == f"demi-ops patch {Path('rule.py').absolute()} --ids {id} --env dev"


def test_a_review_that_spared_its_only_row_says_why(current, id):
    world.app_writes(current, "documents", id, read=STAFF, ownRead=STAFF)
    current.eagle.delete("Document", id)

    note = run(ReconcileReview, current).result.next_note

    assert note.startswith("Rows that are missing from Eagle and are not deleted: 1 (It isn't public")
    assert "--include-unpublished" in note


@pytest.mark.parametrize("live", [False, True])
def test_an_excluded_change_is_counted(current, id, live):
    world.eagle_edits(current, "Document", id, description="Edited")

    note = run(Seed, current, live=live, exclude=id).result.next_note

    assert note == "Changes that were excluded: 1. A run without --exclude makes them."


def test_a_withheld_row_is_counted(current, id):
    current.eagle.delete("Document", id)
    folder = run(Seed, current, live=True, reconcile=True).run.folder.path

    note = run(Restore, current, run=folder, live=True).result.next_note

    assert note.startswith("Rows that stay hidden, because Eagle doesn't serve them: 1.")


def test_a_public_document_that_eagle_lacks_and_cannot_look_up_is_named(current, id):
    number = "581234567890123456789e12"
    current.eagle.put("Document", current.eagle.get("Document", id) | {"_id": number})
    run(Seed, current, live=True)
    world.eagle_edits(current, "Document", number, read=UNPUBLISHED)

    assert "its id reads as a number" in run(Seed, current, live=True).result.next_note


def test_the_periods_of_a_notification_that_is_served_again_are_named(current):
    notification = next(iter(current.eagle.rows("ProjectNotification")))["_id"]
    children = world.add_children(current, notification)
    current.cosmos.put("commentPeriods", current.cosmos.get(*children[0]) | {"sources": {"eagle": {"read": PUBLISHED}}})
    world.eagle_edits(current, "ProjectNotification", notification, read=UNPUBLISHED)
    hiding = run(Seed, current, live=True).run.folder.path
    world.eagle_edits(current, "ProjectNotification", notification, read=PUBLISHED)

    assert "Restore the run that hid it" in run(Seed, current, live=True).result.next_note
    run(Restore, current, run=hiding, live=True)
    assert all(current.cosmos.get(*child)["isPublished"] for child in children[:2])


def test_a_run_with_warnings_points_to_them(current, id):
    world.eagle_edits(current, "Document", id, read=UNPUBLISHED)
    current.faults.on(search_write(), answer(403), times=None)

    assert run(Seed, current, live=True).result.next_note.startswith("Nothing is left but what the warnings say.")


@pytest.mark.parametrize(
    ("flag", "skipped"),
    [({"only": "projects"}, "the documents"), ({"limit_documents": 5}, "the documents past the first 5")],
)
def test_a_seed_names_what_a_flag_skipped(current, flag, skipped):
    assert run(Seed, current, live=True, **flag).result.next_note == f"Not looked at: {skipped}."


def test_a_first_link_leaves_nothing_undone(current):
    world.track_gains_the_eagle_only_project(current)

    result = run(Seed, current, live=True).result

    assert result.next_note.startswith("Nothing more is needed.")


def test_a_restore_counts_the_children_that_stay_hidden_with_their_notification(current):
    notification = next(iter(current.eagle.rows("ProjectNotification")))["_id"]
    for row in world.documents(current, notification):
        current.eagle.delete("Document", row["id"])
        current.cosmos.delete("documents", row["id"], notification)
    world.add_children(current, notification)
    world.eagle_edits(current, "ProjectNotification", notification, read=UNPUBLISHED)
    hiding = run(Seed, current, live=True).run.folder.path

    assert run(Restore, current, run=hiding).result.next_note.startswith("Rows that stay hidden")
