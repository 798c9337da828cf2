"""The rollout in the right order, and in each wrong one."""

import json

import pytest

from ops.demi import coverage
from ops.jobs.backfill import Backfill
from ops.jobs.list_ids import ListIds
from ops.jobs.rollout.status import lagging_rows
from ops.model.chunks import ParentFields
from ops.sandbox.faults import answer, before, cosmos_query, edit_reply
from tests import world
from tests.jobs.rollout.helpers import (
    APPLY,
    edit_file,
    follow_status,
    index_client,
    put_by_hand,
    request_to,
    rollout,
    states,
    with_query,
    without_column,
    wrong_in_index,
)
from tests.support import report, run, table, writes

FORCE = ["backfill --force", "backfill --force --live"]
NOW = "2026-01-01T00:00:00.000Z"


def backfill_regardless(sandbox):
    assert run(Backfill, sandbox, live=True, skip_order_checks=True).result.counters["patched"]
    sandbox.search.run_indexers()


def ingest_as_the_new_app(sandbox):
    """Returns the id of a new chunk, which is right in Cosmos."""
    document = next(row for row in sandbox.cosmos.rows("documents") if row.get("typeId"))
    chunk = {"id": f"{document['id']}::p99::c0", "documentId": document["id"], "content": "new", "read": ["staff"]}
    sandbox.cosmos.put("chunks", chunk | ParentFields().stamp(document, NOW))
    sandbox.search.run_indexers()
    return chunk["id"]


def stranded(job):
    return {row["Chunk"] for row in table(job, "findings") if row["Cause"].startswith("Stranded")}


def test_following_status_alone_completes_the_rollout_with_a_dry_run_before_each_write(aged):
    first = rollout(aged)
    assert (first.result.status, first.result.details["callers_see"], writes(aged)) == ("passed", "filter dropped", [])
    assert first.result.counters["unstampedInIndex"] is None
    assert follow_status(aged) == ["list-ids", "list-ids --live --plan RUN", *APPLY, "backfill", "backfill --live"]
    assert wrong_in_index(aged) == []
    last = rollout(aged)
    assert (states(last)["queue"], last.result.next_command) == ("operator", None)
    assert last.result.details["callers_see"] == "complete"
    assert "request units" in report(last)


def test_chunks_without_a_document_dont_hold_up_the_rollout_but_are_pointed_out(current):
    for number in range(3):
        current.cosmos.put("chunks", {"id": f"lost::c{number}", "documentId": "lost", "projectId": "1"})
    current.search.run_indexers()
    result = rollout(current).result
    assert (result.details["complete"], result.details["callers_see"]) == (True, "partially applied")
    assert "3 chunks have no document" in result.warnings[0]


def test_a_backfill_before_the_list_ids_stamps_nulls(aged):
    lacking = {row["id"] for row in aged.cosmos.rows("documents") if row.get("type") and not row["typeId"]}

    def type_ids():
        return {row["typeId"] for row in aged.search.rows("chunks") if row["documentId"] in lacking}

    rollout(aged, "apply", live=True)
    backfill_regardless(aged)
    assert type_ids() == {None}
    assert follow_status(aged) == ["list-ids", "list-ids --live --plan RUN"]
    assert None not in type_ids()


def test_a_backfill_before_the_data_source_strands_every_value(aged):
    run(ListIds, aged, live=True)
    put_by_hand(aged, "indexes")
    backfill_regardless(aged)
    assert {row["typeId"] for row in aged.search.rows("chunks")} == {None}
    assert stranded(rollout(aged)) == set(wrong_in_index(aged))
    assert follow_status(aged) == APPLY
    assert wrong_in_index(aged) == []


def test_an_app_deployed_before_the_puts_writes_chunks_that_the_reset_mends(aged):
    run(ListIds, aged, live=True)
    chunk = ingest_as_the_new_app(aged)
    assert chunk in wrong_in_index(aged)
    assert chunk in stranded(rollout(aged))
    assert follow_status(aged)[:2] == APPLY
    assert wrong_in_index(aged) == []


def test_a_data_source_put_without_the_reset_needs_a_forced_backfill(aged):
    run(ListIds, aged, live=True)
    chunk = ingest_as_the_new_app(aged)
    put_by_hand(aged, "indexes")
    put_by_hand(aged, "datasources")
    backfill_regardless(aged)
    assert chunk in wrong_in_index(aged)
    assert stranded(rollout(aged)) == set(wrong_in_index(aged))
    assert follow_status(aged) == FORCE
    assert wrong_in_index(aged) == []


def test_a_stranded_id_is_found_although_the_completeness_count_is_zero(current):
    put_by_hand(current, "datasources", without_column("typeId"))
    chunk = ingest_as_the_new_app(current)
    put_by_hand(current, "datasources")
    job = rollout(current)
    assert (job.result.counters["unstampedInIndex"], stranded(job), wrong_in_index(current)) == (0, {chunk}, [chunk])
    rollout(current, "apply", live=True, datasources="demi-chunks-ds")
    assert (follow_status(current), wrong_in_index(current)) == ([], [])


def test_a_stranded_id_is_found_behind_more_right_nulls_than_a_sample_takes(current):
    untyped = {"id": "0-untyped", "projectId": "1"}
    current.cosmos.put("documents", untyped)
    chunks = (
        {"id": f"0-untyped::c{number}", "documentId": "0-untyped"} for number in range(lagging_rows.ROWS_PER_NULL_FIELD)
    )
    current.cosmos.put_many("chunks", (chunk | ParentFields().stamp(untyped, NOW) for chunk in chunks))
    put_by_hand(current, "datasources", without_column("typeId"))
    chunk = ingest_as_the_new_app(current)
    put_by_hand(current, "datasources")
    job = rollout(current)
    assert (job.result.details["complete"], stranded(job)) == (False, {chunk})


def test_a_chunk_stamped_with_a_null_that_its_document_has_since_filled_is_owed(current):
    document = next(row for row in current.cosmos.rows("documents") if row.get("typeId"))
    chunk = {"id": "stamped-early", "documentId": document["id"]} | ParentFields().stamp(
        document | {"typeId": None}, NOW
    )
    current.cosmos.put("chunks", chunk)
    current.search.run_indexers()
    assert (follow_status(current), wrong_in_index(current)) == (["backfill", "backfill --live"], [])


def test_an_index_row_that_the_backfill_must_keep_does_not_send_status_round_in_circles(current):
    current.search.put("chunks", {"id": "keyless", "chunkId": "names-no-document", "projectId": "1"})
    assert follow_status(current) == []


def test_code_deployed_before_the_queue_leaves_flags_that_the_pending_repair_clears(current):
    owner = current.cosmos.rows("chunks")[0]["documentId"]
    [document] = [row for row in current.cosmos.rows("documents") if row["id"] == owner]
    current.cosmos.put(
        "documents", document | {"typeId": "new", "parentFieldsPending": True, "parentFieldsPendingAt": NOW}
    )
    assert wrong_in_index(current)
    assert rollout(current).result.counters["pending"] == 1
    assert (follow_status(current), wrong_in_index(current)) == (["backfill --live --pending"], [])


def test_a_chunk_of_the_old_app_marks_only_its_project_and_waiting_is_not_stranding(current):
    old = current.cosmos.rows("chunks")[0]
    current.cosmos.put("chunks", {key: old[key] for key in ("documentId", "projectId", "read")} | {"id": "old-app"})
    current.search.run_indexers()
    job = rollout(current)
    assert [row["Project"] for row in table(job, "callers") if row["Callers see"] != "complete"] == [old["projectId"]]
    run(Backfill, current, live=True)
    job = rollout(current)
    assert (states(job)["indexer"], job.result.counters["stranded"]) == ("waiting", 0)
    current.search.run_indexers()
    assert rollout(current).result.headline == "The rollout is complete. Callers see: complete."


def test_labels_that_eagle_has_no_id_for_do_not_keep_the_rollout_from_completing(aged):
    for number in range(20):
        gone = {"id": f"gone-{number}", "projectId": "1", "sourceSystem": "eagle", "read": ["public"], "type": "Letter"}
        aged.cosmos.put("documents", gone)
    assert follow_status(aged)[-1] == "backfill --skip-order-checks --live"


def test_a_sample_looks_past_chunks_without_a_document_and_says_that_it_is_one(current, monkeypatch):
    monkeypatch.setattr(lagging_rows, "SAMPLE_ROWS", 2)
    owners = ["0-lost"] * 7 + [current.cosmos.rows("chunks")[0]["documentId"]]
    for number, owner in enumerate(owners):
        current.cosmos.put("chunks", {"id": f"{owner}::x{number}", "documentId": owner, "projectId": "none"})
    current.search.run_indexers()
    job = rollout(current)
    assert (states(job)["backfill"], "At least 1 chunks" in report(job)) == ("owed", True)


def test_status_reads_only_a_few_ranges_of_the_chunks_and_asks_in_forms_that_use_an_index(aged, monkeypatch):
    monkeypatch.setattr(coverage, "DOCUMENTS_PER_RANGE", 5)
    job = rollout(aged)
    queries = [request.json["query"] for request in filter(cosmos_query("chunks"), aged.requests)]
    conditions = [query.partition(" WHERE ")[2] for query in queries]
    assert all(each.startswith(("c.id IN (", "c.documentId > @after", "c._ts > @ts")) for each in conditions)
    ranges_read = [query for query in queries if "@after" in query and "COUNT" not in query]
    assert len(ranges_read) == coverage.RANGES_READ < len([each for each in queries if "COUNT" in each]) / 3
    assert "Ranges of chunks read: 3 of 3" in (job.run.folder.path / "run.log").read_text()


@pytest.mark.parametrize("with_its_document", [False, True])
def test_a_stamped_index_row_of_a_deleted_chunk_keeps_step_3_open(current, monkeypatch, with_its_document):
    monkeypatch.setattr(coverage, "DOCUMENTS_PER_RANGE", 5)
    chunk = max(current.cosmos.rows("chunks"), key=lambda row: row["documentId"])
    current.cosmos.delete("chunks", chunk["id"], chunk["documentId"])
    if with_its_document:
        current.cosmos.delete("documents", chunk["documentId"], chunk["projectId"])
    else:
        world.app_writes(current, "documents", chunk["documentId"], contentPageCount=0)
    job = rollout(current)
    assert (states(job)["backfill"], [row["Chunk"] for row in table(job, "findings")]) == ("owed", [chunk["id"]])
    names = [row["displayName"] for row in world.copies(current, chunk["documentId"])] or [""]
    assert [row["Name"] for row in table(job, "findings")] == names
    assert follow_status(current) == ["backfill", "backfill --live"]


def test_an_empty_index_is_not_complete_until_a_reset_has_filled_it(current):
    rows = current.search.rows("chunks")
    index_client(current).delete_documents([{"id": row["id"]} for row in rows])
    current.search.run_indexers()
    job = rollout(current)
    assert (states(job)["indexer"], job.result.counters["missingFromIndex"]) == ("owed", len(rows))
    assert follow_status(current) == [f"{APPLY[0]} --datasources demi-chunks-ds", APPLY[1]]
    assert len(current.search.rows("chunks")) == len(rows)


def test_a_missing_row_is_found_in_any_range_and_behind_an_orphan(current, monkeypatch):
    row = max(current.search.rows("chunks"), key=lambda row: row["documentId"])
    index_client(current).delete_documents([{"id": row["id"]}])
    with monkeypatch.context() as patch:
        patch.setattr(coverage, "DOCUMENTS_PER_RANGE", 5)
        assert rollout(current).result.counters["missingFromIndex"] == 1
    current.search.put("chunks", row | {"id": "orphan", "chunkId": "orphan"})
    assert {each["Chunk"] for each in table(rollout(current), "findings")} == {"orphan", row["chunkId"]}


def test_a_chunk_that_the_app_adds_is_neither_missing_nor_an_orphan(current):
    old = current.cosmos.rows("chunks")[0]

    def add_one_and_pull_it():
        current.cosmos.put("chunks", old | {"id": "pulled"})
        current.search.run_indexers()

    current.cosmos.lagging_replica = True
    current.cosmos.put("chunks", old | {"id": "on-its-way"})
    assert table(rollout(current), "findings") == []
    current.faults.on(cosmos_query("chunks"), before(add_one_and_pull_it))
    assert table(rollout(current), "findings") == []


def test_the_chunks_of_a_sealed_document_are_listed_without_its_project(current):
    chunk = current.cosmos.rows("chunks")[0]
    document = current.cosmos.get("documents", chunk["documentId"], chunk["projectId"])
    current.cosmos.put("documents", document | {"projectId": "moved-here", "read": ["compliance"], "sealedAt": NOW})
    current.cosmos.delete("chunks", chunk["id"], chunk["documentId"])
    assert [(row["Chunk"], row["Project"]) for row in table(rollout(current), "findings")] == [
        (chunk["id"], "(sealed)")
    ]


def test_a_folder_that_predates_the_parent_fields_is_named_and_no_apply_is_offered(outdated):
    run(ListIds, outdated, live=True)
    result = rollout(outdated).result
    assert (result.status, result.details["complete"], result.next_command) == ("passed", False, None)
    assert outdated.variables["SEARCH_DEFINITIONS_DIR"] in result.next_note


def test_a_parent_field_that_is_filled_from_another_column_keeps_step_2_open(current):
    put_by_hand(current, "datasources", with_query("c.typeId", "c.milestoneId AS typeId"))
    assert states(rollout(current))["data_source"] == "owed"


@pytest.mark.parametrize("live", [False, True])
def test_a_list_ids_that_passed_against_the_wrong_eagle_does_not_count(aged, live):
    folder = run(ListIds, aged).run.folder
    earlier = json.loads(folder.result_file.read_text())
    earlier["counters"] |= {"unmatched": earlier["counters"]["scanned"], "planned": 0, "current": 0}
    earlier["live"] = earlier["parameters"]["live"] = live
    folder.result_file.write_text(json.dumps(earlier))
    job = rollout(aged)
    assert (states(job)["list_ids"], job.result.next_command) == ("owed", "demi-ops list-ids --env dev")
    assert "EAGLE_API_BASE" in job.result.next_note


def tracking_states(initial, final):
    """Spell the key of each tracking state so, or with None leave the state out."""

    def edit(reply):
        for entry in reply.body["executionHistory"]:
            for name, key in (("initialTrackingState", initial), ("finalTrackingState", final)):
                [mark] = json.loads(entry[name]).values()
                entry[name] = key and json.dumps({key: mark})

    return edit_reply(edit)


@pytest.mark.parametrize(
    ("initial", "final", "state", "count"),
    [
        (None, "HighWaterMark", "owed", 1),
        (None, "highWaterMark", "owed", 1),
        ("highWaterMark", None, "owed", 1),
        (None, None, "unknown", None),
    ],
)
def test_the_mark_is_read_in_either_spelling_and_without_one_stranding_is_unknown(
    current, initial, final, state, count
):
    current.search.put("chunks", current.search.rows("chunks")[0] | {"parentFieldsVersion": None})
    current.search.run_indexers()
    current.faults.on(request_to("GET", "search.status"), tracking_states(initial, final), times=None)
    job = rollout(current)
    assert (states(job)["indexer"], job.result.counters["stranded"]) == (state, count)


def test_a_failing_indexer_keeps_step_4_open_and_drift_is_noted(current):
    current.search.fail_next_run = "The identity was deleted"
    current.search.run_indexers()
    edit_file(current, "indexes", lambda index: index["fields"].append({"name": "extra", "type": "Edm.Int32"}))
    job = rollout(current)
    assert states(job)["indexer"] == "owed"
    assert "The identity was deleted" in job.result.next_note
    assert "differs from the index chunks" in job.result.attention[0]


def test_what_cannot_be_read_is_unknown_with_the_cause(current):
    forbidden = answer(403, {"error": {"message": "Forbidden"}})
    for match, role, unknown, counter in [
        (request_to("GET", "/index"), "Reader", {"index", "data_source", "indexer"}, "stranded"),
        (request_to("POST", "/docs/"), "Search Index Data Contributor", {"backfill", "indexer"}, "indexRows"),
        (
            cosmos_query(),
            "Cosmos DB Built-in Data Contributor",
            {"list_ids", "backfill", "indexer", "pending"},
            "pending",
        ),
    ]:
        current.faults.clear()
        current.faults.on(match, forbidden, times=None)
        job = rollout(current)
        assert (job.result.status, job.result.details["complete"]) == ("passed", False)
        assert {step for step, state in states(job).items() if state == "unknown"} == unknown
        assert (job.result.details["grants"], job.result.counters[counter]) == ([], None)  # a key needs no role
        assert role in report(job)


def test_the_last_copy_of_a_lost_chunk_is_named_and_no_backfill_is_asked_for(current):
    chunk = current.cosmos.rows("chunks")[0]
    current.cosmos.delete("chunks", chunk["id"], chunk["documentId"])

    job = rollout(current)

    assert states(job)["backfill"] == "done"
    assert "1 index rows are the last copy" in " ".join(job.result.warnings)
