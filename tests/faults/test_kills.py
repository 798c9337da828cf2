"""Real SIGKILLs, over real sockets. The explorer simulates thousands more, but not of rollout or public-config."""

import pytest

from ops.jobs.public_config import PublicConfig
from ops.jobs.restore import Restore
from ops.jobs.rollout import Rollout
from ops.jobs.seed import Seed
from ops.sandbox import Corpus
from ops.sandbox.faults import any_write
from tests import world
from tests.faults.checker.outcome import differences
from tests.faults.checker.state import State
from tests.faults.forked import Forked
from tests.support import run, writes

CORPUS = Corpus(documents=24, projects=8, chunks_per_document=2)


def seed(sandbox):
    deleted, retyped = world.extracted(sandbox, "1")[:2]
    sandbox.eagle.delete("Document", deleted)
    world.eagle_edits(sandbox, "Document", retyped, type=world.another_type(sandbox, retyped), milestone=None)
    world.eagle_unpublishes_project(sandbox, "3")
    world.track_gains_the_eagle_only_project(sandbox)
    return Seed, {"reconcile": True}


def restore(sandbox):
    _, parameters = seed(sandbox)
    undone = run(Seed, sandbox, live=True, **parameters)
    assert undone.result.status == "passed", undone.result.message
    return Restore, {"run": str(undone.run.folder.path), "republish": True}


def rollout(sandbox):
    # Values that only a reset brings into the index, since their rows are older than its high-water mark.
    chunks = [row | {"typeId": "stranded"} for row in sandbox.cosmos.rows("chunks")]
    sandbox.cosmos.put_many("chunks", chunks)
    sandbox.cosmos.advance(10)
    sandbox.cosmos.put("chunks", chunks[-1])
    sandbox.search.run_indexers()
    return Rollout, {"action": "apply"}


def public_config(sandbox):
    sandbox.eagle.config = sandbox.eagle.config | {"ENVIRONMENT": "dev"}
    sandbox.cosmos.put("config", {"id": "public", "ENVIRONMENT": "dev", "API_PATH": "/old"})
    return PublicConfig, {"force": True}


@pytest.mark.parametrize(
    ("prepare", "stored", "every"),
    [(seed, "current", 8), (restore, "current", 8), (rollout, "aged", 1), (public_config, "current", 1)],
)
def test_a_rerun_after_a_kill_ends_where_an_undisturbed_run_ends(open_sandbox, tmp_path, prepare, stored, every):
    def end_after(killed_at_write):
        sandbox = open_sandbox(stored, CORPUS)
        job_type, parameters = prepare(sandbox)
        parameters["live"] = True
        sandbox.requests.clear()
        if killed_at_write is not None:
            assert Forked(job_type, sandbox, tmp_path, parameters).run_until_killed(any_write(), killed_at_write)
        job = run(job_type, sandbox, {"XDG_STATE_HOME": tmp_path, "DEMI_RUNS_DIR": tmp_path}, **parameters)
        assert job.result.status == "passed", job.result.message
        sandbox.search.run_indexers()
        config = [row["API_PATH"] for row in sandbox.cosmos.rows("config")]
        return State.of(sandbox), config, len(writes(sandbox))

    expected, expected_config, sent = end_after(None)

    assert sent
    for write in range(0, sent, every):
        state, config, _ = end_after(write)
        assert (list(differences(expected, state, f"after write {write}")), config) == ([], expected_config)
