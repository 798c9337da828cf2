"""The model does what the app is known to do."""

import pytest

from tests import world
from tests.app import acl
from tests.app.demi import App, Refused
from tests.app.projects import project_from
from tests.app.public import ROW, SEARCH, TEXT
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
    narrowed = [app.document(kept), world.index_rows(current, kept)[-1], *app.find("comments", id="comment")]
    assert [row["read"] for row in narrowed] == [["staff"]] * 3
    assert "public" in world.chunks(current, kept)[0]["read"]

    eagle.edit("Project", eagle_id, Push.STAMPED, read=PUBLISHED)
    assert (app.document(kept)["isPublished"], app.document(deleted)["isPublished"]) == (True, False)


def test_a_push_moves_a_document_to_its_projects_new_track_row(current, app, eagle):
    id = world.extracted(current, world.track_gains_the_eagle_only_project(current, 900))[0]
    app.sync_track(Track(current).records())

    eagle.edit("Document", id, Push.STAMPED, displayName="New")

    assert {row["projectId"] for row in world.copies(current, id) + world.chunks(current, id)} == {"900"}


@pytest.mark.parametrize(
    ("values", "routes"),
    [
        ({}, {ROW, SEARCH, TEXT}),
        ({"scanStatus": "clean"}, {ROW, SEARCH, TEXT}),
        ({"read": ["staff"]}, {SEARCH}),
        ({"read": ["public", "compliance"]}, {SEARCH}),
        ({"scanStatus": "pending"}, {SEARCH}),
        ({"isDeleted": True}, {SEARCH, TEXT}),
        ({"documentSource": "UPDATE"}, {ROW, SEARCH}),
    ],
)
def test_only_a_search_of_the_documents_index_doesnt_read_the_row(current, id, values, routes):
    world.app_writes(current, "documents", id, **values)
    assert world.public_sees(current, id) == routes


def test_no_route_to_a_document_checks_its_project(current, id):
    world.app_writes(current, "projects", "1", read=world.STAFF)
    assert world.public_sees(current, id) == {ROW, SEARCH, TEXT}


def test_a_stale_project_id_on_its_chunks_hides_a_documents_text(current, id):
    current.cosmos.put("documents", world.document(current, id) | {"projectId": "2"})
    current.cosmos.delete("documents", id, "1")
    assert world.public_sees(current, id) == {ROW, SEARCH}


def test_a_takedown_overwrites_the_own_acl_and_patches_the_chunks(current, app, id):
    app.extract(app.document(id))

    app.take_down_document(app.document(id), acl.TEAM)

    assert app.document(id)["ownRead"] == ["team"]
    assert all(chunk["read"] == ["team"] and chunk["itemHash"] is None for chunk in world.chunks(current, id))


def test_only_a_narrowing_sets_a_hold(current, app, id):
    world.staff_take_down(current, "1")

    app.take_down_document(app.document(id))

    assert app.document(id)["ownRead"] == ["staff"]
    assert not app.document(id).get("levelHeldAt")


def test_a_release_lifts_a_hold_unless_the_project_is_hidden(current, app, id):
    app.take_down_document(app.document(id))
    world.staff_take_down(current, "1")
    with pytest.raises(Refused):
        app.release_document(app.document(id))

    world.staff_release(current, "1")
    assert ROW not in world.public_sees(current, id)
    app.release_document(app.document(id))

    assert world.public_sees(current, id) == {ROW, SEARCH, TEXT}
    assert app.document(id)["levelHeldAt"] is None


def test_a_projects_takedown_leaves_its_twin_to_the_next_push(current, app, eagle):
    twin = world.track_gains_the_eagle_only_project(current, 900)
    app.sync_track(Track(current).records())

    app.take_down_project(world.project(current, "900"))
    assert ROW in world.public_sees(current, twin)

    eagle.edit("Project", world.project(current, twin)["eagleId"], Push.STAMPED)
    assert not world.public_sees(current, twin)


def test_the_cascade_rebuilds_a_child_from_the_acl_of_the_system_that_owns_it(current, app):
    period = {"projectId": "1", "read": world.STAFF, "sources": {"eagle": {"read": PUBLISHED}}}
    current.cosmos.put("commentPeriods", period | {"id": "eagles"})
    app.unpublish_child("commentPeriods", period | {"id": "taken-over"})

    app.cascade(world.project(current, "1"))

    assert world.public_sees(current, "eagles") == {ROW}
    assert world.public_sees(current, "taken-over") == set()


def test_hiding_a_notification_cascades_nothing(current, eagle):
    notification = world.notification_with_a_document(current)
    eagle.edit("ProjectNotification", notification, Push.STAMPED, read=UNPUBLISHED)
    assert ROW in world.public_sees(current, world.documents(current, notification)[0]["id"])


def test_an_ingest_skips_a_chunk_whose_hash_matches_and_counts_the_chunks(current, app, id):
    app.extract(app.document(id), chunks_per_page=2)
    first, second, *_ = world.chunks(current, id)
    current.cosmos.put("chunks", first | {"read": world.STAFF})
    current.cosmos.put("chunks", second | {"read": world.STAFF, "itemHash": None})

    app.extract(app.document(id), chunks_per_page=2)

    assert ["public" in chunk["read"] for chunk in world.chunks(current, id)] == [False, True, True, True]
    assert app.document(id)["contentPageCount"] == 4


def test_a_reset_flag_doesnt_get_a_document_extracted_again(current, app, id):
    app.extract(app.document(id))
    for chunk in world.chunks(current, id):
        current.cosmos.delete("chunks", chunk["id"], id)
    world.app_writes(current, "documents", id, contentExtracted=False)

    app.run_extraction_host()

    assert world.chunks(current, id) == []


def test_a_draft_that_is_extracted_and_then_published_keeps_hidden_chunks(current, app, eagle, id):
    eagle.edit("Document", id, Push.STAMPED, read=UNPUBLISHED)
    app.extract(app.document(id))
    eagle.edit("Document", id, Push.STAMPED, read=PUBLISHED)

    assert [chunk["read"] for chunk in world.chunks(current, id)] == [["staff"]] * 2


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
