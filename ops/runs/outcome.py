"""What a job found and did, as a typed model. result.json holds it under `counters` and `details`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel

from ops.runs.folder import RunFolder
from ops.runs.forecast import Forecast
from ops.runs.result import Part, Result


class JobOutcome(Part):
    """A job's subclass gives `counters` a type, and adds a field for each detail. A part is None until it is whole."""

    counters: Any = None
    forecast: Forecast | None = None

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls.model_validate(result.details | ({"counters": result.counters} if result.counters else {}))

    def write_into(self, result: Result) -> None:
        details = _as_json(self)
        result.counters |= details.pop("counters", None) or {}
        result.details |= details


def _as_json(outcome: JobOutcome) -> dict[str, Any]:
    """A detail or a counter that the job hasn't come to is left out. One that it set to None is null: unknown."""
    left_out: dict[str, Any] = dict.fromkeys(_never_set(outcome), True)
    if isinstance(outcome.counters, BaseModel):
        left_out["counters"] = _never_set(outcome.counters)
    return outcome.model_dump(mode="json", by_alias=True, exclude=left_out)


def _never_set(model: BaseModel) -> set[str]:
    return {name for name, value in model if value is None} - model.model_fields_set


Outcome_co = TypeVar("Outcome_co", bound=JobOutcome, covariant=True)


@dataclass(frozen=True)
class SavedRun(Generic[Outcome_co]):
    """A run as its folder records it: what a report shows, and what a later run looks back on."""

    folder: RunFolder
    result: Result
    outcome: Outcome_co
