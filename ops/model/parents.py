"""The parent that caps a document's ACL: a project, a notification (no cap), or a missing parent (staff)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from ops.model import acl
from ops.model.documents import cap_document, parent_ref
from ops.model.exposure import Audience, audience
from ops.model.rows import Row


@dataclass(frozen=True)
class Parents:
    projects: Mapping[str, Row]
    is_notification: Callable[[str], bool]
    """Says whether Eagle serves a notification with this id. Called only for ids that aren't stored projects."""
    limits: Mapping[str, object] = field(default_factory=dict)
    """By project id, a further cap: the ACL that the project should have narrowed to, but that isn't stored."""

    def of(self, project_id: object) -> Row | None:
        """Return the parent's ACL as `{"read": ...}`. None means no cap: a notification, or no parent id."""
        if not isinstance(project_id, str) or not project_id:
            return None
        if project_id in self.projects:
            read = self.projects[project_id].get("read")
        elif self.is_notification(project_id):
            return {"read": self.limits[project_id]} if project_id in self.limits else None
        else:
            read = acl.read_for(acl.STAFF)
        return {"read": acl.narrowed(read, self.limits[project_id]) if project_id in self.limits else read}

    def is_missing(self, project_id: object) -> bool:
        """Say whether the id names neither a stored project nor a notification that Eagle serves."""
        return self.of(project_id) is not None and project_id not in self.projects

    def with_hidden(self, project_ids: Iterable[str]) -> Parents:
        """Return these parents, with the given projects treated as no wider than staff."""
        return replace(self, limits={**dict.fromkeys(project_ids, acl.read_for(acl.STAFF)), **self.limits})

    def is_public(self, project_id: object) -> bool:
        parent = self.of(project_id)
        return parent is None or acl.is_public(parent["read"])

    def capped(self, document: Row) -> Row:
        parent = self.of(document.get("projectId"))
        return document if parent is None else cap_document(document, parent["read"])

    def audience(self, document: Row) -> Audience:
        """Return who can read a document under its stored parent."""
        parent = self.of(document.get("projectId"))
        return audience("documents", document, parent["read"]) if parent else audience("documents", document)

    def is_open_to_the_public(self, container: str, row: Row) -> bool:
        """Say whether the public can read a project or a document, now or after its project's next cascade."""
        parent = self.projects.get(str(row.get("projectId"))) if container == "documents" else None
        readers = audience(container, row, (parent or {}).get("read"))  # only a stored project cascades
        return readers.level == acl.PUBLIC

    def is_named_by(self, record: Row, project_id: object) -> bool:
        """Say whether this is the parent that Eagle's record of a document names."""
        return parent_ref(record) in (project_id or None, self.eagle_id_of(project_id))

    def eagle_id_of(self, project_id: object) -> str | None:
        """Return the parent's Eagle id. A notification has the same id in DEMI and in Eagle."""
        if not isinstance(project_id, str) or not project_id:
            return None
        return self.projects[project_id].get("eagleId") if project_id in self.projects else project_id
