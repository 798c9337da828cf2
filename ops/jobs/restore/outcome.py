"""What a restore found and did."""

from __future__ import annotations

from pydantic import Field

from ops.engine import ActionCounters, EngineOutcome, Totals
from ops.runs.result import Part, Status

LEFT_ALONE = ("left_alone", "blocked", "overtaken")


class RestoreCounters(ActionCounters):
    journalled: int | None = Field(default=None, description="Ids in the undone run's journal")
    left_alone: int | None = Field(default=None, description="Rows that can't be wholly undone")
    restored: int | None = Field(default=None, description="Chunks that come back with their documents")


class Undone(Part):
    run: str
    status: Status
    headline: str


class RestoreOutcome(EngineOutcome):
    counters: dict[str, RestoreCounters] = Field(default_factory=dict)
    undone: Undone | None = None
    is_of_a_takedown: bool | None = None  # true if the run undoes a takedown, or a restore of one

    def show(self, totals: Totals | None, *, is_live: bool) -> None:
        books = [each for each in (self.planned, self.landed) if each]
        for container, counters in self.counters.items():
            counters.show(totals, container)
            if books and counters.journalled is not None:
                counters.left_alone = sum(each.count_notes(container, *LEFT_ALONE) for each in books)
        if books:
            self.counters["chunks"].restored = totals.other.get("chunksPutBack", 0) if totals else None
