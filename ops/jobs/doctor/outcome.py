"""What the doctor found, as a typed model and as text for the terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from ops.runs.grants import Grant
from ops.runs.outcome import JobOutcome
from ops.runs.result import Part

State = Literal[  # in the headline's order
    "failed",
    "unknown",  # the check got no answer, or an inconclusive one
    "skipped",  # a check that must pass first didn't
    "ok",
    "note",  # worth knowing, and no fault
    "not set",  # optional, and not configured
    "not shown",  # no read that this identity may make can show it
]
PROBLEMS: tuple[State, ...] = ("failed", "unknown")
PROBLEM_BYTES = 3000  # the rest of the last 4 KB of output is for the lines that end every run
_WIDTHS = (600, 300, 150, 75)  # the lengths to try for each finding's text. A remedy is never shortened
_ORDER: tuple[State, ...] = ("skipped", "ok", "not shown", "not set", "note")


class Finding(Part):
    check: str
    state: State
    found: str
    remedy: str = ""
    missing_role: str | None = None


class QueryCost(Part):
    """The cost of a query's first page."""

    form: str
    request_charge: float
    loaded: int | None
    matched: int
    is_whole: bool


class DoctorCounters(Part):
    ok: int = Field(description="Checks that passed")
    notes: int = Field(description="Things worth knowing, such as a rollout that is owed")
    not_set: int = Field(description="Optional settings that are absent")
    not_shown: int = Field(description="Checks that no read by this identity can settle")
    failed: int = Field(description="Checks that found a fault, or couldn't reach their service")
    unknown: int = Field(description="Checks that got no conclusive answer in time")
    skipped: int = Field(description="Checks that need another that didn't pass")
    request_charge: float = Field(description="Request units (RU) spent")


class DoctorOutcome(JobOutcome):
    counters: DoctorCounters | None = None
    findings: list[Finding] | None = None
    queries: list[QueryCost] | None = None
    variables: dict[str, str] | None = None


def as_text(findings: Sequence[Finding], grants: Sequence[Grant]) -> str:
    """Format the findings. `az vm run-command` returns only the last 4 KB, so the problems come last, and fit in it."""
    lines = [
        f"{state:<9} {each.check}: {each.found} {each.remedy}".rstrip()
        for state in _ORDER
        for each in findings
        if each.state == state
    ]
    return "\n".join([*lines, *map(str, grants), *_problems(findings)])


def _problems(findings: Sequence[Finding]) -> list[str]:
    by_remedy: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.state in PROBLEMS:
            by_remedy.setdefault(finding.remedy, []).append(finding)
    for width in _WIDTHS:
        entries = [_entry(group, width) for group in by_remedy.values()]
        if _size(entries) <= PROBLEM_BYTES:
            return entries
    # The first problems are the likeliest causes of the others, so they are printed last, within the 4 KB.
    seen = max(count for count in range(len(entries)) if _size(entries[:count]) <= PROBLEM_BYTES)
    unseen = f"{len(entries) - seen} more problems are above, and in the report. Fix these first:"
    return [*entries[seen:], unseen, *entries[:seen]]


def _entry(group: Sequence[Finding], width: int) -> str:
    """Format the problems that share one remedy. Checks with the same finding share a line."""
    checks: dict[tuple[State, str], list[Finding]] = {}
    for finding in group:
        checks.setdefault((finding.state, finding.found), []).append(finding)
    lines = [
        f"{state.upper():<9} {', '.join(each.check for each in same)}: "
        + textwrap.shorten(found, width, placeholder=" …")
        for (state, found), same in checks.items()
    ]
    return "\n".join([*lines, f"{'':<9} Remedy: {group[0].remedy}"])


def _size(entries: Sequence[str]) -> int:
    return len("\n".join(entries).encode())
