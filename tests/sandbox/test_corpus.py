from collections import Counter
from itertools import islice, pairwise

import orjson
import pytest

from ops.model.registry import build_registry
from ops.sandbox import Corpus

SMALL = Corpus(documents=60, projects=10)
REAL_SIZE = Corpus(documents=606_610, projects=393)


def ids(records):
    return {record["_id"] for record in records}


def links(corpus):
    eagle, notifications = ids(corpus.eagle_projects()), ids(corpus.notifications())
    guids = [record["epic_guid"] for record in corpus.track_projects()]
    kinds = {"": "no guid"} | dict.fromkeys(eagle, "matched") | dict.fromkeys(notifications, "notification")
    return Counter(kinds.get(guid, "dangling") for guid in guids) + Counter({"eagle only": len(eagle - set(guids))})


def area(geometry):
    ring = geometry["coordinates"][0]
    return abs(sum(x1 * y2 - x2 * y1 for (x1, y1), (x2, y2) in pairwise(ring))) / 2


def test_the_seed_alone_decides_the_records():
    def records(seed):
        corpus = Corpus(60, 10, seed)
        return corpus.track_projects(), corpus.eagle_projects(), list(corpus.eagle_documents()), corpus.boundaries()

    assert records(1) == records(1)
    assert all(first != second for first, second in zip(records(1), records(2), strict=True))


def test_ten_projects_have_every_kind_of_link():
    assert links(SMALL) == {"matched": 6, "no guid": 1, "dangling": 1, "notification": 1, "eagle only": 1}


def test_the_real_number_of_projects_overlap_as_the_real_ones_do():
    assert links(REAL_SIZE) == {"matched": 348, "no guid": 28, "dangling": 4, "notification": 2, "eagle only": 11}


def test_project_names_do_not_repeat_and_some_have_diacritics():
    names = [record["name"] for record in Corpus(projects=1200).track_projects()]
    assert len(set(names)) == len(names)
    assert not all(record["name"].isascii() for record in SMALL.track_projects())


def test_all_but_one_of_the_odd_coordinates_can_be_repaired():
    track = SMALL.track_projects()
    assert sum("°" in record["longitude"] for record in track) == 1
    assert sum(not record["longitude"].startswith("-") for record in track) == 3
    registry = build_registry(track, [])
    assert sum("centroid" not in project for project in registry.projects) == 1


def test_a_small_corpus_has_a_cleared_date_and_the_whole_list():
    assert any(project["decisionDate"] < "1971" for project in SMALL.eagle_projects())
    assert len(ids(SMALL.list_items())) == 213


def test_sixty_documents_have_every_source_fact():
    documents = list(SMALL.eagle_documents())
    notifications = ids(SMALL.notifications())
    parents = ids(SMALL.eagle_projects()) | notifications
    assert len(ids(documents)) == 60
    assert all(d["s3Key"] is None and d["internalURL"] and "public" in d["read"] for d in documents)
    assert sum(d["isPublished"] for d in documents) == 40
    assert sum(d["contentExtracted"] for d in documents) == 59
    assert {type(d["internalSize"]) for d in documents} == {int, str}
    assert sum(d["project"] in notifications for d in documents) == 1
    assert sum(d["project"] not in parents for d in documents) == 1
    assert len({d["type"] for d in documents} - ids(SMALL.list_items())) == 1


def test_a_huge_corpus_streams_rows_of_real_size_with_a_fifth_in_one_project():
    documents = list(islice(REAL_SIZE.eagle_documents(), 1000))
    assert 1250 < len(orjson.dumps(documents)) / 1000 < 1450
    assert Counter(d["project"] for d in documents).most_common(1)[0][1] == pytest.approx(200, abs=3)


def test_both_kinds_of_district_tile_the_same_outline():
    files = REAL_SIZE.boundaries()
    assert [len(records) for records in files.values()] == [28, 160, 93]
    regional, _, electoral = (sum(area(r["geometry"]) for r in records) for records in files.values())
    assert regional == pytest.approx(electoral)


def test_one_project_is_enough():
    assert len(list(Corpus(documents=30, projects=1).eagle_documents())) == 30


@pytest.mark.parametrize("argument", [{"projects": 0}, {"documents": -1}, {"largest_project_share": 1.5}])
def test_an_impossible_corpus_is_refused(argument):
    with pytest.raises(ValueError, match=next(iter(argument)).removesuffix("s")):
        Corpus(**argument)


def test_the_real_size_has_the_real_number_of_each_dataset():
    engagement = REAL_SIZE.engagement()
    sizes = [len(list(each)) for each in (REAL_SIZE.notifications(), engagement.updates(), engagement.periods())]
    assert sizes == [17, 2500, 1200]
    assert max(Counter(comment["period"] for comment in engagement.comments()).values()) == 802


def test_a_small_corpus_has_every_kind_of_update():
    updates = list(SMALL.engagement().updates())
    assert {update.get("status") for update in updates} == {None, "draft", "published"}
    assert sum("read" not in update for update in updates) == 1
    assert sum(update["project"] is None for update in updates) == 1
    assert sum(update["project"] in ids(SMALL.notifications()) for update in updates) == 1
    assert sum(update.get("publishDate", "") > "2090" for update in updates) == 1
