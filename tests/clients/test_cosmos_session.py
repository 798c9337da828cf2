"""What the client reads from a replica that is as far behind as Session consistency allows."""

import pytest

from ops.clients import cosmos
from ops.clients.azure import ServiceError
from ops.clients.cosmos_writer import Create, Delete, Patch
from ops.model.rows import ABSENT
from ops.sandbox.faults import answer, cosmos_write, lose_reply
from tests.support import writes


@pytest.fixture(autouse=True)
def _lagging(empty):
    empty.cosmos.lagging_replica = True


def row(partition="p", **fields):
    return {"id": "a", **fields} | ({} if partition is ABSENT else {"projectId": partition})


WAYS_TO_COUNT = {
    "a point read": lambda container, partition: int(container.read("a", partition) is not None),
    "a query in the partition": lambda container, partition: container.count(partition=partition),
    "a query across partitions": lambda container, partition: len(container.with_ids(["a"])),
    "a planned query": lambda container, partition: container.count(),
}


@pytest.mark.parametrize("way", WAYS_TO_COUNT)
def test_a_read_sees_our_own_batch(documents, way):
    """This rests on a private method of the SDK, so it is the test to watch when azure-cosmos is upgraded."""
    for partition in ("p", "", None, ABSENT):
        created = documents.write_one(partition, Create(row(partition)))
        assert WAYS_TO_COUNT[way](documents, partition) == 1
        documents.write_one(partition, Delete("a", created.etag))
        assert WAYS_TO_COUNT[way](documents, partition) == 0


def test_a_reader_sees_what_a_writer_of_the_same_run_wrote(database, documents):
    documents.write_one("p", Create(row()))

    assert cosmos.Container(database.get_container_client("documents")).read("a", "p")


def test_a_read_after_a_conflict_sees_what_caused_it(documents, empty):
    theirs = empty.cosmos.put("documents", row())
    assert documents.write_one("p", Create(row())).status == 409
    assert documents.read("a", "p") == theirs

    newer = empty.cosmos.put("documents", row(n=1))
    assert documents.write_one("p", Patch("a", {"n": 2}, theirs["_etag"])).status == 412
    assert documents.read("a", "p") == newer

    empty.cosmos.delete("documents", "a", "p")
    assert documents.write_one("p", Delete("a", newer["_etag"])).status == 404
    assert documents.read("a", "p") is None


def test_a_read_sees_our_write_although_its_reply_was_lost(documents, empty):
    empty.faults.on(cosmos_write(), lose_reply())

    assert documents.write_one("p", Create(row())).status == 409
    assert documents.read("a", "p")


def test_catching_up_shows_another_writers_work_and_writes_nothing(documents, empty):
    theirs = empty.cosmos.put("documents", row())
    assert documents.read("a", "p") is None

    documents.catch_up()

    assert documents.read("a", "p") == theirs
    assert writes(empty) == []


def test_a_replica_that_cant_serve_our_token_is_asked_again_with_the_same_token(documents, empty):
    """Left to the SDK, the token would be forgotten, and the next read could miss our write."""
    documents.write_one("p", Create(row()))
    behind = {"x-ms-substatus": "1002", "x-ms-alt-content-path": "dbs/demi/colls/documents"}
    empty.faults.on(lambda request: "/docs" in request.path, answer(404, {"message": "Behind."}, behind))

    assert documents.read("a", "p")
    documents.read("a", "p")
    assert "x-ms-session-token" in empty.requests[-1].headers


def test_catching_up_isnt_counted_as_a_missing_row(documents, meter):
    documents.catch_up()

    assert "404" not in meter.answers()


def test_catching_up_fails_when_cosmos_does_but_not_for_a_role_that_only_reads(documents, empty):
    def is_batch(request):
        return "x-ms-cosmos-is-batch-request" in request.headers

    forbidden = empty.faults.on(is_batch, answer(403, {"message": "No role."}))
    documents.catch_up()
    assert forbidden.fired == 1

    empty.faults.on(is_batch, answer(400, {"message": "No."}))
    with pytest.raises(ServiceError, match="HTTP 400"):
        documents.catch_up()
