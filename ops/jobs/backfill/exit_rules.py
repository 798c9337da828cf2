"""How a backfill ends: the gates that are checked after the walk, the headline, and the command to run next."""

from __future__ import annotations

import orjson

from ops.demi.order_checks import OrderCheck
from ops.demi.orphans import HOW_TO_GET_TEXT_BACK
from ops.jobs.backfill.listing import label
from ops.jobs.backfill.outcome import BackfillCounters, ScopeCounts
from ops.jobs.backfill.parameters import BackfillParameters
from ops.jobs.backfill.walk import Walk
from ops.model.naming import SEALED, plural
from ops.runs.result import Result
from ops.runs.run import Run

NAMED = 10
FLAG_GATES = {"pending_missed", "pending_left_raised"}
RUNBOOK_COUNTERS = {
    *("null_project", "skipped_newer", "pending_cleared", "pending_conflicts", "pending_missed", "pending_left_raised"),
    *("orphans_found", "orphans_kept", "orphans_purged", "orphans_failed", "orphans_skipped", "orphans_skipped_reason"),
}
_DID = ("Patched", "changed", "cleared", "deleted")
_WOULD = ("A live run would patch", "change", "clear", "delete")


def count_unreached(run: Run, scope: ScopeCounts, walk: Walk) -> int:
    """List the unfinished partitions, and count the documents that the walk missed, by id or by Cosmos's count."""
    table = run.table("unreached", "Partitions that weren't walked to the end", ["Partition", "Documents"])
    for partition, ids in walk.unreached.items():
        if ids:
            table.add(SEALED if ids <= walk.listed.sealed else label(partition), len(ids))
    covered = walk.counts.documents + walk.counts.departed + scope.checkpointed
    return max(min(scope.expected, scope.expected_now) - covered, sum(map(len, walk.unreached.values())))


def judge(run: Run, walk: Walk, unreached: int) -> None:
    def gate(name: str, measure: str, count: int, remedy: str, table: str) -> None:
        offenders = run.result.tables.get(table)
        if offenders and offenders.rows:
            named = ", ".join(str(row[0]) for row in offenders.sample[:NAMED])
            remedy += f" See {table}.csv: {named}{' and more' if offenders.rows > NAMED else ''}."
        run.gate(name, measure, count, remedy=remedy, table=table)

    gate("coverage", "Documents that the walk never reached", unreached, "The walk is INCOMPLETE.", "unreached")
    if walk.parameters.pending:
        moved = "Flagged documents that moved before the walk reached them"
        gate("pending_left_raised", moved, len(walk.left_raised), "They are still flagged.", "pending_left_raised")
    if not walk.parameters.live:
        return
    stamped = walk.stamped
    rejected = "Documents with a write that was rejected"
    gate("rejected_writes", rejected, stamped.failed_documents, "Their flags stay set.", "failed_documents")
    missed = "Flagged documents that weren't found when their flag was to be cleared"
    gate("pending_missed", missed, stamped.pending_missed, "They were moved or deleted.", "pending_missed")
    if scanner := walk.scanner:
        reason = f"{scanner.skipped_reason} Those partitions may still have orphans."
        unscanned = "Partitions that couldn't be scanned for orphans"
        run.gate("orphans_skipped", unscanned, len(scanner.skipped), remedy=reason)
        undeleted = "Orphans that couldn't be deleted from the index"
        run.gate("orphans_failed", undeleted, walk.orphan_counts.failed, remedy="orphans.csv says why.")


def needs_no_other_walk(result: Result) -> bool:
    """Say whether a --pending run can finish whatever failed."""
    return {gate.name for gate in result.failed_gates} <= FLAG_GATES


def suggest_after_failure(run: Run, parameters: BackfillParameters, unmet: list[OrderCheck]) -> None:
    if run.result.failed_gates and needs_no_other_walk(run.result):
        _suggest_pending(run, "Finish the documents that moved.")
    elif unmet and parameters.live and run.result.status == "failed":
        _suggest_earlier_step(run, unmet)
    else:
        run.suggest("Fix the cause, and run the backfill again. Its writes are kept.", "backfill", *parameters.flags())


def suggest_after_pass(run: Run, walk: Walk, unmet: list[OrderCheck], *, resumed: bool, still_flagged: bool) -> None:
    parameters = walk.parameters
    stamped = walk.stamped
    if unmet and (parameters.live or not parameters.skip_order_checks):
        _suggest_earlier_step(run, unmet)
    elif not parameters.live and (walk.writes_planned or walk.orphan_counts.to_delete):
        run.suggest("If this is what you expect, run it live.", "backfill", "--live", *parameters.flags())
    elif stamped.pending_kept:
        _suggest_pending(run, "Once the times in pending_kept.csv have passed, finish those documents.")
    elif still_flagged:
        _suggest_pending(run, "The app flagged documents after the earlier run had walked their partitions.")
    elif walk.orphan_counts.kept:
        note = f"The documents in lacking_text.csv need their text back. {HOW_TO_GET_TEXT_BACK}"
        run.suggest(note, "recover", *parameters.flags(only=("project", "ids")))
    elif resumed:
        run.suggest(
            "The partitions that this run walked need nothing more. Once a live run has finished the walk, "
            "the next run walks every partition."
        )
    elif stamped.patched or stamped.reads_changed:
        run.suggest("Nothing more to run. The indexer's five-minute schedule carries the patches into search.")
    else:
        run.suggest("Nothing is left to do.")


def _suggest_pending(run: Run, note: str) -> None:
    run.suggest(note, "backfill", "--live", "--pending")


def _suggest_earlier_step(run: Run, unmet: list[OrderCheck]) -> None:
    if run.result.live:
        run.result.next_note = "The step that was overridden still has to be done."
    else:
        run.result.next_note = "A live run would be refused. Run this command first."
    run.result.next_command = unmet[0].command


def summary_line(scope: str, counters: BackfillCounters, only: set[str] | None = None) -> str:
    """Return the counters, or `only` some of them, as name=value pairs."""
    shown = counters.model_dump(by_alias=True, exclude_unset=True, include=only)
    if counters.orphans_skipped_reason is None:
        del shown["orphansSkippedReason"]
    pairs = (f"{name}={'unknown' if value is None else orjson.dumps(value).decode()}" for name, value in shown.items())
    return f"[backfill] {scope}: {' '.join(pairs)}"


def headline(parameters: BackfillParameters, counters: BackfillCounters) -> str:
    where = {
        "corpus": "",
        "project": f" of project {parameters.project}",
        "ids": " chosen by id",
        "pending": " flagged as pending",
    }
    walked = f"Walked {plural(counters.documents, 'document')}{where[parameters.scope]}"
    if counters.unreached is None:
        walked += " before the run ended"
    if counters.resumed:
        walked += f", after {counters.checkpointed:,} in an earlier run"
    to_delete = (counters.orphans_found or 0) - counters.orphans_kept
    if parameters.live:
        patch, change, clear, delete = _DID
        counts = (counters.patched, counters.reads_changed, counters.pending_cleared, counters.orphans_purged)
    else:
        patch, change, clear, delete = _WOULD
        counts = (counters.planned, counters.reads_planned, counters.pending_found, to_delete)
    chunks, reads, flags, orphans = counts
    clauses = [f"{patch} {chunks:,} of their {plural(counters.chunks, 'chunk')}"]
    if reads:
        clauses.append(f"{change} who may read {plural(reads, 'chunk')}")
    clauses.append(f"{clear} {plural(flags, 'pending flag')}")
    remark = ""
    if counters.orphans_found is None:
        remark = "" if parameters.pending else " Orphaned index rows are unknown."
    elif counters.orphans_capped:
        remark = f" It found {plural(counters.orphans_found, 'orphaned index row')}, and may delete none."
    else:
        clauses.append(f"{delete} {plural(orphans, 'orphaned index row')}")
    if counters.orphans_kept:
        remark += f" It keeps {plural(counters.orphans_kept, 'orphaned index row')}, as the last copy of their text."
    return f"{walked}. {', '.join(clauses[:-1])} and {clauses[-1]}.{remark}"
