"""What a restore found and did."""

from __future__ import annotations

from pydantic import Field

from ops.engine.outcome import ActionCounters, EngineOutcome, Totals
from ops.runs.result import Part, Status


class RestoreCounters(ActionCounters):
    journalled: int | None = None
    left_alone: int | None = None
    restored: int | None = None  # of chunks alone: those that came back with their documents


class Undone(Part):
    run: str
    status: Status
    headline: str


class RestoreOutcome(EngineOutcome):
    counters: dict[str, RestoreCounters] = Field(default_factory=dict)
    undone: Undone | None = None

    def show(self, totals: Totals, *, is_live: bool) -> None:
        for container, counters in self.counters.items():
            counters.show(totals.actions.get(container, {}))
