import pytest

from ops.model.moves import (
    change_ending_move,
    current_and_leftover,
    in_stored_partition,
    is_being_moved,
    merge_leftover,
    no_wider_than_other_copies,
)
from tests.model.builders import EARLY, LATE, SEAL, SEALED, STAFF, document

OLD = document()
NO_MARKER = document(projectId="2", _etag="e2")
NEW = NO_MARKER | {"movedFromProjectId": "1", "movedFromEtag": "e1"}
HIDDEN_ON_PURPOSE = [{"levelHeldAt": LATE}, {"isDeleted": True}]


def rewritten(**fields):
    """Return the old copy, as another writer left it after the move began."""
    return document(_etag="e3", **fields)


@pytest.mark.parametrize("copies", [[OLD, NEW], [NEW, OLD]])
def test_the_copy_with_the_move_marker_is_current(copies):
    assert current_and_leftover(copies, "1") == (NEW, OLD)


def test_of_two_copies_that_name_each_other_the_one_that_was_made_last_is_current():
    moved_back = document(_etag="e3", movedFromProjectId="2", movedFromEtag="e2")

    assert current_and_leftover([NEW, moved_back], None) == (moved_back, NEW)


def test_without_a_move_marker_the_copy_in_the_right_partition_is_current():
    assert current_and_leftover([OLD, NO_MARKER], "2") == (NO_MARKER, OLD)


@pytest.mark.parametrize("copies", [[OLD, NO_MARKER], [OLD, NEW, document(projectId="3")]], ids=["two", "three"])
def test_other_copies_are_not_guessed_at(copies):
    assert current_and_leftover(copies, "3") is None


@pytest.mark.parametrize(("copies", "expected"), [([OLD, NEW], True), ([NEW], False), ([OLD, NO_MARKER], False)])
def test_a_move_is_under_way_while_its_marker_names_a_copy(copies, expected):
    assert is_being_moved(copies) is expected


def test_a_move_ends_by_removing_the_old_copy():
    assert change_ending_move([OLD, NEW]).source == OLD


@pytest.mark.parametrize("fields", [SEAL, {"eaglePushedAt": 5}], ids=["sealed", "pushed to"])
def test_a_seal_or_a_later_push_keeps_the_old_copy(fields):
    assert change_ending_move([rewritten(**fields), NEW]).source == NEW


def test_a_sealed_old_copy_is_not_changed():
    assert change_ending_move([rewritten(**SEAL), NEW | {"pdfTitle": "x"}]).desired == rewritten(**SEAL)


def test_a_cancelled_move_keeps_a_takedown_of_the_new_copy():
    taken_down = NEW | {"read": STAFF, "ownRead": STAFF, "levelHeldAt": LATE}
    assert change_ending_move([rewritten(eaglePushedAt=5), taken_down]).desired["read"] == STAFF


def test_an_untouched_old_copy_adds_nothing():
    assert merge_leftover(NEW | {"displayName": "New"}, OLD)["displayName"] == "New"


def test_a_write_during_the_move_survives():
    assert merge_leftover(NEW, rewritten(displayName="Edited"))["displayName"] == "Edited"


@pytest.mark.parametrize(("field", "value"), [("read", STAFF), ("ownRead", STAFF), ("levelHeldAt", LATE)])
def test_a_takedown_during_the_move_survives(field, value):
    assert merge_leftover(NEW, rewritten(level=STAFF, levelHeldAt=LATE))[field] == value


def test_the_old_copy_never_widens_the_new():
    assert merge_leftover(NEW | {"read": STAFF}, rewritten())["read"] == STAFF


@pytest.mark.parametrize(("new_at", "old_at"), [(EARLY, LATE), (LATE, EARLY)])
def test_the_later_extraction_survives(new_at, old_at):
    merged = merge_leftover(NEW | {"contentExtractedAt": new_at}, rewritten(contentExtractedAt=old_at))
    assert merged["contentExtractedAt"] == LATE


def test_a_leftover_without_a_move_marker_only_fills_gaps():
    assert merge_leftover(NO_MARKER, document(displayName="Old", type="Map")) == NO_MARKER | {"type": "Map"}


@pytest.mark.parametrize("fields", HIDDEN_ON_PURPOSE)
def test_no_copy_is_wider_than_one_hidden_on_purpose(fields):
    assert no_wider_than_other_copies(NEW, [NEW, document(STAFF, **fields)])["read"] == STAFF


def test_no_copy_is_wider_than_a_sealed_one():
    assert no_wider_than_other_copies(NEW, [NEW, document(**SEAL)])["read"] == SEALED


def test_the_old_copy_is_no_wider_than_the_current():
    assert no_wider_than_other_copies(OLD, [OLD, NEW | {"read": STAFF}])["read"] == STAFF


def test_a_row_that_cannot_move_yet_does_not_widen():
    assert in_stored_partition(NO_MARKER, document(STAFF))["read"] == STAFF
