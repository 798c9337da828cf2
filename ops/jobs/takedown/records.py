"""Finding the records that a takedown's ids name, and refusing an id that names none."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ops.demi.rows import copies_of
from ops.errors import Refused
from ops.model.changes import most_hidden
from ops.model.earlier_formats import parked_holds
from ops.model.naming import kind_of
from ops.model.origin import is_notification_id
from ops.model.rows import Row
from ops.model.selection import projects_named
from ops.model.twins import matched_eagle_id
from ops.runs.services import Services

_UNPUBLISH = "Unpublish it in DEMI's admin, which also stops Eagle's pushes from showing it again"
# The kinds of row that the app keeps no hold on, and what to do about each.
_WITHOUT_A_HOLD = {
    "notifications": f"{_UNPUBLISH}, and take its documents down by their own ids",
    "commentPeriods": f"{_UNPUBLISH}, or take its project down",
    "comments": _UNPUBLISH,
    "updates": _UNPUBLISH,
    "groups": "Unpublish it in Eagle, or take its project down",
    "inspections": "Unpublish it in Eagle, or take its project down",
}


@dataclass(frozen=True)
class Record:
    """A document with all its copies, or a project with its twin."""

    container: str
    rows: list[Row]  # a project's Track row comes first

    @property
    def id(self) -> str:
        return str(self.rows[0]["id"])

    @property
    def row_ids(self) -> set[str]:
        return {row["id"] for row in self.rows}

    @property
    def row_to_name(self) -> Row:
        """The first row, at the lowest level of any, so that a report shows a sealed record by its id alone."""
        return self.rows[0] | {"read": most_hidden(self.rows).get("read")}


def find_records(services: Services, projects: Mapping[str, Row], names: Collection[str]) -> dict[str, list[Record]]:
    """Return, by name, the stored records that it stands for. Refuse if any name has none."""
    notifications = notifications_among(services, projects, names)
    records: dict[str, list[Record]] = {}
    # A relink that version 0.2 left half done ties two different projects together, and only the named one goes.
    linked = (row | {"sources": {}} if parked_holds(row) else row for row in projects.values())
    for name, ids in projects_named(set(names) - notifications, linked).items():
        rows = sorted((projects[id] for id in ids), key=lambda row: row["id"].startswith("eagle-"))
        records[name] = [Record("projects", rows)]
    others = [name for name in names if name not in records]
    documents = services.container("documents")
    sent_to_eagle = list(documents.among("eagleId", others, "c.id, c.eagleId"))
    for id, copies in copies_of(documents, [*others, *(row["id"] for row in sent_to_eagle)]).items():
        for name in {id, *(row["eagleId"] for row in sent_to_eagle if row["id"] == id)}.intersection(others):
            if copies:
                records.setdefault(name, []).append(Record("documents", copies))
    if unknown := [name for name in others if name not in records]:
        reasons = [_why_not(services, name, notifications) for name in unknown[:3]]
        more = f" So it is with {len(unknown) - 3:,} more." if len(unknown) > 3 else ""
        raise Refused(f"Nothing was taken down. {' '.join(reasons)}{more}")
    return records


def notifications_among(services: Services, projects: Mapping[str, Row], ids: Collection[str]) -> set[str]:
    """Return the ids that are a notification's. Track gives some of its projects such an id as their guid."""
    of_projects = {*projects, *(row.get("eagleId") for row in projects.values() if matched_eagle_id(row))}
    possible = sorted(id for id in set(ids) - of_projects if is_notification_id(id))
    parents = services.container("documents").among("projectId", possible, "c.projectId")
    stored = services.container("notifications")
    rows = stored.among("id", possible, "c.id") if possible and stored.exists() else ()
    return {row["projectId"] for row in parents} | {row["id"] for row in rows}


def _why_not(services: Services, name: str, notifications: set[str]) -> str:
    for container, advice in _WITHOUT_A_HOLD.items():
        stored = services.container(container)
        is_notification = container == "notifications" and name in notifications
        if is_notification or (stored.exists() and stored.with_ids([name], "c.id")):
            return f"{name} names a row of the kind “{kind_of(container)}”, which can't have a hold. {advice}."
    return (
        f"No document or project in DEMI has the id {name}. Check it. If it shows only in Eagle, unpublish it there. "
        f"If it shows only in search, verify --ids {name} --live removes it."
    )
