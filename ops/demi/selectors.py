"""Resolve --project, --ids and --exclude to stored rows, and refuse an id that matches nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from ops.errors import Refused
from ops.model.origin import is_notification_id, is_object_id
from ops.model.rows import Row
from ops.model.selection import Named, Selection, projects_named
from ops.runs.selectors import Selectors
from ops.runs.services import Services

MAX_NAMED = 5
# Apart from documents, a project's children that have children, and the field by which those children name them.
_KEYS_UNDER_A_PROJECT = {"commentPeriods": "id", "inspections": "inspection"}


class SelectorResolver:
    def __init__(
        self,
        services: Services,
        given: Selectors,
        inherited: Selectors | None = None,
        in_the_plan: Callable[[], set[object]] | None = None,
    ) -> None:
        """`inherited` are a reviewed plan's selectors, and `in_the_plan` returns the ids that the plan changes."""
        self._services = services
        self._given = given
        self._inherited = inherited or Selectors()
        self._planned_ids = in_the_plan
        self.selectors = given.within(self._inherited)
        self._ids_by_name: dict[str, frozenset[str]] = {}  # the ids of the rows that each given name matched
        self._parent_names: set[str] = set()  # the names that matched a project or a notification

    @property
    def is_everything(self) -> bool:
        return self.selectors == Selectors()

    def resolve(self, projects: Collection[Row], notifications: Collection[str] = ()) -> Selection:
        """Return the Selection. `projects` has every version that the job knows: stored, built or journalled."""
        chosen = self.selectors.chosen
        selection = Selection(
            None if chosen is None else self._named(chosen, projects, notifications),
            self._named(self.selectors.exclude or (), projects, notifications),
        )
        left_out = selection.excluded.parents | selection.excluded.rows
        if chosen and all(self._ids_by_name.get(name, {name}) <= left_out for name in chosen):
            raise Refused("exclude leaves nothing to do: it covers every id in project or ids.")
        return selection

    def unmatched(self, names: Iterable[str]) -> set[str]:
        """Return the names in which `resolve` found no project, notification or stored document."""
        return set(names) - self._ids_by_name.keys()

    def without_new_exclusions(self) -> SelectorResolver:
        """Return a resolver of the same rows, and of those that only this run's own --exclude leaves out."""
        return SelectorResolver(self._services, self.selectors.model_copy(update={"exclude": self._inherited.exclude}))

    def require_matches(self, others: Callable[[set[str]], Iterable[str]], *, deletes: bool = False) -> set[str]:
        """Refuse a name that matches no project or stored document, unless `others` returns it as known.

        With a reviewed plan, each new name must match a change, or a mistyped exclude would let its row be written.
        If the run `deletes`, its rerun finds some ids gone, so unmatched ids are returned unless none match.
        """
        given, inherited = self._given, self._inherited
        chosen = set(() if inherited.chosen else given.chosen or ())
        if given.project in chosen - self._parent_names:
            raise Refused(f"No project has the id {given.project}. Give Track's number, eagle-<id>, or Eagle's id.")
        names = chosen | set(given.exclude or ()).difference(inherited.exclude or ())
        if self._planned_ids and names:
            planned = self._planned_ids()
            unknown = {name for name in names if planned.isdisjoint(self._ids_by_name.get(name, [name]))}
        else:
            unknown = names - self._ids_by_name.keys()
            unknown -= set(others(unknown) if unknown else ())
        what = "nothing in the plan" if self._planned_ids else "no row"
        _refuse("exclude", unknown - chosen, what)
        if self._planned_ids or not deletes or unknown == chosen:
            _refuse("project" if given.project else "ids", unknown, what)
        return unknown

    def _named(self, names: Collection[str], projects: Collection[Row], notifications: Collection[str]) -> Named:
        parents = projects_named(names, projects)
        for name in names:
            # A Track row may give a notification's id as its Eagle id, and the documents are filed under that.
            if name in notifications or (name in parents and is_object_id(name)):
                parents[name] = parents.get(name, frozenset()) | {name}
        others = set(names) - parents.keys()
        # Documents may name a notification, or a project that is gone.
        for row in self._stored("documents", "projectId", sorted(others), "c.projectId"):
            parents[row["projectId"]] = frozenset([row["projectId"]])
        for row in self._stored("notifications", "id", sorted(filter(is_notification_id, others)), "c.id"):
            parents[row["id"]] = frozenset([row["id"]])
        others -= parents.keys()
        self._parent_names.update(parents)
        rows = set(others)
        for field in ("eagleId", "id"):
            for row in self._stored("documents", field, sorted(others), "c.id, c.eagleId"):
                self._ids_by_name[row[field]] = self._ids_by_name.get(row[field], frozenset()) | {row["id"]}
                rows.add(row["id"])
        parent_ids = sorted({id for ids in parents.values() for id in ids})
        children: dict[str, set[str]] = defaultdict(set)
        for container, key in {"documents": "id", **_KEYS_UNDER_A_PROJECT}.items():
            for row in self._stored(container, "projectId", parent_ids, f"c.projectId, c.{key}"):
                children[row["projectId"]].add(str(row.get(key)))
        # An update names its project by Eagle's id.
        ids_by_eagle_id = {
            row["eagleId"]: row["id"] for row in projects if row["id"] in parent_ids and row.get("eagleId")
        }
        for row in self._stored("updates", "projectId", sorted(ids_by_eagle_id), "c.projectId, c.id"):
            children[ids_by_eagle_id[row["projectId"]]].add(row["id"])
        self._ids_by_name |= {name: ids.union(*(children[id] for id in ids)) for name, ids in parents.items()}
        return Named(frozenset(parent_ids), frozenset(rows.union(*children.values())))

    def _stored(self, container: str, field: str, values: list[str], columns: str) -> Iterable[Row]:
        if not values or not self._services.has_cosmos:
            return ()
        stored = self._services.container(container)
        return stored.among(field, values, columns) if container == "documents" or stored.exists() else ()


def _refuse(flag: str, names: set[str], what: str) -> None:
    if names:
        listed = ", ".join(sorted(names)[:MAX_NAMED])
        more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
        fault = f"In {flag}, {listed}{more} {'names' if len(names) == 1 else 'name'} {what}."
        raise Refused(f"{fault} Check the ids. Only verify and patch take a comment's or another child's id.")
