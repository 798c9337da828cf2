"""What an explain found."""

from __future__ import annotations

from ops.jobs.verify.history import EarlierChange
from ops.runs.outcome import JobOutcome
from ops.runs.result import Part


class BrokenLink(Part):
    severity: str
    kind: str
    id: str
    problem: str
    detail: str


class ExplainOutcome(JobOutcome):
    id: str | None = None
    is_sealed: bool | None = None  # if so, the rest is left out
    seen_by: str | None = None
    layers: dict[str, str] | None = None  # what each holds
    broken: list[BrokenLink] | None = None
    takedown: str | None = None  # the command that holds it down, if it is exposed
    changed_by: list[EarlierChange] | None = None
