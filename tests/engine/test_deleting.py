"""A delete is recorded in its row, so that anyone can finish it, and no document claims text that it lacks."""

import json

import pytest

from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.runs.files import replace_file
from ops.sandbox.faults import after, any_write, before, cosmos_write, lose_reply, search_write
from tests import world
from tests.app.demi import App
from tests.support import contents, failed_gates, run, run_until_cut_off, table, writes
from tests.world import EARLIER, STAFF, traces

RECONCILE = {"live": True, "reconcile": True}
STEPS = ["documents", "search", "search", "chunks", "search", "audit", "documents", "search"]


@pytest.fixture
def record(current):
    """Eagle's record of a stored document with chunks. Eagle has deleted it."""
    record = current.eagle.get("Document", world.extracted(current)[0])
    current.eagle.delete("Document", record["_id"])
    return record


@pytest.fixture
def gone(record):
    return record["_id"]


@pytest.fixture
def another_user(tmp_path):
    return {"XDG_STATE_HOME": tmp_path / "other-state", "DEMI_RUNS_DIR": tmp_path / "other-runs"}


def republish(sandbox, record, **values):
    sandbox.eagle.put("Document", record | values)
    App(sandbox).push_document(record | values)


def test_a_delete_marks_the_row_first_and_removes_it_last_and_is_logged_and_audited(current, gone):
    seed = run(Seed, current, current.audit_variables, **RECONCILE)

    assert seed.result.headline == "Deleted 1 document."
    assert traces(current, gone) == (0, 0, 0)
    assert [each.path.split("/")[4] if each.service == "cosmos" else each.service for each in writes(current)] == STEPS
    (log,) = seed.run.folder.path.glob("reconcile-*.ndjson")
    assert json.loads(log.read_text()) == {"label": "documents", "id": gone, "partitionKey": "1", "deleted": True}
    (event,) = current.audit.events
    assert event.items() >= {"Action": "document.delete", "TargetId": gone, "Outcome": "success"}.items()


@pytest.mark.parametrize("step", range(len(STEPS)))
def test_another_user_finishes_a_delete_that_was_cut_off_after_any_step(current, gone, another_user, step):
    first = run_until_cut_off(Seed, current, any_write(), skip=step, env=current.audit_variables, **RECONCILE)

    assert first.result.headline != "Nothing was changed."
    for row in world.copies(current, gone):
        assert (row["read"], row["isDeleted"], row["contentExtracted"]) == (STAFF, True, False)
    assert run(Seed, current, current.audit_variables | another_user, **RECONCILE).result.status == "passed"
    assert traces(current, gone) == (0, 0, 0)
    assert {(event["TargetId"], event["Outcome"]) for event in current.audit.events} == {(gone, "success")}


def test_a_plain_seed_leaves_a_delete_that_was_cut_off_hidden_and_lists_it(current, gone):
    run_until_cut_off(Seed, current, any_write(), **RECONCILE)

    assert [row["Id"] for row in table(run(Seed, current, live=True), "half_deleted")] == [gone]
    assert world.document(current, gone)["read"] == STAFF


def test_a_fetch_that_serves_it_again_calls_the_delete_off_and_a_restore_brings_the_text(current, record, another_user):
    id, whole = record["_id"], traces(current, record["_id"])
    first = run_until_cut_off(Seed, current, cosmos_write("chunks"), **RECONCILE)
    current.eagle.put("Document", record)

    run(Seed, current, another_user, live=True)
    row = world.document(current, id)
    assert (row["isPublished"], row["contentExtracted"], row.keys() & {"isDeleted", "opsDelete"}) == (
        True,
        False,
        set(),
    )

    run(Restore, current, run=first.run.folder.path, live=True)
    current.search.run_indexers()
    assert (traces(current, id), world.document(current, id)["contentExtracted"]) == (whole, True)


@pytest.mark.parametrize(
    ("match", "skip"),
    [(search_write("chunks"), 0), (cosmos_write("chunks"), 0), (cosmos_write("documents"), 1)],
    ids=["index", "chunks", "row"],
)
def test_a_push_calls_the_delete_off_and_the_document_gets_everything_back(current, record, match, skip):
    id, whole = record["_id"], traces(current, record["_id"])
    current.faults.on(match, before(lambda: republish(current, record, type="new")), skip=skip)

    seed = run(Seed, current, current.audit_variables, **RECONCILE)
    current.search.run_indexers()

    assert (seed.result.status, seed.result.counters["documents"]["deleted"]) == ("passed", 0)
    assert "Deletes that were begun and called off: 1" in seed.result.headline
    assert (traces(current, id), world.document(current, id)["contentExtracted"]) == (whole, True)
    assert {chunk["typeId"] for chunk in world.chunks(current, id)} == {"new"}
    assert [event["Outcome"] for event in current.audit.events] in ([], ["success", "failure"])


def test_a_row_that_is_written_to_before_it_is_marked_is_only_hidden(current, gone):
    whole = traces(current, gone)
    current.faults.on(any_write(), before(lambda: world.app_writes(current, "documents", gone, pdfTitle="Found")))

    assert run(Seed, current, **RECONCILE).result.headline == "Updated 1 document. Made less visible: 1."
    assert traces(current, gone) == whole


def test_a_row_that_is_sealed_mid_delete_is_never_written_again(current, gone):
    sealed = []
    seal = before(
        lambda: sealed.append(world.app_writes(current, "documents", gone, read=["compliance"], sealedAt="x"))
    )
    current.faults.on(search_write(), seal)

    run(Seed, current, **RECONCILE)

    assert [world.document(current, gone)] == sealed
    assert world.chunks(current, gone)


@pytest.mark.parametrize("step", [3, 6])
def test_text_that_the_reset_has_extracted_again_goes_too(current, gone, step):
    row = world.document(current, gone)

    def extract():
        if world.copies(current, gone):
            App(current).extract(world.document(current, gone))
        else:
            current.cosmos.put("chunks", {"id": "late", "documentId": gone, "read": row["read"], "content": "Late"})
        current.search.run_indexers()

    current.faults.on(any_write(), after(extract), skip=step)

    assert run(Seed, current, current.audit_variables, **RECONCILE).result.headline == "Deleted 1 document."
    assert traces(current, gone) == (0, 0, 0)


def test_text_that_is_on_its_way_back_gives_way_to_a_takedown(current, gone):
    folder = run(Seed, current, **RECONCILE).run.folder.path
    hold = {"read": ["team"], "ownRead": ["team"], "levelHeldAt": EARLIER}
    current.faults.on(cosmos_write("chunks"), before(lambda: world.app_writes(current, "documents", gone, **hold)))

    run(Restore, current, run=folder, live=True, republish=True)

    assert {tuple(chunk["read"]) for chunk in world.chunks(current, gone)} == {("team",)}


def test_a_refused_index_delete_keeps_the_chunks_and_stops_the_deletes(current, gone):
    other = world.extracted(current)[1]
    current.eagle.delete("Document", other)
    chunks = contents(current)["chunks"]
    current.search.refused_keys = {world.index_rows(current, gone)[0]["id"]: 403}

    seed = run(Seed, current, current.audit_variables, **RECONCILE)

    assert failed_gates(seed) == ["writes_landed"]
    assert "Deletes that were begun and not finished: 1" in seed.result.headline
    assert contents(current)["chunks"] == chunks
    assert world.document(current, other)["read"] == STAFF
    assert "opsDelete" not in world.document(current, other)
    assert [event["Outcome"] for event in current.audit.events] == ["failure"]


@pytest.mark.parametrize("step", range(len(STEPS)))
def test_a_lost_reply_changes_nothing(current, gone, step):
    current.faults.on(any_write(), lose_reply(), skip=step)

    assert run(Seed, current, current.audit_variables, **RECONCILE).result.headline == "Deleted 1 document."
    assert traces(current, gone) == (0, 0, 0)


def leave_open_as_the_first_release_did(sandbox, id):
    """Cut off after the chunks went."""
    delete = {"container": "documents", "row": world.document(sandbox, id), "chunks": world.chunks(sandbox, id)}
    path = run(Seed, sandbox, only="boundaries").run.target.state_file("open-delete.json")
    replace_file(path, json.dumps(delete | {"source": "seed --reconcile", "format": 1}).encode())
    for chunk in delete["chunks"]:
        sandbox.cosmos.delete("chunks", chunk["id"], id)
    return path


@pytest.mark.parametrize("since", ["nothing", "the row went"])
def test_a_delete_that_the_first_release_left_open_is_ended(current, since):
    id = world.extracted(current)[0]
    whole, path = traces(current, id), leave_open_as_the_first_release_did(current, id)
    if since == "the row went":
        current.cosmos.delete("documents", id, "1")
        current.eagle.delete("Document", id)

    assert "cut off in the middle of a delete" in run(Seed, current).result.warnings[-1]

    assert run(Seed, current, current.audit_variables, live=True).result.status == "passed"

    assert not path.exists()
    if since == "the row went":
        assert (traces(current, id), len(current.audit.events)) == ((0, 0, 0), 1)
    else:
        assert (world.document(current, id)["contentExtracted"], traces(current, id)[1]) == (True, whole[1])


DELETE = '"operationType":"Delete"'
WITH_PROJECTS = RECONCILE | {"include_unpublished": True}


@pytest.fixture
def late(current):
    """Eagle has deleted a project. As its row goes, the app files a document under it, which this is."""
    project = world.eagle_only_project(current)
    documents = world.documents(current, project["id"])
    for row in documents:
        current.eagle.delete("Document", row["id"])
    current.eagle.delete("Project", project["eagleId"])
    row = documents[0] | {"id": "e" * 24, "eagleId": "e" * 24, "read": STAFF, "isPublished": False}
    row |= {"contentExtracted": False, "sourceSystem": "demi"}
    current.faults.on(cosmos_write("projects", containing=DELETE), before(lambda: current.cosmos.put("documents", row)))
    return row


def test_a_project_that_a_push_brings_back_before_we_do_isnt_counted_as_created(current, late):
    pushed = world.project(current, late["projectId"]) | {"updatedAt": "2999-01-01T00:00:00.000Z"}
    push = before(lambda: current.cosmos.put("projects", pushed))
    create = current.faults.on(cosmos_write("projects", containing='"operationType":"Create"'), push)

    job = run(Seed, current, **WITH_PROJECTS)

    assert (create.fired, job.result.status, job.result.counters["projects"]["created"]) == (1, "passed", 0)


def test_a_project_that_we_put_back_is_counted_although_the_reply_is_lost(current, late):
    create = current.faults.on(cosmos_write("projects", containing='"operationType":"Create"'), lose_reply())

    job = run(Seed, current, **WITH_PROJECTS)

    assert (create.fired, job.result.status, job.result.counters["projects"]["created"]) == (1, "passed", 1)


@pytest.fixture
def killed_after_the_delete(current, late):
    def is_the_look_after_the_delete(request):
        return request.service == "cosmos" and world.project(current, late["projectId"]) is None

    return run_until_cut_off(Seed, current, is_the_look_after_the_delete, **WITH_PROJECTS).run.folder.path


def test_a_rerun_gives_a_late_document_its_project_back(current, late, killed_after_the_delete):
    assert run(Seed, current, **WITH_PROJECTS).result.status == "passed"

    assert world.project(current, late["projectId"])["read"] == STAFF


def test_without_that_runs_journal_a_rerun_and_verify_say_so(current, late, killed_after_the_delete, another_user):
    def named():
        return [row["Id"] for row in table(run(Verify, current), "findings") if row["Code"] == "no_parent"]

    rerun = run(Seed, current, another_user, **WITH_PROJECTS)

    assert f"Projects that have documents and no row: {late['projectId']}" in " ".join(rerun.result.warnings)
    assert named() == [late["id"]]
    assert run(Restore, current, run=killed_after_the_delete, live=True).result.status == "passed"
    assert named() == []
