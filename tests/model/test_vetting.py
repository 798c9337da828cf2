"""The steps by which the engine limits a proposed change."""

import pytest

from ops.model import vetting
from ops.model.changes import Change
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.selection import Named, Selection
from tests.model.builders import DOC, LATE, PUBLIC, SEAL, STAFF, TEAM, document, project, twin


def parents(*rows):
    return Parents({row["id"]: row for row in rows}, lambda id: False)


def publication(stored):
    return Change("documents", stored, stored | {"read": PUBLIC, "ownRead": PUBLIC, "isPublished": True})


@pytest.mark.parametrize(
    ("change", "is_sealed"),
    [
        (Change("documents", document(**SEAL), document(**SEAL, displayName="Edited")), True),
        (Change("documents", document(**SEAL), None), True),
        (Change("documents", None, document(projectId="2"), source=document(**SEAL)), True),
        (Change("documents", document(**SEAL), document(**SEAL), source=document(projectId="2")), False),
        (Change("documents", document(), document(displayName="Edited")), False),
    ],
    ids=["edited", "deleted", "moved", "only its old copy is removed", "not sealed"],
)
def test_a_change_writes_a_sealed_row_if_it_alters_or_removes_one(change, is_sealed):
    assert vetting.writes_a_sealed_row(change) is is_sealed


def test_a_document_is_capped_at_its_project_and_keeps_its_own_acl():
    capped = vetting.capped_at_its_project(publication(document(STAFF)), parents(project(level=STAFF))).row

    assert capped["read"] == STAFF
    assert capped["ownRead"] == PUBLIC


def test_a_held_document_widens_neither_now_nor_at_a_cascade():
    capped = vetting.capped_at_its_own_hold(publication(document(TEAM, levelHeldAt=LATE))).row

    assert capped["read"] == TEAM
    assert capped["ownRead"] == TEAM


def test_a_soft_deleted_document_widens_only_to_staff():
    change = Change("documents", document(TEAM), document(isDeleted=True))

    assert vetting.capped_at_its_own_hold(change).row["read"] == STAFF


def test_a_hold_on_a_twin_keeps_the_track_rows_documents_hidden():
    held = twin(STAFF, levelHeldAt=LATE)

    capped = vetting.capped_at_a_twins_hold(publication(document(STAFF)), parents(project(), held), [held])

    assert capped.row["read"] == STAFF


@pytest.mark.parametrize("planned", [STAFF, PUBLIC])
def test_a_change_that_is_decided_again_shows_no_more_than_the_plan_did(planned):
    plan = [Change("documents", document(TEAM), document(planned))]

    assert vetting.capped_at_the_plan(publication(document(TEAM)), plan).row["read"] == planned


def test_a_new_row_that_the_plan_lacks_is_capped_at_staff():
    assert vetting.capped_at_the_plan(Change("documents", None, document()), []).row["read"] == STAFF


def test_an_excluded_change_becomes_a_note():
    found = Found("documents", {DOC: [document(STAFF)]}, parents(project()))
    selection = Selection(excluded=Named(rows=frozenset([DOC])))

    _, decisions, notes = vetting.selected(selection, found, [publication(document(STAFF))])

    assert decisions == []
    assert [note.kind for note in notes] == ["excluded"]


def test_a_change_outside_the_scope_is_dropped_without_a_note():
    found = Found("documents", {DOC: [document(STAFF)]}, parents(project()))
    selection = Selection(chosen=Named(parents=frozenset(["2"])))

    left, decisions, notes = vetting.selected(selection, found, [publication(document(STAFF))])

    assert not left.copies
    assert decisions + notes == []


def test_a_half_moved_document_has_its_move_finished_before_any_edit():
    old = document()
    new = document(projectId="2", movedFromProjectId="1", movedFromEtag="e1", _etag="e2")
    found = Found("documents", {DOC: [old, new]}, parents(project()))

    [change] = vetting.with_moves_ended(found, [Change("documents", new, new | {"displayName": "Edited"})])

    assert change.action == "moved"
    assert change.source == old
