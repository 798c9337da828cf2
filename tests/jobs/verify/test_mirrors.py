"""Notifications, updates, comment periods, comments, lists and boundaries against their sources."""

import pytest

from ops.jobs.explain import Explain
from ops.jobs.restore import Restore
from ops.jobs.verify import Verify
from ops.sandbox.faults import answer, before, cosmos_write, eagle_comments, eagle_lookup, eagle_page
from tests import world
from tests.app.mirror_rows import CONTAINERS
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.jobs.verify.helpers import follow, found, obey, severities
from tests.support import contents, run, table, writes

DATASETS = list(CONTAINERS)
NUMERIC = "580000001234567890123456"


@pytest.fixture
def rows(current):
    return world.add_one_of_each(current)


@pytest.fixture
def eagle(current):
    return world.eagle(current)


def verify(sandbox, **parameters):
    return run(Verify, sandbox, comments=True, **parameters)


def a_lookup_of_updates(request):
    return eagle_lookup()(request) and request.query["dataset"] == ["RecentActivity"]


def cascade_everything(sandbox, app):
    for project in sandbox.cosmos.rows("projects"):
        app.cascade(project)


def test_mirrors_that_agree_with_eagle_are_clean(current, rows):
    job = verify(current)

    assert (found(job), job.outcome.unknowns) == ([], [])
    assert job.outcome.counters.other_rows > len(current.cosmos.rows("lists"))


# What Eagle denies


@pytest.mark.parametrize("dataset", DATASETS)
def test_a_row_that_eagle_denies_is_exposed_and_no_cascade_undoes_its_hiding(current, app, eagle, rows, dataset):
    id = rows[dataset]["id"]
    eagle.edit(dataset, id, read=UNPUBLISHED)

    dry = verify(current)
    assert severities(dry)[id, "gone_from_eagle"] == "exposed"
    follow(dry.result.next_command, current)
    cascade_everything(current, app)

    assert world.public_sees(current, id) == set()
    assert dataset != "CommentPeriod" or world.public_sees(current, rows["Comment"]["id"]) == set()
    assert found(obey(current, comments=True)) == []


def test_a_legacy_update_that_eagle_has_deleted_stays_hidden_through_a_cascade(current, app, eagle):
    id = world.add_legacy_update(current)["id"]
    eagle.delete("RecentActivity", id)

    obey(current)
    cascade_everything(current, app)

    assert world.public_sees(current, id) == set()


def test_a_notification_that_eagle_hides_ends_with_nothing_under_it_public(current, app, eagle):
    id = world.add_notification(current)["id"]
    family = world.add_one_of_each(current, id)
    eagle.edit("ProjectNotification", id, read=UNPUBLISHED)
    ids = {id, *(family[dataset]["id"] for dataset in ("RecentActivity", "CommentPeriod", "Comment"))}

    assert {id for (id, _), severity in severities(verify(current)).items() if severity == "exposed"} == ids
    assert found(obey(current)) == []
    assert ids.isdisjoint(sight.id for sight in app.public_view())


def test_under_a_project_that_eagle_denies_a_child_keeps_its_own_acl(current, eagle, rows):
    current.eagle.hides_documents_of_hidden_projects = True
    world.eagle_unpublishes_project(current, "1")

    first = found(verify(current))
    obey(current, comments=True)

    for dataset in ("RecentActivity", "CommentPeriod", "Comment"):
        assert (rows[dataset]["id"], "under_hidden_parent") in first
        assert world.public_sees(current, rows[dataset]["id"]) == set()
        assert world.mirrored(current, dataset, rows[dataset]["id"])["sources"]["eagle"]["read"] == PUBLISHED


def test_a_project_that_is_unpublished_during_the_run_doesnt_make_its_period_a_denial(current, rows):
    current.eagle.hides_documents_of_hidden_projects = True
    current.faults.on(eagle_page("RecentActivity"), before(lambda: world.eagle_unpublishes_project(current, "1")))

    assert "gone_from_eagle" not in {code for _, code in found(verify(current))}


def test_a_row_that_eagle_publishes_again_before_its_write_stays_public(current, eagle, rows):
    id = rows["RecentActivity"]["id"]
    eagle.edit("RecentActivity", id, read=UNPUBLISHED)
    current.faults.on(
        cosmos_write("updates"), before(lambda: eagle.edit("RecentActivity", id, Push.STAMPED, read=PUBLISHED))
    )

    assert run(Verify, current, live=True, ids=id).result.status == "passed"
    assert world.public_sees(current, id)


def test_restore_shows_a_denied_row_again_only_once_eagle_serves_it(current, eagle, rows):
    ids = {dataset: row["id"] for dataset, row in rows.items() if dataset != "Comment"}
    was = contents(current)
    for dataset, id in ids.items():
        eagle.edit(dataset, id, read=UNPUBLISHED)
    folder = follow(verify(current).result.next_command, current).run.folder.path

    run(Restore, current, run=folder, live=True)
    assert [id for id in ids.values() if world.public_sees(current, id)] == []

    for dataset, id in ids.items():
        eagle.edit(dataset, id, read=PUBLISHED)
    run(Restore, current, run=folder, live=True)
    assert contents(current) == was


def test_a_row_whose_id_reads_as_a_number_is_reported_and_never_hidden(current, eagle):
    world.add_update(current, _id=NUMERIC)
    eagle.edit("RecentActivity", NUMERIC, read=UNPUBLISHED)

    assert found(obey(current)) == [(NUMERIC, "unconfirmed")]
    assert writes(current) == []


@pytest.mark.parametrize("kept", ["the row", "its project"])
def test_the_keep_file_spares_a_row(current, eagle, rows, tmp_path, kept):
    id = rows["CommentPeriod"]["id"]
    eagle.edit("CommentPeriod", id, read=UNPUBLISHED)
    (tmp_path / "keep").write_text(id if kept == "the row" else "1")

    assert found(verify(current, keep_ids="keep")) == []


def test_more_denials_than_the_ceiling_wait_for_a_reviewed_plan(current, eagle, rows):
    updates = [world.add_update(current)["id"] for _ in range(110)]
    for id in updates[:51]:
        eagle.delete("RecentActivity", id)
    eagle.delete("CommentPeriod", rows["CommentPeriod"]["id"])

    live = run(Verify, current, live=True, project="1")

    assert live.result.open_findings == {"exposed": 51}
    assert world.public_sees(current, rows["CommentPeriod"]["id"]) == set()
    assert found(obey(current)) == []


@pytest.mark.parametrize("scope", [{}, {"project": "1"}], ids=["whole", "scoped"])
def test_a_container_from_another_eagle_is_unknown_and_nothing_in_it_is_hidden(current, eagle, scope):
    for id in [world.add_update(current, parent)["id"] for parent in ["1", *"2" * 21]]:
        eagle.delete("RecentActivity", id)

    job = verify(current, **scope)

    assert (found(job), job.result.alert_counts["exposed"], job.outcome.planned.is_empty) == ([], None, True)
    assert "Unknown: the updates. Public updates that Eagle doesn't know" in job.outcome.unknowns[0]


@pytest.mark.parametrize(
    ("request_", "what"),
    [(eagle_page("Organization"), "organizations"), (eagle_comments(), "comments"), (a_lookup_of_updates, "updates")],
    ids=["a list", "comments", "a lookup"],
)
def test_a_dataset_that_cant_be_read_is_unknown(current, eagle, rows, request_, what):
    eagle.delete("RecentActivity", rows["RecentActivity"]["id"])
    current.faults.on(request_, answer(500), times=None)

    assert verify(current).outcome.unknowns[0].startswith(f"Unknown: the {what}.")


def test_comments_are_compared_only_if_asked_for(current, eagle, rows):
    eagle.edit("Comment", rows["Comment"]["id"], read=UNPUBLISHED)

    assert found(run(Verify, current)) == []
    assert not any(map(eagle_comments(), current.requests))


# What is left alone


def test_what_demi_or_engage_owns_and_eagles_copies_of_it_are_excused(current, app, eagle):
    project = world.project(current, "1")["eagleId"]
    notification = app.mirrors.create("ProjectNotification", name="Made here")
    period = app.mirrors.create("CommentPeriod", project=notification["id"])
    app.mirrors.create("Comment", period=period["id"])
    app.mirrors.create("RecentActivity", project=project)
    eagle.take_from_demi("Organization", app.mirrors.create("Organization", name="Made here"), "c" * 24)
    eagle.take_from_demi("CommentPeriod", app.mirrors.push_engagement(7, project), "d" * 24)
    app.unpublish_child("updates", world.add_update(current))

    job = verify(current)

    assert (found(job), job.outcome.planned.is_empty) == ([], True)


@pytest.mark.parametrize("values", [{"status": "draft"}, {"publishDate": "2099-01-01T00:00:00.000Z"}])
def test_a_draft_or_scheduled_update_is_left_alone(current, values):
    world.add_update(current, **values)

    assert found(verify(current)) == []


def test_the_children_of_a_project_that_staff_hold_arent_missing(current, rows):
    world.staff_take_down(current, "1")

    assert found(verify(current)) == []


# What is missing


@pytest.mark.parametrize("dataset", DATASETS)
@pytest.mark.parametrize("code", ["not_stored", "shown_in_eagle"])
def test_a_row_that_is_absent_or_hidden_here_is_missing_until_the_apps_script_runs(
    current, app, eagle, rows, dataset, code
):
    id = rows[dataset]["id"]
    if code == "not_stored":
        eagle.save(dataset, eagle.get(dataset, id) | {"_id": (id := "c" * 24)})
    else:
        eagle.edit(dataset, id, Push.STAMPED, read=UNPUBLISHED)
        eagle.edit(dataset, id, read=PUBLISHED)

    job = verify(current)

    assert [(row["Id"], row["Code"], row["Severity"]) for row in table(job, "findings")] == [(id, code, "missing")]
    assert "seed-public-reads.js" in table(job, "findings")[0]["Mend"]
    app.mirrors.run_seed_public_reads(dataset)
    assert found(verify(current)) == []


@pytest.mark.parametrize("is_created", [True, False])
def test_a_container_that_was_never_filled_is_one_finding(current, is_created):
    current.cosmos.delete_container("updates")
    if is_created:
        current.cosmos.create_container("updates", "id")

    assert found(verify(current)) == [("RecentActivity", "never_filled")]


def test_a_period_that_is_filed_under_its_projects_eagle_id_is_found(current, rows):
    period = rows["CommentPeriod"]
    current.cosmos.delete("commentPeriods", period["id"], "1")
    current.cosmos.put("commentPeriods", period | {"projectId": world.project(current, "1")["eagleId"]})

    assert found(verify(current)) == [(period["id"], "misfiled")]


def test_a_group_that_is_wider_than_its_own_acl_is_exposed_and_capped(current):
    world.add_children(current, "1")
    world.app_writes(current, "groups", "group", sources={"eagle": {"read": UNPUBLISHED}})

    assert severities(run(Verify, current, skip_eagle=True)) == {("group", "wider_than_own_acl"): "exposed"}
    run(Verify, current, live=True, ids="group")
    assert world.public_sees(current, "group") == set()


# Boundaries


def test_boundaries_are_compared_with_their_files_and_a_seed_mends_them(current):
    lost, renamed, *_ = current.cosmos.rows("boundaries")
    current.cosmos.delete("boundaries", lost["id"], lost["type"])
    current.cosmos.put_many("boundaries", [renamed | {"name": "Renamed"}, renamed | {"id": "extra"}])

    job = run(Verify, current)

    assert set(found(job)) == {
        (lost["id"], "not_stored"),
        (renamed["id"], "differs_from_eagle"),
        ("extra", "not_in_files"),
    }
    assert found(obey(current)) == [("extra", "not_in_files")]


def test_no_boundaries_at_all_are_one_finding(current):
    for row in current.cosmos.rows("boundaries"):
        current.cosmos.delete("boundaries", row["id"], row["type"])

    assert found(run(Verify, current)) == [("boundaries", "never_filled")]


def test_without_the_boundary_files_it_says_that_it_left_them_out(current):
    job = run(Verify, current, {"BOUNDARIES_DIR": None}, check=True)

    assert (job.result.status, job.result.drift) == ("passed", 0)
    assert "leaving out the boundaries" in job.result.headline


# Selectors and explain


@pytest.mark.parametrize("dataset", DATASETS)
def test_explain_takes_the_id_and_its_command_mends_that_row_alone(current, eagle, rows, dataset):
    id, other = rows[dataset]["id"], world.add_update(current, "2")["id"]
    eagle.edit(dataset, id, read=UNPUBLISHED)
    eagle.edit("RecentActivity", other, read=UNPUBLISHED)

    job = run(Explain, current, id=id)

    assert "Open to: public" in job.result.headline
    assert job.outcome.layers["Eagle"].startswith(f"doesn't serve {id}")
    assert job.result.open_findings["exposed"]
    done = follow(job.result.next_command, current)
    if not done.result.live:
        follow(done.result.next_command, current)
    assert [bool(world.public_sees(current, each)) for each in (id, other)] == [False, True]


def test_explain_says_why_an_update_with_a_public_read_doesnt_show(current):
    scheduled = world.add_update(current, publishDate="2099-01-01T00:00:00.000Z")

    assert "because it is a draft or scheduled" in run(Explain, current, id=scheduled["id"]).result.headline


def test_explain_knows_a_record_that_was_never_mirrored(current, eagle, rows):
    eagle.save("CommentPeriod", eagle.get("CommentPeriod", rows["CommentPeriod"]["id"]) | {"_id": "c" * 24})

    job = run(Explain, current, id="c" * 24)

    assert job.result.headline == f"Comment period {'c' * 24}. Open to nobody, because it has no row."
    assert "seed-public-reads.js" in job.result.next_note


def test_a_project_stands_for_its_updates_and_a_row_can_be_excluded(current, eagle, rows):
    ours, theirs = rows["RecentActivity"]["id"], world.add_update(current, "2")["id"]
    for id in (ours, theirs):
        eagle.delete("RecentActivity", id)

    assert found(run(Verify, current, project="1")) == [(ours, "gone_from_eagle")]
    assert found(run(Verify, current, exclude=ours)) == [(theirs, "gone_from_eagle")]
