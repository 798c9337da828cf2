"""The gates that are judged after the walk."""

from __future__ import annotations

from ops.jobs.backfill.parameters import BackfillParameters
from ops.runs.run import Run

NAMED = 10


def judge(run: Run, parameters: BackfillParameters) -> None:
    counters = run.result.counters

    def gate(name: str, measure: str, counter: str, remedy: str, table: str | None = None) -> None:
        offenders = run.result.tables.get(table or "")
        if offenders and offenders.rows:
            named = ", ".join(str(row[0]) for row in offenders.sample[:NAMED])
            remedy += f" See {table}.csv: {named}{' and more' if offenders.rows > NAMED else ''}."
        run.gate(name, measure, counters[counter], remedy=remedy)
        run.result.gates[-1].table = table

    gate("coverage", "Documents that the walk never reached", "unreached", "The walk is INCOMPLETE.", "unreached")
    if parameters.pending:
        moved = "Flagged documents that moved before the walk reached them"
        gate("pending_left_raised", moved, "pendingLeftRaised", "Their flags are still up.", "pending_left_raised")
    if not parameters.live:
        return
    rejected = "Documents with a write that was rejected"
    gate("rejected_writes", rejected, "failedDocuments", "Those that were flagged stay so.", "failed_documents")
    missed = "Flags whose row the clear couldn't find"
    gate("pending_missed", missed, "pendingMissed", "The rows were moved or deleted.", "pending_missed")
    if not parameters.pending:
        reason = f"{counters['orphansSkippedReason']} Their orphans are unknown, not absent."
        gate("orphans_skipped", "Partitions that couldn't be scanned for orphans", "orphansSkipped", reason)
        gate("orphans_failed", "Orphans whose delete didn't go through", "orphansFailed", "orphans.csv says why.")
