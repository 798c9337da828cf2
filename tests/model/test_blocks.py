"""A re-seed over rows that the app and Node's seed wrote. The stored rows are spelt out, not made by our merge."""

from copy import deepcopy

import pytest

from ops.model.projects import merge_project
from ops.model.registry import build_registry

OPEN = ["sysadmin", "staff", "public"]
THEN = "2021-06-01T07:00:00.000Z"
CLEARED = "1969-12-31T08:00:00.000Z"
TRACK = {"track_project_id": 7, "epic_guid": "e1", "name": "Mine", "address": "", "project_state_name": "Under Work"}
PHASE = {"_id": "p2", "name": "Referral"}
DECISION = {"_id": "c1", "name": "In Progress"}
CONTENT = {
    "name": "Eagle's mine",
    "status": "Operating",
    "region": "Peace",
    "legislationYear": 2002,
    "decisionDate": CLEARED,
    "phaseHistory": ["p1"],
    "reviewExtensions": [],
}
SEARCHED = CONTENT | {
    "_id": "e1",
    "read": OPEN,
    "pins": ["o5"],
    "proponent": {"_id": "o1", "name": "Acme", "city": "Nelson"},
    "currentPhaseName": PHASE | {"type": "projectPhase"},
    "eacDecision": DECISION | {"type": "eaDecisions"},
}
PROPONENT = {"proponentId": "o1", "proponentName": "Acme"}
PUSHED_BLOCK = CONTENT | PROPONENT | {"proponent": "o1", "currentPhaseName": PHASE, "eacDecision": DECISION}
PUSHED_BLOCK |= {"_id": "inner", "onlyPushed": True}
OLDER_BLOCK = {"name": "Old mine", "region": "Skeena"}
YEARS = {"currentLegislationYear": "legislation_2002", "legislationYearList": [2002]}
ASSESSMENT = {
    "legislationYear": 2002,
    "act": "2002 Environmental Assessment Act",
    "phases": [],
    "milestones": [],
    "currentPhase": {"id": "p2", "name": "Referral"},
    "decision": {"id": "c1", "name": "In Progress"},
    "decisionDate": None,
    "certificate": None,
    "trackWorkIds": [],
    "transitionDate": None,
}
ROW = PROPONENT | {
    "id": "7",
    "trackProjectId": 7,
    "eagleId": "e1",
    "sourceSystem": "track",
    "read": OPEN,
    "isPublished": True,
    "name": "Mine",
    "projectState": "Operating",
    "region": "Peace",
    "legislationYear": 2002,
    "decisionDate": None,
    "phaseHistory": ["p1"],
    "reviewExtensions": [],
    "pins": ["o5"],
    "projectType": None,
    "sector": None,
    "dateUpdated": None,
    "eacDecisionSort": "In Progress",
    "assessments": [ASSESSMENT],
    "phaseIds": ["p2", "p1"],
    "activeWork": None,
    "shortCode": "mine",
}


def seeded_by_node():
    items = {field: SEARCHED[field] for field in ("currentPhaseName", "eacDecision")}
    return deepcopy(ROW | items | {"sources": {"track": TRACK, "eagle": SEARCHED | PROPONENT}})


def pushed():
    root = {"_id": "e1", "read": OPEN, "write": ["staff"], "__v": 3, "pins": [{"_id": "o5", "name": "A Nation"}]}
    legislation = YEARS | {"legislation_1996": OLDER_BLOCK, "legislation_2002": PUSHED_BLOCK}
    rows_block = without(PUSHED_BLOCK, "reviewExtensions") | {"decisionDate": None}
    row = ROW | legislation | {"legislation_2002": rows_block, "currentPhaseName": PHASE, "eacDecision": DECISION}
    return deepcopy(row | {"sources": {"track": TRACK, "eagle": PUSHED_BLOCK | root | legislation}})


def without(record, *fields):
    return {field: value for field, value in record.items() if field not in fields}


def reseed(stored, record=SEARCHED, track=TRACK, twin=None, **changes):
    (built,) = build_registry([track], [record | changes]).projects
    before = deepcopy(stored)
    row = merge_project(built, stored, twin)
    assert stored == before
    assert merge_project(built, row, twin) == row
    return row


def blocks(row, year=2002):
    return row[f"legislation_{year}"], row["sources"]["eagle"][f"legislation_{year}"]


@pytest.mark.parametrize("stored", [seeded_by_node(), pushed()], ids=["Node's seed", "a push"])
def test_a_row_that_node_wrote_is_unchanged_when_upstream_is(stored):
    assert reseed(stored) == stored


def test_a_new_row_is_the_one_that_node_would_write():
    assert reseed(None, track=TRACK | {"address": None}) == without(seeded_by_node(), "shortCode") | {
        "sources": {"track": TRACK | {"address": None}, "eagle": SEARCHED | PROPONENT}
    }


def test_a_reseed_refreshes_the_current_block_on_the_row_and_in_its_source():
    changes = {"status": "Closed", "region": "", "currentPhaseName": {"_id": "p3", "name": "Complete"}}
    row = reseed(pushed(), **changes)
    assert blocks(row) == tuple(block | changes for block in blocks(pushed()))
    assert blocks(row, 1996) == (OLDER_BLOCK, OLDER_BLOCK)
    assert (row["projectState"], row["region"]) == ("Closed", None)
    assert row["assessments"][0]["currentPhase"] == {"id": "p3", "name": "Complete"}


def test_root_fields_stay_out_of_the_block():
    row = reseed(pushed(), read=["staff"], pins=[], cacEmail="a@example.org", score=1, __v=4)
    assert blocks(row) == blocks(pushed())


def test_the_rows_block_has_no_review_lists_or_cleared_dates():
    changes = {"reviewExtensions": [{"_id": "x1", "days": 5}], "activeDate": CLEARED}
    on_the_row, in_the_source = blocks(reseed(pushed(), **changes))
    assert changes.items() <= in_the_source.items()
    assert (on_the_row["activeDate"], "reviewExtensions" in on_the_row) == (None, False)


def test_an_edited_review_entry_is_not_mistaken_for_the_same_reference():
    row = reseed(reseed(pushed(), reviewExtensions=[{"_id": "x1", "days": 5}]), reviewExtensions=[{"_id": "x1"}])
    assert blocks(row)[1]["reviewExtensions"] == [{"_id": "x1"}]


def test_a_change_of_act_makes_a_new_block_and_keeps_the_old_one():
    row = reseed(pushed(), legislationYear=2018, status="Transitioned")
    for holder in (row, row["sources"]["eagle"]):
        assert (holder["currentLegislationYear"], holder["legislationYearList"]) == ("legislation_2018", [2002, 2018])
        assert holder["legislation_2018"]["status"] == "Transitioned"
        assert "onlyPushed" not in holder
    assert blocks(row) == blocks(pushed())
    assert [each["legislationYear"] for each in row["assessments"]] == [2002, 2018]


def test_an_earlier_act_is_listed_in_order():
    assert reseed(pushed(), legislationYear=1996)["legislationYearList"] == [1996, 2002]


def test_without_a_fetched_year_the_stored_current_block_is_refreshed():
    row = reseed(pushed(), without(SEARCHED, "legislationYear"), status="Closed")
    assert [block["status"] for block in blocks(row)] == ["Closed", "Closed"]


def test_year_fields_without_blocks_follow_too():
    row = reseed(seeded_by_node() | YEARS, legislationYear=2018)
    assert (row["currentLegislationYear"], "legislation_2018" in row) == ("legislation_2018", False)


@pytest.mark.parametrize(
    ("proponent", "expected"),
    [
        ({"_id": "o2", "name": "New"}, ("o2", "New")),
        ({"_id": "o1", "name": "Renamed"}, ("o1", "Renamed")),
        ("o1", ("o1", "Acme")),
        ("o2", ("o2", None)),
        (None, (None, None)),
    ],
)
def test_the_blocks_proponent_id_and_name_follow_the_fetched_proponent(proponent, expected):
    for block in blocks(reseed(pushed(), proponent=proponent)):
        assert (block["proponentId"], block["proponentName"]) == expected


def test_a_block_without_a_proponent_id_is_not_given_one():
    stored = pushed()
    for holder in (stored, stored["sources"]["eagle"]):
        holder["legislation_2002"] = without(holder["legislation_2002"], *PROPONENT)
    assert reseed(stored) == stored


def test_a_renamed_list_item_follows():
    row = reseed(pushed(), eacDecision=DECISION | {"name": "Under Way"})
    assert (row["eacDecisionSort"], row["assessments"][0]["decision"]["name"]) == ("Under Way", "Under Way")


def test_a_decision_that_the_search_no_longer_gives_leaves_the_block_and_the_assessment():
    row = reseed(pushed(), without(SEARCHED, "eacDecision"))
    assert [block["eacDecision"] for block in blocks(row)] == [None, None]
    assert (row["assessments"][0]["decision"], "eacDecision" in row) == (None, False)


def test_a_field_that_only_the_block_has_stays_on_the_row_as_the_app_would_put_it_back():
    assert reseed(pushed(), without(SEARCHED, "region", "status")) == pushed()


def test_an_owned_rows_own_blocks_are_left_alone():
    owned = pushed() | {"demiOwnedAt": THEN}
    row = reseed(owned, legislationYear=2018, region="Skeena")
    assert without(row, "sources") == without(owned, "sources")
    assert row["sources"]["eagle"]["legislation_2018"]["region"] == "Skeena"


def test_an_owned_rows_state_changes_only_when_tracks_does():
    owned = pushed() | {"demiOwnedAt": THEN}
    assert reseed(owned, status="Withdrawn")["projectState"] == "Operating"
    assert reseed(owned, track=TRACK | {"project_state_name": "Closed"})["projectState"] == "Closed"


def test_a_pushed_delete_clears_when_eagle_serves_the_project_again():
    deleted = pushed() | {"isDeleted": True, "read": ["staff"], "isPublished": False}
    deleted["sources"]["eagle"]["isDeleted"] = True
    assert reseed(deleted) == pushed()


def test_a_taken_over_twins_block_is_refreshed():
    twin = pushed() | {"id": "eagle-e1", "sourceSystem": "eagle", "trackProjectId": None}
    twin["sources"]["track"] = None
    row = reseed(None, twin=twin, status="Closed")
    assert [block["status"] for block in blocks(row)] == ["Closed", "Closed"]


@pytest.mark.parametrize("has_a_twin", [False, True])
def test_blocks_do_not_follow_a_row_to_another_eagle_project(has_a_twin):
    other = {"_id": "e2", "read": OPEN, "name": "Dam", "legislationYear": 2018}
    twin = merge_project(build_registry([], [other]).projects[0], None) if has_a_twin else None
    row = reseed(pushed(), other, TRACK | {"epic_guid": "e2"}, twin)
    assert [field for field in row | row["sources"]["eagle"] if field.startswith("legislation")] == ["legislationYear"]
    assert ([each["legislationYear"] for each in row["assessments"]], row["phaseIds"]) == ([2018], [])
