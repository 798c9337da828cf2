import pytest

from ops.model.twins import folded, matched_eagle_id, take_over, unmet_holds, with_later_edits, with_later_holds
from tests.model.builders import DAM, EARLY, LATE, MINE, PUBLIC, SEAL, SEALED, STAFF, project, twin

BUILT = project()
HELD_TWIN = twin(STAFF, levelHeldAt=LATE)


@pytest.mark.parametrize("field", ["vis", "shortCode", "tags", "levelHeldAt", "staffNotes", "demiOwnedAt"])
def test_the_track_row_takes_the_twins_fields(field):
    assert take_over(BUILT, None, twin(**{field: "x"}))[field] == "x"


@pytest.mark.parametrize("field", ["syncOut", "syncVersion", "foldedInto", "_etag"])
def test_the_track_row_never_takes_these(field):
    assert field not in take_over(BUILT, None, twin(**{field: "x"}))


def test_the_track_rows_own_value_wins():
    assert take_over(BUILT, project(eagle_id=None, shortCode="own"), twin(shortCode="x"))["shortCode"] == "own"


@pytest.mark.parametrize(
    ("stored", "other", "read"),
    [
        (None, HELD_TWIN, STAFF),
        (None, twin(**SEAL), SEALED),
        (project(eagle_id=None, level=STAFF, levelHeldAt=EARLY), twin(), STAFF),
        (project(eagle_id=None, level=STAFF), twin(), PUBLIC),
    ],
    ids=["a held twin", "a sealed twin", "a held Track row", "no hold"],
)
def test_a_take_over_lifts_no_hold(stored, other, read):
    assert take_over(BUILT, stored, other)["read"] == read


@pytest.mark.parametrize(("row_at", "twin_at", "name"), [(EARLY, LATE, "twin's"), (LATE, EARLY, "row's")])
def test_the_later_staff_edit_wins(row_at, twin_at, name):
    row = project(name="row's", staffEditedAt={"name": row_at})
    assert with_later_edits(row, twin(name="twin's", staffEditedAt={"name": twin_at}))["name"] == name


def test_a_takedown_of_the_twin_reaches_the_track_row():
    assert with_later_holds(project(), HELD_TWIN) == project(level=STAFF, levelHeldAt=LATE)


def test_a_hold_that_staff_lifted_since_stays_lifted():
    lifted = project(levelHeldAt=None, updatedAt=LATE)
    assert with_later_holds(lifted, twin(STAFF, levelHeldAt=EARLY)) == lifted


def test_a_hold_on_the_twin_limits_its_project():
    assert unmet_holds(project(), [project(), HELD_TWIN]) == [STAFF]


def test_a_hold_limits_no_other_project():
    assert unmet_holds(project(eagle_id=DAM), [HELD_TWIN]) == []


def test_a_twin_is_folded_once_its_staff_data_is_on_the_track_row():
    assert folded(twin(staffNotes="x"), project(staffNotes="x")) == twin(foldedInto="1")


def test_a_twin_with_other_staff_data_is_not_folded():
    assert folded(twin(staffNotes="x"), project(staffNotes="y")) == twin(staffNotes="x")


def test_only_one_row_syncs_to_eagle():
    owned = twin(demiOwnedAt=EARLY, syncOut={"eagle": {}}, syncVersion=3)
    assert folded(owned, project(demiOwnedAt=EARLY)) == twin(foldedInto="1")


@pytest.mark.parametrize(("row", "eagle_id"), [(project(), MINE), (project(sources={"eagle": None}), None)])
def test_a_row_is_matched_only_with_eagles_record(row, eagle_id):
    assert matched_eagle_id(row) == eagle_id
