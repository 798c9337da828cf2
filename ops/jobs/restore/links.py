"""What keeps a row from going back although its own fields could: the projects that it is tied to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ops.engine import Journal
from ops.model import acl
from ops.model.changes import Change, Decision, Note
from ops.model.earlier_formats import parked_holds
from ops.model.exposure import STAFF_ONLY, limited_to
from ops.model.origin import is_notification_id
from ops.model.rows import Row
from ops.model.selection import projects_named
from ops.model.twins import HOLD_AND_SEAL_FIELDS, twin_id, with_later_edits, with_later_holds

RELINK_STAYS = "The run relinked it, which restore never undoes. Correct the guid in Track, and review a seed"


class Links:
    """`eagle_ids` are the projects' links as the run to undo found them. Versions before 0.3 recorded none."""

    def __init__(self, journal: Journal, eagle_ids: Mapping[str, str]) -> None:
        self._eagle_ids = eagle_ids
        entries = [entry for _, history in journal.histories("projects") for entry in history]
        changes = (Change("projects", entry.before, entry.after) for entry in entries if entry.before and entry.after)
        relinked = {change.id for change in changes if change.is_relink or parked_holds(change.before or {})}
        versions = (row for entry in entries for row in (entry.before, entry.after) if row)
        self.relinked = frozenset[str]().union(*projects_named(relinked, versions).values())

    def allowed(self, change: Change, projects: Mapping[str, Row]) -> Iterator[Decision]:
        """Yield the change, or as much of it as may be made, with a note on the rest."""
        if change.container == "projects" and change.id in self.relinked:
            yield Note("projects", change.before or change.row, RELINK_STAYS, "blocked")
        elif change.container == "projects" and (owner := _changed_through_the_link(change, projects)):
            reason = f"It stays linked, since staff have held, released or edited project {owner} or its twin"
            yield Note("projects", change.row, reason, "blocked")
        elif change.container == "projects" and change.action == "created":
            twin = projects.get(twin_id(change.row.get("eagleId")))
            yield (
                replace(change, desired=with_later_holds(with_later_edits(change.row, twin), twin)) if twin else change
            )
        elif change.container == "documents" and change.action in ("created", "moved"):
            yield from self._into_its_project(change, projects)
        else:
            yield change

    def _into_its_project(self, change: Change, projects: Mapping[str, Row]) -> Iterator[Decision]:
        id, named = change.row.get("projectId"), change.before or change.row
        project = projects.get(str(id))
        is_relinked = project is not None and self._is_relinked(project)
        if project is None and isinstance(id, str) and id and not is_notification_id(id):
            yield Note("documents", named, f"Its project, {id}, is gone. Restore that first", "blocked")
        elif is_relinked and change.source is None:
            yield Note("documents", named, f"It is hidden, since project {id} is another Eagle project now", "blocked")
            yield replace(change, desired=limited_to("documents", change.row, STAFF_ONLY))
        elif is_relinked:
            yield Note("documents", named, f"It stays, since project {id} is another Eagle project now", "blocked")
        elif change.source and _would_leave_staff_work(projects.get(str(change.source.get("projectId"))), project):
            left = change.source["projectId"]
            reason = f"It stays under project {left}: staff have held, released or edited that project or its twin"
            yield Note("documents", named, reason, "blocked")
        else:
            yield change

    def _is_relinked(self, project: Row) -> bool:
        now = project.get("eagleId")
        return project["id"] in self.relinked or self._eagle_ids.get(project["id"], now) != now


def _changed_through_the_link(change: Change, projects: Mapping[str, Row]) -> str | None:
    """If the change unlinks a Track row with staff's work that its twin lacks, or unfolds that twin, return its id."""
    eagle_id = (change.before or {}).get("eagleId")
    if not eagle_id or {"eagleId", "foldedInto"}.isdisjoint(change.fields):
        return None
    twin = projects.get(twin_id(eagle_id))
    owners = (row for row in projects.values() if row.get("eagleId") == eagle_id and row is not twin)
    return next((row["id"] for row in owners if _would_leave_staff_work(row, twin)), None)


def _would_leave_staff_work(left: Row | None, joined: Row | None) -> bool:
    """Say whether a project row has a hold that the other lacks, or differs from its twin in staff's work."""
    if left is None:
        return False
    is_held = acl.is_held(left) or acl.is_sealed(left)
    if joined is None:
        return is_held
    is_its_twin = joined["id"] == twin_id(left.get("eagleId"))
    edits = [name for name in ("staffEditedAt", "vis") if is_its_twin and left.get(name)]
    holds = HOLD_AND_SEAL_FIELDS if is_held or is_its_twin else ()  # the app's release leaves the twin held
    return any(left.get(name) != joined.get(name) for name in (*edits, *holds))
