"""The gates that follow the writes: none failed, and each is there when it is read back."""

from __future__ import annotations

from ops.clients.bounded import batched
from ops.demi.rows import copies_of
from ops.engine.apply.context import ApplyContext
from ops.engine.journal import Entry
from ops.model.changes import is_same_row
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.rows import Row, partition_of
from ops.runs.gates import GateCheck, Offenders
from ops.runs.store import partition_text


def confirm(context: ApplyContext) -> None:
    run, journal = context.run, context.journal
    remedy = f"{context.last_error} The other writes stand. Running again is safe, and retries these."
    run.gate("writes_landed", "Writes that failed", len(context.failed), remedy=remedy, table="failed_writes")
    missing = Offenders("unconfirmed", "Writes that Cosmos accepted but doesn't hold", ROW_COLUMNS)
    for container in journal.containers():
        with run.progress(f"Confirming {container}", journal.count(container)) as progress:
            for batch in batched(journal.histories(container), 100):
                copies = copies_of(context.services.container(container), [id for id, _ in batch])
                for id, entries in batch:
                    if entry := _lost_write(container, entries, copies[id]):
                        missing.add(*row_cells(container, entry.after or entry.before or {}))
                progress.advance(len(batch))
    measure = "Accepted writes that weren't there when read back"
    run.record(
        GateCheck("writes_confirmed", measure, missing, remedy="Run again, and find out what else writes to them.")
    )


def _lost_write(container: str, entries: list[Entry], copies: list[Row]) -> Entry | None:
    """Return a landed write whose row still has its old etag, or is absent. Any newer etag may be the app's write."""
    stored = {partition_text(partition_of(container, copy)): copy for copy in copies}
    for entry in {entry.partition: entry for entry in entries if entry.landed}.values():
        now = stored.get(entry.partition)
        if entry.before is None:
            is_lost = not copies and len(entries) == 1
        else:
            is_lost = now is not None and now["_etag"] == entry.before["_etag"] and not is_same_row(now, entry.after)
        if is_lost:
            return entry
    return None
