"""A scratch database on the sandbox, or on the account that DEMI_CONTRACT_COSMOS_ENDPOINT names.

DEMI_CONTRACT_COSMOS_KEY is that account's key; without it azure-identity signs in. The database is created for the
run and deleted after it, and nothing else on the account is touched.
"""

import os
from contextlib import ExitStack, closing
from uuid import uuid4

import pytest
from azure.cosmos import CosmosClient, PartitionKey
from azure.cosmos.exceptions import CosmosHttpResponseError
from azure.identity import DefaultAzureCredential

from ops.sandbox.cosmos import CosmosService
from ops.sandbox.http import Server

ENDPOINT = os.environ.get("DEMI_CONTRACT_COSMOS_ENDPOINT")
SANDBOX_KEY = "Y29udHJhY3Q="
POLICY = {
    "indexingMode": "consistent",
    "includedPaths": [{"path": "/owner/?"}, {"path": "/place/?"}],
    "excludedPaths": [{"path": "/*"}],
}

# Tests may otherwise reach loopback only.
MARKS = [pytest.mark.enable_socket] if ENDPOINT else []


@pytest.fixture(scope="module", name="database")
def scratch_database(tmp_path_factory):
    with ExitStack() as stack:
        if ENDPOINT:
            endpoint, credential = ENDPOINT, os.environ.get("DEMI_CONTRACT_COSMOS_KEY") or DefaultAzureCredential()
        else:
            service = CosmosService(tmp_path_factory.mktemp("cosmos") / "cosmos.sqlite", SANDBOX_KEY)
            service.lagging_replica = True
            server = Server("cosmos", stack.enter_context(closing(service)).handle)
            stack.callback(server.stop)
            endpoint, credential = server.url, SANDBOX_KEY
        client = stack.enter_context(CosmosClient(endpoint, credential))
        database = client.create_database(f"demi-contract-{uuid4().hex}")
        stack.callback(client.delete_database, database)
        yield database


@pytest.fixture(name="container")
def scratch_container(database):
    """Empty, partitioned by `owner`, and with only `owner` and `place` indexed."""
    container = database.create_container(uuid4().hex, PartitionKey("/owner"), indexing_policy=POLICY)
    yield container
    database.delete_container(container)


def row(id, **fields):
    return {"id": id, "owner": "p", **fields}


def setting(**fields):
    return [{"op": "set", "path": f"/{name}", "value": value} for name, value in fields.items()]


def run_batch(container, operations, partition):
    """The SDK drops a batch's session token. A write after it brings one, so that reads see the batch."""
    results = container.execute_item_batch(operations, partition)
    container.create_item(row("session"))
    container.delete_item("session", "p")
    return results


def ask(container, text, **parameters):
    named = [{"name": f"@{name}", "value": value} for name, value in parameters.items()]
    return list(container.query_items(text, named, enable_cross_partition_query=True))


def refused(call, *args, **kwargs):
    """The status with which the service refuses the call."""
    with pytest.raises(CosmosHttpResponseError) as refusal:
        call(*args, **kwargs)
    return refusal.value.status_code
