"""Other writers and failing services, met in the middle of a walk."""

import pytest

from ops.jobs.backfill import Backfill
from ops.model import chunks
from ops.sandbox.faults import after, answer, before, cosmos_query, cosmos_write, lose_reply, search_write, throttle
from ops.sandbox.search import index_key
from tests.support import failed_gates, run_until_killed, table, writes

OLD, FUTURE = "2025-01-01T00:00:00.000Z", "2999-01-01T00:00:00.000Z"
NEWER_WALK = {"typeId": "newer", "parentFieldsVersion": 1, "parentStampedAt": FUTURE}


def counts(job, *names):
    return [job.result.counters[name] for name in names]


def test_a_retry_after_a_429_keeps_its_guard_so_a_newer_stamp_survives_and_the_rest_is_patched(demi):
    demi.add("a", chunks=3)
    demi.faults.on(cosmos_write("chunks"), after(lambda: demi.edit_chunks("a", slice(1, 2), **NEWER_WALK)))
    demi.faults.on(cosmos_write("chunks"), throttle(1))
    job = demi.live()
    assert [chunk["typeId"] for chunk in demi.chunks("a")] == ["letter", "newer", "letter"]
    assert (job.result.status, *counts(job, "patched", "skippedNewer")) == ("passed", 2, 1)
    assert job.result.counters["statusCounts"]["429"] == 1
    assert demi.document("a")["parentFieldsPending"] is True


def test_a_document_with_over_100_chunks_goes_in_batches_of_100(demi):
    demi.add("a", chunks=230)
    assert counts(demi.live(), "patched", "documentsReStamped") == [230, 1]
    assert [len(request.json) for request in writes(demi.sandbox)] == [100, 100, 30]
    assert demi.agrees("a")


def test_a_chunk_deleted_mid_walk_is_dropped_without_a_retry(demi):
    demi.add("a", chunks=3)
    demi.faults.on(cosmos_write("chunks"), before(lambda: demi.cosmos.delete("chunks", "a::c001", "a")))
    job = demi.live()
    assert (job.result.status, *counts(job, "patched", "chunksGone")) == ("passed", 2, 1)
    assert len(writes(demi.sandbox)) == 2


def test_lost_replies_are_not_taken_for_other_writers(demi):
    demi.add("a", token=OLD)
    demi.faults.on(cosmos_write("chunks"), lose_reply())
    demi.faults.on(cosmos_write("documents"), lose_reply())
    assert counts(demi.live(), "patched", "skippedNewer", "pendingCleared", "pendingConflicts") == [2, 0, 1, 0]


def test_a_flag_raised_again_mid_walk_is_left_to_its_writer(demi):
    demi.add("a", token=OLD)
    demi.faults.on(cosmos_write("chunks"), before(lambda: demi.edit("a", typeId="map", parentFieldsPendingAt=FUTURE)))
    job = demi.live()
    assert (job.result.status, *counts(job, "pendingConflicts", "pendingCleared")) == ("passed", 1, 0)
    assert demi.document("a")["parentFieldsPendingAt"] == FUTURE


def test_an_unrelated_write_or_a_missing_token_does_not_keep_a_flag_up(demi):
    demi.add("a", stamped=True, token=OLD)
    demi.add("b", stamped=True, parentFieldsPending=True)
    demi.faults.on(cosmos_write("documents"), before(lambda: demi.edit("a", displayName="Renamed")))
    assert counts(demi.live(project="1"), "pendingCleared", "patched") == [2, 0]
    assert demi.agrees("a", "b")
    assert (demi.document("a")["displayName"], demi.document("a")["parentFieldsPendingAt"]) == ("Renamed", None)


@pytest.mark.parametrize("change", [{"typeId": "map"}, {"projectId": "2"}])
def test_a_change_that_the_app_stamped_with_a_slow_clock_is_not_undone(demi, change):
    def app_changes_it():
        demi.edit("a", **change)
        demi.edit_chunks("a", **chunks.ParentFields().stamp(demi.document("a"), OLD))

    demi.add("a")
    demi.faults.on(cosmos_write("chunks"), before(app_changes_it))
    assert demi.live().result.status == "passed"
    assert demi.agrees("a")


def test_a_document_that_never_holds_still_ends_flagged(demi):
    demi.add("a")
    restless = before(lambda: demi.edit("a", typeId=demi.document("a")["typeId"] + "!"))
    demi.faults.on(cosmos_write("chunks"), restless, times=None)
    assert failed_gates(demi.live()) == ["rejected_writes"]
    assert demi.document("a")["parentFieldsPending"] is True


def test_an_old_token_is_renewed_to_reach_chunks_stamped_since(demi):
    demi.add("a", stamped=True, token=OLD)
    demi.edit("a", typeId="map")
    assert counts(demi.live(pending=True), "tokensRaised", "patched", "skippedNewer", "pendingCleared") == [1, 2, 0, 1]
    assert demi.agrees("a")


def test_force_reaches_a_chunk_that_carries_the_pending_token_itself(demi):
    demi.add("a", stamped=True, token=OLD)
    demi.edit_chunks("a", parentStampedAt=OLD)
    assert counts(demi.live(force=True), "patched", "skippedNewer", "tokensRaised") == [2, 0, 0]


def test_the_row_that_a_move_left_behind_does_not_take_the_chunks_back(demi):
    demi.add("a", "old", updatedAt=OLD)
    demi.add("a", "new", stamped=True, updatedAt=FUTURE)
    assert counts(demi.live(), "documents", "patched") == [2, 0]


def test_a_rejected_write_keeps_only_its_own_documents_flag_up(demi):
    demi.add("a", token=OLD)
    demi.add("b", token=OLD)
    demi.faults.on(cosmos_write("chunks", "a::"), answer(400, {"message": "No."}), times=None)
    job = demi.live()
    assert failed_gates(job) == ["rejected_writes"]
    assert counts(job, "failedChunks", "failedDocuments", "pendingCleared") == [2, 1, 1]
    assert [row["Document"] for row in table(job, "failed_documents")] == ["a"]
    assert (demi.document("a")["parentFieldsPending"], demi.agrees("b"), demi.state()["walked"]) == (True, True, {})


def test_endless_throttling_spends_max_attempts_on_a_few_documents_and_then_ends_the_walk(demi):
    for number in range(8):
        demi.add(f"a{number}", token=OLD)
    demi.add("b", "2")
    fault = demi.faults.on(cosmos_write("chunks"), throttle(1), times=None)
    job = demi.live(max_attempts=3)
    assert failed_gates(job) == ["coverage", "rejected_writes"]
    assert "INCOMPLETE" in job.result.message
    assert (fault.fired, *counts(job, "patched", "failedDocuments", "pendingCleared")) == (5 * 3, 0, 8, 0)
    demi.faults.clear()
    assert counts(demi.live(), "patched", "pendingCleared") == [18, 8]


def test_a_flag_whose_row_has_gone_fails_the_run(demi):
    demi.add("a", token=OLD)
    demi.faults.on(cosmos_write("documents"), before(lambda: demi.edit("a", projectId="2")))
    job = demi.live()
    assert (failed_gates(job), *counts(job, "pendingMissed")) == (["pending_missed"], 1)
    assert job.result.next_command == "demi-ops backfill --live --pending --env dev"


def test_a_row_that_moves_during_a_pending_repair_is_named_and_the_next_repair_finishes_it(demi):
    def app_moves_it():
        demi.edit("a", projectId="2")
        demi.cosmos.replicate()

    demi.add("a", token=OLD)
    demi.faults.on(
        lambda request: cosmos_query("documents")(request) and b"_etag" in request.body,
        before(app_moves_it),
    )
    job = demi.live(pending=True)
    assert (failed_gates(job), *counts(job, "pendingLeftRaised")) == (["pending_left_raised"], 1)
    assert table(job, "pending_left_raised") == [{"Document": "a", "Name": "", "Under": "2"}]
    assert job.result.message.endswith("pending_left_raised.csv: a.")
    assert demi.live(pending=True).result.status == "passed"
    assert demi.agrees("a")


@pytest.mark.parametrize("parameters", [{}, {"live": True}, {"live": True, "project": "1", "skip_order_checks": True}])
def test_a_chunk_of_a_higher_version_refuses_the_run_before_any_write(demi, parameters):
    demi.add("a")
    demi.add("b", stamped=True)
    demi.edit_chunks("b", parentFieldsVersion=2)
    job = demi.dry(**parameters)
    assert (job.result.status, failed_gates(job)) == ("refused", ["version"])
    assert writes(demi.sandbox) == []


def test_a_higher_version_that_arrives_mid_walk_is_not_stamped_over(demi):
    demi.add("a", token=OLD)
    demi.faults.on(cosmos_write("chunks"), before(lambda: demi.edit_chunks("a", parentFieldsVersion=2)))
    assert demi.live().result.status == "refused"
    assert [chunk["parentFieldsVersion"] for chunk in demi.chunks("a")] == [2, 2]
    assert demi.document("a")["parentFieldsPending"] is True


@pytest.fixture
def nulled(demi):
    """The document has lost its type, which its chunks and their index rows still hold."""
    demi.add("a", stamped=True)
    demi.search.run_indexers()
    demi.edit("a", typeId=None)
    return demi


def test_a_null_leaves_the_index_although_the_run_is_killed_after_the_patch(nulled):
    assert run_until_killed(Backfill, nulled.sandbox, cosmos_write("chunks"), live=True)
    nulled.search.run_indexers()
    assert nulled.indexed("typeId") == ["letter", "letter"]
    assert counts(nulled.live(), "patched", "nullsMerged") == [0, 2]
    assert (nulled.indexed("typeId"), nulled.agrees("a")) == ([None, None], True)


def test_an_indexer_run_between_the_steps_does_not_bring_the_value_back(nulled):
    nulled.edit_chunks("a")
    nulled.faults.on(cosmos_write("chunks"), before(nulled.search.run_indexers))
    nulled.faults.on(search_write(), after(nulled.search.run_indexers))
    assert nulled.live().result.status == "passed"
    assert nulled.indexed("typeId") == [None, None]


def test_a_null_that_search_refuses_keeps_the_flag_up(nulled):
    nulled.search.refused_keys[index_key("a::c000")] = 400
    assert failed_gates(nulled.live()) == ["rejected_writes"]
    assert nulled.document("a")["parentFieldsPending"] is True


def test_a_null_is_not_merged_over_a_newer_walks_value(nulled):
    nulled.edit_chunks("a", slice(1), **NEWER_WALK)
    nulled.search.run_indexers()
    nulled.live()
    assert set(nulled.indexed("typeId")) == {"newer", None}


def test_force_takes_out_a_value_that_only_the_index_still_holds(nulled):
    nulled.edit_chunks("a", typeId=None)
    assert counts(nulled.live(force=True), "nullsMerged") == [2]
    assert nulled.indexed("typeId") == [None, None]


@pytest.mark.parametrize("status", [403, 503])
@pytest.mark.parametrize("refused", [search_write(), lambda request: b"typeId ne null" in request.body])
def test_a_null_that_search_cannot_take_fails_the_run_though_the_document_is_not_flagged(nulled, refused, status):
    nulled.edit_chunks("a", typeId=None)
    nulled.faults.on(refused, answer(status), times=None)
    assert failed_gates(nulled.live()) == ["rejected_writes"]
    nulled.faults.clear()
    assert (nulled.live().result.status, nulled.indexed("typeId")) == ("passed", [None, None])


def test_a_type_that_is_indexed_just_before_the_merge_is_pulled_again(nulled):
    def app_sets_a_type():
        nulled.edit("a", typeId="memo")
        nulled.edit_chunks("a", typeId="memo")
        nulled.search.run_indexers()

    nulled.faults.on(search_write(), before(app_sets_a_type))
    assert nulled.live().result.status == "passed"
    nulled.search.run_indexers()
    assert nulled.indexed("typeId") == ["memo", "memo"]
    assert not any(b'"/documentId"' in request.body for request in writes(nulled.sandbox))
