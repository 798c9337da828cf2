"""What a backfill found and did. Its report says what each counter means."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from ops.demi.order_checks import OrderCheck
from ops.jobs.backfill.parameters import Scope
from ops.model.chunks import ParentFields
from ops.runs.outcome import JobOutcome
from ops.runs.result import Part

MAX_POINTS = 120

Point = tuple[int, int, int]  # a time span's first second, its mean RU per second, and its throttled requests


class ScopeCounts(Part):
    partitions: int
    resumed: int = 0
    checkpointed: int = 0
    expected: int
    expected_now: int


class WalkCounts(Part):
    documents: int = 0
    null_project: int = 0
    departed: int = 0
    chunks: int = 0
    planned: int = 0
    skipped: int = 0
    stale_documents: int = 0
    pending_found: int = 0
    reads_planned: int = 0


class StampCounts(Part):
    documents_re_stamped: int = 0
    patched: int = 0
    skipped_newer: int = 0
    chunks_gone: int = 0
    failed_documents: int = 0
    failed_chunks: int = 0
    tokens_raised: int = 0
    pending_cleared: int = 0
    pending_kept: int = 0
    pending_conflicts: int = 0
    pending_missed: int = 0
    nulls_merged: int = 0
    reads_changed: int = 0


class BackfillCounters(StampCounts, WalkCounts, ScopeCounts):
    """Every count, for display. Decisions read the Walk, and never these."""

    pending_left_raised: int
    orphans_found: int | None  # unknown, if none was found and the index wasn't scanned in full
    orphans_kept: int = 0
    orphans_purged: int
    orphans_failed: int
    orphans_capped: int
    documents_losing_text: int | None = None
    orphans_skipped: int
    orphans_skipped_reason: str | None = Field(description="Why a partition couldn't be scanned for orphans")
    status_counts: dict[str, int] = Field(description="Answers from Cosmos by HTTP status, retries included")
    request_charge: float
    chunks_without_document: int | None = None
    unreached: int | None = None


class StateFile(Part):
    path: str
    expected_at: str | None


class BackfillOutcome(JobOutcome):
    # Only the scope is counted until the walk begins.
    counters: BackfillCounters | ScopeCounts | None = Field(default=None, union_mode="left_to_right")
    scope: Scope | None = None
    parent_fields: ParentFields | None = None
    state: StateFile | None = None
    order_checks: list[OrderCheck] | None = None
    stale_by_cause: dict[str, int] | None = None
    stale_by_project: dict[str, int] | None = None
    project_names: dict[str, Any] | None = None
    timeline: list[Point] | None = None
    still_flagged: int | None = None
    summary: str | None = None


def condensed(timeline: Sequence[tuple[int, float, int]]) -> list[Point]:
    """Reduce the meter's timeline to at most MAX_POINTS equal time spans."""
    seconds = max((second + 1 for second, _, _ in timeline), default=0)
    span = max(math.ceil(seconds / MAX_POINTS), 1)
    starts = range(0, seconds, span)
    charges = [0.0] * len(starts)
    throttles = [0] * len(starts)
    for second, charge, throttled in timeline:
        charges[second // span] += charge
        throttles[second // span] += throttled
    return [
        (start, round(charge / min(span, seconds - start)), throttled)
        for start, charge, throttled in zip(starts, charges, throttles, strict=True)
    ]
