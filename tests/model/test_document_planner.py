import pytest

from ops.model.changes import Change, Note
from ops.model.deletion import is_being_deleted, with_delete_mark
from ops.model.document_planner import DocumentPlanner
from ops.model.parents import Parents
from ops.model.registry import build_registry
from tests.model.builders import (
    DAM,
    DOC,
    EARLY,
    MINE,
    NOTICE,
    PUBLIC,
    SEAL,
    STAFF,
    document,
    eagle_project,
    project,
    track_record,
    twin,
)

REGISTRY = build_registry([track_record()], [eagle_project()], notification_ids=[NOTICE])
RECORD = {"_id": DOC, "project": MINE, "displayName": "Final report", "read": PUBLIC}
TWIN = twin()["id"]


def decide(*copies, record=RECORD, projects=None, sent_to_eagle=()):
    stored = [project(), twin()] if projects is None else projects
    parents = Parents({row["id"]: row for row in stored}, lambda id: id == NOTICE)
    planner = DocumentPlanner(REGISTRY, {"1": MINE, TWIN: MINE}, {}, sent_to_eagle, writes_projects=True)
    return list(planner.decide(record, list(copies), parents))


def change(*copies, **options):
    (only,) = (each for each in decide(*copies, **options) if isinstance(each, Change))
    return only


def kinds(decisions):
    return [each.kind if isinstance(each, Note) else each.action for each in decisions]


@pytest.mark.parametrize(("parent", "partition"), [(MINE, "1"), (NOTICE, NOTICE)])
def test_a_new_document_goes_under_its_parent(parent, partition):
    assert change(record=RECORD | {"project": parent}).partition == partition


def test_a_new_document_claims_no_text():
    assert change(record=RECORD | {"contentExtracted": True}).desired["contentExtracted"] is False


@pytest.mark.parametrize(("field", "read"), [("read", STAFF), ("ownRead", PUBLIC)])
def test_a_hidden_project_caps_read_alone(field, read):
    assert change(projects=[project(level=STAFF)]).desired[field] == read


def test_a_document_without_a_known_parent_is_dropped():
    assert decide(record=RECORD | {"project": DAM}) == []


@pytest.mark.parametrize("projects", [[], [project(eagle_id=DAM)]], ids=["not stored", "another Eagle id"])
def test_a_new_document_waits_for_its_project(projects):
    assert kinds(decide(projects=projects)) == ["blocked"]


def test_a_document_that_demi_sent_to_eagle_gets_no_second_row():
    assert kinds(decide(sent_to_eagle={DOC})) == ["left_alone"]


def test_a_second_plan_changes_nothing():
    assert decide(change().desired) == []


def test_eagles_values_replace_the_stored_ones():
    assert change(document()).desired["displayName"] == "Final report"


@pytest.mark.parametrize("field", ["contentExtracted", "pdfTitle", "eaglePushedAt", "addedNextYear"])
def test_the_apps_fields_survive(field):
    assert change(document(**{field: "x"})).desired[field] == "x"


@pytest.mark.parametrize("fields", [SEAL, {"sourceSystem": "demi"}], ids=["sealed", "created in DEMI"])
def test_what_is_left_alone(fields):
    assert kinds(decide(document(**fields))) == ["left_alone"]


@pytest.mark.parametrize("field", ["read", "ownRead"])
def test_a_hold_stays(field):
    assert change(document(STAFF, levelHeldAt=EARLY)).desired[field] == STAFF


def test_a_soft_deleted_document_stays_hidden():
    assert change(document(read=STAFF, isDeleted=True)).desired["read"] == STAFF


def test_a_document_that_is_not_served_is_not_deleted():
    assert decide(document(), record=None) == []


def test_a_served_document_calls_off_its_delete():
    under_delete = with_delete_mark("documents", document(), EARLY, "devbox", "runs/1")
    assert not is_being_deleted(change(under_delete).desired)


def test_a_document_moves_from_the_twin_to_the_track_row():
    assert kinds(decide(document(projectId=TWIN))) == ["moved"]


def test_a_move_keeps_the_text():
    assert change(document(projectId=TWIN, contentExtracted=True)).desired["contentExtracted"]


def test_a_move_waits_for_its_project():
    assert kinds(decide(document(projectId=TWIN), projects=[twin()])) == ["blocked", "updated"]


def test_a_document_that_waits_to_move_is_not_published():
    assert change(document(STAFF, projectId=TWIN), projects=[twin()]).desired["read"] == STAFF


def test_a_leftover_copy_is_removed():
    leftover = document(projectId=TWIN)
    assert change(document(), leftover).source == leftover


def test_copies_that_nothing_tells_apart_are_blocked():
    assert kinds(decide(document(projectId="8"), document(projectId="9"))) == ["blocked"]


def test_a_document_is_capped_at_the_hidden_parent_that_eagle_names():
    projects = [project(), project("2", DAM, STAFF)]
    assert change(document(), record=RECORD | {"project": DAM}, projects=projects).desired["read"] == STAFF
