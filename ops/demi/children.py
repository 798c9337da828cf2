"""A project's children other than documents: comment periods, comments, groups and inspections.

The app serves each by its own `read`, whatever its parent's is. So each needs its own cap.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ops.model import acl
from ops.model.changes import Change
from ops.model.chunks import current_copy
from ops.model.documents import own_read
from ops.model.exposure import audience
from ops.model.parents import Parents
from ops.model.rows import Partition, Row, partition_of, with_fields_of
from ops.model.twins import matched_eagle_id
from ops.runs.services import Services

Reads = Mapping[object, object]
"""By a parent's id, its read list."""
FindPlanned = Callable[[str, str, Partition], Change | None]
"""Looks up a plan's change by container, id and partition."""

_PUBLIC = {"read": acl.read_for(acl.PUBLIC)}


@dataclass
class ChildWalk:
    """One pass down from some projects to their children's children."""

    services: Services
    parents: Parents
    reads_public_projects: bool = False  # otherwise only the children of hidden projects are read
    reads_public_children: bool = False  # otherwise only the comments of hidden comment periods are, and so on
    catches_up: bool = False  # see other writers' latest writes, at the cost of a request a container
    find_planned: FindPlanned | None = None  # while planning. Without it, a widening counts only once it is stored
    wanted: Callable[[str, Row, Parents], Row] = lambda container, row, parents: row  # may raise a child
    # The children that `wanted` would raise, if their notification weren't hidden.
    withheld: list[tuple[str, Row]] = field(default_factory=list)

    def changes(self, project_ids: Collection[str]) -> Iterator[Change]:
        """Yield the change that brings each child within its parent's level. Parents come before their children."""
        projects: Reads = {
            id: (self.parents.of(id) or _PUBLIC)["read"]
            for id in sorted(project_ids)
            if self.reads_public_projects or not self.parents.is_public(id)
        }
        found = self._rows("commentPeriods", "projectId", projects)
        periods = yield from self._level("commentPeriods", found, "projectId", projects)
        found = self._rows("comments", "periodId", self._worth_reading(periods))
        yield from self._level("comments", found, "periodId", periods)
        found = self._rows("groups", "projectId", self._worth_reading(projects))
        yield from self._level("groups", found, "projectId", projects)
        # An inspection's elements and items are in its partition.
        found = self._rows("inspections", "projectId", projects, "Inspection")
        inspections = yield from self._level("inspections", found, "projectId", projects, key="inspection")
        found = self._rows("inspections", "inspection", inspections, "InspectionElement")
        elements = yield from self._level("inspections", found, "inspection", inspections)
        found = self._rows("inspections", "inspection", inspections, "InspectionItem")
        yield from self._level("inspections", found, "element", elements)

    def _worth_reading(self, parents: Reads) -> list[object]:
        return [id for id, read in parents.items() if self.reads_public_children or not acl.is_public(read)]

    def _rows(self, name: str, parent_field: str, parent_ids: Collection[object], kind: str = "") -> Iterator[Row]:
        container = self.services.container(name)
        if parent_ids and container.exists():
            if self.catches_up:
                container.catch_up()
            yield from container.among(parent_field, parent_ids, where=kind and f"c.kind = '{kind}'")

    def _level(
        self, container: str, rows: Iterator[Row], parent_field: str, limits: Reads, key: str = "id"
    ) -> Generator[Change, None, Reads]:
        """Yield the changes of one level, and return the read lists that cap the next."""
        reads = {}
        for row in rows:
            if row.get(parent_field) not in limits or acl.is_sealed(row) or not isinstance(row.get("read"), list):
                continue  # the app's cascade skips such a row too, with all that is under it
            planned = self.find_planned and self.find_planned(container, row["id"], partition_of(container, row))
            wanted = planned.row if planned else self.wanted(container, row, self.parents)
            read = acl.narrowed(wanted.get("read"), limits[row[parent_field]])
            change = Change(container, row, wanted if read == wanted.get("read") else acl.with_read(wanted, read))
            if not planned and (change.widens or change.narrows):
                yield change
            is_held_back = not planned and acl.is_wider(wanted.get("read"), row["read"]) and not change.widens
            if is_held_back and self.parents.is_missing(row.get("projectId")):
                self.withheld.append((container, row))
            reads[row.get(key)] = read if self.find_planned else acl.narrowed(read, row["read"])
        return reads


def named_parent_ids(services: Services) -> set[str]:
    """Return every projectId that a child has, whether or not a project has that id."""
    containers = [services.container(name) for name in ("commentPeriods", "groups", "inspections")]
    # DISTINCT would take two more requests for each container, to get its query plan.
    rows = (row for each in containers if each.exists() for row in each.query("SELECT c.projectId FROM c"))
    return {id for row in rows if isinstance(id := row.get("projectId"), str) and id}


def rows_without_a_parent(services: Services) -> Iterator[tuple[str, Row]]:
    """Yield, with its container, each comment whose period has no row, and each such part of an inspection."""
    for name, key, above in (("comments", "periodId", "commentPeriods"), ("inspections", "inspection", "inspections")):
        children, parents = services.container(name), services.container(above)
        if children.exists() and parents.exists():
            named = {row.get(key) for row in children.query(f"SELECT DISTINCT c.{key} FROM c")} - {None}
            parents.catch_up()
            lost = named - {row["id"] for row in parents.among("id", named, "c.id")}
            yield from ((name, row) for row in children.among(key, lost))


def root_parents(services: Services, container: str, rows: Sequence[Row]) -> dict[str, object]:
    """Return, by each child's id, the projectId at the top of its family. An inspection's parts don't carry it."""
    above, key = ("commentPeriods", "periodId") if container == "comments" else ("inspections", "inspection")
    ids = {row.get(key) for row in rows if "projectId" not in row or container == "comments"}
    tops = {row["id"]: row.get("projectId") for row in services.container(above).among("id", ids, "c.id, c.projectId")}
    return {row["id"]: tops.get(row.get(key)) or row.get("projectId") for row in rows}


def periods_left_hidden(services: Services, notification_ids: Collection[str]) -> Iterator[Row]:
    """Yield the comment periods under these notifications that are hidden, although their own ACL is public."""
    periods = services.container("commentPeriods")
    for row in periods.among("projectId", sorted(notification_ids)) if periods.exists() else ():
        readers = audience("commentPeriods", row)
        if acl.is_public(readers.after_cascade) and not acl.is_public(readers.now):
            yield row


def parent_reads(
    services: Services, container: str, rows: Sequence[Row], projects: Parents, find_planned: FindPlanned | None
) -> dict[str, object]:
    """Return, by the id of each chunk or child that has a parent, the widest read list that the parent allows."""
    if container == "updates":  # an update names its project by Eagle's id
        reads = {
            row["id"]: [
                each.get("read")
                for each in projects.projects.values()
                if each.get("eagleId") == row.get("projectId") and matched_eagle_id(each)
            ]
            for row in rows
        }
        return {id: acl.widest(found) for id, found in reads.items() if found}
    links = {row["id"]: link for row in rows if (link := _parent_of(container, row))}
    parents: dict[tuple[str, object], list[Row]] = {}
    for name in {name for name, _ in links.values()}:
        stored = services.container(name)
        stored.catch_up()
        for parent in stored.among("id", (id for each, id in links.values() if each == name)):
            planned = find_planned and find_planned(name, parent["id"], partition_of(name, parent))
            as_planned = with_fields_of(parent, planned.row, planned.fields) if planned else parent
            parents.setdefault((name, parent["id"]), []).append(as_planned)
    for name, id in links.values():
        if name == "projects" and (name, id) not in parents and (limit := projects.of(id)):
            parents[name, id] = [limit]
    return {id: _allowed_by(link[0], parents[link]) for id, link in links.items() if link in parents}


def _parent_of(container: str, row: Row) -> tuple[str, object] | None:
    """Return the container and the id of a row's parent."""
    match container, row.get("kind"):
        case "chunks", _:
            return "documents", row.get("documentId")
        case "comments", _:
            return "commentPeriods", row.get("periodId")
        case "inspections", "InspectionElement":
            return "inspections", row.get("inspection")
        case "inspections", "InspectionItem":
            return "inspections", row.get("element")
        case (("commentPeriods" | "groups" | "inspections"), _):
            return "projects", row.get("projectId")
    return None


def _allowed_by(container: str, copies: list[Row]) -> object:
    if container != "documents":
        return copies[0].get("read")
    document = next(filter(acl.is_sealed, copies), None) or current_copy(copies)
    return document.get("read") if acl.is_held(document) or acl.is_sealed(document) else own_read(document)
