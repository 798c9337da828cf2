"""The Cosmos queries that several jobs share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from ops.clients.cosmos import Container
from ops.model.naming import has_sealed_level, name_of
from ops.model.rows import Row, by_id
from ops.runs.run import Run
from ops.runs.tables import encodable

FLAGGED = "c.parentFieldsPending = true"

FROM_EAGLE = "c.sourceSystem = 'eagle'"


def read_projects(projects: Container, fields: str = "*") -> dict[str, Row]:
    return {row["id"]: row for row in projects.query(f"SELECT {fields} FROM c")}


def copies_of(container: Container, ids: list[str], fields: str = "*") -> dict[str, list[Row]]:
    """Return each id's rows from every partition. An id without rows gives an empty list."""
    return defaultdict(list, {id: [] for id in ids} | by_id(container.with_ids(ids, fields)))


def select_list(*names: str) -> str:
    """Return the SELECT list for these fields, each once."""
    return ", ".join(f"c.{name}" for name in dict.fromkeys(names))


def read_after_catch_up(container: Container, field: str, values: Collection[str], columns: str) -> Iterator[Row]:
    """Return the rows whose `field` has one of these values, after catching up with other writers."""
    if values:
        container.catch_up()
    return container.among(field, values, columns)


def sealed_ids(documents: Container) -> set[str]:
    """Return the ids of the documents with a sealed copy in any partition. Their other copies are secret too."""
    return {row["id"] for row in documents.query("SELECT c.id FROM c WHERE ARRAY_CONTAINS(c.read, 'compliance')")}


def read_project_names(run: Run) -> dict[str, str]:
    return project_names(run.services.container("projects").query("SELECT c.id, c.name, c.read FROM c"))


def project_names(projects: Iterable[Row]) -> dict[str, str]:
    """Return, by id, the names of those projects that aren't sealed."""
    return {row["id"]: encodable(name_of(row)) for row in projects if row.get("name") and not has_sealed_level(row)}
