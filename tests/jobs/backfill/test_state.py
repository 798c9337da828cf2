"""Checkpoints, resuming and coverage."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ops.jobs.backfill import Backfill
from ops.model.rows import timestamp
from ops.sandbox.faults import answer, before, cosmos_query, cosmos_write, edit_reply
from ops.sandbox.http import Reply
from tests.support import failed_gates, run_until_killed


@pytest.fixture
def demi(demi):
    for id in ("a", "b", "c"):
        demi.add(id, project=id.upper())
    return demi


def leave_c_unfinished(demi):
    demi.faults.on(cosmos_write("chunks", "c::"), answer(400, {}))
    demi.live()
    assert demi.state()["walked"] == {"A": 1, "B": 1}


def test_a_killed_walk_resumes_after_its_last_partition_and_against_its_first_total(demi):
    assert run_until_killed(Backfill, demi.sandbox, cosmos_write("chunks", "b::"), live=True, concurrency=1)
    state = demi.state()
    assert (state["walked"], state["expected"]) == ({"A": 1}, 3)
    demi.add("uploaded", "C", stamped=True)
    assert demi.dry().result.counters["resumed"] == 1
    assert demi.state() == state
    job = demi.live()
    names = ("resumed", "checkpointed", "documents", "patched", "expected", "expectedNow")
    assert (job.result.status, *map(job.result.counters.get, names)) == ("passed", 1, 1, 3, 2, 3, 4)
    assert demi.agrees("a", "b", "c")


def test_a_finished_walk_never_makes_the_next_skip_work(demi):
    assert demi.live().result.counters["patched"] == 6
    demi.edit("a", typeId="map")
    assert demi.live().result.counters["patched"] == 2
    assert demi.live(force=True).result.counters["patched"] == 6
    assert demi.live({"CHUNK_PARENT_FIELDS_VERSION": "2"}).result.counters["patched"] == 6
    assert {chunk["parentFieldsVersion"] for chunk in demi.cosmos.rows("chunks")} == {2}


def test_a_state_written_for_something_else_is_not_resumed(demi):
    leave_c_unfinished(demi)
    state = demi.state()
    assert demi.dry().result.counters["resumed"] == 2
    for other in ({"target": "prod elsewhere demi"}, {"parentFieldsVersion": 0}, {"force": True}, {"format": 2}):
        demi.state_file.write_text(json.dumps(state | other))
        result = demi.dry().result
        assert (result.counters["resumed"], len(result.warnings)) == (0, 1), other


def test_a_walk_with_another_list_of_parent_fields_at_the_same_version_starts_afresh(demi):
    five = {"CHUNK_PARENT_FIELDS_VERSION": "2"}
    six = five | {"CHUNK_PARENT_FIELDS": "projectId typeId milestoneId projectPhaseId documentAuthorTypeId region"}
    demi.faults.on(cosmos_write("chunks", "c::"), answer(400, {}))
    demi.live(five)
    assert [demi.dry(env).result.counters["resumed"] for env in (five, six)] == [2, 0]
    demi.state_file.write_text('{"walked": {"A": 1}}')
    assert demi.dry(five, state=demi.state_file).result.counters["resumed"] == 0


def test_the_node_scripts_state_is_resumed_only_when_named_unforced_and_unfinished(demi):
    demi.state_file.write_text('{"walked": {"A": 1}}', encoding="utf-8-sig")
    named = demi.dry(state=demi.state_file).result.counters
    assert (named["resumed"], named["expected"]) == (1, 3)
    assert demi.dry().result.counters["resumed"] == 0
    assert demi.dry(state=demi.state_file, force=True).result.counters["resumed"] == 0
    demi.state_file.write_text('{"walked": {"A": 1, "B": 1, "C": 1}, "expected": 3}')
    assert demi.dry(state=demi.state_file).result.counters["resumed"] == 0


def test_a_file_that_is_no_state_file_is_kept(demi):
    Path("notes.txt").write_text("Ring the vendor")
    assert demi.live(state="notes.txt").result.status == "passed"
    assert [path.read_text() for path in Path().glob("notes.txt.*.old")] == ["Ring the vendor"]
    assert demi.live(state="missing/state.json").result.status == "refused"


def test_a_document_that_a_query_lost_makes_the_walk_incomplete(demi):
    def reads_b(request):
        return cosmos_query("documents")(request) and request.headers.get("x-ms-documentdb-partitionkey") == '["B"]'

    demi.faults.on(reads_b, edit_reply(lambda reply: Reply(200, {"Documents": []})))
    job = demi.live()
    assert (failed_gates(job), job.result.counters["unreached"]) == (["coverage"], 1)
    assert "INCOMPLETE" in job.result.message
    assert (demi.live().result.counters["documents"], demi.agrees("b")) == (1, True)


def test_a_checkpoint_that_falls_short_of_its_partition_is_walked_again(demi):
    demi.state_file.write_text('{"walked": {"A": 0, "B": 1}, "expected": 3}')
    result = demi.live(state=demi.state_file).result
    assert (result.status, result.counters["resumed"], demi.agrees("a")) == ("passed", 1, True)


def test_a_document_that_moved_behind_the_checkpoints_is_walked_though_their_counts_still_agree(demi):
    leave_c_unfinished(demi)
    demi.cosmos.delete("documents", "a", "A")
    demi.edit("c", projectId="A")
    result = demi.live().result
    assert (result.status, result.counters["resumed"], demi.agrees("c")) == ("passed", 1, True)


@pytest.mark.parametrize(("hours", "resumed"), [(71, 2), (73, 0)])
def test_a_walk_that_began_over_three_days_ago_starts_afresh(demi, hours, resumed):
    leave_c_unfinished(demi)
    began = timestamp(datetime.now(UTC) - timedelta(hours=hours))
    demi.state_file.write_text(json.dumps(demi.state() | {"expectedAt": began}))
    demi.edit("a", typeId="map")
    result = demi.live().result
    assert (result.counters["resumed"], demi.agrees("a")) == (resumed, not resumed)
    assert began in result.warnings[0]


def test_a_file_that_records_no_beginning_is_as_old_as_its_last_change(demi):
    demi.state_file.write_text('{"walked": {"A": 1}}')
    os.utime(demi.state_file, (0, 0))
    assert demi.dry(state=demi.state_file).result.counters["resumed"] == 0


def test_a_walk_from_a_file_without_digests_resumes_and_says_what_it_did_not_look_at(demi):
    leave_c_unfinished(demi)
    demi.state_file.write_text(json.dumps({key: value for key, value in demi.state().items() if key != "digests"}))
    demi.live(project="C")
    result = demi.live().result
    assert "skips the 2 documents in 2 partitions" in result.warnings[0]
    assert "Nothing is left to do" not in result.next_note


def test_a_walk_that_only_leaves_a_pending_repair_leaves_no_checkpoints_to_resume(demi):
    demi.add("flagged", "C", token="2025-01-01T00:00:00.000Z")
    demi.faults.on(cosmos_write("documents"), before(lambda: demi.cosmos.delete("documents", "flagged", "C")))
    assert demi.live().result.next_command == "demi-ops backfill --live --pending --env dev"
    assert demi.dry().result.counters["resumed"] == 0


def test_documents_deleted_or_moved_ahead_of_the_walk_do_not_make_it_incomplete(demi):
    def meanwhile():
        demi.cosmos.delete("documents", "b", "B")
        demi.edit("c", projectId="A")

    demi.faults.on(cosmos_write("chunks"), before(meanwhile))
    result = demi.live().result
    assert (result.status, result.counters["departed"], demi.agrees("c")) == ("passed", 2, True)


def test_a_delete_and_an_upload_between_two_runs_do_not_make_the_second_incomplete(demi):
    leave_c_unfinished(demi)
    demi.cosmos.delete("documents", "c", "C")
    demi.add("uploaded", "A", stamped=True)
    assert demi.live().result.status == "passed"
