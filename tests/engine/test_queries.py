"""A filter that the index can't serve would scan gigabytes of chunks, with no progress and outside the forecast."""

import pytest

from ops.jobs.list_ids import ListIds
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.sandbox.faults import cosmos_query
from tests import world
from tests.support import run


@pytest.mark.parametrize(
    ("job_type", "options"), [(Seed, {"reconcile": True}), (ListIds, {})], ids=["seed", "list-ids"]
)
def test_a_run_and_its_restore_read_chunks_only_by_their_document(current, job_type, options):
    retyped, deleted = world.extracted(current)[:2]
    world.eagle_edits(current, "Document", retyped, type=world.another_type(current, retyped))
    current.eagle.delete("Document", deleted)

    live = run(job_type, current, live=True, **options)
    undone = run(Restore, current, run=live.run.folder.path, live=True)

    assert (live.result.status, undone.result.status) == ("passed", "passed")
    queries = filter(cosmos_query("chunks"), current.requests)
    across = [each.json["query"] for each in queries if "x-ms-documentdb-partitionkey" not in each.headers]
    assert across
    assert [query for query in across if " WHERE c.documentId IN (" not in query] == []
