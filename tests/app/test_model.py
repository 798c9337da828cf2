"""The model does what the app is known to do."""

import pytest

from tests import world
from tests.app import acl
from tests.app.demi import App, text_of
from tests.app.projects import project_from
from tests.app.sources import PUBLISHED, UNPUBLISHED, Eagle, Push, Track


@pytest.fixture
def app(current):
    return App(current)


@pytest.fixture
def eagle(current, app):
    return Eagle(current, app)


@pytest.fixture
def id(current):
    return world.extracted(current)[0]


@pytest.mark.parametrize(
    ("own", "parent", "capped"),
    [
        (PUBLISHED, PUBLISHED, ["staff", "idir", "public"]),
        (PUBLISHED, UNPUBLISHED, ["staff"]),
        (PUBLISHED, ["project-team"], ["sysadmin"]),
        (PUBLISHED, None, ["team"]),
        (PUBLISHED, ["compliance"], ["compliance"]),
        (["project-team", "sysadmin"], PUBLISHED, ["project-team", "sysadmin"]),
        (["project-team", "sysadmin"], ["staff"], ["sysadmin"]),
        (None, PUBLISHED, ["team"]),
    ],
)
def test_a_cap_lowers_the_level_and_is_no_intersection(own, parent, capped):
    assert acl.cap(own, parent) == capped


@pytest.mark.parametrize("push", [Push.STAMPED, Push.UNSTAMPED])
def test_a_push_rebuilds_the_row_and_drops_what_the_app_does_not_know(current, app, eagle, id, push):
    world.app_writes(current, "documents", id, unknown=1, pdfTitle="Kept")
    eagle.edit("Document", id, push, displayName="New")
    row = app.document(id)
    assert (row["displayName"], row["pdfTitle"], row["contentExtracted"]) == ("New", "Kept", True)
    assert ("unknown" in row, "eaglePushedAt" in row) == (False, push is Push.STAMPED)


def test_a_push_neither_lifts_a_hold_nor_touches_a_seal(current, app, eagle):
    held, sealed = world.extracted(current)[:2]
    app.take_down_document(app.document(held))
    app.seal_document(app.document(sealed))
    before = app.document(sealed)
    for each in (held, sealed):
        eagle.edit("Document", each, Push.STAMPED, displayName="New")
    assert (app.document(held)["read"], app.document(sealed)) == (["staff"], before)


def test_the_cascade_narrows_and_widens_all_but_chunks_and_deleted_documents(current, app, eagle):
    kept, deleted = world.extracted(current)[:2]
    current.cosmos.put("commentPeriods", {"id": "period", "projectId": "1", "read": PUBLISHED})
    current.cosmos.put("comments", {"id": "comment", "periodId": "period", "read": PUBLISHED})
    eagle.delete_document(deleted, Push.STAMPED)
    eagle_id = world.project(current, "1")["eagleId"]

    eagle.edit("Project", eagle_id, Push.STAMPED, read=UNPUBLISHED)
    narrowed = [app.document(kept), world.index_rows(current, kept)[-1], *app.find("comments")]
    assert [row["read"] for row in narrowed] == [["staff"]] * 3
    assert "public" in world.chunks(current, kept)[0]["read"]

    eagle.edit("Project", eagle_id, Push.STAMPED, read=PUBLISHED)
    assert (app.document(kept)["isPublished"], app.document(deleted)["isPublished"]) == (True, False)


def test_a_pushed_move_leaves_one_copy_with_restamped_chunks(current, eagle, id):
    eagle.edit("Document", id, Push.STAMPED, project=world.project(current, "2")["eagleId"])
    assert {row["projectId"] for row in world.copies(current, id) + world.chunks(current, id)} == {"2"}


def test_an_extraction_replaces_the_text_with_that_of_the_current_file(current, app, eagle, id):
    eagle.edit("Document", id, Push.STAMPED, internalURL="redacted.pdf")
    app.extract(app.document(id))
    assert [chunk["content"] for chunk in world.chunks(current, id)] == [text_of("redacted.pdf", n) for n in (1, 2)]


def test_the_track_sync_gives_a_new_row_its_twins_hold_and_starts_any_other_at_team(current, app):
    app.take_down_project(world.eagle_only_project(current))
    world.track_gains_the_eagle_only_project(current, 900)
    world.track_gains(current, {"track_project_id": 901, "name": "New", "epic_guid": ""})
    app.sync_track(Track(current).records())
    assert [world.project(current, id)["read"] for id in ("900", "901")] == [["staff"], ["team"]]
    assert world.project(current, "900")["levelHeldAt"]


def test_a_projects_rebuild_takes_the_current_block_over_the_flat_fields():
    earlier = {"phaseHistory": ["scoping"], "review45Start": "1969-12-31T08:00:00.000Z", "reviewExtensions": []}
    block = {"name": "Alder", "status": "Closed", "sector": "Mines ", "currentPhaseName": "complete"}
    record = {"status": "Open", "region": "Skeena", "pins": [], "currentLegislationYear": "legislation_2002"}

    row = project_from({}, {"eagle": record | {"legislation_1996": earlier, "legislation_2002": block}})

    assert (row["projectState"], row["sector"], row["region"], row["pins"]) == ("Closed", "Mines", None, [])
    assert row["legislation_1996"] == {"phaseHistory": ["scoping"], "review45Start": None}
    assert row["phaseIds"] == ["complete", "scoping"]
