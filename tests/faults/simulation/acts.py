"""What Eagle, Track, the app and their staff do between two runs. Only what is known to happen is here.

An act takes the `Day`, and does nothing where it can't happen. Its weight says how often it is drawn.
"""

from contextlib import suppress

from tests.app import acl
from tests.app.demi import Refused
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.faults.explorer import registry
from tests.faults.explorer.registry import CEDAR, LETTER, MAP, REPORT
from tests.faults.simulation.registry import NEW_DOCUMENTS, NOTIFICATIONS, UNLINKED_TRACK_ID

ACTS = {}


def act(weight):
    def register(perform):
        ACTS[perform] = weight
        return perform

    return register


def _a_push(day):
    """Unless the day is calm, half of them are lost, since those are what gives a run its work."""
    return day.random.choice([Push.STAMPED, Push.UNSTAMPED, *([] if day.is_calm else [Push.LOST] * 2)])


def _eagle_edits(day, dataset, id, push=None, **values):
    if day.stage.eagle.get(dataset, id):
        day.stage.eagle.edit(dataset, id, push or _a_push(day), **values)


def _some_words(day):
    return f"Version {day.random.randrange(100)}."


def _stored_document(day):
    document = day.stage.app.document(day.a_document())
    return None if not document or acl.is_sealed(document) else document


# Eagle's documents


@act(weight=8)
def eagle_unpublishes_a_document(day):
    _eagle_edits(day, "Document", day.a_document(), read=UNPUBLISHED)


@act(weight=8)
def eagle_publishes_a_document(day):
    hidden = [
        id
        for id in day.documents
        if "public" not in (day.stage.eagle.get("Document", id) or {"read": PUBLISHED})["read"]
    ]
    _eagle_edits(day, "Document", day.random.choice(hidden or day.documents), read=PUBLISHED)


@act(weight=8)
def eagle_edits_a_document(day):
    edits = [
        {"displayName": _some_words(day)},
        {"description": _some_words(day)},
        {"description": None},
        {"type": day.random.choice([LETTER, REPORT, MAP])},
    ]
    _eagle_edits(day, "Document", day.a_document(), **day.random.choice(edits))


@act(weight=2)
def a_migration_corrects_a_size(day):
    _eagle_edits(day, "Document", day.a_document(), Push.LOST, internalSize=day.random.randrange(1001, 9999))


@act(weight=4)
def eagle_deletes_a_document(day):
    if day.stage.eagle.get("Document", id := day.a_document()):
        day.stage.eagle.delete_document(id, _a_push(day))


@act(weight=4)
def eagle_gains_a_document(day, read=PUBLISHED, push=None):
    id = next((id for id in NEW_DOCUMENTS if id not in day.documents), None)
    if id and (day.stage.eagle.get("Project", day.parent) or day.parent in NOTIFICATIONS):
        day.documents.append(id)
        day.stage.eagle.save("Document", registry.document_record(id, day.parent, read=read), push or _a_push(day))
        return id
    return None


@act(weight=3)
def a_draft_is_extracted_and_then_published(day):
    if id := eagle_gains_a_document(day, UNPUBLISHED, Push.STAMPED):
        day.stage.app.run_extraction_host()
        _eagle_edits(day, "Document", id, read=PUBLISHED)


# Eagle's projects and notifications


@act(weight=7)
def eagle_hides_or_publishes_the_parent(day):
    is_notification = day.parent in NOTIFICATIONS
    _hide_or_publish(day, "ProjectNotification" if is_notification else "Project", day.parent)


@act(weight=1)
def eagle_hides_or_publishes_a_notification(day):
    _hide_or_publish(day, "ProjectNotification", day.random.choice(NOTIFICATIONS))


@act(weight=6)
def eagle_hides_or_publishes_an_update_a_period_or_a_comment(day):
    datasets = ("RecentActivity", "CommentPeriod", "Comment")
    _hide_or_publish(day, *day.random.choice(list(zip(datasets, registry.news_of(day.parent), strict=True))))


def _hide_or_publish(day, dataset, id):
    if record := day.stage.eagle.get(dataset, id):
        _eagle_edits(day, dataset, id, read=UNPUBLISHED if "public" in record["read"] else PUBLISHED)


@act(weight=3)
def eagle_edits_a_project(day):
    _eagle_edits(day, "Project", day.a_project(), description=day.random.choice([_some_words(day), ""]))


@act(weight=1)
def eagle_deletes_cedar_and_pushes_nothing(day):
    if day.is_calm:
        return
    for record in list(day.stage.sandbox.eagle.rows("Document")):
        if record["project"] == CEDAR:
            day.stage.eagle.delete_document(record["_id"])
    day.stage.eagle.delete_project(CEDAR)


# Track


@act(weight=5)
def cedar_gains_a_track_row(day):
    """Track adds a row for it, or gives its guid to a row that had none."""
    if all(record["epic_guid"] != CEDAR for record in day.stage.track.records()):
        if day.random.random() < 0.3:
            day.stage.track.edit(UNLINKED_TRACK_ID, epic_guid=CEDAR)
        else:
            registry.track_gains_cedar(day.stage)


@act(weight=1)
def track_edits_a_project(day):
    day.stage.track.edit(day.random.choice(day.stage.track.records())["track_project_id"], description=_some_words(day))


@act(weight=3)
def the_app_syncs_track(day):
    day.stage.app.sync_track(day.stage.track.records())


# Staff


@act(weight=4)
def staff_take_down_or_release_a_document(day):
    if (document := _stored_document(day)) and not document.get("isDeleted"):
        with suppress(Refused):
            if document.get("levelHeldAt"):
                if _may_be_released(day, "Document", document["id"]):
                    day.stage.app.release_document(document)
            else:
                day.stage.app.take_down_document(document, day.random.choice([acl.STAFF, acl.STAFF, acl.TEAM]))


@act(weight=4)
def staff_take_down_or_release_a_project(day):
    if project := day.stage.app.project(day.a_project()):
        with suppress(Refused):
            if project.get("levelHeldAt"):
                if _may_be_released(day, "Project", project["eagleId"]):
                    day.stage.app.release_project(project)
            else:
                day.stage.app.take_down_project(project)


def _may_be_released(day, dataset, id):
    """The app lets staff publish what Eagle hides, which exposes it. On a calm day they don't."""
    return not day.is_calm or "public" in (day.stage.eagle.get(dataset, id) or {"read": []})["read"]


@act(weight=1)
def staff_seal_a_document(day):
    if document := _stored_document(day):
        day.stage.app.seal_document(document)


@act(weight=1)
def staff_edit_a_project(day):
    if project := day.stage.app.project(day.a_project()):
        day.stage.app.edit_project(project, description=f"Staff's words. {_some_words(day)}")


@act(weight=1)
def staff_unpublish_a_comment(day):
    day.stage.app.unpublish_child("comments", day.random.choice(day.stage.app.find("comments")))


# The app's own work, and its mishaps


@act(weight=3)
def the_app_cascades(day):
    if project := day.stage.app.project(day.a_project()):
        day.stage.app.cascade(project)


@act(weight=2)
def the_extraction_host_runs(day):
    day.stage.app.run_extraction_host()


@act(weight=1)
def the_app_restamps_flagged_documents(day):
    for id in sorted({row["id"] for row in day.stage.app.find("documents", parentFieldsPending=True)}):
        day.stage.app.restamp(day.stage.app.document(id))


@act(weight=1)
def an_unpublish_doesnt_reach_the_index(day):
    day.stage.app.reaches_search = False
    _eagle_edits(day, "Document", day.a_document(), Push.STAMPED, read=UNPUBLISHED)
    day.stage.app.reaches_search = True


@act(weight=1)
def the_app_purges_a_deleted_document_but_not_its_index_rows(day):
    id = day.a_document()
    if day.stage.eagle.get("Document", id) and _has_one_open_copy(day, id):
        day.stage.eagle.delete_document(id, Push.STAMPED)
        for row in day.stage.app.find("documents", id=id):
            day.stage.app.purge_document(id, row["projectId"])


@act(weight=1)
def cosmos_loses_a_documents_chunks(day):
    day.stage.sandbox.search.run_indexers()
    id = day.a_document()
    for chunk in day.stage.app.find("chunks", documentId=id):
        day.stage.sandbox.cosmos.delete("chunks", chunk["id"], id)


def _has_one_open_copy(day, id):
    copies = day.stage.app.find("documents", id=id)
    return len(copies) == 1 and not acl.is_sealed(copies[0])
