"""Ways in which this work has gone wrong before, where no job's own tests have them."""

import json
from pathlib import Path

from ops.jobs.backfill import Backfill
from ops.jobs.public_config import PublicConfig
from ops.jobs.seed import Seed
from ops.sandbox.faults import before, cosmos_query, cosmos_write
from tests import world
from tests.faults.forked import Forked
from tests.support import failed_gates, run, writes

FUTURE = "2999-01-01T00:00:00.000Z"
WALK = {"live": True, "max_ru_per_second": 0, "concurrency": 1}


def flag(sandbox, id, token, **values):
    world.app_writes(sandbox, "documents", id, parentFieldsPending=True, parentFieldsPendingAt=token, **values)


def test_no_listing_is_ordered_since_that_can_lose_its_continuation(current):
    run(Seed, current, live=True, reconcile=True)
    run(Backfill, current, **WALK)

    queries = [request.json["query"] for request in current.requests if cosmos_query()(request)]
    assert queries
    assert not [query for query in queries if "ORDER BY" in query.upper()]


def test_a_live_public_config_without_cosmos_is_refused(empty):
    job = run(PublicConfig, empty, {"COSMOS_ENDPOINT": None}, live=True)

    assert (job.result.status, writes(empty)) == ("refused", [])
    assert "COSMOS_ENDPOINT" in job.result.message


def test_a_kill_as_the_row_goes_doesnt_keep_its_delete_out_of_the_log(current, tmp_path):
    current.eagle.delete("Document", id := world.extracted(current)[0])
    killed = Forked(Seed, current, tmp_path, {"live": True, "reconcile": True})

    assert killed.run_until_killed(cosmos_write("documents", containing='"operationType":"Delete"'))

    assert world.copies(current, id) == []
    (line,) = Path(killed.result.details["reconcileLog"]).read_text().splitlines()
    assert json.loads(line) == {"label": "documents", "id": id, "partitionKey": "1", "deleted": True}


def test_a_partition_whose_flag_couldnt_be_cleared_isnt_checkpointed(current, tmp_path):
    id, state = world.extracted(current)[0], tmp_path / "walk.json"
    flag(current, id, world.EARLIER)
    current.faults.on(cosmos_write("documents"), before(lambda: current.cosmos.delete("documents", id, "1")))

    job = run(Backfill, current, state=state, **WALK)

    assert failed_gates(job) == ["pending_missed"]
    walked = json.loads(state.read_text())["walked"]
    assert ("1" in walked, "2" in walked) == (False, True)


def test_a_token_that_the_app_raises_just_before_ours_isnt_set_back(current):
    id = world.extracted(current)[0]
    flag(current, id, world.EARLIER, typeId="ours")  # older than the chunks' stamps, so it needs a fresh token
    current.faults.on(cosmos_write("documents"), before(lambda: flag(current, id, FUTURE, typeId="theirs")))

    run(Backfill, current, pending=True, **WALK)

    assert all(chunk["parentStampedAt"] >= FUTURE for chunk in world.chunks(current, id))
    assert {chunk["typeId"] for chunk in world.chunks(current, id)} == {"theirs"}
