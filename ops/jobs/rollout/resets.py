"""Tracking an indexer's reset, from when a PUT makes it necessary ("owed") until the full pull after it has ended.

Any machine can see a reset's progress: while it is owed, in a note in the data source's description, and afterwards in
the indexer's history. The machine that made the reset also keeps a file, which outlasts the history's 50 entries.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Literal, Self
from urllib.parse import quote

from pydantic import AwareDatetime, BaseModel, ValidationError

from ops.clients.decoding import read_json
from ops.demi.indexers import minute
from ops.errors import Failed, Refused
from ops.model.indexers import IndexerHistory, IndexerRun
from ops.model.rows import Row
from ops.model.search_definitions import resets_owed
from ops.runs.files import replace_file
from ops.runs.run import Run

Stage = Literal["owed", "starting", "running", "done", "failed", "lost"]


class Reset(BaseModel, frozen=True):
    format: Literal[1] = 1
    indexer: str
    reason: str
    requested: bool = False
    after: AwareDatetime | None = None  # the newest entry of the history when the reset was requested
    run_started: AwareDatetime | None = None  # the start of the run that showed that the reset took effect

    @classmethod
    def in_history(cls, indexer: str, history: IndexerHistory) -> Self | None:
        """Return the last reset in the indexer's history, which another machine may have made."""
        if not history.resets:
            return None
        just_before = history.resets[-1] - timedelta(microseconds=1)
        return cls(indexer=indexer, reason="the last reset had no successful run", requested=True, after=just_before)


@dataclass(frozen=True)
class ResetProgress:
    indexer: str
    stage: Stage
    evidence: str
    run: IndexerRun | None = None

    @property
    def needs_reset(self) -> bool:
        return self.stage in ("owed", "failed", "lost")

    @property
    def is_under_way(self) -> bool:
        return self.stage in ("starting", "running")


def last_reset(name: str, data_source: Row | None, history: IndexerHistory, recorded: Reset | None) -> Reset | None:
    """Return the indexer's latest reset, whether it is owed or was made, on any machine."""
    if name in resets_owed(data_source):
        return Reset(indexer=name, reason="an earlier apply didn't get as far as the reset")
    if recorded and not _was_repeated(recorded, history):
        return recorded
    return Reset.in_history(name, history)


def _was_repeated(reset: Reset, history: IndexerHistory) -> bool:
    since = [moment for moment in history.resets if reset.after is None or moment > reset.after]
    return reset.requested and len(since) > 1


def progress_of(reset: Reset, history: IndexerHistory) -> ResetProgress:
    """Judge a reset by the first full pull after it. A later scheduled run can succeed although that pull failed."""
    name = reset.indexer
    if not reset.requested:
        return ResetProgress(name, "owed", f"A reset of {name} is owed, because {reset.reason}.")
    runs = [run for run in history.runs if reset.after is None or run.started > reset.after]
    if run := next((run for run in runs if run.is_full_pull), None):
        return _progress_of_run(name, _with_continuations(run, runs[runs.index(run) + 1 :]))
    if history.has_dropped(reset.run_started or reset.after):
        # A failed run keeps its high-water mark, so after a reset that took effect, any success pulled the rest.
        if reset.run_started and any(run.succeeded for run in runs):
            return ResetProgress(name, "done", f"The reset of {name} took effect, and a run has succeeded since.")
        evidence = f"The history of {name} no longer shows that its reset took effect and its run finished."
        return ResetProgress(name, "lost", evidence)
    if not runs:
        evidence = f"{name} was reset, and its run hasn't begun. It may wait behind another indexer."
        return ResetProgress(name, "starting", evidence)
    if all(run.initial_high_water_mark is None for run in runs):
        pulled = f"has pulled {runs[-1].processed:,} rows, and doesn't show yet at which high-water mark it began"
        return ResetProgress(name, "starting", f"{name} was reset. The run that followed {pulled}.", runs[-1])
    return ResetProgress(name, "lost", f"The reset of {name} didn't take effect: its run kept the high-water mark.")


def _with_continuations(run: IndexerRun, later: list[IndexerRun]) -> IndexerRun:
    """Merge a run with the later runs that continued it, each time that the service's time limit stopped it."""
    for following in later:
        if run.hit_time_limit:
            run = replace(following, started=run.started, processed=run.processed + following.processed)
    return run


def _progress_of_run(name: str, run: IndexerRun) -> ResetProgress:
    which = f"The run of {name} that followed the reset, begun {minute(run.started)},"
    if run.is_running:
        return ResetProgress(name, "running", f"{which} has pulled {run.processed:,} rows so far.", run)
    if run.hit_time_limit:
        stopped = f"reached the service's time limit after {run.processed:,} rows. The next run carries on from there."
        return ResetProgress(name, "running", f"{which} {stopped}", run)
    if run.failure:
        return ResetProgress(name, "failed", f"{which} failed: {run.failure}.", run)
    return ResetProgress(name, "done", f"{which} pulled {run.processed:,} rows.", run)


class ResetFiles:
    """One file for each indexer, in the target's state folder. A run that can't write there goes on without them."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._folder = self._path("").parent

    def all(self) -> dict[str, Reset]:
        resets = map(_read, sorted(self._folder.glob("reset-*.json")))
        return {reset.indexer: reset for reset in resets}

    def save(self, reset: Reset) -> None:
        with self._writing():
            replace_file(self._path(reset.indexer), reset.model_dump_json(indent=1).encode())

    def update(self, recorded: Reset | None, now: ResetProgress) -> None:
        """Update or delete a reset's file to match its progress, unless an apply has since recorded a newer reset."""
        if recorded is None or self.all().get(recorded.indexer) != recorded:
            return
        if now.stage == "done":
            with self._writing():
                self._path(recorded.indexer).unlink(missing_ok=True)
        elif now.stage == "running" and now.run:
            self.save(recorded.model_copy(update={"run_started": now.run.started}))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._run.log.info(f"Can't write in {self._folder} ({error.strerror}). The service's record is enough.")

    def _path(self, indexer: str) -> Path:
        return self._run.target.state_file(f"reset-{quote(indexer, safe='')}.json")


def _read(path: Path) -> Reset:
    try:
        return Reset.model_validate(read_json(path))
    except (ValidationError, Failed) as error:
        raise Refused(
            f"{path} records a reset that may be owed, but is damaged or from a newer demi-ops. "
            "Delete the file, and run apply with --datasources to reset the indexer."
        ) from error
