"""A patch as a run: its plan, its journal, its conflicts and its undoing."""

import sqlite3

import pytest

from ops.jobs.patch import Patch
from ops.jobs.restore import Restore
from ops.sandbox.faults import before, cosmos_write
from tests import world
from tests.jobs.patch.helpers import only, rule
from tests.support import ROOT, applying, contents, failed_gates, report, run, run_until_cut_off, table, writes
from tests.world import EARLIER, PUBLIC, STAFF

TRIM, FLAG = ROOT / "examples/trim_sectors.py", ROOT / "examples/flag_published_chunks.py"
BOOKKEEPING = ("parentFieldsPending", "parentFieldsPendingAt", "parentStampedAt", "cascadePendingAt")


@pytest.fixture
def untrimmed(current):
    world.app_writes(current, "projects", "1", sector="Mines ")
    return current


def test_a_dry_run_shows_the_rule_and_both_values_and_writes_nothing(untrimmed):
    dry = run(Patch, untrimmed, rule=TRIM)

    assert dry.result.counters.items() >= {"planned": 1, "patched": 0}.items()
    assert [row["What differs"] for row in table(dry, "planned_updated")] == ['sector: "Mines " → "Mines"']
    assert "def change(row):" in report(dry)
    assert dry.result.next_command == applying(dry)
    assert writes(untrimmed) == []


@pytest.mark.parametrize("example", [TRIM, FLAG], ids=lambda path: path.stem)
def test_an_example_is_applied_once_and_undone_exactly(untrimmed, example):
    earlier = contents(untrimmed)

    live = run(Patch, untrimmed, rule=example, live=True)

    assert live.result.counters["patched"] == live.result.counters["planned"] > 0
    assert contents(untrimmed) != earlier
    assert run(Patch, untrimmed, rule=example).result.counters["planned"] == 0
    assert run(Restore, untrimmed, run=live.run.folder.path, live=True).result.status == "passed"
    assert contents(untrimmed) == earlier


def test_the_plan_and_the_journal_keep_only_the_fields_that_change(current):
    text = current.cosmos.rows("chunks")[0]["content"].encode()

    folder = run(Patch, current, rule=FLAG, live=True).run.folder.path

    for name, query in (("plan", "SELECT desired FROM changes"), ("journal", "SELECT after FROM entries")):
        assert b'"isPublished":true' in sqlite3.connect(folder / f"{name}.sqlite").execute(query).fetchone()[0]
        assert text not in (folder / f"{name}.sqlite").read_bytes()
    assert all(chunk["content"] and "updatedAt" not in chunk for chunk in current.cosmos.rows("chunks"))


def test_a_container_that_no_job_knows_is_patched_and_restored(current):
    current.cosmos.create_container("bulletins", "feed")
    for feed in ("a", "b", None):
        current.cosmos.put("bulletins", {"id": "same", "feed": feed, "headline": f" {feed}"})
    earlier = contents(current)

    live = run(Patch, current, rule=rule("bulletins", "return {'headline': row['headline'].strip()}"), live=True)

    assert sorted(contents(current)["bulletins"], key=str) == [
        {"id": "same", "feed": feed, "headline": str(feed)} for feed in ("a", "b", None)
    ]
    assert live.result.counters["patched"] == 3
    run(Restore, current, run=live.run.folder.path, live=True)
    assert contents(current) == earlier


def test_a_sealed_row_is_never_shown_to_the_rule_and_its_chunks_are_never_written(current):
    id = world.extracted(current)[0]
    sealed = world.app_writes(current, "documents", id, read=["compliance"], sealedAt=EARLIER)
    chunks = world.chunks(current, id)

    documents = run(Patch, current, rule=rule("documents", "raise ValueError(row)", only(id)), live=True)
    run(Patch, current, rule=FLAG, live=True)

    assert (documents.result.status, documents.result.counters["leftAlone"]) == ("passed", 1)
    assert (world.document(current, id), world.chunks(current, id)) == (sealed, chunks)


@pytest.mark.parametrize(
    ("theirs", "expected"), [("Energy ", "Energy"), (None, None)], ids=["matches", "left the where"]
)
def test_after_a_conflict_the_rule_is_asked_again(untrimmed, theirs, expected):
    untrimmed.faults.on(cosmos_write(), before(lambda: world.app_writes(untrimmed, "projects", "1", sector=theirs)))

    assert run(Patch, untrimmed, rule=TRIM, live=True).result.status == "passed"
    assert world.project(untrimmed, "1")["sector"] == expected


def test_a_rule_that_raises_on_a_row_as_it_is_by_then_fails_the_run(untrimmed):
    untrimmed.faults.on(cosmos_write(), before(lambda: world.app_writes(untrimmed, "projects", "1", sector=None)))

    job = run(Patch, untrimmed, rule=rule("projects", "return {'sector': row['sector'].strip()}", only(1)), live=True)

    assert failed_gates(job) == ["writes_landed"]
    assert "AttributeError" in job.result.message


def test_a_changed_parent_field_restamps_the_chunks_even_after_a_kill(current):
    id = world.extracted(current)[0]
    path = rule("documents", "return {'typeId': 'new'}", only(id))
    run_until_cut_off(Patch, current, cosmos_write("documents"), rule=path, live=True)

    assert run(Patch, current, rule=path, live=True).result.status == "passed"
    assert {chunk["typeId"] for chunk in world.chunks(current, id)} == {"new"}
    assert world.document(current, id)["parentFieldsPending"] is False


def test_a_reviewed_edit_that_waits_because_its_document_has_moved_is_reported(current):
    old = world.document(current, id := world.extracted(current)[0])
    dry = run(Patch, current, rule=rule("documents", "return {'description': 'New'}", only(id)))
    current.cosmos.put("documents", old | {"projectId": "2", "movedFromProjectId": "1", "movedFromEtag": old["_etag"]})

    live = run(Patch, current, plan=dry.run.folder.path, live=True)

    assert world.document(current, id).items() >= {"projectId": "2", "description": old["description"]}.items()
    assert "in a way that wasn't reviewed" in live.result.next_note


@pytest.fixture
def rules_may_hide(monkeypatch):
    """As in version 0.2.0, whose runs can still be restored."""
    monkeypatch.setattr("ops.jobs.patch.rule.require_allowed", lambda *arguments: None)


def test_undoing_a_narrowing_of_comments_stops_at_their_period(current, rules_may_hide):
    _, comment, *_ = world.add_children(current, "5")
    live = run(Patch, current, rule=rule("comments", "return {'read': ['team'], 'isPublished': False}"), live=True)
    world.app_writes(current, "commentPeriods", "period", read=STAFF)

    run(Restore, current, run=live.run.folder.path, live=True)

    assert current.cosmos.get(*comment)["read"] == STAFF != PUBLIC


def test_derived_fields_follow_what_a_rule_changes(current):
    run(
        Patch, current, rule=rule("projects", "return {'decisionDate': '2020-02-02T00:00:00.000Z'}", only(1)), live=True
    )

    assert world.project(current, "1")["assessments"][-1]["decisionDate"] == "2020-02-02T00:00:00.000Z"


def test_contact_details_appear_by_name_only(current):
    dry = run(
        Patch, current, rule=rule("projects", "return {'projectLeadPhone': '555', 'note': 'a@b.example'}", only(1))
    )

    assert [row["What differs"] for row in table(dry, "planned_updated")] == [
        'note: (absent) → "(hidden)"\nprojectLeadPhone (values withheld)'
    ]


@pytest.mark.large_corpus
def test_emptying_a_field_on_many_rows_needs_a_plan_which_brings_the_reviewed_rule(current):
    path = rule("documents", "return {'s3Key': None}")
    assert failed_gates(run(Patch, current, rule=path, live=True)) == ["needs_plan"]
    plan = run(Patch, current, rule=path).run.folder.path
    rule("documents", "return {'displayName': None}")

    assert "has changed since" in run(Patch, current, rule=path, plan=plan, live=True).result.message
    assert run(Patch, current, plan=plan, live=True).result.status == "passed"
    assert all(row["s3Key"] is None and row["displayName"] for row in world.documents(current))


def test_a_rule_can_turn_a_number_into_a_boolean(current):
    world.app_writes(current, "projects", "1", isActive=1)

    patch = run(
        Patch, current, rule=rule("projects", "return {'isActive': bool(row['isActive'])}", only("1")), live=True
    )

    assert world.project(current, "1")["isActive"] is True, patch.result.headline


def test_a_hold_that_a_rule_put_on_a_project_can_be_undone(current, rules_may_hide):
    for row in world.documents(current, "5"):
        world.app_deletes(current, row["id"], "5")
    earlier = contents(current, ignoring=BOOKKEEPING)
    hold = {"read": STAFF, "isPublished": False, "levelHeldAt": EARLIER}
    live = run(Patch, current, rule=rule("projects", f"return {hold}", only(5)), live=True)

    run(Restore, current, run=live.run.folder.path, live=True)

    assert contents(current, ignoring=BOOKKEEPING) == earlier


def test_the_leftover_copy_of_a_sealed_document_is_never_shown_to_the_rule(current):
    row = world.document(current, world.extracted(current)[0])
    current.cosmos.put("documents", row | {"projectId": "3", "read": ["compliance"], "sealedAt": EARLIER})

    dry = run(Patch, current, rule=rule("documents", "return {'note': 'x'}", only(row["id"])))

    assert dry.result.counters.items() >= {"scanned": 2, "leftAlone": 2}.items()
    assert row["displayName"] not in report(dry)


def test_the_report_shows_where_a_long_value_differs(current):
    world.app_writes(current, "projects", "1", description="a " * 300 + "b", corner=[1, 2], tags=["x"])
    body = "return {'description': 'a ' * 300 + 'c', 'corner': [0, 0], 'tags': []}"

    (row,) = table(run(Patch, current, rule=rule("projects", body, only(1))), "planned_updated")

    assert row["What differs"].splitlines() == [
        "corner: [1, 2] → [0, 0]",
        f'description: …{"a " * 19}⟦-b⟧⟦+c⟧"',
        'tags: ["x"] → []',
    ]


def test_a_reviewed_plan_lands_although_the_engine_capped_its_row(current):
    id = world.extracted(current, "1")[0]
    world.app_writes(current, "projects", "1", read=STAFF, isPublished=False)
    dry = run(Patch, current, rule=rule("documents", "return {'description': 'Edited'}", only(id)))

    assert run(Patch, current, plan=dry.run.folder.path, live=True).result.status == "passed"
    assert world.document(current, id).items() >= {"description": "Edited", "read": STAFF}.items()
