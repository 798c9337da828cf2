"""What the app, Eagle, staff and other operators may do at any moment, to a scenario's document and project."""

from contextlib import suppress
from functools import partial

from tests.app import acl
from tests.app.demi import Refused
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.faults.explorer import registry
from tests.faults.explorer.running import take_down_meanwhile


def _eagle_edits_document(stage, scenario, push=Push.STAMPED, **values):
    if stage.eagle.get("Document", scenario.document):
        stage.eagle.edit("Document", scenario.document, push, **values)


def _eagle_edits_project(stage, scenario, push=Push.STAMPED, **values):
    if stage.eagle.get("Project", scenario.project):
        stage.eagle.edit("Project", scenario.project, push, **values)


def _eagle_deletes(stage, scenario, push=Push.STAMPED):
    if stage.eagle.get("Document", scenario.document):
        stage.eagle.delete_document(scenario.document, push)


def _eagle_publishes_document(stage, scenario, push=Push.STAMPED):
    """Even one that had seemed deleted."""
    record = stage.eagle.get("Document", scenario.document)
    record = record or registry.document_record(scenario.document, scenario.project)
    stage.eagle.save("Document", record | {"read": PUBLISHED}, push)


def _eagle_publishes_project(stage, scenario):
    record = stage.eagle.get("Project", scenario.project) or registry.project_record(scenario.project)
    stage.eagle.save("Project", record | {"read": PUBLISHED}, Push.UNSTAMPED)


def _eagle_uploads(stage, scenario):
    if stage.eagle.get("Project", scenario.project):
        registry.upload(stage, registry.UPLOAD, scenario.project)


def _app_moves_the_document(stage, scenario):
    """Its project gains a Track id, if it is Cedar. The app moves a document at its next push."""
    registry.track_gains_cedar(stage)
    stage.app.sync_track(stage.track.records())
    _eagle_edits_document(stage, scenario)


def _eagle_hides_the_notification(stage, scenario):
    stage.eagle.edit("ProjectNotification", registry.NOTIFICATION, Push.STAMPED, read=UNPUBLISHED)


def _release_document(app, document):
    if document.get("levelHeldAt"):
        app.release_document(document)


def _release_project(app, project):
    if project.get("levelHeldAt"):
        app.release_project(project)


def _on_the_document(act):
    def perform(stage, scenario):
        document = stage.app.document(scenario.document)
        if document and not acl.is_sealed(document):
            with suppress(Refused):
                act(stage.app, document)

    return perform


def _on_the_project(act):
    def perform(stage, scenario):
        project = stage.app.project(scenario.project)
        if project and not acl.is_sealed(project):
            with suppress(Refused):
                act(stage.app, project)

    return perform


ACTS = {
    "hide-document": partial(_eagle_edits_document, read=UNPUBLISHED),
    "hide-document-unstamped": partial(_eagle_edits_document, push=Push.UNSTAMPED, read=UNPUBLISHED),
    "hide-document-unpushed": partial(_eagle_edits_document, push=Push.LOST, read=UNPUBLISHED),
    "rename-document": partial(_eagle_edits_document, push=Push.UNSTAMPED, displayName="Renamed meanwhile"),
    "retype-document": partial(_eagle_edits_document, type=registry.MAP),
    "correct-size": partial(_eagle_edits_document, push=Push.LOST, internalSize=2000),
    "move-document": _app_moves_the_document,
    "delete-document": _eagle_deletes,
    "delete-document-unpushed": partial(_eagle_deletes, push=Push.LOST),
    "publish-document": _eagle_publishes_document,
    "publish-document-unpushed": partial(_eagle_publishes_document, push=Push.LOST),
    "upload-document": _eagle_uploads,
    "hide-project": partial(_eagle_edits_project, read=UNPUBLISHED),
    "hide-project-unpushed": partial(_eagle_edits_project, push=Push.LOST, read=UNPUBLISHED),
    "publish-project": _eagle_publishes_project,
    "hide-notification": _eagle_hides_the_notification,
    "release-document": _on_the_document(_release_document),
    "release-project": _on_the_project(_release_project),
    "take-down-document": _on_the_document(lambda app, row: app.take_down_document(row)),
    "seal-document": _on_the_document(lambda app, row: app.seal_document(row)),
    "extract-document": _on_the_document(lambda app, row: app.extract(row)),
    "take-down-project": _on_the_project(lambda app, row: app.take_down_project(row)),
    "edit-project": _on_the_project(lambda app, row: app.edit_project(row, description="Staff's own words.")),
    "takedown-of-the-document": lambda stage, scenario: take_down_meanwhile(stage, scenario.document),
    "takedown-of-the-project": lambda stage, scenario: take_down_meanwhile(stage, scenario.project),
    "sync-track": lambda stage, scenario: stage.app.sync_track(stage.track.records()),
    "run-indexers": lambda stage, scenario: stage.sandbox.search.run_indexers(),
}
