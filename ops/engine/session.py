"""What the parts of one apply share: the writers, the journal, and the account of what landed and what didn't."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from ops.clients.bounded import batched
from ops.clients.cosmos import Container
from ops.engine.describe import identify
from ops.engine.journal import Entry, Journal
from ops.engine.ledger import ROW_COLUMNS, Ledger
from ops.model import acl
from ops.model.changes import Change, is_same_row
from ops.model.rows import Row, partition_of
from ops.runs.run import Run
from ops.runs.store import partition_text


class Session:
    def __init__(self, run: Run, containers: Iterable[str]) -> None:
        self.run = run
        self.journal = Journal.begin(run)
        self.writers = run.writers()
        self.container = cache(self.writers.container)
        self.ledger = Ledger(run, "landed", containers)
        self.failures = run.table("failed_writes", "Writes that failed", (*ROW_COLUMNS, "Cause"))
        self.last_error = ""

    def copies(self, container: str, ids: list[str], fields: str = "*") -> dict[str, list[Row]]:
        return copies_of(self.container(container), ids, fields)

    def land(self, change: Change) -> None:
        self.journal.mark_landed(change)
        self.ledger.record(change)

    def overtaken(self, change: Change, reason: str) -> None:
        """The change is no longer right to make. That isn't a failure."""
        # Named as it is stored now, since what overtook us may be a seal.
        now = self.copies(change.container, [change.id])[change.id]
        row = min(now, key=lambda copy: acl.level(copy.get("read")), default=change.before or change.row)
        self.ledger.leave_alone(change.container, row, reason)

    def fail(self, change: Change, cause: str) -> None:
        self.last_error = cause
        self.failures.add(*identify(change.container, change.row, change.before), cause)

    def judge(self) -> None:
        """The gates that follow the writes."""
        self.journal.commit()
        remedy = f"{self.last_error} The other writes stand. Running again is safe, and retries these."
        self.run.gate("writes_landed", "Writes that failed", self.failures, remedy=remedy)
        missing = self.run.table("unconfirmed", "Writes that Cosmos accepted but doesn't hold", ROW_COLUMNS)
        for container in self.ledger.actions:
            with self.run.progress(f"Confirming {container}", self.journal.count(container)) as progress:
                for batch in batched(self.journal.histories(container), 100):
                    copies = self.copies(container, [id for id, _ in batch])
                    for id, entries in batch:
                        if entry := _unconfirmed(container, entries, copies[id]):
                            missing.add(*identify(container, entry.after or entry.before or {}))
                    progress.advance(len(batch))
        measure = "Accepted writes that weren't there when read back"
        self.run.gate("writes_confirmed", measure, missing, remedy="Run again, and find out what else writes to them.")


def copies_of(container: Container, ids: list[str], fields: str = "*") -> dict[str, list[Row]]:
    copies: dict[str, list[Row]] = defaultdict(list)
    for row in container.with_ids(ids, fields) if ids else ():
        copies[row["id"]].append(row)
    return copies


def _unconfirmed(container: str, entries: list[Entry], copies: list[Row]) -> Entry | None:
    """A row that is neither as we left it nor as we found it was written since, which is the app's right."""
    stored = {partition_text(partition_of(container, copy)): copy for copy in copies}
    for entry in {entry.partition: entry for entry in entries if entry.landed}.values():
        now = stored.get(entry.partition)
        was_moved_on = now is None and bool(copies)
        if not is_same_row(now, entry.after) and not was_moved_on and (now is None or is_same_row(now, entry.before)):
            return entry
    return None
