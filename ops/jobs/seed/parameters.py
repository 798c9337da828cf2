"""What a seed can be asked to do."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from ops.demi.fetch import PAGES_IN_FLIGHT
from ops.engine import PlannedParameters
from ops.runs.parameters import CommaSeparated, KeepIds, Positive, Switch, WholeNumber, did_you_mean

STAGES = ("projects", "documents", "boundaries")
IncludeUnpublished = Annotated[Switch, Field(description="Also delete surplus rows that Eagle may only be hiding.")]


def _stages(names: tuple[str, ...]) -> tuple[str, ...]:
    """Check the names of the stages, and return them in the order in which they must run."""
    for name in names:
        if name.lower() not in STAGES:
            raise ValueError(f"has no stage {name!r}. {did_you_mean(name, STAGES)}")
    return tuple(stage for stage in STAGES if stage in map(str.lower, names))


class SeedParameters(PlannedParameters):
    only: Annotated[tuple[str, ...], CommaSeparated, AfterValidator(_stages)] | None = Field(
        default=None, description="Stages to write, of projects, documents and boundaries. Defaults to all three."
    )
    limit_documents: Positive | None = Field(default=None, description="Fetch only the first N documents.")
    pages_in_flight: Annotated[WholeNumber, Field(ge=1, le=8)] = Field(
        default=PAGES_IN_FLIGHT, description="Eagle pages asked for at once, 1 to 8."
    )
    reconcile: Switch = Field(default=False, description="Also delete the rows that Eagle no longer serves.")
    keep_ids: KeepIds = None
    include_unpublished: IncludeUnpublished = False

    def decides(self, name: str) -> object:
        return self.stages if name == "only" else super().decides(name)

    @property
    def stages(self) -> tuple[str, ...]:
        """The containers to write. A scoped run leaves out the boundaries, since none is under a project."""
        return self.only or (STAGES[:2] if self.project or self.ids else STAGES)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        reasons = []
        if self.limit_documents and "documents" not in self.stages:
            reasons.append("limit_documents needs the documents stage, which only leaves out")
        if self.reconcile and not {"projects", "documents"} <= set(self.stages):
            reasons.append("reconcile needs both the projects and the documents stage")
        if self.reconcile and self.limit_documents:
            reasons.append("reconcile can't go with limit_documents: every row past the limit would look deleted")
        if self.limit_documents and (self.project or self.ids):
            reasons.append("limit_documents can't go with project or ids, which say what to fetch")
        if self.project and self.only == ("boundaries",):
            reasons.append("project has no boundaries under it")
        if self.include_unpublished and not self.reconcile and not self.plan:
            reasons.append("include_unpublished has no effect without reconcile")
        if reasons:
            raise ValueError(". ".join(reasons))
        return self
