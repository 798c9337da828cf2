"""A run says that nothing more is needed only when it left nothing undone."""

from pathlib import Path

import pytest

from ops.jobs.list_ids import ListIds
from ops.jobs.patch import Patch
from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from tests import world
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
