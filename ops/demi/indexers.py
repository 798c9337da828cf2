"""Reading the indexer of each index: whether it is healthy, and how far it has pulled."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Literal

from ops.errors import Failed
from ops.model.indexers import HUNG_AFTER, Health, IndexerHistory, judge_health
from ops.model.rows import Row
from ops.model.search_definitions import indexer_filling
from ops.runs.services import IndexName, Services

DUE_WITHOUT_A_MARK = timedelta(hours=1)  # the indexers run every five minutes, one at a time


@dataclass(frozen=True)
class Indexer:
    index: str  # the name of the index that it fills
    health: Health | Literal["unread"]
    definition: Row | None = None
    history: IndexerHistory = field(default_factory=IndexerHistory)
    error: Failed | None = None  # why it is unread

    @property
    def name(self) -> str:
        """The indexer's name, or the index's if no indexer is known."""
        return str(self.definition["name"]) if self.definition else self.index

    @property
    def missing_role(self) -> str | None:
        """The role for lack of which the indexer is unread. None after any other failure, such as a refused key."""
        return self.error.missing_role if self.error else None

    @property
    def due_through(self) -> float | None:
        """The `_ts` up to which every row should be in the index. Later rows are waiting for the indexer's next run.

        That is the high-water mark, except after a hung run, when no next run is coming. None is unknown.
        """
        return math.inf if self.health == "hung" else self.history.high_water_mark

    @property
    def is_judged_by_age(self) -> bool:
        """Whether its mark is out of sight for want of a role, or its history shows none."""
        return self.due_through is None and (self.error is None or self.missing_role is not None)

    def due_by(self, now: datetime) -> float | None:
        """Return `due_through`, or else judge by age. No row waits for ever for an indexer that isn't running."""
        if self.is_judged_by_age:
            return (now - DUE_WITHOUT_A_MARK).timestamp()
        if self.due_through is None or self.history.is_busy:
            return self.due_through
        return max(self.due_through, (now - HUNG_AFTER).timestamp())

    @property
    def why_due_is_unknown(self) -> str | None:
        if self.due_through is not None:
            return None
        if self.definition:
            return f"The history of {self.name} has no high-water mark."
        return self.problem or str(self.error)

    @property
    def problem(self) -> str | None:
        """A sentence on why changes aren't reaching the index. None if the indexer is healthy or unread."""
        history = self.history
        match self.health:
            case "no_indexer":
                return f"No indexer fills the {self.index} index."
            case "hung":
                return f"{self.name} has hung: its run began at {minute(history.runs[-1].started)}, and hasn't ended."
            case "disabled":
                return f"{self.name} is disabled."
            case "no_schedule":
                return f"{self.name} has no schedule."
            case "failed" if history.last_ended:
                return f"The last run of {self.name} failed: {history.last_ended.failure:.300}."
            case "late":
                return f"{self.name} is late: no run has begun since {minute(history.entries[-1].started)}."
        return None


def read_indexer(services: Services, index: IndexName) -> Indexer:
    return read_indexers(services, [index])[index]


def read_indexers(services: Services, indexes: Iterable[IndexName]) -> dict[IndexName, Indexer]:
    """Read and judge the indexers of these indexes, with no request made twice. If one fails, all are unread."""
    names = {index: services.index(index).name for index in indexes}
    if not names:
        return {}
    history_of = cache(services.definitions.history)

    def judged(index: str, definitions: list[Row]) -> Indexer:
        own = indexer_filling(index, definitions)
        history = history_of(own["name"]) if own else IndexerHistory()
        others = (history_of(each["name"]) for each in definitions if each is not own)
        return Indexer(index, judge_health(own, history, datetime.now(UTC), others), own, history)

    try:
        definitions = services.definitions.indexers()
        return {index: judged(name, definitions) for index, name in names.items()}
    except Failed as error:
        return {index: Indexer(name, "unread", error=error) for index, name in names.items()}


def minute(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
