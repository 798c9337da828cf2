"""What the parts of one apply share: the writers, the journal, and the account of what landed and what didn't."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from ops.clients.azure import may_have_been_carried_out
from ops.clients.cosmos_writer import Outcome, Replace, Writer
from ops.demi.rows import copies_of, read_projects
from ops.engine.journal import Journal
from ops.engine.ledger import Ledger
from ops.engine.left_undone import LeftUndone
from ops.engine.outcome import EngineOutcome
from ops.engine.proof import Proof
from ops.engine.terms import Terms
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import Change, Note
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.parents import Parents
from ops.model.rows import Row, timestamp
from ops.runs.run import Run

MAX_ROUNDS = 5  # at a row that other writers keep changing


class Session:
    def __init__(
        self,
        run: Run,
        outcome: EngineOutcome,
        terms: Terms,
        proof: Proof,
        limits: dict[str, object],
        undone: LeftUndone,
    ) -> None:
        self.run = run
        self.terms = terms
        self.proof = proof
        self.limits = limits
        self.updated_at = None if terms.is_undo else timestamp(run.result.started_at)
        self.journal = Journal.begin(run)
        self.writers = run.writers()
        self.container = cache(self.writers.container)
        self.ledger = Ledger(run, "landed", terms, undone)
        self.outcome = outcome
        outcome.landed = self.ledger.totals
        self.failures = run.table("failed_writes", "Writes that failed", (*ROW_COLUMNS, "Cause"))
        self.last_error = ""
        self.parents_at_stake: set[str] = set()  # those with a child that our writes may have left too visible
        self._failed: set[tuple[str, str]] = set()

    def fresh(self, container: str) -> Writer:
        """The container, with every write that anyone has made so far in view."""
        writer = self.container(container)
        writer.catch_up()
        return writer

    def copies(self, container: str, ids: list[str], fields: str = "*") -> dict[str, list[Row]]:
        return copies_of(self.fresh(container) if ids else self.container(container), ids, fields)

    def chunks_of(self, document_id: str) -> list[Row]:
        return list(self.fresh("chunks").query("SELECT * FROM c", partition=document_id))

    def read_parents(self) -> Parents:
        return Parents(read_projects(self.fresh("projects"), "c.id, c.read"), self.proof.is_notification, self.limits)

    def rewrite(self, change: Change, chunks: Sequence[Row] = (), *, counts: bool = False) -> bool:
        """One journalled step of a longer change. Returns whether it landed, and raises unless that is known."""
        assert change.existing is not None
        self.journal.record([change], chunks)
        outcome = self.container(change.container).write_one(
            change.partition, Replace(change.row, change.existing["_etag"])
        )
        self.require_answers([outcome])
        if outcome.landed and counts and change.fields:
            self.land(change)
        if outcome.landed:
            self.journal.mark_landed(change.container, change.row)
        return outcome.landed

    def require_answers(self, outcomes: Sequence[Outcome]) -> None:
        """Raise unless each write landed or met another writer."""
        for outcome in outcomes:
            if not outcome.landed and not outcome.conflicted:
                self.run.stop.check()
                raise Failed(outcome.error)

    def land(self, change: Change) -> None:
        """Count a change, before the journal hears that it landed."""
        self.ledger.record(change)
        parent_id = change.row.get("projectId" if change.container == "documents" else "id")
        if isinstance(parent_id, str) and _puts_children_at_stake(change):
            self.parents_at_stake.add(parent_id)

    def overtaken(self, change: Change, copies: list[Row], reason: str) -> None:
        """The change is no longer right to make. That isn't a failure."""
        # Named as it is stored now, since what overtook us may be a seal.
        row = min(copies, key=lambda copy: acl.level(copy.get("read")), default=change.before or change.row)
        self.ledger.note(Note(change.container, row, reason, "overtaken"))

    def fail(self, change: Change, cause: str) -> None:
        self.last_error = cause
        if not self.has_failed_on(change):
            self.failures.add(*row_cells(change.container, change.row, change.before), cause)
        self._failed.add((change.container, change.id))
        if change.container == "projects" and change.narrows:  # its children are capped all the same
            self.limits[change.id] = change.row.get("read")
            self.parents_at_stake.add(change.id)

    def has_failed_on(self, change: Change) -> bool:
        return (change.container, change.id) in self._failed


def may_have_landed(outcome: Outcome) -> bool:
    """Whether a write that failed did so without a word on its fate."""
    return may_have_been_carried_out(outcome.status)


def _puts_children_at_stake(change: Change) -> bool:
    if change.container == "projects":
        return change.narrows or change.action in ("created", "deleted")
    return change.container == "documents" and (change.widens or change.action in ("created", "moved"))
