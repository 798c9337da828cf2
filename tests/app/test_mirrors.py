"""The model's notifications, updates, comment periods, comments, lists and organizations behave as the app's do."""

import pytest

from tests import world
from tests.app.demi import App, Refused
from tests.app.mirror_rows import CONTAINERS
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push, Track

each_dataset = pytest.mark.parametrize("dataset", CONTAINERS)


@pytest.fixture
def app(current):
    return App(current)


@pytest.fixture
def eagle(current):
    return world.eagle(current)


def seen(sandbox, *rows):
    ids = {sight.id for sight in App(sandbox).public_view()}
    return [row["id"] in ids for row in rows]


def now(sandbox, dataset, row):
    return world.mirrored(sandbox, dataset, row["id"])


@each_dataset
@pytest.mark.parametrize("push", Push)
@pytest.mark.parametrize("deletes", [False, True])
def test_a_record_stays_public_unless_the_push_that_hides_it_arrives(current, eagle, dataset, push, deletes):
    row = world.add_one_of_each(current)[dataset]

    if deletes:
        eagle.delete(dataset, row["id"], push)
    else:
        eagle.edit(dataset, row["id"], push, read=UNPUBLISHED)

    assert row["id"] not in [record["_id"] for record in current.eagle.served(dataset)]
    assert seen(current, row) == [push is Push.LOST]
    assert now(current, dataset, row)


def test_a_row_names_its_parent_and_keeps_its_own_acl_in_eagles_copy(current):
    rows = world.add_one_of_each(current, "1")

    assert rows["RecentActivity"]["projectId"] == world.project(current, "1")["eagleId"]
    assert rows["CommentPeriod"]["projectId"] == rows["Comment"]["projectId"] == "1"
    assert rows["Comment"]["periodId"] == rows["CommentPeriod"]["id"]
    assert all(row["sources"]["eagle"]["read"] == PUBLISHED for row in rows.values())
    assert [dataset for dataset, row in rows.items() if row["read"] == world.PUBLIC] == ["CommentPeriod", "Comment"]


def test_a_hidden_project_caps_what_is_pushed_and_its_release_raises_it(current):
    world.staff_take_down(current, "1")
    period = world.add_period(current)
    rows = [period, world.add_comment(current, period["id"]), world.add_update(current)]
    rows.append(world.add_legacy_update(current))
    assert [row["read"] for row in rows] == [world.STAFF] * 4

    world.staff_release(current, "1")

    assert seen(current, *rows) == [True] * 4


def test_a_hidden_notification_hides_only_its_updates_and_writes_none(current, eagle):
    notification = world.add_notification(current)["id"]
    rows = world.add_one_of_each(current, notification)

    eagle.edit("ProjectNotification", notification, Push.STAMPED, read=UNPUBLISHED)

    assert seen(current, rows["RecentActivity"], rows["CommentPeriod"], rows["Comment"]) == [False, True, True]
    assert now(current, "RecentActivity", rows["RecentActivity"]) == rows["RecentActivity"]
    assert world.add_period(current, notification)["read"] == PUBLISHED
    assert world.add_update(current, notification)["read"] == world.STAFF


def test_a_period_or_a_comment_without_its_parent_is_refused_and_an_update_is_not(current):
    unknown = "f" * 24
    assert (world.add_period(current, unknown), world.add_comment(current, unknown)) == (None, None)
    assert seen(current, world.add_update(current, unknown), world.add_update(current, None)) == [True, True]


@pytest.mark.parametrize(
    ("values", "is_seen"),
    [
        ({"status": None, "publishDate": "2099-01-01T00:00:00.000Z"}, True),
        ({"publishDate": "2099-01-01T00:00:00.000Z"}, False),
        ({"status": "draft"}, False),
        ({"read": []}, False),
        ({"read": None, "status": None, "active": False}, False),
    ],
)
def test_an_update_is_seen_once_it_is_published_and_due(current, values, is_seen):
    assert seen(current, world.add_update(current, **values)) == [is_seen]


def test_an_update_is_listed_while_any_row_of_its_project_is_public(current, app):
    twin = world.track_gains_the_eagle_only_project(current, 900)
    app.sync_track(Track(current).records())
    update = world.add_update(current, "900")

    world.app_writes(current, "projects", "900", read=world.STAFF)
    assert seen(current, update) == [True]
    world.app_writes(current, "projects", twin, read=world.STAFF)
    assert seen(current, update) == [False]


def test_a_notification_keeps_its_children_from_a_track_row_that_names_it(current, app, eagle):
    notification = world.notification_with_a_document(current)
    eagle.edit("ProjectNotification", notification, Push.STAMPED)
    update, period = world.add_update(current, notification), world.add_period(current, notification)
    (document,) = world.documents(current, notification)

    app.cascade(app.project(notification))
    eagle.edit("Document", document["id"], Push.STAMPED)

    assert not app.project(notification)["isPublished"]
    assert seen(current, update, period, document) == [True] * 3


def test_the_cascade_undoes_a_direct_narrowing_of_an_update_and_makes_its_email_due_again(current, app):
    update = world.add_update(current)
    world.app_writes(
        current, "updates", update["id"], read=world.STAFF, notifySkippedAt=world.EARLIER, notifySkipReason="hidden"
    )

    app.cascade(world.project(current, "1"))

    after = now(current, "RecentActivity", update)
    assert (after["read"], after["notifySkippedAt"], after["notifySkipReason"]) == (PUBLISHED, None, None)


def test_a_deleted_period_takes_its_comments_with_it_and_no_cascade_raises_them(current, app, eagle):
    rows = world.add_one_of_each(current)
    eagle.delete("CommentPeriod", rows["CommentPeriod"]["id"], Push.STAMPED)

    app.cascade(world.project(current, "1"))

    assert now(current, "CommentPeriod", rows["CommentPeriod"])["isDeleted"]
    assert seen(current, rows["CommentPeriod"], rows["Comment"]) == [False, False]


def test_a_push_moves_a_period_to_its_projects_new_track_row(current, app, eagle):
    period = world.add_period(current, world.track_gains_the_eagle_only_project(current, 900))
    app.sync_track(Track(current).records())

    eagle.edit("CommentPeriod", period["id"], Push.STAMPED)

    assert [row["projectId"] for row in app.find("commentPeriods", id=period["id"])] == ["900"]


@pytest.mark.parametrize("dataset", ["ProjectNotification", "RecentActivity", "CommentPeriod", "Comment"])
def test_what_staff_unpublish_in_demi_stays_hidden_through_a_push_and_a_cascade(current, app, eagle, dataset):
    row = world.add_one_of_each(current)[dataset]
    app.unpublish_child(CONTAINERS[dataset], row)

    eagle.edit(dataset, row["id"], Push.STAMPED, name="New")
    app.cascade(world.project(current, "1"))

    assert seen(current, row) == [False]
    assert now(current, dataset, row)["sources"]["eagle"]["name"] == "New"


def test_what_is_made_in_demi_has_a_uuid_and_eagles_copy_of_it_makes_no_second_row(current, app, eagle):
    notification = app.mirrors.create("ProjectNotification", name="Fir Pit")
    period = app.mirrors.create("CommentPeriod", project=notification["id"])
    update = app.mirrors.create("RecentActivity", project=notification["id"])
    assert (len(notification["id"]), notification["eagleId"], period["projectId"]) == (36, None, notification["id"])

    eagle.take_from_demi("CommentPeriod", period, "f" * 24)
    eagle.edit("CommentPeriod", "f" * 24, Push.STAMPED, read=UNPUBLISHED)

    assert [row["id"] for row in app.find("commentPeriods", eagleId="f" * 24)] == [period["id"]]
    assert seen(current, notification, period, update) == [True] * 3


def test_only_engage_and_the_project_decide_who_sees_an_engage_period(current, app, eagle):
    project, adopted = world.project(current, "1"), world.add_period(current)
    period = app.mirrors.push_engagement(7, project["eagleId"], eagle_id=adopted["id"])
    assert (period["id"], app.mirrors.push_engagement(8, project["eagleId"])["id"]) == (adopted["id"], "engage-8")

    eagle.edit("CommentPeriod", period["id"], Push.STAMPED, read=UNPUBLISHED)
    app.cascade(project)
    with pytest.raises(Refused):
        app.unpublish_child("commentPeriods", period)
    assert seen(current, period) == [True]

    app.mirrors.push_engagement(7, project["eagleId"], eagle_id=period["id"], published=False)
    assert seen(current, period) == [False]


@each_dataset
def test_the_apps_script_publishes_again_what_eagle_serves(current, app, dataset):
    row = world.add_one_of_each(current)[dataset]
    world.app_writes(current, CONTAINERS[dataset], row["id"], read=world.STAFF)

    app.mirrors.run_seed_public_reads(dataset)

    assert seen(current, row) == [True]
