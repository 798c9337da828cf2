"""rollout --check."""

import json
from pathlib import Path

import pytest

from ops.model.search_definitions import ETAG, for_put, with_live_sign_in, with_resets_owed
from ops.sandbox.faults import answer, cosmos_query
from tests.jobs.rollout.helpers import follow_status, request_to, rollout, service, states
from tests.support import command_without_a_kernel, variables

ACTIONS = ("status", "apply")


def files(sandbox):
    return sorted(Path(sandbox.variables["SEARCH_DEFINITIONS_DIR"]).glob("*/*.json"))


def checks(sandbox):
    results = (rollout(sandbox, action, check=True).result for action in ACTIONS)
    return [(result.status, result.drift) for result in results]


def test_a_difference_in_any_definition_of_the_folder_is_drift(current):
    assert checks(current) == [("passed", 0)] * 2
    assert len(files(current)) == 9
    for path in files(current):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"description": "changed"}))
    assert [drift for _, drift in checks(current)] == [9, 9]


def test_a_complete_rollout_whose_folder_differs_exits_3_and_leads_to_the_diff(current):
    [path] = (each for each in files(current) if each.match("indexes/projects.json"))
    index = json.loads(path.read_text())
    index["fields"].append({"name": "extra", "type": "Edm.Int32"})
    path.write_text(json.dumps(index))
    assert checks(current) == [("passed", 1)] * 2
    ended = command_without_a_kernel("rollout", "--check", env=variables(current))
    assert ended.exit_code == 3
    assert "Attention: The definitions folder differs from the index projects." in ended.output
    assert "Next: demi-ops rollout apply --env dev" in ended.output


@pytest.mark.parametrize("index", ["chunks", "documents"])
def test_a_reset_that_is_owed_is_drift_once_whichever_indexer_it_is_for(current, index):
    [indexer] = (each for each in service(current).indexers() if each["targetIndexName"] == index)
    live = service(current).data_source(indexer["dataSourceName"])
    service(current).put(
        "datasources", with_live_sign_in(with_resets_owed(for_put(live), [indexer["name"]]), live), live[ETAG]
    )
    assert checks(current) == [("passed", 1)] * 2


def test_owed_steps_are_drift_and_call_for_a_person_until_the_rollout_is_complete(aged):
    job = rollout(aged, check=True)
    assert job.result.drift == list(states(job).values()).count("owed") + 2  # the index and its data source
    assert job.result.attention[-1].startswith("The rollout still needs “0. List ids” (owed), “1. Index”")
    follow_status(aged)
    result = rollout(aged, check=True).result
    assert (result.status, result.drift, result.attention) == ("passed", 0, [])


def test_waiting_for_the_indexer_or_the_operator_is_no_drift(current):
    chunks = current.cosmos.rows("chunks")
    current.cosmos.put_many("chunks", [chunk | {"id": f"{chunk['id']}-new"} for chunk in chunks])
    job = rollout(current, check=True)
    assert (states(job)["indexer"], states(job)["queue"]) == ("waiting", "operator")
    assert (job.result.status, job.result.drift) == ("passed", 0)


def test_a_data_source_that_is_only_forced_is_no_drift(current):
    result = rollout(current, "apply", check=True, datasources="demi-chunks-ds").result
    assert (result.counters["reset"], result.drift) == (1, 0)


@pytest.mark.parametrize("unreadable", [cosmos_query(), request_to("GET", "projects")])
def test_a_step_or_definition_that_cannot_be_read_is_never_clean(current, unreadable):
    current.faults.on(unreadable, answer(403, {"error": {"message": "Forbidden"}}), times=None)
    result = rollout(current, check=True).result
    assert (result.status, result.drift, bool(result.attention)) == ("failed", None, True)


@pytest.mark.parametrize("folder", [None, "empty"])
def test_a_check_without_definitions_is_never_clean(current, folder):
    result = rollout(current, env={"SEARCH_DEFINITIONS_DIR": folder}, check=True).result
    assert (result.status, result.drift, bool(result.attention)) == ("failed", None, True)


def test_watch_refuses_to_check(current):
    result = rollout(current, "watch", check=True).result
    assert (result.status, "watch doesn't take check" in result.message) == ("refused", True)
