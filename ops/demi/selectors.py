"""Finding the rows that a run's selectors name, and refusing a name that is nobody's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from ops.errors import Refused
from ops.model.origin import is_object_id
from ops.model.rows import Row
from ops.model.selection import Named, Selection, projects_named
from ops.runs.selectors import Selectors
from ops.runs.services import Services

MAX_NAMED = 5
# Beside documents, the children of a project that have children of their own.
_KEYS_UNDER_A_PROJECT = {"commentPeriods": "id", "inspections": "inspection"}


class SelectorResolver:
    def __init__(
        self,
        services: Services,
        given: Selectors,
        inherited: Selectors | None = None,
        in_the_plan: Callable[[], set[object]] | None = None,
    ) -> None:
        """`inherited` are the selectors of a reviewed plan, and `in_the_plan` gives the ids that it changes."""
        self._services = services
        self._given = given
        self._inherited = inherited or Selectors()
        self._in_the_plan = in_the_plan
        self.selectors = given.within(self._inherited)
        self._meanings: dict[str, frozenset[str]] = {}  # the ids of the rows that each name was found to stand for
        self._parents: set[str] = set()  # the names that stand for a project or a notification

    @property
    def is_everything(self) -> bool:
        return self.selectors == Selectors()

    def resolve(self, projects: Collection[Row], notifications: Collection[str] = ()) -> Selection:
        """`projects` are all the versions that the job knows: stored, built or journalled."""
        chosen = self.selectors.chosen
        selection = Selection(
            None if chosen is None else self._named(chosen, projects, notifications),
            self._named(self.selectors.exclude or (), projects, notifications),
        )
        left_out = selection.excluded.parents | selection.excluded.rows
        if chosen and all(self._meanings.get(name, {name}) <= left_out for name in chosen):
            raise Refused("exclude leaves nothing of what was chosen.")
        return selection

    def require_matches(self, others: Callable[[set[str]], Iterable[str]], *, deletes: bool = False) -> set[str]:
        """Refuse a name that isn't a project's or a stored document's, unless `others` gives it back.

        Beside a plan, each new name must stand for one of its changes, or a row that was to be struck would be written.
        The rerun of a run that `deletes` finds some of its ids gone, so those are returned instead.
        """
        given, inherited = self._given, self._inherited
        chosen = set(() if inherited.chosen else given.chosen or ())
        if given.project in chosen - self._parents:
            raise Refused(f"No project has the id {given.project}. Give Track's number, eagle-<id>, or Eagle's id.")
        names = chosen | set(given.exclude or ()).difference(inherited.exclude or ())
        if self._in_the_plan and names:
            planned = self._in_the_plan()
            unknown = {name for name in names if planned.isdisjoint(self._meanings.get(name, [name]))}
        else:
            unknown = names - self._meanings.keys()
            unknown -= set(others(unknown) if unknown else ())
        what = "nothing in the plan" if self._in_the_plan else "no row"
        _refuse("exclude", unknown - chosen, what)
        if self._in_the_plan or not deletes or unknown == chosen:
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
        others -= parents.keys()
        self._parents.update(parents)
        rows = set(others)
        for field in ("eagleId", "id"):
            for row in self._stored("documents", field, sorted(others), "c.id, c.eagleId"):
                self._meanings[row[field]] = self._meanings.get(row[field], frozenset()) | {row["id"]}
                rows.add(row["id"])
        parent_ids = sorted({id for ids in parents.values() for id in ids})
        under: dict[str, set[str]] = defaultdict(set)
        for container, key in {"documents": "id", **_KEYS_UNDER_A_PROJECT}.items():
            for row in self._stored(container, "projectId", parent_ids, f"c.projectId, c.{key}"):
                under[row["projectId"]].add(str(row.get(key)))
        self._meanings |= {name: ids.union(*(under[id] for id in ids)) for name, ids in parents.items()}
        return Named(frozenset(parent_ids), frozenset(rows.union(*under.values())))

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
        raise Refused(f"{fault} Check the ids. For a chunk or another child, give its document or project.")
