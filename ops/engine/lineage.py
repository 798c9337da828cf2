"""The stored parent of a row that isn't a document: a chunk's document, or a project or child above it."""

from __future__ import annotations

from collections.abc import Sequence

from ops.engine.plan import Plan
from ops.model import acl
from ops.model.chunks import current_copy
from ops.model.documents import own_read
from ops.model.parents import Parents
from ops.model.rows import Row, partition_of
from ops.runs.services import Services


def parent_reads(
    services: Services, container: str, rows: Sequence[Row], projects: Parents, draft: Plan | None
) -> dict[str, object]:
    """By the row's id, the widest read list that its parent allows, if it has one, once any `draft` is applied."""
    links = {row["id"]: link for row in rows if (link := _parent_of(container, row))}
    parents: dict[tuple[str, object], list[Row]] = {}
    for name in {name for name, _ in links.values()}:
        stored = services.container(name)
        stored.catch_up()
        for parent in stored.among("id", (id for each, id in links.values() if each == name)):
            planned = draft and draft.find(name, parent["id"], partition_of(name, parent))
            parents.setdefault((name, parent["id"]), []).append(parent | planned.row if planned else parent)
    for name, id in links.values():
        if name == "projects" and (name, id) not in parents and (limit := projects.of(id)):
            parents[name, id] = [limit]
    return {id: _allowed_by(link[0], parents[link]) for id, link in links.items() if link in parents}


def _parent_of(container: str, row: Row) -> tuple[str, object] | None:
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
