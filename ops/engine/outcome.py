"""What the engine records of a run in result.json. The outcome of each job with a plan extends it."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from ops.model.changes import ACTIONS
from ops.runs.outcome import JobOutcome
from ops.runs.result import Part, Result

OtherWork = Literal[
    "followedUp",
    "textsPutBack",
    "chunksPutBack",
    "textsRemoved",
    "chunksRemoved",
    "indexRowsPutBack",
    "indexRowsNarrowed",
    "indexRowsCleared",
    "chunksAligned",
    "repairs",
    "halfDone",
    "halfMoved",
    "halfDeleted",
    "deletesCalledOff",
    "deletedByAnother",
    "movesCalledOff",
    "inDoubt",
    "inDoubtPublic",
]


class VisibilityCounts(Part):
    made_public: int = 0
    new_public: int = 0
    widened: int = 0
    narrowed: int = 0


class Totals(Part):
    """The counts of a plan, or of what landed."""

    actions: dict[str, dict[str, int]] = Field(default_factory=dict)  # by container, then by action
    visibility: VisibilityCounts = VisibilityCounts()
    fields: dict[str, int] = Field(default_factory=dict)  # how many rows differ in each field
    other: dict[OtherWork, int] = Field(default_factory=dict)  # without zeros
    notes: dict[str, dict[str, int]] = Field(default_factory=dict)  # by container, then by kind of note
    never_sent: int = 0  # of a run that didn't pass: the planned changes that it didn't get to

    @property
    def is_empty(self) -> bool:
        return not self.other and not any(any(counts.values()) for counts in self.actions.values())

    def count(self, container: str, action: str) -> int:
        return self.actions.get(container, {}).get(action, 0)

    def count_notes(self, container: str, *kinds: str) -> int:
        return sum(self.notes.get(container, {}).get(kind, 0) for kind in kinds)


class RunTotals(Totals):
    """The counts of another run, with its folder."""

    run: str


class ActionCounters(Part):
    created: int | None = Field(default=None, description="Rows created")
    updated: int | None = Field(default=None, description="Rows updated, or only capped at their parent")
    moved: int | None = Field(default=None, description="Documents moved to another parent")
    deleted: int | None = Field(default=None, description="Rows deleted")

    def show(self, totals: Totals | None, container: str) -> None:
        for action in ACTIONS:
            setattr(self, action, totals.count(container, action) if totals else None)


class EngineOutcome(JobOutcome):
    options: dict[str, Any] | None = None  # the parameters that decide the plan
    keep_ids: list[str] | None = None  # what the keep file held
    digest: str | None = None
    reviewed: RunTotals | None = None
    narrows_the_plan: bool | None = None  # this run's selectors leave out more than the reviewed run's
    unreviewed: dict[str, dict[str, int]] | None = None  # planned, and not in the review. By container, then by action
    continues: list[RunTotals] | None = None  # what earlier live runs landed of the same work, newest first
    planned: Totals | None = None
    landed: Totals | None = None
    chunks: dict[str, int] | None = None  # the re-stamp's counters
    project_names: dict[str, str] | None = None  # by id, for the report. A sealed project has none
    eagle_ids: dict[str, str] | None = None  # of the matched projects, as a live run found them. Restore needs them

    def show(self, totals: Totals | None, *, is_live: bool) -> None:
        """Copy into the job's counters what a dry run would do, or what a live one did. None stands for unknown."""

    def write_into(self, result: Result) -> None:
        if result.account and self.counters and result.live:
            self.show(self.landed if result.began_writing else Totals(), is_live=True)
        elif result.account and self.counters and self.planned:
            self.show(self.planned, is_live=False)
        super().write_into(result)
