"""What a verify can be asked to do."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from ops.engine import PlannedParameters
from ops.runs.parameters import KeepIds, Location, Switch


class VerifyParameters(PlannedParameters):
    skip_eagle: Switch = Field(default=False, description="Compare only DEMI's own layers, and never ask Eagle.")
    skip_chunks: Switch = Field(default=False, description="Leave out the chunks and their index.")
    comments: Switch = Field(default=False, description="Compare each comment period's comments with Eagle too.")
    accept: Location | None = Field(
        default=None, description="Rows of an earlier findings.csv, which are then listed apart and raise no alert."
    )
    keep_ids: KeepIds = None

    @model_validator(mode="after")
    def _is_reviewed_or_scoped(self) -> Self:
        if self.live and not (self.plan or self.project or self.ids):
            raise ValueError("A live verify of everything needs plan: the run folder of a dry one that was reviewed")
        if self.comments and self.skip_eagle:
            raise ValueError("comments are compared with Eagle, which skip_eagle leaves out")
        return self
