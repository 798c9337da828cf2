"""The writes of a live `apply`: PUT the definitions, then reset each indexer and confirm that the reset took effect."""

from __future__ import annotations

from collections.abc import Collection

from ops.clients.azure import ServiceError
from ops.errors import Failed
from ops.jobs.rollout.outcome import ApplyCounters
from ops.jobs.rollout.planning import DefinitionPlan, Put
from ops.jobs.rollout.resets import Reset, ResetFiles, ResetProgress, progress_of
from ops.jobs.rollout.watch import polls
from ops.model.indexers import IndexerHistory
from ops.model.rows import Row
from ops.model.search_definitions import (
    ETAG,
    changes,
    for_put,
    identity_of,
    resets_owed,
    with_live_sign_in,
    with_resets_owed,
    with_sign_in,
)
from ops.runs.run import Run

# The pause between a reset and its run, at each attempt. A run started too soon keeps the old high-water mark.
PAUSES_S = (0.5, 5.0, 20.0, 40.0)
PATIENCE_S = 60.0  # how long to wait for a scheduled run to end, or for our run to appear in the history
NOTE_ATTEMPTS = 3
PRECONDITION_FAILED = 412


class DefinitionApplier:
    def __init__(self, run: Run, plan: DefinitionPlan) -> None:
        self._run = run
        self._plan = plan
        self._service = run.writers().definitions()
        self._files = ResetFiles(run)

    def apply(self, counters: ApplyCounters) -> list[Reset]:
        """Make the PUTs and then the resets, counting each as it succeeds. Returns the resets."""
        plan = self._plan
        for name in plan.owed.keys() - _noted_by_their_own_put(plan):
            self._update_note(name, owed=plan.owed[name])
        for put in plan.puts:
            self._run.safe_point()
            self._put(put)
            counters.put += 1
            self._run.log.info(f"PUT the {put.title}.")
        created = {put.name: put.desired for put in plan.puts if put.kind == "indexers" and put.live is None}
        made = []
        for reset in plan.resets:
            if reset.indexer not in created:
                made.append(self._reset(reset))
            elif not created[reset.indexer].get("disabled"):  # a new indexer makes a full pull at once, unasked
                made.append(self._record(reset, requested=True))
            counters.reset += 1
            for name in (name for name, indexers in plan.owed.items() if reset.indexer in indexers):
                self._update_note(name, made=reset.indexer)
        return made

    def _put(self, put: Put) -> None:
        body = put.desired
        if put.kind == "datasources":
            body = with_sign_in(body, put.sign_in) if put.sign_in else with_live_sign_in(body, put.live or {})
            body = with_resets_owed(body, self._plan.owed.get(put.name, ()))
        try:
            self._service.put(put.kind, body, put.live[ETAG] if put.live else None)
        except ServiceError as error:
            if error.status != PRECONDITION_FAILED:
                raise
            # The etag may have been changed by our own PUT whose reply was lost, by our note, or by a no-op write.
            now = self._service.get(put.kind, put.name)
            if now is None or not (_is_alike(put, now, body) or _is_alike(put, now, put.live)):
                raise Failed(
                    f"Someone else changed the {put.title} during this run, and their change was kept. "
                    "Run the dry run again, to see the new diff."
                ) from error
            self._service.put(put.kind, body, now[ETAG])

    def _update_note(self, data_source: str, *, owed: Collection[str] = (), made: str | None = None) -> None:
        """Update the list of owed resets in the live data source's description, and change nothing else."""
        for _ in range(NOTE_ATTEMPTS):
            live = self._service.data_source(data_source)
            indexers = {*resets_owed(live), *owed} - {made or ""}
            if live is None or indexers == resets_owed(live):
                return
            body = with_live_sign_in(with_resets_owed(for_put(live), indexers), live)
            try:
                self._service.put("datasources", body, live[ETAG])
                return
            except ServiceError as error:
                if error.status != PRECONDITION_FAILED:
                    raise
        raise Failed(f"Someone else keeps changing the data source {data_source}. Apply again when they have finished.")

    def _reset(self, owed: Reset) -> Reset:
        name = owed.indexer
        for pause_s in PAUSES_S:
            history = self._wait_until_idle(name)
            self._run.safe_point()
            self._service.reset(name)
            self._run.stop.sleep(pause_s)
            self._service.start(name)
            reset = self._record(owed, requested=True, after=history.entries[-1].started if history.entries else None)
            now = self._wait_for_the_run_to_begin(reset)
            if now.stage == "starting":
                return reset
            if now.run:
                self._run.log.info(f"The reset of {name} took effect.")
                return self._record(reset, run_started=now.run.started)
            self._run.log.info(now.evidence)
        raise Failed(f"The reset of {name} didn't take effect in {len(PAUSES_S)} attempts, and is still owed.")

    def _wait_until_idle(self, name: str) -> IndexerHistory:
        for _ in polls(self._run, PATIENCE_S):
            history = self._service.history(name)
            if not history.is_busy:
                return history
        raise Failed(f"{name} is running, and a reset during a run is lost. The reset is still owed.")

    def _wait_for_the_run_to_begin(self, reset: Reset) -> ResetProgress:
        for _ in polls(self._run, PATIENCE_S):
            now = progress_of(reset, self._service.history(reset.indexer))
            if now.stage != "starting":
                break
        return now

    def _record(self, reset: Reset, **progress: object) -> Reset:
        reset = reset.model_copy(update=progress)
        self._files.save(reset)
        return reset


def _noted_by_their_own_put(plan: DefinitionPlan) -> set[str]:
    """Return the data sources whose own PUT can carry the note, because a crash before it can't hide an owed reset."""
    puts_an_index = any(put.kind == "indexes" for put in plan.puts)
    sources = (put for put in plan.puts if put.kind == "datasources")
    return {put.name for put in sources if put.changes_what_is_pulled or not puts_an_index}


def _is_alike(put: Put, now: Row, known: Row | None) -> bool:
    return known is not None and identity_of(now) == identity_of(known) and not changes(put.kind, now, known)
