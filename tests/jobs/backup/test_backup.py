"""What a backup saves, what it reads to do so, and what it refuses."""

import json
import re
import secrets
import subprocess

import pytest

from ops.jobs.backup import Backup
from ops.jobs.recover import Recover
from ops.model.rows import without_system_fields
from ops.sandbox.faults import before, cosmos_query
from tests import world
from tests.app.demi import App
from tests.faults.forked import Forked
from tests.jobs.backup.helpers import back_up, catalog, lose, saved_chunks, saved_text, text
from tests.support import ROOT, report, run, run_until_cut_off, table, variables, writes


def reading_chunks(request):
    return cosmos_query("chunks")(request) and request.json["query"].startswith("SELECT *")


def test_every_chunk_is_saved_whole_in_a_private_folder_and_demi_is_not_written(demi, store, ids, small_files):
    odd = {"content": "Tête-Grise 🐟", "language": {"guess": ["fr"]}}
    demi.cosmos.put("chunks", world.chunks(demi, ids[0])[0] | odd)
    demi.cosmos.put("chunks", {"id": "gone::p1::c0", "documentId": "gone", "content": "It has no document."})
    App(demi).take_down_document(world.document(demi, ids[1]))

    job = back_up(demi, store)

    assert saved_chunks(store) == {each["id"]: without_system_fields(each) for each in demi.cosmos.rows("chunks")}
    row, entry = world.document(demi, ids[1]), catalog(store)[ids[1]]
    assert json.loads(entry["fields"]).items() >= {name: row[name] for name in ("s3Key", "contentExtractedAt")}.items()
    assert json.loads(entry["restrictions"]) == [
        {"on": "document", "kind": "hold", "level": 2, "since": row["levelHeldAt"]}
    ]
    assert [each["Id"] for each in table(job, "unsaved")] == ["gone"]
    assert writes(demi) == []
    assert not any(path.stat().st_mode & 0o077 for path in (store, *store.rglob("*")))
    assert "Tête-Grise 🐟" not in report(job)


def test_the_manuals_lines_for_analysts_read_the_newest_text(demi, tmp_path, ids):
    back_up(demi, tmp_path / "backups")
    App(demi).extract(world.document(demi, ids[0]))
    back_up(demi, tmp_path / "backups")
    names = {}

    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/backup.md").read_text(), re.DOTALL)[1], names)

    assert sorted(zip(names["chunks"].id, names["chunks"].content, strict=True)) == sorted(text(demi).items())


def test_a_later_backup_reads_only_what_changed_and_keeps_what_demi_has_lost(demi, store, ids):
    again, lost, purged, deleted = ids[:4]
    first = text(demi)
    back_up(demi, store)
    App(demi).extract(world.document(demi, again))
    lose(demi, lost, count=1)
    world.app_purges_text(demi, purged)
    world.app_deletes(demi, deleted, "1")

    job = back_up(demi, store)

    assert job.result.counters["chunksRead"] == len(text(demi, again)) + len(text(demi, lost))
    assert saved_text(store) == {id: it for id, it in first.items() if not id.startswith(again)} | text(demi, again)
    assert saved_text(store, number=1) == first
    gone = dict.fromkeys((lost, purged, deleted), "Gone from DEMI, and kept in the backup")
    assert {row["Id"]: row["Change"] for row in table(job, "changes")} == gone | {
        again: "Saved again, in place of 5 chunks"
    }
    assert [(row["Id"], row["Saved whole"]) for row in table(job, "lacking_text")] == [(lost, "yes")]
    assert job.result.next_command == f"demi-ops recover --from {store} --env dev"
    assert job.result.alert_counts == {"lacking": 1, "lost": 2, "unsaved": 0, "attention": 3}
    third = back_up(demi, store)
    assert (third.result.counters["chunksRead"], table(third, "changes")) == (0, [])
    assert third.result.counters["onlyInBackup"] == 3


def test_a_document_in_mid_extraction_is_unsaved_and_keeps_its_earlier_text(demi, store, ids):
    id, earlier = ids[0], text(demi, ids[0])
    back_up(demi, store)
    row = world.document(demi, id)
    App(demi).extract(row, chunks_per_page=9)
    finished = world.document(demi, id)
    demi.cosmos.put("documents", row)  # an ingest writes the row last

    assert [each["Id"] for each in table(back_up(demi, store), "unsaved")] == [id]
    assert saved_text(store, id) == earlier

    demi.cosmos.put("documents", finished)
    assert table(back_up(demi, store), "unsaved") == []
    assert saved_text(store, id) == text(demi, id)


def test_a_mix_of_two_extractions_with_the_right_count_is_not_taken_for_whole(demi, store, ids):
    demi.cosmos.put("chunks", world.chunks(demi, ids[0])[0] | {"content": "New", "extractedAt": App(demi).now()})

    assert [each["Id"] for each in table(back_up(demi, store), "unsaved")] == [ids[0]]
    assert not catalog(store)[ids[0]]["whole"]


def test_what_happens_during_the_walk_is_in_the_backup_and_a_sealed_document_is_not_named(demi, store, ids):
    extracted, purged, moved, sealed = (world.document(demi, id) for id in ids[:4])
    lose(demi, sealed["id"], count=1)

    def act():
        App(demi).extract(extracted, chunks_per_page=4)
        world.app_purges_text(demi, purged["id"])
        demi.cosmos.put("documents", moved | {"projectId": "2"})
        demi.cosmos.delete("documents", moved["id"], "1")
        App(demi).seal_document(sealed)

    demi.faults.on(reading_chunks, before(act))
    job = back_up(demi, store)

    entries = catalog(store)
    assert saved_text(store, extracted["id"]) == text(demi, extracted["id"])
    assert (entries[moved["id"]]["projectId"], entries[moved["id"]]["whole"]) == ("2", True)
    assert [(row["Id"], row["Name"]) for row in table(job, "lacking_text")] == [(sealed["id"], "(sealed)")]
    assert sealed["displayName"] not in report(job)


def test_a_backup_that_is_cut_off_is_no_backup_and_the_next_resumes(demi, store, small_files, monkeypatch):
    monkeypatch.setattr("ops.jobs.backup.walk.READERS", 1)
    cut = run_until_cut_off(Backup, demi, reading_chunks, skip=2, to=store)
    refused = run(Recover, demi, from_=store).result

    assert (cut.result.status, refused.status) == ("failed", "refused")
    assert "no finished backup" in refused.message
    assert 0 < back_up(demi, store).result.counters["chunksRead"] < len(text(demi))
    assert saved_text(store) == text(demi)
    assert list(store.glob("unfinished/*")) == []


def test_a_full_disk_fails_the_backup_by_name_and_leaves_the_last_one(demi, store, ids, tmp_path):
    back_up(demi, store)
    earlier = text(demi)
    App(demi).extract(world.document(demi, ids[0]))
    demi.cosmos.put("chunks", world.chunks(demi, ids[0])[0] | {"content": secrets.token_hex(200_000)})
    job = Forked(Backup, demi, tmp_path, {"to": str(store)}, max_file_bytes=100_000)

    assert job.run() == 1
    assert re.search(r"store/chunks/\w+\.parquet couldn't be written.*disk may be full", job.result.message)
    assert saved_text(store) == earlier


def test_a_file_that_does_not_read_back_fails_the_backup_and_the_next_saves_it_again(demi, store):
    job = Backup({"to": store}, variables(demi))
    job.read_store()
    job.save()
    (file,) = store.glob("chunks/*")
    file.write_bytes(file.read_bytes()[:-1])
    job.read_back()

    assert (job.finish().status, list(store.glob("manifests/*"))) == ("failed", [])
    assert file.name in job.result.message
    back_up(demi, store)
    assert saved_text(store) == text(demi)


def test_a_damaged_file_of_the_last_backup_is_named_and_its_text_saved_again(demi, store, small_files):
    back_up(demi, store)
    file = next(store.glob("chunks/*"))
    file.write_bytes(file.read_bytes().replace(b"PAR1", b"PAR2"))

    assert file.name in back_up(demi, store).result.attention[0]
    assert saved_text(store) == text(demi)


def test_a_second_backup_at_once_and_another_environments_are_refused(demi, store):
    first = Backup({"to": store}, variables(demi))
    first.read_store()
    second = run(Backup, demi, to=store).result
    first.finish()
    other = run(Backup, demi, {"ENVIRONMENT": "test"}, to=store).result

    assert (second.status, other.status) == ("refused", "refused")
    assert "Another backup is writing" in second.message
    assert "has the backups of dev" in other.message


def test_a_folder_that_others_can_enter_is_closed_if_empty_and_otherwise_refused(demi, store):
    store.mkdir()
    store.chmod(0o755)
    back_up(demi, store)
    assert store.stat().st_mode & 0o777 == 0o700

    store.chmod(0o750)
    assert "has the mode 750" in run(Backup, demi, to=store).result.message


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"to": "https://127.0.0.1:9/demi/text?sig=SECRET"}, "no folder or SAS"),
        ({"to": "http://127.0.0.1:9/demi/text"}, "https://ACCOUNT"),
        ({"live": True}, "only for forget"),
        ({"forget": "a"}, "nothing to forget"),
    ],
)
def test_bad_parameters_are_refused_without_repeating_a_secret(given, cause, demi):
    job = run(Backup, demi, **given)

    assert (job.result.status, cause in job.result.message) == ("refused", True)
    assert not any("SECRET" in path.read_text() for path in job.run.folder.path.iterdir())


def test_a_folder_inside_a_clone_cant_be_committed(demi, tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path / "clone"], check=True)

    back_up(demi, tmp_path / "clone" / "backups")

    assert list((tmp_path / "clone").glob("backups/chunks/*"))
    assert subprocess.check_output(["git", "-C", tmp_path / "clone", "status", "--porcelain"]) == b""
