"""What the phases of one apply share: the two writers, fresh reads, and which rows have failed."""

from __future__ import annotations

from collections.abc import Sequence

from ops.clients.cosmos import Container
from ops.demi.rows import copies_of, read_projects
from ops.engine.apply.row_writer import RowWriter, Write
from ops.engine.apply.search_writer import SearchWriter
from ops.engine.journal import Purpose
from ops.engine.plan.draft import Draft
from ops.model.changes import Change, Note, most_hidden
from ops.model.parents import Parents
from ops.model.rows import Row, timestamp
from ops.runs.run import Run

MAX_ROUNDS = 5  # of attempts at a row that other writers keep changing
KEPT_CHANGING = f"Another writer changed it during each of {MAX_ROUNDS} attempts."


class ApplyContext:
    def __init__(self, run: Run, draft: Draft) -> None:
        self.run = run
        self.services = run.services
        self.draft = draft
        self.plan = draft.plan
        self.policy = draft.policy
        self.bounds = draft.bounds
        self.proof = draft.proof
        self.rows = RowWriter(run, draft.bounds.as_recorded)
        self.search = SearchWriter(self.rows)
        self.journal = self.rows.journal
        self.updated_at = timestamp(run.result.started_at) if draft.policy.sets_updated_at else None
        self.limits = dict(draft.parents.limits)  # the read lists of projects that should have narrowed, and haven't
        self.parents_at_stake: set[str] = set()  # our writes may have left one of their children too visible
        self.failed: set[tuple[str, str]] = set()  # by container and id
        self.last_error = ""

    def fresh(self, container: str) -> Container:
        """Return the container, with every write that anyone has made so far in view."""
        reader = self.services.container(container)
        reader.catch_up()
        return reader

    def copies(self, container: str, ids: list[str], fields: str = "*") -> dict[str, list[Row]]:
        """Read these ids afresh, from every partition."""
        return copies_of(self.fresh(container), ids, fields) if ids else {}

    def chunks_of(self, document_id: str) -> list[Row]:
        return list(self.fresh("chunks").query("SELECT * FROM c", partition=document_id))

    def read_parents(self) -> Parents:
        return Parents(read_projects(self.fresh("projects"), "c.id, c.read"), self.proof.is_notification, self.limits)

    def write(
        self, changes: Sequence[Change], purpose: Purpose | None = None, chunks: Sequence[Row] = ()
    ) -> list[Write]:
        """Pass changes to the row writer, and remember the projects whose children must be looked at again."""
        for change in changes:
            parent_id = change.row.get("projectId" if change.container == "documents" else "id")
            if isinstance(parent_id, str) and not purpose and _puts_children_at_stake(change):
                self.parents_at_stake.add(parent_id)
        return self.rows.write(changes, purpose, chunks)

    def write_one(self, change: Change, purpose: Purpose | None = None, chunks: Sequence[Row] = ()) -> bool:
        """Make one change. Return whether it landed or met a conflict, and raise if it did neither."""
        [write] = self.write([change], purpose, chunks)
        self.rows.require_answers([write.outcome])
        return write.outcome.landed

    def note_overtaken(self, change: Change, copies: list[Row], reason: str) -> None:
        """Record that a planned change is no longer right to make. That isn't a failure."""
        row = most_hidden(copies or [change.before or change.row])  # as it is stored now, which may be sealed
        self.journal.note(Note(change.container, row, reason, "overtaken"))

    def fail(self, change: Change, cause: str) -> None:
        self.last_error = cause
        if not self.has_failed_on(change):
            self.journal.note(Note(change.container, most_hidden([change.row, *change.stored_copies]), cause, "failed"))
        self.failed.add((change.container, change.id))
        if change.container == "projects" and change.narrows:  # its children are capped all the same
            self.limits[change.id] = change.row.get("read")
            self.parents_at_stake.add(change.id)

    def has_failed_on(self, change: Change) -> bool:
        return (change.container, change.id) in self.failed


def _puts_children_at_stake(change: Change) -> bool:
    if change.container == "projects":
        return change.narrows or change.action in ("created", "deleted")
    return change.container == "documents" and (change.widens or change.action in ("created", "moved"))
