"""An indexer's execution history, and the judgement of its health."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Self

from pydantic import TypeAdapter

from ops.model.rows import Row

Health = Literal["no_indexer", "hung", "disabled", "no_schedule", "failed", "late", "healthy"]

FROM_THE_START = -1  # the high-water mark of an indexer that is new, or has been reset
KEPT_ENTRIES = 50  # the length of the history that the service keeps
LATE_AFTER = timedelta(minutes=30)  # past the time at which the schedule should have started a run
HUNG_AFTER = timedelta(hours=25)  # the service stops a run after 2 hours, or after 24 in its private environment


@dataclass(frozen=True)
class IndexerRun:
    status: str
    started: datetime
    processed: int
    failure: str  # empty unless the run failed
    hit_time_limit: bool  # which isn't a failure: the next run continues from this one's high-water mark
    initial_high_water_mark: float | None
    final_high_water_mark: float | None

    @classmethod
    def read(cls, entry: Row, is_time_limit: Callable[[str], bool]) -> Self:
        failure = ""
        hit_time_limit = is_time_limit(entry.get("errorMessage") or "")
        if ("fail" in entry["status"].lower() and not hit_time_limit) or entry.get("itemsFailed"):
            failure = entry.get("errorMessage") or f"{entry['status']}, with {entry.get('itemsFailed')} rows failed"
        return cls(
            entry["status"],
            datetime.fromisoformat(entry["startTime"]),
            entry.get("itemsProcessed") or 0,
            failure.rstrip("."),
            hit_time_limit and not failure,
            high_water_mark_in(entry.get("initialTrackingState")),
            high_water_mark_in(entry.get("finalTrackingState")),
        )

    @property
    def is_running(self) -> bool:
        return self.status == "inProgress"

    @property
    def succeeded(self) -> bool:
        return not (self.is_running or self.failure or self.hit_time_limit)

    @property
    def is_full_pull(self) -> bool:
        """Whether the run began without a high-water mark. A run in progress may not show its tracking state yet."""
        initial = self.initial_high_water_mark
        return initial == FROM_THE_START or (initial is None and not self.is_running)


class IndexerHistory:
    """An indexer's runs and resets, oldest first."""

    def __init__(self, entries: Iterable[IndexerRun] = ()) -> None:
        self.entries = sorted(entries, key=lambda entry: entry.started)
        self.runs = [entry for entry in self.entries if entry.status != "reset"]
        self.resets = [entry.started for entry in self.entries if entry.status == "reset"]

    @classmethod
    def read(cls, status: Row, is_time_limit: Callable[[str], bool]) -> Self:
        """Parse a reply to Get Indexer Status. `is_time_limit` recognizes the message of a run that timed out."""
        entries = [IndexerRun.read(entry, is_time_limit) for entry in reversed(status.get("executionHistory") or [])]
        latest = status.get("lastResult") and IndexerRun.read(status["lastResult"], is_time_limit)
        if latest and latest.started not in (entry.started for entry in entries):  # executionHistory may lag
            entries.append(latest)
        return cls(entries)

    @property
    def is_busy(self) -> bool:
        """Whether a run is in progress. The reply's top-level status is "running" even between runs."""
        return bool(self.runs) and self.runs[-1].is_running

    @property
    def last_ended(self) -> IndexerRun | None:
        return next((run for run in reversed(self.runs) if not run.is_running), None)

    @property
    def high_water_mark(self) -> float | None:
        """The `_ts` up to which the indexer has pulled rows, and won't pull them again. None if no entry shows it."""
        for entry in reversed(self.entries):
            if entry.status == "reset":
                return FROM_THE_START
            if entry.final_high_water_mark is not None and not entry.is_running:
                return entry.final_high_water_mark
            if entry.initial_high_water_mark is not None:
                return entry.initial_high_water_mark
        return None

    def has_hung(self, now: datetime) -> bool:
        return self.is_busy and now - self.runs[-1].started > HUNG_AFTER

    def has_dropped(self, moment: datetime | None) -> bool:
        """Say whether the history is full, and no longer reaches back to `moment`."""
        return len(self.entries) >= KEPT_ENTRIES and (moment is None or self.entries[0].started > moment)


def high_water_mark_in(tracking_state: object) -> float | None:
    """Parse a tracking state: a bare number, or JSON with a highWaterMark key in either case."""
    try:
        state = json.loads(str(tracking_state).lower())
        number = float(str(state["highwatermark"] if isinstance(state, dict) else state))
    except (ValueError, KeyError):
        return None
    return number if math.isfinite(number) else None


def judge_health(
    definition: Row | None, history: IndexerHistory, now: datetime, others: Iterable[IndexerHistory] = ()
) -> Health:
    """Judge an indexer. `others` are the service's other indexers, and are consumed only if this one is overdue."""
    if definition is None:
        return "no_indexer"
    if history.has_hung(now):
        return "hung"
    if definition.get("disabled"):
        return "disabled"
    if not definition.get("schedule"):
        return "no_schedule"
    if history.last_ended and history.last_ended.failure:
        return "failed"
    interval = TypeAdapter(timedelta).validate_python(definition["schedule"]["interval"])
    if history.is_busy or not history.entries or now <= history.entries[-1].started + interval + LATE_AFTER:
        return "healthy"
    # A service with one search unit runs one indexer at a time, so this one may be waiting for its turn.
    return "healthy" if any(other.is_busy and not other.has_hung(now) for other in others) else "late"
