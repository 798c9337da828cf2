"""What an indexer's execution history says. Only the service's own times are compared, so our clock can be wrong."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from ops.model.rows import Row

NO_MARK = -1
KEPT_ENTRIES = 50
TIME_LIMIT = "execution time quota"  # in the message of a run that the service stopped, mostly after two hours


@dataclass(frozen=True)
class IndexerRun:
    status: str
    started: datetime
    processed: int
    failure: str  # empty unless it failed
    is_cut_short: bool  # by the service's time limit, which is no failure: the next run carries on from its mark
    first_mark: float | None
    last_mark: float | None

    @classmethod
    def read(cls, entry: Row) -> Self:
        failure = ""
        is_cut_short = TIME_LIMIT in (entry.get("errorMessage") or "").lower()
        if ("fail" in entry["status"].lower() and not is_cut_short) or entry.get("itemsFailed"):
            failure = entry.get("errorMessage") or f"{entry['status']}, with {entry.get('itemsFailed')} rows failed"
        return cls(
            entry["status"],
            datetime.fromisoformat(entry["startTime"]),
            entry.get("itemsProcessed") or 0,
            failure.rstrip("."),
            is_cut_short and not failure,
            _mark(entry.get("initialTrackingState")),
            _mark(entry.get("finalTrackingState")),
        )

    @property
    def is_running(self) -> bool:
        return self.status == "inProgress"

    @property
    def succeeded(self) -> bool:
        return not (self.is_running or self.failure or self.is_cut_short)

    @property
    def is_full_pull(self) -> bool:
        """Whether it began without a high-water mark. A run under way may not have said yet."""
        return self.first_mark == NO_MARK or (self.first_mark is None and not self.is_running)


class IndexerHistory:
    def __init__(self, status: Row) -> None:
        entries = [IndexerRun.read(entry) for entry in reversed(status.get("executionHistory") or [])]
        latest = status.get("lastResult") and IndexerRun.read(status["lastResult"])
        if latest and latest.started not in (entry.started for entry in entries):  # the history may lag behind it
            entries.append(latest)
        self.entries = sorted(entries, key=lambda entry: entry.started)
        self.runs = [entry for entry in self.entries if entry.status != "reset"]
        self.resets = [entry.started for entry in self.entries if entry.status == "reset"]

    @property
    def is_busy(self) -> bool:
        """Whether a run is under way. The top-level status can't tell: it says "running" of any healthy indexer."""
        return bool(self.runs) and self.runs[-1].is_running

    @property
    def last_ended(self) -> IndexerRun | None:
        return next((run for run in reversed(self.runs) if not run.is_running), None)

    @property
    def mark(self) -> float | None:
        """The `_ts` up to which rows have been pulled, and won't be again."""
        for entry in reversed(self.entries):
            if entry.status == "reset":
                return NO_MARK
            mark = entry.first_mark if entry.is_running or entry.last_mark is None else entry.last_mark
            if mark is not None:
                return mark
        return None

    def has_forgotten(self, moment: datetime | None) -> bool:
        return len(self.entries) >= KEPT_ENTRIES and (moment is None or self.entries[0].started > moment)


def _mark(tracking_state: str | None) -> float | None:
    """The high-water mark in a tracking state, whose key the service spells in either case."""
    try:
        return float(json.loads((tracking_state or "{}").lower())["highwatermark"])
    except (ValueError, TypeError, KeyError):
        return None
