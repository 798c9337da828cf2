"""Judge a run for the top of its report: its state, the reasons, and the key facts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ops.engine import Totals
from ops.model import earlier_formats
from ops.reports.history import Link, Relation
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
_APPLIED = {
    Relation.APPLIED: State("●", "Applied", "good"),
    Relation.PARTLY_APPLIED: State("◆", "Partly applied", "review"),
}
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
NO_DIGEST = "none, as this run stores no plan. Approve it by its start time: the live run compares afresh"


@dataclass(frozen=True)
class Verdict:
    state: State
    word: str  # how the run ended
    reasons: list[str]
    writes: str
    gates: str
    facts: dict[str, str]
    is_next_step_done: bool = False


def ending_of(result: Result, folder: RunFolder) -> str:
    """Return the run's status, or "died" if it says "running" and its process has gone."""
    # It is dead only if it saved nothing more between the reading of this result and the end of its process.
    if result.status == "running" and (
        result.cut_off or (not folder.is_alive() and folder.load().saved_at == result.saved_at)
    ):
        return "died"
    return result.status


def judge(result: Result, folder: RunFolder, links: Sequence[Link] = ()) -> Verdict:
    """Return what the first screen says of the run. `links` show whether a later run has applied its plan."""
    ending = ending_of(result, folder)
    applies = [link for link in links if link.relation in _APPLIED]
    whole_applies = [link.result for link in applies if link.relation is Relation.APPLIED]
    exposed = _count_exposed(whole_applies[-1] if whole_applies else result)  # the live run looked again
    reasons = [f"Findings of something that is visible where it shouldn't be: {exposed:,}."] if exposed else []
    is_applied = bool(whole_applies)
    facts, writes = _key_facts(result, is_applied), _writes(result, ending)
    if ending != "passed":
        state = _NOT_PASSED[ending]
        is_done = any(link.relation is Relation.CONTINUED and link.result.status == "passed" for link in links)
        return Verdict(state, state.name, [*_why_not_passed(result, ending), *reasons], writes, "", facts, is_done)
    attention = result.attention or earlier_formats.attention_in_details(result.details)
    reasons += [each for each in attention if each not in result.headline and each not in result.warnings]
    is_done = is_applied and "--plan" in (result.next_command or "").split()
    if exposed:
        state = State("✗", f"{exposed:,} exposed", "bad")
        return Verdict(state, state.name, reasons, writes, "", facts, is_done)
    if applies:
        state = _APPLIED[Relation.APPLIED if is_applied else Relation.PARTLY_APPLIED]
        return Verdict(state, "Passed", reasons, "This is the dry run, as it was reviewed.", "", facts, is_done)
    return Verdict(_state(result, attention), "Passed", reasons, writes, _gates(result), facts)


def _count_exposed(result: Result) -> int:
    if "open_findings" in result.model_fields_set or result.open_findings or result.live:
        return result.open_findings.get("exposed", 0)
    return result.alert_counts.get("exposed") or 0  # version 0.2 counted them only here


def _why_not_passed(result: Result, ending: str) -> list[str]:
    failures = [gate.failure for gate in result.failed_gates]
    reasons = failures if result.message == " ".join(failures) else [result.message, *failures]
    if ending == "died":
        where = f"in its step “{result.step}”" if result.step else "before its first step"
        again = "" if result.next_command else " Running it again is safe."
        reasons.insert(0, f"The process ended {where} without recording an outcome." + again)
    return [reason for reason in reasons if reason]


def _state(result: Result, attention: list[str]) -> State:
    if attention or result.warnings or (any(result.open_findings.values()) and not _would_write(result)):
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
    if "drift" in result.model_fields_set:
        return bool(rows) or _would_write(result) or None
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
    """Say what the run wrote. Of a run that is still going, say only what will stay true in a saved report."""
    if ending == "running":
        if result.parameters and not result.live:
            return "It won't write."
        so_far = "It had begun to write" if result.began_writing else "It may have begun to write since"
        return f"This is what it had saved by {result.saved_at or result.started_at:%H:%M:%S} UTC. {so_far}."
    if not result.began_writing:
        return nothing_written(result)
    if result.cut_off and is_counted_from_the_journal(result):
        return "It had begun to write. The counts come from its journal."
    if ending == "died" or result.cut_off:
        return (
            "It had begun to write. The counts are the last that it saved, so more may have landed, "
            "and what it planned may not have."
        )
    return "" if ending == "passed" else "It had begun to write. The counts are what landed."


def nothing_written(result: Result) -> str:
    """Say that the run didn't write. A job that never can may still have written files of its own, as a backup does."""
    is_read_only = result.parameters and "live" not in result.parameters
    return "Nothing was written to DEMI." if is_read_only else "Nothing was written."


def is_counted_from_the_journal(result: Result) -> bool:
    """Say whether the counts of what landed are final. Version 0.2, which had no rerun_command, saved them midway."""
    return result.rerun_command is not None and "landed" in result.details


def _key_facts(result: Result, is_applied: bool) -> dict[str, str]:
    """Return the run's scope and cost and, for a plan that can be applied, what that would cost and its digest."""
    facts = _scope(result)
    if result.status != "running":
        seconds = ((result.saved_at or result.started_at) - result.started_at).total_seconds()
        charge = result.details.get("requestCharge") or result.counters.get("requestCharge")
        facts["This run took"] = duration(seconds) + (f" and {charge:,.0f} RU" if charge else "")
    if result.status == "passed" and not result.live and _found_work(result) is not False:
        forecast = result.details.get("forecast") or {}
        if forecast.get("writes") and not is_applied:
            cost = f"{duration(forecast['seconds'])} or more, and about {forecast['requestCharge']:,} RU"
            facts["A live run would take"] = cost
        if _would_write(result):
            facts["Digest"] = result.details.get("digest") or NO_DIGEST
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
