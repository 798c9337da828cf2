"""The Search stand-in's definitions, indexer and switches. Queries and batches are in the contract suite."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
from azure.core import MatchConditions
from azure.core.credentials import AzureKeyCredential
from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceNotFoundError
from azure.search.documents import SearchClient
from azure.search.documents.indexes import SearchIndexClient, SearchIndexerClient

from ops.sandbox.cosmos import CosmosService
from ops.sandbox.http import Server
from ops.sandbox.search import SearchService, index_key, write_definitions
from ops.sandbox.search.sign_in import WORKING_SIGN_IN

KEY = "a2V5"
INDEXER = "chunks-indexer"
SOURCE = "demi-chunks-ds"
UNCHANGED = {"credentials": {"connectionString": "<unchanged>"}}


def chunk(number, **fields):
    return {"id": f"d::p1::c{number}", "documentId": "d", "projectId": "7", "read": ["public"], **fields}


@pytest.fixture
def box(tmp_path):
    """Two chunks, in an index that predates the parent fields."""
    credential = AzureKeyCredential(KEY)
    with closing(CosmosService(tmp_path / "cosmos.db", KEY)) as cosmos:
        cosmos.create_containers()
        cosmos.put_many("chunks", [chunk(0, typeId="map"), chunk(1, typeId="map")])
        with closing(SearchService(tmp_path / "search.db", KEY, cosmos)) as search:
            search.install(rolled_out=False)
            write_definitions(tmp_path)
            server = Server("search", search.handle)
            yield SimpleNamespace(
                folder=tmp_path,
                cosmos=cosmos,
                search=search,
                url=server.url,
                indexes=SearchIndexClient(server.url, credential),
                indexers=SearchIndexerClient(server.url, credential),
                chunks=SearchClient(server.url, "chunks", credential),
            )
            server.stop()


def definition(box, kind, name):
    return json.loads((box.folder / kind / f"{name}.json").read_text())


def widen_index(box):
    box.indexes.create_or_update_index(definition(box, "indexes", "chunks"))


def widen_source(box, **changes):
    return box.indexers.create_or_update_data_source_connection(
        definition(box, "datasources", SOURCE) | UNCHANGED | changes
    )


def history(box, name=INDEXER):
    return box.indexers.get_indexer_status(name).as_dict()["executionHistory"]


def run(box):
    box.indexers.run_indexer(INDEXER)
    return history(box)[0]


def mark(execution, which):
    return json.loads(execution[f"{which}TrackingState"])[{"initial": "highWaterMark", "final": "HighWaterMark"}[which]]


def values(box, field):
    return [row[field] for row in box.search.rows("chunks")]


@pytest.mark.parametrize(("text", "key"), [("c0", "YzA1"), ("c", "Yw2"), ("c00", "YzAw0"), ("??>???", "Pz8-Pz8_0")])
def test_an_index_key_is_the_url_token_of_the_id(text, key):
    assert index_key(text) == key


def test_a_new_indexer_runs_at_once_and_encodes_its_keys(box):
    assert [(each["status"], each["itemsProcessed"]) for each in history(box)] == [("success", 2)]
    assert box.chunks.get_document(index_key("d::p1::c0"))["chunkId"] == "d::p1::c0"


def test_documents_and_projects_are_indexed_under_their_own_ids(box):
    def filled(index):
        return [{name: value for name, value in row.items() if value is not None} for row in box.search.rows(index)]

    project = {"id": "7", "read": ["public"], "centroid": {"type": "Point", "coordinates": [-123.1, 49]}}
    box.cosmos.put("projects", project | {"abbreviation": "M", "eagleId": "e", "status": "not selected"})
    box.cosmos.put("documents", {"id": "d", "projectId": 7, "type": "Map", "isPublished": False})
    box.search.run_indexers()
    assert filled("projects") == [project | {"displayName": "M", "legacyEagleId": "e", "phaseIds": []}]
    flags = {"isPublished": False, "isDeleted": False}
    assert filled("documents") == [{"id": "d", "projectId": "7", "type": "Map", "read": [], **flags}]


def test_with_one_search_unit_a_run_waits_unseen_for_another_indexers_to_end(box):
    box.search.queue_runs = box.search.hold_runs = True
    box.indexers.run_indexer("documents-indexer")
    box.search.hold_runs = False
    box.cosmos.put("chunks", chunk(2))
    box.indexers.run_indexer(INDEXER)
    box.search.run_indexers()
    assert (len(history(box)), len(box.search.rows("chunks"))) == (1, 2)
    box.search.finish_runs()
    assert [each["itemsProcessed"] for each in history(box)] == [1, 2]


def test_a_run_under_way_shows_no_tracking_state(box):
    box.search.hold_runs = True
    assert run(box)["initialTrackingState"] is None


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [("demi-search", "devbox", "identity"), ("=demi;", "=epic;", "'epic'"), ("Id=/subscriptions/0", "Id=/", "account")],
)
def test_a_wrong_sign_in_is_accepted_and_fails_the_run(box, right, wrong, cause):
    preview = SearchIndexerClient(box.url, AzureKeyCredential(KEY), api_version="2024-05-01-preview")
    sign_in = json.loads(json.dumps(WORKING_SIGN_IN).replace(right, wrong))
    preview.create_or_update_data_source_connection(definition(box, "datasources", SOURCE) | sign_in)
    assert cause in run(box)["errorMessage"]


def test_a_data_source_with_an_account_key_needs_no_identity(box):
    box.indexers.delete_data_source_connection(SOURCE)
    widen_source(box, credentials={"connectionString": "AccountEndpoint=http://127.0.0.1;Database=demi"})
    assert run(box)["status"] == "success"


def test_a_run_pulls_only_what_was_written_since_the_last(box):
    assert run(box)["itemsProcessed"] == 0
    box.cosmos.put("chunks", chunk(1, content="new"))
    latest = run(box)
    assert latest["itemsProcessed"] == 1
    assert mark(latest, "final") > mark(latest, "initial") == mark(history(box)[1], "final")
    assert values(box, "content") == [None, "new"]


def test_rows_passed_under_the_old_select_stay_null_until_a_reset(box):
    widen_index(box)
    box.cosmos.put("chunks", chunk(0, typeId="letter"))
    run(box)
    widen_source(box)
    run(box)
    assert values(box, "typeId") == [None, None]

    box.indexers.reset_indexer(INDEXER)
    assert history(box)[0]["status"] == "reset"
    assert values(box, "typeId") == [None, None]
    assert mark(run(box), "initial") == -1
    assert values(box, "typeId") == ["letter", "map"]


def test_a_column_that_the_index_lacks_is_dropped_under_a_green_run(box):
    widen_source(box)
    box.indexers.reset_indexer(INDEXER)
    assert run(box)["status"] == "success"
    widen_index(box)
    assert values(box, "typeId") == [None, None]


def test_the_indexer_carries_over_neither_a_null_nor_a_delete_even_after_a_reset(box):
    box.cosmos.put("chunks", chunk(0, projectId=None, read=[]))
    box.cosmos.delete("chunks", "d::p1::c1", "d")
    box.indexers.reset_indexer(INDEXER)
    run(box)
    assert values(box, "projectId") == ["7", "7"]
    assert values(box, "read") == [[], ["public"]]


def test_a_held_run_refuses_another_and_swallows_a_reset(box):
    box.search.hold_runs = True
    box.cosmos.put("chunks", chunk(2))
    assert run(box)["status"] == "inProgress"
    with pytest.raises(ResourceExistsError, match="currently in progress"):
        box.indexers.run_indexer(INDEXER)
    box.search.run_indexers()
    box.indexers.reset_indexer(INDEXER)
    assert box.indexers.get_indexer_status(INDEXER).last_result.status == "inProgress"
    assert len(box.search.rows("chunks")) == 2

    box.search.hold_runs = False
    box.search.finish_runs()
    assert [each["status"] for each in history(box)] == ["reset", "success", "success"]
    assert len(box.search.rows("chunks")) == 3
    assert run(box)["itemsProcessed"] == 0


def test_an_ignored_reset_is_recorded_but_the_mark_survives(box):
    box.search.ignored_resets = 1
    box.indexers.reset_indexer(INDEXER)
    assert history(box)[0]["status"] == "reset"
    assert mark(run(box), "initial") > 0
    box.indexers.reset_indexer(INDEXER)
    assert mark(run(box), "initial") == -1


def test_a_failed_run_leaves_its_rows_for_the_next(box):
    box.cosmos.put("chunks", chunk(2))
    box.search.fail_next_run = "Cosmos is unreachable."
    failed = run(box)
    assert (failed["status"], failed["errorMessage"]) == ("transientFailure", "Cosmos is unreachable.")
    assert run(box)["itemsProcessed"] == 1


def test_a_value_of_the_wrong_type_fails_every_run_until_it_is_mended(box):
    box.cosmos.put("chunks", chunk(0, pageNumber="one"))
    assert all("pageNumber" in run(box)["errorMessage"] for _ in range(2))
    box.cosmos.put("chunks", chunk(0, pageNumber=1))
    assert run(box)["status"] == "success"


@pytest.mark.parametrize(
    "changes",
    [
        {"container": {"name": "chunks", "query": "SELECT FROM"}},
        {"container": {"name": "chunks", "query": "SELECT c.id FROM c WHERE c._ts >= @HighWaterMark"}},
        {"container": {"name": "missing"}},
        {"credentials": {"connectionString": "<redacted>"}},
    ],
    ids=["bad query", "no _ts", "no container", "no connection string"],
)
def test_a_data_source_that_cannot_be_read_fails_the_run(box, changes):
    widen_source(box, **changes)
    box.indexers.reset_indexer(INDEXER)
    assert run(box)["status"] == "transientFailure"


def test_a_tick_passes_over_a_disabled_indexer(box):
    box.indexers.create_or_update_indexer(definition(box, "indexers", INDEXER) | {"name": "off", "disabled": True})
    box.search.run_indexers()
    assert (len(history(box, "off")), len(history(box))) == (0, 2)


def test_the_history_keeps_the_newest_fifty(box):
    for _ in range(51):
        box.search.run_indexers()
    assert [each["itemsProcessed"] for each in history(box)] == [0] * 50


def test_a_refused_key_fails_alone_and_its_row_stays(box):
    stuck, other = values(box, "id")
    box.search.refused_keys[stuck] = 503
    results = box.chunks.delete_documents([{"id": stuck}, {"id": other}])
    assert [(each.succeeded, each.status_code) for each in results] == [(False, 503), (True, 200)]
    assert values(box, "id") == [stuck]


@pytest.mark.parametrize("rest", [[{"id": f"k{n}"} for n in range(1000)], [{"id": "no spaces"}]], ids=["long", "bad"])
def test_a_refused_batch_writes_nothing(box, rest):
    with pytest.raises(HttpResponseError) as caught:
        box.chunks.upload_documents([{"id": "good"}, *rest])
    assert (caught.value.status_code, box.chunks.get_document_count()) == (400, 2)


def test_writers_in_many_threads_lose_nothing(box):
    with ThreadPoolExecutor(4) as pool:
        ticks = pool.submit(box.search.run_indexers)
        list(pool.map(lambda n: box.chunks.upload_documents([{"id": f"k{n}"}]), range(20)))
        ticks.result()
    assert box.chunks.get_document_count() == 22


def test_a_connection_string_is_never_shown_and_unchanged_keeps_it(box):
    assert widen_source(box).as_dict()["credentials"] == {"connectionString": None}
    assert "AccountEndpoint" not in str(box.indexers.get_data_source_connections())
    assert run(box)["status"] == "success"


@pytest.mark.parametrize("changes", [{"credentials": {"connectionString": None}}, {"name": "new"}], ids=str)
def test_a_data_source_needs_a_connection_string_or_one_to_keep(box, changes):
    with pytest.raises(HttpResponseError, match="connection string"):
        widen_source(box, **changes)


def test_an_identity_is_taken_and_shown_only_on_a_preview_version(box):
    identity = {"@odata.type": "#Microsoft.Azure.Search.DataUserAssignedIdentity", "userAssignedIdentity": "/id"}
    with pytest.raises(HttpResponseError, match="preview"):
        widen_source(box, identity=identity)
    preview = SearchIndexerClient(box.url, AzureKeyCredential(KEY), api_version="2024-05-01-preview")
    preview.create_or_update_data_source_connection(
        definition(box, "datasources", SOURCE) | UNCHANGED | {"identity": identity}
    )
    assert "identity" not in widen_source(box).as_dict()
    assert preview.get_data_source_connection(SOURCE).as_dict()["identity"] == identity


@pytest.mark.parametrize(
    "changes",
    [
        {"dataSourceName": "missing"},
        {"targetIndexName": "missing"},
        {"fieldMappings": [{"sourceFieldName": "missing"}]},
        {"missing": 1},
    ],
    ids=str,
)
def test_an_indexer_that_names_something_missing_is_refused(box, changes):
    with pytest.raises(HttpResponseError, match="'missing'") as caught:
        box.indexers.create_or_update_indexer(definition(box, "indexers", INDEXER) | changes)
    assert caught.value.status_code == 400


def test_a_delete_honours_its_etag_and_takes_the_rows_with_the_index(box):
    stale = box.indexes.get_index("chunks")
    widen_index(box)
    with pytest.raises(HttpResponseError, match="precondition"):
        box.indexes.delete_index(stale, match_condition=MatchConditions.IfNotModified)
    box.indexes.delete_index("chunks")
    assert list(box.indexes.list_index_names()) == ["documents", "projects"]
    with pytest.raises(ResourceNotFoundError):
        box.chunks.get_document_count()
    widen_index(box)
    assert box.chunks.get_document_count() == 0


def test_an_indexer_made_again_starts_afresh(box):
    box.indexers.delete_indexer(INDEXER)
    box.indexers.create_indexer(definition(box, "indexers", INDEXER))
    assert [each["itemsProcessed"] for each in history(box)] == [2]


def test_the_service_adds_its_defaults_to_a_definition(box):
    fields = [{"name": "id", "type": "Edm.String", "key": True}, {"name": "n", "type": "Edm.Int32"}]
    stored = box.indexes.create_index({"name": "bare", "fields": fields}).as_dict()
    assert [(each["searchable"], each["filterable"]) for each in stored["fields"]] == [(True, True), (False, True)]
    assert stored["similarity"]["@odata.type"].endswith("BM25Similarity")


def test_what_the_sandbox_does_not_understand_is_refused(box):
    search = "/indexes('chunks')/docs/search.post.search?api-version=2024-07-01"
    with httpx.Client(base_url=box.url, headers={"api-key": KEY}, verify=False, trust_env=False) as client:
        assert client.post(search, json={}).status_code == 200
        assert client.post(search, json={}, headers={"api-key": "wrong"}).status_code == 403
        refused = [
            client.get("/indexes"),
            client.get("/skillsets?api-version=2024-07-01"),
            client.post(f"{search}&$top=1", json={}),
            client.post(search, content="{"),
            *(client.post(search, json=body) for body in ([], {"search": "fish"}, {"top": "1"}, {"queryType": "full"})),
        ]
    assert [reply.status_code for reply in refused] == [400] * 8


def test_a_kill_during_a_run_loses_nothing_and_leaves_the_indexer_free(tmp_path):
    script = f"""
import os, pathlib, signal
from ops.sandbox.cosmos import CosmosService
from ops.sandbox.search import SearchService
cosmos = CosmosService(pathlib.Path("cosmos.db"), {KEY!r})
cosmos.create_containers()
search = SearchService(pathlib.Path("search.db"), {KEY!r}, cosmos)
search.install(rolled_out=True)
search.put("chunks", dict(id="orphan"))
cosmos.put("chunks", {chunk(0)!r})
cosmos.advance = lambda seconds: os.kill(os.getpid(), signal.SIGKILL)
search.run_indexers()
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    with (
        closing(CosmosService(tmp_path / "cosmos.db", KEY)) as cosmos,
        closing(SearchService(tmp_path / "search.db", KEY, cosmos)) as search,
    ):
        search.run_indexers()
        assert {row["id"] for row in search.rows("chunks")} == {"orphan", index_key("d::p1::c0")}
