"""The containers in which the app mirrors Eagle's other datasets. Only its pushes and its own script fill them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from ops.model.rows import Row
from ops.model.values import to_timestamp


@dataclass(frozen=True)
class Mirror:
    dataset: str
    container: str
    name: str  # of its rows, in the plural
    kind: str | None = None  # the partition, where two datasets share a container


NOTIFICATIONS: Final = Mirror("ProjectNotification", "notifications", "notifications")
UPDATES: Final = Mirror("RecentActivity", "updates", "updates")
PERIODS: Final = Mirror("CommentPeriod", "commentPeriods", "comment periods")
COMMENTS: Final = Mirror("Comment", "comments", "comments")
# Parents come before their children.
MIRRORS: Final = (
    Mirror("List", "lists", "list items", "List"),
    Mirror("Organization", "lists", "organizations", "Organization"),
    NOTIFICATIONS,
    UPDATES,
    PERIODS,
    COMMENTS,
)
MIRRORED_CONTAINERS: Final = tuple(dict.fromkeys(mirror.container for mirror in MIRRORS))


def mirror_of(container: str, row: Row) -> Mirror | None:
    return next(
        (each for each in MIRRORS if each.container == container and each.kind in (None, row.get("kind"))), None
    )


def follows_eagle(row: Row) -> bool:
    """Say whether Eagle's pushes decide who sees a mirrored row. They don't once DEMI or ENGAGE has taken it over."""
    return row.get("sourceSystem") not in ("demi", "engage")


def is_due(update: Row, now: str) -> bool:
    """Say whether an update is neither a draft nor scheduled for later. One from before those existed has no status."""
    status, due_at = update.get("status"), to_timestamp(update.get("publishDate"))
    return status is None or (status == "published" and due_at is not None and due_at <= now)
