"""What a takedown can be asked to do."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ops.engine import PlannedParameters
from ops.runs.links import with_links_as_ids
from ops.runs.parameters import Text
from ops.runs.selectors import Ids

MAX_REASON = 1000


class TakedownParameters(PlannedParameters):
    ids: Annotated[Ids, BeforeValidator(with_links_as_ids)] | None = Field(
        default=None, description="The documents and projects: ids or links as in a,b, or a file of ids. Required."
    )
    reason: Annotated[Text, Field(max_length=MAX_REASON)] | None = Field(
        default=None, description="Why, for the audit trail and the report. Required."
    )
    level: Annotated[Literal["staff", "team"], BeforeValidator(lambda value: str(value).strip().lower())] = Field(
        default="staff", description="Who may still see them."
    )

    @model_validator(mode="after")
    def _says_what_and_why(self) -> Self:
        wanted = {
            "ids is required: the documents or projects to take down, by id or link": self.ids or self.project,
            "reason is required: why they must come down, for the audit trail": self.reason,
        }
        if not self.plan and (missing := [text for text, value in wanted.items() if not value]):
            raise ValueError(". ".join(missing))
        return self
