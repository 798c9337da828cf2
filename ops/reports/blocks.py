"""What a report is made of. Blocks hold plain text, and the templates escape it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from ops.runs.forecast import Forecast
from ops.runs.outcome import SavedRun
from ops.runs.result import Cell, Result


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Command:
    note: str
    command: str


@dataclass(frozen=True)
class Grid:
    """A table. Numbers are set right with separators, and None reads "unknown"."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    total_rows: int | None = None  # when `rows` is a sample
    csv: str | None = None
    marked: Collection[int] = ()  # the rows to draw the eye to. Their words must say why


@dataclass(frozen=True)
class Chart:
    title: str
    description: str  # for those who can't see it
    svg: str
    fault: str = ""  # why there is no drawing


Block = Text | Command | Grid | Chart
Section = Callable[[SavedRun[Any]], Iterable[Block | None]]
"""Gives a section's blocks. It must cope with a run that ended early; a section without blocks is left out."""


def listing(result: Result, name: str, title: str | None = None) -> Grid | None:
    """The sample of one of the run's tables, with its link, unless it is empty. Blank columns are left out."""
    table = result.tables.get(name)
    if not table or not table.rows:
        return None
    filled = [any(cell != "" for cell in column) for column in zip(*table.sample, strict=True)]
    rows = [list(compress(row, filled)) for row in table.sample]
    title = title or table.title
    if name.startswith("planned_") and result.live and result.status != "passed":
        title = f"{title} (the plan, not what was written)"
    return Grid(title, list(compress(table.columns, filled)), rows, table.rows, f"{name}.csv")


def estimate(forecast: Forecast | None) -> Text | None:
    """What the live run would cost, unless it would write nothing."""
    if not forecast or not forecast.writes:
        return None
    duration = f"{forecast.seconds} s" if forecast.seconds < 120 else f"{round(forecast.seconds / 60)} minutes"
    return Text(
        f"Estimate, not a measurement: a live run would cost about {forecast.request_charge:,} request units "
        f"(RU) and take {duration} or more, at {forecast.ru_per_second:,} RU a second."
    )
