"""The few words at the top of a report."""

from __future__ import annotations

from dataclasses import dataclass

from ops.runs.folder import RunFolder
from ops.runs.result import Result

_LOOKS = {
    "passed": ("✓", "Passed", "good"),
    "failed": ("✗", "Failed", "bad"),
    "refused": ("✗", "Refused", "bad"),
    "interrupted": ("■", "Interrupted", "unfinished"),
    "running": ("…", "Still running", "unfinished"),
    "died": ("✗", "Died", "bad"),
}


@dataclass(frozen=True)
class Verdict:
    symbol: str
    word: str
    tone: str
    reasons: list[str]
    writes: str
    gates: str


def judge(result: Result, folder: RunFolder) -> Verdict:
    """A result that says "running" is believed only while its process lives."""
    state: str = result.status
    # It is dead only if it saved nothing more between the reading of this result and the end of its process.
    if state == "running" and not folder.is_alive() and folder.load().saved_at == result.saved_at:
        state = "died"
    failures = [gate.failure for gate in result.failed_gates]
    reasons = failures if result.message == " ".join(failures) else [result.message, *failures]
    if state == "died":
        where = f"in its step “{result.step}”" if result.step else "before its first step"
        reasons.insert(0, f"The process ended {where} without recording an outcome. Running it again is safe.")
    return Verdict(*_LOOKS[state], [reason for reason in reasons if reason], _writes(result, state), _gates(result))


def _gates(result: Result) -> str:
    if result.status != "passed" or not result.gates:
        return ""
    return "Its gate passed." if len(result.gates) == 1 else f"All {len(result.gates)} gates passed."


def _writes(result: Result, state: str) -> str:
    """A report is a file, so of a run that is going it says only what will stay true."""
    if state == "running":
        if result.parameters and not result.live:
            return "It won't write."
        so_far = "It had begun to write" if result.began_writing else "It may have begun to write since"
        return f"This is what it had saved by {result.saved_at or result.started_at:%H:%M:%S} UTC. {so_far}."
    if not result.began_writing:
        return "Nothing was written."
    if state == "died" or result.cut_off:
        return (
            "It had begun to write. The counts are the last that it saved, so more may have landed, "
            "and what it planned may not have."
        )
    return "" if state == "passed" else "It had begun to write. The counts are what landed."
