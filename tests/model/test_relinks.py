import pytest

from ops.model.relinks import find_relinks, is_listed_document, obstacles_on_project, without_eagle_fields
from tests.model.builders import DAM, DOC, EARLY, MINE, STAFF, document, project, track_record, twin

UNMATCHED = project(sources={"track": track_record(), "eagle": None})


def relinks(wanted, *rows, with_children=()):
    return find_relinks(wanted, {row["id"]: row for row in rows}, with_children)


def obstacles(row):
    (relink,) = relinks({"1": DAM}, row)
    return list(obstacles_on_project(row, relink))


@pytest.mark.parametrize(
    "rows",
    [[project(eagle_id=DAM)], [], [project(eagle_id=None)], [UNMATCHED]],
    ids=["the same link", "a new row", "a first link", "a corrected guid"],
)
def test_what_is_no_relink(rows):
    assert relinks({"1": DAM}, *rows) == []


def test_taking_over_a_twin_is_no_relink():
    assert relinks({"1": MINE}, project(eagle_id=None), twin()) == []


def test_another_eagle_project_is_a_relink():
    assert [each.wanted for each in relinks({"1": DAM}, project())] == [{"1": DAM}]


def test_a_row_with_children_from_eagle_was_matched():
    assert len(relinks({"1": DAM}, UNMATCHED, with_children={"1"})) == 1


@pytest.mark.parametrize(
    ("wanted", "other"),
    [({"1": DAM, "2": MINE}, project("2", DAM)), ({"1": None, "2": MINE}, project("2", None))],
    ids=["a swap", "an id passed on"],
)
def test_rows_that_trade_an_eagle_id_are_one_relink(wanted, other):
    assert [each.wanted for each in relinks(wanted, project(), other)] == [wanted]


def test_unrelated_relinks_are_apart():
    assert len(relinks({"1": "e" * 24, "2": "f" * 24}, project(), project("2", DAM))) == 2


def test_a_relink_includes_the_twin():
    (relink,) = relinks({"1": DAM}, project())
    stored = {row["id"]: row for row in (project(), twin(), project("9", None))}
    assert relink.rows_in(stored) == [project(), twin()]


def test_a_plain_public_project_has_no_obstacle():
    assert obstacles(project()) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"levelHeldAt": EARLY},
        {"sealedAt": EARLY},
        {"vis": {"sector": 2}},
        {"staffEditedAt": {"name": EARLY}},
        {"staffNotes": "Call first"},
        {"demiOwnedAt": EARLY},
        {"isDeleted": True},
        {"read": STAFF},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_anything_set_in_demi_is_an_obstacle(fields):
    assert len(obstacles(project(**fields))) == 1


def test_a_listed_document_moves_with_its_project():
    assert is_listed_document(document(), {DOC})


@pytest.mark.parametrize(
    "fields",
    [{"id": "unlisted"}, {"sourceSystem": "demi"}, {"levelHeldAt": EARLY}, {"sealedAt": EARLY}, {"isDeleted": True}],
    ids=lambda fields: next(iter(fields)),
)
def test_any_other_document_is_an_obstacle(fields):
    assert not is_listed_document(document(**fields), {DOC})


@pytest.mark.parametrize("field", ["sector", "legislation_2018", "assessments", "eaglePushedAt"])
def test_a_relinked_row_loses_the_old_projects_values(field):
    assert field not in without_eagle_fields(project(**{field: "old"}))


def test_a_relinked_row_keeps_only_tracks_record():
    assert without_eagle_fields(project())["sources"] == {"track": track_record(), "eagle": None}
