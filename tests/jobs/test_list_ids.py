from ops.jobs.list_ids import ListIds
from ops.jobs.restore import Restore
from ops.model.chunks import ParentFields
from ops.sandbox.faults import answer, before, cosmos_query, cosmos_write
from tests import world
from tests.support import applying, contents, failed_gates, report, run, run_until_killed, writes

IDS = ("typeId", "milestoneId", "projectPhaseId", "documentAuthorTypeId")


def without_ids(sandbox):
    return [row["id"] for row in world.documents(sandbox) if row.get("type") and not row["typeId"]]


def forget_ids(sandbox, id):
    world.app_writes(sandbox, "documents", id, **dict.fromkeys(IDS))
    for chunk in world.chunks(sandbox, id):
        sandbox.cosmos.put("chunks", chunk | dict.fromkeys(IDS))


def assert_in_step(sandbox, id):
    row = world.document(sandbox, id)
    assert row["typeId"] == sandbox.eagle.get("Document", id)["type"]
    assert all(ParentFields().of(chunk) == ParentFields().of(row) for chunk in world.chunks(sandbox, id))
    assert row["parentFieldsPending"] is False


def test_a_dry_run_counts_and_writes_nothing(aged):
    job = run(ListIds, aged)

    assert job.result.counters["planned"] >= len(without_ids(aged)) > 0
    assert job.result.counters["scanned"] == job.result.counters["expected"]
    assert job.result.next_command == applying(job)
    assert writes(aged) == []


def test_a_live_run_fills_the_ids_restamps_the_chunks_and_a_second_plans_nothing(aged, capsys):
    ids = without_ids(aged)

    first, second = run(ListIds, aged, live=True), run(ListIds, aged, live=True)

    for id in ids:
        assert_in_step(aged, id)
    assert (
        first.result.counters["patched"] == first.result.counters["planned"] <= first.result.counters["pendingCleared"]
    )
    assert "planned: 0" in capsys.readouterr().out
    assert "planned: 0" in report(second)


def test_it_covers_partitions_that_no_project_row_names(current):
    notifications = {record["_id"] for record in current.eagle.rows("ProjectNotification")}
    child = next(row["id"] for row in world.documents(current) if row["projectId"] in notifications)
    unfiled = world.document(current, world.extracted(current)[0])
    current.cosmos.delete("documents", unfiled["id"], "1")
    current.cosmos.put("documents", unfiled | {"projectId": None})
    for id in (child, unfiled["id"]):
        forget_ids(current, id)

    assert run(ListIds, current, live=True).result.status == "passed"
    assert_in_step(current, child)
    assert_in_step(current, unfiled["id"])


def test_rows_that_are_sealed_or_absent_upstream_are_left_alone(current):
    sealed, absent = ids = world.extracted(current)[:2]
    for id in ids:
        forget_ids(current, id)
    world.app_writes(current, "documents", sealed, read=["compliance"], sealedAt=world.EARLIER)
    current.eagle.delete("Document", absent)

    job = run(ListIds, current, live=True)

    assert job.result.counters.items() >= {"leftAlone": 1, "unmatched": 1, "planned": 0}.items()
    assert writes(current) == []


def test_a_write_that_lands_meanwhile_survives(current):
    forget_ids(current, id := world.extracted(current)[0])
    current.faults.on(cosmos_write(), before(lambda: world.app_writes(current, "documents", id, pdfTitle="Found")))

    run(ListIds, current, live=True)

    assert_in_step(current, id)
    assert world.document(current, id)["pdfTitle"] == "Found"


def test_a_rerun_finishes_the_restamp_that_a_kill_cut_off(current):
    forget_ids(current, id := world.extracted(current)[0])
    assert run_until_killed(ListIds, current, cosmos_write("documents"), live=True)
    assert world.document(current, id)["parentFieldsPending"] is True

    assert run(ListIds, current, live=True).result.counters["planned"] == 0
    assert_in_step(current, id)


def test_a_failed_restamp_fails_the_run_with_the_repair(current):
    forget_ids(current, world.extracted(current)[0])
    current.faults.on(cosmos_write("chunks"), answer(500), times=None)

    job = run(ListIds, current, live=True)

    assert failed_gates(job) == ["chunks_restamped"]
    assert "backfill --live --pending" in job.result.next_command


def test_an_incomplete_listing_fails_the_run_before_any_write(aged):
    def is_listing(request):
        return cosmos_query("documents")(request) and request.json["query"].startswith("SELECT *")

    aged.faults.on(is_listing, answer(200, {"Documents": []}))

    assert failed_gates(run(ListIds, aged, live=True)) == ["listing_complete"]
    assert writes(aged) == []


def test_it_can_be_undone(current):
    forget_ids(current, world.extracted(current)[0])
    flags = ("parentFieldsPending", "parentFieldsPendingAt", "parentStampedAt", "itemHash")
    earlier = contents(current, ignoring=flags)

    run(Restore, current, run=run(ListIds, current, live=True).run.folder.path, live=True)

    assert contents(current, ignoring=flags) == earlier


def test_a_document_that_an_older_seed_left_two_copies_of_is_restamped_too(current):
    forget_ids(current, id := world.extracted(current)[0])
    current.cosmos.put("documents", world.document(current, id) | {"projectId": "2"})

    assert run(ListIds, current, live=True).result.status == "passed"
    assert [row["parentFieldsPending"] for row in world.copies(current, id)] == [False, False]
    assert {chunk["typeId"] for chunk in world.chunks(current, id)} == {current.eagle.get("Document", id)["type"]}


def test_a_label_that_eagles_list_has_lost_is_kept(current):
    row = world.document(current, world.extracted(current)[0])
    forget_ids(current, row["id"])
    current.eagle.delete("List", row["typeId"])

    run(ListIds, current, live=True)

    assert world.document(current, row["id"]).items() >= {"type": row["type"], "typeId": row["typeId"]}.items()


def test_a_type_that_is_pushed_after_our_page_was_read_stands(current):
    forget_ids(current, id := world.extracted(current)[0])
    type_id = next(
        item["_id"] for item in current.eagle.rows("List") if item["_id"] != current.eagle.get("Document", id)["type"]
    )

    def retype():
        world.eagle_edits(current, "Document", id, type=type_id)
        world.app_writes(current, "documents", id, typeId=type_id)

    current.faults.on(cosmos_write(), before(retype))
    run(ListIds, current, live=True)

    assert world.document(current, id)["typeId"] == type_id


def test_a_reviewed_plan_makes_only_its_own_changes(current):
    reviewed, later = world.extracted(current)[:2]
    forget_ids(current, reviewed)
    dry = run(ListIds, current)
    forget_ids(current, later)

    run(ListIds, current, live=True, plan=dry.run.folder.path)

    assert without_ids(current) == [later]


def test_the_leftover_copy_of_a_sealed_document_is_hidden_and_not_named(current):
    row = world.document(current, world.extracted(current)[0])
    current.cosmos.put("documents", row | {"projectId": "3", "read": ["compliance"], "sealedAt": world.EARLIER})
    current.cosmos.put("documents", row | {"typeId": None})

    assert row["displayName"] not in report(run(ListIds, current, live=True))
    assert [copy["read"] for copy in world.copies(current, row["id"])] == [["compliance"]] * 2
