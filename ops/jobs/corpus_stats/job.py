"""The parameters, outcome and steps of a corpus-stats run."""

from __future__ import annotations

from pathlib import Path
from typing import Self

from pydantic import AwareDatetime, BaseModel, Field, model_validator

from ops.errors import Refused
from ops.jobs.corpus_stats.compare import Differences, compare
from ops.jobs.corpus_stats.lists import check_quality, list_by_project
from ops.jobs.corpus_stats.store import FOLDER, Counts, StoredSnapshot, rows_of
from ops.jobs.corpus_stats.take import take_snapshot
from ops.runs.job import Job, step
from ops.runs.outcome import JobOutcome
from ops.runs.parameters import Parameters, Switch
from ops.runs.paths import RunPath


class CorpusCounters(Counts):  # snake_case in result.json, like the snapshot's columns
    quality: dict[str, int | None] | None = Field(description="The rows that each quality check found")
    changes: dict[str, Differences] | None = Field(
        description="For projects and for documents, the ids that differ from the earlier snapshot"
    )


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


class CorpusStatsParameters(Parameters):
    skip_chunks: Switch = Field(default=False, description="Don't count chunks, which is most of the cost in RU.")
    since: RunPath | None = Field(
        default=None, description="Show what changed since this earlier run or snapshot folder."
    )
    snapshot: RunPath | None = Field(
        default=None, description="Open this run or snapshot folder instead of taking a snapshot."
    )

    @model_validator(mode="after")
    def _skips_only_when_taking(self) -> Self:
        if self.snapshot and self.skip_chunks:
            raise ValueError("skip_chunks is for taking a snapshot, and snapshot opens one. Give one of them")
        return self


class CorpusStats(Job[CorpusStatsParameters]):
    name = "corpus_stats"
    parameters_type = CorpusStatsParameters
    outcome_type = CorpusStatsOutcome

    outcome: CorpusStatsOutcome

    def aim(self) -> None:
        """Choose the target. A run that opens a snapshot has none: it uses no service variable and no sandbox."""
        if self.parameters.snapshot:
            self.result.parameters = self.parameters.model_dump(mode="json")
        else:
            super().aim()

    @property
    def snapshot_folder(self) -> Path:
        if self.run.has_ended and not self.outcome.counted:
            raise Refused(f"This run has no snapshot, because it ended as {self.result.status}. {self.result.message}")
        return self.run.folder.path / FOLDER

    def prepare(self) -> None:
        self.outcome.counters = dict.fromkeys(CorpusCounters.model_fields)
        self._given = StoredSnapshot.open(self.parameters.snapshot) if self.parameters.snapshot else None
        self._earlier = StoredSnapshot.open(self.parameters.since) if self.parameters.since else None
        if self._given:
            self._adopt_target_of(self._given)
        if self._earlier:
            self._check_comparable(self._earlier)

    @step
    def load(self) -> None:
        """Take a snapshot into the run folder, or copy the given one there, so that the report needs nothing else."""
        if self._given:
            self._given.copy_to(self.snapshot_folder)
        else:
            take_snapshot(self.run, self.snapshot_folder, count_chunks=not self.parameters.skip_chunks)
            self.outcome.request_charge = self.run.services.meter.request_charge
        self._snapshot = StoredSnapshot.open(self.snapshot_folder)
        self._counters = CorpusCounters(**dict(self._snapshot.manifest.counts), quality=None, changes=None)
        self.outcome.counters = self._counters
        projects = rows_of(self._snapshot.table("projects"))
        self.outcome.project_names = {project["id"]: project["name"] for project in projects if project["name"]}
        list_by_project(self.run, self._snapshot)

    @step
    def check_quality(self) -> None:
        self._counters.quality = check_quality(self.run, self._snapshot)
        if exposed := self._counters.quality["public_under_non_public"]:
            self.run.warn(f"Public documents in a project that isn't public: {exposed:,}. “Data quality” lists them.")
            self.result.open_findings = {"exposed": exposed}

    @step
    def compare(self) -> None:
        if not self._earlier:
            return
        changes = {}
        columns = {}
        for name in ("projects", "documents"):
            changes[name], columns[name] = compare(self.run, name, self._earlier, self._snapshot)
        manifest = self._earlier.manifest
        self.outcome.earlier = EarlierSnapshot(taken_at=manifest.taken_at, counts=manifest.counts)
        self.outcome.changed_columns = columns
        self._counters.changes = changes

    def summarize(self) -> None:
        if not (counts := self.outcome.counted):
            return
        chunks = "chunks not counted" if counts.chunks is None else f"{counts.chunks:,} chunks"
        self.result.headline = (
            f"On {self._snapshot.manifest.taken_at:%Y-%m-%d}: {counts.projects:,} projects, "
            f"{counts.documents:,} documents, {chunks}."
        )
        if counts.changes:
            since = counts.changes["documents"]
            self.result.headline += (
                f" Documents since the earlier snapshot: {since.added:,} added, {since.removed:,} removed, "
                f"{since.changed:,} changed."
            )
        self.run.suggest("Explore the snapshot with pandas, on any machine. “The snapshot” has the line that opens it.")

    def _adopt_target_of(self, snapshot: StoredSnapshot) -> None:
        manifest = snapshot.manifest
        result = self.result
        asked = self.parameters.environment
        if asked not in (None, manifest.environment):
            raise Refused(f"The run asks for {asked}, but {snapshot.path} is a snapshot of {manifest.environment}.")
        result.environment = manifest.environment
        result.account = manifest.account
        result.database = manifest.database
        self.run.log.info(f"{self.name}: a snapshot of {result.environment}. Run folder: {self.run.folder.path}")

    def _check_comparable(self, earlier: StoredSnapshot) -> None:
        manifest = earlier.manifest
        result = self.result
        if manifest.environment != result.environment:
            raise Refused(f"since is a snapshot of {manifest.environment}, but this run is of {result.environment}.")
        if self._given and manifest.taken_at > self._given.manifest.taken_at:
            raise Refused("since was taken after snapshot, so every change would be reversed. Swap them.")
        if (manifest.account, manifest.database) != (result.account, result.database):
            self.run.warn(f"The earlier snapshot is of another database: {manifest.database} on {manifest.account}.")
