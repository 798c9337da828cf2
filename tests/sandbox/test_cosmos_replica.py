from contextlib import ExitStack

import pytest
from azure.cosmos import CosmosClient
from azure.cosmos.exceptions import CosmosBatchOperationError

from ops.sandbox import Sandbox
from tests.contract.cosmos_fixtures import ask, refused


@pytest.fixture
def cosmos(empty):
    empty.cosmos.lagging_replica = True
    return empty.cosmos


@pytest.fixture
def connect(empty, cosmos):
    with ExitStack() as clients:

        def new_client():
            client = CosmosClient(empty.variables["COSMOS_ENDPOINT"], empty.variables["COSMOS_KEY"])
            return clients.enter_context(client).get_database_client("demi")

        yield new_client


@pytest.fixture
def chunks(connect):
    return connect().get_container_client("chunks")


def chunk(id, n=0):
    return {"id": id, "documentId": "d", "n": n}


def seen(chunks):
    return {row["id"]: row["n"] for row in ask(chunks, "SELECT * FROM c")}


def test_a_read_misses_every_kind_of_write_that_its_token_doesnt_cover(cosmos, connect):
    cosmos.put_many("chunks", [chunk("changed"), chunk("deleted")])
    chunks = connect().get_container_client("chunks")
    cosmos.put("chunks", chunk("changed", 1))
    cosmos.put("chunks", chunk("changed", 2))
    cosmos.delete("chunks", "deleted", "d")
    cosmos.put("chunks", chunk("created"))

    assert seen(chunks) == {"changed": 0, "deleted": 0}
    assert chunks.read_item("deleted", "d")
    assert refused(chunks.read_item, "created", "d") == 404
    assert {row["id"]: row["n"] for row in cosmos.rows("chunks")} == {"changed": 2, "created": 0}


def test_a_read_sees_all_up_to_the_clients_last_write_and_nothing_later(cosmos, chunks):
    cosmos.put("chunks", chunk("before"))
    chunks.create_item(chunk("ours"))
    cosmos.put("chunks", chunk("after"))

    assert seen(chunks).keys() == {"before", "ours"}


def test_a_token_says_nothing_about_another_container(cosmos, connect):
    database = connect()
    cosmos.put("chunks", chunk("a"))
    database.get_container_client("config").create_item({"id": "public"})

    assert seen(database.get_container_client("chunks")) == {}


def test_the_sdk_alone_doesnt_read_its_own_batch(chunks):
    """Once this fails, the SDK keeps a batch's token, and the client needn't."""
    chunks.execute_item_batch([("create", (chunk("a"),))], "d")

    assert seen(chunks) == {}


def test_a_batch_that_was_rolled_back_never_shows(cosmos, chunks):
    with pytest.raises(CosmosBatchOperationError):
        chunks.execute_item_batch([("create", (chunk("a"),)), ("upsert", (chunk("a", 1),)), ("delete", ("b",))], "d")

    assert seen(chunks) == {}
    cosmos.replicate()
    assert seen(chunks) == {}


def test_the_replica_catches_up_for_a_new_client_with_the_clock_and_on_request(cosmos, connect, chunks):
    for n, catch_up in enumerate([connect, lambda: cosmos.advance(1), cosmos.replicate]):
        cosmos.put("chunks", chunk("a", n))
        assert seen(chunks) != {"a": n}
        catch_up()
        assert seen(chunks) == {"a": n}


@pytest.mark.parametrize(("token", "status"), [("0:-1#999", 404), ("nonsense", 400)])
def test_a_token_that_the_container_never_gave_is_refused(chunks, token, status):
    chunks.create_item(chunk("a"))

    assert refused(chunks.read_item, "a", "d", session_token=token) == status


def test_the_replica_lags_only_when_asked_to(empty):
    with Sandbox(empty.folder) as plain, Sandbox(empty.folder, lagging_replica=True) as lagging:
        assert (plain.cosmos.lagging_replica, lagging.cosmos.lagging_replica) == (False, True)
