"""What a corpus-stats run found. Its keys in result.json are snake_case, like the snapshot's columns."""

from __future__ import annotations

from pydantic import AwareDatetime, BaseModel, Field

from ops.jobs.corpus_stats.store import Counts
from ops.runs.outcome import JobOutcome


class Differences(BaseModel):
    """The number of ids with each kind of difference between two snapshots. `changed` includes the last two kinds."""

    added: int = 0
    removed: int = 0
    changed: int = 0
    unchanged: int = 0
    became_public: int = 0
    no_longer_public: int = 0


class CorpusCounters(Counts):
    quality: dict[str, int | None] | None  # by check
    changes: dict[str, Differences] | None  # by table


class EarlierSnapshot(BaseModel):
    taken_at: AwareDatetime
    counts: Counts


class CorpusStatsOutcome(JobOutcome):
    counters: CorpusCounters | dict[str, None] | None = None  # every key is null until there is a snapshot
    project_names: dict[str, str] | None = None  # by id, for the report. A sealed project has none
    request_charge: float | None = None  # of this run, if it took the snapshot
    earlier: EarlierSnapshot | None = None
    changed_columns: dict[str, dict[str, int]] | None = Field(default=None, alias="changed_columns")

    @property
    def counted(self) -> CorpusCounters | None:
        return self.counters if isinstance(self.counters, CorpusCounters) else None
