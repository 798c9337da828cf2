"""Deciding how each journalled row goes back, without making public what shouldn't be."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ops.clients.eagle import Eagle
from ops.engine.capping import caps
from ops.engine.describe import identify
from ops.engine.journal import Entry, Journal
from ops.engine.ledger import ROW_COLUMNS, Ledger
from ops.engine.parents import Parents
from ops.jobs.restore.rewinding import CannotUndo, undoing
from ops.model import acl
from ops.model.changes import Change
from ops.model.documents import cap_document, own_read
from ops.model.follow_ups import chunks_to_put_back, is_unfinished
from ops.model.rows import Row
from ops.runs.run import Run

_DATASETS = {"projects": "Project", "documents": "Document"}
_NOTIFICATION_ID = re.compile(r"[0-9a-f]{24}")
_STAFF = acl.read_for(acl.STAFF)

History = tuple[list[Entry], list[Row]]  # an id's journal entries, and its stored copies


class Undoer:
    parents: Parents

    def __init__(self, run: Run, journal: Journal, *, republish: bool, is_complete: bool) -> None:
        """`is_complete` says that the run passed, so that its journal knows which deletes were its own."""
        self._run, self._journal, self._republish, self._is_complete = run, journal, republish, is_complete
        self._withheld = run.table("withheld", "Capped at staff, because Eagle doesn't serve them now", ROW_COLUMNS)

    def decide(self, container: str, histories: Sequence[History], ledger: Ledger) -> list[Change]:
        changes, narrowings = [], []
        for entries, copies in histories:
            try:
                if change := self._undo(container, entries, copies):
                    changes.append(change)
            except CannotUndo as reason:
                self._run.result.counters[container]["leftAlone"] += 1
                known = copies[0] if copies else next(row for e in entries if (row := e.before or e.after))
                ledger.leave_alone(container, known, str(reason))
                narrowings += caps(copies, self.parents) if container == "documents" else []
        unserved = self._unserved(container, changes)
        limited = (self._limited(change, change.id in unserved) for change in changes)
        return [change for change in limited if self._is_needed(change)] + narrowings

    def missing_chunks(self, change: Change) -> list[Row]:
        """Those that went with a deleted document, and aren't back yet."""
        saved = self._journal.deleted_document(change.id) if change.container == "documents" else None
        if saved is None or change.desired is None:
            return []
        row, chunks = saved
        present = self._run.services.container("chunks").query("SELECT c.id, c.extractedAt FROM c", partition=change.id)
        return chunks_to_put_back(chunks, list(present), row, change.desired)

    def _undo(self, container: str, entries: list[Entry], copies: list[Row]) -> Change | None:
        if self._is_complete:
            entries = [entry for entry in entries if entry.landed or entry.after is not None]
        change = undoing(container, entries, copies, republish=self._republish) if entries else None
        if change and container == "documents" and change.existing is None:
            project_id = change.row.get("projectId")
            is_project = isinstance(project_id, str) and project_id and not _NOTIFICATION_ID.fullmatch(project_id)
            if is_project and not self.parents.is_stored(project_id):
                raise CannotUndo(f"Its project, {project_id}, is gone. Restore that first")
        return change

    def _unserved(self, container: str, changes: list[Change]) -> set[str]:
        """The ids that would become public, and that Eagle doesn't answer for."""
        if self._republish or container not in _DATASETS:
            return set()
        eagle_ids = {change.id: change.row.get("eagleId") for change in changes if _publishes(change)}
        served = _served(self._run.services.eagle, _DATASETS[container], [id for id in eagle_ids.values() if id])
        return {id for id, eagle_id in eagle_ids.items() if eagle_id not in served}

    def _limited(self, change: Change, is_unserved: bool) -> Change:
        if (row := change.desired) is None:
            return change
        if is_unserved:
            if change.container == "documents":
                # An ownRead that is public would be published by the app's next cascade.
                own = own_read(row)
                was_public = change.before is not None and acl.is_public(own_read(change.before))
                row = row | {"ownRead": own if was_public else acl.narrowed(own, _STAFF)}
            row = acl.with_read(row, acl.narrowed(row.get("read"), _STAFF))
        if change.container == "documents" and (parent := self.parents.of(row.get("projectId"))):
            row = cap_document(row, parent["read"])
        if is_unserved:
            self._withheld.add(*identify(change.container, row))
        return replace(change, desired=row)

    def _is_needed(self, change: Change) -> bool:
        is_back = change.desired == change.existing and change.source is None
        return not is_back or is_unfinished(change.row) or bool(self.missing_chunks(change))


def _publishes(change: Change) -> bool:
    """A document that was made in DEMI is never Eagle's to serve. Its project's level decides."""
    row, stored = change.desired, change.before or {}
    if row is None or row.get("sourceSystem") == "demi":
        return False
    return any(acl.is_public(read(row)) and not acl.is_public(read(stored)) for read in (_read, own_read))


def _read(row: Row) -> object:
    return row.get("read")


def _served(eagle: Eagle, dataset: str, ids: list[str]) -> set[str]:
    return set(eagle.still_served(dataset, ids, eagle.witnesses(dataset))) if ids else set()
