"""A real replica is seldom behind, so these look at the tokens as well as the rows."""

import pytest
from azure.cosmos.exceptions import CosmosBatchOperationError

from tests.contract.cosmos_fixtures import MARKS, row, scratch_container, scratch_database, setting  # noqa: F401

pytestmark = MARKS


def write_number(headers):
    """A token reads RANGE:VERSION#NUMBER, and may go on with a number for each region."""
    return int(headers["x-ms-session-token"].split("#")[1])


def written_by_another(container):
    """The number of a write that the client's session doesn't know of, since the SDK drops a batch's token."""
    return write_number(container.execute_item_batch([("create", (row("theirs"),))], "p").get_response_headers())


def test_a_batchs_reply_has_what_the_sdk_needs_to_keep_its_token(container):
    earlier = container.create_item(row("a")).get_response_headers()
    headers = container.execute_item_batch([("create", (row("b"),))], "p", no_response=True).get_response_headers()

    assert write_number(headers) > write_number(earlier)
    assert headers["x-ms-alt-content-path"] == container.container_link
    assert container.read_item("b", "p", session_token=headers["x-ms-session-token"])


@pytest.mark.parametrize(
    "operation",
    [
        ("create", (row("theirs"),)),
        ("patch", ("theirs", setting(n=1)), {"filter_predicate": "FROM c WHERE c.n = 5"}),
        ("delete", ("missing",)),
        ("read", ("missing",)),
    ],
    ids=["409", "412", "404", "a batch that only reads"],
)
def test_a_refused_batch_brings_a_token_that_covers_every_earlier_write(container, operation):
    theirs = written_by_another(container)
    with pytest.raises(CosmosBatchOperationError) as refusal:
        container.execute_item_batch([operation], "p")

    assert write_number(refusal.value.headers) >= theirs
    assert refusal.value.headers["x-ms-alt-content-path"] == container.container_link
    assert refusal.value.headers["x-ms-activity-id"]


def test_a_token_from_one_partition_key_covers_the_others(container):
    theirs = written_by_another(container)
    with pytest.raises(CosmosBatchOperationError) as refusal:
        container.execute_item_batch([("read", ("missing",))], "another")

    assert write_number(refusal.value.headers) >= theirs
    assert container.read_item("theirs", "p", session_token=refusal.value.headers["x-ms-session-token"])
