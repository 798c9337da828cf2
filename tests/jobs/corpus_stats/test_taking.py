import json
import re
from collections import Counter
from datetime import UTC, datetime

import pandas as pd
import pyarrow.parquet as pq
import pytest

from ops.errors import Refused
from ops.jobs.corpus_stats import CorpusStats, store, take
from ops.jobs.corpus_stats.columns import SCHEMAS
from ops.reports.snapshot import open_snapshot
from ops.sandbox.faults import after, answer, before, cosmos_query, edit_reply
from ops.sandbox.http import Reply
from tests.support import ROOT, report, run, run_until_killed, table, writes


def rows_page(container):
    return lambda request: cosmos_query(container)(request) and b"COUNT" not in request.body


def body_of(reply):
    return json.loads(reply.body) if isinstance(reply.body, bytes) else reply.body


def test_a_snapshot_has_every_row_and_each_documents_chunk_count_and_writes_nothing(aged, monkeypatch):
    monkeypatch.setattr(store, "ROWS_AT_ONCE", 7)
    aged.cosmos.ragged_pages = True
    job = run(CorpusStats, aged)
    s, stored = open_snapshot(job.run.folder.path), aged.cosmos.dump()

    assert job.result.status == "passed"
    assert writes(aged) == []
    assert sorted(s.projects["id"]) == sorted(row["id"] for row in stored["projects"])
    assert sorted(s.documents["id"]) == sorted(row["id"] for row in stored["documents"])
    expected = Counter(chunk["documentId"] for chunk in stored["chunks"])
    unsealed = s.documents[s.documents["visibility"] != "sealed"]
    assert list(unsealed["chunks"]) == [expected[id] for id in unsealed["id"]]
    counters = job.result.counters
    assert s.chunks["chunks"].sum() + counters["sealed_chunks"] == counters["chunks"] == len(stored["chunks"])
    assert sum(int(row["Documents"]) for row in table(job, "documents_by_project")) == len(stored["documents"])


def test_ids_stay_strings_dates_are_dates_and_sizes_are_nullable_integers(demi):
    demi.project("007")
    demi.document("5e12", projectId="007", fileSize=2**53 - 1, datePosted="2020-01-02T03:04:05-08:00")
    demi.document("6", fileSize=None, datePosted="9999-12-31T00:00:00.000Z")
    documents = open_snapshot(demi.stats().snapshot_folder).documents.set_index("id")

    assert list(documents.loc["5e12", ["project_id", "project", "file_size"]]) == ["007", "Project 007", 2**53 - 1]
    assert documents.loc["5e12", "date_posted"] == datetime(2020, 1, 2, 11, 4, 5, tzinfo=UTC)
    assert documents.loc["6", "date_posted"].year == 9999
    assert documents["file_size"].dtype == "Int64"
    assert documents.loc["6", "file_size"] is pd.NA


def test_values_that_cant_be_read_are_null_and_listed(demi):
    messy = {
        "fileSize": ["big", -1, 1.5, 1e300, True, {}],
        "datePosted": ["last Tuesday", "2020-02-30", 1e18, ["2020"]],
        "contentExtracted": ["true"],
        "type": [{"a": 1}],
    }
    cases = {f"{field}-{n}": (field, value) for field, values in messy.items() for n, value in enumerate(values)}
    for id, (field, value) in cases.items():
        demi.document(id, **{field: value})
    demi.document("fine", fileSize=" 12 ", displayName=2019, fileExt=".PDF", datePosted="")
    demi.project("2", centroid={"coordinates": ["west", None]}, currentPhaseName={"name": ["x"]})
    demi.district("Broken", {"type": "Polygon", "coordinates": [3]})
    job = demi.stats()
    documents = open_snapshot(job.snapshot_folder).documents.set_index("id")

    listed = {row["Id"]: row["Fields"] for row in table(job, "unreadable_documents")}
    assert listed == {id: field for id, (field, _) in cases.items()}
    assert list(documents["file_size"].dropna()) == [12]
    assert documents["date_posted"].isna().all()
    assert list(documents.loc["fine", ["name", "file_type"]]) == ["2019", "pdf"]
    assert table(job, "unreadable_projects")[0]["Fields"] == "currentPhaseName, centroid"
    assert "Districts without a usable outline: 1." in report(job)


def test_half_a_surrogate_pair_is_kept_as_its_escape(demi):
    demi.document("HALF", displayName="cut HALF", typeId="HALF")
    demi.chunks("HALF", {"typeId": "HALF", "parentFieldsVersion": 1})

    def halve(reply):
        return Reply(200, json.dumps(body_of(reply)).replace("HALF", "\\ud83d").encode(), reply.headers)

    for container in ("documents", "chunks"):
        demi.sandbox.faults.on(rows_page(container), edit_reply(halve))
    s = open_snapshot(demi.stats().snapshot_folder)

    assert list(s.documents.loc[0, ["id", "name", "chunks"]]) == ["\\ud83d", "cut \\ud83d", 1]
    assert list(s.chunks["stamped"]) == [1]


def test_chunks_are_stamped_outdated_or_unstamped(demi):
    demi.document("a", typeId="letter")
    stamp = {"typeId": "letter", "parentFieldsVersion": 1}
    versions = [stamp | {"parentFieldsVersion": version} for version in (0, None, "1", True)]
    demi.chunks("a", stamp, stamp | {"milestoneId": None}, stamp | {"typeId": "memo"}, {}, *versions)
    demi.chunks(None, stamp)
    chunks = open_snapshot(demi.stats().snapshot_folder).chunks

    columns = ["chunks", "stamped", "outdated", "unstamped"]
    assert chunks.loc[chunks["has_document"], columns].to_numpy().tolist() == [[8, 2, 1, 5]]
    assert list(chunks.loc[chunks["document_id"].isna(), "chunks"]) == [1]


def test_each_quality_check_lists_exactly_its_rows(demi):
    demi.project("closed", read=["staff"], centroid=None)
    demi.document("sound", contentExtracted=True, type="Letter", typeId="a" * 24)
    demi.chunks("sound", {})
    demi.document("exposed", projectId="closed")
    demi.document("unlisted", without=["read"])
    demi.document("keyless", s3Key=" ")
    demi.document("raw", milestone="b" * 24, milestoneId="b" * 24)
    demi.document("null", projectId=None)
    demi.document("empty", projectId="")
    demi.document("absent", without=["projectId"])
    demi.document("number", projectId=1)
    demi.document("moving")
    demi.document("moving", projectId="closed", read=["staff"])
    demi.document("hollow", contentExtracted=True)
    demi.chunks("gone", {}, {})
    job = demi.stats()

    found = {name: sorted(next(iter(r.values())) for r in table(job, name)) for name in job.result.counters["quality"]}
    assert found == {
        "public_under_non_public": ["exposed"],
        "no_read_list": ["unlisted"],
        "no_file_key": ["keyless"],
        "unresolved_refs": ["raw"],
        "no_project": ["absent", "empty", "null"],
        "unknown_project": ["number"],
        "repeated_ids": ["moving", "moving"],
        "unreadable_documents": [],
        "extracted_without_chunks": ["hollow"],
        "chunks_without_document": ["gone"],
        "no_centroid": ["closed"],
        "unreadable_projects": [],
    }
    assert job.result.counters["quality"] == {name: len(ids) for name, ids in found.items()}
    assert "in a project that isn't public: 1." in job.result.warnings[0]
    assert all(row["Id"] == row["Its projectId is"] for row in table(job, "no_project"))


def test_counting_chunks_is_paced_and_its_cost_is_reported(demi):
    demi.document("a")
    demi.chunks("a", {})
    dear = edit_reply(lambda reply: Reply(reply.status, reply.body, {**reply.headers, "x-ms-request-charge": "100"}))
    fault = demi.sandbox.faults.on(lambda request: "/chunks/docs" in request.path, dear, times=None)
    job = demi.stats(max_ru_per_second=3000)

    assert job.run.services.meter.max_ru_per_second == 3000
    assert job.result.counters["chunk_request_charge"] == 100 * fault.fired > 0
    assert f"Counting chunks cost {100 * fault.fired} RU" in report(job)


def test_skipped_chunks_are_never_read_and_are_unknown_rather_than_zero(demi):
    demi.document("a", contentExtracted=True)
    job = demi.stats(skip_chunks=True)
    s, counters = open_snapshot(job.snapshot_folder), job.result.counters

    assert not [request for request in demi.sandbox.requests if "chunks" in request.path]
    assert counters["chunks"] is counters["chunk_request_charge"] is None
    assert counters["quality"]["extracted_without_chunks"] is None
    assert s.documents.loc[0, "chunks"] is s.chunks.loc[0, "stamped"] is pd.NA
    assert "stamp coverage is unknown" in report(job)


def test_a_run_that_fails_midway_leaves_no_snapshot_and_a_report_that_says_why(demi):
    demi.sandbox.faults.on(rows_page("chunks"), answer(403, {"message": "no"}), times=None)
    job = demi.stats()

    assert job.result.status == "failed"
    assert job.result.counters["documents"] is None
    assert not list(job.run.folder.path.glob("snapshot*"))
    assert "HTTP 403" in report(job)


def test_what_a_killed_run_leaves_never_opens(demi, tmp_path):
    assert run_until_killed(CorpusStats, demi.sandbox, rows_page("chunks"), run_dir=tmp_path / "killed")
    for folder in (tmp_path / "killed", tmp_path / "killed/snapshot.partial"):
        with pytest.raises(Refused, match="no whole snapshot"):
            open_snapshot(folder)


def test_a_read_that_ends_early_fails_the_run(demi):
    demi.document("a")
    nothing = edit_reply(lambda reply: Reply(200, body_of(reply) | {"Documents": []}, reply.headers))
    demi.sandbox.faults.on(rows_page("documents"), nothing)
    job = demi.stats()

    assert job.result.status == "failed"
    assert "0 of its 1 documents" in job.result.message
    assert not (job.run.folder.path / "snapshot").exists()


def test_a_write_by_the_app_during_the_read_is_a_note_and_no_failure(demi):
    demi.sandbox.faults.on(rows_page("documents"), after(lambda: demi.document("late")))
    result = demi.stats().result

    assert result.status == "passed"
    assert result.warnings == ["The documents changed as they were read: 0 before, 0 read, 1 after."]


def test_an_upload_or_a_delete_between_the_two_passes_is_no_finding(demi):
    def meanwhile():
        demi.document("uploaded")
        demi.chunks("uploaded", {}, {})
        demi.cosmos.delete("chunks", "deleted::0", "deleted")
        demi.cosmos.delete("documents", "deleted", "1")
        demi.cosmos.replicate()

    demi.document("deleted", contentExtracted=True)
    demi.chunks("deleted", {})
    demi.sandbox.faults.on(cosmos_query("chunks"), before(meanwhile))
    job = demi.stats()
    documents = open_snapshot(job.snapshot_folder).documents

    assert set(job.result.counters["quality"].values()) == {0}
    assert documents[["id", "chunks"]].to_numpy().tolist() == [["uploaded", 2]]


@pytest.mark.parametrize("stored_whole", [False, True])
def test_the_leftover_copy_of_a_sealed_document_keeps_only_its_id(demi, monkeypatch, stored_whole):
    demi.document("moved", displayName="Secret title", s3Key="")
    demi.document("moved", projectId="2", read=["compliance"], sealedAt="2025-05-05T08:00:00.000Z")
    if stored_whole:  # as in an earlier release's snapshot
        monkeypatch.setattr(take, "hide_sealed_copies", lambda documents: documents)
    job = demi.stats()

    assert table(job, "repeated_ids") == [{"Id": "moved", "Name": "", "Project id": ""}] * 2
    assert "Secret title" not in report(job)
    assert set(open_snapshot(job.snapshot_folder).documents.dropna(axis="columns", how="all")) == {"id", "visibility"}
    assert (
        "Secret title" in pq.read_table(job.snapshot_folder / "documents.parquet")["name"].to_pylist()
    ) == stored_whole


def test_the_manual_names_every_column_and_counter(demi):
    demi.document("a")
    counters = demi.stats(since=demi.stats().run.folder.path).result.counters
    names = {*counters, *counters["quality"], *counters["changes"]["documents"]}
    names |= {name for schema in SCHEMAS.values() for name in schema.names}

    manual = (ROOT / "docs/exploring.md").read_text() + (ROOT / "docs/reference.md").read_text()
    assert names <= set(re.findall(r"`(\w+)`", manual))
