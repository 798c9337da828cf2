"""The explain's report. Of a sealed row it has only the headline."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.explain.outcome import ExplainOutcome
from ops.jobs.verify.summary import IF_IT_IS_URGENT
from ops.reports.blocks import Block, Command, Grid, Section, Text
from ops.runs.outcome import SavedRun
from ops.runs.result import Cell

OUTCOME = ExplainOutcome


def broken(run: SavedRun[ExplainOutcome]) -> Iterator[Block]:
    links = run.outcome.broken or []
    rows: list[list[Cell]] = [
        [each.severity.capitalize(), f"{each.kind} {each.id}", each.problem, each.detail] for each in links
    ]
    if rows:
        exposed = [number for number, each in enumerate(links) if each.severity == "exposed"]
        yield Grid("", ["Severity", "Row", "Problem", "Detail"], rows, marked=exposed)
    if run.outcome.takedown:
        yield Command(IF_IT_IS_URGENT, run.outcome.takedown)


def layers(run: SavedRun[ExplainOutcome]) -> Iterator[Block]:
    if run.outcome.layers:
        yield Grid("", ["Layer", "Holds"], [[name, holds] for name, holds in run.outcome.layers.items()])


def changed_by(run: SavedRun[ExplainOutcome]) -> Iterator[Block]:
    if changes := run.outcome.changed_by:
        rows: list[list[Cell]] = [[each.when, each.job, each.user, each.what, each.run] for each in changes]
        yield Grid("", ["When", "Job", "By", "What", "Run folder"], rows)
    elif changes is not None:
        yield Text("No journal in this runs folder names it.")


SECTIONS: dict[str, Section] = {"What is broken": broken, "Each layer": layers, "Changed by": changed_by}
