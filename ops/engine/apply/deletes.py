"""The one path by which a row is deleted: its delete mark, its index rows, its chunks, the audit event, and the row."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import NOT_FOUND
from ops.clients.eagle import IDS_PER_LOOKUP
from ops.engine.apply.caps import Caps
from ops.engine.apply.context import KEPT_CHANGING, MAX_ROUNDS, ApplyContext
from ops.engine.apply.search_sync import INDEX_OF, SearchSync
from ops.engine.apply.text import DocumentText
from ops.engine.apply.updates import Updates
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import Change, Note, NoteKind, is_same_row
from ops.model.deletion import is_being_deleted, lost_text_warnings, with_delete_mark
from ops.model.parents import Parents
from ops.model.rows import Row, partition_of, timestamp, without_system_fields
from ops.model.surplus import WhySpared

Announce = Callable[[str, Row, bool], None]
"""Called for each delete's audit event, with the container, the row, and whether the delete succeeded."""

_HAS_DOCUMENTS = "It still has documents"
_AFTER_A_FAILURE = "Not deleted, because an earlier write failed"


class _DeleteCancelled(Exception):
    """The row must stay after all. The message says why."""


class Deletes:
    def __init__(
        self,
        context: ApplyContext,
        updates: Updates,
        caps: Caps,
        text: DocumentText,
        search: SearchSync,
        announce: Announce,
    ) -> None:
        self._context = context
        self._updates = updates
        self._caps = caps
        self._text = text
        self._search = search
        self._announce = announce
        self._under_way: dict[tuple[str, str], Row] = {}  # by container and id, each row with its delete mark

    def mark_early(self, changes: Iterable[Change]) -> None:
        """Give these documents their delete mark ahead of the other writes. A failure ends the run."""
        for batch in batched(changes, IDS_PER_LOOKUP):
            reasons = self._reasons_not_to_delete(batch)
            for change in batch:
                with suppress(_DeleteCancelled):  # `delete_all` reports that
                    if change.id not in reasons:
                        self._mark(change)

    def delete_all(self, container: str, has_failed: Callable[[], bool]) -> list[str]:
        """Make the container's planned deletes, until any write has failed. Return the ids that were never begun."""
        context, not_begun = self._context, []
        with context.run.progress(f"Deleting {container}", context.plan.count(container, deletes=True)) as progress:
            for batch in batched(context.plan.deletes(container), IDS_PER_LOOKUP):
                reasons = {} if has_failed() else self._reasons_not_to_delete(batch)
                for change in batch:
                    if has_failed():
                        context.journal.note(Note(container, change.row, _AFTER_A_FAILURE, "blocked"))
                        not_begun.append(change.id)
                    elif not self._delete(change, reasons.get(change.id)):
                        not_begun.append(change.id)
                    progress.advance()
        return not_begun

    def finish(self, container: str, row: Row) -> None:
        """Do what is left of a delete whose row has gone."""
        self._announce(container, row, True)
        self._sweep(container, row)

    def _reasons_not_to_delete(self, batch: list[Change]) -> dict[str, WhySpared]:
        """Ask Eagle once more, since a plan can be hours old by now."""
        context = self._context
        if not context.policy.delete_needs_proof:
            return {}
        rows = [self._under_way.get((change.container, change.id), change.row) for change in batch]
        stored = context.copies("projects", sorted({id for row in rows if isinstance(id := row.get("projectId"), str)}))
        parents = Parents({id: found[0] for id, found in stored.items() if found}, context.proof.is_notification)
        # Guard: asking Eagle again before a delete
        return context.proof.reasons_not_to_delete(batch[0].container, rows, parents)

    def _delete(self, change: Change, reason_not_to: str | None) -> bool:
        """Delete one row, or call its delete off. Return False if the row stays and was never given a delete mark."""
        try:
            try:
                if reason_not_to:
                    raise _DeleteCancelled(reason_not_to)
                self._remove(change, self._mark(change))
            except _DeleteCancelled as reason:
                return self._call_off(change, str(reason))
        except Failed as error:
            self._context.fail(change, str(error))
        return True

    def _mark(self, change: Change) -> Row:
        """Give the row its delete mark, journalling it with its chunks first. Return the row as it is then stored."""
        context, container = self._context, change.container
        for _ in range(MAX_ROUNDS):
            row = self._read_if_still_due(change)
            now, run = timestamp(datetime.now(UTC)), context.run
            wanted = with_delete_mark(container, row, now, str(run.result.host), str(run.folder.path))
            if wanted == row or container not in INDEX_OF:
                self._begin(change, row)
                return row
            chunks = context.chunks_of(change.id) if container == "documents" else []
            dated = wanted | ({"updatedAt": context.updated_at} if context.updated_at else {})
            if context.write_one(Change(container, row, dated), "delete mark", chunks):
                self._begin(change, wanted)
        raise Failed(KEPT_CHANGING)

    def _begin(self, change: Change, row: Row) -> None:
        if (change.container, change.id) not in self._under_way:
            self._note(change, "delete_begun")
        self._under_way[change.container, change.id] = row

    def _note(self, change: Change, kind: NoteKind) -> None:
        self._context.journal.note(Note(change.container, change.row, "", kind))
        self._context.journal.save()

    def _read_if_still_due(self, change: Change) -> Row:
        """Return the stored row, if it has a delete mark or is as the plan found it."""
        copies = self._copies(change.container, change.row)
        if not copies:
            raise _DeleteCancelled("It is already gone")
        row = copies[0]
        if len(copies) > 1 or acl.is_sealed(row) or not (is_being_deleted(row) or is_same_row(row, change.existing)):
            raise _DeleteCancelled("It changed after the plan was made")
        if change.container == "projects" and self._context.fresh("documents").count(partition=change.id):
            raise _DeleteCancelled(_HAS_DOCUMENTS)
        return row

    def _remove(self, change: Change, row: Row) -> None:
        """Remove a marked row's index rows and chunks, send its audit event, and delete the row."""
        context, container = self._context, change.container
        is_announced = False
        try:
            for _ in range(MAX_ROUNDS + 1):
                if container == "projects" and not self._caps.hide_children(change.id):
                    raise Failed("Its comment periods and other children, which stay, couldn't be hidden.")
                self._remove_from_search(container, change.id)
                chunks = context.chunks_of(change.id) if container == "documents" else []
                row = self._mark(change)  # read after the chunks, so they aren't those of a document that is back
                if chunks:
                    self._text.delete(row, chunks)
                    continue
                if not is_announced:  # once the row is gone, nothing could tell a rerun that the event is owed
                    self._announce(container, row, True)
                    is_announced = True
                if self._delete_row(change, row):
                    self._put_back_if_it_has_documents(change, row)
                    is_announced = False
                    self._sweep(container, row)
                    return
            raise Failed(KEPT_CHANGING)
        except (_DeleteCancelled, Failed) as error:
            if (container, change.id) in self._under_way and (is_announced or isinstance(error, Failed)):
                self._announce(container, row, False)
            raise

    def _delete_row(self, change: Change, row: Row) -> bool:
        """Delete the row under its etag, and return whether it is gone."""
        [write] = self._context.write([Change(change.container, row, None)])
        self._context.rows.require_answers([write.outcome])
        if not write.outcome.landed:
            if write.outcome.status != NOT_FOUND or self._copies(change.container, row):  # the app may have moved it
                return False
            self._note(change, "deleted_by_another")
        del self._under_way[change.container, change.id]
        return True

    def _put_back_if_it_has_documents(self, change: Change, row: Row) -> None:
        """Create a deleted project again if the app filed a document under it meanwhile. No etag guards that."""
        if change.container == "projects" and self._context.fresh("documents").count(partition=change.id):
            self._under_way["projects", change.id] = row
            self._context.write_one(Change("projects", None, without_system_fields(row)))  # a push may be first
            raise _DeleteCancelled(_HAS_DOCUMENTS)

    def _sweep(self, container: str, row: Row) -> None:
        """Remove what an extraction or an indexer's run added while the row was being deleted."""
        chunks = self._context.chunks_of(row["id"]) if container == "documents" else []
        if chunks and not self._copies(container, row):
            self._text.delete(row, chunks)
        self._remove_from_search(container, row["id"])
        self._return_to_search(container, self._copies(container, row))

    def _remove_from_search(self, container: str, id: str) -> None:
        if container == "documents":
            self._text.delete_from_search(id)
        if container in INDEX_OF:
            self._search.delete(container, id)

    def _call_off(self, change: Change, reason: str) -> bool:
        """Give back what the delete has taken of a row that stays. Return False if it had taken nothing."""
        context, container = self._context, change.container
        copies = self._copies(container, change.row)
        had_begun = self._under_way.pop((container, change.id), None) or any(map(is_being_deleted, copies))
        if had_begun and not copies:
            self._note(change, "deleted_by_another")
            self._sweep(container, change.row)
            return True
        context.note_overtaken(change, copies, f"Not deleted. {reason}")
        if not had_begun or container not in INDEX_OF:
            return not copies
        self._note(change, "delete_called_off")
        self._updates.revisit(container, [change.id])
        if saved := context.journal.deleted_text(change.id):
            self._text.put_back(*saved)
        if container == "documents":
            for warning in lost_text_warnings([(copies[0], len(context.chunks_of(change.id)))]):
                context.run.warn(warning)
        self._return_to_search(container, self._copies(container, change.row))
        return True

    def _return_to_search(self, container: str, copies: list[Row]) -> None:
        """Have the indexer pull a row that is still stored, and its chunks, after we deleted their index rows."""
        self._context.rows.touch(container, copies)
        if container == "documents" and copies and not any(map(acl.is_sealed, copies)):
            self._context.rows.touch("chunks", self._context.chunks_of(copies[0]["id"]))

    def _copies(self, container: str, row: Row) -> list[Row]:
        """Read the row again. A document's copy in any partition counts, since its chunks belong to its id."""
        copies = self._context.copies(container, [row["id"]])[row["id"]]
        partition = partition_of(container, row)
        return [copy for copy in copies if container == "documents" or partition_of(container, copy) == partition]
