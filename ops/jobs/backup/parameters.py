"""The backup's parameters."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from ops.backups.stores import Place
from ops.runs.parameters import MaxSurplus, Parameters, Switch
from ops.runs.selectors import Ids


class BackupParameters(Parameters):
    to: Place | None = Field(default=None, description="A folder, or a Blob container's URL. Defaults to backups/.")
    forget: Ids | None = Field(
        default=None, description="Save nothing, and erase these documents' text from every backup there."
    )
    live: Switch = Field(default=False, description="With forget, erase. Otherwise only say what would be erased.")
    max_surplus: MaxSurplus = None

    @model_validator(mode="after")
    def _only_a_forget_is_live(self) -> Self:
        if (self.live or self.max_surplus) and self.forget is None:
            raise ValueError("live and max_surplus are only for forget. A backup always saves")
        return self

    @property
    def is_live(self) -> bool:
        return self.live

    @property
    def own_mode(self) -> str | None:
        return None if self.forget else "save"
