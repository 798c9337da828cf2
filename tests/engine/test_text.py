"""Text is irreplaceable, and chunks follow the app."""

import platform
from pathlib import Path

import pytest

from ops.jobs.backfill import Backfill
from ops.jobs.explain import Explain
from ops.jobs.patch import Patch
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.sandbox.faults import cosmos_write, search_write
from tests import world
from tests.app.demi import App
from tests.app.sources import PUBLISHED, UNPUBLISHED, Eagle, Push
from tests.jobs.verify.helpers import follow
from tests.support import report, run, run_until_cut_off, table, writes
from tests.world import PUBLIC, STAFF, traces

RECONCILE = {"live": True, "reconcile": True}


@pytest.fixture
def id(current):
    return world.extracted(current)[0]


@pytest.fixture
def eagle(current):
    return Eagle(current, App(current))


@pytest.fixture
def published_draft(current, eagle, id):
    """It was extracted as a draft, so its chunks are at staff."""
    eagle.edit("Document", id, Push.STAMPED, read=UNPUBLISHED)
    App(current).extract(world.document(current, id))
    current.cosmos.advance(60)
    eagle.edit("Document", id, Push.STAMPED, read=PUBLISHED)
    return id


@pytest.fixture
def another_user(tmp_path):
    return {"XDG_STATE_HOME": tmp_path / "other-state", "DEMI_RUNS_DIR": tmp_path / "other-runs"}


def text(sandbox, id):
    return [chunk["content"] for chunk in world.chunks(sandbox, id)]


def reads(sandbox, id):
    return {tuple(chunk["read"]) for chunk in world.chunks(sandbox, id)}


def lose_chunks(sandbox, id, count=None):
    for chunk in world.chunks(sandbox, id)[:count]:
        sandbox.cosmos.delete("chunks", chunk["id"], id)


def test_a_corrected_size_keeps_the_text(current, eagle, published_draft):
    earlier = text(current, published_draft)
    world.app_writes(current, "documents", published_draft, fileSize=1)
    eagle.edit("Document", published_draft, internalSize=12345)

    run(Seed, current, live=True)

    assert world.document(current, published_draft)["fileSize"] == 12345
    assert text(current, published_draft) == earlier != []


def test_another_file_key_waits_for_a_reviewed_plan_which_says_that_the_text_stays(current, eagle, published_draft):
    row, earlier = world.document(current, published_draft), text(current, published_draft)
    eagle.edit("Document", published_draft, internalURL="migrated/one.pdf", description="Edited")

    unreviewed = run(Seed, current, live=True)
    assert (unreviewed.result.status, writes(current)) == ("passed", [])
    assert [each["Id"] for each in table(unreviewed, "deferred")] == [row["id"]]

    dry = run(Seed, current)
    assert "Their old text stays" in dry.result.warnings[0]
    run(Seed, current, live=True, plan=dry.run.folder.path)
    assert world.document(current, row["id"])["s3Key"] == "migrated/one.pdf"
    assert text(current, row["id"]) == earlier


def test_a_row_that_waits_for_its_file_key_is_still_narrowed(current, eagle, id):
    key = world.document(current, id)["s3Key"]
    eagle.edit("Document", id, internalURL="migrated/one.pdf")
    world.eagle_unpublishes_project(current, "1")

    run(Seed, current, live=True)

    assert world.document(current, id).items() >= {"s3Key": key, "read": STAFF}.items()


def test_text_is_searchable_again_when_eagle_publishes_what_it_had_unpublished(current, eagle, id):
    eagle.edit("Document", id, Push.STAMPED, read=UNPUBLISHED)
    current.search.run_indexers()

    assert run(Verify, current, live=True, ids=id).result.drift == 0
    eagle.edit("Document", id, Push.STAMPED, read=PUBLISHED)

    assert reads(current, id) == {tuple(PUBLIC)}


def test_verify_raises_the_text_of_a_draft_that_was_published(current, published_draft):
    assert reads(current, published_draft) == {tuple(STAFF)}

    run(Verify, current, live=True, ids=published_draft)
    current.search.run_indexers()

    assert reads(current, published_draft) == {tuple(PUBLIC)}
    assert run(Verify, current).result.drift == 0


@pytest.mark.parametrize("lost", [None, 1], ids=["all", "one"])
def test_the_backfill_keeps_the_last_copy_of_lost_chunks_and_says_how_to_get_them_back(current, id, lost):
    chunks, indexed = len(world.chunks(current, id)), world.index_rows(current, id)
    lose_chunks(current, id, lost)

    job = run(Backfill, current, live=True)

    assert job.result.status == "passed"
    assert job.result.counters.items() >= {"orphansKept": lost or chunks, "orphansPurged": 0}.items()
    assert "restore that run" in job.result.attention[0]
    assert id in report(job)
    assert world.index_rows(current, id) == indexed


@pytest.mark.parametrize("lost", [None, 1], ids=["all", "one"])
def test_verify_and_explain_call_lost_chunks_missing_and_delete_nothing(current, id, lost):
    lose_chunks(current, id, lost)

    job = run(Verify, current, live=True, ids=id)

    assert [(row["Code"], row["Severity"]) for row in table(job, "findings")] == [("no_text", "missing")]
    assert writes(current) == []


@pytest.mark.parametrize("job", [Verify, Explain, Backfill])
def test_the_command_that_a_job_gives_for_lost_text_brings_it_back(current, id, job):
    text = {chunk["id"]: chunk["content"] for chunk in world.chunks(current, id)}
    lose_chunks(current, id)

    command = run(job, current, **{"id": id} if job is Explain else {}).result.next_command
    follow(follow(command, current).result.next_command, current)

    assert command.startswith("demi-ops recover ")
    assert {chunk["id"]: chunk["content"] for chunk in world.chunks(current, id)} == text


def test_verifys_command_for_lost_text_leaves_a_held_document_alone(current, id):
    App(current).take_down_document(world.document(current, id))
    lose_chunks(current, id)

    dry = follow(run(Verify, current).result.next_command, current)

    assert (dry.result.job, dry.result.counters["chunks"], dry.result.counters["leftAlone"]) == ("recover", 0, 1)


def test_the_last_copy_goes_with_its_document_only_through_the_journal(current, id):
    indexed = [row for row in world.index_rows(current, id) if "content" in row]
    lose_chunks(current, id)
    current.eagle.delete("Document", id)

    run(Restore, current, run=run(Seed, current, **RECONCILE).run.folder.path, live=True)

    assert [row for row in world.index_rows(current, id) if "content" in row] == indexed


@pytest.mark.parametrize("then", ["served again", "finished and restored"])
def test_a_run_that_finds_text_gone_with_a_cut_off_delete_names_the_journal(current, id, another_user, then):
    record = current.eagle.get("Document", id)
    current.eagle.delete("Document", id)
    first = run_until_cut_off(Seed, current, cosmos_write("chunks"), **RECONCILE).run.folder.path

    if then == "served again":
        current.eagle.put("Document", record)
        job = run(Seed, current, another_user, live=True)
    else:
        finishing = run(Seed, current, another_user, **RECONCILE).run.folder.path
        job = run(Restore, current, another_user, run=finishing, live=True)

    assert f"restore {first} on {platform.node()}, with --ids {id}" in " ".join(job.result.warnings)
    run(Restore, current, run=first, ids=id, live=True)
    assert world.document(current, id)["contentExtracted"]
    assert text(current, id)


def test_text_that_a_cut_off_delete_hadnt_reached_is_claimed_and_searchable_again(current, id, another_user):
    record, whole = current.eagle.get("Document", id), traces(current, id)
    current.eagle.delete("Document", id)
    run_until_cut_off(Seed, current, search_write("documents"), **RECONCILE)
    current.eagle.put("Document", record)

    job = run(Seed, current, another_user, live=True)
    current.search.run_indexers()

    assert (job.result.warnings, traces(current, id)) == ([], whole)
    assert world.document(current, id)["contentExtracted"]


def stamp(sandbox, id):
    world.eagle_edits(sandbox, "Document", id, type=world.another_type(sandbox, id))
    run(Seed, sandbox, live=True)


def raise_read(sandbox, id):
    sandbox.cosmos.put_many("chunks", [chunk | {"read": STAFF} for chunk in world.chunks(sandbox, id)])
    run(Verify, sandbox, live=True, ids=id)


def have_pulled(sandbox, id):
    sandbox.search.run_indexers()
    for row in world.index_rows(sandbox, id)[:-1]:
        sandbox.search.delete("chunks", row["id"])
    run(Verify, sandbox, live=True, ids=id)


def apply_a_rule(sandbox, id):
    Path("rule.py").write_text("container = 'chunks'\ndef change(row):\n    return {'language': 'en'}\n")
    run(Patch, sandbox, rule="rule.py", ids=id, live=True)


@pytest.fixture
def hashed(current, id):
    current.cosmos.put_many("chunks", [chunk | {"itemHash": "aGFzaA=="} for chunk in world.chunks(current, id)])
    return id


@pytest.mark.parametrize("write", [stamp, raise_read, have_pulled, apply_a_rule])
def test_every_change_to_a_chunk_nulls_its_hash(current, hashed, write):
    write(current, hashed)

    assert {chunk["itemHash"] for chunk in world.chunks(current, hashed)} == {None}


def test_a_chunk_that_is_put_back_unchanged_keeps_its_hash(current, hashed):
    current.eagle.delete("Document", hashed)

    run(Restore, current, run=run(Seed, current, **RECONCILE).run.folder.path, live=True)

    assert {chunk["itemHash"] for chunk in world.chunks(current, hashed)} == {"aGFzaA=="}
