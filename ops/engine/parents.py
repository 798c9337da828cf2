"""The projects that cap their documents: as a plan expects them, and then as they are at each write."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ops.clients.cosmos import Container
from ops.model import acl
from ops.model.rows import ABSENT, Row


def read_projects(projects: Container, fields: str = "*") -> dict[str, Row]:
    return {row["id"]: row for row in projects.query(f"SELECT {fields} FROM c")}


class Parents:
    """`stored` are the rows that will be in Cosmos. `unwritten` are what upstream says of rows that this run won't
    write; they cap documents too, so that a document never gets ahead of its project's narrowing.
    """

    def __init__(self, stored: Mapping[str, Row], unwritten: Iterable[Row] = ()) -> None:
        self._reads = {id: row.get("read") for id, row in stored.items()}
        self.planned: Mapping[str, object] = dict(self._reads)  # what a plan's changes were decided from
        self._unwritten: dict[str, object] = {}
        self.cap_at(unwritten)

    def cap_at(self, unwritten: Iterable[Row]) -> None:
        self._unwritten |= {row["id"]: row.get("read") for row in unwritten}

    def now(self) -> Mapping[str, object]:
        return dict(self._reads)

    def is_stored(self, project_id: object) -> bool:
        return project_id in self._reads

    def of(self, project_id: object) -> Row | None:
        """Enough of the project's row to cap with. None under a notification, which caps nothing."""
        if not isinstance(project_id, str):
            return None
        if project_id not in self._unwritten:
            return {"read": self._reads[project_id]} if project_id in self._reads else None
        limit = self._unwritten[project_id]
        return {"read": acl.narrowed(self._reads.get(project_id, limit), limit)}

    def refresh(self, project_id: object, projects: Container) -> None:
        if not isinstance(project_id, str) or not project_id:
            return
        if row := projects.read(project_id, project_id):
            self._reads[project_id] = row.get("read")
        else:
            self._reads.pop(project_id, None)

    def differs_from(self, assumed: Mapping[str, object], project_id: object) -> bool:
        return self._reads.get(str(project_id), ABSENT) != assumed.get(str(project_id), ABSENT)
