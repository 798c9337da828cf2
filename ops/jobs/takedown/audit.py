"""The audit events of a takedown, made from its journal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from ops.clients.audit import Takedown
from ops.engine import Journal
from ops.errors import OpsError
from ops.jobs.takedown.outcome import TakedownOutcome
from ops.jobs.takedown.records import Record
from ops.model import acl
from ops.model.naming import kind_of
from ops.model.rows import Row
from ops.runs.run import Run


def audit_events(run: Run, journal: Journal, records: Sequence[Record]) -> Iterator[Takedown]:
    """Yield an event for each id whose hold has landed, from the level of its most visible copy."""
    for record in records:
        for id in sorted(record.row_ids):
            entries = (each for each in journal.history(record.container, id) if each.landed)
            if writes := [(each.before, each.after) for each in entries if each.before and each.after]:
                before, after = max(writes, key=lambda write: acl.level(write[0].get("read")))
                project_id = after.get("projectId") if record.container == "documents" else id
                level = _last_audited_level(run, record.container, before)
                yield Takedown(kind_of(record.container), id, project_id, level, acl.level(after["read"]))


def _last_audited_level(run: Run, container: str, row: Row) -> int:
    """Return the row's level, or the one that it had before any takedowns that were cut off before their event."""
    for earlier in run.earlier(TakedownOutcome, "takedown") if row.get("levelHeldAt") else ():
        outcome = earlier.outcome
        if outcome.held_at == row.get("levelHeldAt") and not (outcome.counters and outcome.counters.audit_events):
            with suppress(OpsError), closing(Journal.open(earlier.folder.path)) as journal:
                row = next((each.before for each in journal.history(container, row["id"]) if each.before), row)
    return acl.level(row.get("read"))
