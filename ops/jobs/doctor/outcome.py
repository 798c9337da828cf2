"""What the doctor found."""

from __future__ import annotations

from typing import Literal

from ops.runs.grants import Grant
from ops.runs.outcome import JobOutcome
from ops.runs.result import Part

State = Literal[
    "ok",
    "note",  # worth knowing, and no fault
    "not set",  # optional, and not configured
    "not shown",  # no read can show it
    "failed",
    "unknown",  # the check got no answer, or an inconclusive one
    "skipped",  # a check that must pass first didn't
]
PROBLEMS: tuple[State, ...] = ("failed", "unknown")


class Finding(Part):
    check: str
    state: State
    found: str
    remedy: str = ""
    missing_role: str | None = None


class QueryCost(Part):
    """The cost of a query's first page."""

    form: str
    request_charge: float
    loaded: int | None
    matched: int
    is_whole: bool


class DoctorCounters(Part):
    ok: int
    notes: int
    not_set: int
    not_shown: int
    failed: int
    unknown: int
    skipped: int
    request_charge: float


class DoctorOutcome(JobOutcome):
    counters: DoctorCounters | None = None
    findings: list[Finding] | None = None
    queries: list[QueryCost] | None = None
    variables: dict[str, str] | None = None
    grants: list[Grant] | None = None
