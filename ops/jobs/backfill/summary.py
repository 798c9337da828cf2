"""A backfill in words: the headline, the summary line, and the warning of a resumed walk."""

from __future__ import annotations

import orjson

from ops.jobs.backfill.outcome import BackfillCounters
from ops.jobs.backfill.parameters import BackfillParameters
from ops.jobs.backfill.state import Checkpoints
from ops.model.naming import plural

_DID = ("Patched", "changed", "cleared", "deleted")
_WOULD = ("A live run would patch", "change", "clear", "delete")


def summary_line(scope: str, counters: BackfillCounters) -> str:
    shown = counters.model_dump(by_alias=True, exclude_unset=True)
    if counters.orphans_skipped_reason is None:
        del shown["orphansSkippedReason"]
    pairs = (f"{name}={'unknown' if value is None else orjson.dumps(value).decode()}" for name, value in shown.items())
    return f"[backfill] {scope}: {' '.join(pairs)}"


def resume_warning(checkpoints: Checkpoints) -> str:
    return (
        f"This run resumes the walk that began at {checkpoints.state.expected_at}. It skips the "
        f"{plural(checkpoints.checkpointed, 'document')} in {plural(len(checkpoints.resumed), 'partition')} that were "
        "finished then, and doesn't look for their orphans."
    )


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
