"""Which rows a run may change. A name stands for its row and for all that is under it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Final

from ops.model.earlier_formats import parked_holds
from ops.model.rows import Row

# The fields by which a row names itself, and the rows above it.
_LINEAGE: Final = ("id", "eagleId", "documentId", "periodId", "inspection", "element")


@dataclass(frozen=True)
class Named:
    parents: frozenset[str] = frozenset()
    """Projects and notifications, by our ids. They are kept apart, since Track's numbers aren't unique to them."""
    rows: frozenset[str] = frozenset()
    """The other ids, with those of the stored rows just under the parents."""

    def holds(self, container: str, row: Row) -> bool:
        if container == "projects":
            return row["id"] in self.parents
        return _is_among(row.get("projectId"), self.parents) or any(
            _is_among(row.get(field), self.rows) for field in _LINEAGE
        )


@dataclass(frozen=True)
class Selection:
    chosen: Named | None = None  # None for everything
    excluded: Named = Named()

    @property
    def is_everything(self) -> bool:
        return self == EVERYTHING

    def admits(self, container: str, *versions: Row) -> bool:
        """`versions` are of one row: its copies, and what it would become."""
        return self.is_everything or (self.chooses(container, *versions) and not self.excludes(container, *versions))

    def chooses(self, container: str, *versions: Row) -> bool:
        return self.chosen is None or any(self.chosen.holds(container, row) for row in versions)

    def excludes(self, container: str, *versions: Row) -> bool:
        return any(self.excluded.holds(container, row) for row in versions)


EVERYTHING: Final = Selection()


def projects_named(names: Collection[str], projects: Iterable[Row]) -> dict[str, frozenset[str]]:
    """By name, the ids of its project and of the rows that share an Eagle id with it, which can only change together.

    `projects` may hold several versions of a row. A name that is no project's is left out.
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
