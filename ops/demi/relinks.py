"""Finding the relinks that Track asks for, and what is in the way of each. Any that isn't allowed keeps its links."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from ops.model.naming import counted, has_sealed_level
from ops.model.relinks import (
    Links,
    Relink,
    find_relinks,
    ids_with_changed_link,
    is_listed_document,
    obstacles_on_project,
)
from ops.model.rows import Row
from ops.model.twins import matched_eagle_id
from ops.runs.services import Services

_UNDER_A_PROJECT = ("documents", "commentPeriods", "groups", "inspections")


@dataclass(frozen=True)
class JudgedRelink:
    relink: Relink
    obstacles: list[str]

    @property
    def first_row(self) -> Row:
        """Enough of one of its rows to ask the selectors about. They choose or exclude all of them together."""
        return {"id": min(self.relink.wanted)}


class Relinks:
    """`served` are the ids of the projects that Eagle serves, and `notifications` those of its notifications."""

    def __init__(self, services: Services, served: Collection[str], notifications: Collection[str]) -> None:
        self._services = services
        self._served = served
        self._notifications = notifications
        self._allowed: dict[str, str | None] = {}

    def judge(self, wanted: Links, projects: Mapping[str, Row], denied: Collection[str] = ()) -> list[JudgedRelink]:
        """Find the relinks among the wanted links, each with what is in its way. Eagle has `denied` some ids since."""
        relinks = find_relinks(wanted, projects, self._with_children(wanted, projects))
        return [JudgedRelink(each, list(dict.fromkeys(self._obstacles(each, projects, denied)))) for each in relinks]

    def allow(self, relink: Relink) -> None:
        self._allowed |= relink.wanted

    def links_to_keep(self, judged: list[JudgedRelink]) -> Links:
        """Return the stored links of the rows whose relink isn't allowed, or has something in its way."""
        kept: dict[str, str | None] = {}
        for each in judged:
            if each.obstacles or not each.relink.wanted.items() <= self._allowed.items():
                kept |= each.relink.stored
        return kept

    def _with_children(self, wanted: Links, projects: Mapping[str, Row]) -> set[str]:
        """Find the rows that look unmatched and have children from Eagle. Node's seed blanked hidden projects so."""
        rows = (projects[id] for id in ids_with_changed_link(wanted, projects) if id in projects)
        linked = (row for row in rows if row.get("eagleId") and row["eagleId"] not in self._notifications)
        ids = [row["id"] for row in linked if not matched_eagle_id(row)]
        return {row["projectId"] for _, row in self._children(ids) if row.get("sourceSystem") != "demi"}

    def _obstacles(self, relink: Relink, projects: Mapping[str, Row], denied: Collection[str]) -> Iterator[str]:
        rows = relink.rows_in(projects)
        served = [id for id in sorted(relink.eagle_ids) if id in self._served and id not in denied]
        yield from (f"Eagle doesn't serve project {id}" for id in sorted(relink.eagle_ids.difference(served)))
        for row in rows:
            found = ["is sealed"] if has_sealed_level(row) else obstacles_on_project(row, relink)
            yield from (f"project {row['id']} {what}" for what in found)
        listed = {record["_id"] for id in served for record in self._services.eagle.documents_under(id)}
        others = Counter(
            (row["projectId"], container)
            for container, row in self._children([row["id"] for row in rows if not has_sealed_level(row)])
            if container != "documents" or not is_listed_document(row, listed)
        )
        for (id, container), count in others.items():
            which = " held, deleted or not in Eagle's list" if container == "documents" else ""
            yield f"project {id} has {counted(count, container)}{which}"

    def _children(self, project_ids: list[str]) -> Iterator[tuple[str, Row]]:
        for name in _UNDER_A_PROJECT if project_ids else ():
            if (container := self._services.container(name)).exists():
                container.catch_up()
                yield from ((name, row) for row in container.among("projectId", project_ids))
