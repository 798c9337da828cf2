"""The rollout's report. Each action fills its own sections."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.rollout.outcome import RolloutOutcome, StatusCounters
from ops.reports.blocks import Block, Command, Grid, Section, Text, listing
from ops.reports.charts import bars
from ops.reports.common import missing_roles
from ops.runs.outcome import SavedRun

OUTCOME = RolloutOutcome

_STATES = {"done": "✓ done", "owed": "✗ owed", "waiting": "… waiting", "operator": "→ yours", "unknown": None}
_MEANINGS = {
    "filter dropped": "The index lacks a field, so the API drops its filter and names it in meta[0].dropped.filter.",
    "partially applied": "A filter matches only the chunks stamped so far, and the API reports its answer as degraded.",
    "complete": "Every chunk in the index is stamped, and filters reach them all.",
}


def steps(run: SavedRun[RolloutOutcome]) -> Iterator[Block]:
    if found := run.outcome.steps:
        rows = [[_STATES[step.state], step.name, step.evidence] for step in found]
        owed = [n for n, step in enumerate(found) if step.state == "owed"]
        yield Grid("", ["State", "Step", "Evidence"], rows, marked=owed)


def callers(run: SavedRun[RolloutOutcome]) -> Iterator[Block | None]:
    if seen := run.outcome.callers_see:
        projects = ", ".join(f"{state} in {count:,}" for state, count in (run.outcome.projects or {}).items())
        yield Text(f"On a search of all projects: {seen}. {_MEANINGS[seen]} By project: {projects}.")
    yield listing(run.result, "callers")


def behind(run: SavedRun[RolloutOutcome]) -> Iterator[Block | None]:
    sample = ", in a sample" if run.outcome.is_sample else ""
    yield bars(f"Why index rows are behind{sample}", run.outcome.causes or {})
    yield listing(run.result, "findings")


def poison(run: SavedRun[RolloutOutcome]) -> Iterator[Block | None]:
    yield listing(run.result, "poison")
    for command in run.outcome.poison_repairs or ():
        yield Command("Repair with:", command)


def cost(run: SavedRun[RolloutOutcome]) -> Iterator[Block]:
    counters = run.outcome.counters
    if isinstance(counters, StatusCounters) and counters.request_charge is not None:
        yield Text(f"This status cost {counters.request_charge:,.0f} request units (RU) in Cosmos.")


def changes(run: SavedRun[RolloutOutcome]) -> Iterator[Block | None]:
    for name in ("definitions", "changes", "resets"):
        yield listing(run.result, name)
    if digest := run.outcome.digest:
        yield Text(f"The plan's digest is {digest}.")


def runs(run: SavedRun[RolloutOutcome]) -> Iterator[Block | None]:
    yield listing(run.result, "runs")


SECTIONS: dict[str, Section] = {
    "Steps": steps,
    "Missing roles": missing_roles,
    "What callers see": callers,
    "Rows that are behind": behind,
    "Poison queue": poison,
    "Cost": cost,
    "Changes": changes,
    "Indexer runs": runs,
}
