"""What verify finds, and what it doesn't take for a finding."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from ops.jobs.verify import Verify
from ops.sandbox.faults import after, answer, before
from tests import world
from tests.jobs.verify.helpers import GHOST, follow, found, plant_index_row, take_down_the_row_only
from tests.support import report, run, table, writes


def to_search(request):
    return request.service == "search"


def test_a_demi_that_agrees_with_eagle_is_clean_and_nothing_is_written(current):
    job = run(Verify, current, check=True)

    counters = job.outcome.counters
    assert (job.result.status, job.result.drift, job.result.attention, writes(current)) == ("passed", 0, [], [])
    assert (counters.documents, counters.chunks) == tuple(len(current.cosmos.rows(n)) for n in ("documents", "chunks"))
    assert counters.index_rows == sum(len(current.search.rows(n)) for n in ("projects", "documents", "chunks"))


def test_one_missing_and_one_extra_row_are_found_although_the_counts_agree(current, ids):
    lost, *_ = (row for row in world.index_rows(current, ids[0]) if "chunkId" in row)
    current.search.delete("chunks", lost["id"])
    current.search.put("chunks", lost | {"id": "extra", "chunkId": f"{ids[1]}::p99::c0", "documentId": ids[1]})
    current.search.delete("documents", ids[2])
    plant_index_row(current)

    job = run(Verify, current)

    assert found(job) == sorted(
        [
            (ids[0], "text_not_indexed"),
            (ids[1], "text_index_only"),
            (ids[2], "not_indexed"),
            (GHOST, "public_index_only"),
        ]
    )
    assert [row["Severity"] for row in table(job, "findings")] == ["exposed", "missing", "missing", "stale"]
    assert (job.result.status, job.result.drift, job.result.alert_counts["exposed"]) == ("passed", 4, 1)
    assert GHOST in report(job)


def test_a_row_that_the_indexer_has_yet_to_pull_is_no_finding_unless_search_shows_it_wider(current, app, ids):
    record = current.eagle.get("Document", ids[0]) | {"_id": "a" * 24}
    current.eagle.put("Document", record)
    app.push_document(record)
    app.extract(app.document(record["_id"]))
    app.take_down_document(app.document(ids[1]))

    job = run(Verify, current)

    assert (found(job), job.outcome.counters.on_their_way) == ([(ids[1], "text_index_wider")], 1)
    current.search.run_indexers()
    assert run(Verify, current).result.drift == 0


def test_a_takedown_that_is_half_done_at_the_first_look_raises_no_alarm(current, app, ids):
    def finish():
        app.take_down_document(app.document(ids[0]))
        current.search.run_indexers()

    take_down_the_row_only(current, ids[0])
    listings = current.faults.on(lambda request: request.path == "/indexers", before(finish), skip=1)

    assert (run(Verify, current, skip_eagle=True).result.drift, listings.fired) == (0, 1)


def test_an_edit_whose_push_arrives_during_the_run_raises_no_alarm(current, app, ids):
    world.eagle_edits(current, "Document", ids[0], displayName="Renamed", documentFileName="Renamed")

    def push():
        follow(f"demi-ops seed --live --ids {ids[0]}", current)

    current.faults.on(lambda request: request.path == "/indexers", after(push))

    assert run(Verify, current).result.drift == 0


def test_a_hidden_project_over_public_chunks_is_normal(current, app):
    world.staff_take_down(current, "1")

    assert run(Verify, current).result.drift == 0


def test_a_recent_flag_is_on_its_way_and_an_old_one_is_stuck(current, ids):
    now = datetime.now(UTC).isoformat(timespec="milliseconds")[:23] + "Z"
    for id, at in ((ids[0], now), (ids[1], world.EARLIER)):
        world.app_writes(current, "documents", id, typeId="0" * 24, parentFieldsPending=True, parentFieldsPendingAt=at)

    assert found(run(Verify, current, skip_eagle=True)) == [(ids[1], "flag_stuck")]


def test_what_differs_from_eagle_gets_commands_for_just_those_ids(current, ids):
    world.eagle_edits(current, "Document", ids[0], displayName="Renamed")
    current.eagle.delete("Document", ids[1])
    world.eagle_edits(current, "Document", ids[2], internalURL="migrated.pdf")

    job = run(Verify, current)

    assert found(job) == [(ids[0], "differs_from_eagle"), (ids[1], "gone_from_eagle"), (ids[2], "file_replaced")]
    assert [each.command for each in job.outcome.remedies] == [f"demi-ops seed --ids {','.join(ids[:3])} --env dev"]
    for remedy in job.outcome.remedies:
        follow(follow(remedy.command, current).result.next_command, current)
    assert run(Verify, current).result.drift == 0


def test_many_ids_go_to_the_command_in_a_file(current):
    ids = [row["id"] for row in world.documents(current, "1")][:12]
    for id in ids:
        world.eagle_edits(current, "Document", id, displayName="Renamed")

    command = run(Verify, current).result.next_command

    assert "seed.ids" in command
    assert follow(command, current).result.drift == 12


def test_rows_that_a_seed_may_never_delete_are_no_findings(current, ids, tmp_path):
    for id in ids[:2]:
        current.eagle.delete("Document", id)
    world.app_writes(current, "documents", ids[0], documentSource="UPDATE")
    (tmp_path / "keep").write_text(ids[1])

    assert run(Verify, current, keep_ids="keep").result.drift == 0


def test_new_is_measured_against_the_last_verify_that_covered_as_much(current, ids):
    current.search.delete("documents", ids[0])
    plant_index_row(current)
    assert run(Verify, current).outcome.counters.new is None
    current.search.delete("documents", GHOST)
    current.search.delete("documents", ids[1])
    run(Verify, current, ids=ids[1])

    job = run(Verify, current)

    assert {row["Id"]: row["New"] for row in table(job, "findings")} == {ids[0]: "no", ids[1]: "yes"}
    assert (job.outcome.counters.new, job.outcome.counters.gone) == (1, 1)


@pytest.mark.parametrize(
    ("unreadable", "what"),
    [
        (lambda request: request.service == "eagle", "what Eagle holds"),
        (to_search, "the projects index, the documents index, the chunks index"),
        (lambda request: request.path.startswith("/indexers"), "what the chunks index lacks"),
    ],
    ids=["Eagle", "search", "the indexers"],
)
def test_what_cant_be_read_is_unknown_and_never_clean(current, ids, unreadable, what):
    current.faults.on(unreadable, answer(403, {"error": {"message": "Forbidden"}}), times=None)

    quiet, checked = run(Verify, current), run(Verify, current, check=True)
    take_down_the_row_only(current, ids[0])
    damaged = run(Verify, current, check=True)

    assert (quiet.result.status, quiet.result.drift, checked.result.status) == ("passed", None, "failed")
    assert all(part in " ".join(quiet.result.attention) for part in what.split(", "))
    assert "Nothing is wrong" not in report(quiet)
    assert (ids[0], "text_too_wide") in found(damaged)


def test_skipping_a_layer_makes_no_request_to_it(current, ids):
    take_down_the_row_only(current, ids[0])

    job = run(Verify, current, skip_eagle=True, skip_chunks=True)

    assert (found(job), job.outcome.counters.chunks) == ([(ids[0], "index_wider")], None)
    follow(job.result.next_command, current)
    assert [
        r.path for r in current.requests if r.service == "eagle" or "/chunks" in r.path or "'chunks'" in r.path
    ] == []


def test_an_indexer_that_is_late_or_failing_is_a_finding(current):
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=1)):
        late = run(Verify, current, skip_eagle=True, skip_chunks=True, max_ru_per_second=0)

    assert found(late) == [("documents-indexer", "indexer"), ("projects-indexer", "indexer")]
    assert "is late" in table(late, "findings")[0]["Detail"]


def test_before_the_rollout_unstamped_chunks_are_one_finding(aged):
    job = run(Verify, aged, skip_eagle=True)

    assert ("chunks", "not_rolled_out") in found(job)
    assert [row for row in table(job, "findings") if "never stamped" in row["Detail"]] == []


def test_a_sealed_document_appears_by_id_only(current, app, ids):
    name = world.document(current, ids[0])["displayName"]
    world.app_writes(
        current, "documents", ids[0], read=["compliance"], sealedAt=world.EARLIER, displayName="Top secret"
    )

    job = run(Verify, current)

    assert found(job) == [(ids[0], "index_wider"), (ids[0], "sealed_text")]
    assert {(row["Name"], row["Under"], row["Detail"]) for row in table(job, "findings")} == {("(sealed)", "", "")}
    assert not any(text in report(job) for text in (name, "Top secret"))


def test_a_scope_finds_only_its_own_and_the_rows_that_only_search_files_under_it(current, ids):
    elsewhere = world.extracted(current, "2")[0]
    for id in (ids[0], ids[1], elsewhere):
        current.search.delete("documents", id)
    plant_index_row(current)

    job = run(Verify, current, project="1", exclude=ids[1])

    assert found(job) == [(ids[0], "not_indexed"), (GHOST, "public_index_only")]
    assert found(run(Verify, current, ids=GHOST)) == [(GHOST, "public_index_only")]
    assert "names no row" in run(Verify, current, ids="e" * 24).result.message


def test_a_missing_document_whose_id_reads_as_a_number_is_found_and_seeded_through_its_project(current, ids):
    number = "580000001234567890123456"
    current.eagle.put("Document", current.eagle.get("Document", ids[0]) | {"_id": number})

    job = run(Verify, current, exclude=ids[1])

    assert found(job) == [(number, "not_stored")]
    assert job.result.next_command == f"demi-ops seed --ids 1 --exclude {ids[1]} --env dev"
    assert follow(job.result.next_command, current).result.drift == 1


def test_an_alert_never_reads_that_nothing_is_exposed_while_search_is_unread(current):
    current.faults.on(to_search, answer(403, {}), times=None)

    assert run(Verify, current).result.alert_counts["exposed"] is None


def test_a_document_that_is_left_public_under_a_sealed_project_appears_by_id_only(current):
    world.app_writes(current, "projects", "1", read=["compliance"], sealedAt=world.EARLIER)

    assert {row["Name"] for row in table(run(Verify, current), "findings")} == {"(sealed)"}
