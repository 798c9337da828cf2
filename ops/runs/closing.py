"""A run's closing lines. `az vm run-command` returns only the last 4 KB, so they must tell an operator everything."""

from __future__ import annotations

import os
import shlex
from itertools import accumulate
from pathlib import Path

from ops.runs.files import replace_file
from ops.runs.result import Result

# Together about 3.2 KB, which leaves room for the report's path and the last line.
NOTES_BYTES = 1200
NOTE_BYTES = 250
SENTENCE_BYTES = 350
MESSAGE_BYTES = 700
COMMAND_BYTES = 500
TIMESTAMP_BYTES = 22  # before each line

COMMAND_FILE = "next.sh"


def ensure_a_next_step(result: Result) -> None:
    """Add a next step to a run that didn't pass, unless its job gave one."""
    if result.status == "passed" or result.next_note or result.next_command:
        return
    if result.status == "interrupted" or result.cut_off:
        result.next_note = "Running it again is safe, and does what is left."
    else:
        result.next_note = "Deal with the cause, then run it again."


def closing_lines(result: Result, folder: Path) -> list[str]:
    """Return the warnings, the headline, the verdict and the next command, each clipped to fit."""
    lines = [
        *_notes(result),
        clipped(result.headline, SENTENCE_BYTES),
        clipped(_verdict(result), MESSAGE_BYTES),
        clipped(result.next_note, SENTENCE_BYTES),
    ]
    if _has_a_long_command(result):  # half a list of ids would be a different command
        lines.append(f"Next: {shlex.join(['sh', str(folder / COMMAND_FILE)])}")
    elif result.next_command:
        lines.append(f"Next: {result.next_command}")
    return [line for line in lines if line]


def _verdict(result: Result) -> str:
    """Say how the run ended. A run that passed says what it found wrong, so that nobody reads PASSED as all clear."""
    found = ", ".join(f"{count:,} {severity}" for severity, count in result.open_findings.items() if count)
    if result.status != "passed":
        return f"{result.status.upper()}. {f'Not mended: {found}. ' if found else ''}{result.message}".strip()
    if found:
        return f"{'EXPOSED' if result.open_findings.get('exposed') else 'NEEDS ATTENTION'}. Not mended: {found}."
    return "PASSED, but needs attention: see above." if result.attention else "PASSED."


def save_a_long_command(result: Result, folder: Path) -> None:
    """Write a next command that is too long to print to next.sh, which `closing_lines` then names."""
    if _has_a_long_command(result):
        replace_file(folder / COMMAND_FILE, os.fsencode(f"exec {result.next_command}\n"))


def _has_a_long_command(result: Result) -> bool:
    return _size(result.next_command or "") > COMMAND_BYTES


def _notes(result: Result) -> list[str]:
    notes = [f"Attention: {each}" for each in result.attention] + [f"Warning: {each}" for each in result.warnings]
    lines = [clipped(note, NOTE_BYTES) for note in notes]
    fitting = sum(total <= NOTES_BYTES for total in accumulate(TIMESTAMP_BYTES + _size(line) for line in lines))
    return lines if fitting == len(lines) else [*lines[:fitting], f"The report has {len(lines) - fitting} more notes."]


def alert_line(result: Result, folder: Path | None) -> str:
    """Return the name=value line for alerts. Every job has the same names in the same order, then its own."""
    pairs = {
        "job": result.job.replace("_", "-"),
        "env": result.environment,
        "mode": ("live" if result.live else result.own_mode or "dry") if result.parameters else None,
        "status": result.status,
        "drift": result.drift,
        **result.alert_counts,
        "run": folder,
    }
    return " ".join(
        f"{name}={'unknown' if value is None else shlex.quote(str(value))}" for name, value in pairs.items()
    )


def clipped(text: str, most_bytes: int) -> str:
    content = text.encode(errors="backslashreplace")
    return text if len(content) <= most_bytes else content[:most_bytes].decode(errors="ignore") + "…"


def _size(text: str) -> int:
    return len(text.encode(errors="backslashreplace"))
