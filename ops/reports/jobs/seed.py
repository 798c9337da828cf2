"""The seed's report."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.seed.facts import figures, large_moves
from ops.jobs.seed.outcome import SeedOutcome
from ops.reports.blocks import Block, Fold, Grid, Section, Text, listing
from ops.reports.changes import (
    changed_rows,
    changes,
    counter_grid,
    counters_title,
    not_changed,
    planned_against_landed,
    visibility,
)
from ops.reports.charts import bars
from ops.runs.outcome import SavedRun
from ops.runs.result import Cell

OUTCOME = SeedOutcome
_COUNTERS = ("fetched", "created", "updated", "unchanged", "moved", "dropped")


def visibility_and_denials(run: SavedRun[SeedOutcome]) -> Iterator[Block | None]:
    yield from visibility(run)
    yield listing(run.result, "unserved")


def deletes(run: SavedRun[SeedOutcome]) -> Iterator[Block | None]:
    result, outcome = run.result, run.outcome
    yield listing(result, "unserved")  # a reconcile would delete them
    yield listing(result, "half_deleted")
    if not (outcome.eligible and outcome.ceilings):
        if outcome.option("reconcile") and result.status != "running":
            yield Text("The surplus is unknown, because the run ended before its plan was whole.")
        return
    rows: list[list[Cell]] = []
    over: list[int] = []
    for container, stored in outcome.eligible.items():
        counters, ceiling = outcome.counters[container], outcome.ceilings[container]
        over += [len(rows)] if (counters.surplus or 0) > ceiling else []
        verdict = "unknown" if counters.surplus is None else "✓ within" if counters.surplus <= ceiling else "✗ OVER"
        rows.append([container, stored, counters.held, counters.surplus, ceiling, verdict])
    columns = ["Container", "Stored from Eagle", "Held", "Surplus", "Ceiling", "Result"]
    yield Grid("Surplus against the ceiling", columns, rows, marked=over)
    yield listing(result, "surplus_by_project")
    if outcome.losses and (measured := listing(result, "losses", "Rows that would be deleted")):
        chunks, index_rows = ("an unknown number of" if n is None else f"{n:,}" for _, n in outcome.losses)
        yield measured
        yield Text(
            f"With them would go {chunks} chunks and {index_rows} index rows. The files themselves are never deleted."
        )
    else:
        yield changed_rows(run, "deleted")
    if outcome.held_because and len(outcome.held_because) > 1:
        yield bars("Why rows are held", outcome.held_because)
    yield listing(result, "held")


def source_facts(run: SavedRun[SeedOutcome]) -> Iterator[Block | None]:
    outcome = run.outcome
    if outcome.facts is None or outcome.sources is None:
        return
    yield Text(" ".join(f"{name} was read from {source}." for name, source in outcome.sources.items()))
    if limit := outcome.option("limit_documents"):
        yield Text(f"Only the first {limit:,} documents were fetched, and the figures describe those.")
    columns = ["Fact", "Measured on this run", "The runbook's figure"]
    rows: list[list[Cell]] = [[figure.label, figure.text, figure.usual] for figure in figures(outcome.facts)]
    if previous := outcome.previous:
        moves = large_moves(outcome)
        then = {figure.label: figure.text for figure in figures(previous.facts)}
        columns.append(f"Previous run, {previous.when}")
        for row in rows:
            row.append(then.get(str(row[0]), "not measured") + (" ▲ LARGE MOVE" if row[0] in moves else ""))
        if moved := [row for row in rows if row[1] != row[-1]]:
            yield Grid("Facts that moved", columns, moved, marked=[n for n, row in enumerate(moved) if row[0] in moves])
        if same := [row[:-1] for row in rows if row[1] == row[-1]]:
            summary = f"Facts that are the same as in the run of {previous.when}: {len(same)}"
            yield Fold(summary, Grid("", columns[:-1], same))
    else:
        yield Grid("", columns, rows)
    for name in ("dropped", "dropped_parents", "unresolved_refs", "coordinates"):
        yield listing(run.result, name)


def counters(run: SavedRun[SeedOutcome]) -> Iterator[Block | None]:
    outcome = run.outcome
    if outcome.facts is None:
        return
    names = [*_COUNTERS, *(("surplus", "held", "deleted") if outcome.option("reconcile") else ())]
    names += ["deferred"] if outcome.reviewed else []
    yield counter_grid(counters_title(run.result), outcome.counters, names)
    if previous := outcome.previous:
        title = f"The previous run on this target: {'live' if previous.live else 'dry'}, {previous.when}"
        yield counter_grid(title, previous.counters, names)


SECTIONS: dict[str, Section] = {
    "Planned against landed": planned_against_landed,
    "Visibility": visibility_and_denials,
    "Deletes": deletes,
    "Changes": changes,
    "Not changed": not_changed,
    "Source facts": source_facts,
    "Counters": counters,
}
