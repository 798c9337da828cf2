"""The last pass of a live run: no document is left more visible than its project."""

from __future__ import annotations

from collections.abc import Container, Iterable

from ops.engine.applier import Applier
from ops.engine.parents import Parents, read_projects
from ops.engine.session import Session
from ops.model import acl
from ops.model.changes import Change
from ops.model.documents import cap_document
from ops.model.rows import Row

MAX_PASSES = 3


def caps(documents: Iterable[Row], parents: Parents) -> list[Change]:
    """The changes that bring these stored documents down to their projects' levels."""
    under_a_project = ((row, parent) for row in documents if (parent := parents.of(row.get("projectId"))))
    capped = ((row, cap_document(row, parent["read"])) for row, parent in under_a_project)
    return [Change("documents", row, narrower) for row, narrower in capped if narrower != row]


def cap_children(session: Session, applier: Applier, only: Container[object] | None = None) -> None:
    """The app's cascade can't reach a document that we wrote after it passed, so this looks at the projects again."""
    swept: dict[str, object] = {}
    for _ in range(MAX_PASSES):
        projects = read_projects(session.container("projects"), "c.id, c.read")
        narrow = {
            id: row.get("read")
            for id, row in projects.items()
            if acl.level(row.get("read")) < acl.PUBLIC and (only is None or id in only)
        }
        unswept = [id for id, read in narrow.items() if id not in swept or swept[id] != read]
        if not unswept:
            return
        for id in unswept:
            _cap_partition(session, applier, id, Parents(projects))
        swept = narrow


def _cap_partition(session: Session, applier: Applier, project_id: str, parents: Parents) -> None:
    for page in session.container("documents").pages("SELECT * FROM c", partition=project_id):
        changes = caps(page, parents)
        label = f"Capping the documents of {project_id}"
        applier.apply(label, changes, len(changes), lambda _, copies: caps(copies, parents), parents)
