"""The rows that only the app writes, as Eagle's pushes would leave them. No seed of ours makes any of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ops.model import acl
from ops.model.rows import Row
from ops.sandbox.corpus import draw
from ops.sandbox.seeded import Seeded

_COPIED = {
    "List": ("name", "type", "legislation"),
    "Organization": ("name", "companyType", "province", "country"),
    "ProjectNotification": ("name", "type", "region", "notificationReceivedDate", "centroid"),
    "RecentActivity": ("headline", "content", "type", "pinned", "active", "dateAdded", "status"),
    "CommentPeriod": ("informationLabel", "instructions", "dateStarted", "dateCompleted", "dateAdded"),
    "Comment": ("author", "isAnonymous", "comment", "commentId", "dateAdded", "eaoStatus"),
}


def mirrored_rows(seeded: Seeded) -> Iterator[tuple[str, Iterable[Row]]]:
    """Yield each container with its rows. In the corpus, every parent of one of them is public."""
    corpus, engagement = seeded.corpus, seeded.corpus.engagement()
    in_eagle = {record["_id"] for record in corpus.eagle_projects()}  # a Track row may name a notification
    projects = {row["eagleId"]: row for row in seeded.projects.values() if row["eagleId"] in in_eagle}
    periods = {record["_id"]: _period(record, projects.get(record["project"])) for record in engagement.periods()}
    labels = (*corpus.list_items(), *corpus.organizations())
    yield "lists", (_row(record, record["read"], kind=record["_schemaName"]) for record in labels)
    yield "notifications", (_row(record, record["read"]) for record in corpus.notifications())
    yield "updates", map(_update, engagement.updates())
    yield "commentPeriods", periods.values()
    yield "comments", (_comment(record, periods[record["period"]]) for record in engagement.comments())


def _row(record: Row, read: list[str], **fields: object) -> Row:
    copied = {name: record.get(name) for name in _COPIED[record["_schemaName"]]}
    origin = {"id": record["_id"], "eagleId": record["_id"], "sourceSystem": "eagle", "sources": {"eagle": record}}
    return acl.with_read(origin | copied | fields, read)


def _update(record: Row) -> Row:
    """An update names its parent by Eagle's id. One without a `read` takes its project's."""
    row = _row(
        record,
        record.get("read", list(draw.PUBLIC)),
        projectId=record["project"],
        publishDate=record.get("publishDate", record["dateAdded"]),
        notifySkippedAt=None,
        notifySkipReason=None,
    )
    del row["sourceSystem"]  # the app marks only the updates that it owns
    return row


def _period(record: Row, project: Row | None) -> Row:
    """Without a project it is under a notification, which caps nothing."""
    read = acl.cap(record["read"], project["read"]) if project else record["read"]
    return _row(record, read, projectId=project["id"] if project else record["project"], isDeleted=False)


def _comment(record: Row, period: Row) -> Row:
    return _row(record, acl.cap(record["read"], period["read"]), periodId=period["id"], projectId=period["projectId"])
