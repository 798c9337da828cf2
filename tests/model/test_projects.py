import pytest

from ops.model.projects import merge_project, narrow_project, was_created_in_demi, withdraw_project
from ops.model.registry import build_registry
from ops.model.rows import BadRecord

OPEN = ["sysadmin", "staff", "public"]
THEN = "2026-01-01T00:00:00.000Z"
TRACK = {"track_project_id": 7, "epic_guid": "e1", "name": "Mine"}
EAGLE = {"_id": "e1", "read": OPEN, "name": "Eagle's mine", "region": "Peace", "location": "Hudson's Hope"}
SEALED = {"read": ["compliance"], "isPublished": False, "sealedAt": THEN}
STAFF_ONLY = {"read": ["staff"], "isPublished": False}


def built(track=None, **eagle):
    return build_registry([TRACK | (track or {})], [EAGLE | eagle]).projects[0]


def unmatched(**track):
    return build_registry([TRACK | track], []).projects[0]


def stored(track=None, **eagle):
    return merge_project(built(track, **eagle), None) | {"_etag": "1", "updatedAt": THEN}


def twin(**fields):
    return merge_project(build_registry([], [EAGLE]).projects[0], None) | {"_etag": "2"} | fields


def test_a_new_row_gets_every_sort_key():
    row = stored(dateAdded="2026-01-01", currentPhaseName="p1", eacDecision={"_id": "c1", "name": "Issued"})
    assert (row["proponentName"], row["projectType"], row["sector"]) == (None, None, None)
    assert (row["dateUpdated"], row["eacDecisionSort"]) == (THEN, "Issued")
    assert row["currentPhaseName"] == {"_id": "p1", "name": None}
    assert stored(dateAdded="2026-01-01", dateUpdated="1970-01-01")["dateUpdated"] is None


@pytest.mark.parametrize(
    ("added", "updated"),
    [
        ("Tue Mar 03 2020 10:15:00 GMT-0800 (Pacific Standard Time)", "2020-03-03T18:15:00.000Z"),
        ("Tue Mar 03 2020 10:15:00 GMT+0530", "2020-03-03T04:45:00.000Z"),
        ("Tue Mar 03 2020 10:15:00 GMT+0000 (UTC)", "2020-03-03T10:15:00.000Z"),
        ("Tue Mar 33 2020 10:15:00 GMT-0800 (PST)", None),
        ("Invalid Date", None),
    ],
)
def test_date_updated_falls_back_to_a_date_added_in_javascripts_long_form(added, updated):
    row = stored(dateAdded=added)
    assert (row["dateAdded"], row["dateUpdated"]) == (added, updated)
    assert merge_project(built(dateAdded=added), row) == row
    assert merge_project(built(dateAdded=added), row | {"dateUpdated": None}) == row


@pytest.mark.parametrize(("flag", "text"), [(True, "TRUE"), (False, "false"), (False, " No"), (True, "1"), (None, "")])
def test_a_track_record_saved_as_text_gives_the_same_row(flag, text):
    clean = {"is_active": flag, "description": None}
    as_text = {"track_project_id": "7", "is_active": text, "description": ""}
    assert repr(stored(as_text)) == repr(stored(clean))
    assert stored(as_text).get("isActive") is flag


def test_an_is_active_that_is_neither_true_nor_false_is_named():
    with pytest.raises(BadRecord, match="Track project 7: is_active should be true or false, not 'maybe'"):
        built({"is_active": "maybe"})


@pytest.mark.parametrize(
    ("longitude", "latitude", "point"),
    [
        ("121d30m00sW", "50D 15M 00S N", [-121.5, 50.25]),
        ("-121d30m", "50d15m0s", [-121.5, 50.25]),
        ("W 121°30'0s", "50dN", [-121.5, 50]),
        ("121d30mW", "50d15m0sS", None),
        ("121d30mW", "50d15mS", None),
        ("121d30mW", "50 15 0 S", None),
    ],
)
def test_degrees_minutes_and_seconds_may_be_marked_with_letters(longitude, latitude, point):
    assert built({"longitude": longitude, "latitude": latitude}).get("centroid", {}).get("coordinates") == point


def test_an_empty_list_fills_the_lists_that_staff_manage():
    lists = {"pins": [], "pinsRead": [], "reviewExtensions": [], "reviewSuspensions": []}
    assert lists.items() <= stored(**lists).items()
    assert lists.items() <= merge_project(built(**lists), stored()).items()


def assessed(row):
    (assessment,) = row["assessments"]
    return assessment["currentPhase"]["id"], (assessment["certificate"] or {}).get("number"), row["phaseIds"]


@pytest.mark.parametrize(
    ("guard", "phase"),
    [({}, "p2"), ({"demiOwnedAt": THEN}, "p1"), ({"staffEditedAt": {"currentPhaseName": THEN}}, "p1")],
)
def test_the_derived_fields_follow_whatever_the_merge_lets_through(guard, phase):
    before = stored(legislationYear=2002, currentPhaseName="p1") | guard
    row = merge_project(built({"ea_certificate": "M21-01"}, legislationYear=2002, currentPhaseName="p2"), before)
    assert assessed(row) == (phase, "M21-01", [phase])


def test_the_derived_fields_follow_track_when_eagle_no_longer_serves_the_project():
    row = merge_project(unmatched(ea_certificate="M21-01"), stored(legislationYear=2002, currentPhaseName="p1"))
    assert assessed(row) == ("p1", "M21-01", ["p1"])


@pytest.mark.parametrize("before", [None, merge_project(unmatched(epic_guid=""), None)])
def test_the_derived_fields_are_made_afresh_for_a_taken_over_twin(before):
    owned = twin(demiOwnedAt=THEN, legislationYear=2002, currentPhaseName={"_id": "p1", "name": "Referral"})
    owned["staffEditedAt"] = {"currentPhaseName": THEN}
    assert assessed(merge_project(built({"ea_certificate": "M21-01"}), before, owned)) == ("p1", "M21-01", ["p1"])


def test_the_apps_fields_and_a_reordered_read_list_are_no_change():
    row = stored() | {"phases": [1], "shortCode": "m", "eaglePushedAt": 5, "municipality": "X"}
    row["sources"] = row["sources"] | {"wildfire": {"near": True}}
    assert merge_project(built(read=OPEN[::-1]), row) == row


def test_a_value_that_upstream_lost_is_removed():
    before = stored({"description": "Old"}, commodity="Coal", eacDecision={"name": "Issued"}, sector="Mines")
    assert merge_project(built(commodity=""), before) == stored(commodity="")


def test_values_that_only_a_push_carries_survive_in_the_row_and_its_source():
    row = stored(featuredDocuments=["d1"], applicableRegulation="r", proponentId="o1", legislation_2002={"build": "x"})
    assert merge_project(built(), row) == row


def test_a_new_proponent_replaces_the_pushed_one():
    row = merge_project(built(proponent={"_id": "o2", "name": "New"}), stored(proponentId="o1", proponentName="Old"))
    assert (row["proponentId"], row["proponentName"]) == ("o2", "New")
    assert (row["sources"]["eagle"]["proponentId"], row["sources"]["eagle"]["proponentName"]) == ("o2", "New")


def test_pushed_values_do_not_follow_a_row_to_another_eagle_project():
    row = merge_project(built({"epic_guid": "e2"}, _id="e2"), stored(featuredDocuments=["d1"]))
    assert row == stored({"epic_guid": "e2"}, _id="e2")


def test_a_bare_id_does_not_replace_the_list_item_that_it_names():
    phase = {"_id": "p1", "name": "Construction"}
    assert merge_project(built(currentPhaseName="p1"), stored(currentPhaseName=phase))["currentPhaseName"] == phase


def test_the_export_file_keeps_a_certificate_that_only_tracks_api_can_clear():
    row = stored({"ea_certificate": "M-1"})
    assert merge_project(built(), row) == row
    assert "eaCertificate" not in merge_project(built({"ea_certificate": None}), row)


def test_fill_only_fields_are_written_once():
    row = merge_project(built(pins=["o1"], cacEmail="a@example.org"), stored() | {"pins": [], "projectCAC": True})
    assert (row["pins"], row["cacEmail"], row["projectCAC"]) == ([], "a@example.org", True)


def test_a_staff_edit_keeps_its_value_or_its_absence():
    edited = stored() | {"name": "Edited", "staffEditedAt": {"name": THEN, "description": THEN}}
    row = merge_project(built({"name": "New", "description": "New", "address": "New"}), edited)
    assert (row["name"], "description" in row, row["address"]) == ("Edited", False, "New")


def test_a_row_that_demi_owns_follows_track_alone():
    owned = stored({"abbreviation": "M"}) | STAFF_ONLY | {"demiOwnedAt": THEN, "region": "Skeena"}
    row = merge_project(built({"name": "New"}, commodity="Coal", location="New", centroid=[-125, 55]), owned)
    assert (row["name"], row["address"], row["region"], row["read"]) == ("New", "Hudson's Hope", "Skeena", ["staff"])
    assert not {"abbreviation", "commodity", "centroid"} & row.keys()


@pytest.mark.parametrize("row", [stored() | SEALED, {"id": "7", "sourceSystem": "demi", "read": OPEN}])
def test_sealed_and_native_rows_come_back_unchanged(row):
    assert merge_project(built({"name": "New"}), row, twin()) == row
    assert withdraw_project(row) == narrow_project(row, ["team"]) == row


@pytest.mark.parametrize("guard", [{"levelHeldAt": THEN}, {"isDeleted": True}])
def test_a_hold_or_soft_delete_is_not_widened_but_can_be_narrowed(guard):
    row = stored() | STAFF_ONLY | guard
    assert merge_project(built(), row) == row
    assert merge_project(built(read=["team"]), row)["read"] == ["team"]


def test_eagles_own_delete_clears_when_eagle_serves_the_record_again():
    row = stored() | STAFF_ONLY | {"isDeleted": True}
    row["sources"] = row["sources"] | {"eagle": EAGLE | {"isDeleted": True}}
    assert merge_project(built(), row) == stored()
    assert merge_project(unmatched(), row) == row


@pytest.mark.parametrize("read", [OPEN, ["sysadmin"]])
def test_without_its_eagle_record_a_row_keeps_its_eagle_fields_and_level(read):
    before = stored({"description": "Old"}, read=read, status="Operating", centroid=[-125, 55])
    row = merge_project(unmatched(name="New"), before)
    assert row == stored({"name": "New"}, read=read, status="Operating", centroid=[-125, 55])


def test_a_row_that_the_track_sync_created_stays_at_team():
    row = merge_project(unmatched(), None) | {"read": ["team"]}
    assert merge_project(unmatched(), row) == row


def test_a_new_track_row_takes_its_twin_but_not_the_sync_state():
    row = merge_project(built(), None, twin(shortCode="m", vis={"a": 1}, syncOut={}, syncVersion=3))
    assert row == merge_project(built(), None) | {"shortCode": "m", "vis": {"a": 1}}


@pytest.mark.parametrize("before", [None, merge_project(unmatched(epic_guid=""), None)])
@pytest.mark.parametrize("rebuilt", [built(), unmatched()])
@pytest.mark.parametrize(
    "guard",
    [
        SEALED,
        {"read": ["team"], "levelHeldAt": THEN},
        {"read": ["team"], "demiOwnedAt": THEN},
        STAFF_ONLY | {"isDeleted": True},
    ],
)
def test_a_twins_seal_hold_or_soft_delete_is_never_lost(before, rebuilt, guard):
    row = merge_project(rebuilt, before, twin(**guard))
    assert guard.items() <= row.items()
    assert (row["id"], row["sourceSystem"], row["isPublished"]) == ("7", "track", False)
    assert merge_project(rebuilt, row, twin(**guard)) == row


def test_a_twin_does_not_lift_the_stored_rows_own_hold():
    held = merge_project(unmatched(epic_guid=""), None) | {"read": ["team"], "levelHeldAt": THEN}
    assert merge_project(built(), held, twin())["read"] == ["team"]


def test_a_twins_staff_edit_wins_over_an_unmatched_track_row():
    edited = twin(name="Edited", staffEditedAt={"name": THEN})
    assert merge_project(built(), merge_project(unmatched(epic_guid=""), None), edited)["name"] == "Edited"


def test_a_public_twin_does_not_publish_a_project_that_eagle_does_not_serve():
    assert merge_project(unmatched(), None, twin())["read"] == ["staff"]


def test_a_matched_row_ignores_its_emptied_twin():
    assert merge_project(built(), stored(), twin(levelHeldAt=THEN, **STAFF_ONLY)) == stored()


def test_a_withdrawn_project_is_capped_at_staff():
    assert withdraw_project(stored()) == stored() | STAFF_ONLY
    for row in (stored() | {"demiOwnedAt": THEN}, stored(read=["project-team", "sysadmin"])):
        assert withdraw_project(row) == row


def test_an_emptied_twin_is_narrowed_and_never_widened():
    assert narrow_project(twin(), ["staff"]) == twin(**STAFF_ONLY)
    assert narrow_project(twin(**STAFF_ONLY), OPEN) == twin(**STAFF_ONLY)


def test_a_rows_origin_is_read_from_its_sources():
    rows = (stored(), twin(), unmatched(), {"id": "own-1", "sourceSystem": "demi", "eagleId": "e1"})
    assert [was_created_in_demi(row) for row in rows] == [False, False, False, True]
