"""The seed's report."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.seed.facts import figures, large_moves
from ops.reports.blocks import Block, Grid, Section, Text, listing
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
from ops.runs.folder import RunFolder
from ops.runs.result import Cell, Result

TITLE = "Seed"
_OVER = "✗ OVER"


def deletes(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    eligible = result.details.get("eligible")
    yield listing(result, "unserved")
    yield listing(result, "half_deleted")
    if not eligible:
        if result.details.get("options", {}).get("reconcile") and result.status != "running":
            yield Text("The surplus is unknown, because the run ended before its plan was whole.")
        return
    rows: list[list[Cell]] = []
    for container, stored in eligible.items():
        counters, ceiling = result.counters[container], result.details["ceilings"][container]
        surplus = counters["surplus"] if "planned" in result.details else None
        verdict = "unknown" if surplus is None else "✓ within" if surplus <= ceiling else _OVER
        rows.append([container, stored, counters["held"], surplus, ceiling, verdict])
    columns = ["Container", "Stored from Eagle", "Held", "Surplus", "Ceiling", "Result"]
    yield Grid("Surplus against the ceiling", columns, rows, marked=[n for n, row in enumerate(rows) if _OVER in row])
    yield listing(result, "surplus_by_project")
    if "losses" in result.details and (measured := listing(result, "losses", "Rows that would be deleted")):
        chunks, index_rows = (
            "an unknown number of" if n is None else f"{n:,}" for n in result.details["losses"].values()
        )
        yield measured
        yield Text(
            f"With them would go {chunks} chunks and {index_rows} index rows. The files themselves are never deleted."
        )
    else:
        yield changed_rows(result, "deleted")
    if len(reasons := result.details.get("heldBecause", {})) > 1:
        yield bars("Why rows are held", reasons)
    yield listing(result, "held")


def source_facts(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    details = result.details
    if "facts" not in details:
        return
    yield Text(" ".join(f"{name} was read from {source}." for name, source in details["sources"].items()))
    if limit := details["options"]["limit_documents"]:
        yield Text(f"Only the first {limit:,} documents were fetched, and the figures describe those.")
    columns = ["Fact", "Measured on this run", "The runbook's figure"]
    rows: list[list[Cell]] = [[figure.label, figure.text, figure.usual] for figure in figures(details["facts"])]
    moves = large_moves(details)
    if previous := details.get("previous"):
        then = {figure.label: figure.text for figure in figures(previous["facts"])}
        columns.append(f"Previous run, {previous['when']}")
        for row in rows:
            row.append(then.get(str(row[0]), "not measured") + (" ▲ LARGE MOVE" if row[0] in moves else ""))
    yield Grid("", columns, rows, marked=[n for n, row in enumerate(rows) if row[0] in moves])
    for name in ("dropped", "dropped_parents", "unresolved_refs", "coordinates"):
        yield listing(result, name)


def counters(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    if "facts" not in result.details:
        return
    unused: tuple[str, ...] = () if result.details["options"]["reconcile"] else ("surplus", "held", "deleted")
    unused += () if "reviewed" in result.details else ("deferred",)
    yield counter_grid(counters_title(result), result.counters, unused)
    if previous := result.details.get("previous"):
        title = f"The previous run on this target: {'live' if previous['live'] else 'dry'}, {previous['when']}"
        yield counter_grid(title, previous["counters"], unused)


SECTIONS: dict[str, Section] = {
    "Planned against landed": planned_against_landed,
    "Visibility": visibility,
    "Deletes": deletes,
    "Source facts": source_facts,
    "Changes": changes,
    "Not changed": not_changed,
    "Counters": counters,
}
