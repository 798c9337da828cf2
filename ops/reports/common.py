"""The sections that every report has: Missing roles, Gates and Parameters."""

from __future__ import annotations

from collections.abc import Iterator

from ops.reports.blocks import Block, Command, Fold, Grid, Section, listing
from ops.runs.grants import Grant
from ops.runs.outcome import JobOutcome, SavedRun
from ops.runs.result import Cell, Gate


def missing_roles(run: SavedRun[JobOutcome]) -> Iterator[Block]:
    for each in map(Grant.model_validate, run.result.details.get("grants") or ()):
        yield Command(each.to_grant, each.grant)
        yield Command(each.to_revoke, each.revoke)


def gates(run: SavedRun[JobOutcome]) -> Iterator[Block | None]:
    """Show the gates. Failed gates come first with their rows, and the passed gates are then folded away."""
    result = run.result
    failed = result.failed_gates
    passed = [gate for gate in result.gates if gate.passed]
    if failed:
        yield _gate_grid(failed)
    for gate in failed:
        yield listing(result, gate.table or "")
    if passed:
        yield Fold(f"Gates that passed: {len(passed)}", _gate_grid(passed)) if failed else _gate_grid(passed)


def _gate_grid(gates: list[Gate]) -> Grid:
    rows: list[list[Cell]] = [
        ["✓ passed" if gate.passed else "✗ FAILED", gate.measure, gate.count, gate.limit, gate.name] for gate in gates
    ]
    failed_rows = [number for number, gate in enumerate(gates) if not gate.passed]
    return Grid("", ["Result", "What is counted", "Found", "Limit", "Gate"], rows, marked=failed_rows)


def parameters(run: SavedRun[JobOutcome]) -> Iterator[Block]:
    result = run.result
    environment = result.environment or result.parameters.get("environment")  # a refused run has only the parameter
    shown = {**result.parameters, "environment": environment, "run_dir": str(run.folder.path)}
    shown["dry_run"] = shown.get("dry_run") or None  # "dry_run: false" on a default dry run would mislead
    yield Grid("", ["Parameter", "Value"], [[name, _text(value)] for name, value in shown.items() if value is not None])


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return ", ".join(value) if isinstance(value, list) else str(value)


SECTIONS: dict[str, Section] = {"Missing roles": missing_roles, "Gates": gates, "Parameters": parameters}
