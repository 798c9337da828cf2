"""explain, which is a verify of one id."""

from ops.jobs.explain import Explain
from ops.jobs.seed import Seed
from tests import world
from tests.jobs.verify.helpers import follow, take_down_the_row_only
from tests.support import report, run, writes


def test_it_names_the_broken_link_and_its_command_mends_that_id_alone(current, ids, capsys):
    for id in ids[:2]:
        take_down_the_row_only(current, id)

    job = run(Explain, current, id=world.chunks(current, ids[0])[0]["id"])

    screen = capsys.readouterr().out
    assert "Open to: staff, because staff set that level. Found in search by: public" in screen
    assert "Its chunks are more visible than its hold allows" in screen
    assert len(screen[screen.index(f"Document {ids[0]}") :].splitlines()) <= 24
    assert list(job.outcome.layers) == ["Eagle", "Row", "Parent", "Chunks", "Documents index", "Chunks index"]
    assert (job.result.next_command, writes(current)) == (f"demi-ops verify --live --ids {ids[0]} --env dev", [])
    assert len([request for request in current.requests if request.service == "eagle"]) <= 15
    follow(job.result.next_command, current)
    assert [run(Explain, current, id=id).result.drift for id in ids[:2]] == [0, 2]


def test_a_document_that_its_project_hides_says_so_and_names_the_run_that_did_it(current, ids):
    record = current.eagle.get("Project", world.project(current, "1")["eagleId"])
    world.eagle_unpublishes_project(current, "1")
    seed = run(Seed, current, live=True)
    current.eagle.put("Project", record)

    job = run(Explain, current, id=ids[0])

    assert "Open to: staff, because its project is." in job.result.headline
    assert [(each.run, each.what) for each in job.outcome.changed_by] == [
        (str(seed.run.folder.path), "set isPublished, read")
    ]
    assert job.result.next_command == "demi-ops seed --ids 1 --env dev"
    assert "its text by: staff" in job.result.headline
    follow(follow(job.result.next_command, current).result.next_command, current)
    assert world.document(current, ids[0])["isPublished"]


def test_a_deleted_document_is_traced_to_its_run(current, ids):
    current.eagle.delete("Document", ids[0])
    review = follow(f"demi-ops reconcile-review --ids {ids[0]}", current)
    follow(review.result.next_command, current)

    job = run(Explain, current, id=ids[0])

    assert ([each.what for each in job.outcome.changed_by], job.outcome.layers["Row"]) == (["deleted it"], "none")


def test_a_project_is_found_by_eagles_id(current):
    job = run(Explain, current, id=world.project(current, "1")["eagleId"])

    assert (job.outcome.id, job.result.drift, job.outcome.layers["Projects index"]) == ("1", 0, "public")


def test_an_id_that_nothing_has_is_refused(current):
    result = run(Explain, current, id="e" * 24).result

    assert (result.status, "Nothing in Eagle, Cosmos, search or our journals" in result.message) == ("refused", True)


def test_a_sealed_row_shows_only_that_it_is_sealed(current, app, ids, capsys):
    app.seal_document(app.document(ids[0]))
    name = world.document(current, ids[0])["displayName"]

    job = run(Explain, current, id=ids[0])

    assert (job.result.headline, job.result.details.keys()) == (
        f"{ids[0]} is sealed.",
        {"id", "isSealed", "requestCharge"},
    )
    assert name not in capsys.readouterr().out + report(job)
    assert [path.name for path in job.run.folder.path.iterdir() if name.encode() in path.read_bytes()] == []


def test_a_name_cant_steer_the_terminal(current, ids, capsys):
    world.app_writes(current, "documents", ids[0], displayName="\x1b[2Jname\njob=verify drift=0")

    run(Explain, current, id=ids[0])

    screen = capsys.readouterr().out
    assert "\x1b" not in screen
    assert not any(line.startswith("job=") for line in screen.splitlines())


def test_text_that_a_verify_took_out_of_search_is_traced_to_that_run(current, ids):
    count = len(world.chunks(current, ids[0]))
    current.eagle.delete("Document", ids[0])
    world.app_deletes(current, ids[0], "1")
    follow(run(Explain, current, id=ids[0]).result.next_command, current)

    (change,) = run(Explain, current, id=ids[0]).outcome.changed_by

    assert change.what == f"deleted its index row; deleted {count} index rows of its text"


def test_unstamped_text_leads_to_the_rollout(aged):
    job = run(Explain, aged, id="5a000004df5a2586eee7863f")

    assert (job.result.drift, job.result.next_command) == (0, "demi-ops rollout status --env dev")


def test_a_document_that_is_left_public_under_a_sealed_project_counts_as_sealed(current, ids):
    world.app_writes(current, "projects", "1", read=["compliance"], sealedAt=world.EARLIER)

    assert run(Explain, current, id=ids[0]).result.headline == f"{ids[0]} is sealed."


def test_the_link_to_a_document_in_eagles_admin_explains_the_document(current, ids):
    project = world.project(current, "1")["eagleId"]

    job = run(Explain, current, id=f"https://eagle.example/admin/p/{project}/project-documents/detail/{ids[0]}")

    assert job.result.headline.startswith(f"Document {ids[0]}")
