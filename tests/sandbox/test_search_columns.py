"""What the indexers put in the projects and documents indexes, and where they stop."""

import pytest

from ops.sandbox.http import Request
from tests import world


def indexed(sandbox, index, id):
    sandbox.search.run_indexers()
    return next((row for row in sandbox.search.rows(index) if row["id"] == id), None)


def last_run(sandbox, index):
    path, headers = f"/indexers('{index}-indexer')/search.status", {"api-key": sandbox.variables["SEARCH_KEY"]}
    reply = sandbox.search.handle(Request("search", "GET", path, {"api-version": ["2024-07-01"]}, headers, b""))
    return reply.body["lastResult"]


@pytest.fixture
def id(current):
    return world.extracted(current)[0]


def test_a_projects_index_row_has_what_the_public_is_shown(current):
    work = {"trackWorkId": 7, "eaAct": "2018 Act", "workType": "Assessment", "currentPhase": "Readiness"}
    row = world.app_writes(current, "projects", "1", activeWork=work, vis={"sector": 2})

    found = indexed(current, "projects", "1")

    assert (found["type"], found["phaseIds"], found["vis"]) == (row["projectType"], row["phaseIds"], '{"sector":2}')
    assert [found[f"activeWork{part}"] for part in ("Id", "Act", "Type", "Phase")] == list(work.values())
    for name in ("currentPhaseName", "eacDecision"):
        assert (found[name], found[f"{name}Id"]) == (row[name]["name"], row[name]["_id"])
    assert [found[name][:19] for name in ("decisionDate", "dateUpdated")] == [
        row[name][:19] for name in ("decisionDate", "dateUpdated")
    ]


def test_a_documents_index_row_has_what_the_public_is_shown(current, id):
    names = ["displayName", "documentFileName", "description", "type", "projectId", "documentSource", "isFeatured"]
    names += ["typeId", "milestoneId", "projectPhaseId", "documentAuthorTypeId", "fileSize"]
    found, row = indexed(current, "documents", id), world.document(current, id)
    assert [found[name] for name in names] == [row[name] for name in names]


@pytest.mark.parametrize(
    ("stored", "served"),
    [
        ("2020-03-03T10:10:00.000Z", "2020-03-03T10:10:00Z"),
        ("2020-03-03T10:10:00.120Z", "2020-03-03T10:10:00.12Z"),
        ("2020-03-03T10:10:00.1234567-08:00", "2020-03-03T18:10:00.123Z"),
    ],
)
def test_a_date_comes_back_in_utc_without_trailing_zeros(current, id, stored, served):
    world.app_writes(current, "documents", id, datePosted=stored)
    assert indexed(current, "documents", id)["datePosted"] == served


def test_a_document_is_indexed_only_once_its_scan_is_clean(current, id):
    upload = world.document(current, id) | {"id": "upload"}
    current.cosmos.put("documents", upload | {"scanStatus": "pending"})
    assert indexed(current, "documents", "upload") is None
    current.cosmos.put("documents", upload | {"scanStatus": "clean"})
    assert indexed(current, "documents", "upload")


def test_the_index_follows_a_soft_delete_and_the_removal_of_its_flag(current, id):
    row = world.document(current, id)
    world.app_writes(current, "documents", id, isDeleted=True)
    assert indexed(current, "documents", id)["isDeleted"] is True
    current.cosmos.put("documents", row)
    assert indexed(current, "documents", id)["isDeleted"] is False


@pytest.mark.parametrize(
    ("values", "column", "served"),
    [({"description": 1.5}, "description", "1.5"), ({"fileSize": 2.0}, "fileSize", 2)],
)
def test_a_number_is_converted_where_nothing_is_lost(current, id, values, column, served):
    world.app_writes(current, "documents", id, **values)
    assert indexed(current, "documents", id)[column] == served


@pytest.mark.parametrize(
    ("index", "values"),
    [
        ("projects", {"centroid": [-125.1, 54.2]}),
        ("projects", {"decisionDate": "soon"}),
        ("projects", {"phaseIds": "one"}),
        ("documents", {"fileSize": "1500"}),
        ("documents", {"fileSize": 1.5}),
        ("documents", {"datePosted": "2020-03-03"}),
        ("documents", {"isFeatured": "true"}),
        ("documents", {"description": ["text"]}),
    ],
)
def test_a_value_that_does_not_fit_stops_the_indexer_and_later_rows_wait_until_it_is_mended(current, index, values):
    bad, later = [row for row in current.cosmos.rows(index) if row["isPublished"]][:2]
    current.cosmos.put(index, bad | values)
    current.cosmos.advance(10)
    current.cosmos.put(index, later | {"read": world.STAFF})

    for _ in range(2):
        assert "public" in indexed(current, index, later["id"])["read"]
        run = last_run(current, index)
        assert (run["status"], run["itemsFailed"], run["errors"][0]["key"]) == ("transientFailure", 1, bad["id"])

    current.cosmos.put(index, bad)
    assert indexed(current, index, later["id"])["read"] == world.STAFF
