import pytest

from ops.model.changes import Change, Note
from ops.model.deletion import with_delete_mark
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.project_planner import ProjectPlan, TrackRecords
from tests.model.builders import DAM, EARLY, MINE, PUBLIC, SEAL, STAFF, TEAM, eagle_project, project, track_record, twin

SERVED, DENIED = {MINE: eagle_project()}, {MINE: None}
BOTH_SERVED = SERVED | {DAM: eagle_project(DAM)}
TWIN = twin()["id"]


def plan(*rows, guid=MINE, answers=SERVED, keep=(), kept_links=None):
    """Plan from these stored rows and an export from Track that has only project 1."""
    stored = {row["id"]: row for row in rows}
    track = TrackRecords([track_record(guid=guid)], stored, is_export=True)
    return ProjectPlan(track, frozenset(keep), stored, answers, kept_links or {})


def decisions(plan, id="1"):
    return list(plan.decide(Found("projects", {id: []}, Parents({}, lambda id: False))))


def test_a_new_project_is_created():
    assert [each.action for each in decisions(plan())] == ["created"]


def test_a_second_plan_changes_nothing():
    assert decisions(plan(plan().wanted("1"))) == []


@pytest.mark.parametrize(("guid", "read"), [(MINE, PUBLIC), (None, STAFF), (DAM, STAFF)])
def test_only_eagle_publishes_a_project(guid, read):
    assert plan(guid=guid).wanted("1")["read"] == read


def test_a_project_that_track_lacks_gets_an_eagle_row():
    assert plan(guid=None).wanted(TWIN)["read"] == PUBLIC


def test_a_denied_project_is_capped_at_staff():
    assert plan(project(), answers=DENIED).wanted("1")["read"] == STAFF


def test_a_denied_project_keeps_eagles_record():
    assert plan(project(), answers=DENIED).wanted("1")["sources"]["eagle"] == eagle_project()


@pytest.mark.parametrize(("answers", "read"), [(SERVED, PUBLIC), (DENIED, STAFF), ({}, STAFF)])
def test_a_track_row_calls_off_its_delete_and_only_eagle_shows_it_again(answers, read):
    row = plan(with_delete_mark("projects", project(), EARLY, "devbox", "runs/1"), answers=answers).wanted("1")

    assert row["read"] == read
    assert row.keys().isdisjoint({"opsDelete", "isDeleted"})


def test_a_denial_never_widens():
    assert plan(project(level=TEAM), answers=DENIED).wanted("1")["read"] == TEAM


def test_a_project_that_eagle_was_not_asked_about_stays_public():
    assert plan(project(), answers={}).wanted("1")["read"] == PUBLIC


@pytest.mark.parametrize("id", ["1", MINE])
def test_keep_ids_spares_a_denied_project(id):
    assert plan(project(), answers=DENIED, keep=[id]).wanted("1")["read"] == PUBLIC


def test_eagle_cannot_hide_a_project_that_demi_owns():
    assert plan(project(demiOwnedAt=EARLY), answers=DENIED).wanted("1")["read"] == PUBLIC


@pytest.mark.parametrize("fields", [{"levelHeldAt": EARLY}, {"demiOwnedAt": EARLY}, {"isDeleted": True}])
def test_eagle_cannot_publish_what_staff_hid(fields):
    assert plan(project(level=STAFF, **fields)).wanted("1")["read"] == STAFF


def test_a_sealed_project_gets_only_a_note():
    assert [type(each) for each in decisions(plan(project(**SEAL)))] == [Note]


def test_a_blank_guid_keeps_the_stored_link():
    assert plan(project(), guid=None).wanted("1")["eagleId"] == MINE


def test_a_relink_that_waits_keeps_the_stored_link():
    assert plan(project(), guid=DAM, answers=BOTH_SERVED, kept_links={"1": MINE}).wanted("1")["eagleId"] == MINE


def test_a_relink_that_waits_still_narrows():
    waiting = plan(project(), guid=DAM, answers=BOTH_SERVED | DENIED, kept_links={"1": MINE})
    assert waiting.wanted("1")["read"] == STAFF


def test_a_relinked_row_loses_the_old_projects_values():
    assert plan(project(pins=["old"]), guid=DAM, answers=BOTH_SERVED).wanted("1").get("pins") is None


def test_a_push_from_track_beats_the_export():
    pushed = project(trackPushedAt=5, sources={"track": track_record(name="Pushed"), "eagle": eagle_project()})
    assert plan(pushed).wanted("1")["name"] == "Pushed"


def test_a_hold_on_the_twin_hides_the_new_track_row():
    assert plan(twin(STAFF, levelHeldAt=EARLY)).wanted("1")["read"] == STAFF


def test_a_twin_is_no_wider_than_its_track_row():
    assert plan(project(level=STAFF, levelHeldAt=EARLY), twin()).wanted(TWIN)["read"] == STAFF


@pytest.mark.parametrize(("rows", "folded_into"), [([twin()], None), ([twin(), project()], "1")])
def test_a_twin_is_folded_only_once_its_track_row_is_stored(rows, folded_into):
    assert plan(*rows).wanted(TWIN).get("foldedInto") == folded_into


def test_a_twin_folded_into_another_project_is_not_taken_over():
    assert not any(isinstance(each, Change) for each in decisions(plan(twin(foldedInto="9"))))


def test_rows_that_share_an_eagle_id_wait_together():
    assert plan(project(), twin()).interdependent_ids() == {"1", TWIN}
