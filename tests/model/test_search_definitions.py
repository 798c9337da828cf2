import pytest

from ops.model.search_definitions import changes, resets_owed, uncopied_fields, unfilled_fields, with_resets_owed
from ops.model.search_queries import read_query

KEY = {"name": "id", "type": "Edm.String", "key": True}
INDEX = {"name": "x", "fields": [KEY]}
INDEXER = {"name": "x", "targetIndexName": "x", "fieldMappings": [{"sourceFieldName": "id", "targetFieldName": "id"}]}


def source(query, **others):
    return {"name": "x", "type": "cosmosdb", "container": {"name": "chunks", "query": query}, **others}


def summary(*compared):
    return {change.path: change.additive for change in changes(*compared)}


@pytest.mark.parametrize(
    ("query", "columns"),
    [
        ("SELECT c.id, c._ts FROM c WHERE c.typeId = 1", {"id", "_ts"}),
        ("select\n  c.id,\r\n  c.from\nfrom c", {"id", "from"}),
        ('SELECT c["typeId"], c.phase.name, c.a AS b, c.x y FROM c', {"typeId", "name", "b", "y"}),
        ("SELECT CONCAT(c.a, ', c.typeId FROM ') AS joined, c.id FROM c", {"joined", "id"}),
        ("SELECT ARRAY(SELECT VALUE t.a FROM t IN c.tags) AS tags, c.id FROM c", {"tags", "id"}),
        ("SELECT c.id -- , c.typeId\nFROM c", {"id"}),
        ("SELECT * FROM c", None),
        ("SELECT VALUE c FROM c", None),
        (None, None),
    ],
)
def test_a_query_projects_the_names_of_its_select_list(query, columns):
    found = read_query(query).columns
    assert (found and set(found)) == columns


def test_server_keys_padding_and_defaults_are_no_change():
    spelt_out = KEY | dict.fromkeys(("searchable", "filterable", "sortable", "facetable", "retrievable"), True)
    live = {
        "@odata.etag": '"1"',
        "@odata.context": "here",
        "name": "x",
        "fields": [spelt_out | {"analyzer": None, "synonymMaps": []}],
        "similarity": {"@odata.type": "#Microsoft.Azure.Search.BM25Similarity", "k1": None},
        "suggesters": [],
    }
    assert changes("indexes", live, INDEX) == []


@pytest.mark.parametrize(
    ("desired", "found"),
    [
        ({"fields": [{"name": "new", "type": "Edm.Int32"}, KEY]}, {"fields.new": True}),
        ({"fields": [KEY | {"name": "key"}]}, {"fields.key": True, "fields.id": False}),
        ({"fields": [KEY | {"filterable": False}]}, {"fields.id.filterable": False}),
        ({"corsOptions": {"allowedOrigins": ["*"]}}, {"corsOptions": False}),
    ],
)
def test_only_a_new_field_is_an_additive_change_of_an_index(desired, found):
    assert summary("indexes", INDEX, INDEX | desired) == found


def test_a_data_source_may_gain_a_column_and_may_not_lose_one():
    found = summary("datasources", source("SELECT c.id, c.read FROM c"), source("SELECT c.id, c.typeId FROM c"))
    assert found == {"container.query": True, "columns.typeId": True, "columns.read": False}
    assert summary("datasources", source("SELECT * FROM c"), source("SELECT c.id FROM c"))["columns"] is False


def test_a_data_source_differs_in_more_than_its_query_but_never_in_credentials():
    live = source(None, dataChangeDetectionPolicy={"highWaterMarkColumnName": "_ts"})
    desired = source(None, credentials={"connectionString": "AccountKey=secret"})
    assert summary("datasources", live, desired) == {"dataChangeDetectionPolicy": False}


def test_an_indexer_may_gain_a_mapping_and_may_not_change_one():
    key, extra = INDEXER["fieldMappings"][0], {"sourceFieldName": "id", "targetFieldName": "chunkId"}
    desired = INDEXER | {"fieldMappings": [key | {"mappingFunction": {"name": "base64Encode"}}, extra]}
    found = summary("indexers", INDEXER, desired)
    assert found == {"fieldMappings.id.mappingFunction": False, "fieldMappings.chunkId": True}


def test_a_field_is_filled_by_its_own_column_or_through_a_mapping():
    indexer = {"fieldMappings": [{"sourceFieldName": "id", "targetFieldName": "chunkId"}]}
    assert unfilled_fields(["id", "chunkId", "typeId"], source("SELECT c.id FROM c"), indexer) == ["typeId"]


TRACKED = "WHERE c._ts >= @HighWaterMark ORDER BY c._ts"


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("SELECT c.a FROM c", 'select r["a"] as a from root r', []),
        ("SELECT c.a FROM c", f"SELECT c.a a FROM c {TRACKED}", []),
        ("SELECT c.a FROM c WHERE c.b = 1", "SELECT c.a FROM c WHERE c.b=1 AND c._ts >= @HighWaterMark", []),
        ("SELECT c.a FROM c", "SELECT * FROM c", []),
        ("SELECT c.a FROM c", "SELECT c.b AS a FROM c", ["columns.a"]),
        ("SELECT c.a FROM c", "SELECT c.b.a FROM c", ["columns.a"]),
        ("SELECT c.b AS a FROM c", "SELECT * FROM c", ["columns.a"]),
        ("SELECT c.a FROM c WHERE c.isPublished", f"SELECT c.a FROM c {TRACKED}", ["rows"]),
        ("SELECT * FROM c", "SELECT VALUE c.inner FROM c", ["rows"]),
    ],
)
def test_a_query_may_be_respelt_and_may_not_change_what_a_column_holds_or_which_rows_pass(old, new, lost):
    assert [path for path, additive in summary("datasources", source(old), source(new)).items() if not additive] == lost


@pytest.mark.parametrize(
    ("change", "additive"),
    [
        ({"schedule": {"interval": "PT10M"}}, True),
        ({"parameters": {"batchSize": 100}}, True),
        ({"fieldMappings": [*INDEXER["fieldMappings"], {"sourceFieldName": "read"}]}, True),
        ({"fieldMappings": [*INDEXER["fieldMappings"], {"sourceFieldName": "a", "targetFieldName": "read"}]}, False),
        ({"schedule": None}, False),
        ({"disabled": True}, False),
        ({"parameters": {"base64EncodeKeys": True}}, False),
        ({"skillsetName": "other"}, False),
    ],
    ids=str,
)
def test_an_indexer_may_change_only_in_ways_that_keep_its_index_filled(change, additive):
    live = INDEXER | {"schedule": {"interval": "PT5M"}}
    assert list(summary("indexers", live, live | change, ["id", "read"]).values()) == [additive]


def test_a_copied_field_comes_from_its_own_property_alone():
    query = source("SELECT ToString(c.a) AS a, c.x AS b, c.c ?? c.x AS c, c.d AS x FROM c")
    indexer = {"fieldMappings": [{"sourceFieldName": "x", "targetFieldName": "d"}]}
    assert uncopied_fields("abcde", query, indexer) == ["b", "c", "e"]


@pytest.mark.parametrize("description", [None, "Ours [really]."])
def test_a_note_of_owed_resets_is_no_change_and_leaves_the_description_as_it_was(description):
    plain = source(None, description=description)
    noted = with_resets_owed(plain, {"b", "a"})
    assert (resets_owed(noted), changes("datasources", noted, plain), with_resets_owed(noted, ())) == (
        {"a", "b"},
        [],
        plain,
    )
