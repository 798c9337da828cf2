from datetime import datetime

import pytest

from ops.model.changes import Change
from ops.model.chunks import ParentFields
from ops.model.follow_ups import has_follow_ups, may_change_chunk_acls, with_follow_ups, without_move_markers
from tests.model.builders import EARLY, LATE, PUBLIC, SEAL, STAFF, document, project

MOVE = Change("documents", None, document(projectId="2"), source=document())


def sent(change, *, has_chunks_to_align=False, has_search=True):
    now = datetime.fromisoformat(LATE)
    options = {"has_chunks_to_align": has_chunks_to_align, "has_search": has_search}
    return with_follow_ups(change, now, LATE, ParentFields(), **options).desired


def update(stored=None, **fields):
    stored = stored or document()
    return Change("documents", stored, stored | fields)


@pytest.mark.parametrize("field", ["typeId", "milestoneId", "projectPhaseId", "documentAuthorTypeId"])
def test_a_new_parent_field_raises_the_flag(field):
    assert sent(update(**{field: "x"}))["parentFieldsPending"]


@pytest.mark.parametrize("change", [update(displayName="New"), Change("documents", None, document(typeId="x"))])
def test_other_changes_raise_no_flag(change):
    assert "parentFieldsPending" not in sent(change)


def test_chunks_that_need_a_new_acl_raise_the_flag():
    assert sent(update(document(STAFF), read=PUBLIC), has_chunks_to_align=True)["parentFieldsPending"]


@pytest.mark.parametrize("has_search", [True, False])
def test_an_emptied_index_column_raises_the_flag(has_search):
    assert ("parentFieldsPending" in sent(update(displayName=None), has_search=has_search)) is has_search


@pytest.mark.parametrize(("stored", "token"), [(EARLY, LATE), (LATE, "2025-06-01T00:00:00.001Z")])
def test_the_token_is_later_than_the_stored_one(stored, token):
    assert sent(update(document(parentFieldsPendingAt=stored), typeId="x"))["parentFieldsPendingAt"] == token


@pytest.mark.parametrize(
    ("field", "value"), [("movedFromProjectId", "1"), ("movedFromEtag", "e1"), ("parentFieldsPending", True)]
)
def test_a_move_records_what_is_left_to_do(field, value):
    assert sent(MOVE)[field] == value


def test_the_move_markers_come_off():
    assert without_move_markers(document(movedFromProjectId="2", movedFromEtag="e0")) == document()


@pytest.mark.parametrize(("before", "after"), [(PUBLIC, STAFF), (STAFF, PUBLIC)])
def test_a_projects_new_level_asks_for_a_cascade(before, after):
    assert sent(Change("projects", project(level=before), project(level=after)))["cascadePendingAt"] == LATE


def test_a_projects_new_name_asks_for_no_cascade():
    assert "cascadePendingAt" not in sent(Change("projects", project(), project(name="New")))


@pytest.mark.parametrize(("name", "updated_at"), [("New", LATE), ("Report", EARLY)])
def test_only_a_new_value_moves_updated_at(name, updated_at):
    assert sent(update(document(updatedAt=EARLY), displayName=name))["updatedAt"] == updated_at


def test_a_changed_chunk_loses_its_hash():
    chunk = {"id": "c0", "read": STAFF, "itemHash": "hash"}
    assert sent(Change("chunks", chunk, chunk | {"read": PUBLIC}))["itemHash"] is None


def test_a_republished_document_drops_why_it_was_hidden():
    assert "opsHidden" not in sent(update(document(STAFF, opsHidden="deniedByEagle"), read=PUBLIC, ownRead=PUBLIC))


def test_nothing_is_added_to_a_sealed_row():
    assert sent(update(document(**SEAL)), has_chunks_to_align=True) == document(**SEAL)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (update(document(STAFF), read=PUBLIC), True),
        (update(read=STAFF, ownRead=STAFF, levelHeldAt=LATE), True),
        (update(read=STAFF, ownRead=STAFF), False),
    ],
    ids=["widened", "held", "narrowed without a hold"],
)
def test_chunks_follow_a_widening_or_a_hold(change, expected):
    assert may_change_chunk_acls(change) is expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"parentFieldsPending": True}, True),
        ({"movedFromEtag": "e0"}, True),
        ({"parentFieldsPending": False}, False),
        ({"parentFieldsPending": True, **SEAL}, False),
    ],
)
def test_unfinished_work_is_read_from_the_row(fields, expected):
    assert has_follow_ups(document(**fields)) is expected
