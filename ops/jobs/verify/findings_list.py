"""findings.csv, and what is new in it since the last verify."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ops.jobs.verify.outcome import ProblemCount, VerifyOutcome
from ops.jobs.verify.problems import Finding, Problem
from ops.model.naming import ROW_COLUMNS
from ops.runs.outcome import SavedRun
from ops.runs.run import Run

TABLE = "findings"
COLUMNS = ("Severity", *ROW_COLUMNS, "Problem", "Detail", "Mend", "New", "Code")
_NARROWING_OPTIONS = ("project", "ids", "exclude", "skip_eagle", "skip_chunks")

Key = tuple[str, str]  # an id, and a problem's code


@dataclass(frozen=True)
class Previous:
    """The last verify of this target that looked at all that this one did."""

    run: SavedRun[VerifyOutcome]
    keys: set[Key]
    has_the_same_scope: bool


def find_previous(run: Run, outcome: VerifyOutcome) -> Previous | None:
    ours = outcome.options or {}
    for earlier in run.earlier(VerifyOutcome, "verify"):
        theirs, path = earlier.outcome.options or {}, earlier.folder.path / f"{TABLE}.csv"
        covers_ours = all(not theirs.get(name) or theirs[name] == ours.get(name) for name in _NARROWING_OPTIONS)
        is_whole = earlier.result.status == "passed" and not earlier.outcome.unknowns
        if covers_ours and is_whole and (path.is_file() or not earlier.result.drift):
            is_same = all(theirs.get(name) == ours.get(name) for name in _NARROWING_OPTIONS)
            lines = path.open(encoding="utf-8-sig", errors="replace", newline="") if path.is_file() else io.StringIO()
            with lines:
                return Previous(
                    earlier, {(row.get("Id", ""), row.get("Code", "")) for row in csv.DictReader(lines)}, is_same
                )
    return None


def key_of(finding: Finding) -> Key:
    return finding.id, finding.problem.code


def list_findings(
    run: Run, findings: Sequence[Finding], previous: Previous | None, mend: Callable[[Finding], str]
) -> list[ProblemCount]:
    """Returns how many rows have each problem."""
    table = run.table(TABLE, "Findings", COLUMNS)
    counts: Counter[tuple[Problem, str]] = Counter()
    for finding in findings:
        problem = finding.problem
        new = "" if previous is None else "no" if key_of(finding) in previous.keys else "yes"
        table.add(problem.severity, *finding.cells, problem.text, finding.detail, mend(finding), new, problem.code)
        counts[problem, mend(finding)] += 1
    return [
        ProblemCount(severity=problem.severity, text=problem.text, rows=rows, mend=how)
        for (problem, how), rows in counts.items()
    ]
