"""The blocks that a report is made of: text, tables, bars and charts. The templates escape their plain text."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ops.runs.forecast import Forecast
from ops.runs.outcome import SavedRun
from ops.runs.result import Cell, Result
from ops.runs.tables import SAMPLE_ROWS

OTHER_COMMANDS = "Other commands"
"""The title of a section whose commands a notebook shows when the run ends, after the next step."""

Where = Mapping[str, Sequence[str]]
"""A filter on a list: it picks the rows that have one of the given values in each of these columns."""


@dataclass(frozen=True)
class Selection:
    """The rows of list `name` that a count links to."""

    name: str
    where: Where = field(default_factory=dict)


@dataclass(frozen=True)
class Text:
    text: str
    opens: Selection | None = None


@dataclass(frozen=True)
class Command:
    note: str
    command: str


@dataclass(frozen=True)
class NotebookStep:
    """What a notebook shows in place of a command: the notebook to open, and its whole parameters cell."""

    note: str
    notebook: str
    link: str | None
    cell: str
    is_live: bool


@dataclass(frozen=True)
class Grid:
    """A table. Numbers are right-aligned with separators, and None reads "unknown".

    A grid with a `name` is a list: all its rows are in the report, where they can be searched, sorted and saved.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    total_rows: int | None = None  # when `rows` is a sample
    csv: str | None = None  # the file that has all the rows
    marked: Collection[int] = ()  # the rows to show in red. Their text must also say why
    marked_where: Where | None = None  # the same for a list, whose rows change places
    name: str | None = None
    first: int = SAMPLE_ROWS  # how many rows of a list are shown until more are asked for
    opens: Mapping[tuple[int, int], Selection] = field(default_factory=dict)  # a cell's link, by (row, column)
    vital: Callable[[Sequence[Cell]], bool] | None = None  # picks the rows that are printed, and never cut for size


@dataclass(frozen=True)
class Bars:
    title: str
    counts: Sequence[tuple[str, int]]
    opens: Mapping[str, Selection]  # by label
    first: int  # how many are shown before the rest are folded away


@dataclass(frozen=True)
class Chart:
    title: str
    description: str  # alternative text
    svg: str
    fault: str = ""  # why there is no drawing


@dataclass(frozen=True)
class Fold:
    """A table that stays closed until the reader opens it."""

    summary: str
    grid: Grid


Block = Text | Command | NotebookStep | Grid | Bars | Chart | Fold
Section = Callable[[SavedRun[Any]], Iterable[Block | None]]
"""Yields a section's blocks. It must cope with a run that ended early; a section without blocks is left out."""


def listing(
    result: Result,
    name: str,
    title: str | None = None,
    *,
    first: int = SAMPLE_ROWS,
    vital: Callable[[Sequence[Cell]], bool] | None = None,
    marked_where: Where | None = None,
) -> Grid | None:
    """Return one of the run's tables as a searchable list, or None if the table is empty."""
    table = result.tables.get(name)
    if not table or not table.rows:
        return None
    title = title or table.title
    if name.startswith("planned_") and result.live and result.status != "passed":
        title = f"{title} (the plan, not what was written)"
    grid = Grid(title, table.columns, table.sample, table.rows, f"{name}.csv", name=name, first=first)
    return replace(grid, vital=vital, marked_where=marked_where)


def estimate(forecast: Forecast | None) -> Text | None:
    """Return a sentence on what the live run would cost, or None if it would write nothing."""
    if not forecast or not forecast.writes:
        return None
    duration = f"{forecast.seconds} s" if forecast.seconds < 120 else f"{round(forecast.seconds / 60)} minutes"
    return Text(
        f"Estimate, not a measurement: a live run would cost about {forecast.request_charge:,} request units "
        f"(RU) and take {duration} or more, at {forecast.ru_per_second:,} RU a second.{_shutdown(forecast)}"
    )


def _shutdown(forecast: Forecast) -> str:
    """Return the sentences on the devbox's nightly shutdown, or "" for a run that is too short to mind it."""
    if forecast.seconds < 120:
        return ""
    hour, minute = divmod(max(19 * 3600 - forecast.seconds, 0) // 60, 60)
    return (
        f" If it begins after {hour:02}:{minute:02} Pacific, the devbox's 19:00 shutdown will cut it off. "
        "That is safe: the same command then finishes it."
    )
