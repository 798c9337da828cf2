"""What a walk does about its pace, its size, and the work that others left."""

import threading

from ops.runs.stop import Stop
from ops.sandbox.faults import answer, before, cosmos_write
from tests.support import report

TOKEN = "2026-01-01T00:00:00.000Z"


def test_a_walk_waits_to_keep_under_its_pace_unless_that_is_lifted(demi, monkeypatch):
    waits = []
    demi.add("a", chunks=50)
    sleep = Stop.sleep
    monkeypatch.setattr(Stop, "sleep", lambda stop, seconds: (waits.append(seconds), sleep(stop, seconds)))

    demi.live(max_ru_per_second=0)
    assert waits == []
    demi.live(max_ru_per_second=1500, force=True)
    assert waits != []


def test_partitions_are_walked_side_by_side(demi):
    together = threading.Barrier(3, timeout=10)
    for project in "123":
        demi.add(f"in-{project}", project)
    demi.faults.on(cosmos_write("chunks"), before(together.wait), times=3)

    assert demi.live(concurrency=3).result.status == "passed"
    assert not together.broken


def test_no_filter_grows_with_the_size_of_the_documents(demi):
    for number in range(7):
        demi.add(f"{number:024x}", chunks=1000, stamped=True)

    demi.dry()

    searches = [request for request in demi.sandbox.requests if "search.post.search" in request.path]
    assert 4000 < max(request.json.get("filter", "").count("/") for request in searches) < 5100


def test_a_walk_takes_out_of_the_index_a_null_that_the_app_stamped(demi):
    demi.add("a", stamped=True)
    demi.search.run_indexers()
    demi.edit("a", typeId=None)
    demi.edit_chunks("a", typeId=None)

    demi.live()

    assert demi.indexed("typeId") == [None, None]


def test_a_resumed_walk_names_the_repair_for_a_flag_raised_behind_its_checkpoints(demi):
    demi.add("a", "1")
    demi.add("b", "2")
    demi.faults.on(cosmos_write("chunks", containing="b::c"), answer(400))
    demi.live()
    demi.edit("a", typeId="map", parentFieldsPending=True, parentFieldsPendingAt=TOKEN)

    assert demi.live().result.next_command == "demi-ops backfill --live --pending --env dev"


def test_a_project_at_the_sealed_level_isnt_named(demi):
    demi.cosmos.put("projects", {"id": "1", "name": "Under investigation", "read": ["compliance"]})
    demi.add("a")

    job = demi.dry()

    assert "Under investigation" not in report(job) + job.run.folder.result_file.read_text()
