"""The few words at the top of a report."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from ops.engine import Totals
from ops.model import earlier_formats
from ops.runs.folder import RunFolder
from ops.runs.result import Result


class State(NamedTuple):
    """What a run asks of its reader. Each has a symbol and a colour of its own."""

    symbol: str
    name: str
    tone: str


NOTHING_TO_DO = State("✓", "Nothing to do", "good")
TO_REVIEW = State("◆", "Changes to review", "review")
CHANGED = State("●", "Changes made", "good")
NEEDS_ATTENTION = State("▲", "Needs attention", "attention")
FINISHED = State("✓", "Finished", "good")
_NOT_PASSED = {
    "failed": State("✗", "Failed", "bad"),
    "refused": State("✗", "Refused", "bad"),
    "interrupted": State("■", "Interrupted", "bad"),
    "running": State("…", "Still running", "unfinished"),
    "died": State("✗", "Died", "bad"),
}
_SCOPES = {
    "only": "Only",
    "project": "Only the project",
    "ids": "Only the rows",
    "limit_documents": "Documents limited to",
    "exclude": "Leaving out",
}
MAX_IDS_NAMED = 3


@dataclass(frozen=True)
class Verdict:
    state: State
    word: str  # how the run ended
    reasons: list[str]
    writes: str
    gates: str


def ending_of(result: Result, folder: RunFolder) -> str:
    """Return the run's status, or "died" if it says "running" and its process has gone."""
    # It is dead only if it saved nothing more between the reading of this result and the end of its process.
    if result.status == "running" and (
        result.cut_off or (not folder.is_alive() and folder.load().saved_at == result.saved_at)
    ):
        return "died"
    return result.status


def judge(result: Result, folder: RunFolder) -> Verdict:
    ending = ending_of(result, folder)
    if ending == "passed":
        attention = result.attention or earlier_formats.attention_in_details(result.details)
        unsaid = [each for each in attention if each not in result.headline and each not in result.warnings]
        return Verdict(_state(result, attention), "Passed", unsaid, _writes(result, ending), _gates(result))
    failures = [gate.failure for gate in result.failed_gates]
    reasons = failures if result.message == " ".join(failures) else [result.message, *failures]
    if ending == "died":
        where = f"in its step “{result.step}”" if result.step else "before its first step"
        again = "" if result.next_command else " Running it again is safe."
        reasons.insert(0, f"The process ended {where} without recording an outcome." + again)
    state = _NOT_PASSED[ending]
    return Verdict(state, state.name, [reason for reason in reasons if reason], _writes(result, ending), gates="")


def _state(result: Result, attention: list[str]) -> State:
    if attention or result.warnings:
        return NEEDS_ATTENTION
    match _found_work(result):
        case None:
            return FINISHED
        case False:
            return NOTHING_TO_DO
    if result.live:  # what it found may have been deferred, or mended by the app meanwhile
        landed = _totals(result, "landed")
        has_changed = result.began_writing and (landed is None or not landed.is_empty or result.counters.get("repairs"))
        return CHANGED if has_changed else FINISHED
    return TO_REVIEW if _would_write(result) else NEEDS_ATTENTION


def _found_work(result: Result) -> bool | None:
    """Say whether the run found anything to do, or None if nothing tells."""
    if result.drift is not None:
        is_forced = result.parameters.get("force")  # it writes what was right already
        return True if is_forced and result.job == "backfill" else result.drift > 0
    totals = _totals(result, "landed" if result.live else "planned")
    rows = sum(sum(counts.values()) for counts in totals.actions.values()) if totals else None
    return _would_write(result) or earlier_formats.work_in_wording(result.headline, rows)


def _would_write(result: Result) -> bool:
    """Say whether this dry run has changes for a live one to make. A rollout has no forecast, and counts its own."""
    forecast = result.details.get("forecast") or {}
    writes = forecast.get("writes") or result.counters.get("put") or result.counters.get("reset")
    return not result.live and bool(
        writes or (result.drift is None and earlier_formats.offers_a_live_run(result.next_command))
    )


def _totals(result: Result, book: str) -> Totals | None:
    return Totals.model_validate(result.details[book]) if result.details.get(book) else None


def _gates(result: Result) -> str:
    if not result.gates:
        return ""
    return "Its gate passed." if len(result.gates) == 1 else f"All {len(result.gates)} gates passed."


def _writes(result: Result, ending: str) -> str:
    """Say what the run wrote. Of one that is going, say only what will stay true, since a report is a file."""
    if ending == "running":
        if result.parameters and not result.live:
            return "It won't write."
        so_far = "It had begun to write" if result.began_writing else "It may have begun to write since"
        return f"This is what it had saved by {result.saved_at or result.started_at:%H:%M:%S} UTC. {so_far}."
    if not result.began_writing:
        return "Nothing was written."
    if is_counted_from_the_journal(result):
        return "It had begun to write. The counts come from its journal."
    if ending == "died" or result.cut_off:
        return (
            "It had begun to write. The counts are the last that it saved, so more may have landed, "
            "and what it planned may not have."
        )
    return "" if ending == "passed" else "It had begun to write. The counts are what landed."


def is_counted_from_the_journal(result: Result) -> bool:
    """Say whether a run that was killed has had its account made since. A backfill has no plan, and so none."""
    return result.cut_off and result.rerun_command is not None and "landed" in result.details


def key_facts(result: Result) -> dict[str, str]:
    """Return the run's scope and cost and, for a plan that can be applied, what that would cost and its digest."""
    facts = _scope(result)
    if result.status != "running":
        seconds = ((result.saved_at or result.started_at) - result.started_at).total_seconds()
        charge = result.details.get("requestCharge") or result.counters.get("requestCharge")
        facts["This run took"] = duration(seconds) + (f" and {charge:,.0f} RU" if charge else "")
    if result.status == "passed" and not result.live and _found_work(result) is not False:
        forecast = result.details.get("forecast") or {}
        if forecast.get("writes"):
            cost = f"{duration(forecast['seconds'])} or more, and about {forecast['requestCharge']:,} RU"
            facts["A live run would take"] = cost
        if _would_write(result) and (digest := result.details.get("digest")):
            facts["Digest"] = digest
    return facts


def _scope(result: Result) -> dict[str, str]:
    """Return the run's selectors. Without them, "Nothing to do" in one project would read as true of all."""
    given = result.parameters | (result.details.get("options") or {})  # these have a file's ids, and a plan's
    scope = {}
    for name, label in _SCOPES.items():
        if value := given.get(name):
            values = value if isinstance(value, list) else [str(value)]
            scope[label] = ", ".join(values) if len(values) <= MAX_IDS_NAMED else f"{len(values):,} ids"
    return scope


def duration(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
