"""The rows that --project, --ids and --exclude select. An id selects its row and that row's descendants."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Final

from ops.model.earlier_formats import parked_holds
from ops.model.rows import Row

# The fields that have a row's own id, or an ancestor's.
_OWN_AND_ANCESTOR_IDS: Final = ("id", "eagleId", "documentId", "periodId", "inspection", "element")


@dataclass(frozen=True)
class Named:
    parents: frozenset[str] = frozenset()  # projects and notifications. Apart, as Track's numbers recur as other ids
    rows: frozenset[str] = frozenset()  # all other ids, including the ids of the parents' stored children

    def includes(self, container: str, row: Row) -> bool:
        """Say whether the row, or an ancestor of it, is named."""
        if container in ("projects", "notifications"):
            return row["id"] in self.parents or (container == "notifications" and row["id"] in self.rows)
        return _is_among(row.get("projectId"), self.parents) or any(
            _is_among(row.get(field), self.rows) for field in _OWN_AND_ANCESTOR_IDS
        )


@dataclass(frozen=True)
class Selection:
    chosen: Named | None = None  # None for everything
    excluded: Named = Named()

    @property
    def is_everything(self) -> bool:
        return self == EVERYTHING

    def admits(self, container: str, *versions: Row) -> bool:
        """Say whether a row is chosen and not excluded. `versions` are its stored copies and its desired row."""
        return self.is_everything or (self.chooses(container, *versions) and not self.excludes(container, *versions))

    def chooses(self, container: str, *versions: Row) -> bool:
        return self.chosen is None or any(self.chosen.includes(container, row) for row in versions)

    def excludes(self, container: str, *versions: Row) -> bool:
        return any(self.excluded.includes(container, row) for row in versions)


EVERYTHING: Final = Selection()


def projects_named(names: Collection[str], projects: Iterable[Row]) -> dict[str, frozenset[str]]:
    """Map each name to its project's id, and the ids of the rows that share its Eagle id and so change with it.

    `projects` may have several versions of a row. A name that matches no project is left out.
    """
    groups: dict[str, frozenset[str]] = {}
    ids = set()
    for row in projects:
        ids.add(row["id"])
        own = {row["id"], row.get("eagleId"), *parked_holds(row)}
        aliases = {name for name in own if isinstance(name, str) and name}
        group = frozenset(aliases.union(*(groups.get(name, ()) for name in aliases)))
        groups |= dict.fromkeys(group, group)
    return {name: groups[name] & ids for name in names if name in groups}


def _is_among(value: object, names: frozenset[str]) -> bool:
    return isinstance(value, str) and value in names
