"""Lists of any length: whole in a CSV file, with a sample in result.json."""

from __future__ import annotations

import csv
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from ops.runs.result import Cell, TableSummary

SAMPLE_ROWS = 20
SAMPLE_CELL_CHARACTERS = 300
# Text that has apostrophes before a formula gets one more too, so that the guard can be taken off again exactly.
_FORMULA = re.compile(r"'*\s*[=+@-]")


class Table:
    def __init__(self, name: str, summary: TableSummary, folder: Path) -> None:
        self.name = name
        self.summary = summary
        self._path = folder / f"{name}.csv"
        self._lock = threading.Lock()
        self._file: TextIO | None = None
        self._writer: Any = None

    def __len__(self) -> int:
        return self.summary.rows

    def add(self, *cells: Cell) -> None:
        with self._lock:
            if self._file is None:
                # The byte-order mark is what makes Excel read UTF-8.
                self._file = self._path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="")
                self._writer = csv.writer(self._file)
                self._writer.writerow(self.summary.columns)
            self._writer.writerow(map(_inert, cells))
            self.summary.rows += 1
            if self.summary.rows <= SAMPLE_ROWS:
                self.summary.sample.append([_shortened(cell) for cell in cells])

    def flush(self) -> None:
        with self._lock:
            if self._file and not self._file.closed:
                self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()


class Tables:
    """The tables of one run folder. `summaries` is the part of result.json that describes them."""

    def __init__(self, folder: Path, summaries: dict[str, TableSummary]) -> None:
        self._folder = folder
        self._summaries = summaries
        self._open: dict[str, Table] = {}

    def get(self, name: str, title: str, columns: Sequence[str]) -> Table:
        """Return the table of that name. The first call begins it empty."""
        if name not in self._open:
            self._summaries[name] = TableSummary(title=title, columns=list(columns))
            self._open[name] = Table(name, self._summaries[name], self._folder)
        return self._open[name]

    def flush(self) -> None:
        for table in list(self._open.values()):
            table.flush()

    def close(self) -> None:
        for table in self._open.values():
            table.close()


def read_rows(path: Path, summary: TableSummary) -> Iterator[list[str]]:
    """Yield the rows that the summary counts, as text. A run that is going, or was killed, may have more."""
    csv.field_size_limit(sys.maxsize)
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for row in islice(csv.reader(file), 1, summary.rows + 1):
            if len(row) == len(summary.columns):
                yield [cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell for cell in row]


def encodable(text: str) -> str:
    """Escape any lone surrogate, which JSON can carry and UTF-8 can't."""
    return text.encode(errors="backslashreplace").decode()


def _inert(cell: Cell) -> Cell:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _shortened(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    return encodable(cell if len(cell) <= SAMPLE_CELL_CHARACTERS else cell[:SAMPLE_CELL_CHARACTERS] + "…")
