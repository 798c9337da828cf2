"""--project, --ids and --exclude mean the same on every job."""

from pathlib import Path

import pytest

from ops.jobs.list_ids import ListIds
from ops.jobs.patch import Patch
from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.sandbox import Corpus
from tests import world
from tests.app.demi import App
from tests.support import ROOT, contents, failed_gates, run, table, writes

NOBODY = "ab" * 12
RENAME = 'container = "documents"\ndef change(row):\n    return {"region": "Patched"}\n'


def ids_under(sandbox, project_id):
    return sorted(row["id"] for row in world.documents(sandbox, project_id))


def changed(before, sandbox, container="documents"):
    then = {row["id"]: row for row in before[container]}
    now = {row["id"]: row for row in contents(sandbox)[container]}
    return sorted(id for id in then.keys() | now.keys() if then.get(id) != now.get(id))


def eagle_renames(sandbox, ids):
    for id in ids:
        world.eagle_edits(sandbox, "Document", id, displayName="Renamed")


@pytest.fixture(params=["seed", "list-ids", "patch", "restore"])
def job(request, current):
    """Runs a job that has a change for every document of projects 1 and 2."""
    ids = ids_under(current, "1") + ids_under(current, "2")
    Path("rule.py").write_text(RENAME)
    if request.param == "seed":
        eagle_renames(current, ids)
        return lambda **given: run(Seed, current, **given)
    if request.param == "list-ids":
        for id in ids:
            world.eagle_edits(current, "Document", id, type=world.another_type(current, id))
        return lambda **given: run(ListIds, current, **given)
    if request.param == "patch":
        return lambda **given: run(Patch, current, rule="rule.py", **given)
    undone = run(Patch, current, rule="rule.py", live=True).run.folder.path
    return lambda **given: run(Restore, current, run=undone, **given)


def test_a_project_less_one_document_then_ids_then_the_rest(current, job):
    ones, twos = ids_under(current, "1"), ids_under(current, "2")
    before = contents(current)

    by_eagles_id = job(live=True, project=world.project(current, "1")["eagleId"].upper(), exclude=ones[0])
    assert (by_eagles_id.result.status, changed(before, current)) == ("passed", ones[1:])

    before = contents(current)
    Path("ids.csv").write_text(f"Kind,Id\r\ndocument,{ones[0]}\r\ndocument,{twos[0]}\r\n", encoding="utf-8-sig")
    assert job(live=True, ids="ids.csv").result.status == "passed"
    assert changed(before, current) == sorted([ones[0], twos[0]])

    before = contents(current)
    assert job(live=True, exclude="2").result.status == "passed"
    assert set(changed(before, current)).isdisjoint(twos)


def test_a_selector_that_names_nothing_is_refused(current, job):
    Path("empty.txt").write_text("# nothing yet\n")
    known = ids_under(current, "1")[0]
    current.requests.clear()

    for selector, cause in [
        ({"project": "987"}, "No project has the id 987"),
        ({"project": known}, "No project has the id"),
        ({"ids": f"{known},{NOBODY}"}, f"In ids, {NOBODY} names no row"),
        ({"exclude": known[:-1]}, f"In exclude, {known[:-1]} names no row"),
        ({"ids": "empty.txt"}, "has no id"),
        ({"exclude": "empty.txt"}, "has no id"),
        ({"ids": " , "}, "has no id"),
        ({"ids": []}, "has no id"),
        ({"ids": ""}, "ids is empty"),
        ({"ids": "missing.txt"}, "Can't read"),
        ({"ids": known, "project": "1"}, "two scopes"),
    ]:
        result = job(live=True, **selector).result
        assert (result.status, cause in result.message) == ("refused", True), result.message
    assert not writes(current)


def test_a_reviewer_strikes_a_row_and_approves_the_rest(current, job):
    struck, *rest = ids_under(current, "1")
    dry = job(project="1", check=True)
    plan = {"live": True, "plan": dry.run.folder.path, "digest": dry.outcome.digest}
    before = contents(current)

    outside = job(**plan, exclude=ids_under(current, "2")[0]).result
    assert (outside.status, "names nothing in the plan" in outside.message) == ("refused", True)
    assert "reviewed with another project" in job(**plan, project="2").result.message
    live = job(**plan, exclude=struck)

    assert (live.result.status, changed(before, current)) == ("passed", rest)
    assert not live.result.parameters["check"]


def test_a_plan_keeps_its_ids_when_their_file_changes(current):
    first, second, *_ = ids = ids_under(current, "1")
    eagle_renames(current, ids)
    Path("ids.txt").write_text(first)
    dry = run(Seed, current, ids="ids.txt")
    Path("ids.txt").write_text(second)
    before = contents(current)

    live = run(Seed, current, live=True, plan=dry.run.folder.path)

    assert (live.result.status, changed(before, current), live.result.drift) == ("passed", [first], 1)


def test_a_seed_of_one_project_asks_eagle_for_its_documents_only(empty):
    assert run(Seed, empty, live=True, project="3").result.status == "passed"

    eagle_id = world.project(empty, "3")["eagleId"]
    served = [
        row["_id"] for row in empty.eagle.rows("Document") if "public" in row["read"] and row["project"] == eagle_id
    ]
    assert ids_under(empty, None) == served != []
    assert [row["id"] for row in empty.cosmos.rows("projects")] == ["3"]
    asked = [request.query for request in empty.requests if request.service == "eagle"]
    assert [query.get("project") for query in asked if query["dataset"] == ["Document"]] == [[eagle_id]]
    assert len(asked) <= 15


def test_a_seed_of_one_id_creates_a_document_that_only_eagle_has(current):
    id = ids_under(current, "1")[0]
    world.app_deletes(current, id, "1")

    assert run(Seed, current, live=True, ids=id).outcome.counters["documents"].created == 1
    assert world.document(current, id)["isPublished"]


def test_a_document_that_eagle_has_refiled_moves_when_either_project_is_chosen(current):
    arriving, leaving = ids_under(current, "2")[0], ids_under(current, "1")[0]
    world.eagle_edits(current, "Document", arriving, project=world.project(current, "1")["eagleId"])
    world.eagle_edits(current, "Document", leaving, project=world.project(current, "2")["eagleId"])

    assert run(Seed, current, live=True, project="1").result.status == "passed"

    assert [world.document(current, id)["projectId"] for id in (arriving, leaving)] == ["1", "2"]


def test_an_excluded_document_is_still_capped_with_its_project(current):
    world.eagle_unpublishes_project(current, "1")
    children = world.add_children(current, "1")

    job = run(Seed, current, live=True, ids="1", exclude=ids_under(current, "1")[0])

    assert (job.result.status, world.too_visible(current)) == ("passed", [])
    assert not any(current.cosmos.get(container, id, key)["isPublished"] for container, id, key in children)
    assert "Excluded rows that are capped all the same: 1." in job.result.warnings[0]


def test_an_excluded_project_keeps_its_documents_as_they_are(current):
    world.eagle_unpublishes_project(current, "1")

    assert run(Seed, current, exclude="1").result.drift == 0


def test_a_chosen_document_doesnt_get_ahead_of_a_project_that_eagle_hides(current):
    id = ids_under(current, "1")[0]
    world.app_deletes(current, id, "1")
    world.eagle_unpublishes_project(current, "1")

    run(Seed, current, live=True, ids=id)

    assert not any(row["isPublished"] for row in world.copies(current, id))


def test_a_struck_publication_isnt_made_by_the_apps_cascade_either(current):
    struck, other, *_ = ids_under(current, "1")
    record = current.eagle.get("Project", world.project(current, "1")["eagleId"])
    world.eagle_unpublishes_project(current, "1")
    run(Seed, current, live=True)
    current.eagle.put("Project", record)
    dry = run(Seed, current)

    assert run(Seed, current, live=True, plan=dry.run.folder.path, exclude=struck).result.status == "passed"
    App(current).cascade(world.project(current, "1"))

    assert [world.document(current, id)["isPublished"] for id in (struck, other)] == [False, True]
    run(Seed, current, live=True)
    assert world.document(current, struck)["isPublished"]


def test_a_track_row_is_chosen_with_its_twin(current):
    twin = world.track_gains_the_eagle_only_project(current)
    moving = ids_under(current, twin)

    assert run(Seed, current, live=True, project="900").result.status == "passed"

    assert ids_under(current, "900") == moving != []
    assert run(Seed, current).result.drift == 0


def test_a_scoped_reconcile_deletes_only_what_is_chosen_and_restore_undoes_one_document(current):
    first, second, third, *_ = world.extracted(current)
    elsewhere = ids_under(current, "2")[0]
    before = contents(current)
    for id in (first, second, third, elsewhere):
        current.eagle.delete("Document", id)
    plain = run(Seed, current, project="1")
    assert (plain.result.drift, "reconcile-review --project 1 " in plain.result.warnings[0]) == (3, True)

    review = run(ReconcileReview, current, project="1")
    assert [row["Note"] for row in table(review, "surplus_by_project")] == [""]
    live = run(Seed, current, live=True, plan=review.run.folder.path, exclude=third)
    assert changed(before, current) == sorted([first, second])

    assert run(Restore, current, run=live.run.folder.path, ids=elsewhere).result.status == "refused"
    run(Restore, current, run=live.run.folder.path, ids=first, live=True, republish=True)
    assert changed(before, current) == [second]
    assert {id.split("::")[0] for id in changed(before, current, "chunks")} == {second}


def test_a_scoped_reconcile_obeys_the_ceiling(open_sandbox):
    sandbox = open_sandbox("current", Corpus(documents=600, projects=10))
    ids = ids_under(sandbox, "1")[:60]
    for id in ids:
        sandbox.eagle.delete("Document", id)

    job = run(Seed, sandbox, live=True, reconcile=True, ids=",".join(ids))

    assert (failed_gates(job), writes(sandbox)) == (["surplus_documents"], [])


def test_a_reconcile_of_some_ids_can_be_run_again_after_one_has_gone(current):
    ids = ids_under(current, "1")[:2]
    for id in ids:
        current.eagle.delete("Document", id)
    run(Seed, current, live=True, reconcile=True, ids=ids[0])

    again = run(Seed, current, live=True, reconcile=True, ids=ids)

    assert (again.result.status, world.copies(current, ids[1])) == ("passed", [])
    assert ids[0] in again.result.warnings[0]


def test_a_scoped_seed_notices_the_wrong_eagle(open_sandbox):
    sandbox = open_sandbox("current", Corpus(documents=120, projects=40))
    for record in list(sandbox.eagle.rows("Project"))[3:]:
        sandbox.eagle.delete("Project", record["_id"])

    assert failed_gates(run(Seed, sandbox, live=True, project="1")) == ["same_eagle"]


def test_a_rule_on_chunks_follows_the_chosen_documents(current):
    id = world.extracted(current)[0]
    before = contents(current)

    run(Patch, current, rule=ROOT / "examples/flag_published_chunks.py", live=True, ids=id)

    assert changed(before, current, "chunks") == sorted(chunk["id"] for chunk in world.chunks(current, id))


def test_a_rule_on_comments_follows_the_chosen_project(current):
    world.add_children(current, "1")
    Path("rule.py").write_text(RENAME.replace("documents", "comments"))

    assert [run(Patch, current, rule="rule.py", project=id).result.drift for id in "12"] == [1, 0]
    assert run(Patch, current, rule="rule.py", exclude="1").result.drift == len(current.cosmos.rows("comments")) - 1


def test_a_notification_whose_id_a_track_row_claims_still_stands_for_its_documents(current):
    notification = world.notification_with_a_document(current)
    world.app_writes(current, "projects", "2", eagleId=notification)
    Path("rule.py").write_text(RENAME)
    before = contents(current)

    run(Patch, current, rule="rule.py", live=True, exclude=notification)

    assert set(changed(before, current)).isdisjoint(ids_under(current, notification))
    assert run(Patch, current, rule="rule.py", project=notification).result.drift >= len(
        ids_under(current, notification)
    )


def test_a_selection_that_is_wholly_excluded_is_refused(current):
    assert "leaves nothing" in run(Seed, current, ids=ids_under(current, "1")[0], exclude="1").result.message
