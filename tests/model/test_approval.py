import pytest

from ops.model.approval import approved_part, is_whole
from ops.model.changes import Change
from ops.model.deletion import with_delete_mark
from tests.model.builders import DAM, EARLY, LATE, PUBLIC, STAFF, document, project

STORED, HIDDEN = document(), document(STAFF)
DELETE = Change("documents", STORED, None)
MOVE = Change("documents", None, document(projectId="2"), source=STORED)


def update(stored=STORED, level=PUBLIC, **fields):
    return Change("documents", stored, document(level, **fields))


def create(level=PUBLIC, **fields):
    return Change("documents", None, document(level, **fields))


@pytest.mark.parametrize(
    "change",
    [update(displayName="New"), update(HIDDEN), create(), DELETE, MOVE],
    ids=["update", "publish", "create", "delete", "move"],
)
def test_a_reviewed_change_goes_whole(change):
    assert is_whole(approved_part(change, change), change)


@pytest.mark.parametrize(
    "reviewed",
    [None, update(displayName="Other", type="Map"), update(displayName="New")],
    ids=["not in the plan", "another value", "one field of two"],
)
def test_the_whole_row_waits_unless_all_of_it_was_reviewed(reviewed):
    assert approved_part(update(displayName="New", type="Map"), reviewed).is_noop


def test_less_than_was_reviewed_goes_whole():
    change = update(displayName="New")
    assert approved_part(change, update(displayName="New", type="Map")) == change


def test_a_narrowing_goes_ahead_alone():
    assert approved_part(update(level=STAFF, displayName="New"), None).desired == HIDDEN


def test_a_narrowing_does_not_delay_a_reviewed_value():
    change = update(level=STAFF, displayName="New")
    assert approved_part(change, update(displayName="New")) == change


def test_a_reviewed_publication_waits_for_an_unreviewed_value():
    assert approved_part(update(HIDDEN, displayName="New"), update(HIDDEN)).is_noop


def test_a_reviewed_value_waits_for_an_unreviewed_publication():
    reviewed = update(HIDDEN, STAFF, displayName="New")
    assert approved_part(update(HIDDEN, displayName="New"), reviewed).is_noop


def test_a_wider_own_acl_needs_review():
    assert approved_part(update(HIDDEN, STAFF, ownRead=PUBLIC), None).is_noop


@pytest.mark.parametrize(
    ("change", "reviewed"),
    [(create(), None), (create(), create(STAFF)), (create(displayName="New"), create())],
    ids=["not in the plan", "wider", "another value"],
)
def test_a_new_row_waits_unless_it_is_as_reviewed(change, reviewed):
    assert approved_part(change, reviewed) is None


def test_a_new_row_may_be_narrower_than_reviewed():
    assert approved_part(create(STAFF), create()) == create(STAFF)


def test_an_unreviewed_delete_waits():
    assert approved_part(DELETE, None) is None


def test_a_delete_waits_if_the_row_was_written_since():
    assert approved_part(Change("documents", document(updatedAt=LATE), None), DELETE) is None


def test_a_delete_that_has_begun_needs_no_review():
    change = Change("documents", with_delete_mark("documents", STORED, EARLY, "devbox", "runs/1"), None)
    assert approved_part(change, None) == change


def test_an_unreviewed_move_only_narrows_in_place():
    move = Change("documents", None, document(STAFF, projectId="2"), source=STORED)
    assert approved_part(move, None) == Change("documents", STORED, HIDDEN)


def test_a_move_that_has_begun_needs_no_review():
    new = document(projectId="2", movedFromProjectId="1", movedFromEtag="e1")
    change = Change("documents", new, new, source=STORED)
    assert approved_part(change, None) == change


def test_an_unreviewed_relink_waits():
    assert approved_part(Change("projects", project(), project(eagle_id=DAM)), None) is None
