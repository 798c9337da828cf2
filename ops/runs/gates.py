"""A gate as a value, so that code can judge rows without recording the result on a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ops.runs.result import Cell
from ops.runs.tables import encodable


@dataclass
class Offenders:
    """The rows that break a gate. A run that records the gate lists them in `<name>.csv`."""

    name: str
    title: str
    columns: Sequence[str]
    rows: list[Sequence[Cell]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, *cells: Cell) -> None:
        self.rows.append(cells)


@dataclass(frozen=True)
class GateCheck:
    name: str
    measure: str  # what was counted, as in "Rows without read[]"
    found: int | Offenders
    limit: int = 0
    remedy: str = ""

    @property
    def count(self) -> int:
        return self.found if isinstance(self.found, int) else len(self.found)

    @property
    def failure(self) -> str:
        """The measure, the limit and the remedy. It is empty if the gate passed."""
        if self.count <= self.limit:
            return ""
        over = f", over the limit of {self.limit:,}" if self.limit else ""
        return encodable(f"{self.measure}: {self.count:,}{over}. {self.remedy}".strip())
