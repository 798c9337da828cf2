"""What the jobs assume of Azure AI Search, stated through the SDK alone."""

import pytest
from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError, ResourceNotFoundError

from tests.contract.search_service import FIELDS, MARKS, connect, eventually, field, scratch_index

pytestmark = MARKS

ROWS = [
    {"id": "a", "projectId": "1", "typeId": "letter", "version": 1, "page": 3, "read": ["public", "staff"]},
    {"id": "b", "projectId": "1", "typeId": "letter", "version": 0, "page": 1, "read": ["staff"]},
    {"id": "c", "projectId": "O'Neil", "typeId": "map", "page": 2, "read": []},
    {"id": "d", "page": 4},
    {"id": "e", "projectId": "", "version": 2, "page": 5},
]


@pytest.fixture(scope="module")
def indexes(tmp_path_factory):
    with connect(tmp_path_factory.mktemp("search")) as service:
        yield service.indexes


@pytest.fixture(scope="module")
def filled(indexes):
    with scratch_index(indexes) as index:
        index.fill(ROWS)
        yield index


@pytest.fixture
def index(indexes):
    with scratch_index(indexes) as index:
        yield index


def refusal(action):
    with pytest.raises(HttpResponseError) as caught:
        action()
    return caught.value


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("version lt 1", "b"),
        ("version ne 1", "bcde"),
        ("not (version ge 1)", "bcd"),
        ("version lt 1 or version eq null", "bcd"),
        ("(version lt 1 or version eq null) and projectId eq '1'", "b"),
        ("version eq null or version lt 1 and projectId eq '1'", "bcd"),
        ("projectId eq null", "d"),
        ("projectId eq ''", "e"),
        ("projectId eq 'O''Neil'", "c"),
        ("projectId gt '' and projectId le '1'", "ab"),
        ("projectId gt '1'", "c"),
        ("typeId eq 'Letter'", ""),
        ("search.in(typeId, 'map, letter')", "abc"),
        ("search.in(projectId, 'O''Neil|2', '|')", "c"),
        ("not search.in(projectId, '1/2', '/')", "cde"),
        ("projectId ne null and projectId ne '' and not search.in(projectId, '/1', '/')", "c"),
        ("true and not false and version eq 1", "a"),
        ("not (version lt 1 or version eq null) and typeId eq null", "e"),
        ("read/any(r: r eq 'public')", "a"),
        ("read/any(r: search.in(r, 'public,staff'))", "ab"),
        ("not read/any()", "cde"),
    ],
)
def test_a_filter_matches_these_rows(filled, condition, expected):
    assert filled.ids(condition) == list(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"filter": "version lt null"},
        {"filter": "id eq 'a'"},
        {"filter": "projectId eq 1"},
        {"filter": "read eq 'public'"},
        {"filter": "read/any(r: r ne 'public')"},
        {"filter": "not version eq 1"},
        {"select": ["missing"]},
        {"order_by": ["version"]},
        {"facets": ["projectId"]},
        {"skip": 100_001},
    ],
    ids=str,
)
def test_a_query_that_the_schema_or_the_limits_forbid_is_a_400(filled, options):
    assert refusal(lambda: list(filled.rows.search("*", **options))).status_code == 400


def test_a_filter_on_a_field_that_the_index_lacks_is_a_400_that_names_it(filled):
    error = refusal(lambda: filled.ids("parentFieldsVersion eq null"))
    assert error.status_code == 400
    assert "parentFieldsVersion" in error.message


def test_a_filter_can_exclude_fifty_thousand_chunk_ids(filled):
    """The orphan scan names every chunk that it has just read. The service documents no limit but the request's."""
    ids = "/".join(f"{number:024x}::p100::c0" for number in range(50_000))
    assert filled.ids(f"projectId ne null and not search.in(projectId, '{ids}/1', '/')") == ["c", "e"]


def test_the_count_covers_every_match_whatever_the_page(filled):
    found = filled.rows.search("*", filter="page gt 1", top=0, include_total_count=True)
    assert (found.get_count(), list(found)) == (4, [])


def test_top_and_skip_page_through_an_order(filled):
    assert [row["id"] for row in filled.rows.search("*", order_by=["page desc"], top=2, skip=1)] == ["d", "a"]


def test_facets_count_values_and_leave_nulls_out(filled):
    def buckets(facet):
        found = filled.rows.search("*", facets=[facet], top=0).get_facets()["typeId"]
        return [(bucket["value"], bucket["count"]) for bucket in found]

    assert buckets("typeId") == [("letter", 2), ("map", 1)]
    assert buckets("typeId,count:1") == [("letter", 2)]


def test_a_lookup_gives_null_for_an_unset_field_and_404_for_an_unknown_key(filled):
    row = filled.rows.get_document("d", selected_fields=["typeId", "read"])
    assert (row["typeId"], row["read"]) == (None, [])
    with pytest.raises(ResourceNotFoundError):
        filled.rows.get_document("z")


def test_a_page_holds_fifty_rows_by_default_and_a_thousand_at_most(index):
    index.fill([{"id": f"k{page}", "page": page} for page in range(1010)])

    def page_sizes(**options):
        return [len(list(page)) for page in index.rows.search("*", select=["id"], **options).by_page()]

    assert page_sizes(filter="page lt 60") == [50, 10]
    assert page_sizes(top=1005) == [1000, 5]


def test_a_merged_null_clears_its_field_and_no_other(index):
    index.fill(ROWS[:1])
    index.rows.merge_documents([{"id": "a", "typeId": None}])
    eventually(lambda: index.ids("typeId eq null and projectId eq '1'") == ["a"])


def test_an_upload_replaces_the_whole_row(index):
    index.fill(ROWS[:1])
    index.rows.upload_documents([{"id": "a", "page": 9}])
    eventually(lambda: index.ids("page eq 9 and projectId eq null") == ["a"])


def test_a_merge_of_a_missing_key_fails_alone_without_raising_and_creates_nothing(index):
    index.fill(ROWS[:1])
    results = index.rows.merge_documents([{"id": "gone", "page": 9}, {"id": "a", "page": 9}])
    assert {each.key: (each.succeeded, each.status_code) for each in results} == {
        "gone": (False, 404),
        "a": (True, 200),
    }
    eventually(lambda: index.ids("page eq 9") == ["a"])


def test_merge_or_upload_keeps_what_it_does_not_name_and_creates_what_is_missing(index):
    index.fill(ROWS[:1])
    index.rows.merge_or_upload_documents([{"id": "a", "page": 9}, {"id": "new", "page": 9}])
    eventually(lambda: index.ids("page eq 9") == ["a", "new"])
    assert index.ids("projectId eq '1'") == ["a"]


def test_deleting_a_missing_key_succeeds(index):
    index.fill(ROWS[:2])
    assert [each.status_code for each in index.rows.delete_documents([{"id": "a"}, {"id": "gone"}])] == [200, 200]
    eventually(lambda: index.ids(None) == ["b"])


@pytest.mark.parametrize("row", [{"id": "doc::p1::c0"}, {"id": "a", "missing": 1}, {"id": "a", "page": "one"}], ids=str)
def test_a_malformed_row_is_a_400(filled, row):
    assert refusal(lambda: filled.rows.upload_documents([row])).status_code == 400


def test_a_field_can_be_added_in_place_and_old_rows_read_null_in_it(index):
    index.fill(ROWS[:1])
    wider = [*FIELDS, field("added", "Edm.Int32", "filterable")]
    index.indexes.create_or_update_index({"name": index.name, "fields": wider})
    eventually(lambda: index.ids("added eq null") == ["a"])


def test_a_point_field_takes_geojson_on_the_globe_and_nothing_else(index):
    wider = [*FIELDS, field("place", "Edm.GeographyPoint", "filterable")]
    index.indexes.create_or_update_index({"name": index.name, "fields": wider})
    index.fill([{"id": "a", "place": {"type": "Point", "coordinates": [-123.5, 49.5]}}])
    assert index.ids("place ne null") == ["a"]
    for place in ([-123.5, 49.5], {"type": "Point", "coordinates": [49.5, -123.5]}):
        assert refusal(lambda row={"id": "b", "place": place}: index.rows.upload_documents([row])).status_code == 400


@pytest.mark.parametrize(
    "fields",
    [
        FIELDS[:-1],
        [*FIELDS[:-1], field("read", "Edm.String", "filterable")],
        [*FIELDS[:-1], field("read", FIELDS[-1]["type"])],
    ],
    ids=["removed", "retyped", "no longer filterable"],
)
def test_an_existing_field_cannot_be_removed_or_altered(filled, fields):
    error = refusal(lambda: filled.indexes.create_or_update_index({"name": filled.name, "fields": fields}))
    assert error.status_code == 400


def test_a_conditional_put_loses_to_a_change_made_since_the_read(index):
    def widen(read, name):
        wider = read | {"fields": [*read["fields"], field(name)]}
        return index.indexes.create_or_update_index(wider, match_condition=MatchConditions.IfNotModified)

    read = index.indexes.get_index(index.name).as_dict()
    assert widen(read, "first").e_tag != read["@odata.etag"]
    assert refusal(lambda: widen(read, "second")).status_code == 412


def test_a_put_only_if_missing_leaves_an_existing_index_alone(filled):
    definition = {"name": filled.name, "fields": FIELDS}
    error = refusal(
        lambda: filled.indexes.create_or_update_index(definition, match_condition=MatchConditions.IfMissing)
    )
    assert error.status_code == 412


def test_a_date_needs_a_zone_and_comes_back_in_utc(index):
    index.fill([{"id": "a", "posted": "2017-01-13T14:03:00.000-08:00"}])
    assert index.rows.get_document("a")["posted"] == "2017-01-13T22:03:00Z"
    assert refusal(lambda: index.rows.upload_documents([{"id": "b", "posted": "2017-01-13"}])).status_code == 400
    assert refusal(lambda: index.ids("posted eq '2017-01-13T22:03:00Z'")).status_code == 400
