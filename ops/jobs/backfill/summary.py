"""A backfill in words: the headline, the summary line and the next command."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import orjson

from ops.jobs.backfill.order import Check
from ops.jobs.backfill.parameters import BackfillParameters
from ops.jobs.backfill.state import Checkpoints
from ops.runs.run import Run

FLAG_GATES = {"pending_missed", "pending_left_raised"}


def summary_line(scope: str, counters: Mapping[str, Any]) -> str:
    shown = {name: value for name, value in counters.items() if value is not None or name != "orphansSkippedReason"}
    pairs = (f"{name}={'unknown' if value is None else orjson.dumps(value).decode()}" for name, value in shown.items())
    return f"[backfill] {scope}: {' '.join(pairs)}"


def not_looked_at(checkpoints: Checkpoints) -> str:
    return (
        f"This run resumes the walk that began at {checkpoints.state.expected_at}. It doesn't look at the "
        f"{_many(checkpoints.checkpointed, 'document')} in {_many(len(checkpoints.resumed), 'partition')} which that "
        "one finished, or for their orphans."
    )


def headline(parameters: BackfillParameters, counters: Mapping[str, Any], is_whole: bool) -> str:
    where = {"corpus": "", "project": f" of project {parameters.project}", "pending": " flagged as pending"}
    walked = f"Walked {_many(counters['documents'], 'document')}{where[parameters.scope]}"
    walked += "" if is_whole else " before it ended"
    if counters["resumed"]:
        walked += f", after {counters['checkpointed']:,} in an earlier run"
    names = ("patched", "readsChanged", "pendingCleared", "orphansPurged")
    verbs = ("Patched", "changed", "cleared", "deleted")
    if not parameters.live:
        names = ("planned", "readsPlanned", "pendingFound", "orphansFound")
        verbs = ("A live run would patch", "change", "clear", "delete")
    chunks, reads, flags, orphans = (counters[name] for name in names)
    deeds = [f"{verbs[0]} {chunks:,} of their {_many(counters['chunks'], 'chunk')}"]
    if reads:
        deeds.append(f"{verbs[1]} who may read {_many(reads, 'chunk')}")
    deeds.append(f"{verbs[2]} {_many(flags, 'pending flag')}")
    remark = ""
    if counters["orphansCapped"]:
        remark = f" It found {_many(counters['orphansFound'], 'orphaned index row')}, and may delete none."
    elif counters["orphansFound"] is not None:
        deeds.append(f"{verbs[3]} {_many(orphans, 'orphaned index row')}")
    elif not parameters.pending:
        remark = " Orphaned index rows are unknown."
    return f"{walked}. {', '.join(deeds[:-1])} and {deeds[-1]}.{remark}"


def suggest_next(run: Run, parameters: BackfillParameters, owed: list[Check]) -> None:
    result, counters = run.result, run.result.counters
    again = parameters.flags()
    failed = {gate.name for gate in result.failed_gates}
    if result.status == "refused":
        return
    if failed and failed <= FLAG_GATES:
        run.suggest("Finish the documents that moved.", "backfill", "--live", "--pending")
    elif owed and parameters.live and result.status in ("passed", "failed"):
        result.next_note, result.next_command = "The step that was overridden is still owed.", owed[0].command
    elif result.status != "passed":
        run.suggest("Once the cause is dealt with, run it again. What was done is kept.", "backfill", *again)
    elif owed and not parameters.skip_order_checks:
        result.next_note, result.next_command = "A live run would be refused. This comes first.", owed[0].command
    elif not parameters.live and any(counters[name] for name in ("planned", "pendingFound", "orphansFound")):
        run.suggest("If this is what you expect, run it live.", "backfill", "--live", *again)
    else:
        _suggest_what_is_left(run)


def _suggest_what_is_left(run: Run) -> None:
    counters = run.result.counters
    if counters["pendingKept"]:
        note = "Once the times in pending_kept.csv have passed, finish those documents."
        run.suggest(note, "backfill", "--live", "--pending")
    elif run.result.details.get("stillFlagged"):
        run.suggest("Documents were flagged since the earlier run passed them.", "backfill", "--live", "--pending")
    elif counters["resumed"]:
        run.suggest(
            "The partitions that this run walked need nothing more. Once a live run has finished the walk, "
            "the next looks at them all."
        )
    elif counters["patched"] or counters["readsChanged"]:
        run.suggest("Nothing more to run. The indexer's five-minute schedule carries the patches into search.")
    else:
        run.suggest("Nothing is left to do.")


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
