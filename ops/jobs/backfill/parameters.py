"""The backfill's flags."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ops.runs.parameters import Identifier, Location, Positive, Switch, WholeNumber, WritingParameters

Scope = Literal["corpus", "project", "pending"]


class BackfillParameters(WritingParameters):
    project: Identifier | None = Field(default=None, description="Walk this one project.")
    pending: Switch = Field(default=False, description="Walk only the documents flagged parentFieldsPending.")
    force: Switch = Field(default=False, description="Patch every chunk, even one that is right.")
    concurrency: Annotated[WholeNumber, Field(ge=1, le=8)] = Field(
        default=2, description="Partitions walked at once, 1 to 8."
    )
    max_attempts: Annotated[WholeNumber, Field(ge=1, le=20)] = Field(
        default=12, description="Tries for each request, 1 to 20."
    )
    state: Location | None = Field(
        default=None, description="A corpus walk's checkpoints. Defaults to ./backfill-chunk-parent-fields.state.json."
    )
    max_surplus: Positive | None = Field(
        default=None, description="Raise the ceiling on deleting orphaned index rows to this many."
    )
    skip_order_checks: Switch = Field(default=False, description="Write even though an earlier step is owed.")

    @model_validator(mode="after")
    def _has_one_scope(self) -> Self:
        if self.project and self.pending:
            raise ValueError("project and pending are two scopes. Give one of them")
        return self

    @property
    def scope(self) -> Scope:
        return "pending" if self.pending else "project" if self.project else "corpus"
