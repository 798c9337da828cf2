"""The sections that every report has."""

from __future__ import annotations

from collections.abc import Iterator

from ops.reports.blocks import Block, Grid, Section, listing
from ops.runs.outcome import JobOutcome, SavedRun
from ops.runs.result import Cell


def gates(run: SavedRun[JobOutcome]) -> Iterator[Block | None]:
    result = run.result
    ordered = sorted(result.gates, key=lambda gate: gate.passed)
    rows: list[list[Cell]] = [
        ["✓ passed" if gate.passed else "✗ FAILED", gate.measure, gate.count, gate.limit, gate.name] for gate in ordered
    ]
    if rows:
        yield Grid(
            "", ["Result", "What is counted", "Found", "Limit", "Gate"], rows, marked=range(len(result.failed_gates))
        )
    for gate in result.failed_gates:
        yield listing(result, gate.table or "")


def parameters(run: SavedRun[JobOutcome]) -> Iterator[Block]:
    result = run.result
    environment = result.environment or result.parameters.get("environment")  # the latter, when it was refused
    shown = {**result.parameters, "environment": environment, "run_dir": str(run.folder.path)}
    shown["dry_run"] = shown.get("dry_run") or None  # false, on a dry run that nobody insisted on, would mislead
    yield Grid("", ["Parameter", "Value"], [[name, _text(value)] for name, value in shown.items() if value is not None])


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return ", ".join(value) if isinstance(value, list) else str(value)


SECTIONS: dict[str, Section] = {"Gates": gates, "Parameters": parameters}
