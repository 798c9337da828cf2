"""A run's account is true to the database when replies are lost, and when other writers get in between."""

import pytest

from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.sandbox.faults import after, answer, before, cosmos_write, lose_reply, throttle
from tests import world
from tests.jobs.verify.helpers import GHOST, plant_index_row
from tests.support import run, table, variables, writes
from tests.world import STAFF

REGISTRY = {"only": "projects,documents"}


@pytest.fixture
def ids(current):
    return [id for id in world.extracted(current) if world.document(current, id)["isPublished"]]


def lose_the_reply_and_then(sandbox, act):
    sandbox.faults.on(cosmos_write("documents"), lose_reply())
    sandbox.faults.on(cosmos_write("documents"), after(act))


def test_a_publication_whose_reply_is_lost_before_the_app_writes_the_row_is_reported_and_undone(current, ids):
    world.app_writes(current, "documents", ids[0], read=STAFF, ownRead=STAFF)
    lose_the_reply_and_then(current, lambda: world.app_writes(current, "documents", ids[0], pageCount=7))

    seed = run(Seed, current, live=True, **REGISTRY)

    assert "may have landed: 1. Rows that those may have made public: 1." in seed.result.headline
    assert table(seed, "landed_partly")[0]["What"].endswith("is updated, and visible to public instead of staff")
    run(Restore, current, live=True, run=seed.run.folder.path)
    assert world.document(current, ids[0])["read"] == STAFF


@pytest.mark.parametrize("refusal", [throttle(1), answer(403, {"message": "No."})], ids=["429", "403"])
def test_a_write_whose_reply_is_lost_is_in_doubt_although_its_repeats_are_refused(current, ids, refusal):
    world.eagle_edits(current, "Document", ids[0], description="Corrected")
    lose_the_reply_and_then(current, lambda: current.faults.on(cosmos_write("documents"), refusal, times=None))

    seed = run(Seed, current, live=True, max_ru_per_second=0, **REGISTRY)

    assert seed.result.headline == "Writes that got no answer, and may have landed: 1."


def test_a_write_that_was_only_throttled_isnt_in_doubt(current, ids):
    world.eagle_edits(current, "Document", ids[0], description="Corrected")
    seed = Seed({"live": True, **REGISTRY}, variables(current))
    current.faults.on(cosmos_write("documents"), before(lambda: seed.run.stop.request("a signal")))
    current.faults.on(cosmos_write("documents"), throttle(1000), times=None)

    for step in seed.steps():
        getattr(seed, step)()
    seed.finish()

    assert seed.result.headline == "Nothing was changed. Planned changes that were never sent: 1."


def test_a_delete_that_the_app_finishes_isnt_called_off(current, ids):
    current.eagle.delete("Document", ids[0])
    current.faults.on(cosmos_write("chunks"), after(lambda: current.cosmos.delete("documents", ids[0], "1")))

    seed = run(Seed, current, live=True, reconcile=True, **REGISTRY)

    assert seed.result.headline == "Deletes that another writer finished: 1."


def test_a_reviewed_delete_that_a_failed_write_held_up_is_made_by_the_same_command(current, ids):
    current.eagle.delete("Document", ids[0])
    world.eagle_edits(current, "Document", ids[1], description="Corrected")
    plan = run(Seed, current, reconcile=True, **REGISTRY).run.folder.path
    current.faults.on(cosmos_write("documents", containing=ids[1]), answer(400, {"message": "No."}), times=None)
    failed = run(Seed, current, live=True, plan=plan)
    current.faults.clear()

    run(Seed, current, live=True, plan=plan)

    assert failed.result.details["landed"]["notes"]["documents"] == {"failed": 1, "blocked": 1}
    assert world.traces(current, ids[0]) == (0, 0, 0)


def test_a_put_back_that_a_seal_stops_is_reported(current, ids):
    current.eagle.delete("Document", ids[0])
    folder = run(Seed, current, live=True, reconcile=True, **REGISTRY).run.folder.path
    seal = {"read": ["compliance"], "sealedAt": world.EARLIER}
    current.faults.on(cosmos_write("chunks"), before(lambda: world.app_writes(current, "documents", ids[0], **seal)))

    restore = run(Restore, current, live=True, run=folder, republish=True)

    assert "Its text wasn't put back" in restore.result.next_note


def test_a_put_back_whose_replies_are_all_lost_isnt_reported_as_nothing(current, ids):
    current.eagle.delete("Document", ids[0])
    folder = run(Seed, current, live=True, reconcile=True, **REGISTRY).run.folder.path
    current.faults.on(cosmos_write("chunks"), lose_reply(), times=None)

    restore = run(Restore, current, live=True, run=folder, republish=True)

    assert "Repairs and put-backs that were begun and not finished: 1." in restore.result.headline


def test_a_pending_restamp_that_fails_isnt_counted_as_finished(current, ids):
    world.app_writes(current, "documents", ids[0], parentFieldsPending=True, parentFieldsPendingAt=world.EARLIER)
    current.cosmos.put_many(
        "chunks", [chunk | {"typeId": "stale", "parentStampedAt": None} for chunk in world.chunks(current, ids[0])]
    )
    current.faults.on(cosmos_write("chunks"), answer(403, {"message": "No."}), times=None)

    assert "finished: 1" not in run(Seed, current, live=True, **REGISTRY).result.headline
    current.faults.clear()
    assert run(Seed, current, live=True, **REGISTRY).result.headline == "Pending re-stamps finished: 1."


def test_a_repair_that_is_no_longer_due_isnt_counted(current):
    plant_index_row(current)
    verify = Verify({"live": True, "ids": GHOST}, variables(current))
    for step in verify.steps()[:-1]:
        getattr(verify, step)()
    current.search.delete("documents", GHOST)

    verify.apply()
    verify.finish()

    assert (verify.result.counters["repairs"], writes(current)) == (0, [])
