from datetime import UTC, datetime

import pytest

from ops.model import chunks

EARLY, LATE = "2025-01-01T00:00:00.000Z", "2025-06-01T00:00:00.000Z"
FIELDS = chunks.ParentFields()
WANTED = FIELDS.of({"projectId": "7", "typeId": "letter"})
RIGHT = {"projectId": "7", "typeId": "letter", "parentFieldsVersion": 1}


@pytest.mark.parametrize(
    ("change", "causes"),
    [
        ({}, ()),
        ({"milestoneId": None}, ()),
        ({"parentFieldsVersion": None}, ("never stamped",)),
        ({"parentFieldsVersion": "1"}, ("never stamped",)),
        ({"parentFieldsVersion": 0, "typeId": "map"}, ("old version",)),
        ({"typeId": None, "milestoneId": "review"}, ("typeId", "milestoneId")),
        ({"projectId": 7}, ("projectId",)),
    ],
)
def test_a_chunk_is_stale_by_its_version_or_by_a_field(change, causes):
    assert FIELDS.why_stale(RIGHT | change, WANTED) == causes


def test_a_stamp_holds_text_or_an_explicit_null():
    stamp = FIELDS.stamp({"projectId": 7, "typeId": ""}, EARLY)
    assert (stamp["projectId"], stamp["typeId"], stamp["milestoneId"]) == ("7", "", None)


def test_only_a_higher_number_is_ahead():
    assert [FIELDS.is_ahead({"parentFieldsVersion": each}) for each in (2, 1, None, "9")] == [True, False, False, False]


@pytest.mark.parametrize(
    ("flag", "token", "instant"), [(True, EARLY, EARLY), (False, EARLY, LATE), (True, None, LATE), (True, "soon", LATE)]
)
def test_the_instant_is_the_token_of_a_raised_flag_or_else_the_walks_start(flag, token, instant):
    assert chunks.stamp_instant({"parentFieldsPending": flag, "parentFieldsPendingAt": token}, LATE) == instant


def test_a_new_token_passes_one_from_a_clock_that_ran_ahead():
    now = datetime(2025, 3, 1, tzinfo=UTC)
    assert chunks.next_token({"parentFieldsPendingAt": EARLY}, now) == "2025-03-01T00:00:00.000Z"
    assert chunks.next_token({"parentFieldsPendingAt": LATE}, now) == "2025-06-01T00:00:00.001Z"


def test_of_two_copies_the_marked_one_owns_the_chunks_or_else_the_latest():
    old, new = {"projectId": "a", "updatedAt": LATE}, {"projectId": "b", "updatedAt": EARLY}
    assert chunks.current_copy([new, old]) is old
    new |= {"movedFromProjectId": "a", "movedFromEtag": "etag"}
    assert chunks.current_copy([old, new]) is new
