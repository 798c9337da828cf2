import json
from pathlib import Path

import pytest

from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.seed import Seed
from ops.model.ceiling import ceiling
from ops.sandbox import Corpus
from ops.sandbox.faults import after, answer, any_write, before, cosmos_write, eagle_lookup, eagle_page, search_write
from tests import world
from tests.support import applying, contents, failed_gates, report, run, table, writes
from tests.world import EARLIER, STAFF, traces


@pytest.fixture
def gone(current):
    """A stored document with chunks, which Eagle has deleted."""
    id = world.extracted(current)[0]
    current.eagle.delete("Document", id)
    return id


def reconcile(sandbox, env=None, **parameters):
    return run(Seed, sandbox, env, live=True, reconcile=True, **parameters)


def log_of(job):
    (path,) = job.run.folder.path.glob("reconcile-*.ndjson")
    return [json.loads(line) for line in path.read_text().splitlines()]


def delete_upstream(sandbox, count):
    for row in world.documents(sandbox)[:count]:
        sandbox.eagle.delete("Document", row["id"])


def test_without_reconcile_nothing_is_deleted(current, gone):
    whole = world.traces(current, gone)

    run(Seed, current, live=True)

    assert world.traces(current, gone) == whole


def test_the_log_goes_to_reconcile_log_and_a_dry_run_writes_it_too(current, gone, tmp_path):
    run(Seed, current, {"RECONCILE_LOG": tmp_path / "log.ndjson"}, reconcile=True)

    assert json.loads((tmp_path / "log.ndjson").read_text())["deleted"] is False
    assert reconcile(current, {"RECONCILE_LOG": tmp_path / "no/such"}).result.status == "refused"


@pytest.mark.parametrize(
    ("rows", "max_surplus", "expected"),
    [
        (0, None, 50),
        (2500, None, 50),
        (2501, None, 51),
        (60_578, None, 1212),
        (60_578, 100, 1212),
        (60_578, 1213, 1213),
    ],
)
def test_the_ceiling_is_the_largest_of_its_three_terms(rows, max_surplus, expected):
    assert ceiling(rows, max_surplus) == expected


@pytest.mark.parametrize(
    ("documents", "options", "limit"), [(120, {}, 50), (120, {"max_surplus": 55}, 55), (2700, {}, 54)], ids=str
)
def test_each_term_of_the_ceiling_passes_at_its_limit_and_refuses_one_more(open_sandbox, documents, options, limit):
    sandbox = open_sandbox("current", Corpus(documents=documents, projects=10, chunks_per_document=1))
    delete_upstream(sandbox, limit)
    at_limit = run(Seed, sandbox, {"SEARCH_ENDPOINT": None}, reconcile=True, **options)
    delete_upstream(sandbox, limit + 1)
    world.eagle_edits(sandbox, "Project", world.project(sandbox, "1")["eagleId"], region="Not written either")

    over = reconcile(sandbox, **options)

    assert at_limit.result.status == "passed"
    assert failed_gates(over) == ["surplus_documents"]
    assert f"over the limit of {limit}" in over.result.message
    assert f"--max-surplus {limit + 1}" in over.result.message
    assert len(log_of(over)) == limit + 1
    assert writes(sandbox) == []


def test_too_many_surplus_projects_stop_the_documents_deletes_too(current, gone):
    for n in range(51):
        hidden = {"id": f"eagle-x{n}", "eagleId": f"x{n}", "read": STAFF, "isPublished": False}
        current.cosmos.put("projects", world.eagle_only_project(current) | hidden)

    assert failed_gates(reconcile(current, include_unpublished=True)) == ["surplus_projects"]
    assert writes(current) == []


def test_a_live_reconcile_without_search_or_any_without_cosmos_is_refused(current, gone):
    assert "SEARCH_ENDPOINT" in reconcile(current, {"SEARCH_ENDPOINT": None}).result.message
    assert run(Seed, current, {"COSMOS_ENDPOINT": None}, reconcile=True).result.status == "refused"
    assert current.requests == []


def test_no_delete_follows_a_failed_gate(current, gone):
    world.track_gains(current, {"track_project_id": 8_000_001, "name": "Invented"})

    assert reconcile(current).result.status == "failed"
    assert writes(current) == []


def test_no_delete_follows_a_failed_write(current, gone):
    whole = traces(current, gone)
    world.eagle_edits(current, "Document", world.extracted(current)[1], description="New")
    current.faults.on(cosmos_write("documents", containing="New"), answer(400), times=None)

    seed = reconcile(current)

    assert failed_gates(seed) == ["writes_landed"]
    assert traces(current, gone) == whole
    assert log_of(seed)[0]["deleted"] is False


@pytest.mark.large_corpus
def test_a_live_document_that_paging_skipped_is_held(current):
    records = list(current.eagle.rows("Document"))

    def delete_one_that_was_read_and_add_another():
        current.eagle.delete("Document", records[0]["_id"])
        current.eagle.put("Document", records[0] | {"_id": "f" * 24})

    current.faults.on(eagle_page("Document", 0), after(delete_one_that_was_read_and_add_another))

    seed = reconcile(current)

    assert [(row["Id"], row["Why"]) for row in table(seed, "held")] == [
        (records[100]["_id"], "Eagle still serves it when asked by id")
    ]
    assert log_of(seed)[0]["keptLive"] is True
    assert world.document(current, records[100]["_id"])


def test_a_document_that_eagle_serves_again_after_the_plan_stays(current):
    record = current.eagle.get("Document", world.extracted(current)[0])
    current.eagle.delete("Document", record["_id"])
    current.faults.on(
        lambda request: record["_id"] in request.query.get("and[_id]", []),
        after(lambda: current.eagle.put("Document", record)),
    )

    seed = reconcile(current)

    assert seed.result.counters["documents"].items() >= {"surplus": 1, "deleted": 0}.items()
    assert writes(current) == []


def test_a_lookup_that_answers_nothing_at_all_proves_nothing(current, gone):
    current.faults.on(eagle_lookup(), answer(200, [{"searchResults": [], "meta": []}]), times=None)

    assert "lookup by id is unreliable" in reconcile(current).result.message
    assert writes(current) == []


@pytest.mark.parametrize(
    ("values", "why"),
    [
        ({"read": STAFF, "ownRead": STAFF}, "isn't public"),
        ({"read": STAFF, "isDeleted": True}, "isn't public"),
        ({"read": ["compliance"], "sealedAt": EARLIER}, "sealed"),
        ({"documentSource": "UPDATE"}, "an Update's image"),
    ],
)
def test_rows_that_an_anonymous_fetch_cant_judge_are_held(current, gone, values, why):
    world.app_writes(current, "documents", gone, **values)

    seed = reconcile(current)

    assert why in table(seed, "held")[0]["Why"]
    assert seed.result.counters["documents"].items() >= {"surplus": 0, "held": 1}.items()
    assert not any(map(cosmos_write(), current.requests))


def test_include_unpublished_lifts_that_hold_but_not_a_seal(current, gone):
    sealed = world.extracted(current)[1]
    current.eagle.delete("Document", sealed)
    world.app_writes(current, "documents", gone, read=STAFF)
    world.app_writes(current, "documents", sealed, read=["compliance"], sealedAt=EARLIER)

    reconcile(current, include_unpublished=True)

    assert (len(world.copies(current, gone)), len(world.copies(current, sealed))) == (0, 1)


def test_a_document_that_eagle_files_under_an_unknown_parent_is_held_and_capped(current):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, project="nobody")

    assert "parent isn't in the registry" in table(reconcile(current), "held")[0]["Why"]
    assert world.document(current, id)["read"] == STAFF


@pytest.mark.parametrize("by_project", [False, True])
def test_keep_ids_spares_a_document_or_all_of_a_projects(current, gone, tmp_path, by_project):
    (tmp_path / "keep.txt").write_text(f"{'1' if by_project else gone}\n")

    seed = reconcile(current, keep_ids="keep.txt")

    assert log_of(seed)[0]["kept"] is True
    assert writes(current) == []


@pytest.fixture
def gone_project(current):
    """An Eagle-only project that Eagle has deleted, with its documents."""
    row = world.eagle_only_project(current)
    current.eagle.delete("Project", row["eagleId"])
    for document in world.documents(current, row["id"]):
        current.eagle.delete("Document", document["id"])
    return row["id"]


@pytest.mark.large_corpus
def test_a_project_goes_after_its_documents_but_a_track_row_never_does(current, gone_project):
    current.eagle.delete("Project", world.project(current, "5")["eagleId"])

    seed = reconcile(current, include_unpublished=True)

    assert [line["label"] for line in log_of(seed)] == ["documents"] * 4 + ["projects"]
    assert world.project(current, gone_project) is None
    assert gone_project not in {row["id"] for row in current.search.rows("projects")}
    assert world.project(current, "5")["read"] == STAFF


def test_a_project_with_a_held_document_is_held_and_capped(current, gone_project):
    world.app_writes(current, "documents", world.documents(current, gone_project)[0]["id"], documentSource="UPDATE")

    seed = reconcile(current, include_unpublished=True)

    assert seed.result.counters["projects"].items() >= {"held": 1, "deleted": 0}.items()
    assert world.project(current, gone_project)["read"] == STAFF
    assert len(world.documents(current, gone_project)) == 1


def test_a_project_whose_document_turns_out_to_stay_is_capped_with_it(current, gone_project):
    last = max(row["id"] for row in world.documents(current, gone_project))
    current.faults.on(any_write(), before(lambda: world.app_writes(current, "documents", last, pdfTitle="Found")))

    assert reconcile(current, include_unpublished=True).result.status == "passed"
    assert world.project(current, gone_project)["read"] == world.document(current, last)["read"] == STAFF


def test_a_review_shows_each_row_with_what_would_go_and_calls_out_an_emptied_project(current, gone, gone_project):
    _, chunks, index_rows = traces(current, gone)

    review = run(ReconcileReview, current, include_unpublished=True)

    shown = next(row for row in table(review, "losses") if row["Id"] == gone)
    assert (shown["Chunks"], shown["Index rows"]) == (str(chunks), str(index_rows))
    assert shown["Name"] == world.document(current, gone)["displayName"]
    assert gone_project in review.result.warnings[0]
    assert "A live run would be allowed" in report(review)
    assert review.result.next_command == applying(review)
    assert writes(current) == []


def test_a_review_without_search_says_unknown_and_that_a_live_run_would_be_refused(current, gone):
    review = run(ReconcileReview, current, {"SEARCH_ENDPOINT": None})

    assert review.result.details["losses"]["indexRows"] is None
    assert "A live run would be refused, for" in report(review)


def test_a_review_cant_be_made_live(current, gone):
    assert run(ReconcileReview, current, live=True).result.status == "refused"


def test_an_emptied_twin_that_is_surplus_is_deleted_and_not_narrowed_instead(current):
    twin = world.track_gains_the_eagle_only_project(current)
    run(Seed, current, live=True)
    current.eagle.delete("Project", world.project(current, twin)["eagleId"])

    assert reconcile(current).result.counters["projects"].items() >= {"surplus": 1, "deleted": 1}.items()
    assert world.project(current, twin) is None


def test_a_keep_id_that_names_no_row_stops_a_run_that_would_delete(current, gone, tmp_path):
    (tmp_path / "keep.txt").write_text(gone[:-1])

    assert failed_gates(reconcile(current, keep_ids="keep.txt")) == ["keep_ids_known"]
    assert writes(current) == []
    assert gone[:-1] in run(Seed, current, keep_ids="keep.txt").result.warnings[-1]


@pytest.mark.parametrize("options", [{}, {"reconcile": True, "include_unpublished": True}], ids=["plain", "reconcile"])
def test_a_project_in_the_keep_file_is_left_as_it_is(current, gone_project, tmp_path, options):
    (tmp_path / "keep.txt").write_text(gone_project)

    assert run(Seed, current, live=True, keep_ids="keep.txt", **options).result.status == "passed"
    assert writes(current) == []


@pytest.mark.large_corpus
def test_a_project_that_demi_owns_is_always_held_with_its_documents(current, gone_project):
    world.app_writes(current, "projects", gone_project, demiOwnedAt=EARLIER)

    seed = reconcile(current, include_unpublished=True)

    assert (seed.result.counters["projects"]["held"], seed.result.counters["documents"]["held"]) == (1, 4)
    assert world.project(current, gone_project)
    assert len(world.documents(current, gone_project)) == 4


@pytest.mark.parametrize("values", [{"id": "5" * 24, "eagleId": "5" * 24}, {"documentSource": "UPDATE"}])
def test_a_document_that_eagle_can_never_answer_for_is_held_whatever_the_flags(current, values):
    row = world.documents(current)[0] | {"id": "f" * 24, "eagleId": "f" * 24} | values
    current.cosmos.put("documents", row)

    assert reconcile(current, include_unpublished=True).result.counters["documents"]["held"] == 1
    assert writes(current) == []


def hide_a_parent(sandbox, kind):
    """Returns its id, as documents hold it."""
    sandbox.eagle.hides_documents_of_hidden_projects = True
    if kind == "project":
        world.eagle_unpublishes_project(sandbox, "5")
        return "5"
    id = world.notification_with_a_document(sandbox)
    world.eagle_edits(sandbox, "ProjectNotification", id, read=STAFF)
    return id


@pytest.mark.parametrize("after_a_plain_seed", [False, True])
@pytest.mark.parametrize("kind", ["project", "notification"])
def test_documents_that_eagle_hides_with_their_parent_are_narrowed_and_held(current, kind, after_a_plain_seed):
    parent = hide_a_parent(current, kind)
    ids, chunks = [row["id"] for row in world.documents(current, parent)], contents(current)["chunks"]
    if after_a_plain_seed:
        run(Seed, current, live=True)

    assert reconcile(current).result.counters["documents"].items() >= {"held": len(ids), "deleted": 0}.items()
    assert {tuple(world.document(current, id)["read"]) for id in ids} == {("staff",)}
    assert contents(current)["chunks"] == chunks
    assert reconcile(current, include_unpublished=True).result.counters["documents"]["deleted"] == len(ids)


def test_a_document_under_a_row_that_has_lost_its_link_is_spared(current):
    id = world.extracted(current, "5")[0]
    current.eagle.hides_documents_of_hidden_projects = True
    world.eagle_unpublishes_project(current, "5")
    unlinked = {"id": "900", "sourceSystem": "track", "eagleId": None, "read": world.STAFF, "isPublished": False}
    current.cosmos.put("projects", unlinked)
    current.cosmos.put("documents", world.document(current, id) | {"projectId": "900"})
    current.cosmos.delete("documents", id, "5")

    job = reconcile(current)

    assert world.chunks(current, id)
    assert "Its project has no Eagle id" in str(table(job, "held"))


def test_a_parent_that_is_hidden_after_the_plan_saves_its_documents(current):
    current.eagle.delete("Document", id := world.extracted(current, "5")[0])
    current.faults.on(cosmos_write(), before(lambda: hide_a_parent(current, "project")))
    world.eagle_edits(current, "Document", world.extracted(current)[0], description="Written before the deletes")

    assert reconcile(current).result.counters["documents"].items() >= {"surplus": 1, "deleted": 0}.items()
    assert world.chunks(current, id)


def test_a_reconcile_that_fails_after_narrowing_a_project_is_finished_by_its_rerun(current, gone):
    world.eagle_unpublishes_project(current, "1")
    current.faults.on(search_write(), answer(503), times=None)
    assert reconcile(current).result.status == "failed"
    assert world.too_visible(current) == []
    current.faults.clear()

    assert reconcile(current).result.counters["documents"]["deleted"] == 1
    assert traces(current, gone) == (0, 0, 0)


def test_a_plain_seed_lists_the_public_documents_that_eagle_no_longer_serves(current, gone):
    seed = run(Seed, current)

    assert [row["Id"] for row in table(seed, "unserved")] == [gone]
    assert "no longer serves them: 1" in seed.result.warnings[0]
    assert "demi-ops reconcile-review --env dev" in seed.result.warnings[0]
    assert gone in report(seed)


def test_a_surplus_that_couldnt_be_measured_is_unknown(current, gone):
    current.faults.on(eagle_lookup(), answer(503), times=None)

    review = run(ReconcileReview, current)

    assert review.result.counters["documents"]["surplus"] is None
    assert "The surplus is unknown" in report(review)
    assert "✓ within" not in report(review)


def test_a_review_that_fails_while_it_measures_its_deletes_has_a_report(current, gone):
    current.eagle.delete("Document", world.extracted(current)[1])
    current.faults.on(lambda request: request.service == "search", after(lambda: cosmos_goes_down(current)))

    review = run(ReconcileReview, current)

    assert (review.result.status, len(table(review, "losses"))) == ("failed", 1)
    assert gone in report(review)


def cosmos_goes_down(sandbox):
    sandbox.faults.on(lambda request: request.service == "cosmos", answer(503), times=None)


def test_an_empty_keep_file_stops_a_run_that_would_delete(current, gone):
    Path("keep.txt").write_text("# to be filled in\n")

    assert failed_gates(reconcile(current, keep_ids="keep.txt")) == ["keep_ids_given"]
    assert writes(current) == []


@pytest.mark.parametrize("since", ["used again", "deleted"])
def test_a_plan_keeps_the_ids_that_it_was_reviewed_with(current, gone, since):
    project, keep = world.eagle_only_project(current), Path("keep.txt")
    current.eagle.delete("Project", project["eagleId"])
    keep.write_text(project["id"])
    plan = run(Seed, current, reconcile=True, keep_ids=keep).run.folder.path
    keep.write_text(world.extracted(current)[1]) if since == "used again" else keep.unlink()

    assert run(Seed, current, live=True, plan=plan).result.status == "passed"

    assert world.project(current, project["id"])["isPublished"]
    assert world.copies(current, gone) == []
