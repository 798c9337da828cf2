"""The state machine's checks can fail: each catches a job that is broken for it."""

import pytest

from ops.clients.cosmos_writer import Replace
from ops.clients.eagle import Eagle
from ops.engine import applier, deleting
from ops.engine.ledger import Ledger
from ops.engine.parents import Parents
from ops.jobs.seed import Seed
from ops.jobs.seed.documents import DocumentPlanner
from ops.jobs.seed.work import Work
from ops.runs.run import Run

RECONCILE = {"reconcile": True}


@pytest.fixture
def demi(new_demi):
    machine = new_demi()
    yield machine
    machine.teardown()


def event(name):
    return name, 0, False


def nothing(*_):
    return []


def test_a_write_past_a_failed_gate(demi, monkeypatch):
    monkeypatch.setattr(Run, "may_write", True)
    with pytest.raises(AssertionError, match="without passing its gates"):
        demi.seed_from_bad_input([event("rename")], {})


def test_a_lost_extraction(demi, monkeypatch):
    guarded = Replace.for_sdk
    monkeypatch.setattr(Replace, "for_sdk", lambda operation: (*guarded(operation)[:2], {}))
    with pytest.raises(AssertionError, match=r"extraction.* was lost"):
        demi.seed([event("rename")], {}, [("write", 0, event("extract"))])


def test_a_rerun_that_leaves_work_undone(demi, monkeypatch):
    monkeypatch.setattr(DocumentPlanner, "_unfinished", nothing)
    with pytest.raises(AssertionError, match="ended elsewhere"):
        demi.fail_then_rerun([event("retype")], Seed, {}, [("write", 0, "crash after")])


def test_a_count_of_what_didnt_land(demi, monkeypatch):
    record = Ledger.record
    monkeypatch.setattr(Ledger, "record", lambda *arguments: (record(*arguments), record(*arguments)))
    with pytest.raises(AssertionError, match="count of updated documents"):
        demi.seed([event("rename")], {}, [])


def test_a_document_more_visible_than_its_project(demi, monkeypatch):
    monkeypatch.setattr(Parents, "of", lambda *_: None)
    with pytest.raises(AssertionError, match="more visible than its project"):
        demi.seed([event("unpublish_project")], {}, [])


def test_a_live_document_that_is_deleted(demi, monkeypatch):
    monkeypatch.setattr(Work, "add_fetched", lambda *_: set())
    monkeypatch.setattr(Eagle, "still_served", nothing)
    with pytest.raises(AssertionError, match="is live, and was deleted"):
        demi.seed([], RECONCILE, [])


def test_a_document_that_stays_without_its_chunks(demi, monkeypatch):
    monkeypatch.setattr(deleting, "chunks_to_put_back", nothing)
    with pytest.raises(AssertionError, match="aren't those that were extracted"):
        demi.seed([event("delete")], RECONCILE, [("write", 3, event("hold"))])


def test_chunks_that_come_back_wider_than_a_seal(demi, monkeypatch):
    monkeypatch.setattr(deleting, "chunks_to_put_back", lambda saved, *_: saved)
    with pytest.raises(AssertionError, match="more visible than their document"):
        demi.seed([event("delete")], RECONCILE, [("write", 3, event("seal"))])


def test_stale_chunks_without_a_flag(demi, monkeypatch):
    monkeypatch.setattr(applier, "with_follow_ups", lambda change, *_: change)
    with pytest.raises(AssertionError, match="no flag says so"):
        demi.seed([event("retype")], {}, [])


def test_deleted_text_that_stays_searchable(demi, monkeypatch):
    monkeypatch.setattr(deleting, "purge_indexes", nothing)
    with pytest.raises(AssertionError, match="deleted, but searchable"):
        demi.seed([event("delete")], RECONCILE, [])
