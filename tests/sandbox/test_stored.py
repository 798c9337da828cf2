from collections import Counter
from itertools import islice

import pytest

from ops.sandbox import Corpus, Sandbox
from ops.sandbox.seeded import LIST_ID_FIELDS, Seeded
from tests import support
from tests.app.demi import App
from tests.app.mirror_rows import CONTAINERS

SMALL = Corpus(documents=60, projects=10)


def contents(folder, stored):
    with Sandbox(folder, SMALL, stored) as sandbox:
        rows = {name: list(sandbox.cosmos.rows(name)) for name in ("projects", "documents", "chunks", "boundaries")}
        return rows | {
            "index": list(sandbox.search.rows("chunks")),
            "eagle": {record["_id"]: record for record in sandbox.eagle.rows("Document")},
        }


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    return contents(tmp_path_factory.mktemp("aged"), "aged")


def test_an_empty_sandbox_has_sources_and_no_rows(tmp_path):
    empty = contents(tmp_path, "empty")
    assert {name: len(rows) for name, rows in empty.items() if rows} == {"eagle": 60}


def test_a_current_sandbox_is_whole_stamped_and_indexed(tmp_path):
    current = contents(tmp_path, "current")
    documents = {row["id"]: row for row in current["documents"]}
    assert (len(current["projects"]), len(documents)) == (10, 59)
    assert len(current["index"]) == len(current["chunks"]) > 60
    assert {row["documentId"] for row in current["chunks"]} == {
        i for i, d in documents.items() if d["contentExtracted"]
    }
    for row in current["chunks"] + current["index"]:
        assert row["parentFieldsVersion"] == 1
        assert all(row.get(field) == documents[row["documentId"]][field] for field in ("projectId", *LIST_ID_FIELDS))


@pytest.mark.parametrize("mean", [0, 0.5, 6])
def test_chunks_come_to_the_mean_that_was_asked_for(mean):
    documents = Seeded(Corpus(documents=800, chunks_per_document=mean)).documents()
    assert sum(len(document.chunks) for document in documents) == pytest.approx(800 * mean, rel=0.12)


def test_aged_documents_lag_behind_eagle(aged):
    stored = [row for row in aged["documents"] if row["sourceSystem"] == "eagle"]
    assert len(stored) == 50
    assert sum(row["type"] is not None and row["typeId"] is None for row in stored) == 6
    assert sum(row["displayName"] != aged["eagle"][row["id"]]["displayName"] for row in stored) == 2


def test_aged_documents_show_other_writers_work(aged):
    marks = Counter(name for row in aged["documents"] for name, value in row.items() if value)
    assert (marks["sealedAt"], marks["levelHeldAt"], marks["parentFieldsPending"]) == (1, 1, 2)
    uploads = [row for row in aged["documents"] if row["sourceSystem"] == "demi"]
    assert {row.get("projectId", "absent") for row in uploads} == {None, "", "absent"}


def test_aged_chunks_are_stale_for_every_cause(aged):
    documents = {row["id"]: row for row in aged["documents"]}
    versions = Counter(row.get("parentFieldsVersion") for row in aged["chunks"])
    assert set(versions) == {None, 0, 1}
    assert versions[None] > 0.8 * versions.total()
    stamped = [row for row in aged["chunks"] if row.get("parentFieldsVersion") == 1]
    assert all(row["milestoneId"] != documents[row["documentId"]]["milestoneId"] for row in stamped)
    assert all(row["documentId"] in documents for row in aged["chunks"])


def test_the_aged_index_predates_the_parent_fields_and_has_orphans(aged):
    chunk_ids = {row["id"] for row in aged["chunks"]}
    orphans = [row for row in aged["index"] if row["chunkId"] not in chunk_ids]
    assert len(aged["index"]) == len(chunk_ids) + len(orphans)
    assert not any("parentFieldsVersion" in row for row in aged["index"])
    with_documents = {row.get("projectId") for row in aged["documents"]}
    assert {row["projectId"] in with_documents for row in orphans} == {True, False}


@pytest.mark.parametrize("stored", ["current", "aged"])
def test_a_demi_in_service_shows_the_public_just_what_eagle_serves_of_the_apps_datasets(open_sandbox, stored):
    sandbox = open_sandbox(stored)
    served = {(name, record["_id"]) for each, name in CONTAINERS.items() for record in sandbox.eagle.served(each)}
    shown = {(sight.container, sight.id) for sight in App(sandbox).public_view()}
    assert {pair for pair in shown if pair[0] in CONTAINERS.values()} == served
    assert {name for name, _ in served} == set(CONTAINERS.values())


@pytest.mark.parametrize("corpus", [SMALL, Corpus(documents=5, projects=1), Corpus(documents=5)])
def test_the_apps_rows_are_what_the_model_makes_of_a_push_of_each_record(open_sandbox, corpus):
    sandbox = open_sandbox("current", corpus)
    before, mirrors = support.contents(sandbox), App(sandbox).mirrors

    for dataset in CONTAINERS:
        for record in islice(sandbox.eagle.rows(dataset), 20):
            mirrors.push(dataset, record, stamped=False)

    assert support.contents(sandbox) == before


def test_an_empty_demi_has_none_of_the_apps_rows(empty):
    assert all(map(empty.eagle.served, CONTAINERS))
    assert not any(empty.cosmos.dump().values())
