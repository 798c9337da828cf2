"""What a rule may do to a row, and what it may not."""

import pytest

from ops.jobs.patch import REMOVE, Patch
from ops.jobs.patch.edits import with_edits
from ops.jobs.patch.limits import BrokenRule, require_allowed
from tests import world
from tests.jobs.patch.helpers import only, rule
from tests.support import failed_gates, run, writes
from tests.world import EARLIER, PUBLIC, STAFF

SHOWN = {"id": "a", "projectId": "1", "read": PUBLIC, "isPublished": True, "sourceSystem": "eagle"}
HIDDEN = SHOWN | {"read": STAFF, "isPublished": False}
HIDE = {"read": STAFF, "isPublished": False}
POINT = {"type": "Point", "coordinates": [-125.1, 54.2]}


def gate_of(container, row, edits):
    try:
        require_allowed(container, row, with_edits(row, edits))
    except BrokenRule as error:
        return error.gate
    return None


@pytest.mark.parametrize(
    ("container", "row", "edits"),
    [
        *((container, SHOWN, HIDE) for container in ("documents", "projects", "comments", "chunks", "lists")),
        ("documents", SHOWN, {"ownRead": STAFF}),
        ("documents", SHOWN, {"read": REMOVE}),
        ("documents", SHOWN, {"isPublished": False}),
        ("documents", SHOWN, {"isDeleted": True}),
        ("documents", SHOWN, {"levelHeldAt": EARLIER}),
        ("documents", HIDDEN | {"levelHeldAt": EARLIER}, {"levelHeldAt": "2026-01-01T00:00:00.000Z"}),
        ("documents", SHOWN | {"scanStatus": "infected"}, {"scanStatus": "clean"}),
        ("documents", SHOWN, {"documentSource": "UPDATE"}),
        ("documents", SHOWN, {"sourceSystem": "demi"}),
        ("projects", SHOWN, {"demiOwnedAt": EARLIER}),
        ("projects", HIDDEN | {"eagleId": "b"}, {"eagleId": "c"}),
        ("projects", SHOWN | {"sources": {"eagle": {"read": PUBLIC}}}, {"sources": None}),
        ("comments", SHOWN | {"sources": {"eagle": {"read": PUBLIC}}}, {"sources.eagle.read": STAFF}),
        ("updates", SHOWN | {"status": "draft"}, {"status": REMOVE}),
        ("updates", SHOWN | {"publishDate": "2099-01-01"}, {"publishDate": EARLIER}),
        ("updates", SHOWN, {"projectId": "other"}),
        ("updates", SHOWN | {"sources": {"eagle": {"status": "published"}}}, {"sources.eagle.status": None}),
        ("chunks", SHOWN, {"projectId": "2"}),
        ("inspections", SHOWN | {"inspection": "a"}, {"projectId": "other"}),
    ],
)
def test_a_rule_cant_hide_a_row_or_change_what_decides_its_access(container, row, edits):
    assert gate_of(container, row, edits) == "rule_keeps_level"


@pytest.mark.parametrize(
    ("container", "row", "edits"),
    [
        ("documents", HIDDEN, {"read": PUBLIC, "isPublished": True}),
        ("documents", HIDDEN, {"ownRead": PUBLIC}),
        ("documents", HIDDEN, {"isPublished": True}),
        ("documents", HIDDEN | {"levelHeldAt": EARLIER}, {"levelHeldAt": REMOVE}),
        ("documents", SHOWN, {"s3Key": "other.pdf"}),
        ("documents", SHOWN | {"searchVis": "description:2"}, {"searchVis": None}),
        ("documents", SHOWN | {"searchVis": "{}"}, {"vis.description": 2}),
        ("documents", HIDDEN, {"read": ["staff", "proponent"]}),
        ("updates", HIDDEN | {"sources": {"eagle": {}}}, {"sources.eagle.active": True}),
        ("projects", SHOWN, {"pinsRead": ["public"]}),
        ("projects", SHOWN, {"projectCACPublished": True}),
        ("projects", SHOWN, {"vis.pins": 3}),
        ("projects", SHOWN, {"vis.cacEmail": 4}),
        ("projects", SHOWN, {"vis.description": "2"}),
        ("projects", SHOWN | {"vis": {"description": 2}}, {"vis.description": 3}),
        ("projects", SHOWN | {"vis": {"description": 2}}, {"vis": REMOVE}),
        ("comments", SHOWN | {"isAnonymous": True}, {"isAnonymous": False}),
        ("comments", HIDDEN | {"sources": {"eagle": {"read": STAFF}}}, {"sources.eagle.read": PUBLIC}),
    ],
)
def test_a_rule_cant_show_a_row_or_a_field(container, row, edits):
    assert gate_of(container, row, edits) == "rule_never_widens"


@pytest.mark.parametrize(
    ("container", "edits"),
    [
        ("projects", {"centroid": [-125.1, 54.2]}),
        ("projects", {"centroid": POINT | {"coordinates": [54.2, -125.1]}}),
        ("projects", {"proponentName": {"name": "Acme"}}),
        ("projects", {"decisionDate": "last May"}),
        ("projects", {"centroid": POINT | {"coordinates": [True, False]}}),
        ("projects", {"description": "é" * 20_000}),
        ("projects", {"activeWork": 5}),
        ("updates", {"headline": {"en": "A decision"}}),
        ("documents", {"fileSize": "12 KB"}),
        ("documents", {"isFeatured": "yes"}),
        ("documents", {"typeId": ["a"]}),
        ("chunks", {"pageNumber": "7"}),
        ("chunks", {"pageNumber": True}),
    ],
)
def test_a_value_must_fit_its_index_column(container, edits):
    assert gate_of(container, SHOWN, edits) == "rule_fits_index"


@pytest.mark.parametrize(
    ("container", "edits"),
    [
        ("documents", {"id": "other"}),
        ("documents", {"projectId": REMOVE}),
        ("documents", {"_ts": 1}),
        ("documents", {"eaglePushedAt": 9_999_999_999_999}),
        ("documents", {"sealedAt": EARLIER}),
        ("chunks", {"content": REMOVE}),
        ("chunks", {"content": " "}),
    ],
)
def test_a_rule_cant_change_a_key_or_empty_a_chunk(container, edits):
    assert gate_of(container, SHOWN | {"content": "Text"}, edits) == "rule_keeps_keys"


@pytest.mark.parametrize(
    ("container", "row", "edits"),
    [
        ("chunks", {"id": "a", "read": PUBLIC}, {"isPublished": True}),
        ("documents", SHOWN, {"ownRead": ["sysadmin", "staff", "public"]}),
        ("documents", HIDDEN, {"ownRead": STAFF, "isDeleted": False}),
        ("documents", SHOWN | {"documentSource": "PROJECT"}, {"documentSource": "COMMENT"}),
        ("projects", SHOWN, {"vis.description": 2}),
        ("projects", SHOWN | {"vis": {"description": 2}}, {"vis": {"description": 1}}),
        ("projects", SHOWN | {"pinsRead": PUBLIC, "projectCACPublished": True}, {"pinsRead": STAFF}),
        ("projects", SHOWN | {"centroid": "damaged"}, {"sector": None, "region": "Peace"}),
        ("projects", SHOWN, {"centroid": POINT, "decisionDate": EARLIER}),
        ("comments", SHOWN | {"isAnonymous": False}, {"isAnonymous": True}),
    ],
)
def test_a_rule_may_fill_in_what_changes_nobodys_access_and_turn_a_dial_down(container, row, edits):
    assert gate_of(container, row, edits) is None


@pytest.mark.parametrize(
    ("body", "gate", "why"),
    [
        ("return {'n': 1 / 0}", "rule_runs", "ZeroDivisionError: division by zero, at line 5"),
        ("raise SystemExit", "rule_runs", "SystemExit"),
        ("return 'text'", "rule_runs", "returned a str"),
        ("row['region'] = 'Other'", "rule_runs", "altered its argument"),
        ("return {'n': {1, 2}}", "rule_runs", "not JSON serializable"),
        ("del row['vis']['description']; return row", "rule_runs", "removed vis.description from its argument"),
        ("return {'projectId': '2'}", "rule_keeps_keys", "changes projectId"),
        ("return {'vis': None}", "rule_never_widens", "use takedown"),
        (f"return {HIDE}", "rule_keeps_level", "use takedown"),
        ("return {'isDeleted': True}", "rule_keeps_level", "use takedown"),
        ("return {'fileSize': 'large'}", "rule_fits_index", "fileSize must be a whole number, not 'large'"),
        ("return {'displayName': row['displayName'] + '!'}", "rule_idempotent", "changes displayName again"),
    ],
)
def test_a_broken_rule_fails_a_gate_that_names_the_row_and_writes_nothing(current, body, gate, why):
    id = world.extracted(current)[0]
    world.app_writes(current, "documents", id, vis={"description": 2})

    job = run(Patch, current, rule=rule("documents", body, only(id)), live=True)

    assert failed_gates(job) == [gate]
    assert id in job.result.message
    assert why in job.result.message
    assert writes(current) == []


def test_a_hiding_that_an_earlier_version_planned_isnt_applied(current, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("ops.jobs.patch.rule.require_allowed", lambda *arguments: None)
        plan = run(Patch, current, rule=rule("documents", f"return {HIDE}", only(world.extracted(current)[0])))

    assert failed_gates(run(Patch, current, plan=plan.run.folder.path, live=True)) == ["rule_keeps_level"]
