"""The small registry that every scenario begins with: three projects, three notifications and eight documents."""

from ops.sandbox.eagle import DATASETS
from tests.app import acl
from tests.app.sources import PUBLISHED, Push


def _id(name):
    return name.ljust(24, "f")


# Alder and Birch are Track's projects 1 and 2. Cedar is in Eagle alone. Birch is the bystander.
ALDER, BIRCH, CEDAR, NOTIFICATION = map(_id, ("a", "b", "c", "e"))
ALDER_1, ALDER_2, CEDAR_1, NOTICE_1, UPLOAD = map(_id, ("da1", "da2", "dc1", "de1", "df1"))
BARE_NOTIFICATION = _id("e2")  # has no documents
LETTER, REPORT, MAP = map(_id, ("1a", "1b", "1c"))
CEDARS_TRACK_ID = 5
_PUBLIC_CHILD = acl.visibility(acl.read_at(acl.PUBLIC)) | {
    "sourceSystem": "eagle",
    "sources": {"eagle": {"read": PUBLISHED}},
}
_NAMES = {ALDER: "Alder", BIRCH: "Birch", CEDAR: "Cedar"}
_PARENTS = {
    ALDER_1: ALDER,
    ALDER_2: ALDER,
    **{_id(f"db{number}"): BIRCH for number in range(1, 5)},
    CEDAR_1: CEDAR,
    NOTICE_1: NOTIFICATION,
}
*_, LAST_BYSTANDER = (id for id, parent in _PARENTS.items() if parent == BIRCH)


def document_record(id, parent, **values):
    name = id[:8]
    fields = {"displayName": f"Document {name}", "internalURL": f"{name}.pdf", "type": LETTER, "milestone": MAP}
    fields |= {"description": f"About {name}.", "internalSize": 1000}
    return {"_id": id, "project": parent, "read": PUBLISHED, "documentSource": "PROJECT", **fields, **values}


def project_record(id):
    name = _NAMES[id]
    return {"_id": id, "name": name, "description": f"Eagle's {name}.", "read": PUBLISHED}


def track_record(id, name, eagle_id):
    return {"track_project_id": id, "name": name, "epic_guid": eagle_id, "description": f"Track's {name}."}


def bulk_ids(count, prefix="dd"):
    return [_id(f"{prefix}{number:03}") for number in range(count)]


def fill_sources(stage):
    service = stage.sandbox.eagle
    for dataset in DATASETS:
        for record in list(service.rows(dataset)):
            service.delete(dataset, record["_id"])
    service.put("Organization", {"_id": _id("0a"), "name": "Alder Mining", "read": PUBLISHED})
    service.put("ProjectNotification", {"_id": NOTIFICATION, "name": "Elm Pit", "read": PUBLISHED})
    service.put("ProjectNotification", {"_id": BARE_NOTIFICATION, "name": "Fir Pit", "read": PUBLISHED})
    service.put("ProjectNotification", {"_id": _id("e3"), "name": "Gum Pit", "read": PUBLISHED})
    for id, name in ((LETTER, "Letter"), (REPORT, "Report"), (MAP, "Map")):
        service.put("List", {"_id": id, "type": "doctype", "name": name, "read": PUBLISHED})
    service.put_many("Project", map(project_record, _NAMES))
    service.put_many("Document", (document_record(id, parent) for id, parent in _PARENTS.items()))
    stage.track.replace([track_record(1, "Alder", ALDER), track_record(2, "Birch", BIRCH)])


def add_what_the_app_makes(stage):
    """Text for the documents that scenarios act on, and one child of each kind for Alder."""
    for id in (ALDER_1, ALDER_2, LAST_BYSTANDER, CEDAR_1, NOTICE_1):
        stage.app.extract(stage.app.document(id))
    add_children(stage, "1")
    stage.app.mirrors.run_seed_public_reads()
    publish_news(stage, BIRCH)


def news_of(parent):
    """Return the ids of the update, the comment period and the comment that `publish_news` gives this Eagle id."""
    return tuple(f"{kind}{parent[:21]}" for kind in ("ad1", "ad2", "ad3"))


def publish_news(stage, parent):
    update, period, comment = news_of(parent)
    due = {"status": "published", "publishDate": "2020-01-01T00:00:00.000Z", "active": True}
    for dataset, record in (
        ("RecentActivity", {"_id": update, "project": parent, **due}),
        ("CommentPeriod", {"_id": period, "project": parent}),
        ("Comment", {"_id": comment, "period": period}),
    ):
        stage.eagle.save(dataset, record | {"read": PUBLISHED}, Push.UNSTAMPED)


def add_children(stage, project_id, suffix=""):
    add_comment_period(stage, project_id, suffix)
    group, inspection, element, item = (name + suffix for name in ("group", "inspection", "element", "item"))
    put = stage.sandbox.cosmos.put
    put("groups", {"id": group, "projectId": project_id, **_PUBLIC_CHILD})
    within = {"inspection": inspection, **_PUBLIC_CHILD}
    put("inspections", {"id": inspection, "kind": "Inspection", "projectId": project_id, **within})
    put("inspections", {"id": element, "kind": "InspectionElement", **within})
    put("inspections", {"id": item, "kind": "InspectionItem", "element": element, **within})


def add_comment_period(stage, parent_id, suffix):
    """Add a public period, with one comment, under a project or a notification."""
    put = stage.sandbox.cosmos.put
    put("commentPeriods", {"id": f"period{suffix}", "projectId": parent_id, **_PUBLIC_CHILD})
    put("comments", {"id": f"comment{suffix}", "periodId": f"period{suffix}", **_PUBLIC_CHILD})


def track_gains_cedar(stage):
    """Give the Eagle-only project a Track id, after which its documents belong in another partition."""
    if all(record["epic_guid"] != CEDAR for record in stage.track.records()):
        stage.track.add(track_record(CEDARS_TRACK_ID, "Cedar", CEDAR))


def upload(stage, id, parent, **values):
    """A new document that reached DEMI by a push, and was extracted."""
    stage.eagle.save("Document", document_record(id, parent, **values), Push.STAMPED)
    if stored := stage.app.document(id):
        stage.app.extract(stored)


def let_the_indexers_catch_up(stage):
    """An indexer pulls the rows of its last second again. So that this can't hide a lost row, those are Birch's."""
    stage.wait(10)
    cosmos = stage.sandbox.cosmos
    cosmos.put("projects", cosmos.get("projects", "2", "2"))
    cosmos.put("documents", stage.app.document(LAST_BYSTANDER))
    cosmos.put("chunks", stage.app.find("chunks", documentId=LAST_BYSTANDER)[0])
    stage.sandbox.search.run_indexers()
    stage.wait(600)
