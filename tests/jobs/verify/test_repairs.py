"""What verify's plan mends, and what it leaves."""

from ops.jobs.restore import Restore
from ops.jobs.verify import Verify
from ops.sandbox.faults import answer, before, search_write
from tests import world
from tests.app import acl
from tests.app.values import without
from tests.jobs.verify.helpers import (
    GHOST,
    follow,
    found,
    lose_from_search,
    plant_index_row,
    set_chunks,
    take_down_the_row_only,
)
from tests.support import contents, failed_gates, report, run, table, writes

HIDDEN = acl.visibility(world.STAFF)


def test_a_reviewed_plan_hides_at_once_and_has_the_indexer_bring_the_rest(current, ids):
    take_down_the_row_only(current, ids[0])
    traces = world.traces(current, ids[1])
    lose_from_search(current, ids[1])
    plant_index_row(current)

    live = follow(run(Verify, current).result.next_command, current)

    assert not any("public" in row["read"] for row in world.chunks(current, ids[0]) + world.index_rows(current, ids[0]))
    assert world.index_rows(current, GHOST) == []
    assert follow(live.result.next_command, current).result.drift == 0
    current.search.run_indexers()
    assert (world.traces(current, ids[1]), run(Verify, current).result.drift) == (traces, 0)
    assert "Repairs of index rows and stamps: 5." in report(live)


def test_a_live_verify_of_everything_needs_a_plan(current):
    result = run(Verify, current, live=True).result

    assert (result.status, "needs plan" in result.message) == ("refused", True)


def test_what_wasnt_reviewed_or_is_struck_is_left(current, ids):
    for id in ids[:2]:
        current.search.delete("documents", id)
    dry = run(Verify, current, skip_eagle=True)
    plant_index_row(current)

    live = run(Verify, current, live=True, plan=dry.run.folder.path, exclude=ids[1])

    current.search.run_indexers()
    assert found(run(Verify, current)) == [(ids[1], "not_indexed"), (GHOST, "public_index_only")]
    assert live.result.open_findings["exposed"] == 1


def test_the_children_of_a_hidden_project_are_capped(current):
    children = world.add_children(current, "1")
    world.app_writes(current, "projects", "1", read=world.STAFF, levelHeldAt=world.EARLIER)

    dry = run(Verify, current)
    follow(dry.result.next_command, current)

    assert {(id, "wider_than_parent") for _, id, _ in children} <= set(found(dry))
    assert not any(current.cosmos.get(container, id, key)["isPublished"] for container, id, key in children)
    assert (world.too_visible(current), run(Verify, current).result.drift) == ([], 0)


def test_no_repair_deletes_a_chunk_or_a_row_or_queues_an_extraction(current, ids):
    current.cosmos.delete("documents", ids[0], "1")
    for chunk in world.chunks(current, ids[1]):
        current.cosmos.delete("chunks", chunk["id"], ids[1])
    old = world.document(current, ids[2])
    moved = {"projectId": "2", "movedFromProjectId": "1", "movedFromEtag": old["_etag"], "ownRead": world.STAFF}
    current.cosmos.put("documents", old | moved | HIDDEN)
    earlier = contents(current)

    dry = run(Verify, current, skip_eagle=True)
    follow(dry.result.next_command, current)

    assert {name: len(rows) for name, rows in contents(current).items()} == {
        name: len(rows) for name, rows in earlier.items()
    }
    assert world.document(current, ids[1])["contentExtracted"]
    assert not any(row["isPublished"] for row in world.copies(current, ids[2]))
    assert found(run(Verify, current, skip_eagle=True)) == [
        (ids[0], "text_without_row"),
        (ids[1], "no_text"),
        (ids[2], "two_copies"),
    ]


def test_a_document_that_eagle_has_lost_isnt_brought_into_search(current, ids):
    lose_from_search(current, ids[0])
    current.eagle.delete("Document", ids[0])

    job = run(Verify, current, live=True, ids=ids[0])

    assert (writes(current), job.result.next_command) == ([], f"demi-ops seed --ids {ids[0]} --env dev")


def test_wrong_stamps_are_mended_and_a_lost_value_leaves_the_index(current, ids):
    set_chunks(current, ids[0], typeId="0" * 24)
    world.app_writes(current, "documents", ids[1], milestoneId=None)
    set_chunks(current, ids[1], milestoneId=None)
    current.search.put_many(
        "chunks", [row | {"milestoneId": "old"} for row in world.index_rows(current, ids[1]) if "chunkId" in row]
    )
    current.search.run_indexers()

    dry = run(Verify, current, skip_eagle=True)
    follow(dry.result.next_command, current)
    current.search.run_indexers()

    assert found(dry) == [(ids[0], "stamps"), (ids[1], "index_differs"), (ids[1], "text_index_differs")]
    assert run(Verify, current, skip_eagle=True).result.drift == 0


def test_index_deletes_over_the_ceiling_are_left_out_and_the_other_repairs_stand(current, ids):
    for number in range(51):
        plant_index_row(current, f"{number:024x}")
    take_down_the_row_only(current, ids[0])

    dry = run(Verify, current, skip_eagle=True)
    follow(dry.result.next_command, current)

    assert "--max-surplus 51" in " ".join(dry.result.attention)
    left = run(Verify, current, skip_eagle=True)
    assert {(row["Code"], row["Mend"]) for row in table(left, "findings")} == {
        ("public_index_only", "Not planned: over the ceiling")
    }
    follow(run(Verify, current, skip_eagle=True, max_surplus=51).result.next_command, current)
    assert run(Verify, current).result.drift == 0


def test_restore_puts_deleted_index_rows_back_without_showing_what_nothing_vouches_for(current, ids):
    plant_index_row(current)
    chunk = world.chunks(current, ids[0])[0]
    current.cosmos.delete("chunks", chunk["id"], ids[0])
    world.app_writes(current, "documents", ids[0], contentPageCount=len(world.chunks(current, ids[0])))
    earlier = world.index_rows(current, ids[0])
    live = follow(run(Verify, current).result.next_command, current)
    assert len(world.index_rows(current, ids[0])) == len(earlier) - 1

    assert run(Restore, current, run=live.run.folder.path, live=True).result.status == "passed"

    assert world.index_rows(current, ids[0]) == earlier
    assert [(row["displayName"], row["read"]) for row in world.index_rows(current, GHOST)] == [("A ghost", ["staff"])]


def test_a_repair_that_search_refuses_fails_the_run(current, ids):
    take_down_the_row_only(current, ids[0])
    dry = run(Verify, current, skip_eagle=True)
    current.faults.on(lambda request: request.path.endswith("search.index"), answer(403, {}), times=None)

    live = run(Verify, current, live=True, plan=dry.run.folder.path)

    assert (failed_gates(live), live.outcome.counters.repairs) == (["writes_landed"], 0)
    assert not any(chunk["isPublished"] for chunk in world.chunks(current, ids[0]))


def test_a_live_run_that_cant_read_search_mends_cosmos_and_fails(current, ids):
    take_down_the_row_only(current, ids[0])
    dry = run(Verify, current, ids=ids[0], skip_eagle=True)
    current.faults.on(lambda request: request.service == "search", answer(403, {}), times=None)

    live = run(Verify, current, live=True, plan=dry.run.folder.path)

    assert failed_gates(live) == ["indexes_read"]
    assert not any(chunk["isPublished"] for chunk in world.chunks(current, ids[0]))


def test_a_seal_that_is_indexed_just_before_a_merge_isnt_undone_by_it(current, app, ids):
    def seal():
        app.seal_document(app.document(ids[0]))
        current.search.run_indexers()

    app.take_down_document(app.document(ids[0]))
    current.faults.on(search_write("chunks"), before(seal))

    run(Verify, current, live=True, ids=ids[0], skip_eagle=True)

    assert {acl.level(row["read"]) for row in world.index_rows(current, ids[0])} == {acl.SEALED}


def test_a_row_without_a_level_is_hidden_in_search(current, ids):
    current.cosmos.put("documents", without(world.document(current, ids[0]), "read"))

    run(Verify, current, live=True, ids=ids[0], skip_eagle=True)

    assert found(run(Verify, current, ids=ids[0], skip_eagle=True)) == [(ids[0], "no_read")]


def test_what_is_under_a_hidden_period_or_inspection_of_a_public_project_is_capped(current):
    world.add_children(current, "1")
    world.app_writes(current, "commentPeriods", "period", read=world.STAFF)
    world.app_writes(current, "inspections", "element", read=world.STAFF)

    dry = run(Verify, current, skip_eagle=True, skip_chunks=True)
    follow(dry.result.next_command, current)

    assert found(dry) == [("comment", "wider_than_parent"), ("item", "wider_than_parent")]
    assert current.cosmos.get("comments", "comment", "period")["read"] == world.STAFF
    assert current.cosmos.get("inspections", "item", "visit")["read"] == world.STAFF


def test_while_eagle_cant_be_read_a_plan_only_hides(current, ids):
    lose_from_search(current, ids[0])
    set_chunks(current, ids[1], **HIDDEN)
    take_down_the_row_only(current, ids[2])
    dry = run(Verify, current)
    current.faults.on(lambda request: request.service == "eagle", answer(403, {}), times=None)

    live = run(Verify, current, live=True, plan=dry.run.folder.path)
    current.search.run_indexers()

    assert world.index_rows(current, ids[0]) == []
    assert not any("public" in row["read"] for id in ids[1:3] for row in world.chunks(current, id))
    assert {row["Mend"][:7] for row in table(live, "findings") if row["Severity"] == "missing"} == {"Not yet"}


def test_a_second_index_row_of_a_chunk_is_narrowed_too(current, app, ids):
    first, *_ = (row for row in world.index_rows(current, ids[0]) if "chunkId" in row)
    current.search.put_many("chunks", [first | {"id": key} for key in ("0-older", "z-older")])
    app.take_down_document(app.document(ids[0]))
    current.search.run_indexers()

    run(Verify, current, live=True, ids=ids[0])

    assert not any("public" in row["read"] for row in world.index_rows(current, ids[0]))
    assert run(Verify, current).result.drift == 0


def test_the_children_of_a_project_that_isnt_stored_are_capped(current):
    children = world.add_children(current, "777")

    follow(run(Verify, current).result.next_command, current)

    assert not any(current.cosmos.get(container, id, key)["isPublished"] for container, id, key in children)


def test_an_excluded_row_that_must_be_capped_is_drift_and_is_in_the_headline(current, ids):
    world.staff_take_down(current, "1")
    world.app_writes(current, "documents", ids[0], read=world.PUBLIC)

    dry = run(Verify, current, exclude=ids[0])

    assert (dry.result.drift, "Would update 1 document" in dry.result.headline) == (1, True)
    assert "Updated 1 document" in follow(dry.result.next_command, current).result.headline


def test_children_arent_capped_for_want_of_a_project_that_a_seed_will_bring(current):
    children = world.add_children(current, "1")
    current.cosmos.delete("projects", "1", "1")

    run(Verify, current, live=True, plan=run(Verify, current).run.folder.path)

    assert all(current.cosmos.get(container, id, key)["isPublished"] for container, id, key in children)
