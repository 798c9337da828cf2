"""Each gate fails alone, in a live run, and the database is untouched."""

import json
from pathlib import Path

import pytest

from ops.jobs.seed import Seed
from ops.model import document_planner
from ops.sandbox import Corpus
from ops.sandbox.faults import answer, cosmos_query, eagle_page, edit_reply
from ops.sandbox.http import Reply
from tests import world
from tests.support import failed_gates, report, run, table, writes


def assert_stopped_by(gate, sandbox, **parameters):
    dry, live = run(Seed, sandbox, **parameters), run(Seed, sandbox, live=True, **parameters)
    assert failed_gates(dry) == failed_gates(live) == [gate]
    assert dry.result.status == live.result.status == "failed"
    assert dry.result.next_command is None
    assert writes(sandbox) == []
    assert "Nothing was written" in report(live)
    return live


def twins_named(count):
    return [
        {"track_project_id": 1000 + n, "name": f"Twin {n // 2}" + " " * (n % 2), "epic_guid": ""}
        for n in range(2 * count)
    ]


def test_a_synthetic_track_id(empty):
    world.track_gains(empty, *({"track_project_id": id, "name": str(id)} for id in (7_999_999, 8_000_000)))

    seed = assert_stopped_by("synthetic_ids", empty)

    assert [row["Id"] for row in table(seed, "synthetic_ids")] == ["8000000"]


def test_more_than_twenty_repeated_names(empty):
    world.track_gains(empty, *twins_named(21))

    assert_stopped_by("duplicate_names", empty)


def test_twenty_repeated_names_pass(empty):
    world.track_gains(empty, *twins_named(20))

    assert run(Seed, empty).result.status == "passed"


def test_a_track_id_that_comes_twice(empty):
    world.track_gains(empty, {"track_project_id": 1, "name": "Again"})

    assert_stopped_by("duplicate_ids", empty)


def test_two_track_projects_that_name_one_eagle_project(current):
    world.track_gains(
        current, {"track_project_id": 77, "name": "Other", "epic_guid": world.project(current, "1")["eagleId"]}
    )

    assert_stopped_by("duplicate_ids", current)


def test_a_boundary_that_comes_twice(empty):
    path = Path(empty.variables["BOUNDARIES_DIR"]) / "municipalities.geojson"
    records = json.loads(path.read_bytes())
    path.write_text(json.dumps([*records, records[0]]))

    assert_stopped_by("duplicate_ids", empty)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"_id": "zz/z"}, "contains '/'"),
        ({"description": "x" * 2_100_000}, "bytes"),
        ({"displayName": {"a": 1}}, "text"),
    ],
    ids=["id", "size", "type"],
)
def test_a_row_that_cosmos_would_refuse_on_the_last_page(empty, values, cause):
    empty.eagle.put("Document", list(empty.eagle.rows("Document"))[-1] | values)

    assert cause in assert_stopped_by("storable", empty).result.message


def test_a_project_that_cosmos_would_refuse(empty):
    world.track_gains(empty, {"track_project_id": 77, "name": "Half a pair \ud83d"})

    assert_stopped_by("storable", empty)


@pytest.mark.parametrize(
    ("gate", "damage"),
    [("read_present", {"read": [], "isPublished": False}), ("published_matches_read", {"isPublished": False})],
)
def test_a_transform_that_breaks_the_acl(empty, monkeypatch, gate, damage):
    merge = document_planner.merge_document
    monkeypatch.setattr(document_planner, "merge_document", lambda *rows: merge(*rows) | damage)

    assert_stopped_by(gate, empty)


def test_a_transform_that_loses_the_partition_key(empty, monkeypatch):
    build = document_planner.build_document
    monkeypatch.setattr(document_planner, "build_document", lambda *arguments: build(*arguments) | {"projectId": ""})

    assert_stopped_by("partition_key_present", empty, only="documents")


@pytest.mark.large_corpus
def test_narrowing_a_project_without_the_stage_that_caps_its_documents(current):
    world.eagle_unpublishes_project(current, "5")

    seed = assert_stopped_by("public_under_non_public", current, only="projects")

    assert "Add the documents stage" in seed.result.message
    assert len(table(seed, "exposed")) == 13


def test_a_sealed_document_under_a_hidden_project_stops_nothing_as_the_public_cant_read_it(current):
    world.app_writes(
        current, "documents", world.extracted(current, "5")[0], read=["compliance", "public"], sealedAt="x"
    )
    current.search.run_indexers()
    world.eagle_unpublishes_project(current, "5")

    assert run(Seed, current, live=True).result.status == "passed"
    assert [row["id"] for row in world.documents(current, "5") if world.public_sees(current, row["id"])] == []


def test_without_the_documents_stage_an_exposure_that_this_run_doesnt_cause_passes(current):
    world.app_writes(current, "projects", "5", read=world.STAFF, levelHeldAt=world.EARLIER)

    assert run(Seed, current, only="projects").result.status == "passed"


def test_a_listing_that_disagrees_with_its_count(current):
    def lose_a_row(reply):
        body = json.loads(reply.body) if isinstance(reply.body, bytes) else reply.body
        return Reply(reply.status, body | {"Documents": body["Documents"][1:]}, reply.headers)

    def is_listing(request):
        return cosmos_query("documents")(request) and request.json["query"] == "SELECT * FROM c"

    current.faults.on(is_listing, edit_reply(lose_a_row), times=None)

    assert_stopped_by("listing_complete", current, reconcile=True)


def test_more_withdrawn_projects_than_the_ceiling(open_sandbox):
    sandbox = open_sandbox("current", Corpus(documents=60, projects=120))
    for record in list(sandbox.eagle.rows("Project"))[:51]:
        sandbox.eagle.delete("Project", record["_id"])

    assert_stopped_by("withdrawn_projects", sandbox)


@pytest.mark.parametrize(("dataset", "field"), [("Document", "internalURL"), ("Document", "project"), ("List", "name")])
def test_a_source_that_has_lost_a_field(current, dataset, field):
    for record in list(current.eagle.rows(dataset)):
        current.eagle.put(dataset, {name: value for name, value in record.items() if name != field})

    assert f"Eagle's {dataset} lacks" in assert_stopped_by("source_fields", current, max_surplus=120).result.message


def test_a_track_export_with_only_its_ids(current):
    records = json.loads(world.track_file(current).read_bytes())
    bare = [{name: record[name] for name in ("track_project_id", "epic_guid")} for record in records]
    world.track_file(current).write_text(json.dumps(bare))

    assert_stopped_by("source_fields", current)


@pytest.mark.large_corpus
def test_a_fetch_that_falls_short_of_its_total(empty):
    short = [{"searchResults": [], "meta": [{"searchResultsTotal": 120}]}]
    empty.faults.on(eagle_page("Document", 1), answer(200, short), times=None)

    assert_stopped_by("sources_whole", empty)
