"""Resets, from the moment one is owed until its run has ended.

Any machine can read where one stands. Until it is made, a note in the data source's description says that it is owed.
After that, the indexer's history shows it. A file on the machine that made it outlasts the history's 50 entries.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal, Self
from urllib.parse import quote

from pydantic import AwareDatetime, BaseModel, ValidationError

from ops.clients.decoding import read_json
from ops.errors import Failed, Refused
from ops.jobs.rollout.indexer_history import IndexerHistory, IndexerRun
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
    run_started: AwareDatetime | None = None  # of the run that proved that the reset took

    @classmethod
    def in_history(cls, indexer: str, history: IndexerHistory) -> Self | None:
        """The last reset that the service remembers, for one that was made from another machine."""
        if not history.resets:
            return None
        just_before = history.resets[-1] - timedelta(microseconds=1)
        return cls(indexer=indexer, reason="an earlier reset didn't end well", requested=True, after=just_before)


@dataclass(frozen=True)
class ResetProgress:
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
    """The indexer's latest reset, owed or made, by whichever machine."""
    if name in resets_owed(data_source):
        return Reset(indexer=name, reason="an earlier apply didn't get as far as the reset")
    if recorded and not _was_repeated(recorded, history):
        return recorded
    return Reset.in_history(name, history)


def _was_repeated(reset: Reset, history: IndexerHistory) -> bool:
    since = [moment for moment in history.resets if reset.after is None or moment > reset.after]
    return reset.requested and len(since) > 1


def progress_of(reset: Reset, history: IndexerHistory) -> ResetProgress:
    """How far the reset has got, by the earliest full pull after it and never by a later tick."""
    name = reset.indexer
    if not reset.requested:
        return ResetProgress("owed", f"A reset of {name} is owed, because {reset.reason}.")
    runs = [run for run in history.runs if reset.after is None or run.started > reset.after]
    if run := next((run for run in runs if run.is_full_pull), None):
        return _of_the_run(name, _carried_on(run, runs[runs.index(run) + 1 :]))
    if history.has_forgotten(reset.run_started or reset.after):
        # A failed run keeps its mark, so once the reset took, any later success has pulled all that was left.
        if reset.run_started and any(run.succeeded for run in runs):
            return ResetProgress("done", f"The reset of {name} took, and it has run to the end since.")
        evidence = f"The history of {name} no longer shows that its reset took and was run to the end."
        return ResetProgress("lost", evidence)
    if not runs:
        evidence = f"{name} was reset, and its run hasn't begun. It may wait behind another indexer."
        return ResetProgress("starting", evidence)
    if all(run.first_mark is None for run in runs):
        pulled = f"has pulled {runs[-1].processed:,} rows, and doesn't say yet where it began"
        return ResetProgress("starting", f"{name} was reset. The run that followed {pulled}.", runs[-1])
    return ResetProgress("lost", f"The reset of {name} didn't take: the next run began at the old high-water mark.")


def _carried_on(run: IndexerRun, later: list[IndexerRun]) -> IndexerRun:
    """One pull, which goes on in the next run for as long as the service's time limit cuts it short."""
    for following in later:
        if run.is_cut_short:
            run = replace(following, started=run.started, processed=run.processed + following.processed)
    return run


def _of_the_run(name: str, run: IndexerRun) -> ResetProgress:
    which = f"The run of {name} that followed the reset, begun {_minute(run.started)},"
    if run.is_running:
        return ResetProgress("running", f"{which} has pulled {run.processed:,} rows so far.", run)
    if run.is_cut_short:
        stopped = f"reached the service's time limit after {run.processed:,} rows. The next run carries on from there."
        return ResetProgress("running", f"{which} {stopped}", run)
    if run.failure:
        return ResetProgress("failed", f"{which} failed: {run.failure}.", run)
    return ResetProgress("done", f"{which} pulled {run.processed:,} rows.", run)


def _minute(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


class ResetFiles:
    """One file an indexer, in the target's state folder. A run that can't write there goes on without."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._folder = self._path("").parent

    def all(self) -> dict[str, Reset]:
        resets = map(_read, sorted(self._folder.glob("reset-*.json")))
        return {reset.indexer: reset for reset in resets}

    def save(self, reset: Reset) -> None:
        with self._writing():
            replace_file(self._path(reset.indexer), reset.model_dump_json(indent=1).encode())

    def keep_up(self, recorded: Reset | None, now: ResetProgress) -> None:
        """Keep what the history now shows of a recorded reset, unless an apply has recorded a newer one meanwhile."""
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
            "Delete it, and run apply with --datasources to reset the indexer."
        ) from error
