"""The seed's planner for documents: Eagle's record and the stored copies in, changes and notes out."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from ops.model import acl
from ops.model.changes import Change, Decision, Note, NoteKind
from ops.model.deletion import without_delete_mark
from ops.model.documents import build_document, cap_document, merge_document, parent_ref
from ops.model.moves import current_and_leftover, in_stored_partition, merge_leftover
from ops.model.parents import Parents
from ops.model.registry import Registry
from ops.model.rows import Row


@dataclass(frozen=True)
class DocumentPlanner:
    registry: Registry
    eagle_ids: Mapping[str, str | None]  # by project id, for the projects stored or built with the registry
    labels: Mapping[str, str]
    sent_to_eagle: Container[str]  # Eagle's ids of the documents that DEMI stores under another id
    writes_projects: bool

    def decide(self, record: Row | None, copies: list[Row], parents: Parents) -> Iterator[Decision]:
        """Yield the changes and notes for one document. `record` is None if Eagle doesn't serve the document."""
        project_id = self._project_id(record, copies, parents) if record else None
        built = build_document(record, project_id, self.labels) if record and project_id else None
        if not copies:
            yield from self._create(built, parents) if built else ()
        elif (resolved := current_and_leftover(copies, project_id)) is None:
            if built:
                yield from _note(copies, "Cosmos has several copies, and nothing says which is current", "blocked")
        elif (leftover := resolved[1]) is not None:
            yield from self._finish_move(built, resolved[0], leftover, parents)
        elif built is None:
            yield from _capped_at_named_parent(resolved[0], parent_ref(record), parents) if record else ()
        else:
            yield from self._update(built, resolved[0], parents)

    def _project_id(self, record: Row, copies: list[Row], parents: Parents) -> str | None:
        ref = parent_ref(record)
        for copy in copies:  # the app may have filed the document under a project created since the registry
            id = copy.get("projectId")
            if id in parents.projects and id not in self.eagle_ids and parents.eagle_id_of(id) == ref:
                return str(id)
        return self.registry.parent_of(ref)

    def _create(self, built: Row, parents: Parents) -> Iterator[Decision]:
        project_id = built["projectId"]
        row = merge_document(built, None, parents.of(project_id))
        if built["id"] in self.sent_to_eagle:
            yield Note("documents", {"id": built["id"]}, "Not created: Cosmos has this document under another id")
        elif self._is_parent_ready(project_id, parents) or not (self.writes_projects or project_id in parents.projects):
            yield Change("documents", None, row)
        else:
            reason = "Not created: its project isn't yet in Cosmos with the right Eagle id"
            yield Note("documents", row, reason, "blocked")

    def _update(self, built: Row, stored: Row, parents: Parents) -> Iterator[Decision]:
        if reason := _why_not_merged(stored):
            yield Note("documents", stored, reason)
            return
        row = without_delete_mark(stored)  # Eagle serves the document, which calls off a delete under way
        project_id = built["projectId"]
        if row.get("isDeleted"):
            yield Note("documents", stored, "Eagle serves the document, but it stays soft-deleted and staff-only")
        if project_id != stored.get("projectId"):
            if self._is_parent_ready(project_id, parents):
                moved = merge_document(built, row, parents.of(project_id))
                yield Change("documents", None, moved, source=stored)
                return
            reason = f"Not moved: project {project_id} isn't yet in Cosmos with the right Eagle id"
            yield Note("documents", stored, reason, "blocked")
        if (merged := _merged_in_place(built, row, parents)) != stored:
            yield Change("documents", stored, merged)

    def _finish_move(self, built: Row | None, current: Row, leftover: Row, parents: Parents) -> Iterator[Decision]:
        if reason := _why_not_merged(leftover):
            yield from _note([current, leftover], reason)
            return
        row = merge_leftover(current, leftover)
        if built and not _why_not_merged(current):
            row = _merged_in_place(built, row, parents)
            if built["projectId"] != current.get("projectId"):
                then = f"would be moved to {built['projectId']}, once this run has finished a move that was cut off"
                yield from _note([current, leftover], then, "deferred")
        yield Change("documents", current, row, source=leftover)

    def _is_parent_ready(self, project_id: str, parents: Parents) -> bool:
        """Say whether the parent is a notification, or a project stored with the Eagle id that we expect."""
        if project_id not in parents.projects:
            return project_id not in self.eagle_ids and parents.is_notification(project_id)
        eagle_id = parents.eagle_id_of(project_id)
        return self.eagle_ids.get(project_id, eagle_id) == eagle_id


def _why_not_merged(row: Row) -> str | None:
    if acl.is_sealed(row):
        return "It is sealed"
    return "The document was created in DEMI" if row.get("sourceSystem") == "demi" else None


def _note(copies: list[Row], reason: str, kind: NoteKind = "left_alone") -> Iterator[Note]:
    """Yield a note about the document's most hidden copy, so that a report names no sealed document."""
    yield Note("documents", min(copies, key=lambda copy: acl.level(copy.get("read"))), reason, kind)


def _merged_in_place(built: Row, stored: Row, parents: Parents) -> Row:
    """Merge Eagle's values without moving the row, capped at both its stored project and the one Eagle names."""
    named_id = built["projectId"]
    if named_id == stored.get("projectId"):
        return merge_document(built, stored, parents.of(named_id))
    row = in_stored_partition(merge_document(built, stored, parents.of(stored.get("projectId"))), stored)
    limit = (parents.of(named_id) or {}).get("read") if named_id in parents.projects else parents.limits.get(named_id)
    return row if limit is None else cap_document(row, limit)


def _capped_at_named_parent(stored: Row, ref: str | None, parents: Parents) -> Iterator[Change]:
    """Cap a document at the parent that Eagle names but doesn't serve, and call off any delete under way."""
    row = without_delete_mark(stored)
    if ref is not None and ref != parents.eagle_id_of(stored.get("projectId")):
        named_project = next((project for project in parents.projects.values() if project.get("eagleId") == ref), None)
        if (parent := parents.of(named_project["id"] if named_project else ref)) is not None:
            row = cap_document(row, parent["read"])
    if row != stored:
        yield Change("documents", stored, row)
