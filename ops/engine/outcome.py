"""What the engine records of a run. The outcome of each job with a plan extends it."""

from __future__ import annotations

from typing import Any

from pydantic import Field

from ops.runs.outcome import JobOutcome
from ops.runs.result import Part, Result

ACTIONS = ("created", "updated", "moved", "deleted")


class VisibilityCounts(Part):
    made_public: int = 0
    new_public: int = 0
    widened: int = 0
    narrowed: int = 0


class Totals(Part):
    """Of a plan, or of what landed."""

    actions: dict[str, dict[str, int]] = Field(default_factory=dict)  # by container, then by action
    visibility: VisibilityCounts = VisibilityCounts()
    fields: dict[str, int] = Field(default_factory=dict)  # the rows in which each differs


class ReviewedTotals(Totals):
    run: str


class ActionCounters(Part):
    created: int | None = None
    updated: int | None = None
    moved: int | None = None
    deleted: int | None = None

    def show(self, actions: dict[str, int]) -> None:
        for action in ACTIONS:
            setattr(self, action, actions.get(action, 0))


class EngineOutcome(JobOutcome):
    options: dict[str, Any] | None = None  # the parameters that decide the plan
    keep_ids: list[str] | None = None  # what the keep file held
    digest: str | None = None
    reviewed: ReviewedTotals | None = None
    planned: Totals | None = None
    landed: Totals | None = None
    chunks: dict[str, int] | None = None  # the re-stamp's counters
    project_names: dict[str, str] | None = None  # by id, for the report. A sealed project has none
    eagle_ids: dict[str, str] | None = None  # of the matched projects, as a live run found them. Restore needs them

    def show(self, totals: Totals, *, is_live: bool) -> None:
        """Copy into the job's counters what a dry run would do, or what a live one has done."""

    def write_into(self, result: Result) -> None:
        totals = (self.landed or Totals()) if result.live else self.planned
        if totals is not None and result.account and self.counters:
            self.show(totals, is_live=result.live)
        super().write_into(result)
