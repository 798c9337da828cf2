import json

import pytest

from ops.errors import Refused
from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.seed import Seed
from ops.model.ceiling import ceiling
from ops.runs.id_file import read_id_file as read_keep_ids
from ops.sandbox import Corpus
from ops.sandbox.faults import after, answer, any_write, before, cosmos_write, eagle_lookup, eagle_page, search_write
from tests import world
from tests.support import contents, failed_gates, report, run, run_until_killed, table, writes
from tests.world import EARLIER, STAFF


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


def traces(sandbox, id):
    return len(world.copies(sandbox, id)), len(world.chunks(sandbox, id)), len(world.index_rows(sandbox, id))


def delete_upstream(sandbox, count):
    for row in world.documents(sandbox)[:count]:
        sandbox.eagle.delete("Document", row["id"])


def test_without_reconcile_nothing_is_deleted(current, gone):
    run(Seed, current, live=True)

    assert writes(current) == []


def test_a_delete_takes_index_rows_then_chunks_then_the_row_and_is_logged_and_audited(current, gone):
    seed = reconcile(current, current.audit_variables)

    assert seed.result.counters["documents"].items() >= {"surplus": 1, "deleted": 1, "held": 0}.items()
    assert traces(current, gone) == (0, 0, 0)
    order = [
        request.path.split("/")[4] if request.service == "cosmos" else request.service for request in writes(current)
    ]
    assert order == ["search", "search", "chunks", "documents", "search", "audit"]
    assert log_of(seed) == [{"label": "documents", "id": gone, "partitionKey": "1", "deleted": True}]
    (event,) = current.audit.events
    assert (
        event.items() >= {"Action": "document.delete", "TargetId": gone, "ProjectId": "1", "Outcome": "success"}.items()
    )


def test_the_log_goes_to_reconcile_log_and_a_dry_run_writes_it_too(current, gone, tmp_path):
    run(Seed, current, {"RECONCILE_LOG": tmp_path / "log.ndjson"}, reconcile=True)

    assert json.loads((tmp_path / "log.ndjson").read_text())["deleted"] is False
    assert reconcile(current, {"RECONCILE_LOG": tmp_path / "no/such"}).result.status == "refused"


def test_index_rows_that_the_indexer_pulls_mid_delete_go_too(current, gone):
    row = world.index_rows(current, gone)[0]
    current.faults.on(cosmos_write("documents"), before(lambda: current.search.put("chunks", row)))

    reconcile(current)

    assert traces(current, gone) == (0, 0, 0)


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
        current.cosmos.put("projects", world.eagle_only_project(current) | {"id": f"eagle-x{n}", "eagleId": f"x{n}"})

    assert failed_gates(reconcile(current)) == ["surplus_projects"]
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


def test_a_live_document_that_paging_skipped_is_held(current):
    records = list(current.eagle.rows("Document"))

    def delete_one_that_was_read_and_add_another():
        current.eagle.delete("Document", records[0]["_id"])
        current.eagle.put("Document", records[0] | {"_id": "f" * 24})

    current.faults.on(eagle_page("Document", 0), after(delete_one_that_was_read_and_add_another))

    seed = reconcile(current)

    assert [(row["Id"], row["Why"]) for row in table(seed, "held")] == [
        (records[100]["_id"], "Eagle still answers for it")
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
        ({"read": STAFF}, "isn't public"),
        ({"read": STAFF, "isDeleted": True}, "isn't public"),
        ({"read": ["compliance"], "sealedAt": EARLIER}, "sealed"),
        ({"eaglePushedAt": 9e12}, "Eagle pushed"),
    ],
)
def test_rows_that_an_anonymous_fetch_cant_judge_are_held(current, gone, values, why):
    world.app_writes(current, "documents", gone, **values)

    seed = reconcile(current)

    assert why in table(seed, "held")[0]["Why"]
    assert seed.result.counters["documents"].items() >= {"surplus": 0, "held": 1}.items()
    assert writes(current) == []


def test_include_unpublished_lifts_that_hold_but_not_a_seal(current, gone):
    sealed = world.extracted(current)[1]
    current.eagle.delete("Document", sealed)
    world.app_writes(current, "documents", gone, read=STAFF)
    world.app_writes(current, "documents", sealed, read=["compliance"], sealedAt=EARLIER)

    reconcile(current, include_unpublished=True)

    assert (len(world.copies(current, gone)), len(world.copies(current, sealed))) == (0, 1)


def test_a_stored_document_that_lost_its_parent_is_held(current):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, project="nobody")

    assert "parent isn't in the registry" in table(reconcile(current), "held")[0]["Why"]
    assert writes(current) == []


@pytest.mark.parametrize("by_project", [False, True])
def test_keep_ids_spares_a_document_or_all_of_a_projects(current, gone, tmp_path, by_project):
    (tmp_path / "keep.txt").write_text(f"{'1' if by_project else gone}\nmistyped\n")

    seed = reconcile(current, keep_ids="keep.txt")

    assert log_of(seed)[0]["kept"] is True
    assert "mistyped" in seed.result.warnings[0]
    assert writes(current) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_keep_ids_as_people_save_it(tmp_path, encoding):
    path = tmp_path / "keep.txt"
    path.write_text(' 5A1b \r\n# gardé\r\n\r\n"207",\r\neagle-9  # why', encoding=encoding, newline="")

    assert read_keep_ids(path) == {"5a1b", "207", "eagle-9"}


@pytest.mark.parametrize("line", ["a1, b2", "a1 b2", "5.88511E+31"])
def test_a_keep_ids_line_that_isnt_one_id_is_refused(tmp_path, line):
    (tmp_path / "keep.txt").write_text(f"a0\n{line}\n")

    with pytest.raises(Refused, match="line 2"):
        read_keep_ids(tmp_path / "keep.txt")


@pytest.fixture
def gone_project(current):
    """An Eagle-only project that Eagle has deleted, with its documents."""
    row = world.eagle_only_project(current)
    current.eagle.delete("Project", row["eagleId"])
    for document in world.documents(current, row["id"]):
        current.eagle.delete("Document", document["id"])
    return row["id"]


def test_a_project_goes_after_its_documents_but_a_track_row_never_does(current, gone_project):
    current.eagle.delete("Project", world.project(current, "5")["eagleId"])

    seed = reconcile(current)

    assert [line["label"] for line in log_of(seed)] == ["documents"] * 4 + ["projects"]
    assert world.project(current, gone_project) is None
    assert gone_project not in {row["id"] for row in current.search.rows("projects")}
    assert world.project(current, "5")["read"] == STAFF


def test_a_project_with_a_held_document_is_held_and_capped(current, gone_project):
    world.app_writes(current, "documents", world.documents(current, gone_project)[0]["id"], read=STAFF)

    seed = reconcile(current)

    assert seed.result.counters["projects"].items() >= {"held": 1, "deleted": 0}.items()
    assert world.project(current, gone_project)["read"] == STAFF
    assert len(world.documents(current, gone_project)) == 1


def test_a_project_whose_document_turns_out_to_stay_is_capped_with_it(current, gone_project):
    last = max(row["id"] for row in world.documents(current, gone_project))
    current.faults.on(any_write(), before(lambda: world.app_writes(current, "documents", last, pdfTitle="Found")))

    assert reconcile(current).result.status == "passed"
    assert world.project(current, gone_project)["read"] == world.document(current, last)["read"] == STAFF


def test_a_refused_index_delete_keeps_the_row_and_its_chunks_and_stops_the_deletes(current, gone):
    other = world.extracted(current)[1]
    current.eagle.delete("Document", other)
    stored, whole = contents(current), traces(current, gone)
    current.search.refused_keys = {world.index_rows(current, gone)[0]["id"]: 403}

    seed = reconcile(current, current.audit_variables)
    current.search.run_indexers()

    assert failed_gates(seed) == ["writes_landed"]
    assert (contents(current), traces(current, gone)) == (stored, whole)
    assert [event["Outcome"] for event in current.audit.events] == ["failure"]


@pytest.mark.parametrize("step", [search_write("chunks"), cosmos_write("chunks"), cosmos_write("documents")])
def test_a_row_that_is_written_to_mid_delete_stays_and_gets_everything_back(current, gone, step):
    whole = traces(current, gone)
    current.faults.on(step, before(lambda: world.app_writes(current, "documents", gone, pdfTitle="Found")))

    seed = reconcile(current)
    current.search.run_indexers()

    assert (seed.result.status, seed.result.counters["documents"]["deleted"]) == ("passed", 0)
    assert traces(current, gone) == whole
    assert world.document(current, gone)["pdfTitle"] == "Found"


def test_a_row_that_the_app_moves_mid_delete_gets_its_chunks_back(current, gone):
    row, chunks = world.document(current, gone), len(world.chunks(current, gone))

    def move():
        current.cosmos.put("documents", row | {"projectId": "2"})
        current.cosmos.delete("documents", gone, "1")

    current.faults.on(cosmos_write("documents"), before(move))
    reconcile(current)

    assert len(world.chunks(current, gone)) == chunks


@pytest.mark.parametrize(("step", "landed"), [(0, False), *((step, True) for step in range(5))])
def test_a_kill_between_any_two_steps_of_a_delete_is_finished_by_a_rerun(current, gone, step, landed):
    env = current.audit_variables
    assert run_until_killed(Seed, current, any_write(), skip=step, landed=landed, env=env, live=True, reconcile=True)
    current.search.run_indexers()

    assert reconcile(current, env).result.status == "passed"
    assert traces(current, gone) == (0, 0, 0)
    assert [event["TargetId"] for event in current.audit.events] == [gone]


def test_after_a_kill_a_row_that_is_no_longer_surplus_gets_its_chunks_back(current):
    record = current.eagle.get("Document", id := world.extracted(current)[0])
    whole = traces(current, id)
    current.eagle.delete("Document", id)
    assert run_until_killed(Seed, current, cosmos_write("chunks"), live=True, reconcile=True)
    current.eagle.put("Document", record)

    run(Seed, current, live=True)
    current.search.run_indexers()

    assert traces(current, id) == whole


def test_a_review_shows_each_row_with_what_would_go_and_calls_out_an_emptied_project(current, gone, gone_project):
    _, chunks, index_rows = traces(current, gone)

    review = run(ReconcileReview, current)

    shown = next(row for row in table(review, "losses") if row["Id"] == gone)
    assert (shown["Chunks"], shown["Index rows"]) == (str(chunks), str(index_rows))
    assert shown["Name"] == world.document(current, gone)["displayName"]
    assert gone_project in review.result.warnings[0]
    assert "A live run would be allowed" in report(review)
    assert review.result.next_command == f"demi-ops seed --live --plan {review.run.folder.path} --env dev"
    assert writes(current) == []


def test_a_review_without_search_says_unknown_and_that_a_live_run_would_be_refused(current, gone):
    review = run(ReconcileReview, current, {"SEARCH_ENDPOINT": None})

    assert review.result.details["losses"]["indexRows"] is None
    assert "A live run would be refused, for" in report(review)


def test_a_review_cant_be_made_live(current, gone):
    assert run(ReconcileReview, current, live=True).result.status == "refused"


def test_text_that_was_extracted_anew_mid_delete_isnt_mixed_with_the_old(current, gone):
    first, *others = world.chunks(current, gone)
    assert others

    def extract():
        current.cosmos.put("chunks", first | {"content": "New", "extractedAt": "2026-01-01T00:00:00.000Z"})

    current.faults.on(cosmos_write("chunks"), after(extract))
    reconcile(current)

    assert [chunk["content"] for chunk in world.chunks(current, gone)] == ["New"]


def test_chunks_that_come_back_take_the_parent_fields_that_their_row_has_now(current, gone):
    current.faults.on(cosmos_write("chunks"), after(lambda: world.app_pushes(current, "documents", gone, typeId="new")))

    reconcile(current)

    assert {chunk["typeId"] for chunk in world.chunks(current, gone)} == {"new"}


def test_chunks_that_are_on_their_way_back_give_way_to_an_extraction_or_a_hold(current):
    extracted, held = (world.chunks(current, id) for id in world.extracted(current)[:2])
    new = extracted[0] | {"content": "New", "extractedAt": "2026-01-01T00:00:00.000Z"}

    def overtake(id, then):
        current.eagle.delete("Document", id)
        stop_the_delete = before(lambda: world.app_writes(current, "documents", id, pdfTitle="Found"))
        current.faults.on(cosmos_write("documents", containing=id), stop_the_delete)
        current.faults.on(cosmos_write("chunks", containing=id), before(then), skip=1)

    overtake(new["documentId"], lambda: current.cosmos.put("chunks", new))
    id = held[0]["documentId"]
    overtake(id, lambda: world.app_writes(current, "documents", id, read=STAFF, ownRead=STAFF, levelHeldAt=EARLIER))

    assert reconcile(current).result.status == "passed"
    assert [chunk["read"] for chunk in world.chunks(current, id)] == [STAFF] * len(held)
    assert [chunk["content"] for chunk in world.chunks(current, new["documentId"])] == ["New"]


def test_chunks_that_missed_their_restamp_while_deleted_come_back_with_its_values(current, gone):
    world.app_writes(current, "documents", gone, typeId="new", parentFieldsPending=True, parentFieldsPendingAt=EARLIER)
    cleared = {"parentFieldsPending": False, "parentFieldsPendingAt": None}
    current.faults.on(cosmos_write("chunks"), after(lambda: world.app_writes(current, "documents", gone, **cleared)))

    reconcile(current)

    assert {chunk["typeId"] for chunk in world.chunks(current, gone)} == {"new"}


def test_an_emptied_twin_that_is_surplus_is_deleted_and_not_narrowed_instead(current):
    twin = world.track_gains_the_eagle_only_project(current)
    run(Seed, current, live=True)
    current.eagle.delete("Project", world.project(current, twin)["eagleId"])

    assert reconcile(current).result.counters["projects"].items() >= {"surplus": 1, "deleted": 1}.items()
    assert world.project(current, twin) is None


def delete_project_with_its_documents(sandbox, project_id):
    sandbox.eagle.delete("Project", world.project(sandbox, project_id)["eagleId"])
    for row in world.documents(sandbox, project_id):
        sandbox.eagle.delete("Document", row["id"])


def test_if_eagle_fails_before_the_deletes_they_are_capped_with_their_project(current):
    delete_project_with_its_documents(current, "5")
    outage = after(lambda: current.faults.on(eagle_lookup(), answer(503), times=None))
    current.faults.on(cosmos_write("projects"), outage)

    seed = reconcile(current)

    assert (seed.result.status, world.project(current, "5")["read"]) == ("failed", STAFF)
    assert world.too_visible(current) == []
    assert "--include-unpublished" in seed.result.warnings[-1]
