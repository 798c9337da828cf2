"""Publishing needs as much proof as deleting."""

import contextlib
import time

import pytest

from ops.jobs.seed import Seed
from ops.sandbox.faults import after, answer, before, cosmos_write, eagle_lookup, eagle_page
from tests import world
from tests.support import failed_gates, run, table, variables, writes
from tests.world import PUBLIC, STAFF

STAMPS = {"stamped": 0, "unstamped": None, "our clock is ahead": -90}


@pytest.fixture
def hidden(current):
    """A document that is stored at staff, and that Eagle serves."""
    id = world.extracted(current)[0]
    world.app_writes(current, "documents", id, read=STAFF, ownRead=STAFF)
    return id


@pytest.mark.large_corpus
@pytest.mark.parametrize("moment", ["after its page", "at our write"])
@pytest.mark.parametrize("stamp", STAMPS)
def test_a_document_that_eagle_unpublishes_during_the_run_stays_hidden(current, stamp, moment):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, description="Edited")
    pushed_at = {} if STAMPS[stamp] is None else {"eaglePushedAt": int((time.time() + STAMPS[stamp]) * 1000)}

    def unpublish():
        world.eagle_edits(current, "Document", id, read=STAFF)
        world.app_writes(current, "documents", id, read=STAFF, ownRead=STAFF, **pushed_at)

    last_page = after(unpublish), eagle_page("Document", 1)
    action, match = last_page if moment == "after its page" else (before(unpublish), cosmos_write("documents"))
    current.faults.on(match, action)

    assert run(Seed, current, live=True).result.status == "passed"
    assert world.document(current, id)["read"] == STAFF


@pytest.mark.large_corpus
def test_a_name_that_is_pushed_after_our_page_was_read_isnt_put_back(current):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, description="Edited")

    def rename():
        world.eagle_edits(current, "Document", id, documentFileName="renamed.pdf")
        world.app_writes(current, "documents", id, documentFileName="renamed.pdf")

    current.faults.on(eagle_page("Document", 1), after(rename))
    run(Seed, current, live=True)

    assert world.document(current, id).items() >= {"documentFileName": "renamed.pdf", "description": "Edited"}.items()


def test_a_project_that_a_second_machine_narrowed_isnt_published_from_our_older_fetch(current, monkeypatch):
    monkeypatch.setattr("ops.runs.job.exclusive", lambda *arguments: contextlib.nullcontext())
    world.eagle_edits(current, "Project", world.project(current, "1")["eagleId"], region="Elsewhere")
    slow = Seed({"live": True}, variables(current))
    slow.build_registry()
    world.eagle_unpublishes_project(current, "1")
    run(Seed, current, live=True)

    for step in (slow.fetch, slow.plan, slow.check, slow.apply, slow.finish):
        step()

    assert (slow.result.status, world.project(current, "1")["read"]) == ("passed", STAFF)
    assert world.too_visible(current) == []


@pytest.mark.large_corpus
def test_eagle_is_asked_again_before_a_publication_although_no_push_came(current, hidden):
    current.faults.on(eagle_page("Document", 1), after(lambda: current.eagle.delete("Document", hidden)))

    seed = run(Seed, current, live=True)

    assert world.document(current, hidden)["read"] == STAFF
    assert "hidden it since" in table(seed, "landed_left_alone")[0]["Why"]


@pytest.mark.large_corpus
def test_nothing_is_published_while_eagle_cant_be_asked(current, hidden):
    current.faults.on(
        eagle_page("Document", 1), after(lambda: current.faults.on(is_document_lookup, answer(503), None))
    )

    assert failed_gates(run(Seed, current, live=True)) == ["writes_landed"]
    assert world.document(current, hidden)["read"] == STAFF


def is_document_lookup(request):
    return eagle_lookup()(request) and request.query["dataset"] == ["Document"]


def test_publications_are_asked_about_in_batches(current):
    for row in world.documents(current)[:36]:
        world.app_writes(current, "documents", row["id"], read=STAFF, ownRead=STAFF)

    assert len(table(run(Seed, current, live=True), "landed_made_public")) == 36
    assert len(list(filter(is_document_lookup, current.requests))) == 2


def test_a_row_is_never_made_more_visible_than_the_gated_plan_said(current, hidden):
    world.app_writes(current, "documents", hidden, levelHeldAt=world.EARLIER)
    world.eagle_edits(current, "Document", hidden, description="Edited")
    lift_the_hold = before(lambda: world.app_writes(current, "documents", hidden, levelHeldAt=None))
    current.faults.on(cosmos_write("documents"), lift_the_hold)

    run(Seed, current, live=True)

    assert world.document(current, hidden).items() >= {"description": "Edited", "read": STAFF}.items()


def test_a_stored_document_whose_id_cant_be_looked_up_isnt_published(current, hidden):
    number = "5" * 24
    current.eagle.put("Document", current.eagle.get("Document", hidden) | {"_id": number})
    current.cosmos.put("documents", world.document(current, hidden) | {"id": number, "eagleId": number})

    seed = run(Seed, current, live=True)
    current.requests.clear()
    run(Seed, current, live=True)

    assert (world.document(current, hidden)["read"], world.document(current, number)["read"]) == (PUBLIC, STAFF)
    assert [row["Id"] for row in table(seed, "withheld")] == [number]
    assert writes(current) == []


def test_a_row_that_leaves_the_compliance_level_is_pointed_out_and_never_named(current):
    id = world.extracted(current)[0]
    reviewed = run(Seed, current)
    world.app_writes(current, "documents", id, read=["compliance"])

    dry = run(Seed, current)
    live = run(Seed, current, live=True, plan=reviewed.run.folder.path)

    assert "would leave the compliance level" in dry.result.warnings[0]
    assert [(row["Id"], row["Name"]) for row in table(live, "deferred")] == [(id, "(sealed)")]
