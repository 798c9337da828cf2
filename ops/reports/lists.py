"""Prepare a run's lists for the page. Rows are streamed from the CSV file for each use, to keep memory low."""

from __future__ import annotations

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from pathlib import Path
from typing import Any

from ops.model.naming import plural
from ops.reports.blocks import Grid, Where
from ops.reports.formatting import readable
from ops.runs.result import Cell, Result
from ops.runs.tables import read_rows

KIND_OF_CHANGE = "Kind of change"
UNSHOWN_COLUMNS = (KIND_OF_CHANGE, "Code")  # hidden on the page, but searched and saved
WITH_SEVERAL_VALUES = (KIND_OF_CHANGE, "Columns", "Fields", "Notes")  # a filter matches any of a cell's values
PRINTED_ROWS = 2000  # above the default ceiling of any corpus of up to 100,000 rows
MAX_CHANGES_NAMED = 8
_DELETES_AND_PUBLICATIONS = ("_deleted", "losses", "orphans", "_made_public", "_widened")
_NARROWINGS = ("_narrowed", "withdrawn")
_PROJECT_COLUMNS = ("Under", "Project", "Project id", "Partition", "Found under")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")

Row = Sequence[Cell]


@dataclass
class Group:
    """The rows of a list that have the same kind of change."""

    changes: list[str] = field(default_factory=list)  # the kinds of change that these rows have, and no others do
    kinds: Counter[str] = field(default_factory=Counter)  # how many are documents, projects and so on
    projects: set[str] = field(default_factory=set)

    @property
    def size(self) -> int:
        return self.kinds.total()

    @property
    def title(self) -> str:
        """The group's first few kinds of change. Each row shows all of its own."""
        named = ", ".join(self.changes[:MAX_CHANGES_NAMED])
        more = len(self.changes) - MAX_CHANGES_NAMED
        return f"{named} and {more:,} more" if more > 0 else named

    @property
    def extent(self) -> str:
        """The group's size in words, as in "1,212 documents in 40 projects"."""
        rows = " and ".join(plural(count, kind) for kind, count in self.kinds.items())
        return f"{rows} in {plural(len(self.projects), 'project')}" if self.projects else rows


class WholeList:
    def __init__(self, grid: Grid, result: Result, folder: Path) -> None:
        assert grid.name
        self.name = grid.name
        self.title = grid.title
        self.csv = grid.csv
        self.first = grid.first
        self.total = grid.total_rows or len(grid.rows)
        is_all_vital = self.name.endswith(_DELETES_AND_PUBLICATIONS + _NARROWINGS)
        self._is_vital = grid.vital or (lambda row: is_all_vital)
        self._grid = grid
        self._result = result
        self._path = folder / grid.csv if grid.csv and (folder / grid.csv).is_file() else None
        self._all_columns = result.tables[self.name].columns if self._path else list(grid.columns)
        self._change_at = _column_index(self._all_columns, KIND_OF_CHANGE)
        self._survey(result.details.get("projectNames") or {})

    def _survey(self, project_names: Mapping[str, str]) -> None:
        """Find the columns that hold anything, the projects that the rows name, the vital rows and the groups."""
        kind_at = _column_index(self._all_columns, "Kind")
        project_at = _project_column_index(self._all_columns)
        blank = set(range(len(self._all_columns)))
        self._by_change: dict[str, Group] = defaultdict(Group)  # by the whole cell under Kind of change
        self.project_names: dict[str, str] = {}
        self._vital_rows = 0
        self.other_rows: Counter[str] = Counter()  # the rows that may be cut for size, counted by the same cell
        for row in self._read_rows():
            if self._is_vital(row):
                self._vital_rows += 1
            else:
                self.other_rows[self._change_cell(row)] += 1
            blank = blank and {place for place in blank if row[place] == ""}
            kind = "row" if kind_at is None else str(row[kind_at])
            project = "" if project_at is None else str(row[project_at])
            row_group = self._by_change[self._change_cell(row)]
            row_group.kinds[kind] += 1
            if kind == "document" and project:
                row_group.projects.add(project)
            if name := project_names.get(project):
                self.project_names[project] = name
        self._filled = [place not in blank for place in range(len(self._all_columns))]
        self.columns = list(compress(self._all_columns, self._filled))
        self.project_column = _project_column_index(self.columns) if self.project_names else None
        self.groups = _groups(self._by_change) if KIND_OF_CHANGE in self.columns else []
        sizes = {change: group.size for group in self.groups for change in group.changes}
        self._rarity = {cell: min(sizes.get(change, 0) for change in cell.split(", ")) for cell in self._by_change}

    def first_rows(self, *, for_print: bool) -> list[Row]:
        """Return the rows to show first: vital rows, then rare changes. A printout gets more of the vital rows."""
        count = self.first
        if for_print and not self.name.endswith(_NARROWINGS):
            ceiling = max(PRINTED_ROWS, self._result.parameters.get("max_surplus") or 0)
            count = max(count, min(self._vital_rows, ceiling))
        rows = heapq.nsmallest(
            count, self._read_rows(), key=lambda row: (not self._is_vital(row), self._rarity[self._change_cell(row)])
        )
        return [list(compress(row, self._filled)) for row in rows]

    def rows_where(self, where: Where, most: int) -> tuple[list[Row], int]:
        """Return the first `most` rows that the filter picks, and how many it picks in all."""
        rows = (row for row in self._read_rows() if _matches(self._all_columns, row, where))
        first: list[Row] = [list(compress(row, self._filled)) for row in islice(rows, most)]
        return first, len(first) + sum(1 for _ in rows)

    def marked_among(self, rows: Sequence[Row]) -> set[int]:
        """Return the positions of those of `rows` that are shown in red."""
        where = self._grid.marked_where
        return {number for number, row in enumerate(rows) if where and _matches(self.columns, row, where)}

    def size(self, max_others: int) -> int:
        """Return how many rows `rows(max_others)` yields."""
        return self._vital_rows + min(max_others, self.other_rows.total())

    def rows(self, max_others: int) -> Iterator[Row]:
        """Yield every vital row, and at most `max_others` more. The commonest kinds of change are cut first."""
        room = max_others
        quotas: dict[str, int] = {}
        for change, size in sorted(self.other_rows.items(), key=lambda pair: pair[1]):
            fair_share = math.ceil(room / (len(self.other_rows) - len(quotas)))
            quotas[change] = min(size, fair_share)
            room -= quotas[change]
        for row in self._read_rows():
            if not self._is_vital(row):
                if not quotas[change := self._change_cell(row)]:
                    continue
                quotas[change] -= 1
            yield list(compress(row, self._filled))

    def description(self) -> dict[str, Any]:
        """Return the list's metadata for the page's script."""
        return {
            "name": self.name,
            "title": self.title,
            "columns": self.columns,
            "unshown": UNSHOWN_COLUMNS,
            "total": self.total,
            "first": self.first,
            "severalValues": WITH_SEVERAL_VALUES,
            "markedWhere": self._grid.marked_where,
            "projectColumn": self.project_column,
            "projectNames": self.project_names,
            "rarity": self._rarity,
        }

    def _change_cell(self, row: Row) -> str:
        return "" if self._change_at is None else str(row[self._change_at])

    def _read_rows(self) -> Iterator[Row]:
        """Yield the rows from the CSV file, or from result.json's sample if the folder was copied without it."""
        if self._path is None:
            yield from self._grid.rows
            return
        table = self._result.tables[self.name]
        samples = enumerate(zip(*table.sample, strict=True))
        readers = {place: reader for place, sample in samples if (reader := _reader_for(sample))}
        for texts in read_rows(self._path, table):
            row: list[Cell] = list(texts)
            for place, read in readers.items():
                row[place] = read(texts[place])
            yield row


def _matches(columns: Sequence[str], row: Row, where: Where) -> bool:
    for column, wanted in where.items():
        text = readable(row[columns.index(column)])
        if not any(value in wanted for value in (text.split(", ") if column in WITH_SEVERAL_VALUES else [text])):
            return False
    return True


def _groups(by_change: Mapping[str, Group]) -> list[Group]:
    """Return a group for each kind of change, the rarest first. Kinds that always go together share a group."""
    cells_with = defaultdict(list)
    for cell in by_change:
        for change in cell.split(", "):
            cells_with[change].append(cell)
    groups: dict[tuple[str, ...], Group] = {}
    for change, cells in cells_with.items():
        kinds = sum((by_change[cell].kinds for cell in cells), Counter[str]())
        projects = {project for cell in cells for project in by_change[cell].projects}
        groups.setdefault(tuple(cells), Group([], kinds, projects)).changes.append(change)
    return sorted(groups.values(), key=lambda group: group.size)


def _reader_for(sample: Sequence[Cell]) -> Callable[[str], Cell] | None:
    """Return a parser for a CSV column, or None for text. The sample shows its type, and whether blank is unknown."""
    types = {type(cell) for cell in sample if cell != ""}
    if types <= {str}:
        return None
    words: dict[str, Cell] = {"": "" if "" in sample else None}
    if str in types:
        return lambda text: words.get(text, text)
    words |= {"True": True, "False": False}

    def read(text: str) -> Cell:
        if number := _NUMBER.fullmatch(text):
            return float(text) if number[1] else int(text)
        return words.get(text, text)

    return read


def _column_index(columns: Sequence[str], name: str) -> int | None:
    return columns.index(name) if name in columns else None


def _project_column_index(columns: Sequence[str]) -> int | None:
    """Return the position of the column of project ids, unless the list already has the projects' names."""
    if list(columns[:2]) == ["Project", "Name"]:
        return None
    return next((place for place, name in enumerate(columns) if name in _PROJECT_COLUMNS), None)
