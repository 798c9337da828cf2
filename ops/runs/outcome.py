"""The typed model of what a job found and did. result.json stores it under `counters` and `details`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel

from ops.runs.folder import RunFolder
from ops.runs.forecast import Forecast
from ops.runs.grants import Grant
from ops.runs.result import Part, Result


class JobOutcome(Part):
    """A job's subclass types `counters`, and adds a field for each detail. A part is None until it is complete."""

    counters: Any = None
    forecast: Forecast | None = None
    grants: list[Grant] | None = None

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls.model_validate(result.details | ({"counters": result.counters} if result.counters else {}))

    def write_into(self, result: Result) -> None:
        details = _as_json(self)
        result.counters |= details.pop("counters", None) or {}
        result.details |= details


def _as_json(outcome: JobOutcome) -> dict[str, Any]:
    """Dump the outcome. A field that was never set is left out, and a field set to None is null, meaning unknown."""
    left_out: dict[str, Any] = dict.fromkeys(_never_set(outcome), True)
    if isinstance(outcome.counters, BaseModel):
        left_out["counters"] = _never_set(outcome.counters)
    return outcome.model_dump(mode="json", by_alias=True, exclude=left_out)


def _never_set(model: BaseModel) -> set[str]:
    return {name for name, value in model if value is None} - model.model_fields_set


Outcome_co = TypeVar("Outcome_co", bound=JobOutcome, covariant=True)


@dataclass(frozen=True)
class SavedRun(Generic[Outcome_co]):
    """A run as its folder records it, for a report or a later run to read."""

    folder: RunFolder
    result: Result
    outcome: Outcome_co
