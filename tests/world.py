"""Short ways to look at a sandbox, and to have the app, Eagle or Track act on it. tests/app has the whole model."""

from itertools import count

from tests.app import acl, rows
from tests.app.demi import App
from tests.app.sources import PUBLISHED, UNPUBLISHED, Eagle, Push, Track

PUBLIC = ["staff", "idir", "public"]
STAFF = ["staff"]
EARLIER = "2025-01-01T00:00:00.000Z"

_numbers = count(1)


def documents(sandbox, project_id=None):
    return [row for row in sandbox.cosmos.rows("documents") if project_id in (None, row.get("projectId"))]


def copies(sandbox, id):
    return [row for row in documents(sandbox) if row["id"] == id]


def document(sandbox, id):
    (row,) = copies(sandbox, id)
    return row


def project(sandbox, id):
    return sandbox.cosmos.get("projects", id, id)


def chunks(sandbox, document_id):
    return [row for row in sandbox.cosmos.rows("chunks") if row["documentId"] == document_id]


def index_rows(sandbox, document_id):
    in_chunks = [row for row in sandbox.search.rows("chunks") if row["documentId"] == document_id]
    return in_chunks + [row for row in sandbox.search.rows("documents") if row["id"] == document_id]


def extracted(sandbox, project_id="1"):
    """The ids of a project's documents that have chunks."""
    with_chunks = {row["documentId"] for row in sandbox.cosmos.rows("chunks")}
    return [row["id"] for row in documents(sandbox, project_id) if row["id"] in with_chunks]


def eagle_only_project(sandbox):
    return next(row for row in sandbox.cosmos.rows("projects") if row["sourceSystem"] == "eagle")


def app_writes(sandbox, container, id, **values):
    """Set fields of one row, and nothing else: no cascade, and no index."""
    (row,) = App(sandbox).find(container, id=id)
    return _write(sandbox, container, row, values)


def app_pushes(sandbox, container, id, **values):
    """Set fields as a stamped push does, which drops those that the app doesn't know."""
    app = App(sandbox)
    (row,) = app.find(container, id=id)
    return _write(sandbox, container, rows.known_part(container, row), app.push_stamp() | values)


def _write(sandbox, container, row, values):
    derived = acl.visibility(values["read"]) if "read" in values else {}
    return sandbox.cosmos.put(container, row | derived | values)


def staff_take_down(sandbox, project_id):
    """A hold at staff, with the app's cascade."""
    row = project(sandbox, project_id)
    App(sandbox).hold_project(row, acl.cap(row["read"], STAFF))


def staff_release(sandbox, project_id):
    """Staff make a project public again, which lifts their hold. The app cascades."""
    App(sandbox).release_project(project(sandbox, project_id))


def public_sees(sandbox, id):
    """The routes by which the public gets a row of any container: see tests/app/public.py."""
    return {sight.route for sight in App(sandbox).public_view() if sight.id == id}


def app_deletes(sandbox, document_id, project_id):
    App(sandbox).purge_document(document_id, project_id)


def app_purges_text(sandbox, document_id):
    """Delete the chunks and reset the row, as the team's purge does. Its delete of the index rows has failed."""
    for chunk in chunks(sandbox, document_id):
        sandbox.cosmos.delete("chunks", chunk["id"], document_id)
    app_writes(sandbox, "documents", document_id, **rows.UNEXTRACTED)


def eagle_edits(sandbox, dataset, id, **values):
    sandbox.eagle.put(dataset, sandbox.eagle.get(dataset, id) | values)


def eagle_unpublishes_project(sandbox, project_id):
    eagle_edits(sandbox, "Project", project(sandbox, project_id)["eagleId"], read=UNPUBLISHED)


def another_type(sandbox, document_id):
    now = document(sandbox, document_id)["typeId"]
    return next(item["_id"] for item in sandbox.eagle.rows("List") if item["type"] == "doctype" and item["_id"] != now)


def track_file(sandbox):
    return Track(sandbox).file


def track_gains(sandbox, *records):
    Track(sandbox).add(*records)


def track_gains_the_eagle_only_project(sandbox, track_id=900):
    twin = eagle_only_project(sandbox)
    track_gains(sandbox, {"track_project_id": track_id, "name": twin["name"], "epic_guid": twin["eagleId"]})
    return twin["id"]


def too_visible(sandbox):
    """The documents that are more visible than their project."""
    reads = {row["id"]: row["read"] for row in sandbox.cosmos.rows("projects")}
    under_a_project = [row for row in documents(sandbox) if row.get("projectId") in reads]
    return [row["id"] for row in under_a_project if acl.level(row["read"]) > acl.level(reads[row["projectId"]])]


def notification_with_a_document(sandbox):
    notifications = {record["_id"] for record in sandbox.eagle.rows("ProjectNotification")}
    return next(row["projectId"] for row in documents(sandbox) if row["projectId"] in notifications)


def traces(sandbox, document_id):
    """How many rows, chunks and index rows a document has."""
    return len(copies(sandbox, document_id)), len(chunks(sandbox, document_id)), len(index_rows(sandbox, document_id))


def add_children(sandbox, project_id):
    """One public row of each kind under the project. Returns each one's container, id and partition."""
    family = [
        ("commentPeriods", project_id, {"id": "period", "projectId": project_id}),
        ("comments", "period", {"id": "comment", "periodId": "period", "name": "A member of the public"}),
        ("groups", project_id, {"id": "group", "projectId": project_id}),
        ("inspections", "visit", {"id": "visit", "kind": "Inspection", "projectId": project_id}),
        ("inspections", "visit", {"id": "element", "kind": "InspectionElement"}),
        ("inspections", "visit", {"id": "item", "kind": "InspectionItem", "element": "element"}),
    ]
    for container, partition, row in family:
        within = {"inspection": partition} if container == "inspections" else {}
        sandbox.cosmos.put(container, row | within | acl.visibility(PUBLIC))
    return [(container, row["id"], partition) for container, partition, row in family]


def eagle(sandbox):
    """Eagle's staff, whose `save`, `edit` and `delete` lose their push unless they are given a `Push`."""
    return Eagle(sandbox, App(sandbox))


def mirrored(sandbox, dataset, id):
    """DEMI's row for a notification, update, comment period, comment, list item or organization, or None."""
    return App(sandbox).mirrors.row(dataset, id)


# Each of these puts a new public record in Eagle, pushes it, and returns DEMI's row. `values` go into the record, and a
# parent is a project or a notification, by its id in DEMI.


def add_notification(sandbox, **values):
    return _add(sandbox, "ProjectNotification", {"name": "Elm Pit", "notificationReceivedDate": EARLIER} | values)


def add_update(sandbox, parent_id="1", **values):
    record = {"project": _eagle_id(sandbox, parent_id), "headline": "A decision", "active": True, "dateAdded": EARLIER}
    return _add(sandbox, "RecentActivity", record | {"status": "published", "publishDate": EARLIER} | values)


def add_legacy_update(sandbox, parent_id="1"):
    """An update from before they had a `read` or a status."""
    return add_update(sandbox, parent_id, read=None, status=None, publishDate=None)


def add_period(sandbox, parent_id="1", **values):
    return _add(sandbox, "CommentPeriod", {"project": _eagle_id(sandbox, parent_id), "dateStarted": EARLIER} | values)


def add_comment(sandbox, period_id, **values):
    record = {"period": period_id, "author": "A member of the public", "comment": "Too loud.", "isAnonymous": True}
    return _add(sandbox, "Comment", record | values)


def add_list_item(sandbox, **values):
    return _add(sandbox, "List", {"name": "Postcard", "type": "doctype", "legislation": 2018} | values)


def add_organization(sandbox, **values):
    return _add(sandbox, "Organization", {"name": "Alder Mining", "province": "BC"} | values)


def add_one_of_each(sandbox, parent_id="1"):
    """Call each of those once, and return the rows by dataset."""
    period = add_period(sandbox, parent_id)
    return {
        "ProjectNotification": add_notification(sandbox),
        "RecentActivity": add_update(sandbox, parent_id),
        "CommentPeriod": period,
        "Comment": add_comment(sandbox, period["id"]),
        "List": add_list_item(sandbox),
        "Organization": add_organization(sandbox),
    }


def _add(sandbox, dataset, values):
    record = {"_id": f"fe{next(_numbers):022x}", "read": PUBLISHED} | values
    eagle(sandbox).save(dataset, {name: value for name, value in record.items() if value is not None}, Push.STAMPED)
    return mirrored(sandbox, dataset, record["_id"])


def _eagle_id(sandbox, parent_id):
    row = parent_id and project(sandbox, parent_id)
    return row["eagleId"] if row else parent_id
