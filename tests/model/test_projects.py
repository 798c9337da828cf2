import pytest

from ops.model.projects import is_native, merge_project, narrow_project, withdraw_project
from ops.model.registry import build_registry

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
    assert "proponentId" not in row["sources"]["eagle"]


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
    assert [is_native(row) for row in rows] == [False, False, False, True]
