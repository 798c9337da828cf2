"""Waiting for the run that followed a reset."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from ops.errors import Refused
from ops.jobs.rollout.indexer_history import IndexerHistory
from ops.jobs.rollout.resets import Reset, ResetFiles, ResetProgress, last_reset, progress_of
from ops.runs.parameters import did_you_mean
from ops.runs.run import Run

GIVE_UP_S = 80 * 60.0
FIRST_POLL_S = 0.05
SLOWEST_POLL_S = 30.0


def polls(run: Run, limit_s: float) -> Iterator[None]:
    """Yields at once, and then ever more slowly until the time is up."""
    deadline = time.monotonic() + limit_s
    pause_s = FIRST_POLL_S
    yield
    while (left_s := deadline - time.monotonic()) > 0:
        run.stop.sleep(min(pause_s, left_s))
        pause_s = min(pause_s * 2, SLOWEST_POLL_S)
        yield


def resets_to_watch(run: Run, only: Sequence[str], data_sources: Sequence[str]) -> list[Reset]:
    """Each chosen indexer's latest reset. When none is named, those that are unfinished come before the rest."""
    service = run.services.definitions
    recorded = ResetFiles(run).all()
    indexers = {each["name"]: each for each in service.indexers()}
    aliases = {name: {name, each["targetIndexName"], each["dataSourceName"]} for name, each in indexers.items()}
    known = {name for names in aliases.values() for name in names}
    asked = {*only, *data_sources}
    if unknown := sorted(asked - known):
        raise Refused(f"No live indexer has to do with {unknown[0]}. {did_you_mean(unknown[0], known)}")
    resets = []
    unfinished = []
    for name in (name for name, names in aliases.items() if not asked or names & asked):
        history = IndexerHistory(service.status(name))
        source = service.data_source(indexers[name]["dataSourceName"])
        if reset := last_reset(name, source, history, recorded.get(name)):
            resets.append(reset)
            if name in recorded or progress_of(reset, history).stage != "done":
                unfinished.append(reset)
    if resets:
        return resets if asked else unfinished or resets
    raise Refused(
        "There is no reset to watch, on record here or in the indexers' history.", run.command("rollout", "status")
    )


def follow(run: Run, resets: Sequence[Reset], *, wait: bool) -> list[ResetProgress]:
    """Look at each reset's run, until it ends if `wait` is set, and judge them all."""
    deadline = time.monotonic() + (GIVE_UP_S if wait else 0)
    progresses = [_follow(run, reset, deadline - time.monotonic()) for reset in resets]
    table = run.table("runs", "Runs that followed a reset", ["Indexer", "State", "Rows pulled", "Evidence"])
    for reset, now in zip(resets, progresses, strict=True):
        table.add(reset.indexer, now.stage, now.run.processed if now.run else None, now.evidence)

    def gate(name: str, measure: str, *stages: str) -> bool:
        found = [now.evidence for now in progresses if now.stage in stages]
        return run.gate(name, measure, len(found), remedy=" ".join(found))

    gate("reset_took", "Resets that are owed, or didn't take", "owed", "lost")
    gate("run_succeeded", "Runs that failed", "failed")
    if wait and not gate("run_ended", "Runs that hadn't ended when the wait did", "starting", "running"):
        run.warn(f"Gave up waiting after {GIVE_UP_S / 60:.0f} minutes. The indexer carries on: run watch again.")
    return progresses


def _follow(run: Run, reset: Reset, limit_s: float) -> ResetProgress:
    files = ResetFiles(run)
    recorded = files.all().get(reset.indexer)
    shown = 0
    with run.progress(f"Rows pulled by {reset.indexer}") as progress:
        for _ in polls(run, limit_s):
            now = progress_of(reset, IndexerHistory(run.services.definitions.status(reset.indexer)))
            pulled = now.run.processed if now.run else shown
            progress.advance(pulled - shown)
            shown = pulled
            if not now.is_under_way:
                break
    files.keep_up(recorded, now)
    if now.needs_reset and reset.requested and not recorded:  # made elsewhere, and soon gone from the history
        files.save(reset)
    return now
