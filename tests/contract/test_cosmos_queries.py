from collections import Counter

import pytest

from tests.contract.cosmos_fixtures import MARKS, ask, refused, row, run_batch, scratch_container, scratch_database  # noqa: F401

pytestmark = MARKS


@pytest.fixture
def placed(container):
    """Places 0 to 11, alternately in the partitions p and q."""
    for start, owner in enumerate("pq"):
        rows = [row(f"r{place}", owner=owner, place=place) for place in range(start, 12, 2)]
        run_batch(container, [("create", (each,)) for each in rows], owner)
    return container


def test_a_partition_key_confines_a_query(placed):
    assert sorted(placed.query_items("SELECT VALUE c.place FROM c", partition_key="q")) == [1, 3, 5, 7, 9, 11]


def test_pages_keep_to_their_size_and_hold_every_row_once(placed):
    query = placed.query_items("SELECT VALUE c.place FROM c", enable_cross_partition_query=True, max_item_count=5)
    pages = [list(page) for page in query.by_page()]
    assert max(map(len, pages)) <= 5
    assert sorted(place for page in pages for place in page) == list(range(12))


def test_a_walk_misses_nothing_while_it_rewrites_and_deletes_what_it_has_seen(placed):
    seen = []
    for found in placed.query_items("SELECT * FROM c", enable_cross_partition_query=True, max_item_count=3):
        seen.append(found["place"])
        if found["place"] % 3:
            placed.delete_item(found["id"], found["owner"])
        else:
            placed.upsert_item(found)
    assert sorted(seen) == list(range(12))


def test_one_query_reads_many_partitions_or_ids(placed):
    assert len(ask(placed, "SELECT c.id FROM c WHERE ARRAY_CONTAINS(@owners, c.owner)", owners=["p", "q", "z"])) == 12
    assert sorted(ask(placed, "SELECT VALUE c.place FROM c WHERE c.id IN (@a, 'r4', 'none')", a="r1")) == [1, 4]
    assert {found["id"] for found in placed.read_items([("r0", "p"), ("r1", "q"), ("r1", "p")])} == {"r0", "r1"}


@pytest.mark.parametrize("field", ["owner", "id"])
def test_a_list_of_values_is_looked_up_in_the_index_and_costs_less_than_half_a_scan(container, field):
    """The backfill makes this query hundreds of times, over a million chunks."""
    for owner in map(str, range(10)):
        rows = [row(f"{owner}-{number}", owner=owner, text="x" * 1000) for number in range(100)]
        run_batch(container, [("create", (each,)) for each in rows], owner)
    container.create_item(row("rare", owner="rare", text="rare"))

    def charge(name):
        charges = []
        found = container.query_items(
            f"SELECT c.id FROM c WHERE c.{name} IN (@rare, 'absent', 'missing')",
            [{"name": "@rare", "value": "rare"}],
            enable_cross_partition_query=True,
            response_hook=lambda headers, _: charges.append(float(headers["x-ms-request-charge"])),
        )
        assert list(found) == [{"id": "rare"}]
        return sum(charges)

    assert charge(field) < charge("text") / 2


def test_a_scan_costs_more_over_larger_rows_although_it_returns_nothing(container):
    charges = Counter()
    for owner, size in [("small", 10), ("large", 15_000)]:
        rows = [row(str(number), owner=owner, text="x" * size) for number in range(100)]
        run_batch(container, [("create", (each,)) for each in rows], owner)
        found = container.query_items(
            "SELECT c.id FROM c WHERE c.text = 'none'",
            partition_key=owner,
            response_hook=lambda page, _, owner=owner: charges.update({owner: float(page["x-ms-request-charge"])}),
        )
        assert list(found) == []

    assert charges["large"] > 1.5 * charges["small"]


def test_count_top_and_order_work_across_partitions(placed):
    assert ask(placed, "SELECT VALUE COUNT(1) FROM c WHERE c.place >= 2") == [10]
    assert ask(placed, "SELECT VALUE COUNT(1) FROM c WHERE c.place < 0") == [0]
    assert ask(placed, "SELECT TOP 3 VALUE c.place FROM c ORDER BY c.place DESC") == [11, 10, 9]
    assert len(ask(placed, "SELECT TOP @n * FROM c", n=7)) == 7


def test_count_works_within_a_partition(placed):
    assert list(placed.query_items("SELECT VALUE COUNT(1) FROM c", partition_key="p")) == [6]


def test_distinct_in_object_form_keeps_null_absent_and_empty_apart(container):
    for number, fields in enumerate([{"owner": None}, {}, {"owner": ""}, {"owner": "p"}] * 2):
        container.create_item({"id": str(number), **fields})
    found = ask(container, "SELECT DISTINCT c.owner FROM c")
    assert sorted(found, key=str) == sorted([{"owner": None}, {}, {"owner": ""}, {"owner": "p"}], key=str)


def test_a_projection_keeps_null_and_omits_what_is_absent(container):
    container.create_item(row("a", empty=None, box={"sizes": [4, 5]}))
    text = "SELECT c.empty, c.missing, c.box.sizes, c.box.sizes[1] AS second FROM c"
    assert ask(container, text) == [{"empty": None, "sizes": [4, 5], "second": 5}]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("c.v < 1", {"zero"}),
        ("NOT (c.v < 1)", {"one"}),
        ("c.v = null", {"null"}),
        ("IS_NULL(c.v)", {"null"}),
        ("IS_STRING(c.v)", {"text"}),
        ("NOT IS_DEFINED(c.v) OR c.v < 1", {"absent", "zero"}),
    ],
)
def test_a_comparison_finds_neither_a_missing_field_nor_another_type(container, where, expected):
    rows = [row("absent"), row("null", v=None), row("zero", v=0), row("one", v=1), row("text", v="0")]
    run_batch(container, [("create", (each,)) for each in rows], "p")
    assert set(ask(container, f"SELECT VALUE c.id FROM c WHERE {where}")) == expected


def test_an_unindexed_field_can_filter_but_not_order(container):
    container.create_item(row("a", size=1))
    assert ask(container, "SELECT VALUE c.id FROM c WHERE c.size = 1 ORDER BY c._ts") == ["a"]
    assert refused(ask, container, "SELECT * FROM c ORDER BY c.size") == 400


def test_group_by_is_refused(placed):
    assert refused(ask, placed, "SELECT c.owner, COUNT(1) AS n FROM c GROUP BY c.owner") == 400


def test_a_continuation_token_keeps_to_its_limit_and_loses_no_row(placed):
    tokens = []
    found = placed.query_items(
        "SELECT VALUE c.place FROM c WHERE c.place >= 1",
        enable_cross_partition_query=True,
        max_item_count=1,
        continuation_token_limit=1,
        response_hook=lambda headers, _: tokens.append(headers.get("x-ms-continuation") or ""),
    )
    assert sorted(found) == list(range(1, 12))
    assert 0 < max(map(len, tokens)) <= 1024
