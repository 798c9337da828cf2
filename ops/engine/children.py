"""A project's children other than documents. The app checks only their own read, so each needs its own cap."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from functools import partial

from ops.clients.cosmos import Container
from ops.engine.plan import Plan
from ops.engine.terms import Terms
from ops.model import acl
from ops.model.changes import Change
from ops.model.exposure import audience
from ops.model.parents import Parents
from ops.model.planner import Found, Planner
from ops.model.rows import CHILD_CONTAINERS, Row, partition_of
from ops.runs.services import Services

_OPEN = {"read": acl.read_for(acl.PUBLIC)}

Reads = Mapping[object, object]


class Children:
    """They keep no ownRead, so only the app's cascade and an undo ever widen them."""

    def __init__(self, services: Services, terms: Terms, undo: Planner = lambda found: ()) -> None:
        """`undo` gives the vetted decisions of a restore."""
        self._services = services
        # An undo that wrote no project has no caps to lift, and takes these containers like any other.
        self._is_undo = terms.is_undo and set(CHILD_CONTAINERS).isdisjoint(terms.containers)
        self._skips_public = not self._is_undo and terms.ruled not in CHILD_CONTAINERS
        self._looks_under_public_projects = terms.only_mends  # for the children of a hidden period or inspection
        self._undo = undo
        self.withheld: list[tuple[str, Row]] = []  # those that an undo would raise, but for a denied notification

    def parent_ids(self) -> set[str]:
        """Those that the children name, stored or not."""
        containers = filter(
            Container.exists, map(self._services.container, ("commentPeriods", "groups", "inspections"))
        )
        named = (
            row.get("projectId") for each in containers for row in each.query("SELECT DISTINCT c.projectId FROM c")
        )
        return {id for id in named if isinstance(id, str) and id}

    def left_hidden(self, notification_ids: Collection[str]) -> Iterator[Row]:
        """Yield the comment periods that were capped under these notifications. No cascade would raise them again."""
        periods = self._services.container("commentPeriods")
        for row in periods.among("projectId", sorted(notification_ids)) if periods.exists() else ():
            who = audience("commentPeriods", row)
            if acl.is_public(who.after_cascade) and not acl.is_public(who.now):
                yield row

    def changes(
        self,
        project_ids: Collection[str],
        parents: Parents,
        opened: Callable[[str], Container],
        plan: Plan | None = None,
    ) -> Iterator[Change]:
        """Parents come before their children. Outside a plan, a widening reaches the next level once it is stored."""
        projects: Reads = {
            id: (parents.of(id) or _OPEN)["read"]
            for id in sorted(project_ids)
            if self._looks_under_public_projects or not (self._skips_public and parents.is_public(id))
        }

        def limiting(reads: Reads) -> Reads:
            """Of the parents of a last level, those under which something could change."""
            return {id: read for id, read in reads.items() if not (self._skips_public and acl.is_public(read))}

        def rows(name: str, field: str, values: Collection[object], kind: str = "") -> Iterator[Row]:
            if values and self._services.container(name).exists():
                yield from opened(name).among(field, values, where=kind and f"c.kind = '{kind}'")

        level = partial(self._level, parents=parents, plan=plan)
        periods = yield from level(
            "commentPeriods", rows("commentPeriods", "projectId", projects), "projectId", projects
        )
        yield from level("comments", rows("comments", "periodId", limiting(periods)), "periodId", periods)
        yield from level("groups", rows("groups", "projectId", limiting(projects)), "projectId", projects)
        # An inspection's elements and items are in its partition.
        found = rows("inspections", "projectId", projects, "Inspection")
        inspections = yield from level("inspections", found, "projectId", projects, key="inspection")
        found = rows("inspections", "inspection", inspections, "InspectionElement")
        elements = yield from level("inspections", found, "inspection", inspections)
        found = rows("inspections", "inspection", inspections, "InspectionItem")
        yield from level("inspections", found, "element", elements)

    def _level(
        self,
        container: str,
        rows: Iterator[Row],
        parent_field: str,
        limits: Reads,
        *,
        parents: Parents,
        plan: Plan | None,
        key: str = "id",
    ) -> Generator[Change, None, Reads]:
        """Yields the changes of one level, and returns the read lists that cap the next."""
        reads = {}
        for row in rows:
            if row.get(parent_field) not in limits or acl.is_sealed(row) or not isinstance(row.get("read"), list):
                continue  # as in the app, and with it all that is under it
            planned = plan and plan.find(container, row["id"], partition_of(container, row))
            wanted = planned.row if planned else self._undone(container, row, parents) if self._is_undo else row
            read = acl.narrowed(wanted.get("read"), limits[row[parent_field]])
            change = Change(container, row, wanted if read == wanted.get("read") else acl.with_read(wanted, read))
            if plan and self._is_undo and read != wanted.get("read") and parents.is_missing(row.get("projectId")):
                self.withheld.append((container, row))
            if not planned and (change.widens or change.narrows):
                yield change
            reads[row.get(key)] = read if plan else acl.narrowed(read, row["read"])
        return reads

    def _undone(self, container: str, row: Row, parents: Parents) -> Row:
        found = Found(container, {row["id"]: [row]}, parents)
        changes = (each for each in self._undo(found) if isinstance(each, Change))
        return next((change.row for change in changes), row)
