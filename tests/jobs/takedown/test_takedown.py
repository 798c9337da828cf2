"""A takedown hides a record in every layer, holds it there, and says what is left for a person."""

import pytest
from typer.testing import CliRunner

from ops.cli import app
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.takedown import Takedown
from ops.jobs.verify import Verify
from ops.sandbox.faults import answer, before, cosmos_query, cosmos_write, hang_up, search_write
from tests import world
from tests.app.demi import App
from tests.app.sources import UNPUBLISHED, Eagle, Push
from tests.faults.checker.state import PENDING_PAIR
from tests.jobs.verify.helpers import GHOST, plant_index_row
from tests.support import (
    command_without_a_kernel,
    contents,
    failed_gates,
    report,
    run,
    table,
    variables,
    writes,
)
from tests.world import PUBLIC, STAFF

REASON = "It names a minor."


@pytest.fixture
def id(current):
    return world.extracted(current)[0]


def take_down(sandbox, ids, env=None, **parameters):
    return run(Takedown, sandbox, env, **{"ids": ids, "reason": REASON, "live": True} | parameters)


def push_and_cascade_everything(sandbox):
    app = App(sandbox)
    for dataset in ("Project", "Document"):
        for record in sandbox.eagle.rows(dataset):
            Eagle(sandbox, app).save(dataset, record, Push.STAMPED)
    for project in sandbox.cosmos.rows("projects"):
        app.cascade(project)


def public_rows_by_layer(job):
    return {row["Layer"]: row["Public rows"] for row in table(job, "layers")}


def with_a_twin(sandbox):
    """Return the ids of a Track row and of its twin, which still has the documents."""
    twin = world.track_gains_the_eagle_only_project(sandbox)
    App(sandbox).sync_track([{"track_project_id": 900, "name": "New", "epic_guid": twin.removeprefix("eagle-")}])
    return "900", twin


# A document


def test_a_dry_run_writes_nothing_and_counts_what_the_public_can_read(current, id):
    job = take_down(current, id, live=False)

    assert writes(current) == []
    assert job.result.headline.startswith("Would take down 1 document, to staff.")
    chunks = str(len(world.chunks(current, id)))
    assert list(public_rows_by_layer(job).values()) == ["1", "1", "1", chunks, chunks]


def test_a_document_is_hidden_in_every_layer_before_any_indexer_runs(current, id):
    job = take_down(current, id)

    assert job.result.status == "passed"
    assert world.public_sees(current, id) == set()
    rows = [world.document(current, id), *world.chunks(current, id), *world.index_rows(current, id)]
    assert {tuple(row["read"]) for row in rows} == {("staff",)}
    assert set(public_rows_by_layer(job).values()) == {"0"}


def test_it_writes_what_the_apps_own_route_writes(open_sandbox):
    ours, theirs = open_sandbox("current"), open_sandbox("current")
    id = world.extracted(ours)[0]

    take_down(ours, id)
    App(theirs).take_down_document(world.document(theirs, id))

    times = ("updatedAt", "levelHeldAt")
    assert contents(ours, ignoring=times) == contents(theirs, ignoring=times)
    assert world.document(ours, id)["levelHeldAt"]


def test_no_push_cascade_or_seed_shows_it_again(current, id):
    take_down(current, id)

    push_and_cascade_everything(current)
    assert run(Seed, current, live=True).result.status == "passed"

    assert world.public_sees(current, id) == set()
    assert run(Verify, current, check=True).result.status == "passed"


def test_every_copy_is_held(current, id):
    current.cosmos.put("documents", world.document(current, id) | {"projectId": "2"})

    take_down(current, id)

    assert [(row["read"], row["ownRead"], bool(row["levelHeldAt"])) for row in world.copies(current, id)] == [
        (STAFF, STAFF, True)
    ] * 2


def test_a_document_that_only_its_project_hides_gets_the_hold_and_its_own_acl(current, id):
    world.staff_take_down(current, "1")

    take_down(current, id)
    world.staff_release(current, "1")

    assert world.public_sees(current, id) == set()


@pytest.mark.parametrize("read", [["team"], ["compliance"]])
def test_it_never_widens(current, id, read):
    world.app_writes(current, "documents", id, read=read, ownRead=read)

    job = take_down(current, id)

    assert job.result.status == "passed"
    assert (world.document(current, id)["read"], world.document(current, id)["ownRead"]) == (read, read)


def test_a_sealed_document_is_left_as_it_is_and_isnt_named(current, id):
    App(current).seal_document(world.document(current, id) | {"displayName": "Witness statement"})
    sealed = world.document(current, id)

    job = take_down(current, id)

    assert job.result.status == "passed"
    assert world.document(current, id) == sealed
    assert "sealed, and so get no hold: 1" in " ".join(job.result.warnings)
    assert "Witness statement" not in report(job)


def test_it_can_go_down_to_the_team(current, id):
    take_down(current, id, level="Team")

    assert {tuple(row["read"]) for row in [world.document(current, id), *world.chunks(current, id)]} == {("team",)}


def test_index_rows_without_a_chunk_are_hidden_and_kept(current, id):
    for chunk in world.chunks(current, id):
        current.cosmos.delete("chunks", chunk["id"], id)
    indexed = len(world.index_rows(current, id))

    assert take_down(current, id).result.status == "passed"
    assert [row["read"] for row in world.index_rows(current, id)] == [STAFF] * indexed


def test_the_row_goes_first_and_then_what_search_serves(current, id):
    take_down(current, id)

    layers = {"row": cosmos_write("documents"), "index row": search_write("documents"), "chunk": cosmos_write("chunks")}
    order = [name for request in writes(current) for name, match in layers.items() if match(request)]
    assert list(dict.fromkeys(order)) == ["row", "index row", "chunk"]


def test_repeating_it_is_safe(current, id):
    take_down(current, id)
    once = contents(current, ignoring=("updatedAt", "levelHeldAt"))

    assert take_down(current, id).result.status == "passed"
    assert contents(current, ignoring=("updatedAt", "levelHeldAt")) == once


# A project


def test_a_project_comes_down_with_its_children_which_keep_their_own_acls(current):
    family = world.add_children(current, "1")
    update = {"id": "news", "projectId": world.project(current, "1")["eagleId"], "read": PUBLIC, "isPublished": True}
    current.cosmos.put("updates", update | {"notifySkippedAt": world.EARLIER, "notifySkipReason": "draft"})
    chunks = current.cosmos.rows("chunks")

    job = take_down(current, "1")

    assert job.result.status == "passed"
    ids = {"1", "news", *(row["id"] for row in world.documents(current, "1")), *(id for _, id, _ in family)}
    assert {sight.id for sight in App(current).public_view()} & ids == set()
    assert current.cosmos.get("updates", "news", "news")["read"] == STAFF
    assert current.cosmos.get("updates", "news", "news")["notifySkipReason"] is None
    assert current.cosmos.rows("chunks") == chunks
    assert all("public" in row["ownRead"] and not row.get("levelHeldAt") for row in world.documents(current, "1"))


@pytest.mark.parametrize("named", ["the Track row", "the twin", "Eagle's id"])
def test_a_project_and_its_twin_come_down_together(current, named):
    id, twin = with_a_twin(current)

    take_down(current, {"the Track row": id, "the twin": twin, "Eagle's id": twin.removeprefix("eagle-")}[named])
    push_and_cascade_everything(current)
    run(Seed, current, live=True)

    ids = {id, twin, *(row["id"] for project in (id, twin) for row in world.documents(current, project))}
    assert len(ids) > 2
    assert {sight.id for sight in App(current).public_view()} & ids == set()


def test_a_projects_index_row_that_has_no_document_is_hidden_and_kept(current):
    plant_index_row(current)

    assert take_down(current, "1").result.status == "passed"
    assert [row["read"] for row in world.index_rows(current, GHOST)] == [STAFF]


def test_a_project_that_demi_owns_is_marked_for_the_sync_to_eagle(current):
    world.app_writes(current, "projects", "1", demiOwnedAt=world.EARLIER, syncVersion=4)

    take_down(current, "1,2")

    assert world.project(current, "1")["syncVersion"] == 5
    assert "syncVersion" not in world.project(current, "2")


@pytest.mark.large_corpus
def test_the_ceiling_counts_the_named_ids_and_not_their_children(current):
    original = world.documents(current, "1")[0]
    current.cosmos.put_many("documents", [original | {"id": f"{number:024}"} for number in range(51)])
    ids = [row["id"] for row in world.documents(current) if row["projectId"] != "1"][:51]

    assert take_down(current, "1").result.status == "passed"
    current.requests.clear()
    assert failed_gates(take_down(current, ids)) == ["needs_plan"]
    assert writes(current) == []

    dry = take_down(current, ids, live=False)
    assert run(Takedown, current, plan=dry.run.folder.path, live=True).result.status == "passed"
    assert {sight.id for sight in App(current).public_view()}.isdisjoint(ids)


# What it doesn't depend on


def test_it_asks_neither_eagle_nor_track(current, id):
    take_down(current, f"{id},2")

    assert {request.service for request in current.requests} == {"cosmos", "search"}


def test_a_seed_that_holds_the_lock_neither_delays_nor_undoes_it(current, id):
    world.eagle_edits(current, "Document", id, displayName="Renamed")
    meanwhile = []
    current.faults.on(cosmos_write("documents"), before(lambda: meanwhile.append(take_down(current, id))))

    seed = run(Seed, current, live=True)

    assert [job.result.status for job in (*meanwhile, seed)] == ["passed", "passed"]
    assert world.document(current, id)["displayName"] == "Renamed"
    assert world.public_sees(current, id) == set()


@pytest.mark.parametrize("outage", [hang_up(), answer(403)])
@pytest.mark.parametrize("what", ["a document", "a project"])
def test_with_search_down_cosmos_is_hidden_and_the_same_command_finishes(current, id, outage, what):
    named = id if what == "a document" else "1"
    current.faults.on(lambda request: request.service == "search", outage, times=None)

    job = take_down(current, named)

    assert job.result.status == "failed"
    assert world.public_sees(current, id) == {"a search"}
    assert what == "a project" or {tuple(row["read"]) for row in world.chunks(current, id)} == {("staff",)}
    assert job.result.next_command.startswith("demi-ops takedown")
    assert f"--ids {named}" in job.result.next_command
    assert "--live" in job.result.next_command

    current.faults.clear()
    assert take_down(current, named).result.status == "passed"
    assert world.public_sees(current, id) == set()


def test_without_a_search_endpoint_cosmos_is_hidden_and_the_run_fails(current, id):
    job = take_down(current, id, {"SEARCH_ENDPOINT": None})

    assert "layers_read" in failed_gates(job)
    assert world.document(current, id)["read"] == STAFF


def test_a_layer_that_still_shows_the_record_fails_the_run(current, id):
    current.faults.on(cosmos_write("chunks"), answer(403), times=None)

    job = take_down(current, id)

    assert job.result.status == "failed"
    assert "can read none" not in job.result.headline
    assert world.public_sees(current, id) == set()


@pytest.mark.parametrize(
    ("container", "what"), [("chunks", "a document"), ("comments", "a project"), ("updates", "a project")]
)
def test_a_container_that_cant_be_read_doesnt_hold_up_the_hiding(current, id, container, what):
    world.add_one_of_each(current)
    current.faults.on(cosmos_query(container), answer(403), times=None)

    job = take_down(current, id if what == "a document" else "1")

    assert job.result.status == "failed"
    assert job.result.next_command.startswith("demi-ops takedown")
    assert world.public_sees(current, id) == set()


def test_a_run_that_hid_nothing_claims_nothing(current, id):
    current.faults.on(lambda request: request.service == "search" or cosmos_write()(request), answer(403), times=None)

    page = report(take_down(current, id))

    assert "Cosmos is hidden" not in page
    assert "Held at" not in page


# The record of the incident


def test_the_audit_trail_has_the_reason_and_the_operator(current, id):
    world.staff_take_down(current, "2")

    job = take_down(current, f"{id},2", current.audit_variables, level="team")

    events = {event["TargetId"]: event for event in current.audit.events}
    assert {id: (each["Action"], each["TargetType"], each["ProjectId"]) for id, each in events.items()} == {
        id: ("record.takedown", "document", "1"),
        "2": ("record.narrow", "project", "2"),
    }
    assert events[id]["Detail"] == {"from": 4, "to": 1, "confirmed": True, "reason": REASON}
    assert events[id]["ActorId"] == f"{job.result.user}@{job.result.host}"


def test_a_hold_that_landed_is_audited_although_another_write_failed(current, id):
    current.faults.on(cosmos_write("chunks"), answer(403), times=None)

    take_down(current, id, current.audit_variables)

    assert [event["TargetId"] for event in current.audit.events] == [id]


def test_an_audit_trail_that_is_down_fails_the_run_after_the_hiding(current, id):
    current.faults.on(lambda request: request.service == "audit", answer(500), times=None)

    assert failed_gates(take_down(current, id, current.audit_variables)) == ["audited"]
    assert world.public_sees(current, id) == set()


def test_the_rerun_sends_the_event_that_the_first_run_couldnt(current, id):
    outage = current.faults.on(lambda request: request.service == "audit", answer(403), times=2)
    for _ in range(3):
        take_down(current, id, current.audit_variables)

    assert outage.fired == 2
    assert [(each["Action"], each["Detail"]["from"]) for each in current.audit.events] == [("record.takedown", 4)]


def test_the_report_ends_with_what_is_left_for_a_person(current, id):
    page = report(take_down(current, id, reason="<b>A minor</b>"))

    assert "&lt;b&gt;A minor" in page
    for left in ("az afd endpoint purge", "Eagle is not told", "be recalled"):
        assert left in page


# What is refused


def test_an_id_that_names_nothing_is_refused_before_any_write(current, id):
    job = take_down(current, f"{id},{'f' * 24}")

    assert job.result.status == "refused"
    assert f"No document or project in DEMI has the id {'f' * 24}" in job.result.message
    assert writes(current) == []


@pytest.mark.parametrize(
    ("kind", "advice"), [("period", "take its project down"), ("comment", "Unpublish it"), ("group", "in Eagle")]
)
def test_a_row_without_a_hold_is_refused_with_what_to_do(current, kind, advice):
    world.add_children(current, "1")

    job = take_down(current, kind)

    assert "can't have a hold" in job.result.message
    assert advice in job.result.message
    assert writes(current) == []


def test_a_notification_is_refused(current):
    job = take_down(current, world.notification_with_a_document(current))

    assert "take its documents down by their own ids" in job.result.message


@pytest.mark.parametrize(("given", "missing"), [({"ids": "1"}, "reason"), ({"reason": "Why"}, "ids")])
def test_it_needs_ids_and_a_reason(current, given, missing):
    assert f"{missing} is required" in run(Takedown, current, live=True, **given).result.message


def test_a_reason_of_spaces_is_none(current):
    assert "reason is required" in take_down(current, "1", reason="  ").result.message


def test_the_command_takes_links_as_plain_arguments(current, id):
    project = world.project(current, "1")["eagleId"]
    link = f"https://eagle.example/admin/p/{project}/project-documents/detail/{id}"

    done = command_without_a_kernel("takedown", link, "2", "--reason", REASON, "--live", env=variables(current))

    assert done.exit_code == 0, done.output
    assert [bool(world.public_sees(current, each)) for each in (id, "2", "1")] == [False, False, True]


@pytest.mark.parametrize("reason", [["--reason", "s.", "3"], ["--reason=s.", "3"]])
def test_the_rest_of_a_reason_without_quotes_isnt_taken_for_an_id(current, id, reason):
    done = CliRunner().invoke(app, ["takedown", id, *reason, "--live"], env=variables(current))

    assert (done.exit_code, "quotes" in done.output, writes(current)) == (2, True, [])


# Lifting it


@pytest.mark.parametrize("what", ["a document", "a project"])
def test_restore_lifts_it_only_on_a_persons_word(current, id, what):
    bookkeeping = {"updatedAt", "itemHash", "isPublished", "cascadePendingAt", "levelHeldAt", *PENDING_PAIR}
    was = contents(current, ignoring=bookkeeping)
    folder = take_down(current, id if what == "a document" else "1").run.folder.path

    assert "takedown_lifted" in failed_gates(run(Restore, current, run=folder, live=True))
    assert world.public_sees(current, id) == set()

    assert run(Restore, current, run=folder, live=True, republish=True).result.status == "passed"
    assert contents(current, ignoring=bookkeeping) == was
    assert (world.document(current, id) if what == "a document" else world.project(current, "1"))["levelHeldAt"] is None

    lifted = contents(current)
    assert run(Restore, current, run=folder, live=True, republish=True).result.warnings == []
    assert contents(current) == lifted


def test_lifting_it_under_a_held_project_gives_the_text_back_its_own_level(current, id):
    take_down(current, world.document(current, id)["projectId"])

    run(Restore, current, run=take_down(current, id).run.folder.path, live=True, republish=True)

    assert all("public" in chunk["read"] for chunk in world.chunks(current, id))
    assert world.public_sees(current, id) == set()


def test_the_reports_of_a_takedown_and_of_its_lifting_have_no_false_link_or_difference(current, id):
    taken = take_down(current, id)

    lifted = run(Restore, current, run=taken.run.folder.path, live=True, republish=True)

    assert "continues the live run" not in report(taken)
    assert "✗ differs" not in report(lifted)
    assert f"{len(world.chunks(current, id))} written along with their document" in report(lifted)


def test_it_says_how_to_lift_it_and_that_restore_counts_the_chunks_that_it_raises(current, id):
    job = take_down(current, id)
    assert f"demi-ops restore {job.run.folder.path} --env dev" in job.result.next_note

    lifted = run(Restore, current, run=job.run.folder.path, live=True, republish=True)

    assert f"Chunks given their document's level: {len(world.chunks(current, id))}." in lifted.result.headline


def test_restore_lifts_it_from_a_project_and_its_twin(current):
    ids = with_a_twin(current)

    run(Restore, current, run=take_down(current, ids[0]).run.folder.path, live=True, republish=True)

    assert [world.project(current, id)["isPublished"] for id in ids] == [True, True]


def test_restore_lifts_it_from_a_document_that_has_moved_and_a_track_row_that_has_taken_over(current):
    twin = world.eagle_only_project(current)["id"]
    id, other = (row["id"] for row in world.documents(current, twin)[:2])
    folders = [take_down(current, each).run.folder.path for each in (id, twin)]
    world.track_gains_the_eagle_only_project(current)
    run(Seed, current, live=True)

    for folder in reversed(folders):
        assert run(Restore, current, run=folder, live=True, republish=True).result.warnings == []

    assert [bool(world.public_sees(current, each)) for each in ("900", id, other)] == [True] * 3


def test_restore_says_what_to_do_about_a_document_with_two_copies(current, id):
    current.cosmos.put("documents", world.document(current, id) | {"projectId": "2"})

    job = run(Restore, current, run=take_down(current, id).run.folder.path, live=True, republish=True)

    assert "Have a seed of its id leave one" in job.result.next_note


def test_lifting_a_projects_takedown_leaves_hidden_what_eagle_has_hidden_since(current):
    rows = world.add_one_of_each(current)
    folder = take_down(current, "1").run.folder.path
    datasets = ("RecentActivity", "CommentPeriod", "Comment")
    for dataset in datasets:
        world.eagle(current).edit(dataset, rows[dataset]["id"], Push.STAMPED, read=UNPUBLISHED)

    run(Restore, current, run=folder, live=True, republish=True)

    assert [world.public_sees(current, rows[dataset]["id"]) for dataset in datasets] == [set()] * 3


def test_a_project_that_stayed_hidden_when_its_takedown_was_lifted_can_be_republished(current, id):
    folder = take_down(current, "1").run.folder.path
    world.eagle_unpublishes_project(current, "1")
    lifted = run(Restore, current, plan=run(Restore, current, run=folder).run.folder.path, live=True)
    assert "--republish lifts that" in " ".join(lifted.result.warnings)

    job = run(Restore, current, run=folder, live=True, republish=True)

    assert job.result.warnings == []
    assert world.public_sees(current, id)


def test_a_reviewed_plan_lifts_it(current, id):
    dry = run(Restore, current, run=take_down(current, id).run.folder.path)

    assert "This lifts a takedown" in " ".join(dry.result.warnings)
    assert run(Restore, current, plan=dry.run.folder.path, live=True).result.warnings == []
    assert "a read of its row" in world.public_sees(current, id)


@pytest.mark.parametrize("by", ["staff", "another takedown"])
def test_restore_leaves_a_later_hold(current, id, by):
    first = take_down(current, id).run.folder.path
    if by == "staff":
        App(current).take_down_document(world.document(current, id), 1)
    else:
        take_down(current, id)

    run(Restore, current, run=first, live=True, republish=True)

    assert world.document(current, id)["levelHeldAt"]
    assert world.public_sees(current, id) == set()
    assert {"public" in row["read"] for row in world.chunks(current, id)} == {False}


def test_restore_keeps_an_earlier_hold(current, id):
    App(current).take_down_document(world.document(current, id))
    held_at = world.document(current, id)["levelHeldAt"]

    job = run(Restore, current, run=take_down(current, id, level="team").run.folder.path, live=True, republish=True)

    assert "get back an earlier hold, and stay hidden: 1" in " ".join(job.result.warnings)
    assert (world.document(current, id)["read"], world.document(current, id)["levelHeldAt"]) == (STAFF, held_at)


def test_a_row_whose_takedown_was_lifted_still_goes_with_the_seed_that_made_it(current, id):
    world.app_deletes(current, id, "1")
    made_it = run(Seed, current, live=True).run.folder.path

    for folder in (take_down(current, id).run.folder.path, made_it):
        run(Restore, current, run=folder, live=True, republish=True)

    assert world.copies(current, id) == []


def test_restoring_an_earlier_seed_doesnt_lift_it(current, id):
    world.eagle_edits(current, "Document", id, read=["staff"])
    hid_it = run(Seed, current, live=True).run.folder.path
    world.eagle_edits(current, "Document", id, read=PUBLIC)
    take_down(current, id)

    run(Restore, current, run=hid_it, live=True, republish=True)
    push_and_cascade_everything(current)

    assert world.public_sees(current, id) == set()
