"""What an anonymous visitor can get from the app, by any route."""

from dataclasses import dataclass
from datetime import UTC, datetime

from tests.app.values import timestamp

ROW, SEARCH, TEXT = "a read of its row", "a search", "a search of its text"

# Each row of these is served by its own fields alone. Mines and regulatory records are switched off in prod.
SERVED_CONTAINERS = (
    *("projects", "documents", "commentPeriods", "comments", "groups", "inspections"),
    *("notifications", "lists", "boundaries", "users"),
)


@dataclass(frozen=True, order=True)
class Sight:
    """One thing that the public sees. A hit in a document's text has that document's id."""

    container: str
    id: str
    route: str


def public_view(rows_of, now=None):
    """Return every `Sight`. `rows_of` takes a container's name, or an index's as in "chunks index".

    Only an update's parent is checked: a public document under a hidden project is served, and can be downloaded.
    """
    updates = _from_the_updates(rows_of, now or timestamp(datetime.now(UTC).isoformat()))
    return {*_from_cosmos(rows_of), *updates, *_from_the_indexes(rows_of), *_through_the_gate(rows_of)}


def is_public(row):
    """The base rule, in Cosmos and in every index. `isPublished` grants nothing."""
    read = row.get("read")
    return isinstance(read, list) and "public" in read and "compliance" not in read


def is_scan_cleared(document):
    status = document.get("scanStatus")
    return not isinstance(status, str) or status == "clean"


def is_update_image(document):
    return document.get("documentSource") == "UPDATE"


def _from_cosmos(rows_of):
    for container in SERVED_CONTAINERS:
        for row in filter(is_public, rows_of(container)):
            is_deleted = container in ("documents", "commentPeriods") and row.get("isDeleted") is True
            if not is_deleted and (container != "documents" or is_scan_cleared(row)):
                yield Sight(container, row["id"], ROW)


def _from_the_updates(rows_of, now):
    for row in filter(is_public, rows_of("updates")):
        status, due = row.get("status"), row.get("publishDate")
        is_live = status is None or (status == "published" and isinstance(due, str) and due <= now)
        if is_live and _passes_the_parent_gate(rows_of, row.get("projectId")):
            yield Sight("updates", row["id"], ROW)


def _passes_the_parent_gate(rows_of, eagle_id):
    """A notification with that id decides. Otherwise one public project row is enough, and so is having no parent."""
    parents = [row for row in rows_of("notifications") if row["id"] == eagle_id]
    parents = parents or [row for row in rows_of("projects") if eagle_id and row.get("eagleId") == eagle_id]
    return not parents or any(map(is_public, parents))


def _from_the_indexes(rows_of):
    """/search answers from these two indexes without reading Cosmos, so it serves stale and orphaned rows."""
    for row in filter(is_public, rows_of("projects index")):
        yield Sight("projects", row["id"], SEARCH)
    for row in filter(is_public, rows_of("documents index")):
        if not is_update_image(row) and row.get("isDeleted") is not True:
            yield Sight("documents", row["id"], SEARCH)


def _through_the_gate(rows_of):
    """Each hit's document is read from Cosmos, in the partition that the hit names. `isDeleted` isn't checked."""
    readable = {
        (row["id"], row.get("projectId"))
        for row in rows_of("documents")
        if is_public(row) and is_scan_cleared(row) and not is_update_image(row)
    }
    for hit in filter(is_public, rows_of("chunks index")):
        if (hit["documentId"], hit.get("projectId")) in readable:
            yield Sight("documents", hit["documentId"], TEXT)
