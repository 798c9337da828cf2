"""Without a key, the SDK signs in with the identity's token. Here that is a static one, sent to loopback over TLS."""

from urllib.parse import unquote

import pytest

from ops.demi.indexers import read_indexer
from ops.jobs.rollout import Rollout
from ops.jobs.seed import Seed
from ops.sandbox.faults import answer
from ops.sandbox.http import Reply
from tests.clients.helpers import open_services
from tests.support import report, run

pytestmark = pytest.mark.filterwarnings("ignore:Unverified HTTPS request")


@pytest.fixture
def signatures():
    return set()


@pytest.fixture
def without_roles(serve_keyless, signatures):
    """The variables of an identity that Cosmos and AI Search both refuse."""

    def refuse(request):
        signatures.add(unquote(request.headers["authorization"]))
        return Reply(403, {"code": "Forbidden", "message": "No role assignment."})

    url = serve_keyless("azure", refuse)
    return {"COSMOS_ENDPOINT": url, "COSMOS_KEY": None, "SEARCH_ENDPOINT": url, "SEARCH_KEY": None}


def test_without_a_key_cosmos_gets_the_identitys_token_and_a_403_names_the_role(empty, without_roles, signatures):
    seed = run(Seed, empty, without_roles)

    assert signatures == {"type=aad&ver=1.0&sig=static-token"}
    assert "lacks the role Cosmos DB Built-in Data Contributor" in seed.result.message
    assert "az cosmosdb sql role assignment delete" in report(seed)


def test_a_missing_role_comes_with_the_commands_that_grant_and_revoke_it(empty, without_roles):
    job = run(Rollout, empty, without_roles | {"AZURE_CLIENT_ID": "devbox"}, action="status")

    grants = {each["role"]: each["grant"] for each in job.result.details["grants"]}
    assert grants.keys() >= {"Reader", "Cosmos DB Built-in Data Contributor"}
    assert grants["Reader"].startswith("az role assignment create --assignee devbox --role Reader --scope")
    assert "az role assignment delete" in report(job)


@pytest.mark.parametrize("action", ["apply", "watch"])
def test_a_missing_role_that_ends_the_run_comes_with_its_grant(empty, without_roles, action):
    job = run(Rollout, empty, without_roles, action=action)

    assert job.result.status == "failed"
    assert [each.role for each in job.outcome.grants] == ["Reader"]


def test_an_indexer_that_is_unread_for_lack_of_a_role_names_the_role(empty, without_roles):
    with open_services(empty, **without_roles) as services:
        indexer = read_indexer(services, "chunks")

    assert (indexer.health, indexer.missing_role) == ("unread", "Reader")


def test_with_a_key_a_403_from_cosmos_gives_its_reason_and_blames_no_role(empty):
    empty.faults.on(lambda request: "/docs" in request.path, answer(403, {"message": "Storage is full."}), times=None)

    message = run(Seed, empty).result.message

    assert "with the key that is set" in message
    assert "Storage is full" in message
    assert "lacks the role" not in message


def test_a_wrong_search_key_is_blamed_and_no_role_is_offered(empty):
    job = run(Rollout, empty, {"SEARCH_KEY": "wrong"}, action="apply")

    assert "with the key that is set" in job.result.message
    assert not job.result.details.get("grants")
