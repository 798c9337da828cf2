"""A sixth parent field, at version 2."""

import json
import os

import pytest

from ops.jobs.backfill import Backfill
from ops.jobs.corpus_stats import CorpusStats
from ops.jobs.rollout import Rollout
from ops.jobs.seed import Seed
from ops.reports.snapshot import open_snapshot
from ops.sandbox import Sandbox
from tests.jobs.rollout.conftest import TINY
from tests.jobs.rollout.helpers import APPLY, edit_file, follow_status, put_by_hand, rollout, states, with_query
from tests.support import failed_gates, report, run, writes

FIVE = "projectId,typeId,milestoneId,projectPhaseId,documentAuthorTypeId"
BACKFILL = ["backfill", "backfill --live"]
ONLY_THE_VERSION = {"CHUNK_PARENT_FIELDS_VERSION": "2"}


def adding(name):
    return {"CHUNK_PARENT_FIELDS": f"{FIVE},{name}", "CHUNK_PARENT_FIELDS_VERSION": "2"}


SIX = adding("documentSource")


def add_to_the_folder(sandbox, name="documentSource", kind="Edm.String"):
    field = {"name": name, "type": kind, "filterable": True, "searchable": False}
    edit_file(sandbox, "indexes", lambda index: index["fields"].append(field))
    edit_file(sandbox, "datasources", with_query("c.typeId, ", f"c.typeId, c.{name}, "))


def of_documents(sandbox, name="documentSource"):
    """By chunk, the value that its document has."""
    values = {row["id"]: row.get(name) for row in sandbox.cosmos.rows("documents")}
    return {chunk["id"]: values[chunk["documentId"]] for chunk in sandbox.cosmos.rows("chunks")}


def in_the_index(sandbox, name="documentSource"):
    return {row["chunkId"]: row[name] for row in sandbox.search.rows("chunks")}


def stops_at_the_list(job):
    return states(job)["parent_fields"] == "owed" and not (job.result.details["complete"] or job.result.next_command)


@pytest.fixture
def rolled_out(current):
    add_to_the_folder(current)
    rollout(current, "apply", SIX, live=True)
    run(Backfill, current, SIX, live=True)
    current.search.run_indexers()
    return current


def test_following_status_alone_rolls_out_a_sixth_field_with_fresh_reviews(current):
    assert run(Backfill, current).result.status == rollout(current, "apply", only="chunks").result.status == "passed"
    add_to_the_folder(current)
    assert follow_status(current, SIX) == [*APPLY, *BACKFILL]
    assert in_the_index(current) == of_documents(current)
    assert any(in_the_index(current).values())
    assert set(in_the_index(current, "parentFieldsVersion").values()) == {2}
    assert "Version 2 has projectId" in report(rollout(current, env=SIX))


def test_a_boolean_reaches_the_index_as_the_app_would_spell_it(current):
    add_to_the_folder(current, "isFeatured")
    follow_status(current, adding("isFeatured"))
    assert in_the_index(current, "isFeatured") == {
        id: json.dumps(value) for id, value in of_documents(current, "isFeatured").items()
    }


@pytest.mark.parametrize("kind", [None, "Edm.Int32"])
def test_nothing_is_written_while_the_folder_lacks_the_field_as_text(current, kind):
    if kind:
        add_to_the_folder(current, kind=kind)
    status = rollout(current, env=SIX).result
    assert (status.details["callers_see"], status.next_command) == ("filter dropped", None)
    assert "lack documentSource" in status.next_note
    assert "parent_fields" in failed_gates(rollout(current, "apply", SIX, live=True))
    assert (run(Backfill, current, SIX, live=True).result.status, writes(current)) == ("refused", [])


def test_a_data_source_that_lacks_the_field_keeps_step_2_open_and_the_backfill_out(current):
    add_to_the_folder(current)
    put_by_hand(current, "indexes")
    assert states(rollout(current, env=SIX))["data_source"] == "owed"
    assert "doesn't select documentSource" in run(Backfill, current, SIX, live=True).result.message


@pytest.mark.parametrize(("name", "cause"), [("documentSorce", "No document has a value"), ("ownRead", "a list")])
def test_a_field_without_text_on_the_documents_is_never_complete(current, name, cause):
    add_to_the_folder(current, name)
    rollout(current, "apply", adding(name), live=True)
    assert cause in run(Backfill, current, adding(name), live=True).result.message
    assert run(Backfill, current, adding(name), live=True, skip_order_checks=True).result.counters["patched"]
    current.search.run_indexers()
    status = rollout(current, env=adding(name))
    assert stops_at_the_list(status)
    assert cause in status.result.next_note


def test_without_the_settings_a_new_field_that_is_null_on_every_row_is_not_complete(current):
    add_to_the_folder(current)
    rollout(current, "apply", live=True)
    status = rollout(current)
    assert stops_at_the_list(status)
    assert "documentSource" in status.result.next_note


def test_without_the_settings_chunks_of_version_2_stop_status_and_the_backfill(rolled_out):
    status = rollout(rolled_out)
    assert stops_at_the_list(status)
    assert "CHUNK_PARENT_FIELDS_VERSION" in status.result.next_note
    backfill = run(Backfill, rolled_out, live=True).result
    assert (backfill.status, backfill.began_writing) == ("refused", False)
    assert "CHUNK_PARENT_FIELDS_VERSION" in backfill.message


def test_the_new_version_with_the_old_list_is_stopped_and_what_it_stamped_is_mended(current):
    add_to_the_folder(current)
    assert stops_at_the_list(rollout(current, env=ONLY_THE_VERSION))
    rollout(current, "apply", ONLY_THE_VERSION, live=True)
    assert "documentSource" in run(Backfill, current, ONLY_THE_VERSION, live=True).result.message
    run(Backfill, current, ONLY_THE_VERSION, live=True, skip_order_checks=True)
    current.search.run_indexers()
    assert set(in_the_index(current).values()) == {None}
    assert stops_at_the_list(rollout(current, env=ONLY_THE_VERSION))
    assert follow_status(current, SIX) == BACKFILL
    assert in_the_index(current) == of_documents(current)


def test_a_seed_that_changes_only_the_sixth_field_re_stamps_the_chunks(rolled_out):
    wanted = of_documents(rolled_out)
    owner = rolled_out.cosmos.rows("chunks")[0]["documentId"]
    for container, key in (("documents", "id"), ("chunks", "documentId")):
        rows = [row for row in rolled_out.cosmos.rows(container) if row[key] == owner]
        rolled_out.cosmos.put_many(container, [row | {"documentSource": "outdated"} for row in rows])
    assert run(Seed, rolled_out, SIX, live=True).result.status == "passed"
    assert {chunk["id"]: chunk["documentSource"] for chunk in rolled_out.cosmos.rows("chunks")} == wanted


def test_corpus_stats_counts_a_chunk_as_stamped_by_the_sixth_field_and_its_version(rolled_out):
    first, second, *others = rolled_out.cosmos.rows("chunks")
    rolled_out.cosmos.put_many("chunks", [first | {"documentSource": "outdated"}, second | {"parentFieldsVersion": 1}])
    chunks = open_snapshot(run(CorpusStats, rolled_out, SIX).snapshot_folder).chunks
    assert list(chunks[["stamped", "outdated", "unstamped"]].sum()) == [len(others), 1, 1]


def test_without_the_settings_a_seed_may_not_change_the_sixth_field_behind_the_chunks(rolled_out):
    chunk = rolled_out.cosmos.rows("chunks")[0]
    document = rolled_out.cosmos.get("documents", chunk["documentId"], chunk["projectId"])
    rolled_out.cosmos.put("documents", document | {"documentSource": "outdated"})
    assert failed_gates(run(Seed, rolled_out, live=True)) == ["version"]


def test_a_run_on_the_sandbox_follows_the_settings_too(tmp_path):
    with Sandbox(tmp_path / "rehearsal", TINY, "current"):
        pass
    job = Rollout.execute(
        {"environment": "sandbox"}, os.environ | SIX | {"DEMI_SANDBOX_DIR": str(tmp_path / "rehearsal")}
    )
    assert states(job)["index"] == "owed"
