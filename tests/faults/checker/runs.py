"""What the checker is told of a run, and what it remembers of those that have ended."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from tests.faults.checker.state import State


@dataclass(frozen=True)
class Violation:
    kind: str
    detail: str


@dataclass(frozen=True)
class PastRun:
    job: str
    parameters: dict
    machine: str
    folder: Path
    before: State
    after: State
    changes: list  # its own writes, in order
    met_an_act: bool = False


@dataclass(frozen=True)
class Run:
    job: str
    parameters: dict  # with those of its reviewed plan
    folder: Path
    history: dict = field(default_factory=dict)  # each `PastRun`, by its folder's path
    deleted_earlier: frozenset = frozenset()  # the ids that were deleted by the runs whose work it may be undoing

    @property
    def review(self):
        """The dry run whose plan this one applies, or None."""
        return self.history.get(self.parameters.get("plan"))

    @property
    def undone(self):
        """The run that this one restores, or None."""
        return self.history.get(self.parameters.get("run"))

    def any_journal_has(self, text):
        folders = (self.folder, *(past.folder for past in reversed(self.history.values())))
        return any(text.encode() in journal_of(folder) for folder in folders)


def with_those_of_its_plan(parameters, history):
    """Return a run's parameters with those that it takes from its plan. An `exclude` adds to the plan's."""
    review = history.get(parameters.get("plan"))
    if review is None:
        return parameters
    implied = {"reconcile": True} if review.job == "reconcile_review" else {}
    excluded = ",".join(each["exclude"] for each in (review.parameters, parameters) if each.get("exclude"))
    return review.parameters | implied | parameters | ({"exclude": excluded} if excluded else {})


def journal_of(folder):
    return values_in(folder / "journal.sqlite")


def values_in(path):
    """Return every value that is committed to an SQLite file, whatever its tables are."""
    if not path.exists():
        return b""
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        cells = [cell for table in tables for row in database.execute(f'SELECT * FROM "{table}"') for cell in row]
    return b"\n".join(cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells)
