"""What each document should be, given Eagle's record and the stored copies. The engine adds the caps."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from ops.model import acl
from ops.model.changes import Change, Decision, Note, NoteKind
from ops.model.deletion import without_delete_mark
from ops.model.documents import build_document, cap_document, merge_document, parent_ref
from ops.model.moves import absorb, current_and_leftover, in_place
from ops.model.parents import Parents
from ops.model.registry import Registry
from ops.model.rows import Row


@dataclass(frozen=True)
class DocumentPlanner:
    registry: Registry
    eagle_ids: Mapping[str, str | None]  # of the projects that were stored or built when the registry was
    labels: Mapping[str, str]
    sent_to_eagle: Container[str]
    writes_projects: bool

    def decide(self, record: Row | None, copies: list[Row], parents: Parents) -> Iterator[Decision]:
        """`record` is None for a document that Eagle doesn't serve."""
        project_id = self._project_id(record, copies, parents) if record else None
        built = build_document(record, project_id, self.labels) if record and project_id else None
        if not copies:
            yield from self._create(built, parents) if built else ()
        elif (resolved := current_and_leftover(copies, project_id)) is None:
            yield from (
                _note(copies, "It has several copies, and nothing says which is current", "blocked") if built else ()
            )
        elif (leftover := resolved[1]) is not None:
            yield from self._finish_move(built, resolved[0], leftover, parents)
        elif built is None:
            yield from _capped_at_named_parent(resolved[0], parent_ref(record), parents) if record else ()
        else:
            yield from self._update(built, resolved[0], parents)

    def _project_id(self, record: Row, copies: list[Row], parents: Parents) -> str | None:
        ref = parent_ref(record)
        for copy in copies:  # the app may have filed it under a project that came after the registry
            id = copy.get("projectId")
            if id in parents.projects and id not in self.eagle_ids and parents.eagle_id_of(id) == ref:
                return str(id)
        return self.registry.parent_of(ref)

    def _create(self, built: Row, parents: Parents) -> Iterator[Decision]:
        project_id = built["projectId"]
        row = merge_document(built, None, parents.of(project_id))
        if built["id"] in self.sent_to_eagle:
            yield Note("documents", {"id": built["id"]}, "DEMI holds it under an id of its own")
        elif self._is_ready(project_id, parents) or not (self.writes_projects or project_id in parents.projects):
            yield Change("documents", None, row)
        else:
            yield Note("documents", row, "Its project isn't stored and linked yet", "blocked")

    def _update(self, built: Row, stored: Row, parents: Parents) -> Iterator[Decision]:
        if reason := _why_not_merged(stored):
            yield Note("documents", stored, reason)
            return
        row, project_id = (
            without_delete_mark(stored),
            built["projectId"],
        )  # Eagle serves it, which calls off a delete of ours
        if row.get("isDeleted"):
            yield Note("documents", stored, "Eagle serves it, but it stays soft-deleted and capped at staff")
        if project_id != stored.get("projectId"):
            if self._is_ready(project_id, parents):
                moved = merge_document(built, row, parents.of(project_id))
                yield Change("documents", None, moved, source=stored)
                return
            yield Note("documents", stored, f"It can't move until project {project_id} is stored and linked", "blocked")
        if (merged := _merged_in_place(built, row, parents)) != stored:
            yield Change("documents", stored, merged)

    def _finish_move(self, built: Row | None, current: Row, leftover: Row, parents: Parents) -> Iterator[Decision]:
        if reason := _why_not_merged(leftover):
            yield from _note([current, leftover], reason)
            return
        row = absorb(current, leftover)
        if built and not _why_not_merged(current):
            row = _merged_in_place(built, row, parents)
        yield Change("documents", current, row, source=leftover)

    def _is_ready(self, project_id: str, parents: Parents) -> bool:
        """Whether the parent is stored, and stands for the Eagle project that the registry says it does."""
        if project_id not in parents.projects:
            return project_id not in self.eagle_ids and parents.is_notification(project_id)
        eagle_id = parents.eagle_id_of(project_id)
        return self.eagle_ids.get(project_id, eagle_id) == eagle_id


def _why_not_merged(row: Row) -> str | None:
    if acl.is_sealed(row):
        return "It is sealed"
    return "It was made in DEMI" if row.get("sourceSystem") == "demi" else None


def _note(copies: list[Row], reason: str, kind: NoteKind = "left_alone") -> Iterator[Note]:
    """Named by its most hidden copy."""
    yield Note("documents", min(copies, key=lambda copy: acl.level(copy.get("read"))), reason, kind)


def _merged_in_place(built: Row, stored: Row, parents: Parents) -> Row:
    """Under its stored project, and no wider than the one that Eagle names either."""
    named = built["projectId"]
    if named == stored.get("projectId"):
        return merge_document(built, stored, parents.of(named))
    row = in_place(merge_document(built, stored, parents.of(stored.get("projectId"))), stored)
    limit = (parents.of(named) or {}).get("read") if named in parents.projects else parents.limits.get(named)
    return row if limit is None else cap_document(row, limit)


def _capped_at_named_parent(stored: Row, ref: str | None, parents: Parents) -> Iterator[Change]:
    """Eagle serves the document, which calls off a delete of ours, but under a parent that it doesn't serve."""
    row = without_delete_mark(stored)
    if ref is not None and ref != parents.eagle_id_of(stored.get("projectId")):
        named = next((project for project in parents.projects.values() if project.get("eagleId") == ref), None)
        if (parent := parents.of(named["id"] if named else ref)) is not None:
            row = cap_document(row, parent["read"])
    if row != stored:
        yield Change("documents", stored, row)
