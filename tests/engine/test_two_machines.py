"""The lock covers one machine, so two operators can make the same change at once."""

import contextlib
import threading

import pytest

from ops.jobs.seed import Seed
from ops.sandbox.faults import after, before, cosmos_write
from tests import world
from tests.support import run

CREATE, DELETE = '"operationType":"Create"', '"operationType":"Delete"'
TIMEOUT_S = 30


@pytest.fixture(autouse=True)
def _no_shared_lock(monkeypatch):
    monkeypatch.setattr("ops.runs.job.exclusive", lambda *arguments: contextlib.nullcontext())


def test_a_move_that_another_run_finishes_while_ours_is_slow_leaves_one_copy(current):
    current.cosmos.lagging_replica = False
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, project=world.project(current, "2")["eagleId"])
    old_copy_is_gone, we_are_done = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: run(Seed, current, live=True))

    def pause_the_other():
        old_copy_is_gone.set()
        we_are_done.wait(TIMEOUT_S)

    def let_the_other_remove_the_old_copy():
        current.faults.on(cosmos_write("documents", containing=DELETE), after(pause_the_other))
        other.start()
        assert old_copy_is_gone.wait(TIMEOUT_S)

    current.faults.on(cosmos_write("documents", containing=CREATE), after(let_the_other_remove_the_old_copy))
    run(Seed, current, live=True)
    we_are_done.set()
    other.join()

    assert [row["projectId"] for row in world.copies(current, id)] == ["2"]


def test_only_the_run_that_makes_a_delete_counts_it(current):
    current.eagle.delete("Document", world.extracted(current)[0])
    jobs = []

    def reconcile():
        jobs.append(run(Seed, current, live=True, reconcile=True))

    current.faults.on(cosmos_write("documents", containing=DELETE), before(reconcile))
    reconcile()

    assert [job.result.counters["documents"]["deleted"] for job in jobs] == [1, 0]
    assert jobs[1].result.headline == "Deletes that another writer finished: 1."
