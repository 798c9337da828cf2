"""The one path by which a row is deleted: index rows, chunks, the row, the index rows again, and the audit event."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ops.clients.cosmos_writer import NOT_FOUND, Create, Delete, Operation, Outcome, Patch, Replace
from ops.engine.describe import KINDS
from ops.engine.indexes import purge_indexes
from ops.engine.session import Session
from ops.errors import Failed, Refused
from ops.model.changes import Change, is_same_row
from ops.model.follow_ups import chunks_to_put_back
from ops.model.rows import PARTITION_FIELD, Row, partition_of
from ops.runs.files import replace_file
from ops.runs.store import dump, load
from ops.runs.target import Target

FORMAT = 1
MAX_ROUNDS = 5
AFTER_A_FAILURE = "Not deleted, because an earlier write failed"


def open_delete_file(target: Target) -> Path:
    """Holds the delete that is under way. If a run finds it, the one before was cut off in the middle."""
    return target.state_file("open-delete.json")


@dataclass(frozen=True)
class _OpenDelete:
    container: str
    row: Row
    chunks: list[Row]
    source: str  # for the audit trail
    format: int = FORMAT


class _Conflict(Exception):
    """Another writer is at work on the row."""


class Deleter:
    def __init__(self, session: Session, source: str, on_deleted: Callable[[str, Row], None] | None = None) -> None:
        self._session, self._source, self._on_deleted = session, source, on_deleted
        self._file = open_delete_file(session.run.target)

    def recover(self) -> None:
        """Settle a delete that an earlier run left open: finish it if the row is gone, and undo it if not."""
        if not self._file.exists():
            return
        try:
            delete = _OpenDelete(**load(self._file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise Refused(f"{self._file} is damaged. Restore the run that was cut off, then remove it.") from error
        if delete.format != FORMAT:
            raise Refused(f"{self._file} has format {delete.format}, which needs a newer demi-ops.")
        outcome = "finished" if self._settle(delete) else "undid"
        self._session.run.warn(
            f"An earlier run was cut off while deleting {delete.row['id']}. This run {outcome} that."
        )

    def delete(self, change: Change) -> bool:
        """Returns whether the row went. A failure is recorded in the session, and the row keeps its chunks."""
        session = self._session
        try:
            delete = self._open(change)
        except _Conflict as conflict:
            session.overtaken(change, f"Not deleted: {conflict}")
            return False
        conflict_found, failure = "", ""
        try:
            self._carry_out(delete)
        except _Conflict as conflict:
            conflict_found = str(conflict)
        except Failed as error:
            failure = str(error)
        try:
            is_gone = self._settle(delete, on_gone=lambda: session.land(change), failed=bool(failure))
        except Failed as error:
            session.fail(change, f"{failure} {error} The next live run settles this delete.".strip())
            return False
        if not is_gone and failure:
            session.fail(change, f"{failure} The row stays, with its chunks.")
        elif not is_gone:
            session.overtaken(change, f"Not deleted: {conflict_found or 'it was written again meanwhile'}")
        return is_gone

    def _open(self, change: Change) -> _OpenDelete:
        session, container = self._session, change.container
        copies = self._copies(container, change.row)
        if len(copies) != 1 or not is_same_row(copies[0], change.existing):
            raise _Conflict("it changed after the plan was made" if copies else "it is already gone")
        if container == "projects" and session.container("documents").count(partition=change.id):
            raise _Conflict("it still has documents")
        chunks = self._chunks_of(change.id) if container == "documents" else []
        delete = _OpenDelete(container, copies[0], chunks, self._source)
        session.journal.record([Change(container, copies[0], None)], chunks)
        replace_file(self._file, dump(vars(delete)))
        return delete

    def _carry_out(self, delete: _OpenDelete) -> None:
        row = delete.row
        purge_indexes(self._session.writers, delete.container, delete.row["id"])
        if delete.container == "documents":
            chunks = self._session.container("chunks")
            _require(chunks.write(row["id"], [Delete(chunk["id"], chunk["_etag"]) for chunk in delete.chunks]))
            if chunks.count(partition=row["id"]):
                raise _Conflict("it gained chunks meanwhile")
        writer = self._session.container(delete.container)
        _require(writer.write(partition_of(delete.container, row), [Delete(row["id"], row["_etag"])]))

    def _settle(self, delete: _OpenDelete, on_gone: Callable[[], None] = lambda: None, failed: bool = False) -> bool:
        """Goes by what is stored, since a reply may have been lost. Returns whether the row is gone."""
        copies = self._copies(delete.container, delete.row)
        if copies:
            self._put_back(delete, copies[0])
        else:
            on_gone()
            if self._on_deleted:
                self._on_deleted(delete.container, delete.row)
            purge_indexes(
                self._session.writers, delete.container, delete.row["id"]
            )  # the indexer may have run in between
        if not copies or failed:
            self._audit(delete, succeeded=not copies)
        self._file.unlink()
        return not copies

    def _put_back(self, delete: _OpenDelete, row: Row) -> None:
        """Also writes to what was never deleted: only a newer _ts makes the indexer pull its index row again.

        The app can't reach a chunk that isn't back yet, so this goes again until nobody has written meanwhile.
        """
        writer, ours = self._session.container(delete.container), set[str | None]()
        for _ in range(MAX_ROUNDS):
            outcomes = self._put_chunks_back(delete, row, ours) if delete.container == "documents" else []
            outcomes += writer.write(partition_of(delete.container, row), [Replace(row, row["_etag"])])
            _require_no_failure(outcomes)
            if all(outcome.landed for outcome in outcomes) or not (copies := self._copies(delete.container, row)):
                return
            row = copies[0]
        raise Failed(f"Another writer changed it during each of {MAX_ROUNDS} attempts to put it back.")

    def _put_chunks_back(self, delete: _OpenDelete, row: Row, ours: set[str | None]) -> list[Outcome]:
        """`ours` collects the etags of the chunks that we put back, which a later round may correct."""
        present = self._chunks_of(row["id"])
        theirs = [chunk for chunk in present if chunk["_etag"] not in ours]
        back = {chunk["id"]: chunk["_etag"] for chunk in present if chunk["_etag"] in ours}
        operations: list[Operation] = [
            Replace(chunk, back.pop(chunk["id"])) if chunk["id"] in back else Create(chunk)
            for chunk in chunks_to_put_back(delete.chunks, theirs, delete.row, row)
        ]
        wanted = len(operations)
        operations += [Delete(id, etag) for id, etag in back.items()]
        operations += [Patch(chunk["id"], {"documentId": row["id"]}, chunk["_etag"]) for chunk in theirs]
        outcomes = self._session.container("chunks").write(row["id"], operations)
        ours.update(outcome.etag for outcome in outcomes[:wanted])
        _require_no_failure(outcomes)
        return outcomes

    def _audit(self, delete: _OpenDelete, *, succeeded: bool) -> None:
        if delete.container != "boundaries" and (trail := self._session.writers.audit_trail()):
            project_id = delete.row.get(PARTITION_FIELD[delete.container])
            kind = KINDS[delete.container]
            trail.record_delete(kind, delete.row["id"], project_id, succeeded=succeeded, source=delete.source)

    def _copies(self, container: str, row: Row) -> list[Row]:
        """Chunks and index rows belong to a document's id, so a copy in any partition counts."""
        if container == "documents":
            return self._session.container(container).with_ids([row["id"]])
        found = self._session.container(container).read(row["id"], partition_of(container, row))
        return [found] if found else []

    def _chunks_of(self, document_id: str) -> list[Row]:
        return list(self._session.container("chunks").query("SELECT * FROM c", partition=document_id))


def _require(outcomes: list[Outcome]) -> None:
    _require_no_failure(outcomes)
    if any(outcome.conflicted and outcome.status != NOT_FOUND for outcome in outcomes):
        raise _Conflict("it was written to meanwhile")


def _require_no_failure(outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if not outcome.landed and not outcome.conflicted:
            raise Failed(outcome.error)
