"""What caps a document: its project, or the lack of one."""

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
    """Whether Eagle serves a notification with this id. It is asked only about ids that aren't projects."""
    limits: Mapping[str, object] = field(default_factory=dict)
    """The read lists of projects that should have narrowed, and weren't written."""

    def of(self, project_id: object) -> Row | None:
        """Enough of the parent to cap with. None under a notification, or with no parent named: nothing caps those."""
        if not isinstance(project_id, str) or not project_id:
            return None
        if project_id in self.projects:
            read = self.projects[project_id].get("read")
        elif self.is_notification(project_id):
            return None
        else:
            read = acl.read_for(acl.STAFF)
        return {"read": acl.narrowed(read, self.limits[project_id]) if project_id in self.limits else read}

    def is_missing(self, project_id: object) -> bool:
        """Whether it names a parent that is neither a stored project nor a served notification."""
        return self.of(project_id) is not None and project_id not in self.projects

    def with_hidden(self, project_ids: Iterable[str]) -> Parents:
        """As if these projects were no wider than staff."""
        return replace(self, limits={**dict.fromkeys(project_ids, acl.read_for(acl.STAFF)), **self.limits})

    def is_public(self, project_id: object) -> bool:
        parent = self.of(project_id)
        return parent is None or acl.is_public(parent["read"])

    def capped(self, document: Row) -> Row:
        parent = self.of(document.get("projectId"))
        return document if parent is None else cap_document(document, parent["read"])

    def audience(self, document: Row) -> Audience:
        """Say who can read a document under its own parent."""
        parent = self.of(document.get("projectId"))
        return audience("documents", document, parent["read"]) if parent else audience("documents", document)

    def is_named_by(self, record: Row, project_id: object) -> bool:
        """Say whether this is the parent that Eagle's record of a document names."""
        return parent_ref(record) in (project_id or None, self.eagle_id_of(project_id))

    def eagle_id_of(self, project_id: object) -> str | None:
        """The id by which Eagle knows this parent. A notification has the same one in both."""
        if not isinstance(project_id, str) or not project_id:
            return None
        return self.projects[project_id].get("eagleId") if project_id in self.projects else project_id
