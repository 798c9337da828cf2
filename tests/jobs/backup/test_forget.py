"""Erasing text from every backup in a store."""

import itertools
import json
import os
import shutil
from pathlib import Path

import pytest

from ops.jobs.backup import Backup
from tests import world
from tests.app.demi import App
from tests.jobs.backup.helpers import (
    back_up,
    cut_off_before_the_manifest,
    lose,
    owners_in_any_file,
    recover,
    saved_text,
    text,
)
from tests.support import failed_gates, report, run, table


@pytest.fixture
def id(demi, store, ids):
    """A document of which two backups have two texts."""
    back_up(demi, store)
    App(demi).extract(world.document(demi, ids[0]))
    back_up(demi, store)
    return ids[0]


def files(store):
    return {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}


def others(demi, id):
    return {key: content for key, content in text(demi).items() if not key.startswith(id)}


def test_it_needs_live_and_then_no_file_has_the_text_nor_any_later_backup(demi, store, id):
    (store / "chunks/.a.parquet.killed.tmp").write_text("Part of a file")
    untouched = files(store)
    dry = back_up(demi, store, forget=id)
    assert files(store) == untouched
    assert dry.result.next_command == f"demi-ops backup --live --to {store} --forget {id} --env dev"

    live = back_up(demi, store, forget=id, live=True)
    later = back_up(demi, store)

    assert id not in owners_in_any_file(store)
    assert [saved_text(store, number=number) for number in (1, 2, 3)] == [others(demi, id)] * 3
    assert live.result.counters == dry.result.counters
    assert id in report(live)
    assert [row["Id"] for row in table(later, "forgotten_in_demi")] == [id]


def test_cut_off_at_any_write_every_backup_is_valid_and_a_rerun_finishes(demi, store, id, tmp_path, monkeypatch):
    def cutting_off(function):
        def call(path, *arguments, **options):
            if Path(path).is_relative_to(copy) and next(writes_so_far) >= limit:
                raise OSError("Cut off")
            return function(path, *arguments, **options)

        return call

    for limit in itertools.count(2):
        copy, writes_so_far = shutil.copytree(store, tmp_path / f"store-{limit}"), itertools.count()
        with monkeypatch.context() as patch:
            patch.setattr(os, "unlink", cutting_off(os.unlink))  # which ends each write too
            if run(Backup, demi, to=copy, forget=id, live=True).result.status == "passed":
                break
        for number in (1, 2):
            assert saved_text(copy, number=number).items() >= others(demi, id).items()
        if limit == 2:
            assert back_up(demi, copy).result.next_command.endswith(f"--forget {id} --live --env dev")
        back_up(demi, copy, forget=id, live=True)
        assert (id in owners_in_any_file(copy), saved_text(copy)) == (False, others(demi, id))
    assert limit > 8


def test_recover_does_not_use_text_that_a_cut_off_forget_has_left(demi, store, id):
    left = files(store)
    back_up(demi, store, forget=id, live=True)
    for path, content in left.items():
        if path.name != "store.json":
            path.write_bytes(content)
    lose(demi, id)

    assert table(recover(demi, store, live=True), "planned_left_alone")[0]["Why"] == "The source has no text of it"
    assert text(demi, id) == {}


@pytest.mark.large_corpus
def test_an_unknown_id_and_more_than_the_ceiling_erase_nothing(current, store):
    back_up(current, store)
    untouched, ids = files(store), [row["id"] for row in world.documents(current)]

    mistyped = run(Backup, current, to=store, forget=f"{ids[0]},abc", live=True)
    too_many = run(Backup, current, to=store, forget=ids[:51], live=True)

    assert (mistyped.result.status, "abc" in mistyped.result.message) == ("refused", True)
    assert failed_gates(too_many) == ["surplus_text"]
    assert files(store) == untouched


def test_a_forgotten_document_that_lacks_its_text_is_listed_apart_and_not_sent_to_recover(demi, store, id):
    back_up(demi, store, forget=id, live=True)
    lose(demi, id)

    job = back_up(demi, store)

    assert (job.result.attention, job.result.next_command) == ([], None)
    assert [row["Id"] for row in table(job, "forgotten_in_demi")] == [id]
    assert "take them down" in job.result.warnings[0]


@pytest.mark.parametrize("live", [False, True])
def test_a_damaged_old_catalog_fails_it_by_name_before_any_write(demi, store, id, live):
    name = json.loads((store / "manifests/000001.json").read_text())["catalog"]
    (store / name).unlink()
    untouched = files(store)

    result = run(Backup, demi, to=store, forget=id, live=live).result

    assert (result.status, result.headline, files(store)) == ("failed", "", untouched)
    assert name in result.message
    assert "moving manifests/000001.json away" in result.message


def test_an_unfinished_backup_keeps_the_text_that_shared_a_file_with_it(demi, store, ids):
    forgotten, neighbour = ids[:2]
    back_up(demi, store)
    for each in ids[:2]:
        App(demi).extract(world.document(demi, each), chunks_per_page=3)
    newer = text(demi, neighbour)
    cut_off_before_the_manifest(demi, store)
    lose(demi, neighbour)

    back_up(demi, store, forget=forgotten, live=True)
    back_up(demi, store)

    assert saved_text(store, neighbour) == newer
    assert forgotten not in owners_in_any_file(store)
