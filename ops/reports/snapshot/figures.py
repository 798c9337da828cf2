"""Format counts, percentages and file sizes for the snapshot's report."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from ops.reports.blocks import Grid, Selection

NONE = "(none)"


def unsealed(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["visibility"] != "sealed"]


def counted(column: pd.Series[str]) -> dict[str, int]:
    """Count the rows with each value, largest first. Missing values, which pandas would drop, count as "(none)"."""
    return {str(value): int(count) for value, count in column.fillna(NONE).value_counts().items()}


def percent(part: float, whole: float) -> float:
    """Return a percentage to one decimal, which is 0 or 100 only when exactly so."""
    if not 0 < part < whole:
        return 100.0 if part else 0.0
    return min(max(round(100 * part / whole, 1), 0.1), 99.9)


def shares(title: str, unit: str, counts: Mapping[str, int], opens: Mapping[str, Selection]) -> Grid | None:
    """Return a table of counts and percentages, in which each count links to its rows."""
    total = sum(counts.values())
    rows: list[list[str | float]] = [[name, count, percent(count, total)] for name, count in counts.items()]
    by_cell = {(number, 1): opens[name] for number, name in enumerate(counts) if counts[name]}
    return Grid(title, ["State", unit, "%"], rows, opens=by_cell) if total else None


def size(count: float) -> str:
    """Format a number of bytes in decimal units."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count:,.0f} bytes"
