"""A power cut loses whatever hasn't been synced to disk. A kill doesn't, so the tests of kills can't show this."""

import os
from contextlib import closing

from ops.engine import journal
from ops.jobs.seed import Seed
from ops.reports.blocks import estimate
from ops.runs.forecast import forecast
from ops.runs.store import open_store
from tests.support import run, writes


def test_the_plan_and_its_lists_are_on_disk_before_the_first_write(empty, monkeypatch):
    synced = set()

    def fsync(descriptor):
        if not writes(empty):
            synced.add((os.fstat(descriptor).st_ino, os.fstat(descriptor).st_size))

    monkeypatch.setattr(os, "fsync", fsync)

    folder = run(Seed, empty, live=True).run.folder.path

    files = [(folder / name).stat() for name in ("plan.sqlite", "planned_created.csv")]
    assert {(file.st_ino, file.st_size) for file in files} <= synced


def test_a_commit_to_the_journal_syncs_its_folder_too(empty):
    folder = run(Seed, empty, live=True, only="projects").run.folder.path

    with closing(open_store(folder / journal.FILE, journal.FORMAT)) as connection:
        assert connection.execute("PRAGMA synchronous").fetchone() == (3,)  # EXTRA


def test_the_forecast_of_a_long_run_says_when_it_would_meet_the_shutdown():
    def sentence(seconds):
        return estimate(forecast(read_ru=0, read_seconds=seconds, writes=1, write_ru=0, max_ru_per_second=0)).text

    assert "after 18:08 Pacific, the devbox's 19:00 shutdown will cut it off. That is safe" in sentence(51 * 60 + 1)
    assert "shutdown" not in sentence(30)
