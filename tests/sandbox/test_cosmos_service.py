import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from azure.cosmos import CosmosClient, documents
from azure.cosmos.exceptions import CosmosHttpResponseError

from ops.model.rows import ABSENT, without_system_fields
from ops.sandbox.cosmos import CosmosError, CosmosService, charges, execution
from ops.sandbox.http import Server
from tests.contract.cosmos_fixtures import ask, refused, setting

KEY = "c2FuZGJveA=="


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cosmos.sqlite"


@pytest.fixture
def cosmos(path):
    with closing(CosmosService(path, KEY)) as service:
        service.create_containers()
        yield service


@pytest.fixture
def replies():
    return []


@pytest.fixture
def url(cosmos, replies):
    def recording(request):
        reply = cosmos.handle(request)
        if "/docs" in request.path:
            replies.append(reply)
        return reply

    server = Server("cosmos", recording)
    yield server.url
    server.stop()


@pytest.fixture
def database(url):
    policy = documents.ConnectionPolicy()
    policy.RetryOptions = documents.RetryOptions(0)
    with CosmosClient(url, KEY, connection_policy=policy) as client:
        yield client.get_database_client("demi")


@pytest.fixture
def chunks(database):
    return database.get_container_client("chunks")


def chunk(number, **fields):
    return {"id": f"c{number}", "documentId": f"d{number % 3}", "n": number, **fields}


def page_sizes(replies):
    return [int(reply.headers["x-ms-item-count"]) for reply in replies if "x-ms-item-count" in reply.headers]


def charge(reply):
    return float(reply.headers.get("x-ms-request-charge", 0))


def test_a_write_signed_with_another_key_is_refused(cosmos, chunks, path, monkeypatch):
    chunks.create_item(chunk(0))
    with closing(CosmosService(path, "b3RoZXI=")) as rekeyed:
        monkeypatch.setattr(cosmos, "handle", rekeyed.handle)
        assert refused(chunks.delete_item, "c0", "d0") == 401
    assert cosmos.get("chunks", "c0", "d0")


def test_direct_access_and_the_sdk_see_the_same_rows(cosmos, chunks):
    stored = cosmos.put("chunks", chunk(0))
    assert chunks.read_item("c0", "d0") == stored
    patched = chunks.patch_item("c0", "d0", setting(n=5))
    assert cosmos.get("chunks", "c0", "d0") == patched
    assert cosmos.put("chunks", patched)["_etag"] != patched["_etag"]
    cosmos.delete("chunks", "c0", "d0")
    assert cosmos.get("chunks", "c0", "d0") is None


def test_direct_access_keeps_null_absent_and_empty_keys_apart(cosmos):
    cosmos.put_many("documents", [{"id": "a"}, {"id": "a", "projectId": None}, {"id": "a", "projectId": ""}])
    cosmos.delete("documents", "a", None)
    assert [cosmos.get("documents", "a", key) is None for key in (ABSENT, None, "")] == [False, True, False]


def test_a_dump_is_sorted_and_survives_creating_the_containers_again(cosmos):
    cosmos.put_many("chunks", map(chunk, [2, 0, 1]))
    cosmos.create_containers()
    dump = cosmos.dump()
    assert list(dump) == sorted(dump)
    assert {"boundaries", "chunks", "config", "documents", "projects", "comments"} <= set(dump)
    assert [without_system_fields(row) for row in dump["chunks"]] == [chunk(0), chunk(1), chunk(2)]


@pytest.mark.parametrize(
    ("name", "key"),
    [("updates", "/id"), ("notifications", "/id"), ("lists", "/kind"), ("users", "/id"), ("mines", "/projectId")],
)
def test_a_container_has_demis_partition_key(database, name, key):
    assert database.get_container_client(name).read()["partitionKey"]["paths"] == [key]


def test_keys_that_begin_with_the_same_101_bytes_are_one_partition(cosmos, chunks):
    first, second, other = "é" * 50 + "ab", "é" * 50 + "ac", "é" * 50 + "b"
    for key in (first, second, other):
        chunks.upsert_item({"id": "a", "documentId": key})

    assert [row["documentId"] for row in cosmos.rows("chunks")] == [second, other]
    assert chunks.read_item("a", first)["documentId"] == second
    assert ask(chunks, "SELECT VALUE c.id FROM c WHERE c.documentId = @key", key=second) == ["a"]


@pytest.mark.parametrize("batched", [False, True])
def test_under_its_switch_only_a_patch_that_changes_a_value_is_a_write(cosmos, chunks, batched):
    def patch(value):
        if batched:
            chunks.execute_item_batch([("patch", ("a", setting(n=value)))], "d")
        else:
            chunks.patch_item("a", "d", setting(n=value))
        return cosmos.get("chunks", "a", "d")

    cosmos.same_value_patch_keeps_ts = True
    before = cosmos.put("chunks", {"id": "a", "documentId": "d", "n": 1})
    cosmos.advance(10)

    assert patch(1) == before
    assert patch(True)["_ts"] > before["_ts"]


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    "fields",
    [
        {"id": ""},
        {"id": 7},
        {"id": "a\\b"},
        {"id": "é" * 512},
        {"documentId": ["d"]},
        {"documentId": "d" * 2049},
        {"deep": nested(129)},
    ],
)
def test_a_row_that_cosmos_would_refuse_is_refused(cosmos, fields):
    with pytest.raises(CosmosError) as refusal:
        cosmos.put("chunks", chunk(0, **fields))
    assert refusal.value.status == 400
    assert cosmos.rows("chunks") == []


def test_a_number_that_json_lacks_is_refused(chunks):
    assert refused(chunks.create_item, chunk(0, size=float("nan"))) == 400


@pytest.mark.parametrize(
    ("operation", "changes"),
    [
        ({"op": "add", "path": "/list/1", "value": 9}, {"list": [1, 9, 2]}),
        ({"op": "add", "path": "/list/-", "value": 9}, {"list": [1, 2, 9]}),
        ({"op": "set", "path": "/list/1", "value": 9}, {"list": [1, 9]}),
        ({"op": "replace", "path": "/list/0", "value": 9}, {"list": [9, 2]}),
        ({"op": "remove", "path": "/list/0"}, {"list": [2]}),
        ({"op": "set", "path": "/map/a~1b", "value": 9}, {"map": {"k": 1, "a/b": 9}}),
        ({"op": "incr", "path": "/map/k", "value": 2}, {"map": {"k": 3}}),
        ({"op": "incr", "path": "/new", "value": 2}, {"new": 2}),
        ({"op": "move", "from": "/map/k", "path": "/new"}, {"map": {}, "new": 1}),
        ({"op": "add", "path": "/list/3", "value": 9}, None),
        ({"op": "incr", "path": "/list", "value": 1}, None),
        ({"op": "set", "path": "/_ts", "value": 1}, None),
        ({"op": "set", "path": "/id", "value": "c0"}, None),
        ({"op": "set", "path": "/documentId", "value": "d0"}, None),
        ({"op": "set", "path": "n", "value": 1}, None),
        ({"op": "set", "path": "/n"}, None),
    ],
)
def test_each_patch_operation_does_what_the_docs_say(cosmos, chunks, operation, changes):
    original = chunk(0, list=[1, 2], map={"k": 1})
    cosmos.put("chunks", original)
    if changes is None:
        assert refused(chunks.patch_item, "c0", "d0", [operation]) == 400
    else:
        assert without_system_fields(chunks.patch_item("c0", "d0", [operation])) == original | changes


def test_a_minimal_batch_echoes_only_its_reads(chunks):
    results = chunks.execute_item_batch([("create", (chunk(0),)), ("read", ("c0",))], "d0", no_response=True)
    assert ["resourceBody" in result for result in results] == [False, True]


def test_a_predicate_takes_no_parameters(cosmos, chunks):
    cosmos.put("chunks", chunk(0))
    assert refused(chunks.patch_item, "c0", "d0", setting(n=1), filter_predicate="FROM c WHERE c.n = @n") == 400


def test_an_option_that_is_not_served_is_refused(chunks):
    assert refused(chunks.create_item, chunk(0), pre_trigger_include="audit") == 400


def test_a_query_must_ask_to_cross_partitions(chunks):
    assert refused(list, chunks.query_items("SELECT * FROM c")) == 400
    assert list(chunks.query_items("SELECT * FROM c WHERE c.documentId = 'd0'")) == []


@pytest.mark.parametrize(
    "text", ["DISTINCT c.n FROM c", "VALUE COUNT(1) FROM c", "TOP 1 * FROM c", "* FROM c ORDER BY c._ts"]
)
def test_a_query_that_needs_merging_goes_through_a_plan(cosmos, chunks, replies, text):
    cosmos.put("chunks", chunk(0))
    assert len(ask(chunks, f"SELECT {text}")) == 1
    assert (replies[0].status, replies[0].headers["x-ms-substatus"]) == (400, "1004")


@pytest.mark.parametrize("scope", [{"enable_cross_partition_query": True}, {"partition_key": "d"}])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SELECT VALUE c.n FROM c", list(range(20))),
        ("SELECT TOP 9 VALUE c.n FROM c", list(range(9))),
        ("SELECT VALUE c.n FROM c ORDER BY c.projectId DESC", list(range(19, -1, -1))),
        ("SELECT DISTINCT VALUE c.kind FROM c", [0, 1, 2, 3]),
        ("SELECT DISTINCT TOP 3 VALUE c.kind FROM c", [0, 1, 2]),
        ("SELECT VALUE COUNT(1) FROM c WHERE c.n > 2", [17]),
    ],
)
def test_ragged_and_cut_off_pages_change_no_answer(cosmos, chunks, monkeypatch, scope, text, expected):
    monkeypatch.setattr(execution, "MAX_ROWS_SCANNED", 6)
    cosmos.put_many("chunks", (chunk(n, documentId="d", projectId=n, kind=n // 3 % 4) for n in range(20)))
    cosmos.ragged_pages = True
    assert list(chunks.query_items(text, max_item_count=8, **scope)) == expected


def test_ragged_pages_are_short_or_empty(cosmos, chunks, replies):
    cosmos.put_many("chunks", map(chunk, range(20)))
    cosmos.ragged_pages = True
    assert len(list(chunks.read_all_items())) == 20
    assert page_sizes(replies) == [0, 1, 0, 7, 12]


def test_a_page_ends_at_four_megabytes(cosmos, chunks, replies):
    cosmos.put_many("chunks", (chunk(n, content="x" * 1_500_000) for n in range(3)))
    assert len(ask(chunks, "SELECT * FROM c")) == 3
    assert page_sizes(replies) == [2, 1]


def test_a_scan_that_finds_little_ends_its_page_and_a_lookup_scans_nothing_else(cosmos, chunks, replies):
    cosmos.put_many("chunks", (chunk(n, documentId=f"d{n}") for n in range(5002)))
    assert ask(chunks, "SELECT VALUE c.n FROM c WHERE c.n = 5001") == [5001]
    assert page_sizes(replies) == [0, 1]
    assert charge(replies[0]) > 100
    for where in [
        "c.id = 'c5001'",
        "'d5001' = c.documentId",
        "c.n > 0 AND c.id IN ('c5001', 'x')",
        "c.documentId IN ('d5001', null)",
    ]:
        replies.clear()
        assert ask(chunks, f"SELECT VALUE c.n FROM c WHERE {where}") == [5001]
        assert sum(map(charge, replies)) < 3


@pytest.mark.parametrize(
    ("text", "loads_every_row"),
    [
        ("c.id FROM c WHERE c.documentId IN ('d7', 'x')", False),
        ("c.id FROM c WHERE c.projectId IN (7, 1000)", False),
        ("c.id FROM c WHERE c.projectId = 7 AND c.n >= 0", False),
        ("c.id FROM c WHERE ARRAY_CONTAINS(c.read, 'public') OR NOT IS_DEFINED(c.projectId)", False),
        ("VALUE COUNT(1) FROM c WHERE c.projectId >= 0", False),
        ("c.id FROM c", True),
        ("c.id FROM c WHERE c.n = 7", True),
        ("c.id FROM c WHERE c.projectId = 7 OR c.n = 7", True),
        ("c.id FROM c WHERE ARRAY_CONTAINS(@keys, c.id)", True),
        ("c.id FROM c WHERE ARRAY_CONTAINS(@keys, c.documentId)", True),
        ("VALUE COUNT(1) FROM c WHERE c.n = 7", True),
    ],
)
def test_a_query_pays_for_the_size_of_each_row_that_the_index_cant_rule_out(
    cosmos, chunks, replies, text, loads_every_row
):
    charged = []
    for size in (0, 10 * 1024):
        cosmos.put_many("chunks", (chunk(n, documentId=f"d{n}", projectId=n, content="x" * size) for n in range(100)))
        replies.clear()
        ask(chunks, f"SELECT {text}", keys=["c7", "d7"])
        charged.append(sum(map(charge, replies)))

    assert charged[1] - charged[0] == pytest.approx(10 if loads_every_row else 0, abs=0.2)


def test_a_filtered_querys_token_outgrows_the_headers_unless_it_is_limited(cosmos, chunks):
    cosmos.put_many("chunks", map(chunk, range(40)))

    def walk(text, **options):
        return list(chunks.query_items(text, enable_cross_partition_query=True, max_item_count=1, **options))

    assert refused(walk, "SELECT c.id FROM c WHERE c.n >= 0") == 400
    assert len(walk("SELECT c.id FROM c WHERE c.n >= 0", continuation_token_limit=1)) == 40
    assert len(walk("SELECT c.id FROM c")) == 40


def test_a_made_up_continuation_is_refused(chunks):
    pages = chunks.query_items("SELECT * FROM c", partition_key="d0").by_page("nonsense")
    assert refused(next, pages) == 400


@pytest.mark.parametrize(
    ("kilobytes", "read", "write"), [(0.2, 1, 4.95), (4, 1.14, 6.67), (12, 1.5, 8.28), (112, 7.85, 35.82)]
)
def test_charges_follow_the_published_table(kilobytes, read, write):
    assert charges.read_charge(kilobytes * 1024) == pytest.approx(read)
    assert charges.write_charge(kilobytes * 1024) == pytest.approx(write)


def test_a_container_past_its_rate_answers_429_until_the_hinted_time(cosmos, database, chunks):
    timer = SimpleNamespace(monotonic=lambda: 0.0)
    cosmos.throttle = charges.Throttle(lambda: timer.monotonic())
    cosmos.ru_per_second = 10
    for number in range(3):
        chunks.create_item(chunk(number))
    with pytest.raises(CosmosHttpResponseError) as refusal:
        chunks.create_item(chunk(3))
    wait = int(refusal.value.headers["x-ms-retry-after-ms"])
    assert (refusal.value.status_code, wait) == (429, pytest.approx(485, abs=1))
    assert len(cosmos.rows("chunks")) == 3
    assert database.get_container_client("config").create_item({"id": "public"})
    timer.monotonic = lambda: wait / 1000 + 1e-6
    assert chunks.create_item(chunk(3))


def test_the_clock_stays_advanced_for_another_service_on_the_file(cosmos, path):
    cosmos.advance(60)
    with closing(CosmosService(path, KEY)) as other:
        other.clock = lambda: 1000.5
        assert other.put("chunks", chunk(0))["_ts"] == 1060


def test_select_streams_from_a_high_water_mark_while_rows_are_written(cosmos):
    cosmos.clock = lambda: 100
    cosmos.put_many("chunks", map(chunk, range(2500)))
    cosmos.advance(1)
    cosmos.put("chunks", chunk(7))
    text = "SELECT c.n, c._ts FROM c WHERE c._ts >= @HighWaterMark ORDER BY c._ts"
    assert list(cosmos.select("chunks", text, {"@HighWaterMark": 100.5})) == [{"n": 7, "_ts": 101}]
    stream = cosmos.select("chunks", text, {"@HighWaterMark": 0})
    assert next(stream)["n"] == 0
    cosmos.delete("chunks", "c2499", "d0")
    assert [row["n"] for row in stream] == [*range(1, 7), *range(8, 2499), 7]


@pytest.mark.parametrize(("where", "count"), [("", 2500), (" WHERE c.n < 1200", 1200)])
def test_select_counts(cosmos, where, count):
    cosmos.put_many("chunks", map(chunk, range(2500)))
    assert list(cosmos.select("chunks", f"SELECT VALUE COUNT(1) FROM c{where}", {})) == [count]


def test_two_services_on_one_file_lose_no_update(cosmos, chunks, path):
    cosmos.put("chunks", chunk(0))
    with closing(CosmosService(path, KEY)) as other:
        server = Server("cosmos", other.handle)
        with CosmosClient(server.url, KEY) as client, ThreadPoolExecutor(4) as pool:
            twins = [chunks, client.get_database_client("demi").get_container_client("chunks")]
            increment = [{"op": "incr", "path": "/n", "value": 1}]
            list(pool.map(lambda twin: twin.patch_item("c0", "d0", increment), twins * 20))
        server.stop()
    assert cosmos.get("chunks", "c0", "d0")["n"] == 40


def test_a_killed_process_loses_no_write(cosmos, path):
    script = (
        "import os, pathlib, sys; from ops.sandbox.cosmos import CosmosService;"
        "service = CosmosService(pathlib.Path(sys.argv[1]), '');"
        "service.put('config', {'id': 'public'}); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert cosmos.get("config", "public", "public")


def test_a_file_in_another_format_is_refused(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match="format 99"):
        CosmosService(path, KEY)
