import pytest

from ops.model.parents import Parents
from tests.model.builders import DAM, MINE, NOTICE, PUBLIC, SEAL, STAFF, TEAM, document, project

PARENTS = Parents(
    {"1": project(), "2": project("2", DAM, STAFF), "3": project("3", None, TEAM)}, lambda id: id == NOTICE
)


@pytest.mark.parametrize(
    ("project_id", "read"),
    [("1", PUBLIC), ("2", STAFF), ("3", TEAM), (NOTICE, PUBLIC), ("404", STAFF), (None, PUBLIC), ("", PUBLIC)],
)
def test_a_document_is_capped_at_its_parent(project_id, read):
    assert PARENTS.capped(document(projectId=project_id))["read"] == read


@pytest.mark.parametrize("own", [PUBLIC, None])
def test_a_cap_keeps_the_own_acl(own):
    assert PARENTS.capped(document(projectId="2", ownRead=own))["ownRead"] == PUBLIC


def test_a_cap_never_widens():
    assert PARENTS.capped(document(read=STAFF))["read"] == STAFF


def test_a_sealed_document_is_not_touched():
    assert PARENTS.capped(document(projectId="2", **SEAL)) == document(projectId="2", **SEAL)


@pytest.mark.parametrize(("project_id", "expected"), [("404", True), ("2", False), (NOTICE, False), (None, False)])
def test_a_parent_is_missing_when_neither_stored_nor_served(project_id, expected):
    assert PARENTS.is_missing(project_id) is expected


def test_eagle_is_not_asked_about_a_stored_project():
    assert Parents({"1": project()}, lambda id: pytest.fail("Eagle was asked.")).is_public("1")


def test_a_project_that_should_be_hidden_caps_already():
    assert PARENTS.with_hidden(["1"]).capped(document())["read"] == STAFF


def test_hiding_a_project_never_widens_it():
    assert PARENTS.with_hidden(["3"]).capped(document(projectId="3"))["read"] == TEAM


@pytest.mark.parametrize(("project_id", "read"), [("1", PUBLIC), ("2", STAFF)])
def test_the_next_cascade_stops_at_the_parent(project_id, read):
    assert PARENTS.audience(document(projectId=project_id, read=STAFF)).after_cascade == read


@pytest.mark.parametrize(
    ("named", "project_id", "expected"),
    [(MINE, "1", True), ({"_id": MINE}, "1", True), (NOTICE, NOTICE, True), (DAM, "1", False)],
)
def test_eagle_names_a_parent_by_its_eagle_id(named, project_id, expected):
    assert PARENTS.is_named_by({"project": named}, project_id) is expected
