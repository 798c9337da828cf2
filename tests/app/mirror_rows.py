"""The rows that the app makes of Eagle's notifications, updates, comment periods, comments, lists and organizations."""

from tests.app import acl
from tests.app.values import id_of, timestamp

# In the order in which the app's script fills them, parents first.
CONTAINERS = {
    "List": "lists",
    "Organization": "lists",
    "ProjectNotification": "notifications",
    "RecentActivity": "updates",
    "CommentPeriod": "commentPeriods",
    "Comment": "comments",
}
_COPIED = {
    "List": "name type legislation",
    "Organization": "name companyType province country",
    "ProjectNotification": "name type region notificationReceivedDate centroid",
    "RecentActivity": "headline content type pinned dateAdded status",
    "CommentPeriod": "informationLabel instructions dateStarted dateCompleted dateAdded",
    "Comment": "author comment commentId dateAdded eaoStatus",
}


def row_from(dataset, record, parent, owner="eagle"):
    """Build the row for a record, under a stored parent or None.

    A notification doesn't cap its periods, so as their parent it comes without its `read`.
    """
    row = {"id": record["_id"], "eagleId": record["_id"], "sourceSystem": owner, "sources": {owner: record}}
    row |= {name: record.get(name) for name in _COPIED[dataset].split()}
    read = acl.base(record.get("read"))
    if dataset in ("List", "Organization"):
        row["kind"] = dataset
    elif dataset == "RecentActivity":
        row |= _update_fields(record)
        if owner == "eagle":
            del row["sourceSystem"]  # the app marks only the updates that it owns
        read = acl.updates_read(row, parent)
    elif dataset == "CommentPeriod":
        row |= {"projectId": parent["id"], "isDeleted": record.get("isDeleted") is True}
        read = acl.unless_deleted(acl.cap(read, parent["read"]) if "read" in parent else read, row)
    elif dataset == "Comment":
        row |= {"periodId": parent["id"], "projectId": parent["projectId"]}
        row["isAnonymous"] = record.get("isAnonymous") is not False
        read = acl.cap(read, parent["read"])
    return row | acl.visibility(read)


def _update_fields(record):
    return {
        "projectId": id_of(record.get("project")),  # Eagle's id, whatever the parent's is here
        "publishDate": timestamp(record.get("publishDate")) or timestamp(record.get("dateAdded")),
        "active": record.get("active") is True,
        "notifySkippedAt": None,
        "notifySkipReason": None,
    }
