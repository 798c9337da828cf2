import pytest
from azure.cosmos.exceptions import CosmosBatchOperationError

from tests.contract.cosmos_fixtures import (
    MARKS,
    ask,
    refused,
    row,
    run_batch,
    scratch_container,  # noqa: F401
    scratch_database,  # noqa: F401
    setting,
)

pytestmark = MARKS


def creating(count, **fields):
    return [("create", (row(f"r{n}", **fields),)) for n in range(count)]


def test_a_batch_runs_in_order_and_answers_for_each_operation(container):
    results = run_batch(
        container,
        [
            ("create", (row("a"),)),
            ("upsert", (row("b"),)),
            ("replace", ("a", row("a", n=1))),
            ("patch", ("a", setting(m=2)), {"filter_predicate": "FROM c WHERE c.n = 1"}),
            ("read", ("a",)),
            ("delete", ("b",)),
        ],
        "p",
    )
    assert [result["statusCode"] for result in results] == [201, 201, 200, 200, 200, 204]
    assert results[3]["eTag"] == results[4]["resourceBody"]["_etag"]
    assert ask(container, "SELECT c.id, c.n, c.m FROM c") == [{"id": "a", "n": 1, "m": 2}]


@pytest.mark.parametrize(
    ("offender", "status"),
    [
        (lambda etag: ("create", (row("a"),)), 409),
        (lambda etag: ("delete", ("missing",)), 404),
        (lambda etag: ("patch", ("missing", setting(n=1))), 404),
        (lambda etag: ("patch", ("a", setting(n=1)), {"filter_predicate": "FROM c WHERE c.n = 5"}), 412),
        (lambda etag: ("patch", ("a", setting(n=1)), {"if_match_etag": etag}), 412),
        (lambda etag: ("replace", ("a", row("a", n=1)), {"if_match_etag": etag}), 412),
        (lambda etag: ("delete", ("a",), {"if_match_etag": etag}), 412),
        (lambda etag: ("create", (row("b", owner="q"),)), 400),
        (lambda etag: ("create", (row("b/c"),)), 400),
    ],
)
def test_one_failure_undoes_the_batch_and_is_named(container, offender, status):
    outdated = container.create_item(row("a"))["_etag"]
    stored = container.upsert_item(row("a"))
    before, after = creating(2)
    with pytest.raises(CosmosBatchOperationError) as failure:
        container.execute_item_batch([before, offender(outdated), after], "p")
    assert failure.value.error_index == 1
    assert [result["statusCode"] for result in failure.value.operation_responses] == [424, status, 424]
    assert ask(container, "SELECT * FROM c") == [stored]


def test_a_batch_holds_a_hundred_operations(container):
    assert refused(container.execute_item_batch, creating(101), "p") == 400
    assert len(container.execute_item_batch(creating(100), "p")) == 100


def test_a_batch_holds_two_megabytes(container):
    assert refused(container.execute_item_batch, creating(3, text="x" * 800_000), "p") == 413
    assert ask(container, "SELECT c.id FROM c") == []
