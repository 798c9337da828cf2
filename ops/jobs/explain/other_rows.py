"""A notification, an update, a comment period, a comment or another such row, in words."""

from __future__ import annotations

from datetime import UTC, datetime

from ops.demi.children import parent_reads
from ops.demi.mirrors import ask_about
from ops.errors import Failed
from ops.jobs.explain.wording import UNKNOWN
from ops.model import acl
from ops.model.exposure import audience, own_acl
from ops.model.mirrors import follows_eagle, is_due, mirror_of
from ops.model.naming import visibility
from ops.model.origin import can_be_looked_up, eagle_id
from ops.model.parents import Parents
from ops.model.rows import Row, timestamp
from ops.runs.services import Services


def describe(services: Services, container: str, row: Row, parents: Parents) -> tuple[str, dict[str, str]]:
    """Return who can read the row, and what Eagle, the row and its parent each hold."""
    parent_read = parent_reads(services, container, [row], parents, None).get(row["id"])
    if container == "updates":
        notifications = services.container("notifications").among("id", [row.get("projectId") or ""])
        parent_read = next((each.get("read") for each in notifications), parent_read)
    layers = {"Eagle": _in_eagle(services, container, row), "Row": _row(container, row)}
    if parent_id := row.get("periodId") or row.get("element") or row.get("projectId") or row.get("inspection"):
        level = "which caps nothing" if parent_read is None else visibility({"read": parent_read})
        layers["Parent"] = f"{parent_id}, {level}"
    return f"Open to: {_readers(container, row, parent_read)}.", layers


def _readers(container: str, row: Row, parent_read: object) -> str:
    now = audience(container, row).now
    if container == "updates" and acl.is_public(now):
        if not is_due(row, timestamp(datetime.now(UTC))):
            return "staff, because it is a draft or scheduled"
        if parent_read is not None and not acl.is_public(parent_read):
            return f"{visibility({'read': parent_read})}, because its parent is"
    is_capped = (
        parent_read is not None
        and acl.is_wider(own_acl(container, row), parent_read)
        and not acl.is_wider(now, parent_read)
    )
    return visibility({"read": now}) + (", because its parent is" if is_capped else "")


def _in_eagle(services: Services, container: str, row: Row) -> str:
    id = eagle_id(container, row)
    if mirror_of(container, row) is None:
        return "serves no row of this kind"
    if not follows_eagle(row) or id is None:
        return f"has no say: {str(row.get('sourceSystem')).upper()} owns it"
    if not can_be_looked_up(id):
        return "can't say: its search never finds such an id"
    try:
        is_served = ask_about(services, container, [row])[id]
    except Failed:
        return UNKNOWN
    why_not = "a draft, scheduled, unpublished or deleted" if container == "updates" else "unpublished or deleted"
    return f"serves {id} to the public" if is_served else f"doesn't serve {id}: it is {why_not}"


def _row(container: str, row: Row) -> str:
    own = own_acl(container, row)
    states = {
        f"its own level is {visibility({'read': own})}": acl.access_differs(own, row.get("read")),
        "soft-deleted": row.get("isDeleted"),
        f"{row.get('status')}, for {row.get('publishDate')!s:.16}": container == "updates" and row.get("status"),
    }
    return ", ".join([visibility(row), *(text for text, is_so in states.items() if is_so)])
