"""A project's children other than documents. The app checks only their own read, so each needs its own cap."""

from __future__ import annotations

from collections.abc import Collection, Generator, Iterator, Mapping
from functools import partial

from ops.engine.rules import Rules
from ops.engine.terms import Found, Planner, Terms
from ops.model import acl
from ops.model.changes import Change
from ops.model.parents import Parents
from ops.model.rows import Row
from ops.runs.services import Services

CONTAINERS = ("commentPeriods", "comments", "groups", "inspections")

Reads = Mapping[object, object]


class Children:
    """They keep no ownRead, so only the app's cascade and an undo ever widen them."""

    def __init__(self, services: Services, terms: Terms, rules: Rules, planner: Planner) -> None:
        self._services = services
        # An undo that wrote no project has no caps to lift, and takes these containers like any other.
        self._is_undo = terms.is_undo and set(CONTAINERS).isdisjoint(terms.containers)
        self._rules = rules
        self._planner = planner

    def changes(self, project_ids: Collection[str], parents: Parents, *, is_plan: bool = False) -> Iterator[Change]:
        """Parents come before their children. Outside a plan, a widening reaches the next level once it is stored."""
        stored = (id for id in sorted(project_ids) if id in parents.projects)
        projects: Reads = {
            id: (parents.of(id) or {})["read"] for id in stored if self._is_undo or not parents.is_public(id)
        }
        level = partial(self._level, parents=parents, is_plan=is_plan)
        periods = yield from level(
            "commentPeriods", self._rows("commentPeriods", "projectId", projects), "projectId", projects
        )
        yield from level("comments", self._rows("comments", "periodId", periods), "periodId", periods)
        yield from level("groups", self._rows("groups", "projectId", projects), "projectId", projects)
        # An inspection's elements and items are in its partition.
        rows = self._rows("inspections", "projectId", projects, "Inspection")
        inspections = yield from level("inspections", rows, "projectId", projects, key="inspection")
        rows = self._rows("inspections", "inspection", inspections, "InspectionElement")
        elements = yield from level("inspections", rows, "inspection", inspections)
        rows = self._rows("inspections", "inspection", inspections, "InspectionItem")
        yield from level("inspections", rows, "element", elements)

    def _rows(self, name: str, field: str, values: Collection[object], kind: str = "") -> Iterator[Row]:
        container = self._services.container(name)
        if values and container.exists():
            yield from container.among(field, values, where=kind and f"c.kind = '{kind}'")

    def _level(
        self,
        container: str,
        rows: Iterator[Row],
        parent_field: str,
        limits: Reads,
        *,
        parents: Parents,
        is_plan: bool,
        key: str = "id",
    ) -> Generator[Change, None, Reads]:
        """Yields the changes of one level, and returns the read lists that cap the next."""
        reads = {}
        for row in rows:
            if row.get(parent_field) not in limits or acl.is_sealed(row) or not isinstance(row.get("read"), list):
                continue  # as in the app, and with it all that is under it
            wanted = self._undone(container, row, parents) if self._is_undo else row
            read = acl.narrowed(wanted.get("read"), limits[row[parent_field]])
            change = Change(container, row, wanted if read == wanted.get("read") else acl.with_read(wanted, read))
            if change.widens or change.narrows:
                yield change
            reads[row.get(key)] = read if is_plan else acl.narrowed(read, row["read"])
        return reads

    def _undone(self, container: str, row: Row, parents: Parents) -> Row:
        found = Found(container, {row["id"]: [row]}, parents)
        changes = (each for each in self._rules.vet(found, self._planner(found)) if isinstance(each, Change))
        return next((change.row for change in changes), row)
