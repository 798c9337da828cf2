import time

import pytest
from azure.core import MatchConditions
from azure.cosmos import PartitionKey
from azure.cosmos.partition_key import NonePartitionKeyValue, NullPartitionKeyValue

from tests.contract.cosmos_fixtures import MARKS, refused, row, scratch_container, scratch_database, setting  # noqa: F401

pytestmark = MARKS
OLDER_STAMP = 'FROM c WHERE NOT IS_DEFINED(c.at) OR c.at < "2025"'


def unchanged_since(stored):
    return {"etag": stored["_etag"], "match_condition": MatchConditions.IfNotModified}


@pytest.mark.parametrize("id", ["a", "doc::p1::c0", "100% é b"])
def test_a_row_reads_back_as_written_with_an_etag_and_a_time(container, id):
    written = row(id, text="naïve \"'\\\n", nested={"list": [1, 2.5, None, True]})
    container.create_item(written)
    stored = container.read_item(id, "p")
    assert {name: stored[name] for name in written} == written
    assert stored["_etag"]
    assert isinstance(stored["_ts"], int)


def test_an_id_is_unique_within_its_partition_only(container):
    container.create_item(row("a"))
    assert refused(container.create_item, row("a")) == 409
    assert container.create_item(row("a", owner="q"))["owner"] == "q"


def test_an_upsert_replaces_the_whole_row(container):
    container.upsert_item(row("a", old=1))
    container.upsert_item(row("a", new=2))
    assert container.read_item("a", "p").keys() & {"old", "new"} == {"new"}


def test_only_an_upsert_or_a_create_makes_a_missing_row(container):
    assert refused(container.read_item, "a", "p") == 404
    assert refused(container.replace_item, "a", row("a")) == 404
    assert refused(container.patch_item, "a", "p", setting(n=1)) == 404
    assert refused(container.delete_item, "a", "p") == 404


def test_any_write_outdates_the_etag_and_an_outdated_etag_stops_every_kind_of_write(container):
    outdated = unchanged_since(container.create_item(row("a")))
    current = container.upsert_item(row("a"))
    assert refused(container.replace_item, "a", row("a", n=1), **outdated) == 412
    assert refused(container.upsert_item, row("a", n=1), **outdated) == 412
    assert refused(container.patch_item, "a", "p", setting(n=1), **outdated) == 412
    assert refused(container.delete_item, "a", "p", **outdated) == 412
    assert container.read_item("a", "p") == current


def test_the_current_etag_lets_a_write_through(container):
    stored = container.create_item(row("a"))
    stored = container.replace_item("a", {**stored, "n": 1}, **unchanged_since(stored))
    stored = container.patch_item("a", "p", setting(m=2), **unchanged_since(stored))
    assert (stored["n"], stored["m"]) == (1, 2)
    container.delete_item("a", "p", **unchanged_since(stored))
    assert refused(container.read_item, "a", "p") == 404


def test_null_absent_and_empty_keys_are_three_partitions(container):
    container.create_item({"id": "a", "owner": None, "key": "null"})
    container.create_item({"id": "a", "key": "absent"})
    container.create_item({"id": "a", "owner": "", "key": "empty"})
    for key, name in [(NullPartitionKeyValue, "null"), (NonePartitionKeyValue, "absent"), ("", "empty")]:
        assert container.read_item("a", key)["key"] == name
        assert list(container.query_items("SELECT VALUE c.key FROM c", partition_key=key)) == [name]


@pytest.mark.parametrize(("version", "collide"), [(1, True), (2, False)])
def test_only_the_first_101_bytes_of_a_version_1_key_count(database, version, collide):
    container = database.create_container(f"version-{version}", PartitionKey("/owner", version=version))
    container.create_item(row("a", owner="k" * 101 + "1"))
    container.create_item(row("a", owner="k" * 99 + "2"))
    if collide:
        assert refused(container.create_item, row("a", owner="k" * 101 + "2")) == 409
    else:
        container.create_item(row("a", owner="k" * 101 + "2"))


@pytest.mark.parametrize(
    ("fields", "lands"), [({}, True), ({"at": "2024"}, True), ({"at": "2025"}, False), ({"at": None}, False)]
)
def test_a_patch_lands_only_where_its_predicate_is_true(container, fields, lands):
    container.create_item(row("a", **fields))
    if lands:
        container.patch_item("a", "p", setting(n=1), filter_predicate=OLDER_STAMP)
    else:
        assert refused(container.patch_item, "a", "p", setting(n=1), filter_predicate=OLDER_STAMP) == 412
    assert ("n" in container.read_item("a", "p")) == lands


def test_a_patch_sets_null_and_leaves_other_fields_alone(container):
    container.create_item(row("a", token="t", theirs=1))
    stored = container.patch_item("a", "p", setting(token=None, flag=False))
    assert (stored["token"], stored["flag"], stored["theirs"]) == (None, False, 1)


def test_a_write_of_the_same_values_moves_ts_when_it_moves_the_etag_and_a_replace_always_does(container):
    """The docs don't promise this. A repair that has the indexer pull an unchanged row again depends on it."""
    before = container.create_item(row("a", n=1))
    other = container.create_item(row("b", n=1))
    time.sleep(1.1)  # _ts counts seconds

    patched = container.patch_item("a", "p", setting(n=1))
    replaced = container.replace_item("b", other)

    assert (patched["_ts"] > before["_ts"]) == (patched["_etag"] != before["_etag"])
    assert replaced["_ts"] > other["_ts"]
    assert replaced["_etag"] != other["_etag"]


def test_a_patch_holds_ten_operations(container):
    container.create_item(row("a"))
    eleven = setting(**{f"f{n}": n for n in range(11)})
    assert refused(container.patch_item, "a", "p", eleven) == 400
    assert container.patch_item("a", "p", eleven[:10])["f9"] == 9


@pytest.mark.parametrize(
    "bad",
    [
        {"op": "remove", "path": "/missing"},
        {"op": "replace", "path": "/missing", "value": 1},
        {"op": "set", "path": "/missing/child", "value": 1},
        {"op": "set", "path": "/owner", "value": "q"},
        {"op": "set", "path": "/id", "value": "b"},
    ],
)
def test_one_bad_operation_fails_the_whole_patch(container, bad):
    stored = container.create_item(row("a"))
    assert refused(container.patch_item, "a", "p", [*setting(n=1), bad]) == 400
    assert container.read_item("a", "p") == stored


def test_a_write_can_land_without_echoing_the_row(container):
    container.create_item(row("a"))
    assert not container.patch_item("a", "p", setting(n=1), no_response=True)
    assert container.read_item("a", "p")["n"] == 1


def test_a_row_past_the_limits_is_refused(container):
    assert refused(container.create_item, row("a", text="x" * 2_200_000)) == 413
    assert refused(container.create_item, row("x" * 1024)) == 400


def test_a_write_costs_more_than_a_read(container):
    replies = container.create_item(row("a")), container.read_item("a", "p")
    write, read = (float(reply.get_response_headers()["x-ms-request-charge"]) for reply in replies)
    assert write > read > 0
