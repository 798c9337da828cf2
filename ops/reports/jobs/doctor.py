"""The doctor's report."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.doctor.outcome import PROBLEMS, DoctorOutcome, State
from ops.reports.blocks import Block, Fold, Grid, Section, Text
from ops.reports.common import missing_roles
from ops.runs.outcome import SavedRun
from ops.runs.result import Cell

OUTCOME = DoctorOutcome


def _findings(run: SavedRun[DoctorOutcome], title: str, *states: State) -> Grid | None:
    """Build a table of the checks in these states, without the Result or Remedy column if it would add nothing."""
    findings = [each for each in run.outcome.findings or () if each.state in states]
    columns: dict[str, list[str]] = {
        "Check": [each.check for each in findings],
        "Result": [each.state for each in findings] if len(states) > 1 else [],
        "Found": [each.found for each in findings],
        "Remedy": [each.remedy for each in findings],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    failed = [number for number, each in enumerate(findings) if each.state in PROBLEMS]
    return Grid(title, list(filled), list(zip(*filled.values(), strict=True)), marked=failed) if findings else None


def problems(run: SavedRun[DoctorOutcome]) -> Iterator[Block | None]:
    yield _findings(run, "", *PROBLEMS)
    if skipped := _findings(run, "", "skipped"):
        yield Fold(f"Checks skipped because of these problems: {len(skipped.rows)}", skipped)


def to_know(run: SavedRun[DoctorOutcome]) -> Iterator[Block | None]:
    yield _findings(run, "Notes", "note")
    yield _findings(run, "Optional, and not set", "not set")
    yield _findings(run, "What this run's reads couldn't show", "not shown")


def queries(run: SavedRun[DoctorOutcome]) -> Iterator[Block]:
    if costs := run.outcome.queries:
        yield Text("The first page of each form of query. A query that loads far more rows than it matches is a scan.")
        rows: list[list[Cell]] = [
            [each.form, each.request_charge, each.loaded, each.matched, not each.is_whole] for each in costs
        ]
        yield Grid("", ["Query", "RU", "Rows loaded", "Matched", "More pages"], rows)


def passed(run: SavedRun[DoctorOutcome]) -> Iterator[Block | None]:
    yield _findings(run, "", "ok")


def variables(run: SavedRun[DoctorOutcome]) -> Iterator[Block]:
    if shown := run.outcome.variables:
        yield Grid("", ["Variable", "Value"], list(shown.items()))


SECTIONS: dict[str, Section] = {
    "Problems": problems,
    "To know": to_know,
    "Missing roles": missing_roles,
    "Query costs": queries,
    "Passed checks": passed,
    "Variables": variables,
}
