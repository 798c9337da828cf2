"""A finding: one problem of one row, and the work that would mend it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ops.jobs.verify.problems import SEVERITIES, Problem, Severity
from ops.model.changes import Change
from ops.model.naming import has_sealed_level, row_cells
from ops.model.repairs import Repair
from ops.model.rows import Row

MAX_DETAIL = 500
Key = tuple[str, str]  # an id, and a problem's code


@dataclass(frozen=True, slots=True)
class Finding:
    problem: Problem
    container: str
    id: str
    cells: tuple[str, ...]  # Kind, Id, Name and Under
    detail: str = ""
    is_exposed: bool = False  # the public can read, now or after a cascade, what Eagle or staff have hidden
    parent: str | None = None  # the project or notification that it is under

    @classmethod
    def of(
        cls,
        problem: Problem,
        container: str,
        row: Row,
        detail: str = "",
        *,
        is_exposed: bool = False,
        is_sealed: bool = False,
    ) -> Self:
        """Make the finding of a row. Of a sealed row it keeps only the id."""
        is_sealed = is_sealed or has_sealed_level(row)
        parent = None if is_sealed or not isinstance(row.get("projectId"), str) else row["projectId"]
        cells = row_cells(container, row, is_sealed=is_sealed)
        return cls(problem, container, row["id"], cells, "" if is_sealed else detail[:MAX_DETAIL], is_exposed, parent)

    @classmethod
    def of_a_whole(cls, problem: Problem, kind: str, name: str, detail: str) -> Self:
        """Make the finding of an index, an indexer, a container or a source."""
        return cls(problem, kind, name, (kind, name, "", ""), detail[:MAX_DETAIL])

    @property
    def severity(self) -> Severity:
        return "exposed" if self.is_exposed else self.problem.severity

    @property
    def key(self) -> Key:
        return self.id, self.problem.code

    @property
    def order(self) -> tuple[int, str, str]:
        return SEVERITIES.index(self.severity), self.problem.code, self.id


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """A finding with the work that verify's own plan would do about it. It is dropped once that is planned."""

    finding: Finding
    changes: Sequence[Change] = ()
    repairs: Sequence[Repair] = ()
    copies: Sequence[Row] = ()  # of a project or document, in every partition
    is_withheld: bool = False  # its work could show the row, which Eagle hides or couldn't be asked about
