"""What a rollout run found and did. `status` and `apply` each fill their own parts."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field

from ops.model.chunks import ParentFields
from ops.runs.outcome import JobOutcome
from ops.runs.result import Part

StepState = Literal["done", "owed", "waiting", "unknown", "operator"]
CallersSee = Literal["filter dropped", "partially applied", "complete"]


class ApplyCounters(Part):
    """The PUTs and resets that were made, or in a dry run that would be."""

    put: int = Field(description="Definitions that apply PUTs")
    reset: int = Field(description="Indexers that apply resets")


class StatusCounters(Part):
    index_rows: int | None = Field(default=None, description="Rows in the chunks index")
    unstamped_in_index: int | None = Field(
        default=None, description="Of those, rows without the current parentFieldsVersion"
    )
    stranded: int | None = Field(
        default=None, description="Sampled rows that stay null in the index, though Cosmos has a value"
    )
    missing_from_index: int | None = Field(
        default=None, description="Sampled chunks that have no index row, and should"
    )
    not_pulled_yet: int | None = Field(default=None, description="Chunks that await the indexer")
    pending: int | None = Field(default=None, description="Documents flagged as pending")
    poison_total: int | None = Field(default=None, description="Messages in the poison queue")
    poison_owed: int | None = Field(
        default=None, description="Of those seen, messages whose document still needs a repair"
    )
    request_charge: float | None = Field(default=None, description="Request units (RU) spent")

    @classmethod
    def unknown(cls) -> Self:
        """Create counters that result.json shows as null until they are set."""
        return cls.model_validate(dict.fromkeys(cls.model_fields))


class StepReport(Part):
    step: str
    name: str
    state: StepState
    evidence: str


class RolloutOutcome(JobOutcome):
    counters: ApplyCounters | StatusCounters | None = None
    parent_fields: ParentFields | None = None

    # status
    complete: bool | None = None
    steps: list[StepReport] | None = None
    callers_see: CallersSee | None = Field(default=None, alias="callers_see")
    projects: dict[str, int] | None = None  # the number of projects, by what callers see in them
    project_names: dict[str, str] | None = None  # by id, for the report
    causes: dict[str, int] | None = None  # the number of index rows that are behind, by cause
    is_sample: bool | None = Field(default=None, alias="is_sample")
    poison_repairs: list[str] | None = Field(default=None, alias="poison_repairs")

    # apply
    digest: str | None = None
    plan: str | None = None  # the run folder, if this is a dry run that stored a plan
