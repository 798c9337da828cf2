"""A file that may not grow stands in for a full disk."""

import resource

import pytest

from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.reports.dead_runs import complete_if_dead
from ops.runs.folder import RunFolder
from ops.sandbox.faults import any_write, before
from tests import world
from tests.faults.forked import Forked
from tests.support import contents, run


def assert_stopped_clearly(seed, exit_code):
    assert (exit_code, seed.result.status) == (1, "failed")
    assert "journal.sqlite" in seed.result.message
    assert "disk may be full" in seed.result.message


def test_a_delete_whose_chunks_dont_fit_in_the_journal_isnt_begun(current, tmp_path):
    first, second = world.extracted(current)[:2]
    for id in (first, second):
        current.cosmos.put("chunks", world.chunks(current, id)[0] | {"content": "text " * 300_000})
        current.eagle.delete("Document", id)
    stored, indexed = contents(current), world.index_rows(current, second)
    seed = Forked(Seed, current, tmp_path, {"live": True, "reconcile": True}, max_file_bytes=2_500_000)

    assert_stopped_clearly(seed, seed.run())

    assert (world.copies(current, first), seed.result.counters["documents"]["deleted"]) == ([], 1)
    assert world.index_rows(current, second) == indexed
    assert run(Restore, current, run=seed.folder, live=True, republish=True).result.status == "passed"
    assert contents(current) == stored


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux can limit a process that is running.")
@pytest.mark.parametrize("room", [100_000, 24_000], ids=["the journal can't grow", "nor change a page"])
def test_every_row_that_was_written_before_the_disk_filled_is_counted_and_can_be_undone(empty, tmp_path, room):
    seed = Forked(Seed, empty, tmp_path, {"live": True})

    def fill_the_disk():
        resource.prlimit(seed.process.pid, resource.RLIMIT_FSIZE, (room, room))

    empty.faults.on(any_write(), before(fill_the_disk), skip=11)

    assert_stopped_clearly(seed, seed.run())

    complete_if_dead(RunFolder(seed.folder))  # as `demi-ops render` does, once there is room again
    counters = RunFolder(seed.folder).load().counters
    in_doubt = RunFolder(seed.folder).load().details["landed"]["other"].get("inDoubt", 0)
    assert 0 < len(world.documents(empty)) == counters["documents"]["created"] + in_doubt < 119
    assert run(Restore, empty, run=seed.folder, live=True, max_surplus=119).result.status == "passed"
    assert not any(contents(empty).values())
