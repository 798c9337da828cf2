import pytest

from ops.jobs.seed import Seed
from ops.sandbox import Corpus
from ops.sandbox.faults import answer, cosmos_write, eagle_page, lose_reply, throttle
from tests import world
from tests.support import applying, contents, failed_gates, report, run, table, writes


@pytest.mark.large_corpus
def test_a_dry_run_says_what_would_happen_and_writes_nothing(empty):
    seed = run(Seed, empty)

    assert seed.result.status == "passed"
    assert seed.result.counters["documents"]["created"] == 119
    assert seed.result.headline.startswith("Would create 10 projects, 119 documents and 12 boundaries.")
    assert seed.result.next_command == applying(seed)
    assert writes(empty) == []


@pytest.mark.large_corpus
def test_a_live_run_stores_what_it_counts_and_a_second_writes_nothing(empty):
    first = run(Seed, empty, live=True)
    stored = {name: len(rows) for name, rows in contents(empty).items()}
    empty.requests.clear()
    second = run(Seed, empty, live=True)

    assert first.result.status == second.result.status == "passed"
    for name, count in {"projects": 10, "documents": 119, "boundaries": 12}.items():
        assert (
            stored[name] == first.result.counters[name]["created"] == second.result.counters[name]["unchanged"] == count
        )
    assert writes(empty) == []


def test_a_document_takes_its_key_size_and_visibility_from_the_right_fields(empty):
    id = next(empty.eagle.rows("Document"))["_id"]
    world.eagle_edits(
        empty, "Document", id, internalURL="a/b.pdf", internalSize="12", isPublished=False, type="unknown"
    )

    run(Seed, empty, live=True)

    row = world.document(empty, id)
    assert (row["s3Key"], row["fileSize"], row["isPublished"], row["contentExtracted"]) == ("a/b.pdf", 12, True, False)
    assert row["type"] == row["typeId"] == "unknown"


def test_a_document_under_a_notification_is_filed_there_though_a_track_row_names_that_id(empty):
    run(Seed, empty, live=True)

    notifications = {record["_id"] for record in empty.eagle.rows("ProjectNotification")}
    (child,) = [row for row in world.documents(empty) if row["projectId"] in notifications]
    assert child["isPublished"]
    assert child["projectId"] in {row["eagleId"] for row in empty.cosmos.rows("projects")}


def test_a_document_without_a_parent_is_dropped_and_named(empty):
    seed = run(Seed, empty, live=True)

    (dropped,) = table(seed, "dropped")
    assert seed.result.counters["documents"]["dropped"] == 1
    assert world.copies(empty, dropped["Id"]) == []
    assert dropped["Name"] in report(seed)


def test_only_the_row_that_differs_is_written_and_its_fields_are_named(current):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, description="New words")

    seed = run(Seed, current, live=True)

    assert [(row["Id"], row["What differs"].split(":")[0]) for row in table(seed, "landed_updated")] == [
        (id, "description")
    ]
    assert [len(request.json) for request in writes(current)] == [1]


@pytest.mark.large_corpus
def test_only_builds_the_registry_but_writes_just_its_stages(empty):
    seed = run(Seed, empty, live=True, only="documents")

    assert list(seed.result.counters) == ["documents"]
    assert contents(empty)["projects"] == contents(empty)["boundaries"] == []
    assert len(world.documents(empty, "1")) == 24


def test_projects_go_first_whatever_order_the_stages_are_named_in(empty):
    run(Seed, empty, live=True, only=["documents", "projects"])

    containers = [request.path.split("/")[4] for request in writes(empty)]
    assert containers == sorted(containers, reverse=True)
    assert set(containers) == {"projects", "documents"}


def test_limit_documents_shortens_the_fetch(empty):
    seed = run(Seed, empty, live=True, limit_documents=5)

    assert seed.result.counters["documents"]["fetched"] == len(world.documents(empty)) == 5
    assert len(list(filter(eagle_page("Document"), empty.requests))) == 1


@pytest.mark.large_corpus
def test_without_cosmos_a_dry_run_checks_the_sources_and_says_that_it_compared_nothing(empty):
    seed = run(Seed, empty, {"COSMOS_ENDPOINT": None})

    assert seed.result.status == "passed"
    assert "Compared nothing" in seed.result.headline
    assert seed.result.counters["documents"]["fetched"] == 120
    assert seed.result.counters["documents"]["created"] is None


def test_without_cosmos_a_live_run_is_refused(empty):
    seed = run(Seed, empty, {"COSMOS_ENDPOINT": None}, live=True, only="projects")

    assert (seed.result.status, empty.requests) == ("refused", [])


def test_tracks_api_gives_the_same_projects_as_its_file(current):
    seed = run(Seed, current, current.track_variables | {"TRACK_PROJECTS_FILE": None}, only="projects")

    assert seed.result.counters["projects"]["fetched"] == 10
    lines = [line for row in table(seed, "planned_updated") for line in row["What differs"].splitlines()]
    assert all(line.startswith("sources.") for line in lines)


def test_when_tracks_api_fails_the_file_is_no_fallback_and_the_secret_stays_secret(empty):
    seed = run(Seed, empty, empty.track_variables | {"TRACK_CLIENT_SECRET": "not-the-secret"}, live=True)

    assert seed.result.status == "failed"
    assert "Track's access token" in seed.result.message
    assert "not-the-secret" not in report(seed) + (seed.run.folder.path / "run.log").read_text()


@pytest.mark.large_corpus
def test_throttled_writes_are_retried_until_all_have_landed(empty):
    empty.faults.on(cosmos_write("documents"), throttle(1), times=7)

    seed = run(Seed, empty, live=True)

    assert seed.result.counters["documents"]["created"] == len(world.documents(empty)) == 119


@pytest.mark.large_corpus
def test_a_write_whose_reply_was_lost_counts_once(empty):
    empty.faults.on(cosmos_write("documents"), lose_reply())

    seed = run(Seed, empty, live=True)

    assert seed.result.status == "passed"
    assert seed.result.counters["documents"]["created"] == len(world.documents(empty)) == 119


def test_counts_are_what_landed_and_a_shortfall_fails_the_run(empty):
    empty.faults.on(cosmos_write("boundaries", containing="Municipality"), throttle(1), times=None)

    seed = run(Seed, empty, live=True)

    assert failed_gates(seed) == ["writes_landed"]
    assert 0 < seed.result.counters["boundaries"]["created"] == len(contents(empty)["boundaries"]) < 12
    assert seed.result.next_command == "demi-ops seed --live --env dev"


def test_a_database_that_takes_no_writes_ends_the_run_early(empty):
    empty.faults.on(cosmos_write(), answer(403, {"message": "no"}), times=None)

    seed = run(Seed, empty, live=True)

    assert seed.result.status == "failed"
    assert "Cosmos DB Built-in Data Contributor" in seed.result.message
    assert len(writes(empty)) == 3


def test_a_write_that_was_accepted_but_isnt_stored_fails_the_confirmation(current):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, description="New words")
    current.faults.on(cosmos_write("documents"), answer(200, [{"statusCode": 200, "eTag": "x"}]))

    seed = run(Seed, current, live=True)

    assert failed_gates(seed) == ["writes_confirmed"]
    assert [row["Id"] for row in table(seed, "unconfirmed")] == [id]


@pytest.mark.large_corpus
def test_source_facts_are_measured_on_this_run(empty):
    records = list(empty.eagle.rows("Document"))
    world.eagle_edits(empty, "Document", records[0]["_id"], s3Key="set")

    facts = run(Seed, empty).result.details["facts"]

    assert facts["s3KeyNull"] == 119
    assert facts["publicAndFlagged"] == sum(record.get("isPublished") is True for record in records)
    assert facts["sizeAsString"] == sum(isinstance(record.get("internalSize"), str) for record in records) > 0
    assert facts["contentExtracted"] == sum(record["contentExtracted"] for record in records)
    assert (facts["pageCap"], facts["listItems"], facts["coordinatesRepaired"]) == (100, 213, 2)
    assert facts["unresolvedRefs"] > 0
    assert facts["overlap"] == {"matched": 6, "without_guid": 1, "dangling": 2, "eagle_only": 1, "native": 0}


@pytest.mark.large_corpus
def test_a_large_move_since_the_previous_run_on_this_target_is_pointed_out(current, empty):
    run(Seed, current)
    for record in list(current.eagle.rows("Document"))[:30]:
        current.eagle.delete("Document", record["_id"])

    elsewhere, again = run(Seed, empty), run(Seed, current)

    assert "previous" not in elsewhere.result.details
    assert "Documents in Eagle, 120 → 90" in again.result.warnings[0]
    assert "120 ▲ LARGE MOVE" in report(again)


@pytest.mark.parametrize(
    "values",
    [{"read": ["staff"]}, {"isPublished": False}, {"isDeleted": True}, {"isFeatured": None}],
    ids=str,
)
def test_a_stored_document_that_differs_in_one_way_is_planned(current, values):
    last = max(row["id"] for row in world.documents(current, "1"))
    world.app_writes(current, "documents", last, **values)

    assert [row["Id"] for row in table(run(Seed, current), "planned_updated")] == [last]


@pytest.mark.parametrize("is_first_live", [True, False])
def test_a_second_dry_run_still_points_out_a_large_move(current, is_first_live):
    run(Seed, current, live=is_first_live)
    for record in list(current.eagle.rows("Document"))[:96]:
        world.eagle_edits(current, "Document", record["_id"], internalURL=None)

    run(Seed, current)

    assert "No file key in internalURL either" in run(Seed, current).result.warnings[0]


def test_every_project_is_fetched_from_an_eagle_that_cant_sort_them(open_sandbox):
    sandbox = open_sandbox("empty", Corpus(documents=10, projects=150))
    sandbox.eagle.sorts_projects = False

    seed = run(Seed, sandbox, only="projects")

    assert seed.result.details["facts"]["eagleProjects"] == len(list(sandbox.eagle.rows("Project"))) > 100
