"""What a seed makes of a project's own fields."""

import json

from ops.jobs.seed import Seed
from tests.support import contents, run, writes
from tests.world import eagle_edits, eagle_only_project, project, track_file

COMPLETE = {"_id": "5cf00c0300000000000000aa", "name": "Complete"}


def seed(sandbox):
    job = run(Seed, sandbox, live=True, only="projects")
    assert job.result.status == "passed"


def assert_a_seed_writes_nothing(sandbox):
    before = len(writes(sandbox))
    seed(sandbox)
    assert len(writes(sandbox)) == before


def store_as_pushed(sandbox, project_id):
    """Give the row the block of a push, where the search has flat fields. Returns the block's key."""
    row = project(sandbox, project_id)
    flat = row["sources"]["eagle"] | {"proponent": row["proponentId"]}
    block = {field: value for field, value in flat.items() if field not in ("_id", "_schemaName", "read")}
    key = f"legislation_{flat['legislationYear']}"
    nested = {key: block, "currentLegislationYear": key, "legislationYearList": [flat["legislationYear"]]}
    sandbox.cosmos.put("projects", row | nested | {"sources": row["sources"] | {"eagle": flat | nested}})
    return key


def test_a_first_seed_gives_each_of_eagles_projects_an_assessment(empty):
    seed(empty)

    in_eagle = {record["_id"]: record for record in empty.eagle.rows("Project")}
    rows = empty.cosmos.rows("projects")
    assert {row["eagleId"] for row in rows if row["assessments"]} == in_eagle.keys()
    for row in rows:
        if record := in_eagle.get(row["eagleId"]):
            (assessment,) = row["assessments"]
            assert assessment["act"] == record["legislation"]
            assert assessment["decision"]["name"] == record["eacDecision"]["name"]
            assert row["phaseIds"] == record["phaseHistory"]
        else:
            assert (row["phaseIds"], row["activeWork"]) == ([], None)
    assert_a_seed_writes_nothing(empty)


def test_a_seed_fills_the_derived_fields_of_rows_that_lack_them(current):
    expected = contents(current, ignoring=["updatedAt"])
    for row in current.cosmos.rows("projects"):
        del row["assessments"], row["phaseIds"], row["activeWork"]
        current.cosmos.put("projects", row)

    seed(current)

    assert contents(current, ignoring=["updatedAt"]) == expected


def test_the_derived_fields_follow_a_change_of_phase(current):
    before = eagle_only_project(current)
    eagle_edits(current, "Project", before["eagleId"], currentPhaseName=COMPLETE)

    seed(current)

    row = project(current, before["id"])
    assert row["assessments"][0]["currentPhase"] == {"id": COMPLETE["_id"], "name": "Complete"}
    assert row["phaseIds"] == [COMPLETE["_id"], *before["phaseHistory"]]


def test_a_pushed_projects_block_is_written_only_when_eagle_changes_and_then_follows(current):
    key = store_as_pushed(current, "1")
    assert_a_seed_writes_nothing(current)
    eagle_edits(current, "Project", project(current, "1")["eagleId"], status="Closed", currentPhaseName=COMPLETE)

    seed(current)

    row = project(current, "1")
    for block in (row[key], row["sources"]["eagle"][key]):
        assert (block["status"], block["currentPhaseName"]) == ("Closed", COMPLETE)
    assert (row["projectState"], row["assessments"][0]["currentPhase"]["name"]) == ("Closed", "Complete")
    assert_a_seed_writes_nothing(current)


def test_a_track_export_saved_as_text_changes_no_row(current):
    path = track_file(current)
    records = json.loads(path.read_bytes())
    as_text = [{field: str(value) for field, value in record.items()} for record in records]
    path.write_text(json.dumps([record | {"is_active": record["is_active"].upper()} for record in as_text]))

    assert_a_seed_writes_nothing(current)
