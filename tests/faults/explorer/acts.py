"""What the app, Eagle and their staff may do at any moment, to the document and project that a scenario is about."""

from functools import partial

from tests.app import acl
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.faults.explorer import registry


def _eagle_edits_document(stage, scenario, push=Push.STAMPED, **values):
    if stage.eagle.get("Document", scenario.document):
        stage.eagle.edit("Document", scenario.document, push, **values)


def _eagle_edits_project(stage, scenario, push=Push.STAMPED, **values):
    if stage.eagle.get("Project", scenario.project):
        stage.eagle.edit("Project", scenario.project, push, **values)


def _eagle_deletes(stage, scenario):
    if stage.eagle.get("Document", scenario.document):
        stage.eagle.delete_document(scenario.document, Push.STAMPED)


def _eagle_publishes_document(stage, scenario, push=Push.STAMPED, **values):
    """Even one that had seemed deleted."""
    record = stage.eagle.get("Document", scenario.document)
    record = record or registry.document_record(scenario.document, scenario.project)
    stage.eagle.save("Document", record | {"read": PUBLISHED} | values, push)


def _eagle_publishes_project(stage, scenario):
    record = stage.eagle.get("Project", scenario.project) or registry.project_record(scenario.project)
    stage.eagle.save("Project", record | {"read": PUBLISHED}, Push.UNSTAMPED)


def _eagle_uploads(stage, scenario):
    if stage.eagle.get("Project", scenario.project):
        registry.upload(stage, registry.UPLOAD, scenario.project)


def _on_the_document(act):
    def perform(stage, scenario):
        document = stage.app.document(scenario.document)
        if document and not acl.is_sealed(document):
            act(stage.app, document)

    return perform


def _on_the_project(act):
    def perform(stage, scenario):
        project = stage.app.project(scenario.project)
        if project and not acl.is_sealed(project):
            act(stage.app, project)

    return perform


ACTS = {
    "hide-document": partial(_eagle_edits_document, read=UNPUBLISHED),
    "hide-document-unstamped": partial(_eagle_edits_document, push=Push.UNSTAMPED, read=UNPUBLISHED),
    "hide-document-unpushed": partial(_eagle_edits_document, push=Push.LOST, read=UNPUBLISHED),
    "rename-document": partial(_eagle_edits_document, push=Push.UNSTAMPED, displayName="Renamed meanwhile"),
    "retype-document": partial(_eagle_edits_document, type=registry.MAP),
    "move-document": partial(_eagle_edits_document, project=registry.CEDAR),
    "delete-document": _eagle_deletes,
    "publish-document": _eagle_publishes_document,
    "redact-document": partial(_eagle_publishes_document, internalURL="redacted.pdf"),
    "redact-document-unpushed": partial(_eagle_publishes_document, push=Push.LOST, internalURL="redacted.pdf"),
    "upload-document": _eagle_uploads,
    "hide-project": partial(_eagle_edits_project, read=UNPUBLISHED),
    "hide-project-unpushed": partial(_eagle_edits_project, push=Push.LOST, read=UNPUBLISHED),
    "publish-project": _eagle_publishes_project,
    "take-down-document": _on_the_document(lambda app, row: app.take_down_document(row)),
    "seal-document": _on_the_document(lambda app, row: app.seal_document(row)),
    "extract-document": _on_the_document(lambda app, row: app.extract(row)),
    "take-down-project": _on_the_project(lambda app, row: app.take_down_project(row)),
    "edit-project": _on_the_project(lambda app, row: app.edit_project(row, description="Staff's own words.")),
    "sync-track": lambda stage, scenario: stage.app.sync_track(stage.track.records()),
    "run-indexers": lambda stage, scenario: stage.sandbox.search.run_indexers(),
}
