from contextlib import closing
from urllib.parse import parse_qs

import pytest
import time_machine

from ops.sandbox.eagle import EagleService
from ops.sandbox.faults import eagle_comments
from ops.sandbox.http import Hangup, Request


def id_of(number):
    return f"a{number:023x}"


def record(number, **fields):
    return {"_id": id_of(number), "read": ["public"], **fields}


@pytest.fixture
def eagle(tmp_path):
    with closing(EagleService(tmp_path / "eagle.sqlite")) as service:
        for dataset in ("Document", "Project", "List"):
            service.put_many(dataset, (record(n, project=id_of(n % 2)) for n in reversed(range(250))))
        yield service


def get(eagle, query="", path="/api/public/search"):
    return eagle.handle(Request("eagle", "GET", path, parse_qs(query, keep_blank_values=True), {}, b""))


def numbers(eagle, query):
    return [int(row["_id"][1:], 16) for row in get(eagle, query).body[0]["searchResults"]]


def test_only_documents_are_capped_at_a_hundred_a_page(eagle):
    assert numbers(eagle, "dataset=Document&pageSize=1000&pageNum=1&sortBy=%2B_id") == list(range(100, 200))
    assert len(numbers(eagle, "dataset=Project&pageSize=1000")) == 250


def test_a_document_carries_the_total_as_the_envelope_does(eagle):
    (envelope,) = get(eagle, "dataset=Document").body
    assert envelope["meta"] == [{"searchResultsTotal": 250}]
    assert envelope["searchResults"][0]["totalCount"] == 250


def test_past_the_end_only_projects_keep_their_total(eagle):
    assert get(eagle, "dataset=Document&pageNum=99").body == [{"searchResults": [], "meta": []}]
    assert get(eagle, "dataset=Project&pageNum=99").body[0]["meta"] == [{"searchResultsTotal": 250}]
    assert get(eagle, "dataset=Project&and[_id]=none").body[0]["meta"] == []


def test_the_list_ignores_paging_unless_told_to_page(eagle):
    assert len(numbers(eagle, "dataset=List&pageSize=100&pageNum=7")) == 250
    eagle.pages_list = True
    assert len(numbers(eagle, "dataset=List&pageSize=100&pageNum=2")) == 50


def test_without_a_sort_rows_come_in_storage_order(eagle):
    assert numbers(eagle, "dataset=Document&pageSize=3") == [249, 248, 247]


def test_a_sort_without_a_direction_repeats_rows_and_misses_others(eagle):
    seen = [n for page in range(3) for n in numbers(eagle, f"dataset=Document&pageSize=100&pageNum={page}&sortBy=_id")]
    assert len(set(seen)) < len(seen) == 250


def test_a_delete_during_a_walk_makes_it_skip_a_row(eagle):
    query = "dataset=Document&pageSize=100&sortBy=%2B_id&pageNum="
    assert numbers(eagle, query + "0")[-1] == 99
    eagle.delete("Document", record(5)["_id"])
    assert numbers(eagle, query + "1")[0] == 101


def test_a_write_by_another_process_is_served(eagle, tmp_path):
    assert numbers(eagle, "dataset=Document&pageSize=1") == [249]
    with closing(EagleService(tmp_path / "eagle.sqlite")) as other:
        other.delete("Document", record(249)["_id"])
    assert numbers(eagle, "dataset=Document&pageSize=1") == [248]


def test_a_hidden_record_is_kept_but_answers_as_a_deleted_one_does(eagle):
    hidden = record(1, read=["staff"])
    eagle.put("Document", hidden)
    eagle.delete("Document", record(2)["_id"])
    assert numbers(eagle, "dataset=Document" + "".join(f"&and[_id]={id_of(n)}" for n in (1, 2, 3))) == [3]
    assert eagle.get("Document", hidden["_id"]) == hidden
    assert len(list(eagle.rows("Document"))) == 249


def test_documents_of_a_hidden_project_are_served_unless_told_otherwise(eagle):
    eagle.put("Project", record(1, read=["staff"]))
    query = f"dataset=Document&pageSize=2&project={id_of(1)}"
    assert numbers(eagle, query) == [249, 247]
    eagle.hides_documents_of_hidden_projects = True
    assert numbers(eagle, query) == []


def test_a_later_eagle_hides_the_documents_of_any_parent_that_it_does_not_serve(eagle):
    eagle.hides_documents_of_hidden_projects = True
    eagle.put("ProjectNotification", record(900))
    eagle.put("ProjectNotification", record(901, read=["staff"]))
    eagle.delete("Project", id_of(1))
    parents = {0: id_of(0), 1: id_of(1), 2: id_of(900), 3: id_of(901), 4: None}
    eagle.put_many("Document", (record(number, project=parent) for number, parent in parents.items()))
    assert numbers(eagle, "dataset=Document&sortBy=%2B_id" + "".join(f"&and[_id]={id_of(n)}" for n in parents)) == [
        0,
        2,
        4,
    ]


def test_an_updates_image_is_in_no_page_and_no_lookup(eagle):
    eagle.put("Document", record(0, documentSource="UPDATE"))
    assert numbers(eagle, "dataset=Document&pageSize=1&sortBy=%2B_id") == [1]
    assert numbers(eagle, f"dataset=Document&and[_id]={id_of(0)}") == []


@pytest.mark.parametrize("id", ["5" * 24, "5" * 20 + "e123"])
def test_an_id_that_reads_as_a_number_is_in_the_pages_but_no_lookup_finds_it(eagle, id):
    eagle.put("Document", {"_id": id, "read": ["public"]})
    assert get(eagle, "dataset=Document&sortBy=%2B_id").body[0]["searchResults"][0]["_id"] == id
    assert numbers(eagle, f"dataset=Document&and[_id]={id}") == []
    assert numbers(eagle, f"dataset=Document&and[_id]={id}&and[_id]={id_of(7)}") == [7]


def test_more_than_twenty_ids_find_nothing(eagle):
    ids = [f"&and[_id]={id_of(n)}" for n in range(21)]
    assert len(numbers(eagle, "dataset=Document" + "".join(ids[:20]))) == 20
    assert numbers(eagle, "dataset=Document" + "".join(ids)) == []


@pytest.mark.parametrize(
    ("query", "total"),
    [
        (f"project={id_of(1)}", 125),
        (f"and[project]={id_of(1)}", 125),
        (f"and[project]={id_of(0)}&and[project]={id_of(1)}", 250),
        ("project=", 250),
    ],
)
def test_a_project_filter_gives_its_own_total_and_an_empty_one_gives_everything(eagle, query, total):
    assert get(eagle, f"dataset=Document&{query}").body[0]["meta"] == [{"searchResultsTotal": total}]


def test_the_proxy_repeats_its_answer_until_the_url_differs_or_its_time_is_up(eagle):
    eagle.cache_s = 3600
    query = f"dataset=Document&and[_id]={id_of(3)}"
    assert numbers(eagle, query) == [3]
    eagle.delete("Document", id_of(3))
    assert numbers(eagle, query) == [3]
    assert numbers(eagle, query + "&_=1") == []
    eagle.cache_s = 1e-9
    assert numbers(eagle, query) == []


def test_an_eagle_that_cannot_sort_projects_overlaps_its_pages_unless_one_holds_them_all(eagle):
    eagle.sorts_projects = False
    query = "dataset=Project&sortBy=%2B_id"
    seen = [n for page in range(3) for n in numbers(eagle, f"{query}&pageSize=100&pageNum={page}")]
    assert len(set(seen)) < len(seen) == 250
    assert sorted(numbers(eagle, f"{query}&pageSize=1000")) == list(range(250))


@pytest.mark.parametrize(
    "query",
    [
        "",
        "dataset=Nope",
        "dataset=Comment",
        "dataset=Item&_schemaName=Document&_id=207",
        "dataset=List&pageNum=-1",
        "dataset=List&keywords=x",
        "dataset=Document&project=207",
        "dataset=Document&and[project]=207",
        f"dataset=Document&project={id_of(0)}&project={id_of(1)}",
    ],
)
def test_what_it_does_not_understand_is_a_400(eagle, query):
    assert get(eagle, query).status == 400


def test_the_rate_limit_says_how_long_to_wait_and_lifts_with_the_window(eagle):
    eagle.rate_limit = 2
    replies = [get(eagle, "dataset=List") for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert 0 < int(replies[2].headers["Retry-After"]) <= 60
    eagle.rate_window_s = 0
    assert get(eagle, "dataset=List").status == 200


def test_no_config_is_a_404_in_html(eagle):
    eagle.config = {"ENVIRONMENT": "test"}
    assert get(eagle, path="/api/config").body == {"ENVIRONMENT": "test"}
    eagle.config = None
    reply = get(eagle, path="/api/config")
    assert (reply.status, reply.headers["Content-Type"]) == (404, "text/html")


def comments(eagle, period, query="pageNum=0&pageSize=100"):
    return get(eagle, f"period={id_of(period)}&count=true&{query}", "/api/public/comment")


@pytest.mark.parametrize("dataset", ["RecentActivity", "CommentPeriod", "Organization", "ProjectNotification"])
def test_a_dataset_pages_and_serves_a_record_without_read_but_no_hidden_or_deleted_one(eagle, dataset):
    unserved = [record(3, read=[]), record(4, read=["staff"]), record(5, isDeleted=True)]
    eagle.put_many(dataset, [record(0), {"_id": id_of(1)}, record(2, read=None), *unserved])

    pages = [numbers(eagle, f"dataset={dataset}&sortBy=%2B_id&pageSize=2&pageNum={page}") for page in range(3)]

    assert pages == [[0, 1], [2], []]
    assert numbers(eagle, f"dataset={dataset}" + "".join(f"&and[_id]={id_of(n)}" for n in range(1, 6))) == [1, 2]


def test_an_update_is_served_only_once_it_is_published_and_due(eagle):
    scheduled = record(1, status="published", publishDate="2099-01-01T00:00:00.000Z")
    eagle.put_many("RecentActivity", [record(0, status=None), scheduled, record(2, status="draft")])
    assert numbers(eagle, "dataset=RecentActivity") == [0]
    with time_machine.travel("2099-01-02"):
        assert numbers(eagle, "dataset=RecentActivity") == [0, 1]


@pytest.mark.parametrize("dataset", ["CommentPeriod", "Organization"])
def test_a_route_by_id_answers_with_the_named_fields_or_an_empty_array(eagle, dataset):
    eagle.put_many(dataset, [record(0, name="Alder", city="Hope"), record(1, read=[])])
    route = f"/api/public/{dataset.lower()}/"

    assert get(eagle, path=route + id_of(0)).body == [record(0)]
    assert get(eagle, "fields=name|other", route + id_of(0)).body == [record(0, name="Alder")]
    assert [get(eagle, path=route + id_of(number)).body for number in (1, 2)] == [[], []]
    assert get(eagle, path=route + "207").status == 400


def test_an_item_is_found_although_it_is_deleted_or_its_id_reads_as_a_number(eagle):
    deleted = {"_id": "5" * 24, "read": ["public"], "isDeleted": True}
    eagle.put_many("CommentPeriod", [deleted, record(1, read=[])])
    query = "dataset=Item&_schemaName=CommentPeriod&_id="

    assert [get(eagle, query + id).body for id in (deleted["_id"], id_of(1), id_of(2))] == [[deleted], [], []]
    eagle.hides_documents_of_hidden_projects = True
    assert get(eagle, query + deleted["_id"]).body == []


def test_a_periods_public_comments_come_in_pages_with_their_total_in_a_header(eagle):
    eagle.put_many("Comment", (record(number, period=id_of(number // 3)) for number in range(6)))
    eagle.put("Comment", record(6, period=id_of(0), read=["staff"]))

    replies = [comments(eagle, 0, f"pageSize=2&pageNum={page}") for page in range(3)]

    assert [reply.body for reply in replies] == [[record(0), record(1)], [record(2)], []]
    assert {reply.headers["x-total-count"] for reply in replies} == {"3"}
    assert comments(eagle, 9).headers["x-total-count"] == "0"


def test_an_anonymous_comment_has_no_author(eagle):
    eagle.put_many("Comment", (record(n, period=id_of(0), author="Pat", isAnonymous=n == 1) for n in (0, 1)))
    assert comments(eagle, 0, "pageNum=0&pageSize=9&fields=author").body == [record(0, author="Pat"), record(1)]


@pytest.mark.parametrize("query", ["", "period=207&count=true&pageNum=0&pageSize=9", f"period={id_of(0)}&count=true"])
def test_comments_need_a_period_a_count_and_a_page(eagle, query):
    assert get(eagle, query, "/api/public/comment").status == 400


def test_asking_for_one_comment_gets_no_answer(eagle):
    eagle.put("Comment", record(0, period=id_of(0)))
    with pytest.raises(Hangup):
        get(eagle, path=f"/api/public/comment/{id_of(0)}")


def test_a_fault_can_match_one_periods_comments():
    request = Request("eagle", "GET", "/api/public/comment", {"period": ["a"]}, {}, b"")
    assert [eagle_comments(period)(request) for period in (None, "a", "b")] == [True, True, False]


@pytest.mark.parametrize("hidden", ["Project", "ProjectNotification", "CommentPeriod"])
def test_a_later_eagle_hides_all_that_is_under_a_hidden_parent(eagle, hidden):
    eagle.put("ProjectNotification" if hidden == "ProjectNotification" else "Project", record(900))
    eagle.put_many("RecentActivity", [record(1, project=id_of(900)), record(2, project=None)])
    eagle.put("CommentPeriod", record(900, project=id_of(900)))
    eagle.put("Comment", record(3, period=id_of(900)))
    eagle.put(hidden, eagle.get(hidden, id_of(900)) | {"read": ["staff"]})
    assert len(comments(eagle, 900).body) == 1

    eagle.hides_documents_of_hidden_projects = True

    assert comments(eagle, 900).body == []
    assert numbers(eagle, "dataset=CommentPeriod") == []
    assert numbers(eagle, "dataset=RecentActivity") == ([1, 2] if hidden == "CommentPeriod" else [2])
