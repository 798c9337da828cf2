"""The rows that DEMI or ENGAGE owns, and those that no walk down from a project reaches."""

import pytest

from ops.jobs.explain import Explain
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from tests import world
from tests.app import acl
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.app.values import without
from tests.jobs.verify.helpers import found, obey, severities
from tests.support import run, table


@pytest.fixture
def eagle(current):
    return world.eagle(current)


@pytest.fixture
def project(current):
    """Eagle's id of project 1."""
    return world.project(current, "1")["eagleId"]


def test_rows_that_were_hidden_with_their_notification_come_back_or_are_missing(current, app, eagle):
    notification = world.add_notification(current)["id"]
    update = app.mirrors.create("RecentActivity", project=notification)["id"]
    periods = [app.mirrors.create("CommentPeriod", project=notification), app.mirrors.push_engagement(7, notification)]
    eagle.edit("ProjectNotification", notification, read=UNPUBLISHED)
    assert found(obey(current)) == []
    assert not world.public_sees(current, update)

    eagle.edit("ProjectNotification", notification, Push.STAMPED, read=PUBLISHED)

    assert sorted(found(obey(current))) == sorted((row["id"], "awaits_cascade") for row in periods)
    assert world.public_sees(current, update)


def test_demis_update_that_waits_for_a_cascade_is_missing(current, app, eagle, project):
    update = app.mirrors.create("RecentActivity", project=project)["id"]
    eagle.edit("Project", project, Push.STAMPED, read=UNPUBLISHED)
    eagle.edit("Project", project, read=PUBLISHED)

    assert (update, "awaits_cascade") in found(obey(current))


def test_eagle_has_no_say_under_a_notification_that_demi_has_taken_over(current, app, eagle):
    notification = world.add_notification(current)
    app.edit("notifications", notification, sourceSystem="demi")
    period = app.mirrors.create("CommentPeriod", project=notification["id"])["id"]
    eagle.edit("ProjectNotification", notification["id"], Push.STAMPED, read=UNPUBLISHED)

    assert found(run(Verify, current)) == []
    assert world.public_sees(current, period)


def test_eagles_comment_is_hidden_under_a_period_that_engage_has_taken_over(current, app, eagle, project):
    period = world.add_period(current, "1")["id"]
    comment = world.add_comment(current, period)["id"]
    app.mirrors.push_engagement(7, project, eagle_id=period)
    eagle.edit("Comment", comment, read=UNPUBLISHED)

    assert found(obey(current, comments=True)) == []
    assert not world.public_sees(current, comment)


def test_engages_period_isnt_judged_by_eagles_hidden_copy(current, app, project):
    row = app.mirrors.push_engagement(7, project, eagle_id=world.add_period(current, "1", read=UNPUBLISHED)["id"])
    engage = without(row["sources"]["engage"], "read")
    current.cosmos.put("commentPeriods", row | {"sources": row["sources"] | {"engage": engage}})

    assert found(run(Verify, current)) == []


def test_the_cascade_that_verify_advises_shows_no_rejected_comment(current, app, eagle, project):
    comment = world.add_comment(current, world.add_period(current, "1")["id"])["id"]
    eagle.edit("Project", project, Push.STAMPED, read=UNPUBLISHED)
    eagle.edit("Comment", comment, read=UNPUBLISHED)
    eagle.edit("Project", project, read=PUBLISHED)
    run(Seed, current, live=True)

    assert severities(run(Verify, current))[comment, "gone_from_eagle"] == "exposed"
    assert "awaits_cascade" in dict(found(obey(current))).values()
    app.cascade(world.project(current, "1"))

    assert not world.public_sees(current, comment)


def test_a_comment_or_an_element_whose_parent_has_no_row_is_found(current):
    world.add_children(current, "1")
    current.cosmos.delete("inspections", "visit", "visit")
    current.cosmos.delete("commentPeriods", "period", "1")

    assert {("comment", "no_parent"), ("element", "no_parent")} <= set(found(run(Verify, current, skip_eagle=True)))


def test_a_user_who_is_more_visible_than_eagle_said_is_exposed(current):
    for id, own in (("hidden", UNPUBLISHED), ("shown", PUBLISHED)):
        row = {"id": id, "displayName": "A person", "sources": {"eagle": {"read": own}}}
        current.cosmos.put("users", row | acl.visibility(world.PUBLIC))

    job = run(Verify, current)

    assert [(row["Id"], row["Severity"], row["Name"]) for row in table(job, "findings")] == [("hidden", "exposed", "")]


def test_an_eagle_that_knows_none_of_prods_few_notifications_hides_none(current):
    while len(current.cosmos.rows("notifications")) < 17:
        world.add_notification(current)
    for record in list(current.eagle.rows("ProjectNotification")):
        current.eagle.delete("ProjectNotification", record["_id"])
    current.eagle.put("ProjectNotification", {"_id": "c" * 24, "name": "Another", "read": PUBLISHED})

    job = run(Verify, current)

    assert "Public notifications that Eagle doesn't know" in job.outcome.unknowns[0]
    assert "notification" not in {row["Kind"] for row in table(job, "findings")}


def test_an_updates_finding_has_its_headline_and_its_project(current, eagle, project):
    update = world.add_update(current)
    eagle.delete("RecentActivity", update["id"])

    (row,) = table(run(Verify, current), "findings")

    assert (row["Name"], row["Under"]) == (update["headline"], project)


def test_a_soft_deleted_document_isnt_said_to_be_open_to_the_public(current, ids):
    world.app_writes(current, "documents", ids[0], isDeleted=True)

    assert "Open to: staff, because it is soft-deleted" in run(Explain, current, id=ids[0]).result.headline
