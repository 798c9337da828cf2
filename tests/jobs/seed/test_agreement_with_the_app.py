"""A seed and the app make the same row of a project, so that neither undoes the other's work."""

import pytest

from ops.jobs.seed import Seed
from tests.app import acl
from tests.app.demi import App
from tests.app.projects import project_from
from tests.app.sources import Track
from tests.app.values import only, without
from tests.support import run, writes
from tests.world import eagle_edits

ROOT = ("_id", "_schemaName", "read", "pins")
CLEARED = "1969-12-31T08:00:00.000Z"
JANUARY, FEBRUARY, MARCH = (f"2021-0{month}-01T08:00:00.000Z" for month in (1, 2, 3))
COMPLETE = {"_id": "c" * 24, "name": "Complete"}
ISSUED = {"_id": "d" * 24, "name": "Certificate Issued"}
EARLIER_BLOCK = {
    "name": "As first proposed",
    "currentPhaseName": "a" * 24,
    "phaseHistory": ["b" * 24],
    "eacDecision": ISSUED,
    "decisionDate": "1999-05-04",
    "review45Start": CLEARED,
    "reviewExtensions": [],
}
PHASES = [
    {"name": "Effects Assessment & Recommendation", "startDate": MARCH, "endDate": None},
    {"name": "Early Engagement", "startDate": JANUARY, "endDate": FEBRUARY, "isCompleted": True},
    {"name": "Dispute resolution", "startDate": FEBRUARY, "endDate": MARCH},
]
ASSESSMENT = {"trackWorkId": 7, "workTypeId": 6, "workType": "Assessment", "isActive": True, "phases": PHASES}
AMENDMENT = ASSESSMENT | {"trackWorkId": 8, "workTypeId": 7, "workType": "Amendment", "eaAct": "2002 Act"}
DATED = {"legislationYear": 2018, "startDate": JANUARY, "endDate": MARCH}
DATED_PHASE = DATED | {"name": "Early Engagement", "stage": "Early Engagement", "stageRank": 0}
# What the app's other writers keep on a row, for one project after another.
OTHER_WRITERS = [
    {"works": [ASSESSMENT, AMENDMENT], "legislationTransitions": [{"fromYear": 1996, "date": JANUARY}]},
    {"works": [AMENDMENT], "phases": PHASES},
    {
        "works": [ASSESSMENT | {"isActive": False}],
        "documentPhases": [
            DATED_PHASE | {"phaseIds": ["e" * 24], "documentCount": 3},
            DATED | {"commentPeriodId": "period", "label": "Draft application"},
        ],
    },
    {"demiOwnedAt": JANUARY},
    {},
]


def seed(sandbox):
    assert run(Seed, sandbox, live=True, only="projects").result.status == "passed"


def projects(sandbox):
    return {
        row["id"]: without(row, "_etag", "_ts", "_rid", "_self", "_attachments")
        for row in sandbox.cosmos.rows("projects")
    }


def assert_the_app_would_change_nothing(sandbox):
    rows = projects(sandbox)
    assert {id: project_from(row, {}) for id, row in rows.items()} == rows


def as_pushed(record):
    """A push nests what the search serves flat, with the blocks of earlier Acts."""
    year = record["legislationYear"]
    blocks = {"legislation_1996": EARLIER_BLOCK, f"legislation_{year}": without(record, *ROOT)}
    years = {"currentLegislationYear": f"legislation_{year}", "legislationYearList": sorted({1996, year})}
    return only(record, ROOT) | blocks | years


@pytest.fixture
def pushed(current):
    """Every project has been pushed, and has works, phases, a certificate or dials."""
    app = App(current)
    track = Track(current)
    track.replace([record | {"ea_certificate": "M21-01", "eac_signed": "2021-04-01"} for record in track.records()])
    app.sync_track(track.records())
    for number, record in enumerate(list(current.eagle.rows("Project"))):
        app.edit("projects", app.project(record["_id"]), **OTHER_WRITERS[number % len(OTHER_WRITERS)])
        app.push_project(as_pushed(record))
        if number % 3 == 1:
            app.turn_dials(app.project(record["_id"]), eacDecision=acl.STAFF, phaseHistory=acl.IDIR)
    return current


def test_the_apps_rebuild_changes_no_project_that_a_seed_wrote(empty):
    quirks = {"dateUpdated": None, "dateAdded": "Tue Mar 03 2020 10:15:00 GMT-0800 (PST)", "pins": []}
    eagle_edits(empty, "Project", next(iter(empty.eagle.rows("Project")))["_id"], **quirks)

    seed(empty)

    assert any(row["assessments"] for row in projects(empty).values())
    assert_the_app_would_change_nothing(empty)


def test_a_seed_writes_nothing_over_the_projects_that_the_app_wrote(pushed):
    before = projects(pushed)

    seed(pushed)

    assert projects(pushed) == before
    assert not writes(pushed)


@pytest.mark.parametrize(
    "change",
    [
        {"currentPhaseName": COMPLETE, "eacDecision": ISSUED, "decisionDate": MARCH, "status": "Closed"},
        {"decisionDate": CLEARED, "sector": " Pipelines ", "region": "", "eacDecision": None, "currentPhaseName": None},
    ],
    ids=["a decision", "emptied fields"],
)
def test_a_seed_makes_of_a_change_in_eagle_what_its_push_would_have_made(pushed, change):
    app = App(pushed)
    expected = {}
    for record in list(pushed.eagle.rows("Project")):
        pushed.eagle.put("Project", record | change)
        row = projects(pushed)[app.project(record["_id"])["id"]]
        expected[row["id"]] = without(project_from(row, {"eagle": as_pushed(record | change)}), "updatedAt")

    seed(pushed)

    assert {id: without(row, "updatedAt") for id, row in only(projects(pushed), expected).items()} == expected
    assert_the_app_would_change_nothing(pushed)
