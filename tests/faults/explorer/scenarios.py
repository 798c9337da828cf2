"""The situations that are explored.

To add one, write a function that changes the registry, and returns the job's parameters if it has any beyond `live`.
`earlier(job, **parameters)` runs another job first, and returns its run folder.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ops.jobs.backfill import Backfill
from ops.jobs.backup import Backup
from ops.jobs.list_ids import ListIds
from ops.jobs.patch import Patch
from ops.jobs.recover import Recover
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.takedown import Takedown
from ops.jobs.verify import Verify
from tests.app import acl
from tests.app.chunks import patched
from tests.app.rows import UNEXTRACTED
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.faults.explorer.registry import (
    ALDER,
    ALDER_1,
    ALDER_2,
    BARE_NOTIFICATION,
    BIRCH,
    CEDAR,
    CEDAR_1,
    CEDARS_TRACK_ID,
    LAST_BYSTANDER,
    NOTICE_1,
    NOTIFICATION,
    REPORT,
    UPLOAD,
    add_comment_period,
    bulk_ids,
    document_record,
    let_the_indexers_catch_up,
    news_of,
    publish_news,
    track_gains_cedar,
    track_record,
    upload,
)

RECONCILE = {"reconcile": True}
OVER_THE_CEILING = 51
NO_MILESTONE = {"milestoneId": None, "milestone": None}
HIDDEN = acl.visibility(acl.read_at(acl.STAFF))
SHOWN = acl.visibility(acl.read_at(acl.PUBLIC))
ON_CEDAR = {"document": CEDAR_1, "project": CEDAR}
SCENARIOS = {}


@dataclass(frozen=True)
class Scenario:
    name: str
    prepare: Callable
    job: type = Seed
    document: str = ALDER_1  # what the acts are aimed at
    project: str = ALDER
    deletes: tuple = ()  # the ids that an undisturbed run deletes
    overwrites: tuple = ()  # the fields that the job is told to set, whoever wrote them last
    beyond_repair: tuple = ()  # the ids whose damage a verify must leave
    is_undone_exactly: bool = True  # whether a restore with `republish` brings back the state before the run
    passes: bool = True  # whether an undisturbed run does. One that doesn't meets faults, but no acts


def scenario(**options):
    def register(prepare):
        name = prepare.__name__.replace("_", "-")
        SCENARIOS[name] = Scenario(name, prepare, **options)
        return prepare

    return register


@scenario()
def edit(stage, earlier):
    stage.eagle.edit("Document", ALDER_1, displayName="Renamed", type=REPORT, milestone=None)
    stage.track.edit(1, description="Track's new words.")


@scenario(document=UPLOAD)
def create(stage, earlier):
    stage.eagle.save("Document", document_record(UPLOAD, ALDER))
    stage.track.add(track_record(3, "Dogwood", ""))


@scenario(document=UPLOAD, project=CEDAR)
def create_under_an_eagle_only_project(stage, earlier):
    stage.eagle.save("Document", document_record(UPLOAD, CEDAR))


@scenario()
def correct_size(stage, earlier):
    """Of a draft that was extracted and then published, so that its chunks are narrower than it is."""
    _extract_as_a_draft(stage)
    stage.eagle.edit("Document", ALDER_1, Push.STAMPED, read=PUBLISHED)
    stage.eagle.edit("Document", ALDER_1, internalSize=12345)


def _extract_as_a_draft(stage):
    stage.eagle.edit("Document", ALDER_1, Push.UNSTAMPED, read=UNPUBLISHED)
    stage.app.extract(stage.app.document(ALDER_1))


@scenario(**ON_CEDAR)
def empty_descriptions(stage, earlier):
    stage.eagle.edit("Project", CEDAR, description="")
    stage.eagle.edit("Document", CEDAR_1, description=None)


# A stored document has to move when its project gains a Track row.


@scenario(**ON_CEDAR)
def twin(stage, earlier):
    track_gains_cedar(stage)


@scenario(**ON_CEDAR)
def held_twin(stage, earlier):
    _hold_and_edit(stage, CEDAR)
    track_gains_cedar(stage)


@scenario(**ON_CEDAR)
def move(stage, earlier):
    """The app's sync has made the Track row, and the document waits for a push or a seed."""
    track_gains_cedar(stage)
    stage.app.sync_track(stage.track.records())


@scenario(**ON_CEDAR)
def move_of_a_held_document(stage, earlier):
    stage.app.take_down_document(stage.app.document(CEDAR_1))
    move(stage, earlier)


@scenario(**ON_CEDAR)
def move_out_of_hiding(stage, earlier):
    """A push never widens a twin, so the document stayed hidden when its project was published."""
    stage.eagle.edit("Project", CEDAR, Push.STAMPED, read=UNPUBLISHED)
    move(stage, earlier)
    stage.eagle.edit("Project", CEDAR, Push.STAMPED, read=PUBLISHED)


@scenario(**ON_CEDAR, is_undone_exactly=False)
def move_under_a_hold(stage, earlier):
    """A takedown leaves the twin alone, so the document is still public. No restore may make it so again."""
    move(stage, earlier)
    stage.app.take_down_project(stage.app.project(CEDAR))


@scenario(**ON_CEDAR, is_undone_exactly=False)
def old_copy(stage, earlier):
    """Node's seed wrote the new copy, and left the old one. No restore makes two copies again."""
    move(stage, earlier)
    stage.sandbox.cosmos.put("documents", stage.app.document(CEDAR_1) | {"projectId": str(CEDARS_TRACK_ID)})
    _set_chunks(stage, CEDAR_1, {"projectId": str(CEDARS_TRACK_ID)})


@scenario(**ON_CEDAR)
def first_link(stage, earlier, guid=""):
    stage.track.add(track_record(CEDARS_TRACK_ID, "Cedar", guid))
    earlier(Seed, live=True)
    stage.track.edit(CEDARS_TRACK_ID, epic_guid=CEDAR)


@scenario(**ON_CEDAR)
def corrected_guid(stage, earlier):
    first_link(stage, earlier, guid="0d" * 12)
    _hold_and_edit(stage, CEDAR)


def _hold_and_edit(stage, eagle_id):
    stage.app.take_down_project(stage.app.project(eagle_id))
    stage.app.edit_project(stage.app.project(eagle_id), description="Staff's first words.")


@scenario(deletes=(ALDER_1,))
def delete(stage, earlier):
    stage.eagle.delete_document(ALDER_1)
    return RECONCILE


@scenario(**ON_CEDAR, deletes=(CEDAR_1, f"eagle-{CEDAR}"))
def delete_project(stage, earlier):
    stage.eagle.delete_document(CEDAR_1)
    stage.eagle.delete_project(CEDAR)
    return RECONCILE | {"include_unpublished": True}  # or both would be held, since Eagle may only be hiding them


@scenario(deletes=(ALDER_1,))
def delete_and_narrow(stage, earlier):
    stage.eagle.edit("Project", ALDER, read=UNPUBLISHED)
    return delete(stage, earlier)


@scenario(document=UPLOAD)
def absent_but_alive(stage, earlier):
    """An Update's image, an id that reads as a number, and a project that DEMI owns."""
    upload(stage, UPLOAD, ALDER, documentSource="UPDATE")
    upload(stage, "5" * 24, ALDER)
    stage.app.edit("projects", stage.app.project(CEDAR), demiOwnedAt=stage.app.now())
    stage.eagle.delete_project(CEDAR)
    stage.eagle.edit("Document", ALDER_1, displayName="Renamed")
    return RECONCILE


@scenario()
def republish_document(stage, earlier):
    _extract_as_a_draft(stage)
    stage.eagle.edit("Document", ALDER_1, read=PUBLISHED)


@scenario()
def republish_project(stage, earlier):
    """Eagle now denies one of its documents, and never serves another, which is an Update's image."""
    upload(stage, bulk_ids(1)[0], ALDER, documentSource="UPDATE")
    stage.eagle.edit("Project", ALDER, Push.STAMPED, read=UNPUBLISHED)
    stage.eagle.edit("Document", ALDER_2, read=UNPUBLISHED)
    stage.eagle.edit("Project", ALDER, read=PUBLISHED)


@scenario()
def narrow(stage, earlier):
    native = {"id": "native", "projectId": "1", "sourceSystem": "demi", "displayName": "Made in DEMI", "s3Key": "n.pdf"}
    stage.sandbox.cosmos.put("documents", native | acl.visibility(acl.read_at(acl.PUBLIC)))
    stage.eagle.edit("Project", ALDER, read=UNPUBLISHED)


@scenario(document=ALDER_2)
def sealed(stage, earlier):
    """Eagle edits one sealed document and deletes another, and renames a sealed project."""
    for id in (ALDER_1, NOTICE_1):
        stage.app.seal_document(stage.app.document(id))
    stage.app.seal_project(stage.app.project(CEDAR))
    stage.eagle.edit("Document", ALDER_1, displayName="Renamed", type=REPORT)
    stage.eagle.delete_document(NOTICE_1)
    stage.eagle.edit("Project", CEDAR, name="Renamed")
    stage.eagle.edit("Project", ALDER, read=UNPUBLISHED)
    return RECONCILE | {"include_unpublished": True}


@scenario(document=NOTICE_1)
def hidden_notification(stage, earlier):
    stage.eagle.edit("ProjectNotification", NOTIFICATION, read=UNPUBLISHED)


@scenario()
def hidden_notification_without_documents(stage, earlier):
    add_comment_period(stage, BARE_NOTIFICATION, "-of-fir")
    stage.eagle.edit("ProjectNotification", BARE_NOTIFICATION, read=UNPUBLISHED)


# What Eagle denies, while it serves the parent.


@scenario()
def denied(stage, earlier):
    stage.eagle.edit("Document", ALDER_1, read=UNPUBLISHED)


@scenario(**ON_CEDAR, is_undone_exactly=False)
def denied_with_two_copies(stage, earlier):
    old_copy(stage, earlier)
    stage.eagle.edit("Document", CEDAR_1, read=UNPUBLISHED)


@scenario()
def denied_under_a_hold(stage, earlier):
    stage.app.take_down_project(stage.app.project(ALDER))
    denied(stage, earlier)


@scenario()
def denied_but_kept(stage, earlier):
    stage.eagle.delete_document(ALDER_1)
    stage.eagle.delete_document(ALDER_2)
    return {"keep_ids": stage.new_file("keep.txt", ALDER_2)}


@scenario(deletes=(ALDER_1,))
def denied_then_reconciled(stage, earlier):
    stage.eagle.delete_document(ALDER_1)
    earlier(Seed, live=True)
    return RECONCILE


@scenario()
def too_many_denied(stage, earlier):
    """Their caps wait for a plan, and the project's narrowing doesn't."""
    _bulk(stage, OVER_THE_CEILING, "de")  # so that Eagle still knows most documents
    for id in _bulk(stage, OVER_THE_CEILING):
        stage.eagle.edit("Document", id, read=UNPUBLISHED)
    stage.eagle.edit("Project", ALDER, read=UNPUBLISHED)


@scenario()
def hide_everywhere(stage, earlier):
    """Narrowings that don't depend on one another, so that a refusal of one leaves the others to land."""
    hidden_notification(stage, earlier)
    hidden_notification_without_documents(stage, earlier)
    stage.eagle.edit("Project", ALDER, read=UNPUBLISHED)
    stage.eagle.edit("Project", CEDAR, read=UNPUBLISHED)
    stage.eagle.edit("Document", LAST_BYSTANDER, read=UNPUBLISHED)


@scenario()
def later_eagle_hides(stage, earlier):
    stage.sandbox.eagle.hides_documents_of_hidden_projects = True
    stage.eagle.edit("Project", ALDER, read=UNPUBLISHED)
    hidden_notification(stage, earlier)
    return RECONCILE


@scenario(deletes=(ALDER_1,))
def later_eagle_deletes(stage, earlier):
    stage.sandbox.eagle.hides_documents_of_hidden_projects = True
    return delete(stage, earlier)


@scenario(deletes=(ALDER_2,))
def reviewed_plan(stage, earlier):
    republish_document(stage, earlier)
    stage.eagle.delete_document(ALDER_2)
    review = earlier(Seed, **RECONCILE)
    stage.eagle.edit("Document", CEDAR_1, displayName="Not reviewed")
    stage.eagle.edit("Project", CEDAR, read=UNPUBLISHED)
    return {"plan": review}


@scenario()
def corrected_after_the_review(stage, earlier):
    """The row waits whole, or it would be published with the draft's description."""
    stage.eagle.edit("Document", ALDER_1, Push.STAMPED, read=UNPUBLISHED, description="A draft.")
    stage.eagle.edit("Document", ALDER_1, read=PUBLISHED, description="Cleared")
    stage.eagle.edit("Document", ALDER_2, displayName="Reviewed")
    review = earlier(Seed)
    stage.eagle.edit("Document", ALDER_1, description="Cleared.")
    return {"plan": review}


def _bulk(stage, count, prefix="dd", **values):
    ids = bulk_ids(count, prefix)
    for id in ids:
        stage.eagle.save("Document", document_record(id, BIRCH, **values), Push.UNSTAMPED)
    return ids


@scenario(passes=False)
def too_many_deletes(stage, earlier):
    _bulk(stage, OVER_THE_CEILING, "de")  # so that Eagle still knows most documents
    for id in _bulk(stage, OVER_THE_CEILING):
        stage.eagle.delete_document(id)
    return RECONCILE


@scenario(passes=False)
def too_many_emptied(stage, earlier):
    for id in _bulk(stage, OVER_THE_CEILING):
        stage.eagle.edit("Document", id, description=None)


@scenario(passes=False)
def too_many_widened(stage, earlier):
    for id in _bulk(stage, OVER_THE_CEILING, read=UNPUBLISHED):
        stage.eagle.edit("Document", id, read=PUBLISHED)


@scenario(job=Backfill, passes=False)
def too_many_orphans(stage, earlier):
    ids = bulk_ids(OVER_THE_CEILING // 2 + 1)
    for id in ids:
        upload(stage, id, BIRCH)
    stage.sandbox.search.run_indexers()
    for id in ids:
        stage.app.purge_document(id, "2")


@scenario(job=Backfill)
def purge(stage, earlier):
    """The app purged one document, but not its index rows. Another's chunks are stale."""
    stage.eagle.delete_document(ALDER_1)
    stage.app.purge_document(ALDER_1, "1")
    stage.sandbox.cosmos.put("documents", stage.app.document(ALDER_2) | {"typeId": REPORT, **NO_MILESTONE})


@scenario(job=Backfill)
def last_copy_in_the_index(stage, earlier):
    """Cosmos has lost a live document's chunks. Their index rows must stay, while a purged document's go."""
    for chunk in stage.app.find("chunks", documentId=ALDER_1):
        stage.sandbox.cosmos.delete("chunks", chunk["id"], ALDER_1)
    stage.app.purge_document(ALDER_2, "1")


@scenario(job=Backfill)
def pending_flag(stage, earlier):
    flag = {"parentFieldsPending": True, "parentFieldsPendingAt": stage.app.now()}
    stage.sandbox.cosmos.put("documents", stage.app.document(ALDER_1) | NO_MILESTONE | flag)
    stage.eagle.edit("Document", ALDER_1, milestone=None)


@scenario(job=ListIds)
def list_ids(stage, earlier):
    stage.app.seal_document(stage.app.document(ALDER_2))
    for id in (ALDER_1, ALDER_2):
        stage.eagle.edit("Document", id, type=REPORT, milestone=None)


def rule(stage, container, where, fields):
    source = f"container = {container!r}\nwhere = {where!r}\ndef change(row):\n    return {fields!r}\n"
    return {"rule": stage.new_file("rule.py", source)}


@scenario(job=Patch, overwrites=("typeId",))
def patch_documents(stage, earlier):
    """One of the two is sealed, and the other's chunks must follow."""
    stage.app.seal_document(stage.app.document(ALDER_2))
    return rule(stage, "documents", f"c.projectId = '1' AND c.typeId != '{REPORT}'", {"typeId": REPORT})


@scenario(job=Patch, overwrites=("description",))
def patch_empties_description(stage, earlier):
    return rule(stage, "documents", f"c.id = '{ALDER_1}'", {"description": None})


@scenario(job=Patch)
def patch_chunks(stage, earlier):
    return rule(stage, "chunks", f"c.documentId = '{ALDER_1}'", {"language": "en"})


def takedown(id):
    return {"ids": id, "reason": "A breach."}


@scenario(job=Takedown)
def takedown_of_a_document(stage, earlier):
    return takedown(ALDER_1)


@scenario(job=Takedown)
def takedown_of_a_project(stage, earlier):
    return takedown(ALDER)


@scenario(job=Takedown, **ON_CEDAR)
def takedown_of_a_project_with_a_twin(stage, earlier):
    track_gains_cedar(stage)
    stage.app.sync_track(stage.track.records())
    return takedown(CEDAR)


@scenario(job=Restore)
def restore_takedown_of_a_document(stage, earlier):
    return {"run": earlier(Takedown, live=True, **takedown(ALDER_1)), "republish": True}


@scenario(job=Restore)
def restore_takedown_of_a_project(stage, earlier):
    return {"run": earlier(Takedown, live=True, **takedown(ALDER)), "republish": True}


def _restore_of(prepare, stage, earlier):
    return {"run": earlier(Seed, live=True, **prepare(stage, earlier) or {})}


@scenario(job=Restore)
def restore_delete(stage, earlier):
    return _restore_of(delete, stage, earlier)


@scenario(job=Restore, **ON_CEDAR)
def restore_deleted_project(stage, earlier):
    return _restore_of(delete_project, stage, earlier) | {"republish": True}


@scenario(job=Restore, **ON_CEDAR)
def restore_move(stage, earlier):
    return _restore_of(move, stage, earlier)


@scenario(job=Restore, **ON_CEDAR)
def restore_move_from_under_a_hold(stage, earlier):
    """The twin is still public, so the document must stay where it is. The run's other change goes back."""
    stage.eagle.edit("Document", ALDER_1, displayName="Renamed")
    parameters = _restore_of(move, stage, earlier)
    stage.app.take_down_project(stage.app.project(CEDAR))
    return parameters


@scenario(job=Restore)
def restore_hiding(stage, earlier):
    parameters = _restore_of(denied, stage, earlier)
    stage.eagle.edit("Document", ALDER_1, read=PUBLISHED)
    return parameters


@scenario(job=Restore, document=UPLOAD)
def restore_create_that_was_extracted(stage, earlier):
    stage.eagle.save("Document", document_record(UPLOAD, ALDER))
    parameters = {"run": earlier(Seed, live=True)}
    stage.app.extract(stage.app.document(UPLOAD))
    return parameters


@scenario(job=Restore, **ON_CEDAR)
def restore_publication_that_has_moved(stage, earlier):
    stage.eagle.edit("Document", CEDAR_1, Push.STAMPED, read=UNPUBLISHED)
    stage.eagle.edit("Document", CEDAR_1, read=PUBLISHED)
    parameters = {"run": earlier(Seed, live=True)}
    track_gains_cedar(stage)
    earlier(Seed, live=True)
    return parameters


@scenario(job=Restore)
def restore_all_but_one_document(stage, earlier):
    return _restore_of(narrow, stage, earlier) | {"republish": True, "exclude": ALDER_1}


@scenario(job=Restore)
def restore_purge(stage, earlier):
    purge(stage, earlier)
    return {"run": earlier(Backfill, live=True)}


@scenario(job=Restore, document=UPLOAD, deletes=(UPLOAD, "3"))
def restore_create(stage, earlier):
    return _restore_of(create, stage, earlier)


@scenario(job=Restore)
def restore_publication(stage, earlier):
    return _restore_of(republish_project, stage, earlier)


@scenario(job=Restore)
def restore_narrowing(stage, earlier):
    """Eagle serves the project again, but no longer one of its documents."""
    parameters = _restore_of(narrow, stage, earlier)
    stage.eagle.edit("Project", ALDER, read=PUBLISHED)
    stage.eagle.edit("Document", ALDER_2, read=UNPUBLISHED)
    return parameters


# The selectors. Each has work outside its scope too, which it must leave.


def _work_elsewhere(stage):
    stage.track.edit(2, description="Out of scope.")
    stage.eagle.edit("Document", LAST_BYSTANDER, displayName="Out of scope", type=REPORT)
    stage.eagle.delete_document(NOTICE_1)


@scenario()
def scoped_to_a_project(stage, earlier):
    _work_elsewhere(stage)
    edit(stage, earlier)
    stage.eagle.save("Document", document_record(UPLOAD, ALDER))
    return {"project": "1"}


@scenario()
def scoped_to_a_document(stage, earlier):
    _work_elsewhere(stage)
    republish_document(stage, earlier)
    stage.track.edit(1, description="Out of scope.")
    stage.eagle.edit("Document", ALDER_2, displayName="Out of scope")
    return {"ids": ALDER_1}


@scenario(deletes=(ALDER_1,))
def scoped_reconcile(stage, earlier):
    _work_elsewhere(stage)
    stage.eagle.delete_document(ALDER_2)
    return delete(stage, earlier) | {"project": "1", "exclude": ALDER_2}


@scenario()
def struck_under_a_narrowing(stage, earlier):
    stage.eagle.edit("Document", ALDER_1, displayName="Struck", type=REPORT)
    narrow(stage, earlier)
    return {"plan": earlier(Seed), "exclude": ALDER_1}


@scenario()
def struck_under_an_opening(stage, earlier):
    stage.eagle.edit("Project", ALDER, Push.STAMPED, read=UNPUBLISHED)
    stage.eagle.edit("Project", ALDER, read=PUBLISHED)
    return {"plan": earlier(Seed), "exclude": ALDER_1}


@scenario(job=Restore)
def restore_one_document(stage, earlier):
    _work_elsewhere(stage)
    stage.track.edit(1, description="Out of scope.")
    stage.eagle.delete_document(ALDER_2)
    return _restore_of(delete, stage, earlier) | {"ids": ALDER_1}


# Verify's repairs. The indexers run between the damage to Cosmos and that to search, or they would undo the second.


def _set_chunks(stage, id, values):
    stage.sandbox.cosmos.put_many(
        "chunks", [patched(chunk, values) for chunk in stage.app.find("chunks", documentId=id)]
    )


def _hold_the_row_only(stage, container, row):
    """As a takedown that stopped after its first write."""
    stage.app.decisions.holds[row["eagleId"]] = acl.STAFF
    own = {"ownRead": HIDDEN["read"]} if container == "documents" else {}
    stage.sandbox.cosmos.put(container, row | HIDDEN | own | {"levelHeldAt": stage.app.now()})


def _index_rows(stage, *ids):
    let_the_indexers_catch_up(stage)
    search = stage.sandbox.search
    rows = [(index, row) for index in ("projects", "documents", "chunks") for row in search.rows(index)]
    return [(index, row) for index, row in rows if row.get("documentId", row["id"]) in ids]


@scenario(job=Verify)
def verify_caps_rows(stage, earlier):
    _hold_the_row_only(stage, "projects", stage.app.project(ALDER))
    return {"plan": earlier(Verify)}


@scenario(job=Verify)
def verify_hides_what_eagle_denies(stage, earlier):
    """An update, a period with its comment, and a notification with its update."""
    for parent in (ALDER, BARE_NOTIFICATION):
        publish_news(stage, parent)
    update, period, _ = news_of(ALDER)
    for dataset, id in (
        ("RecentActivity", update),
        ("CommentPeriod", period),
        ("ProjectNotification", BARE_NOTIFICATION),
    ):
        stage.eagle.edit(dataset, id, read=UNPUBLISHED)
    return {"plan": earlier(Verify)}


@scenario(job=Verify)
def verify_hides_text(stage, earlier):
    _hold_the_row_only(stage, "documents", stage.app.document(ALDER_1))
    return {"plan": earlier(Verify, skip_eagle=True)}


@scenario(job=Verify)
def verify_shows_text(stage, earlier):
    for id in (ALDER_1, ALDER_2):
        _set_chunks(stage, id, HIDDEN)
    return {"ids": ALDER_1}


@scenario(job=Verify)
def verify_stamps(stage, earlier):
    _set_chunks(stage, ALDER_1, {"typeId": REPORT})
    flag = {"parentFieldsPending": True, "parentFieldsPendingAt": stage.app.now()}
    stage.sandbox.cosmos.put("documents", stage.app.document(ALDER_2) | NO_MILESTONE | flag)
    stage.wait(3600)
    return {"plan": earlier(Verify, skip_eagle=True)}


@scenario(job=Verify)
def verify_narrows_search(stage, earlier):
    stage.app.take_down_document(stage.app.document(ALDER_1))
    stage.app.take_down_project(stage.app.project(ALDER))
    for index, row in _index_rows(stage, "1", ALDER_1):
        stage.sandbox.search.put(index, row | {name: SHOWN[name] for name in SHOWN if name in row})
    return {"plan": earlier(Verify, skip_eagle=True)}


@scenario(job=Verify)
def verify_fills_search(stage, earlier):
    for index, row in _index_rows(stage, "1", ALDER_1):
        stage.sandbox.search.delete(index, row["id"])
    return {"plan": earlier(Verify, skip_eagle=True)}


@scenario(job=Verify, **ON_CEDAR)
def verify_empties_search(stage, earlier):
    """Only search has Cedar and its document, until a push brings one back."""
    stage.app.purge_document(CEDAR_1, f"eagle-{CEDAR}")
    stage.sandbox.cosmos.delete("projects", f"eagle-{CEDAR}", f"eagle-{CEDAR}")
    return {"plan": earlier(Verify, skip_eagle=True)}


@scenario(job=Verify, beyond_repair=tuple(bulk_ids(OVER_THE_CEILING)))
def too_many_index_rows(stage, earlier):
    """The plan leaves those deletes out, and makes its other repair."""
    for id in bulk_ids(OVER_THE_CEILING):
        stage.sandbox.search.put("documents", {"id": id, "displayName": "Rowless", "projectId": "2"} | SHOWN)
    stage.sandbox.search.delete("documents", ALDER_1)
    return {"plan": earlier(Verify, skip_eagle=True)}


# Backups of the text, and its recovery.


def _new_store(stage):
    store = stage.new_home() / "store"
    store.mkdir(parents=True)
    return str(store)


def _backed_up(stage, earlier):
    """ALDER_1 has more chunks than the app's next extraction makes, so that a mix of the two would show."""
    stage.app.extract(stage.app.document(ALDER_1), chunks_per_page=2)
    earlier(Backup, to=(store := _new_store(stage)))
    return store


def _lose_chunks(stage, id, count=None, *, in_search_too=True):
    indexed = {row["chunkId"]: row["id"] for _, row in _index_rows(stage, id) if "chunkId" in row}
    for chunk in stage.app.find("chunks", documentId=id)[:count]:
        stage.sandbox.cosmos.delete("chunks", chunk["id"], id)
        if in_search_too:
            stage.sandbox.search.delete("chunks", indexed[chunk["id"]])


@scenario(job=Backup)
def first_backup(stage, earlier):
    stage.app.extract(stage.app.document(ALDER_1), chunks_per_page=2)
    return {"to": _new_store(stage)}


@scenario(job=Backup)
def later_backup(stage, earlier):
    store = _backed_up(stage, earlier)
    stage.app.extract(stage.app.document(CEDAR_1), chunks_per_page=3)
    _lose_chunks(stage, ALDER_2, 1)
    return {"to": store}


@scenario(job=Recover)
def recover(stage, earlier):
    """One document has lost all of its chunks, another has lost one, and a third is held."""
    store = _backed_up(stage, earlier)
    stage.app.take_down_document(stage.app.document(CEDAR_1))
    for id, count in ((ALDER_1, None), (ALDER_2, 1), (CEDAR_1, None)):
        _lose_chunks(stage, id, count)
    return {"from_": store}


@scenario(job=Recover)
def recover_unclaimed(stage, earlier):
    """The row is as a seed would make it."""
    store = _backed_up(stage, earlier)
    _lose_chunks(stage, ALDER_1)
    stage.app.edit("documents", stage.app.document(ALDER_1), **UNEXTRACTED)
    stage.app.decisions.work.clear()  # the recovery is meant to replace it
    return {"plan": earlier(Recover, from_=store)}


@scenario(job=Recover, **ON_CEDAR)
def recover_from_the_index(stage, earlier):
    _lose_chunks(stage, CEDAR_1, in_search_too=False)


@scenario(job=Restore)
def restore_recovery(stage, earlier):
    return {"run": earlier(Recover, live=True, **recover_unclaimed(stage, earlier))}
