"""Index rows without a chunk."""

import re
from contextlib import closing

import pytest

from ops.engine import Journal
from ops.jobs.backfill import Backfill
from ops.sandbox.faults import answer, before, cosmos_write, search_write
from tests.support import failed_gates, report, run_until_killed, table, writes


def test_orphans_go_wherever_they_are_and_a_dry_run_only_counts_them(demi):
    demi.add("a")
    demi.add("unfiled", None)
    demi.search.run_indexers()
    kept = demi.indexed()
    demi.add_orphan("a::deleted")
    demi.add_orphan("a::stamped", parentFieldsVersion=1)
    demi.add_orphan("unfiled::deleted", None)
    demi.add_orphan("purged::c0")
    demi.add_orphan("emptied::c0", "a project without documents")
    counters = demi.dry().result.counters
    assert (counters["orphansFound"], counters["orphansPurged"], len(demi.indexed())) == (5, 0, 9)
    assert demi.live(project="1").result.counters["orphansPurged"] == 3
    assert demi.live().result.counters["orphansPurged"] == 2
    assert demi.indexed() == kept


def test_a_row_stays_when_its_chunk_exists_or_cannot_be_looked_up(demi):
    def ingest():
        demi.cosmos.put("chunks", {"id": "a::late", "documentId": "a", "read": ["compliance"]})
        demi.add_orphan("a::late")

    demi.add("a")
    demi.add_orphan("no-chunk-id", chunkId=None)
    demi.add_orphan("no-document-id", documentId=None)
    demi.faults.on(cosmos_write("chunks"), before(ingest))
    assert (demi.live().result.counters["orphansFound"], len(demi.indexed())) == (0, 3)


def lose_chunks(demi, id):
    for chunk in demi.chunks(id):
        demi.cosmos.delete("chunks", chunk["id"], id)


@pytest.fixture
def lossy(demi):
    """Cosmos has lost 60 chunks, and no one partition's share is over the ceiling of 50."""
    demi.add("a", "1", chunks=30, stamped=True, displayName="Lost letter")
    demi.add("b", "2", chunks=30, stamped=True)
    demi.add("whole", "3")
    demi.search.run_indexers()
    lose_chunks(demi, "a")
    lose_chunks(demi, "b")
    return demi


@pytest.mark.parametrize("live", [False, True])
def test_orphans_over_the_ceiling_fail_a_gate_and_none_is_deleted(lossy, live):
    job = lossy.dry(live=live)
    assert (failed_gates(job), len(lossy.indexed())) == (["surplus_orphans"], 62)
    assert "--max-surplus 60" in job.result.message
    assert "may delete none" in job.result.headline
    assert table(job, "another_pass") == [{"Partition": "1", "Orphans": "30"}, {"Partition": "2", "Orphans": "30"}]


def test_a_partition_is_not_finished_while_its_orphans_stand(lossy):
    lossy.live()
    assert lossy.state()["walked"] == {"3": 1}
    assert failed_gates(lossy.live(max_surplus=59)) == ["surplus_orphans"]
    job = lossy.live(max_surplus=60)
    assert (job.result.status, job.result.counters["orphansPurged"], len(lossy.indexed())) == ("passed", 60, 2)


def test_the_whole_rows_are_in_the_journal_before_their_delete_is_sent(lossy, tmp_path):
    orphans = [row for row in lossy.search.rows("chunks") if row["documentId"] != "whole"]
    folder = tmp_path / "killed"
    assert run_until_killed(Backfill, lossy.sandbox, search_write(), live=True, max_surplus=60, run_dir=folder)
    with closing(Journal.open(folder)) as journal:
        saved = {row["id"]: row for row in journal.deleted_index_rows("chunks")}
    assert saved == {row["id"]: row for row in orphans}
    assert {row["content"] for row in saved.values()} == {"text"}


def test_the_report_names_the_stored_documents_that_lose_their_last_searchable_text(lossy):
    lossy.add_orphan("whole::gone", "3")
    lossy.cosmos.delete("documents", "b", "2")
    job = lossy.dry(max_surplus=100)
    assert table(job, "losing_text") == [{"Document": "a", "Name": "Lost letter", "Under": "1"}]
    assert "last searchable text" in job.result.warnings[0]
    assert "Lost letter" in report(job)


def test_the_index_of_another_database_is_not_purged(demi):
    demi.add("ours")
    for number in range(1100):
        demi.add_orphan(f"theirs{number // 20}::c{number}", str(number // 500))
    job = demi.live()
    assert (failed_gates(job), job.result.counters["orphansFound"]) == (["surplus_orphans"], 1100)
    assert "SEARCH_ENDPOINT" in job.result.message
    assert len(demi.indexed()) == 1100


@pytest.mark.parametrize("moment", [lambda request: b"search.in(chunkId, 'a::c000/" in request.body, search_write()])
def test_a_chunk_that_is_extracted_again_during_the_purge_stays_searchable(demi, moment):
    def extract_again(request, forward):
        demi.cosmos.put_many("chunks", saved)
        demi.search.run_indexers()
        return answer(503)(request, forward)

    demi.add("a", stamped=True)
    demi.search.run_indexers()
    saved = demi.chunks("a")
    lose_chunks(demi, "a")
    fault = demi.faults.on(moment, extract_again)
    assert (demi.live().result.status, fault.fired) == ("passed", 1)
    demi.search.run_indexers()
    assert sorted(demi.indexed()) == ["a::c000", "a::c001"]
    assert not any(b'"/documentId"' in request.body for request in writes(demi.sandbox))


def test_an_outage_during_the_purge_is_met_once_and_every_orphan_is_accounted_for(demi):
    demi.add("a")
    for number in range(150):
        demi.add_orphan(f"gone::c{number}")
    fault = demi.faults.on(search_write(), answer(403), times=None)
    job = demi.live(max_surplus=150)
    assert (failed_gates(job), job.result.counters["orphansFailed"], fault.fired) == (["orphans_failed"], 150, 1)


def test_a_sealed_document_its_leftover_copy_and_its_orphans_appear_by_id_only(demi):
    seal = {"read": ["compliance"], "sealedAt": "2025-05-05T08:00:00.000Z"}
    demi.cosmos.put("projects", {"id": "left", "name": "Telltale Mine"})
    demi.add("moved", "left", displayName="Secret title")
    demi.add("moved", "current", displayName="Secret title", **seal)
    demi.add("hollow", "current", chunks=0, displayName="Secret title", **seal)
    demi.add_orphan("moved::gone", "left")
    demi.add_orphan("hollow::gone", "current")
    demi.add_orphan("deleted::gone", "current", read=["compliance"])
    job = demi.dry()
    assert [row["Found under"] for row in table(job, "orphans")] == ["(sealed)"] * 3
    assert table(job, "losing_text") == [{"Document": "hollow", "Name": "(sealed)", "Under": ""}]
    assert {(row["Chunks"], row["Why"]) for row in table(job, "stale_documents")} == {("", "(sealed)")}
    assert list(job.result.details["staleByProject"]) == ["(sealed)"]
    assert not re.search("Secret title|Telltale", report(job) + job.run.folder.result_file.read_text())


def test_more_than_a_page_of_living_strangers_does_not_hide_an_orphan(demi):
    demi.add("a")
    chunks = [{"id": f"lost::c{number}", "documentId": "lost", "projectId": "1"} for number in range(1001)]
    demi.cosmos.put_many("chunks", chunks)
    demi.search.run_indexers()
    demi.add_orphan("zz::c0")
    counters = demi.live().result.counters
    assert (counters["orphansPurged"], counters["chunksWithoutDocument"]) == (1, 1001)


def test_an_orphan_that_search_refuses_fails_the_run_and_the_next_run_returns_to_it(demi):
    demi.add("a")
    demi.search.refused_keys[demi.add_orphan("a::gone")] = 400
    job = demi.live()
    assert (failed_gates(job), job.result.counters["orphansFailed"]) == (["orphans_failed"], 1)
    demi.search.refused_keys.clear()
    assert demi.live().result.counters["orphansPurged"] == 1


def test_without_search_orphans_are_unknown_which_fails_only_a_live_walk(demi):
    demi.add("a")
    unset = {"SEARCH_ENDPOINT": None}
    assert demi.dry(unset).result.status == demi.live(unset, pending=True).result.status == "passed"
    job = demi.live(unset)
    assert failed_gates(job) == ["orphans_skipped"]
    assert [job.result.counters[name] for name in ("orphansSkipped", "orphansFound", "patched")] == [1, None, 2]
    assert "SEARCH_ENDPOINT" in job.result.details["summary"]
    assert demi.state()["walked"] == {}


def test_a_scan_that_fails_part_way_is_not_checkpointed_and_leaves_the_count_too_short_to_delete_on(demi):
    demi.add("a")
    demi.add("b", "2")
    demi.add("c", "3")
    demi.add_orphan("c::gone", "3")
    demi.faults.on(lambda request: request.service == "search" and b"b::c000" in request.body, answer(403))
    assert failed_gates(demi.live()) == ["orphans_skipped"]
    assert (demi.state()["walked"], demi.indexed()) == ({"1": 1}, ["c::gone"])
