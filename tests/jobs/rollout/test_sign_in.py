"""The identity and database that a data source signs in with, which the service accepts whatever they are."""

import pytest

from ops.sandbox.faults import answer, before, cosmos_query
from tests.jobs.rollout.helpers import APPLY, follow_status, live_identity, obey, put_by_hand, request_to, rollout
from tests.support import failed_gates, table, writes

WRONG = {"DS_IDENTITY_ID": "/the/devbox"}
REPLACE = {"datasources": "demi-chunks-ds", "replace_sign_in": True}


def diff(job):
    return {row["Part"]: (row["Live"], row["In the folder"]) for row in table(job, "changes")}


def sign_in_as_the_devbox(source):
    kind = "#Microsoft.Azure.Search.DataUserAssignedIdentity"
    source["identity"] = {"@odata.type": kind, "userAssignedIdentity": WRONG["DS_IDENTITY_ID"]}


def test_a_wrong_identity_is_in_the_diff_and_the_live_one_is_kept(aged):
    working = live_identity(aged)
    assert diff(rollout(aged, "apply", WRONG))["identity"] == (
        working,
        "(kept, although DS_IDENTITY_ID is /the/devbox)",
    )
    job = rollout(aged, "apply", WRONG, live=True, datasources="demi-chunks-ds")
    assert (job.result.status, live_identity(aged)) == ("passed", working)


@pytest.mark.parametrize("variables", [{"DS_RG": "wrong"}, {"DS_SUB": None, "DS_RG": None, "DS_IDENTITY_ID": None}])
def test_the_live_connection_string_is_kept_too(aged, variables):
    assert rollout(aged, "apply", variables, live=True).result.status == "passed"


def test_a_replaced_sign_in_needs_its_variables_and_is_shown_whole(current):
    unset = rollout(current, "apply", {"DS_RG": None}, live=True, **REPLACE)
    assert (failed_gates(unset), "Set DS_RG." in unset.result.message, writes(current)) == (["sign_in"], True, [])
    shown = diff(rollout(current, "apply", WRONG, **REPLACE))
    assert (shown["identity"], shown["database"][1]) == ((live_identity(current), "/the/devbox"), "demi")
    assert "/resourceGroups/demi-sandbox/providers/Microsoft.DocumentDB/" in shown["account"][1]


def test_the_suggested_repair_mends_a_sign_in_that_was_replaced_wrongly(current):
    failed = rollout(current, "apply", WRONG, live=True, **REPLACE)
    assert failed_gates(failed) == ["run_succeeded"]
    review = obey(current, failed.result.next_command)
    assert obey(current, review.result.next_command).result.status == "passed"
    assert live_identity(current) == current.variables["DS_IDENTITY_ID"]


def test_status_leads_to_the_repair_of_an_identity_that_fails(current):
    put_by_hand(current, "datasources", sign_in_as_the_devbox)
    current.search.run_indexers()
    assert follow_status(current) == [f"{APPLY[0]} --datasources demi-chunks-ds --replace-sign-in", APPLY[1]]


def test_an_identity_that_someone_sets_during_the_run_is_kept(aged):
    aged.faults.on(
        request_to("PUT", "/indexes"), before(lambda: put_by_hand(aged, "datasources", sign_in_as_the_devbox))
    )
    assert "Someone else changed the data source" in rollout(aged, "apply", live=True).result.message
    assert live_identity(aged) == "/the/devbox"


def test_a_database_that_does_not_exist_is_refused(aged):
    job = rollout(aged, "apply", {"COSMOS_NOSQL_DATABASE": "epic"}, live=True)
    assert (failed_gates(job), "aimed at epic" in job.result.message, writes(aged)) == (["database"], True, [])


def test_a_database_that_holds_none_of_the_indexs_rows_is_refused(aged, empty):
    other = {name: empty.variables[name] for name in ("COSMOS_ENDPOINT", "COSMOS_KEY")}
    assert (failed_gates(rollout(aged, "apply", other, live=True)), writes(aged)) == (["database"], [])


def test_without_the_role_to_read_cosmos_a_sign_in_may_be_kept_and_not_replaced(aged):
    aged.faults.on(cosmos_query(), answer(403, {"message": "Forbidden"}), times=None)
    assert (rollout(aged, "apply", live=True, **REPLACE).result.status, writes(aged)) == ("failed", [])
    assert rollout(aged, "apply", live=True).result.status == "passed"
