"""findings.csv, and what is new in it since the last verify."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ops.jobs.verify.accepted import Acceptance
from ops.jobs.verify.findings import Finding, Key
from ops.jobs.verify.outcome import ProblemCount, VerifyOutcome
from ops.model.naming import ROW_COLUMNS
from ops.runs.outcome import SavedRun
from ops.runs.run import Run
from ops.runs.tables import read_rows

COLUMNS = ("Severity", *ROW_COLUMNS, "Problem", "Detail", "Mend", "New", "Code")
_NARROWING_OPTIONS = ("project", "ids", "exclude", "skip_eagle", "skip_chunks")


@dataclass(frozen=True)
class Previous:
    """The last verify of this target that looked at all that this one did."""

    run: SavedRun[VerifyOutcome]
    keys: set[Key]
    has_the_same_scope: bool


def find_previous(run: Run, outcome: VerifyOutcome) -> Previous | None:
    ours = outcome.options or {}
    for earlier in run.earlier(VerifyOutcome, "verify"):
        theirs = earlier.outcome.options or {}
        covers_ours = all(not theirs.get(name) or theirs[name] == ours.get(name) for name in _NARROWING_OPTIONS)
        has_the_comments = theirs.get("comments") or not ours.get("comments")
        is_whole = earlier.result.status == "passed" and not earlier.outcome.unknowns
        if covers_ours and has_the_comments and is_whole and (keys := _keys_in(earlier)) is not None:
            names = (*_NARROWING_OPTIONS, "comments")
            return Previous(
                earlier, keys, all((theirs.get(name) or None) == (ours.get(name) or None) for name in names)
            )
    return None


def list_findings(
    run: Run, findings: Sequence[Finding], previous: Previous | None, how_to_mend: Callable[[Finding], str]
) -> list[ProblemCount]:
    """Write findings.csv, and return how many rows have each problem."""
    table = run.table("findings", "Findings", COLUMNS)
    counts: Counter[tuple[str, str, str]] = Counter()
    for finding in findings:
        new = "" if previous is None else "no" if finding.key in previous.keys else "yes"
        table.add(*_cells(finding, how_to_mend(finding), new))
        counts[finding.severity, finding.problem.text, how_to_mend(finding)] += 1
    return [
        ProblemCount(severity=severity, text=text, mend=mend, rows=rows)
        for (severity, text, mend), rows in counts.items()
    ]


def list_accepted(run: Run, accepted: Sequence[Finding], unmatched: Sequence[Acceptance]) -> None:
    table = run.table("accepted", "Accepted findings", COLUMNS)
    for finding in accepted:
        table.add(*_cells(finding, "Accepted", ""))
    table = run.table("accepted_unmatched", "Accepted entries that match no finding", ("Id", "Code"))
    for entry in unmatched:
        table.add(entry.id, entry.code)


def _cells(finding: Finding, mend: str, new: str) -> tuple[str, ...]:
    return finding.severity, *finding.cells, finding.problem.text, finding.detail, mend, new, finding.problem.code


def _keys_in(run: SavedRun[VerifyOutcome]) -> set[Key] | None:
    """Return an earlier verify's findings, accepted ones too, or None if its lists are gone."""
    keys = set()
    for name in ("findings", "accepted"):
        summary, path = run.result.tables.get(name), run.folder.path / f"{name}.csv"
        if summary and summary.rows:
            if not path.is_file():
                return None
            id, code = summary.columns.index("Id"), summary.columns.index("Code")
            keys |= {(row[id], row[code]) for row in read_rows(path, summary)}
    return keys
