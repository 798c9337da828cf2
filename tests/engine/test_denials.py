"""A seed hides what Eagle denies, once it knows that this is the right Eagle."""

from pathlib import Path

import pytest

from ops.jobs.patch import Patch
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.sandbox.faults import before, cosmos_write
from tests import world
from tests.app.demi import App
from tests.app.sources import PUBLISHED, UNPUBLISHED, Eagle, Push
from tests.support import failed_gates, report, run, table, writes
from tests.world import PUBLIC, STAFF


@pytest.fixture
def denied(current):
    """A public document that Eagle has unpublished, without a push."""
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, read=UNPUBLISHED)
    return id


def deny(sandbox, count, skip=0):
    """Have Eagle unpublish this many documents, and none of project 5's."""
    ids = [row["id"] for row in world.documents(sandbox) if row["isPublished"] and row["projectId"] != "5"][
        skip : skip + count
    ]
    for id in ids:
        world.eagle_edits(sandbox, "Document", id, read=UNPUBLISHED)
    return ids


def public(sandbox, ids):
    return [row["id"] for row in world.documents(sandbox) if row["id"] in ids and row["isPublished"]]


def become_another_eagle(sandbox, *datasets):
    for dataset in datasets:
        for record in list(sandbox.eagle.rows(dataset)):
            sandbox.eagle.delete(dataset, record["_id"])
            sandbox.eagle.put(dataset, record | {"_id": "6" + record["_id"][1:]})


@pytest.mark.parametrize("scope", [{}, {"project": "1"}], ids=["whole", "scoped"])
def test_a_denied_document_is_hidden_in_cosmos_and_search_and_no_cascade_shows_it(current, denied, scope):
    text = world.chunks(current, denied)

    job = run(Seed, current, live=True, **scope)
    (indexed,) = (row for row in current.search.rows("documents") if row["id"] == denied)
    App(current).cascade(world.project(current, "1"))

    row = world.document(current, denied)
    assert (row["read"], indexed["read"]) == (STAFF, STAFF)
    assert "levelHeldAt" not in row
    assert world.chunks(current, denied) == text
    assert denied in report(job)


@pytest.mark.parametrize("push", [Push.STAMPED, Push.LOST])
def test_eagle_can_publish_a_hidden_document_again(current, denied, push):
    run(Seed, current, live=True)
    assert public(current, [denied]) == []

    Eagle(current, App(current)).edit("Document", denied, push, read=PUBLISHED)
    run(Seed, current, live=True)

    assert world.document(current, denied)["read"] == PUBLIC
    assert "opsHidden" not in world.document(current, denied)


def test_a_later_reconcile_still_finds_it_surplus_also_after_a_restore_that_couldnt_publish_it(current, denied):
    hiding = run(Seed, current, live=True)
    run(Restore, current, run=hiding.run.folder.path, live=True)
    assert public(current, [denied]) == []

    run(Seed, current, live=True, reconcile=True)

    assert world.copies(current, denied) == []


@pytest.mark.parametrize("reconcile", [False, True])
def test_every_copy_is_hidden_and_verify_says_so_first(current, denied, reconcile):
    current.cosmos.put("documents", world.document(current, denied) | {"projectId": "2"})
    assert run(Verify, current).outcome.counters.exposed == 1

    run(Seed, current, live=True, reconcile=reconcile)

    assert [(row["read"], row["ownRead"]) for row in world.copies(current, denied)] == [(STAFF, STAFF)] * 2


def test_a_denied_document_under_a_held_project_stays_hidden_when_that_is_released(current, denied):
    world.staff_take_down(current, "1")

    run(Seed, current, live=True, reconcile=True)
    run(Seed, current, live=True, reconcile=True)
    App(current).cascade(world.app_writes(current, "projects", "1", read=PUBLIC, levelHeldAt=None))

    assert world.document(current, denied)["read"] == STAFF


def test_under_a_denied_project_a_document_keeps_its_own_acl(current):
    current.eagle.hides_documents_of_hidden_projects = True
    world.eagle_unpublishes_project(current, "1")

    job = run(Seed, current, live=True)

    assert all(row["read"] == STAFF and "public" in row["ownRead"] for row in world.documents(current, "1"))
    assert table(job, "unserved") == []


@pytest.mark.parametrize("values", [{"documentSource": "UPDATE"}, {"sourceSystem": "demi"}, {"sourceSystem": "engage"}])
def test_a_denial_says_nothing_of_a_row_that_eagle_couldnt_serve(current, denied, values):
    world.app_writes(current, "documents", denied, **values)

    run(Seed, current, live=True)

    assert writes(current) == []


@pytest.mark.parametrize("kept", ["itself", "its project", "its project, by Eagle's id"])
def test_the_keep_file_spares_a_denied_document(current, denied, kept):
    names = {"itself": denied, "its project": "1"}
    Path("keep.txt").write_text(names.get(kept) or world.project(current, "1")["eagleId"])

    run(Seed, current, live=True, keep_ids="keep.txt")

    assert writes(current) == []


def test_a_document_that_is_denied_while_the_run_writes_it_is_hidden(current):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, description="Edited")

    def unpublish_and_extract():
        world.eagle_edits(current, "Document", id, read=UNPUBLISHED)
        App(current).extract(world.document(current, id))

    current.faults.on(cosmos_write("documents"), before(unpublish_and_extract))
    run(Seed, current, live=True)

    assert world.document(current, id)["read"] == STAFF


@pytest.mark.large_corpus
def test_over_the_ceiling_the_caps_wait_for_a_plan_and_other_narrowings_land(current):
    ids, narrowed = deny(current, 51), "5"
    world.eagle_unpublishes_project(current, narrowed)

    unreviewed = run(Seed, current, live=True)

    assert unreviewed.result.status == "passed"
    assert "They stay public until a reviewed plan hides them" in unreviewed.result.attention[0]
    assert unreviewed.result.next_command == "demi-ops seed --env dev"
    assert (len(public(current, ids)), world.project(current, narrowed)["read"]) == (51, STAFF)

    run(Seed, current, live=True, plan=run(Seed, current).run.folder.path)

    assert public(current, ids) == []


@pytest.mark.large_corpus
@pytest.mark.parametrize(("later", "left_public"), [(3, 0), (51, 51)])
def test_the_caps_that_a_plan_didnt_show_count_against_the_ceiling_afresh(current, later, left_public):
    reviewed = deny(current, 2)
    plan = run(Seed, current).run.folder.path
    unreviewed = deny(current, later, skip=2)

    run(Seed, current, live=True, plan=plan)

    assert public(current, reviewed) == []
    assert len(public(current, unreviewed)) == left_public


def test_the_children_of_a_denied_notification_without_documents_are_hidden(current):
    children = world.add_children(current, "d" * 24)

    run(Seed, current, live=True)

    assert not any(current.cosmos.get(*child)["isPublished"] for child in children)


def test_the_children_of_a_notification_that_was_made_in_demi_are_left_alone(current):
    world.add_children(current, "0b0e8a4e-6f6b-4c0a-9d55-0c6f4f3a2b1c")

    run(Seed, current, live=True)

    assert writes(current) == []


@pytest.mark.parametrize("reconcile", [False, True])
def test_a_scoped_run_neither_hides_nor_deletes_on_the_word_of_another_eagle(current, reconcile):
    become_another_eagle(current, "Document")

    job = run(Seed, current, live=True, project="1", reconcile=reconcile)

    assert failed_gates(job) == ["same_eagle"]
    assert writes(current) == []


def test_a_restore_doesnt_cap_a_projects_documents_on_the_word_of_another_eagle(current):
    world.eagle_unpublishes_project(current, "5")
    narrowing = run(Seed, current, live=True).run.folder.path
    world.eagle_edits(current, "Project", world.project(current, "5")["eagleId"], read=PUBLISHED)
    become_another_eagle(current, "Document")
    current.requests.clear()

    assert failed_gates(run(Restore, current, run=narrowing, live=True)) == ["same_eagle"]
    assert writes(current) == []


def test_a_rule_that_edits_text_hides_nothing_on_the_word_of_another_eagle(current):
    ids = [row["id"] for row in world.documents(current, world.notification_with_a_document(current))]
    become_another_eagle(current, "Document", "Project", "ProjectNotification")
    Path("rule.py").write_text("container = 'documents'\ndef change(row):\n    return {'region': 'Omineca'}\n")

    assert run(Patch, current, rule="rule.py", live=True).result.status == "passed"
    assert public(current, ids) == ids


def test_a_draft_that_staff_opened_to_idir_is_no_denial(current, denied):
    world.app_writes(current, "documents", denied, read=["staff", "idir"], ownRead=["staff", "idir"], isPublished=False)

    run(Seed, current, live=True)

    assert world.document(current, denied)["read"] == ["staff", "idir"]


def test_a_comment_period_filed_under_a_public_projects_eagle_id_stays_public(current):
    children = world.add_children(current, world.project(current, "1")["eagleId"])

    run(Seed, current, live=True)

    assert all(current.cosmos.get(*child)["isPublished"] for child in children)
