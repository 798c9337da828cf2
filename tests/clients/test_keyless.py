"""Without a key, the SDK signs in with the identity's token. Here that is a static one, sent to loopback over TLS."""

import time
from contextlib import nullcontext
from urllib.parse import unquote

import pytest
from azure.core.credentials import AccessToken

from ops.jobs.seed import Seed
from ops.sandbox.http import Reply, Server
from tests.support import run


class StaticCredential:
    def get_token(self, *scopes, **options):
        return AccessToken("static-token", int(time.time()) + 3600)


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_without_a_key_cosmos_gets_the_identitys_token_and_a_403_names_the_role(empty, tls, monkeypatch):
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", lambda transport: nullcontext(StaticCredential()))
    signatures = set()

    def refuse(request):
        signatures.add(unquote(request.headers["authorization"]))
        return Reply(403, {"code": "Forbidden", "message": "No role assignment."})

    server = Server("cosmos", refuse)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    seed = run(Seed, empty, {"COSMOS_ENDPOINT": server.url.replace("http", "https"), "COSMOS_KEY": None})
    server.stop()

    assert signatures == {"type=aad&ver=1.0&sig=static-token"}
    assert "lacks the role Cosmos DB Built-in Data Contributor" in seed.result.message
