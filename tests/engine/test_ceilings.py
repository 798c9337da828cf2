"""Every loss is bounded, and what would stop a run halfway stops it before its first write."""

import pytest

from ops.jobs.list_ids import ListIds
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from tests import world
from tests.support import failed_gates, run, writes
from tests.world import STAFF


def empty_file_keys(sandbox, count):
    for row in world.documents(sandbox)[:count]:
        world.eagle_edits(sandbox, "Document", row["id"], internalURL=None)


def hide_documents(sandbox, count):
    for row in world.documents(sandbox)[:count]:
        world.app_writes(sandbox, "documents", row["id"], read=STAFF, ownRead=STAFF)


@pytest.mark.large_corpus
@pytest.mark.parametrize(("damage", "finding"), [(empty_file_keys, "empty s3Key on 51"), (hide_documents, "widen 51")])
def test_emptying_or_widening_more_than_the_ceiling_needs_a_plan_but_its_restore_doesnt(current, damage, finding):
    damage(current, 50)
    assert not [warning for warning in run(Seed, current).result.warnings if "needs this plan" in warning]
    damage(current, 51)

    dry, unreviewed = run(Seed, current), run(Seed, current, live=True)

    assert dry.result.status == "passed"
    assert f"A live run needs this plan. It would {finding} documents" in dry.result.warnings[-1]
    assert failed_gates(unreviewed) == ["needs_plan"]
    assert writes(current) == []
    reviewed = run(Seed, current, live=True, plan=dry.run.folder.path)
    assert reviewed.result.counters["documents"]["updated"] == 51
    undone = run(Restore, current, run=reviewed.run.folder.path, live=True)
    assert undone.result.counters["documents"]["updated"] == 51


@pytest.mark.large_corpus
def test_list_ids_is_held_to_the_ceiling_too(current):
    for row in world.documents(current):
        world.eagle_edits(current, "Document", row["id"], type=None)

    assert failed_gates(run(ListIds, current, live=True)) == ["needs_plan"]
    assert writes(current) == []


@pytest.mark.parametrize("job_type", [Seed, ListIds])
def test_an_eagle_that_knows_few_of_the_stored_documents_is_the_wrong_one(current, job_type):
    for record in list(current.eagle.rows("Document"))[:70]:
        current.eagle.delete("Document", record["_id"])
        current.eagle.put("Document", record | {"_id": "ab" + record["_id"][2:]})

    job = run(job_type, current, live=True)

    assert failed_gates(job) == ["same_eagle"]
    assert "EAGLE_API_BASE" in job.result.message
    assert writes(current) == []


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("job_type", [Seed, ListIds])
def test_a_chunk_of_a_higher_version_fails_a_gate_before_any_write(current, job_type, live):
    id = world.extracted(current)[0]
    current.cosmos.put("chunks", world.chunks(current, id)[0] | {"parentFieldsVersion": 2})
    world.eagle_edits(current, "Document", id, type=world.another_type(current, id))

    assert failed_gates(run(job_type, current, live=live)) == ["version"]
    assert writes(current) == []
