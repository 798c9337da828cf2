import pytest

from ops.model.selection import EVERYTHING, Named, Selection, projects_named
from tests.model.builders import DAM, DOC, MINE, document, project, twin

PROJECT_1 = Named(parents=frozenset({"1"}))
ROWS = Named(rows=frozenset({DOC, "period", "inspection"}))


def test_no_selector_admits_everything():
    assert EVERYTHING.admits("documents", document())


@pytest.mark.parametrize(
    ("container", "row", "expected"),
    [
        ("projects", project(), True),
        ("documents", document(), True),
        ("projects", project("2", DAM), False),
        ("documents", document(projectId="2"), False),
        ("boundaries", {"id": "1"}, False),
    ],
)
def test_a_project_selects_itself_and_its_children(container, row, expected):
    assert Selection(PROJECT_1).admits(container, row) is expected


@pytest.mark.parametrize(
    ("container", "row"),
    [
        ("documents", document()),
        ("documents", document(id="own", eagleId=DOC)),
        ("chunks", {"id": "x", "documentId": DOC}),
        ("comments", {"id": "x", "periodId": "period"}),
        ("inspections", {"id": "x", "inspection": "inspection"}),
    ],
)
def test_an_id_selects_its_row_and_all_under_it(container, row):
    assert Selection(ROWS).admits(container, row)


def test_a_document_does_not_select_its_project():
    assert not Selection(ROWS).admits("projects", project())


def test_an_empty_choice_is_not_everything():
    assert not Selection(Named()).admits("documents", document())


def test_exclude_wins():
    assert not Selection(PROJECT_1, excluded=ROWS).admits("documents", document())


def test_exclude_leaves_the_other_rows():
    assert Selection(excluded=ROWS).admits("documents", document(id="other"))


def test_a_move_is_chosen_by_either_end():
    assert Selection(PROJECT_1).admits("documents", document(projectId="2"), document())


def test_a_move_is_excluded_by_either_end():
    assert not Selection(excluded=PROJECT_1).admits("documents", document(projectId="2"), document())


@pytest.mark.parametrize("name", ["1", MINE, f"eagle-{MINE}"])
def test_rows_that_share_an_eagle_id_are_selected_together(name):
    assert projects_named([name], [project(), twin(), project("2", DAM)]) == {name: {"1", f"eagle-{MINE}"}}


def test_a_relink_joins_both_projects():
    assert projects_named(["2"], [project(), project("2", DAM), project("1", DAM)]) == {"2": {"1", "2"}}


def test_rows_without_an_eagle_id_share_nothing():
    assert projects_named(["1"], [project("1", None), project("2", None)]) == {"1": {"1"}}


def test_an_unknown_name_is_left_out():
    assert projects_named(["404"], [project()]) == {}
