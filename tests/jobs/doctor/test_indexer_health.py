"""Verify, doctor and the rollout's status give one answer about an indexer."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from ops.demi.indexers import read_indexer, read_indexers
from ops.jobs.verify import Verify
from ops.sandbox.faults import answer
from tests.clients.helpers import open_services
from tests.jobs.doctor.helpers import always, doctor, findings, show, to
from tests.jobs.rollout.helpers import index_client, rollout, states
from tests.support import run, table


def redefine(**changes):
    def edit(listing):
        next(each for each in listing["value"] if each["name"] == "chunks-indexer").update(changes)

    return lambda sandbox: show(sandbox, "search", "indexers", edit)


def last_run(index, hours_ago=0, *, after_a_reset=False, **changes):
    def edit(status):
        started = datetime.now(UTC) - timedelta(hours=hours_ago)
        reset = {"status": "reset", "startTime": (started - timedelta(seconds=1)).isoformat()}
        latest = status["lastResult"] | {"startTime": started.isoformat()} | changes
        status.update(lastResult=latest, executionHistory=[latest, reset] if after_a_reset else [latest])

    return lambda sandbox: show(sandbox, "search", f"('{index}-indexer')/search.status", edit)


def bare_numbers(sandbox):
    def edit(status):
        status["lastResult"] = None
        for entry in status["executionHistory"]:
            for name in ("initialTrackingState", "finalTrackingState"):
                [entry[name]] = map(str, json.loads(entry[name]).values())

    show(sandbox, "search", "search.status", edit)


def indexer_findings(verify):
    return {row["Id"]: row["Detail"] for row in table(verify, "findings") if row["Code"] == "indexer"}


def evidence(status):
    return " ".join(step.evidence for step in status.outcome.steps if step.state == "owed")


@pytest.mark.parametrize(
    ("faults", "problem"),
    [
        ([redefine(targetIndexName="another")], "No indexer"),
        ([redefine(disabled=True)], "chunks-indexer is disabled"),
        ([redefine(schedule=None)], "chunks-indexer has no schedule"),
        ([last_run("chunks", status="transientFailure", errorMessage="No access")], "failed: No access"),
        ([last_run("chunks", 0.75)], "chunks-indexer is late"),
        ([last_run("chunks", 72, status="inProgress")], "chunks-indexer has hung"),
        ([last_run("chunks", 72), last_run("projects", 72, status="inProgress")], "chunks-indexer is late"),
    ],
    ids=["absent", "disabled", "unscheduled", "failed", "late", "hung", "behind a hung run"],
)
def test_each_job_finds_an_unhealthy_indexer(current, faults, problem):
    for fault in faults:
        fault(current)

    verify, checked, status = run(Verify, current, skip_eagle=True), doctor(current), rollout(current, check=True)

    assert problem in " ".join(indexer_findings(verify).values())
    assert findings(checked)["Indexer of chunks"].state == "failed"
    assert problem in findings(checked)["Indexer of chunks"].found
    assert problem in evidence(status)
    assert status.result.drift


@pytest.mark.parametrize(
    "faults",
    [[bare_numbers], [last_run("chunks", 3), last_run("projects", 3, status="inProgress")]],
    ids=["bare tracking states", "waiting for its turn"],
)
def test_each_job_passes_a_healthy_indexer(current, faults):
    for fault in faults:
        fault(current)

    assert run(Verify, current, skip_eagle=True).result.drift == 0
    assert findings(doctor(current))["Indexer of chunks"].state == "ok"
    assert states(rollout(current))["indexer"] == "done"


@pytest.mark.parametrize(("hours", "missing"), [(3, 0), (72, 1)])
def test_a_full_pull_excuses_a_missing_row_until_it_has_hung(current, hours, missing):
    row = current.search.rows("chunks")[0]
    index_client(current).delete_documents([{"id": row["id"]}])
    last_run("chunks", hours, after_a_reset=True, status="inProgress", initialTrackingState="-1")(current)

    verify, status = run(Verify, current, skip_eagle=True), rollout(current)

    assert [each["Id"] for each in table(verify, "findings")].count(row["documentId"]) == missing
    assert (status.result.counters["missingFromIndex"], status.result.counters["stranded"]) == (missing, 0)
    assert ("has hung" in status.result.next_note) is bool(missing)


def test_several_indexers_are_read_with_no_request_twice(current):
    for index in ("chunks", "documents", "projects"):
        last_run(index, 3)(current)
    current.requests.clear()

    with open_services(current) as services:
        indexers = read_indexers(services, ["chunks", "documents"])

    paths = [request.path for request in current.requests]
    assert [each.health for each in indexers.values()] == ["late", "late"]
    assert len(paths) == len(set(paths)) == 4


@pytest.mark.parametrize("status", [403, 400])
def test_a_refused_key_or_request_is_unread_and_blames_no_role(current, status):
    always(current, to("search", "search.status"), answer(status, {"error": {"message": "No."}}))

    with open_services(current) as services:
        indexer = read_indexer(services, "chunks")

    assert (indexer.health, indexer.error.status, indexer.missing_role) == ("unread", status, None)
    assert indexer.due_through is None
