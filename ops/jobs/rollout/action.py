"""What the rollout's three actions share: the parameters, and the base class."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ops.jobs.rollout.outcome import RolloutOutcome
from ops.runs.parameters import CommaSeparated, Location, RunPath, Switch, Text, WritingParameters
from ops.runs.run import Run

Names = Annotated[tuple[str, ...], CommaSeparated]
_ONLY_FOR_APPLY = ("live", "no_wait", "replace_sign_in", "plan", "digest")
_NOT_FOR = {"apply": (), "watch": _ONLY_FOR_APPLY, "status": (*_ONLY_FOR_APPLY, "only", "datasources")}


class RolloutParameters(WritingParameters):
    action: Literal["apply", "watch", "status"] = Field(
        default="status", description="Say where the rollout stands, apply the definitions, or watch the indexer."
    )
    definitions: Location | None = Field(
        default=None,
        description="A folder with indexes/, datasources/ and indexers/. Defaults to $SEARCH_DEFINITIONS_DIR.",
    )
    only: Names | None = Field(default=None, description="Only these indexes or indexers. Defaults to all.")
    datasources: Names | None = Field(
        default=None, description="PUT these data sources and reset their indexers, even if they don't differ."
    )
    replace_sign_in: Switch = Field(
        default=False, description="With datasources: replace their sign-in from the DS_ variables."
    )
    no_wait: Switch = Field(default=False, description="With apply: make the reset, and leave the wait to watch.")
    plan: RunPath | None = Field(
        default=None, description="With apply: the folder of a reviewed dry run. Only what it showed is PUT."
    )
    digest: Text | None = Field(default=None, description="With plan: the digest that its report shows.")

    @model_validator(mode="after")
    def _suits_the_action(self) -> Self:
        if stray := [name for name in _NOT_FOR[self.action] if getattr(self, name)]:
            raise ValueError(
                f"{self.action} doesn't take {' or '.join(stray)}. Did you mean apply? If not, leave it out"
            )
        if self.check and self.action == "watch":
            raise ValueError("watch doesn't take check, since it compares nothing. Use status, or a dry apply")
        if self.digest and not self.plan:
            raise ValueError("digest needs plan, the dry run that the digest belongs to")
        if self.replace_sign_in and not (self.datasources or self.plan):
            raise ValueError("replace_sign_in needs datasources, to say whose sign-in to replace")
        return self


class Action:
    """Each step of the job calls the method of the same name. An action overrides those that it needs."""

    def __init__(self, run: Run, parameters: RolloutParameters, outcome: RolloutOutcome) -> None:
        self.run = run
        self.parameters = parameters
        self.outcome = outcome
        self.folder = parameters.definitions or run.target.settings.search_definitions_dir
        self.drift: int | None = None
        self.prepare()

    def prepare(self) -> None: ...
    def read(self) -> None: ...
    def check(self) -> None: ...
    def apply(self) -> None: ...
    def wait(self) -> None: ...
    def summarize(self) -> None: ...
