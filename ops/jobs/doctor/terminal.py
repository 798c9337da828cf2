"""The findings as text. `az vm run-command` returns only the last 4 KB, so the problems come last, and fit."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from ops.jobs.doctor.outcome import PROBLEMS, Finding, State
from ops.runs.grants import Grant

PROBLEM_BYTES = 3000  # the rest is for the lines that end every run
_WIDTHS = (600, 300, 150, 75)  # the lengths to try for each finding's text. A remedy is never shortened
_ORDER: tuple[State, ...] = ("skipped", "ok", "not shown", "not set", "note")


def as_text(findings: Sequence[Finding], grants: Sequence[Grant]) -> str:
    lines = [
        f"{state:<9} {each.check}: {each.found} {each.remedy}".rstrip()
        for state in _ORDER
        for each in findings
        if each.state == state
    ]
    lines += [f"To grant {each.role}: {each.grant}" for each in grants]
    return "\n".join([*lines, *_problems(findings)])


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
