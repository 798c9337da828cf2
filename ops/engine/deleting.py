"""The one path by which a row is deleted: the mark, its index rows, its chunks, the audit event, and last the row."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import NOT_FOUND, Create, Delete
from ops.clients.eagle import IDS_PER_LOOKUP
from ops.engine.hiding import Hiding
from ops.engine.indexes import INDEXED, Indexes
from ops.engine.plan import Plan
from ops.engine.session import MAX_ROUNDS, Session, may_have_landed
from ops.engine.text import DocumentText, warn_of_lost_text
from ops.engine.writing import Writing
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import Change, is_same_row
from ops.model.deletion import is_being_deleted, with_delete_mark
from ops.model.naming import kind_of
from ops.model.parents import Parents
from ops.model.rows import PARTITION_FIELD, Row, partition_of, timestamp, without_system_fields

AFTER_A_FAILURE = "Not deleted, because an earlier write failed"
_HAS_DOCUMENTS = "It still has documents"
_KEPT_CHANGING = f"Another writer changed it during each of {MAX_ROUNDS} attempts."


class _Overtaken(Exception):
    """The delete is no longer right. The message says why."""


class Deleting:
    def __init__(
        self, session: Session, plan: Plan, writing: Writing, hiding: Hiding, text: DocumentText, indexes: Indexes
    ) -> None:
        self._session = session
        self._plan = plan
        self._writing = writing
        self._hiding = hiding
        self._text = text
        self._indexes = indexes
        self._marked: dict[tuple[str, str], Row] = {}  # the deletes under way
        self.not_begun: list[str] = []  # of the latest container: the ids whose delete was given up before its mark

    def begin(self, changes: Iterable[Change]) -> None:
        """Mark these documents ahead of the other writes. A failure ends the run."""
        for batch in batched(changes, IDS_PER_LOOKUP):
            objections = self._objections(batch)
            for change in batch:
                try:
                    if change.id not in objections:
                        self._mark(change)
                except _Overtaken:
                    pass  # its own turn reports that

    def delete(self, container: str, has_failed: Callable[[], bool]) -> None:
        """Eagle is asked once more, since a plan can be hours old by now. No delete follows a failed write."""
        session, self.not_begun = self._session, []
        with session.run.progress(f"Deleting {container}", self._plan.count(container, deletes=True)) as progress:
            for batch in batched(self._plan.deletes(container), IDS_PER_LOOKUP):
                objections = {} if has_failed() else self._objections(batch)
                for change in batch:
                    if has_failed():
                        session.overtaken(change, [], AFTER_A_FAILURE)
                        self.not_begun.append(change.id)
                    else:
                        self._delete(change, objections.get(change.id))
                    progress.advance()

    def finish(self, container: str, row: Row) -> None:
        """Do what is left of a delete whose row has gone."""
        self._announce(container, row, succeeded=True)
        self._sweep(container, row)

    def _objections(self, batch: list[Change]) -> dict[str, str]:
        session = self._session
        rows = [self._marked.get((change.container, change.id), change.row) for change in batch]
        parent_ids = {id for row in rows if not session.terms.is_undo and isinstance(id := row.get("projectId"), str)}
        stored = session.copies("projects", sorted(parent_ids))
        parents = Parents({id: found[0] for id, found in stored.items() if found}, session.proof.is_notification)
        # Guard: asking Eagle again before a delete
        return session.proof.objections(batch[0].container, rows, parents)

    def _delete(self, change: Change, objection: str | None) -> None:
        try:
            try:
                if objection:
                    raise _Overtaken(objection)
                self._remove(change, self._mark(change))
            except _Overtaken as reason:
                self._call_off(change, str(reason))
        except Failed as error:
            self._session.fail(change, str(error))

    def _mark(self, change: Change) -> Row:
        """Returns the row as it is stored once it is marked. The journal keeps it unmarked, with its chunks."""
        session, container = self._session, change.container
        for _ in range(MAX_ROUNDS):
            row = self._still_due(change)
            now, run = timestamp(datetime.now(UTC)), session.run
            wanted = with_delete_mark(container, row, now, str(run.result.host), str(run.folder.path))
            wanted = wanted if container in INDEXED else row
            if wanted == row:
                self._note_begun(change, row)
                return row
            chunks = session.chunks_of(change.id) if container == "documents" else []
            stamp = {"updatedAt": session.updated_at} if session.updated_at else {}
            session.ledger.doubt(change)
            has_landed = session.rewrite(Change(container, row, wanted | stamp), chunks)
            session.ledger.resolve_doubt(change)
            if has_landed:
                self._note_begun(change, wanted)
        raise Failed(_KEPT_CHANGING)

    def _note_begun(self, change: Change, row: Row) -> None:
        self._marked[change.container, change.id] = row
        self._session.ledger.begin(change)

    def _still_due(self, change: Change) -> Row:
        """The stored row, if it carries the mark or is as the plan found it."""
        copies = self._copies(change.container, change.row)
        if not copies:
            raise _Overtaken("It is already gone")
        row = copies[0]
        if len(copies) > 1 or acl.is_sealed(row) or not (is_being_deleted(row) or is_same_row(row, change.existing)):
            raise _Overtaken("It changed after the plan was made")
        if change.container == "projects" and self._session.fresh("documents").count(partition=change.id):
            raise _Overtaken(_HAS_DOCUMENTS)
        return row

    def _remove(self, change: Change, row: Row) -> None:
        session, container = self._session, change.container
        is_announced = False
        try:
            for _ in range(MAX_ROUNDS + 1):
                if container == "projects" and not self._hiding.hide_children(change.id):
                    raise Failed("Its comment periods and other children, which stay, couldn't be hidden.")
                self._remove_from_search(container, change.id)
                chunks = session.chunks_of(change.id) if container == "documents" else []
                row = self._mark(change)  # read after the chunks, so they aren't those of a document that is back
                if chunks:
                    self._text.remove(row, chunks)
                    continue
                if not is_announced:  # afterwards, nothing in the database could say that the event is owed
                    self._announce(container, row, succeeded=True)
                    is_announced = True
                if self._delete_row(change, row):
                    self._put_back_if_needed(change, row)
                    is_announced = False
                    self._sweep(container, row)
                    return
            raise Failed(_KEPT_CHANGING)
        except (_Overtaken, Failed) as error:
            if (container, change.id) in self._marked and (is_announced or isinstance(error, Failed)):
                self._announce(container, row, succeeded=False)
            raise

    def _delete_row(self, change: Change, row: Row) -> bool:
        session, container = self._session, change.container
        session.journal.record([Change(container, row, None)])
        outcome = session.container(container).write_one(partition_of(container, row), Delete(row["id"], row["_etag"]))
        if may_have_landed(outcome):
            session.ledger.doubt(change)
        session.require_answers([outcome])
        # A 404 follows our own delete when its reply is lost, and also the app's move of the row.
        if not outcome.landed and (outcome.status != NOT_FOUND or self._copies(container, row)):
            return False
        del self._marked[container, change.id]
        if not outcome.landed and not outcome.was_resent:  # another run got there first, and counts it
            session.ledger.call_off(change, is_gone=True)
            return True
        session.land(change)
        session.journal.mark_landed(container, row)
        return True

    def _put_back_if_needed(self, change: Change, row: Row) -> None:
        """No etag guards a project against a document that is filed under it just as it goes."""
        session = self._session
        if change.container != "projects" or not session.fresh("documents").count(partition=change.id):
            return
        back = Change("projects", None, without_system_fields(row))
        self._marked["projects", change.id] = row
        session.journal.record([back])
        outcome = session.container("projects").write_one(change.partition, Create(back.row))
        if may_have_landed(outcome):
            session.ledger.doubt(back)
        session.require_answers([outcome])
        # A conflict is with a push that has brought the project back, or with our own create if its reply was lost.
        is_ours = outcome.was_resent and any(is_same_row(copy, row) for copy in self._copies("projects", row))
        if outcome.landed or is_ours:
            session.land(back)
            session.journal.mark_landed("projects", row)
        raise _Overtaken(_HAS_DOCUMENTS)

    def _sweep(self, container: str, row: Row) -> None:
        """Remove what an extraction or an indexer's run added while the row was being deleted."""
        session = self._session
        chunks = session.chunks_of(row["id"]) if container == "documents" else []
        if chunks and not self._copies(container, row):
            self._text.remove(row, chunks)
        self._remove_from_search(container, row["id"])
        self._have_pulled_again(container, self._copies(container, row))

    def _remove_from_search(self, container: str, id: str) -> None:
        if container == "documents":
            self._text.remove_from_search(id)
        if container in INDEXED:
            self._indexes.delete(container, [id])

    def _call_off(self, change: Change, reason: str) -> None:
        """A row that we had begun on gets back what can still be given back."""
        session, container = self._session, change.container
        copies = self._copies(container, change.row)
        session.overtaken(change, copies, f"Not deleted. {reason}")
        had_begun = self._marked.pop((container, change.id), None) or any(map(is_being_deleted, copies))
        if not had_begun or container not in INDEXED:
            self.not_begun += [change.id] if copies else []
            return
        session.ledger.call_off(change)
        if not copies:
            self._sweep(container, change.row)
            return
        self._writing.revisit(container, [change.id])
        if saved := session.journal.deleted_text(change.id):
            self._text.put_back(*saved)
        if container == "documents":
            warn_of_lost_text(session.run, [(copies[0], len(session.chunks_of(change.id)))])
        self._have_pulled_again(container, self._copies(container, change.row))

    def _have_pulled_again(self, container: str, copies: list[Row]) -> None:
        """For a row that is there after all, although we took it out of search."""
        self._indexes.pull_again(container, copies)
        if container == "documents" and copies and not any(map(acl.is_sealed, copies)):
            self._indexes.pull_again("chunks", self._session.chunks_of(copies[0]["id"]))

    def _announce(self, container: str, row: Row, *, succeeded: bool) -> None:
        terms = self._session.terms
        if container in INDEXED and (trail := self._session.writers.audit_trail()):
            project_id = row.get(PARTITION_FIELD[container])
            trail.record_delete(
                kind_of(container), row["id"], project_id, succeeded=succeeded, source=terms.audit_source
            )
        terms.on_delete(container, row, succeeded)

    def _copies(self, container: str, row: Row) -> list[Row]:
        """Chunks and index rows belong to a document's id, so a copy in any partition counts."""
        copies = self._session.copies(container, [row["id"]])[row["id"]]
        own = partition_of(container, row)
        return [copy for copy in copies if container == "documents" or partition_of(container, copy) == own]
