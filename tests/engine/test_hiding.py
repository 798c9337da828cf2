"""Hiding is complete."""

import pytest

from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.sandbox.faults import answer, before, cosmos_write, search_write
from tests import world
from tests.app.demi import App
from tests.app.sources import Track
from tests.support import report, run, run_until_cut_off, table, writes
from tests.world import EARLIER, PUBLIC, STAFF


def public_in_search(sandbox, project_id):
    ids = {project_id, *(row["id"] for row in world.documents(sandbox, project_id))}
    rows = sandbox.search.rows("projects") + sandbox.search.rows("documents")
    return [row["id"] for row in rows if row["id"] in ids and (row["isPublished"] or "public" in row["read"])]


def reads(sandbox, children):
    return [sandbox.cosmos.get(*child)["read"] for child in children]


def test_a_narrowing_reaches_search_without_waiting_for_an_indexer(current):
    world.eagle_unpublishes_project(current, "5")

    run(Seed, current, live=True)

    assert public_in_search(current, "5") == []
    assert public_in_search(current, "6")


def test_a_project_is_hidden_in_a_database_that_lacks_its_childrens_containers(current):
    for name in ("commentPeriods", "comments", "groups", "inspections", "updates", "notifications"):
        current.cosmos.delete_container(name)
    world.eagle_unpublishes_project(current, "5")

    assert run(Seed, current, live=True).result.status == "passed"

    assert not any(row["isPublished"] for row in [world.project(current, "5"), *world.documents(current, "5")])


@pytest.mark.parametrize("container", ["projects", "documents"])
def test_a_rerun_finishes_a_narrowing_that_was_cut_off_before_it_reached_search(current, container):
    children = world.add_children(current, "5")
    world.eagle_unpublishes_project(current, "5")
    run_until_cut_off(Seed, current, cosmos_write(container), live=True)

    run(Seed, current, live=True)

    assert public_in_search(current, "5") == []
    assert reads(current, children) == [STAFF] * 6


@pytest.mark.parametrize("env", [{}, {"SEARCH_ENDPOINT": None}], ids=["refused", "unset"])
def test_where_search_cant_be_written_cosmos_is_narrowed_and_the_run_says_so(current, env):
    current.faults.on(search_write(), answer(403), times=None)
    world.eagle_unpublishes_project(current, "5")

    seed = run(Seed, current, env, live=True)

    assert (seed.result.status, world.too_visible(current)) == ("passed", [])
    assert "may show in search until their indexer next runs" in seed.result.warnings[-1]


def test_a_republication_that_our_merge_covered_is_pulled_again(current):
    world.eagle_unpublishes_project(current, "5")

    def republish():
        world.app_writes(current, "projects", "5", read=PUBLIC)
        current.cosmos.advance(10)
        world.app_writes(current, "projects", "6")
        current.search.run_indexers()
        current.cosmos.advance(10)

    current.faults.on(search_write("projects"), before(republish))
    run(Seed, current, live=True)
    current.search.run_indexers()

    assert "5" in public_in_search(current, "5")


def test_a_narrowing_caps_comment_periods_comments_groups_and_inspections_and_a_restore_undoes_that(current):
    children = world.add_children(current, "5")
    world.eagle_unpublishes_project(current, "5")

    dry, live = run(Seed, current), run(Seed, current, live=True)

    assert "1 comment period, 1 comment, 1 group and 3 inspection rows" in dry.result.headline
    assert live.result.details["landed"]["actions"] == dry.result.details["planned"]["actions"]
    assert "A member of the public" not in report(live)
    assert reads(current, children) == [STAFF] * 6
    run(Restore, current, run=live.run.folder.path, live=True, republish=True)
    assert reads(current, children) == [PUBLIC] * 6


def test_a_seed_never_widens_those_children_and_leaves_a_sealed_one_with_all_under_it(current):
    period, comment, group, *_ = world.add_children(current, "5")
    sealed = world.app_writes(current, "commentPeriods", "period", read=["compliance"], sealedAt=EARLIER)
    world.eagle_unpublishes_project(current, "5")
    run(Seed, current, live=True)
    world.eagle_edits(current, "Project", world.project(current, "5")["eagleId"], read=PUBLIC)

    run(Seed, current, live=True)

    assert current.cosmos.get(*period) == sealed
    assert reads(current, [comment, group]) == [PUBLIC, STAFF]
    assert world.project(current, "5")["cascadePendingAt"]


def test_a_container_that_doesnt_exist_is_passed_over(current):
    current.faults.on(lambda request: "/colls/groups" in request.path, answer(404, {"code": "NotFound"}), times=None)
    world.eagle_unpublishes_project(current, "5")

    assert run(Seed, current, live=True).result.status == "passed"


@pytest.mark.parametrize("how", ["seed", "restore"])
def test_a_project_that_widens_doesnt_leave_a_denied_document_for_the_cascade_to_publish(current, how):
    denied, image, served = world.extracted(current, "5")[:3]
    world.app_writes(current, "documents", image, documentSource="UPDATE")
    current.eagle.delete("Document", image)
    world.eagle_unpublishes_project(current, "5")
    narrowing = run(Seed, current, live=True).run.folder.path
    current.eagle.delete("Document", denied)
    world.eagle_edits(current, "Project", world.project(current, "5")["eagleId"], read=PUBLIC)

    job = run(Seed, current, live=True) if how == "seed" else run(Restore, current, run=narrowing, live=True)
    App(current).cascade(world.project(current, "5"))

    assert job.result.status == "passed"
    assert [world.document(current, id)["read"] for id in (denied, image, served)] == [STAFF, PUBLIC, PUBLIC]


def test_a_denied_document_is_capped_before_its_project_is_written_and_the_dry_run_shows_it(current):
    world.eagle_unpublishes_project(current, "5")
    run(Seed, current, live=True)
    current.eagle.delete("Document", denied := world.extracted(current, "5")[0])
    world.eagle_edits(current, "Project", world.project(current, "5")["eagleId"], read=PUBLIC)

    assert (
        "ownRead"
        in next(row for row in table(run(Seed, current), "planned_updated") if row["Id"] == denied)["What differs"]
    )
    run_until_cut_off(Seed, current, cosmos_write("projects"), live=True)

    assert world.document(current, denied)["ownRead"] == STAFF


def test_the_documents_of_an_unpublished_notification_are_capped_until_it_is_back(current):
    notification = world.notification_with_a_document(current)
    (id,) = [row["id"] for row in world.documents(current, notification)]
    world.eagle_edits(current, "ProjectNotification", notification, read=STAFF)

    run(Seed, current, live=True)
    assert world.document(current, id)["read"] == STAFF
    current.requests.clear()
    run(Seed, current, live=True)
    assert writes(current) == []

    world.eagle_edits(current, "ProjectNotification", notification, read=PUBLIC)
    run(Seed, current, live=True)
    assert world.document(current, id).items() >= {"isPublished": True, "projectId": notification}.items()


def test_a_document_whose_project_isnt_stored_is_capped_at_staff(empty):
    run(Seed, empty, live=True, only="documents")

    assert {tuple(row["read"]) for row in world.documents(empty, "1")} == {("staff",)}


def public(sandbox, children):
    return [child[1] for child in children if "public" in sandbox.cosmos.get(*child)["read"]]


def test_the_children_of_a_deleted_project_dont_stay_public(current):
    project = world.eagle_only_project(current)
    children = world.add_children(current, project["id"])
    for row in world.documents(current, project["id"]):
        current.eagle.delete("Document", row["id"])
        world.app_deletes(current, row["id"], project["id"])
    current.eagle.delete("Project", project["eagleId"])

    seed = run(Seed, current, live=True, reconcile=True)
    run(Seed, current, live=True)

    assert (seed.result.status, world.project(current, project["id"])) == ("passed", None)
    assert public(current, children) == []


def test_a_relink_doesnt_publish_the_children_of_a_project_that_staff_took_down(current):
    children = world.add_children(current, "1")
    for container, id, _ in children:
        world.app_writes(current, container, id, sources={"eagle": {"read": PUBLIC}})
    world.staff_take_down(current, "1")
    assert public(current, children) == []
    held, other = (world.project(current, id)["eagleId"] for id in "13")
    Track(current).edit(1, epic_guid=other)
    Track(current).edit(3, epic_guid=held)

    assert run(Seed, current, live=True).result.status == "passed"
    App(current).push_project(current.eagle.get("Project", other))

    assert public(current, children) == []


def test_a_restore_doesnt_publish_a_comment_that_was_unpublished_since(current):
    _, comment, *_ = world.add_children(current, "5")
    world.app_writes(current, "comments", "comment", sources={"eagle": {"read": PUBLIC}})
    world.eagle_unpublishes_project(current, "5")
    narrowing = run(Seed, current, live=True).run.folder.path
    rejected = {"sources": {"eagle": {"read": STAFF}}, "read": STAFF, "updatedAt": "2027-01-01T00:00:00.000Z"}
    world.app_writes(current, "comments", "comment", **rejected)
    world.eagle_edits(current, "Project", world.project(current, "5")["eagleId"], read=PUBLIC)

    run(Restore, current, run=narrowing, live=True)

    assert public(current, [comment]) == []


def test_the_comment_periods_of_an_unpublished_notification_dont_stay_public(current):
    notification = world.notification_with_a_document(current)
    children = world.add_children(current, notification)[:2]
    world.eagle_edits(current, "ProjectNotification", notification, read=STAFF)

    run(Seed, current, live=True)

    assert public(current, children) == []


def test_a_higher_version_doesnt_block_the_hiding_of_a_project(current):
    id = world.extracted(current, "5")[0]
    current.cosmos.put("chunks", world.chunks(current, id)[0] | {"parentFieldsVersion": 2})
    world.eagle_unpublishes_project(current, "5")

    run(Seed, current, live=True)

    assert world.project(current, "5")["read"] == STAFF
