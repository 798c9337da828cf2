"""A reconcile's deletes: the stored rows that Eagle has lost. Absence from Eagle's list alone proves nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from ops.demi.fetch import Fetch
from ops.engine import Draft
from ops.jobs.seed.reconcile_log import ReconcileLog
from ops.model import acl
from ops.model.changes import HIDDEN_REASON, Change, Note
from ops.model.deletion import is_being_deleted
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.rows import Row
from ops.model.surplus import WhySpared

Candidate = tuple[Row, WhySpared | None]
"""A stored row that Eagle's list lacks, and why it is spared. Without a reason it is surplus."""


class Surplus:
    def __init__(self, fetch: Fetch, draft: Draft) -> None:
        self._fetch = fetch
        self._draft = draft
        self._stored_parents = Parents(fetch.stored_projects, draft.parents.is_notification)
        self.surplus: Counter[str] = Counter()  # by container
        self.spared: Counter[WhySpared] = Counter()
        self.surplus_under: Counter[object] = Counter()  # documents, by their projectId
        self._deleted_under: Counter[object] = Counter()  # those of them that are in the plan

    def propose_deletes(self, log: ReconcileLog) -> None:
        """Add to the draft the delete of each surplus row, and a note on each that is spared."""
        fetch = self._fetch
        with fetch.run.progress("Asking Eagle again") as progress:
            for candidate in self._documents():
                self._propose("documents", candidate, log)
                progress.advance()
        eagle_only = (
            row for row in fetch.unserved_projects() if row.get("sourceSystem") == "eagle"
        )  # never a Track row
        candidates = [(row, self._why_spared(row, row["id"], row.get("eagleId"))) for row in eagle_only]
        for row, reason in self._after_asking_eagle("projects", candidates):
            is_emptied = self._deleted_under[row["id"]] == fetch.documents_under[row["id"]]
            self._propose("projects", (row, reason or (None if is_emptied else WhySpared.HAS_DOCUMENTS)), log)

    def note_unknown_parents(self, documents: Iterable[Row], log: ReconcileLog) -> None:
        """Spare the documents that Eagle serves, and that the seed builds no row for."""
        for row in filter(_is_eagles_own, documents):
            self._propose("documents", (row, WhySpared.UNKNOWN_PARENT), log)

    def half_deleted(self) -> list[Row]:
        """Return the selected documents whose delete was cut off, and which a reconcile would finish."""
        candidates = self._documents(
            lambda row: is_being_deleted(row) and self._fetch.selection.admits("documents", row)
        )
        return [row for row, reason in candidates if reason is None]

    def _propose(self, container: str, candidate: Candidate, log: ReconcileLog) -> None:
        (row, reason), draft, selection = candidate, self._draft, self._fetch.selection
        if not selection.chooses(container, row):
            return
        if selection.excludes(container, row):
            reason = WhySpared.EXCLUDED
        is_planned = False
        if reason:
            self.spared[reason] += 1
            named = {"id": row["id"], "read": acl.read_for(acl.SEALED)} if row["id"] in self._fetch.sealed else row
            draft.note(Note(container, named, reason.value, "spared"))
        else:
            self.surplus[container] += 1
            is_planned = bool(draft.propose(Found(container, {}, draft.parents), [Change(container, row, None)]))
        if not is_planned:
            log.add_spared(container, row, reason)
        if container == "documents" and not reason:
            self.surplus_under[row.get("projectId")] += 1
            self._deleted_under[row.get("projectId")] += is_planned

    def _documents(self, matters: Callable[[Row], bool] = lambda row: True) -> Iterator[Candidate]:
        for batch in self._fetch.work.unfetched():
            rows = [row for copies in batch.copies.values() for row in copies if _is_eagles_own(row) and matters(row)]
            candidates = [(row, self._why_document_is_spared(row, len(batch.copies[row["id"]]))) for row in rows]
            yield from self._after_asking_eagle("documents", candidates)

    def _after_asking_eagle(self, container: str, candidates: list[Candidate]) -> Iterator[Candidate]:
        unspared = [row for row, reason in candidates if reason is None]
        reasons = self._draft.reasons_not_to_delete(container, unspared, self._stored_parents) if unspared else {}
        return ((row, reason or reasons.get(row["id"])) for row, reason in candidates)

    def _why_document_is_spared(self, row: Row, copies: int) -> WhySpared | None:
        project_id = row.get("projectId")
        reason = self._why_spared(row, row["id"], project_id, self._stored_parents.eagle_id_of(project_id))
        return reason or (WhySpared.TWO_COPIES if copies > 1 else None)

    def _why_spared(self, row: Row, *names: object) -> WhySpared | None:
        """Judge a row without asking Eagle. `names` are the ids by which the keep file may name it."""
        if acl.level(row.get("read")) == acl.SEALED:
            return WhySpared.SEALED
        if not self._fetch.keep.isdisjoint(names):
            return WhySpared.KEPT
        was_public = acl.is_public(row.get("read")) or is_being_deleted(row) or HIDDEN_REASON in row  # until we hid it
        return None if was_public or self._draft.bounds.include_unpublished else WhySpared.NOT_PUBLIC


def _is_eagles_own(row: Row) -> bool:
    return row.get("sourceSystem") == "eagle" and row.get("eagleId") in (None, row["id"])
