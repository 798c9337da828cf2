"""What a nightly backup calls attention to, and keeps until that is dealt with."""

import pytest
from typer.testing import CliRunner

from ops.cli import app
from ops.jobs.recover import Recover
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.takedown import Takedown
from tests import world
from tests.app.demi import App
from tests.jobs.backup.helpers import (
    back_up,
    catalog,
    cut_off_before_the_manifest,
    lose,
    lose_everything,
    recover,
    recover_after_a_review,
    saved_text,
    text,
)
from tests.support import report, run, table, variables


def attention(job):
    assert job.result.alert_counts["attention"] == len(job.result.attention)
    return " ".join(job.result.attention)


def take_down_and_restore(sandbox, id, between=lambda: None):
    folder = run(Takedown, sandbox, ids=id, reason="A mistake", live=True).run.folder.path
    between()
    assert run(Restore, sandbox, run=folder, live=True, republish=True).result.status == "passed"


@pytest.mark.large_corpus
def test_deleted_documents_are_a_loss_only_over_the_ceiling(current, store):
    back_up(current, store)
    world.app_deletes(current, world.extracted(current)[0], "1")
    assert attention(back_up(current, store)) == ""

    with_text = {chunk["documentId"] for chunk in current.cosmos.rows("chunks")}
    lose_everything(current)
    for row in world.documents(current):
        current.cosmos.delete("documents", row["id"], row["projectId"])
    job = back_up(current, store)

    assert job.result.alert_counts["lost"] == len(with_text)
    assert "have lost chunks" in attention(job)


def test_text_that_is_lost_before_a_backup_resumes_is_a_loss(demi, store, ids):
    back_up(demi, store)
    App(demi).extract(world.document(demi, ids[0]), chunks_per_page=3)
    cut_off_before_the_manifest(demi, store)
    world.app_purges_text(demi, ids[0])

    assert back_up(demi, store).result.alert_counts["lost"] == 1


@pytest.mark.parametrize("what", ["a document", "a project"])
def test_a_takedown_that_restore_lifted_is_not_a_lost_hold(demi, store, ids, what):
    earlier = text(demi)
    take_down_and_restore(demi, ids[0] if what == "a document" else "1", between=lambda: back_up(demi, store))
    lose(demi, ids[0])

    assert back_up(demi, store).outcome.takedowns == []
    recover(demi, store, live=True)
    assert text(demi) == earlier


def test_a_lost_hold_is_kept_and_called_out_until_it_is_taken_down_and_lifted(demi, store, ids):
    world.staff_take_down(demi, "1")
    back_up(demi, store)
    demi.cosmos.delete("projects", "1", "1")
    run(Seed, demi, live=True)

    for job in (back_up(demi, store), back_up(demi, store)):
        assert "demi-ops takedown --ids 1 " in attention(job)
    assert "no longer wanted" in report(job)
    lose(demi, ids[0])
    recover(demi, store, ids=ids[0], live=True)
    assert text(demi, ids[0]) == {}

    take_down_and_restore(demi, "1")
    assert back_up(demi, store).outcome.takedowns == []
    assert recover(demi, store, live=True).result.counters["documents"] == 1


def test_a_soft_delete_that_a_push_cleared_does_not_block_recover_for_ever(demi, store, ids):
    row = world.document(demi, ids[0])
    world.app_writes(demi, "documents", ids[0], isDeleted=True)
    back_up(demi, store)
    demi.cosmos.put("documents", row)
    back_up(demi, store)
    lose(demi, ids[0])

    assert recover(demi, store).result.counters["documents"] == 1


def test_a_document_without_a_row_takes_its_projects_hold(demi, unseeded, store, ids):
    back_up(demi, store)
    world.app_deletes(demi, ids[0], "1")
    world.staff_take_down(demi, "1")
    back_up(demi, store)
    run(Seed, unseeded, live=True)

    recover_after_a_review(unseeded, store)

    assert text(unseeded, ids[0]) == {}


def test_a_lost_seal_gets_its_takedown_command_only_until_that_is_run(demi, unseeded, store, ids):
    App(demi).seal_document(world.document(demi, ids[0]))
    back_up(demi, store)
    run(Seed, unseeded, live=True)
    assert len(recover(unseeded, store, ids=ids[0]).outcome.takedowns) == 1

    run(Takedown, unseeded, ids=ids[0], reason="Lost hold", level="team", live=True)
    job = recover(unseeded, store, ids=ids[0])

    assert job.outcome.takedowns == []
    assert job.result.counters["documents"] == 0


def test_a_last_copy_whose_file_is_missing_for_a_night_is_listed_and_kept(demi, store, ids):
    id, earlier = ids[0], text(demi)
    back_up(demi, store)
    lose(demi, id, count=1)
    file = store / catalog(store)[id]["file"]
    content = file.read_bytes()
    file.unlink()

    for job in (back_up(demi, store), back_up(demi, store)):
        assert [row["Id"] for row in table(job, "in_damaged_files")] == [id]
        assert "Put that file back" in attention(job)
    file.write_bytes(content)

    assert table(back_up(demi, store), "in_damaged_files") == []
    assert saved_text(store) == earlier


def test_a_shorter_text_is_called_out_and_the_older_backup_gives_the_longer(demi, store, ids):
    id, older = ids[0], store / "manifests/000001.json"
    App(demi).extract(world.document(demi, id), chunks_per_page=3)
    longer = text(demi, id)
    back_up(demi, store)
    App(demi).extract(world.document(demi, id))

    assert f"--from {older}" in attention(back_up(demi, store))
    world.app_purges_text(demi, id)
    recover_after_a_review(demi, older, ids=id)
    assert text(demi, id) == longer


def test_an_older_backup_obeys_a_hold_that_only_the_newest_shows(demi, unseeded, store, ids):
    back_up(demi, store)
    App(demi).take_down_document(world.document(demi, ids[0]))
    back_up(demi, store)
    run(Seed, unseeded, live=True)

    job = recover(unseeded, store / "manifests/000001.json", ids=ids[0])

    assert (job.result.counters["documents"], len(job.outcome.takedowns)) == (0, 1)


def test_a_document_that_is_unsaved_twice_running_is_called_out(demi, store, ids):
    back_up(demi, store)
    App(demi).extract(world.document(demi, ids[0]), chunks_per_page=4)
    demi.cosmos.put("chunks", world.chunks(demi, ids[0])[0] | {"id": f"{ids[0]}::p99::c99"})

    assert attention(back_up(demi, store)) == ""
    assert "twice running: 1" in attention(back_up(demi, store))


@pytest.mark.parametrize("count", [{}, {"contentPageCount": 0}], ids=["kept", "reset"])
def test_a_failed_extraction_leaves_the_text_saved_and_recover_claims_it_after_a_review(demi, store, ids, count):
    id, earlier = ids[0], text(demi)
    back_up(demi, store)
    failure = {"contentExtractionError": "Timed out", "contentExtractedAt": App(demi).now()}
    world.app_writes(demi, "documents", id, **failure, **count)
    assert back_up(demi, store).result.alert_counts["unsaved"] == 0
    lose(demi, id)

    recover(demi, store, live=True)
    assert text(demi, id) == {}
    recover_after_a_review(demi, store)
    assert (text(demi), world.document(demi, id)["contentExtractionError"]) == (earlier, None)


def test_a_path_that_does_not_exist_is_called_that(demi, store):
    assert run(Recover, demi, from_=store).result.message.startswith(f"{store} doesn't exist.")


def test_the_command_does_not_call_a_backup_dry_or_suggest_forget(demi, store):
    saved = (back_up(demi, store).run.folder.path / "run.log").read_text()
    mistaken = CliRunner().invoke(app, ["backup", "--project", "1"], env=variables(demi)).output

    assert "mode=save" in saved
    assert "dry run" not in saved
    assert "There is no flag --project" in mistaken
    assert "mean --forget" not in mistaken
