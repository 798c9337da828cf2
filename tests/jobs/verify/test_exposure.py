"""`exposed` means that the public can read what Eagle or staff have hidden. Nothing unjudged is clean."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from ops.jobs.explain import Explain
from ops.jobs.verify import Verify
from tests import world
from tests.app import acl
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.app.values import without
from tests.jobs.verify.helpers import GHOST, follow, found, obey, plant_index_row, severities, take_down_the_row_only
from tests.support import report, run, table

NEW, NUMERIC = "a" * 24, "580000001234567890123456"


def index_row(sandbox, index, id):
    return next(row for row in sandbox.search.rows(index) if row["id"] == id)


def later(hours):
    return time_machine.travel(datetime.now(UTC) + timedelta(hours=hours))


# What exposes nothing


def test_an_unpublish_whose_push_arrives_is_no_finding(current, ids):
    world.eagle(current).edit("Document", ids[0], Push.STAMPED, read=UNPUBLISHED)
    current.search.run_indexers()

    assert run(Verify, current).result.drift == 0


def test_text_that_search_withholds_is_stale(current, ids):
    current.eagle.delete("Document", ids[0])
    world.app_deletes(current, ids[0], "1")
    current.search.delete("documents", ids[0])
    take_down_the_row_only(current, ids[1])
    current.search.run_indexers()

    job = run(Verify, current)

    assert severities(job) == {(ids[0], "text_index_only"): "stale", (ids[1], "text_too_wide"): "stale"}
    assert job.result.alert_counts["exposed"] == 0


def test_explain_gives_one_answer_about_a_hidden_document_with_public_chunks(current, ids):
    take_down_the_row_only(current, ids[0])
    current.search.run_indexers()

    job = run(Explain, current, id=ids[0])

    assert "Found in search by: staff, and its text by: staff" in job.result.headline
    assert job.result.open_findings == {"stale": 1}


def test_a_row_that_is_too_visible_only_to_staff_is_stale(current, ids):
    world.app_writes(current, "projects", "1", read=["team"], levelHeldAt=world.EARLIER)
    current.cosmos.put_many("documents", [row | acl.visibility(world.STAFF) for row in world.documents(current, "1")])
    current.search.run_indexers()

    assert severities(run(Verify, current))[ids[0], "wider_than_parent"] == "stale"


def test_the_index_row_of_a_lost_document_that_eagle_publishes_is_stale(current, ids):
    current.cosmos.delete("documents", ids[0], "1")

    assert "exposed" not in severities(run(Verify, current)).values()


def test_a_document_that_awaits_its_virus_scan_isnt_missing_from_search(current, ids):
    current.search.delete("documents", ids[0])
    world.app_writes(current, "documents", ids[0], scanStatus="pending")

    with later(hours=2):
        current.search.run_indexers()
        assert found(run(Verify, current, max_ru_per_second=0)) == []


# What does


def test_a_document_that_the_next_cascade_would_publish_is_exposed(current, ids):
    world.eagle_edits(current, "Document", ids[0], read=UNPUBLISHED)
    world.app_writes(current, "documents", ids[0], read=world.STAFF)
    current.search.run_indexers()

    assert severities(run(Verify, current)) == {(ids[0], "gone_from_eagle"): "exposed"}


def test_verify_and_explain_offer_a_takedown_of_an_exposed_row_and_of_no_other(current, ids, capsys):
    world.eagle_edits(current, "Document", ids[0], read=UNPUBLISHED)
    world.eagle_edits(current, "Document", ids[1], displayName="Renamed")
    takedown = f"demi-ops takedown --ids {ids[0]} --reason WHY --live"

    for job in (run(Verify, current), run(Explain, current, id=ids[0])):
        assert takedown in report(job)
    assert capsys.readouterr().out.count(takedown) == 2
    assert run(Explain, current, id=ids[1]).outcome.takedown is None


def test_a_live_verify_stays_red_over_an_exposed_row_that_is_struck(current):
    for id in (GHOST, NEW):
        plant_index_row(current, id)
    dry = run(Verify, current, skip_eagle=True)

    live = run(Verify, current, live=True, plan=dry.run.folder.path, exclude=NEW)

    assert live.result.open_findings == {"exposed": 1}
    mends = {row["Id"]: row["Mend"] for row in table(live, "findings")}
    assert mends == {GHOST: "This plan", NEW: "Not planned: --exclude names it"}
    assert [bool(world.public_sees(current, id)) for id in (GHOST, NEW)] == [False, True]


# The columns that the public is served


@pytest.mark.parametrize(
    ("index", "wrong"),
    [
        ("documents", {"displayName": "Complaint of a neighbour"}),
        ("documents", {"projectId": "2"}),
        ("documents", {"datePosted": "1999-01-01T00:00:00Z", "fileSize": 1}),
        ("projects", {"description": "Words that were removed"}),
        ("projects", {"centroid": {"type": "Point", "coordinates": [-120.0, 50.0]}, "phaseIds": ["other"]}),
    ],
)
def test_a_wrong_column_is_found_and_mended(current, ids, index, wrong):
    id = ids[0] if index == "documents" else "1"
    right = index_row(current, index, id)
    current.search.put(index, right | wrong)

    dry = run(Verify, current)

    assert [(row["Id"], row["Code"], set(row["Detail"].split(", "))) for row in table(dry, "findings")] == [
        (id, "index_differs", set(wrong))
    ]
    assert found(obey(current)) == []
    assert index_row(current, index, id) == right


def test_a_removed_description_that_the_indexer_leaves_is_cleared(current, app):
    app.edit_project(world.project(current, "1"), description=None)
    current.search.run_indexers()
    assert index_row(current, "projects", "1")["description"]

    assert found(obey(current)) == []
    assert index_row(current, "projects", "1")["description"] is None


def test_a_row_is_pulled_again_although_cosmos_skips_a_patch_to_the_same_value(current, ids):
    current.cosmos.same_value_patch_keeps_ts = True
    current.search.delete("documents", ids[0])

    assert found(obey(current)) == []


def test_a_value_that_stops_the_indexer_is_named(current):
    world.app_writes(current, "projects", "1", centroid=[-125.1, 54.2])

    with later(hours=26):
        job = run(Verify, current, skip_eagle=True, max_ru_per_second=0)

    (row,) = (row for row in table(job, "findings") if row["Code"] == "stops_indexer")
    assert (row["Id"], row["Detail"][:24]) == ("1", "centroid must be a point")


# Nothing unjudged is clean


def test_a_record_from_which_no_row_can_be_made_is_a_finding(current, ids):
    current.eagle.put("Document", current.eagle.get("Document", ids[0]) | {"_id": NEW, "description": ["x"]})

    assert found(run(Verify, current)) == [(NEW, "unstorable")]
    assert run(Explain, current, id=NEW).result.drift == 1


def test_a_public_row_that_eagles_list_lacks_and_that_it_cant_be_asked_for_is_a_finding(current, ids):
    eagle = world.eagle(current)
    eagle.save("Document", current.eagle.get("Document", ids[0]) | {"_id": NUMERIC}, Push.STAMPED)
    eagle.edit("Document", NUMERIC, read=UNPUBLISHED)
    current.search.run_indexers()

    assert severities(run(Verify, current)) == {(NUMERIC, "unconfirmed"): "exposed"}


def test_a_gate_that_would_stop_a_seed_is_a_finding(current):
    world.track_gains(current, {"track_project_id": 8_000_001, "name": "A test", "epic_guid": ""})

    assert ("synthetic_ids", "seed_would_fail") in found(run(Verify, current))


def test_children_that_wait_for_a_cascade_are_missing_until_it_comes(current, app):
    period, eagle_id = world.add_period(current, "1"), world.project(current, "1")["eagleId"]
    world.eagle(current).edit("Project", eagle_id, Push.STAMPED, read=UNPUBLISHED)
    world.eagle(current).edit("Project", eagle_id, read=PUBLISHED)

    last = obey(current)

    assert severities(last) == {(period["id"], "awaits_cascade"): "missing"}
    assert "makes the app cascade" in table(last, "findings")[0]["Mend"]
    app.cascade(world.project(current, "1"))
    assert found(obey(current)) == []


@pytest.mark.parametrize("skip_eagle", [False, True])
def test_an_upload_under_a_lost_project_stays_public_or_is_found_once_that_is_seeded(current, ids, skip_eagle):
    upload = without(world.document(current, ids[0]), "eagleId", "contentExtracted")
    current.cosmos.put("documents", upload | {"id": "upload", "sourceSystem": "demi"})
    current.cosmos.delete("projects", "1", "1")
    run(Verify, current, live=True, plan=run(Verify, current, skip_eagle=skip_eagle).run.folder.path)

    last = obey(current)

    assert found(last) == [("upload", "awaits_cascade")] * skip_eagle
    assert world.document(current, "upload")["isPublished"] is not skip_eagle


def test_a_hung_run_excuses_no_other_indexer_and_no_missing_row(current, ids):
    current.search.hold_runs = True
    current.search._run_indexer("chunks-indexer")
    world.eagle(current).save("Document", current.eagle.get("Document", ids[0]) | {"_id": NEW}, Push.STAMPED)

    with later(hours=72):
        job = run(Verify, current, max_ru_per_second=0)

    indexers = {(f"{name}-indexer", "indexer") for name in ("chunks", "documents", "projects")}
    assert set(found(job)) == {*indexers, (NEW, "not_indexed")}


def test_a_flag_that_is_dated_in_the_future_isnt_on_its_way_until_then(current, ids):
    flag = {"parentFieldsPending": True, "parentFieldsPendingAt": "2099-01-01T00:00:00.000Z"}
    world.app_writes(current, "documents", ids[0], **flag)

    with later(hours=1):
        assert (ids[0], "flag_stuck") in found(run(Verify, current, skip_eagle=True, max_ru_per_second=0))


# The devbox's standing roles


def test_with_the_standing_roles_the_check_passes_and_says_how_it_judged(current, as_devbox):
    job = run(Verify, current, as_devbox(current), check=True)

    assert (job.result.status, job.result.drift, job.result.alert_counts["exposed"]) == ("passed", 0, 0)
    assert "a row is due in search an hour after its write" in job.result.headline
    assert "Search Service Contributor" not in report(job)


def test_with_the_standing_roles_a_row_is_due_in_search_by_its_age(current, ids, as_devbox):
    world.eagle(current).save("Document", current.eagle.get("Document", ids[0]) | {"_id": NEW}, Push.STAMPED)

    soon = run(Verify, current, as_devbox(current), skip_eagle=True)
    with later(hours=1.5):
        late = run(Verify, current, as_devbox(current), skip_eagle=True, max_ru_per_second=0)

    assert (found(soon), soon.outcome.counters.on_their_way) == ([], 1)
    assert found(late) == [(NEW, "not_indexed")]


# Bad input, and the last line


def test_a_chunk_with_a_list_for_a_stamp_is_a_finding_that_the_plan_mends(current, ids):
    current.cosmos.put("chunks", world.chunks(current, ids[0])[0] | {"typeId": ["a"]})

    dry = run(Verify, current)
    follow(dry.result.next_command, current)

    assert found(dry) == [(ids[0], "stamps")]
    assert found(obey(current)) == []


def test_a_huge_cell_in_an_earlier_list_of_findings_stops_no_later_verify(current, ids):
    current.search.delete("documents", ids[0])
    path = run(Verify, current).run.folder.path / "findings.csv"
    path.write_text(path.read_text().replace("It has no index row", "x" * 200_000))

    assert run(Verify, current).outcome.counters.new == 0


def test_looking_again_passes_once_a_mend_has_removed_all_trace_of_the_id(current):
    plant_index_row(current)
    live = run(Verify, current, live=True, ids=GHOST)

    assert follow(live.result.next_command, current).result.drift == 0


def test_a_denied_document_is_exposed_although_its_project_has_lost_its_row(current):
    id = world.extracted(current, "1")[0]
    current.cosmos.delete("projects", "1", "1")
    current.eagle.delete("Document", id)

    assert severities(run(Verify, current))[id, "gone_from_eagle"] == "exposed"


def test_a_soft_deleted_documents_text_is_exposed_although_its_project_is_about_to_open(current):
    id = world.extracted(current, "1")[0]
    current.eagle.delete("Document", id)
    world.app_writes(current, "documents", id, isDeleted=True)
    world.app_writes(current, "projects", "1", read=world.STAFF, isPublished=False)

    assert severities(run(Verify, current))[id, "wider_than_parent"] == "exposed"


def test_a_held_documents_old_copy_is_exposed_although_its_project_is_about_to_open(current):
    old = world.document(current, world.extracted(current, "1")[0])
    moved = {"projectId": "2", "movedFromProjectId": "1", "movedFromEtag": old["_etag"], "levelHeldAt": world.EARLIER}
    current.cosmos.put("documents", old | moved | {"read": world.STAFF, "ownRead": world.STAFF, "isPublished": False})
    world.app_writes(current, "projects", "1", read=world.STAFF, isPublished=False)

    assert severities(run(Verify, current))[old["id"], "wider_than_parent"] == "exposed"
