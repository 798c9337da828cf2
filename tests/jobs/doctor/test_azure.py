"""Each check of Cosmos and AI Search fails, with its remedy, when that one thing is wrong."""

import base64
import json
import time
from contextlib import nullcontext

import pytest
from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError

from ops.jobs.doctor.database import is_indexed
from ops.sandbox.cosmos import containers, execution
from ops.sandbox.faults import answer, cosmos_query
from ops.sandbox.http import Reply, Server
from tests.jobs.doctor.helpers import always, assert_fails, doctor, findings, in_state, problems, show, to, with_headers
from tests.support import report

APPLY = "demi-ops rollout apply --env dev"


def named(name, definitions):
    return next(each for each in definitions if each["name"] == name)


def split_in_two(ranges):
    (only,) = ranges["PartitionKeyRanges"]
    ranges["PartitionKeyRanges"] = [only | {"maxExclusive": "7F"}, only | {"id": "1", "minInclusive": "7F"}]


def without_tracking_states(status):
    for entry in (status["lastResult"], *status["executionHistory"]):
        entry.update(initialTrackingState=None, finalTrackingState="{}")


def show_account(sandbox, change):
    show(sandbox, "cosmos", "", lambda body: "writableLocations" in body and change(body))


def show_field(sandbox, index, name, /, **changes):
    show(sandbox, "search", f"indexes('{index}')", lambda body: named(name, body["fields"]).update(changes))


def show_indexer(sandbox, index, **changes):
    show(sandbox, "search", "indexers", lambda body: named(f"{index}-indexer", body["value"]).update(changes))


def show_status(sandbox, index, change):
    show(sandbox, "search", f"('{index}-indexer')/search.status", change)


def show_source(sandbox, index, **changes):
    show(sandbox, "search", f"datasources('demi-{index}-ds')", lambda body: body.update(changes))


def test_an_account_and_containers_that_arent_as_assumed_fail(current):
    show_account(current, lambda body: body["userConsistencyPolicy"].update(defaultConsistencyLevel="Eventual"))
    show(current, "cosmos", "colls/boundaries", lambda body: body["partitionKey"].update(paths=["/id"]))
    show(current, "cosmos", "colls/config/pkranges", split_in_two)
    show(current, "cosmos", "colls/chunks", lambda body: body["indexingPolicy"].update(includedPaths=[]))

    assert_fails(
        doctor(current),
        ("Cosmos consistency", "Eventual", "Session consistency"),
        ("Container boundaries", "by /id, not by /type", "Make no live run"),
        ("Container config", "2 physical partitions", "Make no live run"),
        ("Container chunks", "/documentId/?", "indexing policy"),
    )


def test_a_second_write_region_fails(current):
    show_account(current, lambda body: body.update(writableLocations=body["writableLocations"] * 2))

    assert_fails(doctor(current), ("Cosmos consistency", "take writes: 2", "one write region"))


def test_indexes_that_arent_as_assumed_fail(current):
    show_field(current, "chunks", "chunkId", filterable=False)
    show_field(current, "documents", "read", retrievable=False)
    show_field(current, "projects", "id", name="key")

    assert_fails(
        doctor(current),
        ("Index chunks", "can't filter on chunkId", "built again"),
        ("Index documents", "doesn't return read", "built again"),
        ("Index projects", "key of projects is key", "built again"),
    )


def test_indexers_that_arent_as_assumed_fail(current):
    show_indexer(current, "chunks", fieldMappings=[])
    show_indexer(current, "documents", disabled=True)
    show_indexer(current, "projects", targetIndexName="another")

    assert_fails(
        doctor(current),
        ("Indexer of chunks", "base64Encode", "deletes would miss"),
        ("Indexer of documents", "disabled", APPLY),
        ("Indexer of projects", "No indexer", APPLY),
    )


def test_an_indexer_whose_history_says_nothing_is_unknown(current):
    show_status(current, "chunks", lambda body: body.update(lastResult=None, executionHistory=[]))
    show_status(current, "documents", without_tracking_states)

    job = doctor(current)

    assert_fails(job, ("Indexer of chunks", "No run", "first run"), ("Indexer of documents", "mark", "maintainers"))
    assert in_state(job, "failed") == set()


def test_data_sources_that_arent_as_assumed_fail(current):
    show_source(current, "chunks", container={"name": "chunks", "query": "SELECT c.id, c.documentId FROM c"})
    show_source(current, "documents", container={"name": "old"})
    show_source(current, "projects", dataChangeDetectionPolicy=None)

    assert_fails(
        doctor(current),
        ("Data source of chunks", "doesn't copy read", APPLY),
        ("Data source of documents", "reads old", APPLY),
        ("Data source of projects", "changes by _ts", APPLY),
    )


@pytest.mark.parametrize(
    ("env", "expected", "also"),
    [
        ({"COSMOS_KEY": "d3Jvbmc="}, ("Cosmos", "HTTP 401", "Check COSMOS_KEY"), ()),
        ({"COSMOS_NOSQL_DATABASE": "epic"}, ("Cosmos", "HTTP 404", "COSMOS_NOSQL_DATABASE"), ()),
        ({"SEARCH_INDEX": "old"}, ("Search rows: chunks", "HTTP 404", "Check SEARCH_INDEX."), ["Index chunks"]),
        (
            {"SEARCH_KEY": "wrong"},
            ("Search definitions", "HTTP 40", "Check SEARCH_KEY"),
            [f"Search rows: {name}" for name in ("projects", "documents", "chunks")],
        ),
    ],
)
def test_a_variable_that_names_the_wrong_thing_is_the_remedy(current, env, expected, also):
    job = doctor(current, **env)

    assert_fails(job, expected, also=also)
    assert job.outcome.grants == []


def test_a_missing_container_fails_unless_the_jobs_can_do_without_it(current):
    for name in ("config", "groups"):
        always(current, to("cosmos", f"colls/{name}"), answer(404, {"code": "NotFound", "message": "None."}))

    job = doctor(current)

    assert_fails(job, ("Container config", "no container config", "COSMOS_NOSQL_DATABASE"))
    assert findings(job)["Container groups"].state == "note"


def test_a_refused_batch_is_a_note_since_a_dry_run_does_without(current):
    always(current, lambda request: "x-ms-cosmos-is-batch-request" in request.headers, answer(403, {"message": "No."}))

    job = doctor(current)

    assert job.result.status == "passed"
    assert in_state(job, "note") == {"Cosmos batches"}


def test_a_query_that_scans_is_flagged_although_the_policy_indexes_its_path(current, monkeypatch):
    indexes = containers.Container.indexes
    monkeypatch.setattr(
        containers.Container, "indexes", lambda own, steps: steps[0] != "parentFieldsPending" and indexes(own, steps)
    )

    assert_fails(doctor(current), ("Query: count of flagged documents", "scans documents", "indexing policy"))


def test_a_scan_is_sent_for_one_page_only(current, monkeypatch):
    monkeypatch.setattr(execution, "MAX_ROWS_SCANNED", 30)
    monkeypatch.setattr(execution, "served_by_index", lambda term, container: False)

    job = doctor(current)

    assert {"Query: sealed documents", "Query: count of changed chunks"} <= problems(job)
    measured = [each for each in current.requests if "x-ms-documentdb-populatequerymetrics" in each.headers]
    assert measured
    assert not any("x-ms-continuation" in each.headers for each in measured)


def test_a_query_without_metrics_is_unknown(current):
    always(current, cosmos_query("chunks"), with_headers(x_ms_documentdb_query_metrics=""))

    job = doctor(current)

    assert job.result.status == "failed"
    assert "may scan" in findings(job)["Query: chunks by document"].found
    assert findings(job)["Query: documents by id"].state == "ok"


@pytest.mark.parametrize(
    ("included", "excluded", "expected"),
    [
        (["/*"], ['/"_etag"/?'], True),
        (["/read/[]/?"], ["/*"], True),
        (['/"read"/*'], ["/*"], True),
        (["/read/?"], ["/*"], False),
        (["/*"], ["/read/*"], False),
        (["/*", "/read/[]/?"], ["/read/*"], True),
    ],
)
def test_the_most_precise_rule_of_a_policy_decides(included, excluded, expected):
    policy = {"includedPaths": [{"path": p} for p in included], "excludedPaths": [{"path": p} for p in excluded]}

    assert is_indexed(policy, "read/[]") is expected
    assert not is_indexed(policy | {"indexingMode": "none"}, "read/[]")


def test_an_indexer_whose_last_run_failed_gives_its_message(current):
    current.search.fail_next_run = "The identity may not read Cosmos."
    current.search.run_indexers()

    job = doctor(current)

    (check,) = problems(job)
    assert_fails(job, (check, "may not read Cosmos", "demi-ops rollout status"))


def test_a_firewalls_refusal_leads_to_the_devbox_and_offers_no_grant(current):
    refusal = {"error": {"message": "Request is denied as the source is not allowed by applicable rules."}}
    always(current, to("search", "indexers"), answer(403, refusal))

    job = doctor(current)

    assert_fails(job, ("Search definitions", "network rules", "devbox"))
    assert job.outcome.grants == []


def test_another_identity_is_a_note(current):
    job = doctor(current, DS_IDENTITY_ID="the-devbox")

    assert job.result.status == "passed"
    assert "Set DS_IDENTITY_ID" in findings(job)["Data source of chunks"].remedy


def test_an_index_that_was_filled_from_another_database_fails(current):
    for row in current.cosmos.rows("projects"):
        current.cosmos.delete("projects", row["id"], row["id"])

    assert_fails(doctor(current), ("Origin of index projects", "wasn't filled from this database", "the same DEMI"))


class Identity:
    def __init__(self, token):
        self._token = token

    def get_token(self, *scopes, **options):
        if not self._token:
            raise ClientAuthenticationError("All failed.\n\tManagedIdentityCredential: Identity not found")
        return AccessToken(self._token, int(time.time()) + 3600)


@pytest.fixture
def keyless(current, tls, tmp_path, monkeypatch):
    """`keyless(token)` runs the doctor as an identity with no role on the search service."""
    server = Server("search", lambda request: Reply(403, {"error": {"code": "", "message": "Forbidden"}}))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "test.pem"))

    def run_as(token):
        monkeypatch.setattr("azure.identity.DefaultAzureCredential", lambda transport: nullcontext(Identity(token)))
        return doctor(current, SEARCH_ENDPOINT=server.url.replace("http", "https"), SEARCH_KEY=None)

    yield run_as
    server.stop()


def test_a_missing_role_is_named_with_the_identity_and_the_command_that_grants_it(keyless, capsys):
    claims = base64.urlsafe_b64encode(json.dumps({"appid": "client-1", "oid": "object-1"}).encode()).decode()

    job = keyless(f"head.{claims.rstrip('=')}.the-signature")

    assert findings(job)["Sign-in"].found == "Signed in as client id client-1, object id object-1."
    assert findings(job)["Search definitions"].missing_role == "Reader"
    assert "Have Search Index Data Contributor granted" in findings(job)["Search rows: chunks"].remedy
    output = capsys.readouterr().out
    assert "az role assignment create" in output[-3800:]
    assert "the-signature" not in output + report(job)


def test_a_failed_sign_in_is_one_problem(keyless):
    job = keyless(None)

    assert_fails(job, ("Sign-in", "Identity not found", "AZURE_CLIENT_ID"))
    assert findings(job)["Search definitions"].state == "skipped"
