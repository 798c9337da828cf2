"""Scopes, order checks and the report."""

import re

import pytest

from ops.errors import Refused
from ops.jobs.backfill import BackfillParameters, outcome
from ops.model.rows import ABSENT
from ops.sandbox.faults import answer, cosmos_query
from tests.support import report, table, writes

TOKEN = "2025-01-01T00:00:00.000Z"


def test_an_aged_demi_is_refused_until_its_rollout_and_then_left_with_nothing_unstamped(old_demi):
    demi = old_demi
    early = demi.dry()
    assert (early.result.status, early.result.counters["orphansFound"]) == ("passed", None)
    assert "no parentFieldsVersion column" in early.result.counters["orphansSkippedReason"]
    refused = demi.live()
    assert refused.result.status == "refused"
    assert refused.result.next_command == early.result.next_command == "demi-ops list-ids --env dev"
    assert "rollout apply --only chunks --datasources demi-chunks-ds" in report(refused)
    assert writes(demi.sandbox) == []
    assert not demi.state_file.exists()

    demi.search.install(rolled_out=True)
    demi.cosmos.ragged_pages = True
    live = demi.live(skip_order_checks=True, concurrency=4)
    counters = live.result.counters
    assert (live.result.status, live.result.next_command) == ("passed", refused.result.next_command)
    assert counters["patched"] == early.result.counters["planned"] > 0
    assert (counters["orphansPurged"], counters["orphansCapped"], counters["pendingCleared"]) == (9, 0, 2)
    demi.search.run_indexers()
    assert {row["parentFieldsVersion"] for row in demi.search.rows("chunks")} == {1}
    assert all(f"{name}=" in live.result.details["summary"] for name in counters if name != "orphansSkippedReason")


def test_a_null_an_absent_and_an_empty_project_are_three_partitions(demi):
    for id, project in {"null": None, "absent": ABSENT, "empty": "", "sealed": "o'brien"}.items():
        demi.add(id, project, token=TOKEN, read=["compliance"], sealedAt=TOKEN)
    counters = demi.live().result.counters
    assert [counters[name] for name in ("partitions", "expected", "nullProject", "pendingCleared")] == [4, 4, 2, 4]
    assert demi.agrees("null", "absent", "empty", "sealed")
    assert set(demi.state()["walked"]) == {"(no projectId)", "(projectId absent)", "(projectId empty)", "o'brien"}


def test_a_repair_keeps_to_its_scope_and_ignores_the_state_file(demi):
    demi.add("flagged", token=TOKEN)
    demi.add("plain")
    demi.add("other", "2")
    demi.state_file.write_text('{"walked": {"1": 2, "2": 1}}')
    demi.live(pending=True, state=demi.state_file)
    assert [demi.agrees(id) for id in ("flagged", "plain", "other")] == [True, False, False]
    demi.live(project=2, state=demi.state_file)
    assert [demi.agrees(id) for id in ("plain", "other")] == [False, True]
    assert demi.state() == {"walked": {"1": 2, "2": 1}}


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"live": True, "dry_run": True}, "contradict"),
        ({"project": "1", "pending": True}, "two scopes"),
        ({"project": " "}, "project is empty"),
        *(({"concurrency": value}, "concurrency") for value in (0, 9)),
        *(({"max_attempts": value}, "max_attempts") for value in (0, 21)),
        ({"max_ru_per_second": -1}, "max_ru_per_second"),
    ],
)
def test_a_bad_flag_is_refused_by_name(given, reason):
    with pytest.raises(Refused, match=reason):
        BackfillParameters.parse(given)


def test_a_dry_run_reads_many_documents_at_once_and_reports_causes_and_an_estimate(demi):
    for number in range(150):
        demi.add(f"right-{number}", chunks=1, stamped=True)
    demi.add("<b>never", "2", chunks=3)
    demi.cosmos.put("projects", {"id": "1", "name": "Open Mine"})
    demi.cosmos.put("projects", {"id": "2", "name": "Sealed Mine", "read": ["compliance"], "sealedAt": TOKEN})
    demi.add("old", stamped=True, token=TOKEN)
    demi.edit_chunks("old", parentFieldsVersion=0)
    demi.add("drifted", chunks=1, stamped=True)
    demi.edit("drifted", milestoneId="review")
    job = demi.dry()
    counters, details, page = job.result.counters, job.result.details, report(job)
    assert [counters[name] for name in ("planned", "skipped", "staleDocuments", "pendingFound")] == [6, 150, 3, 1]
    assert details["staleByCause"] == {"never stamped": 3, "old version": 2, "milestoneId": 1}
    assert details["staleByProject"] == {"1": 3, "2": 3}
    queries = list(filter(cosmos_query("chunks"), demi.sandbox.requests))
    assert len(queries) < 10
    assert not any(b"content" in query.body or b"*" in query.body for query in queries)
    assert (writes(demi.sandbox), demi.state_file.exists()) == ([], False)
    assert "Estimate, not a measurement" in page
    assert "demi-ops backfill --live" in page
    assert ("Open Mine" in page, "Sealed Mine" in page, "<b>never" in page) == (True, False, False)


def test_chunks_are_read_by_their_indexed_key_with_progress_and_a_dry_run_makes_every_read_of_a_live_one(demi):
    def chunk_queries(job):
        queries = [request.json["query"] for request in filter(cosmos_query("chunks"), demi.sandbox.requests)]
        demi.sandbox.requests.clear()
        log = (job.run.folder.path / "run.log").read_text()
        assert "checked for a higher version: 1 of 1" in log
        assert "Documents that chunks name: 1" in log
        return queries

    demi.add("a")
    queries = chunk_queries(demi.dry())
    assert all("WHERE c.documentId IN (" in query or "SELECT DISTINCT c.documentId" in query for query in queries)
    assert chunk_queries(demi.live()) == queries


def test_labels_without_ids_refuse_a_corpus_walk_only_above_two_percent(demi):
    for number in range(50):
        demi.add(f"d{number}", chunks=0, type="Letter")
    demi.add("staff-only", chunks=0, type="Letter", typeId=None, read=["staff"])
    demi.edit("d0", typeId=None)
    assert demi.live().result.status == "passed"
    demi.edit("d1", milestone="Review")
    assert demi.live().result.status == "refused"
    assert demi.live(project="1").result.status == "passed"


def test_a_data_source_without_the_columns_refuses_even_a_repair(demi):
    demi.add("a", token=TOKEN)
    old_source = {"name": "demi-chunks-ds", "container": {"name": "chunks", "query": "SELECT c.id, c.projectId FROM c"}}
    demi.faults.on(lambda request: "datasources" in request.path, answer(200, old_source), times=None)
    result = demi.live(pending=True).result
    assert (result.status, "doesn't select typeId" in result.message) == ("refused", True)
    assert result.next_command.startswith("demi-ops rollout apply --only chunks")


def test_unreadable_definitions_refuse_a_corpus_walk_but_not_a_repair(demi):
    demi.add("a", token=TOKEN)
    demi.faults.on(lambda request: request.service == "search" and request.method == "GET", answer(403), times=None)
    assert "definitions couldn't be read" in demi.live().result.message
    assert demi.live(pending=True).result.status == "passed"


def test_a_dry_run_forecasts_its_patches_and_its_clears_on_top_of_its_reads(demi):
    demi.add("a", chunks=3, token=TOKEN)
    result = demi.dry().result
    forecast = result.details["forecast"]
    assert (forecast["writes"], forecast["requestCharge"]) == (4, round(result.counters["requestCharge"] + 4 * 12))


def test_a_run_that_is_refused_before_its_walk_records_and_shows_only_its_scope(old_demi):
    job = old_demi.live()
    assert job.result.counters.keys() == {"partitions", "resumed", "checkpointed", "expected", "expectedNow"}
    assert "Documents in scope" in report(job)
    assert "This run cost" not in report(job)


def test_an_hours_timeline_is_condensed_without_losing_a_throttle():
    points = outcome.condensed([(second, 100.0, 1) for second in range(3601)])
    assert len(points) <= outcome.MAX_POINTS
    assert ({rate for _, rate, _ in points}, sum(throttled for *_, throttled in points)) == ({100}, 3601)


def test_the_output_has_the_runbooks_counters_and_then_the_verdict_in_words(demi, capsys):
    demi.add("a")

    job = demi.dry()

    summary, headline, verdict, *_ = capsys.readouterr().out.split("[backfill] corpus: ")[1].splitlines()
    names = re.findall(r"(\w+)=", summary)
    assert {"nullProject", "skippedNewer", "pendingLeftRaised", "orphansPurged", "orphansSkipped"} <= set(names)
    assert len(names) < 12
    assert headline.endswith(job.result.headline)
    assert verdict.endswith("PASSED.")
    assert "<dt>Digest</dt> <dd>none, as this run stores no plan" in report(job)


def test_the_lists_name_each_document_and_its_project(demi):
    demi.cosmos.put_many("projects", [{"id": id, "name": f"Mine {id}", "read": ["staff"]} for id in "12"])
    demi.add("a", displayName="Stale letter")
    demi.add("b", "2", chunks=0, displayName="Lost letter")
    demi.add_orphan("b::gone", "2")

    job = demi.dry()

    assert [row["Name"] for row in table(job, "stale_documents") + table(job, "orphans")] == [
        "Stale letter",
        "Lost letter",
    ]
    assert "Mine 2 <small>(2)" in report(job).split('id="list-orphans"')[1]
