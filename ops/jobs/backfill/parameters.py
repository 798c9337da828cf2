"""The backfill's flags."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ops.runs.parameters import Identifier, Location, Positive, Switch, WholeNumber, WritingParameters

Scope = Literal["corpus", "project", "pending"]


class BackfillParameters(WritingParameters):
    dry_run: Switch = False
    project: Identifier | None = None
    pending: Switch = False
    force: Switch = False
    concurrency: Annotated[WholeNumber, Field(ge=1, le=8)] = 2
    max_attempts: Annotated[WholeNumber, Field(ge=1, le=20)] = 12
    state: Location | None = None
    max_ru_per_second: Annotated[WholeNumber, Field(ge=0)] = 4000  # of the account's 5,000, which the live API shares
    max_surplus: Positive | None = None
    skip_order_checks: Switch = False

    @model_validator(mode="after")
    def _without_contradictions(self) -> Self:
        reasons = []
        if self.live and self.dry_run:
            reasons.append("live and dry_run contradict each other. Give one of them")
        if self.project and self.pending:
            reasons.append("project and pending are two scopes. Give one of them")
        if reasons:
            raise ValueError(". ".join(reasons))
        return self

    @property
    def scope(self) -> Scope:
        return "pending" if self.pending else "project" if self.project else "corpus"
