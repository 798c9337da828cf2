"""Bringing text back from a backup, and undoing that."""

import pytest

from ops.jobs.backfill import Backfill
from ops.jobs.explain import Explain
from ops.jobs.recover import Recover
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.takedown import Takedown
from ops.jobs.verify import Verify
from ops.reports.dead_runs import complete_if_dead
from ops.runs.folder import RunFolder
from ops.sandbox.faults import answer, before, cosmos_write
from tests import world
from tests.app import acl
from tests.app.demi import App
from tests.faults.forked import Forked
from tests.jobs.backup.helpers import (
    back_up,
    catalog,
    lose,
    lose_everything,
    recover,
    recover_after_a_review,
    text,
)
from tests.support import contents, failed_gates, report, run, run_until_cut_off, table, variables, writes


def left_alone(job):
    return {row["Id"]: row["Why"] for row in table(job, "planned_left_alone")}


def undo(sandbox, folder, **parameters):
    job = run(Restore, sandbox, run=folder, live=True, **parameters)
    assert job.result.status == "passed", job.result.message
    return job


@pytest.mark.large_corpus
def test_an_emptied_container_and_index_come_back_with_the_same_text_and_a_clean_verify(current, store):
    earlier = text(current)
    back_up(current, store)
    hidden, retyped = world.extracted(current)[:2]
    lose_everything(current)
    world.eagle_edits(current, "Document", hidden, read=world.UNPUBLISHED)
    world.eagle_edits(current, "Document", retyped, type=world.another_type(current, retyped))
    run(Seed, current, live=True)
    assert failed_gates(run(Recover, current, from_=store, live=True)) == ["needs_plan"]

    job = recover_after_a_review(current, store)
    current.search.run_indexers()

    assert text(current) == earlier
    assert job.result.counters["chunks"] == len(current.search.rows("chunks")) == len(earlier)
    assert table(run(Verify, current), "findings") == []
    reads = {row["id"]: row["read"] for row in world.documents(current)}
    assert acl.level(reads[hidden]) == acl.STAFF
    assert all(chunk["read"] == reads[chunk["documentId"]] for chunk in current.cosmos.rows("chunks"))
    said = report(job).encode() + (job.run.folder.path / "journal.sqlite").read_bytes()
    assert not any(content.encode() in said for content in set(earlier.values()))


def test_seed_then_recover_fills_another_environment_and_restore_empties_it(demi, unseeded, store):
    back_up(demi, store, {"ENVIRONMENT": "test"})
    run(Seed, unseeded, live=True)
    seeded = contents(unseeded)
    unreviewed = recover(unseeded, store, live=True)
    assert (contents(unseeded), "wait for a reviewed plan" in unreviewed.result.next_note) == (seeded, True)

    dry = recover(unseeded, store)
    live = recover(unseeded, live=True, plan=dry.run.folder.path)
    unseeded.search.run_indexers()

    assert {row["Why"] for row in table(dry, "planned_text_to_review")} == {"It claims no text"}
    assert report(dry).index("only from a reviewed plan") < report(dry).index("The text comes from")
    copy, original = (contents(each, ignoring=["updatedAt"]) for each in (unseeded, demi))
    assert (copy["documents"], copy["chunks"]) == (original["documents"], original["chunks"])
    undone = undo(unseeded, live.run.folder.path)
    assert (contents(unseeded), unseeded.search.rows("chunks")) == (seeded, [])
    undo(unseeded, undone.run.folder.path)
    assert text(unseeded) == text(demi)
    assert sum(row["contentPageCount"] for row in world.documents(unseeded)) == len(text(demi))


def test_restore_deletes_only_the_added_chunks_and_no_index_row_that_was_there(demi, store, ids):
    partly, wholly, extracted = ids[:3]
    back_up(demi, store)
    lose(demi, partly, count=1)
    lose(demi, wholly, extracted)
    kept, indexed = world.chunks(demi, partly), demi.search.rows("chunks")
    job = recover(demi, store, live=True)
    App(demi).extract(world.document(demi, extracted))
    newer = text(demi, extracted)

    undo(demi, job.run.folder.path, ids=wholly)
    assert (text(demi, wholly), len(text(demi, partly))) == ({}, len(kept) + 1)
    undo(demi, job.run.folder.path)

    assert (world.chunks(demi, partly), text(demi, extracted)) == (kept, newer)
    assert demi.search.rows("chunks") == indexed


def test_a_newer_extraction_is_never_mixed_with_and_a_failed_one_is_not_newer(demi, store, ids):
    newer, under_way, failed, textless = ids[:4]
    earlier = world.document(demi, failed), text(demi, failed)
    back_up(demi, store)
    lose(demi, *ids[:4])
    App(demi).extract(world.document(demi, newer))
    lose(demi, newer, count=1)
    demi.cosmos.put("chunks", {"id": f"{under_way}::p1::c0", "documentId": under_way, "content": "Other words"})
    ended = {"contentExtractedAt": App(demi).now(), "contentPageCount": 0}
    world.app_writes(demi, "documents", failed, contentExtractionError="Timed out", **ended)
    world.app_writes(demi, "documents", textless, **ended)
    stored = text(demi)

    job = recover_after_a_review(demi, store)

    assert left_alone(job).keys() == {newer, under_way, textless}
    assert text(demi) == stored | earlier[1]
    row = world.document(demi, failed)
    assert (row["contentExtractionError"], row["contentExtractedAt"]) == (None, earlier[0]["contentExtractedAt"])


def test_what_is_sealed_deleted_or_held_is_left_alone_and_ids_overrides_only_a_hold(demi, store, ids):
    sealed, deleted, held = (world.document(demi, id) for id in ids[:3])
    under_a_hold = world.extracted(demi, "2")[0]
    app, earlier = App(demi), text(demi)
    app.take_down_document(held)
    back_up(demi, store)
    app.seal_document(sealed)
    world.app_writes(demi, "documents", deleted["id"], isDeleted=True)
    world.staff_take_down(demi, "2")
    lose(demi, *(lost := [*ids[:3], under_a_hold]))

    job = recover(demi, store, live=True)
    assert left_alone(job).keys() == set(lost)
    assert sealed["displayName"] not in report(job)
    assert recover(demi, store, project="2").result.counters["documents"] == 0
    assert recover(demi, store, ids="1,2").result.counters["documents"] == 1

    named = recover(demi, store, live=True, ids=lost)
    assert left_alone(named).keys() == set(ids[:2])
    assert named.result.warnings == ["Held documents that get text, because --ids names them or their project: 2."]
    assert text(demi).keys() == {key for key in earlier if not key.startswith(tuple(ids[:2]))}
    assert {tuple(chunk["read"]) for id in lost for chunk in world.chunks(demi, id)} == {("staff",)}


def test_a_hold_that_a_seed_lost_outlives_later_backups_and_gets_its_takedown_command(demi, unseeded, store, ids):
    held, sealed = (world.document(demi, id) for id in ids[:2])
    App(demi).take_down_document(held)
    App(demi).seal_document(sealed)
    world.staff_take_down(demi, "2")
    back_up(demi, store)
    run(Seed, unseeded, live=True)
    back_up(unseeded, store)

    named = recover(unseeded, store, ids=held["id"])
    job = recover_after_a_review(unseeded, store)

    assert (named.result.counters["documents"], named.result.counters["lostHolds"]) == (0, 1)
    assert not any(text(unseeded, id) for id in (*ids[:2], *world.extracted(demi, "2")))
    assert job.outcome.takedowns == [
        f"demi-ops takedown --ids 2,{held['id']} --reason 'Lost hold' --level staff --live --env dev",
        f"demi-ops takedown --ids {sealed['id']} --reason 'Lost hold' --level team --live --env dev",
    ]
    assert job.outcome.takedowns[0] in job.result.attention[0]
    assert sealed["displayName"] not in report(job)

    run(Takedown, unseeded, ids=f"2,{held['id']}", reason="Lost hold", live=True)
    assert recover_after_a_review(unseeded, store, ids=f"2,{held['id']}").outcome.takedowns == []
    assert (text(unseeded, held["id"]), world.public_sees(unseeded, held["id"])) == (text(demi, held["id"]), set())


def test_a_hold_that_staff_lifted_gets_no_takedown_and_gives_way_after_the_next_backup(demi, store, ids):
    App(demi).take_down_document(world.document(demi, ids[0]))
    back_up(demi, store)
    App(demi).release_document(world.document(demi, ids[0]))
    lose(demi, ids[0])

    job = recover(demi, store)
    assert ("lifted" in left_alone(job)[ids[0]], job.outcome.takedowns) == (True, [])

    back_up(demi, store)
    recover(demi, store, live=True)
    assert {acl.level(chunk["read"]) for chunk in world.chunks(demi, ids[0])} == {acl.PUBLIC}


def test_another_file_key_needs_a_review_which_does_not_cover_a_later_purge(demi, store, ids):
    migrated, purged = ids[:2]
    earlier = text(demi, migrated)
    world.app_writes(demi, "documents", migrated, s3Key="old.pdf")
    back_up(demi, store)
    lose(demi, migrated, purged)
    world.app_writes(demi, "documents", migrated, s3Key="new.pdf")
    back_up(demi, store)
    dry = recover(demi, store)
    world.app_purges_text(demi, purged)

    job = recover(demi, live=True, plan=dry.run.folder.path)

    assert [row["Why"] for row in table(dry, "planned_text_to_review")] == ["Its file key differs from the backup's"]
    assert [row["Id"] for row in table(job, "deferred")] == [purged]
    assert (text(demi, migrated), text(demi, purged)) == (earlier, {})


def test_chunks_that_meet_a_shorter_extraction_are_taken_back(demi, store, ids):
    App(demi).extract(world.document(demi, ids[0]), chunks_per_page=3)
    back_up(demi, store)
    lose(demi, ids[0])
    demi.faults.on(cosmos_write("chunks"), before(lambda: App(demi).extract(world.document(demi, ids[0]))))

    job = recover(demi, store, live=True)

    assert len(text(demi, ids[0])) == world.document(demi, ids[0])["contentPageCount"] == 2
    assert (job.result.counters["chunks"], job.result.counters["leftAlone"]) == (0, 1)


@pytest.mark.parametrize("damaged", ["chunks", "documents", "manifests", "store.json"])
def test_a_cut_file_that_the_run_needs_fails_it_by_name_before_any_write(demi, store, ids, small_files, damaged):
    back_up(demi, store)
    files = {id: entry["file"] for id, entry in catalog(store).items() if entry["file"]}
    other = next(id for id in files if files[id] != files[ids[0]])
    lose(demi, other, ids[0])
    path = store / files[ids[0]] if damaged == "chunks" else next((store / damaged).glob("*"), store / damaged)
    path.write_bytes(path.read_bytes()[:-20])

    result = run(Recover, demi, from_=store, live=True).result

    assert (result.status, str(path) in result.message, writes(demi)) == ("failed", True, [])
    if damaged == "chunks":
        assert recover(demi, store, ids=other, live=True).result.counters["documents"] == 1


def test_a_killed_run_has_a_true_report_and_claims_nothing_early(demi, store, ids, tmp_path):
    App(demi).extract(world.document(demi, ids[0]), chunks_per_page=60)  # two batches
    earlier = text(demi)
    back_up(demi, store)
    world.app_purges_text(demi, ids[0])
    given = {"plan": str(recover(demi, store).run.folder.path), "live": True}
    killed = Forked(Recover, demi, tmp_path, given)

    assert killed.run_until_killed(cosmos_write("chunks"))
    complete_if_dead(RunFolder(killed.folder))

    assert (len(text(demi, ids[0])), world.document(demi, ids[0])["contentExtracted"]) == (100, False)
    assert killed.result.headline == "Writes that got no answer, and may have landed: 1."
    rerun = recover(demi, **given)
    assert (rerun.result.counters["chunks"], text(demi)) == (20, earlier)
    for folder in (rerun.run.folder.path, killed.folder):
        undo(demi, folder)
    assert text(demi, ids[0]) == {}


def test_the_backfill_gives_the_command_for_lost_text(demi, ids):
    lose(demi, ids[0])

    assert run(Backfill, demi, ids=ids[0]).result.next_command == f"demi-ops recover --ids {ids[0]} --env dev"


def test_a_run_that_is_stopped_takes_back_what_met_a_takedown_and_lists_what_it_never_sent(demi, store, ids):
    for id in ids[:2]:
        App(demi).extract(world.document(demi, id), chunks_per_page=130)  # so that each has a turn of its own
    back_up(demi, store)
    lose(demi, *ids[:2])
    job = Recover({"from_": store, "live": True}, variables(demi))

    def take_down_and_stop():
        App(demi).take_down_document(world.document(demi, ids[0]))
        job.run.stop.request("a signal")

    demi.faults.on(cosmos_write("chunks"), before(take_down_and_stop))
    for step in Recover.steps():
        getattr(job, step)()

    assert (job.result.status, text(demi, ids[0]), text(demi, ids[1])) == ("interrupted", {}, {})
    assert [row["Id"] for row in table(job, "landed_never_sent")] == [ids[1]]


def test_a_document_that_cosmos_refuses_fails_the_run_and_the_others_get_their_text(demi, store, ids):
    earlier = text(demi, ids[1])
    back_up(demi, store)
    lose(demi, *ids[:2])
    demi.faults.on(cosmos_write("chunks", ids[0]), answer(400, {"message": "Invalid"}), times=None)

    job = run(Recover, demi, from_=store, live=True)

    assert (failed_gates(job), text(demi, ids[1])) == (["writes_landed"], earlier)
    assert [row["Id"] for row in table(job, "failed_writes")] == [ids[0]]


@pytest.mark.parametrize("doubt", ["", ", if that landed"])
def test_explain_lists_the_recovery(current, store, doubt):
    id = world.extracted(current)[0]
    back_up(current, store)
    chunk = world.chunks(current, id)[0]
    current.cosmos.delete("chunks", chunk["id"], id)
    if doubt:
        run_until_cut_off(Recover, current, cosmos_write("chunks"), from_=store, live=True)
    else:
        run(Recover, current, from_=store, live=True)

    [change] = run(Explain, current, id=id).outcome.changed_by

    assert (change.job, change.what) == ("recover", f"gave it 1 chunk{doubt}")
