"""What a verify found and did."""

from __future__ import annotations

from ops.engine import EngineOutcome, Totals
from ops.jobs.verify.accepted import Acceptance
from ops.runs.result import Part


class VerifyCounters(Part):
    projects: int
    documents: int
    chunks: int | None  # None where the layer was skipped, or couldn't be read
    index_rows: int | None
    other_rows: int | None = None  # of the mirrors and the boundaries
    exposed: int
    missing: int
    stale: int
    accepted: int = 0
    new: int | None  # None without an earlier verify to compare with
    gone: int | None
    on_their_way: int
    repairs: int | None = 0


class ProblemCount(Part):
    severity: str
    text: str
    rows: int
    mend: str


class Remedy(Part):
    note: str
    command: str


class VerifyOutcome(EngineOutcome):
    counters: VerifyCounters | None = None
    unknowns: list[str] | None = None
    skipped: list[str] | None = None  # what the flags, the variables or the roles left out
    acceptances: list[Acceptance] | None = None  # what the accept file held
    takedown: str | None = None  # the command that holds the exposed projects and documents down
    problems: list[ProblemCount] | None = None
    previous: str | None = None  # the run folder of the verify that `new` is measured against
    remedies: list[Remedy] | None = None  # the most urgent first

    def show(self, totals: Totals | None, *, is_live: bool) -> None:
        if self.counters:
            self.counters.repairs = totals.other.get("repairs", 0) if totals else None
