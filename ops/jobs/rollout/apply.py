"""The PUTs, in the one order that works, and resets that are seen to take."""

from __future__ import annotations

from collections.abc import Collection

from ops.clients.azure import ServiceError
from ops.errors import Failed
from ops.jobs.rollout.indexer_history import IndexerHistory
from ops.jobs.rollout.outcome import ApplyCounters
from ops.jobs.rollout.planning import DefinitionPlan, Put
from ops.jobs.rollout.resets import Reset, ResetFiles, ResetProgress, progress_of
from ops.jobs.rollout.watch import polls
from ops.model.rows import Row
from ops.model.search_definitions import (
    ETAG,
    changes,
    for_put,
    identity_of,
    owing,
    resets_owed,
    signing_in,
    signing_in_as_before,
)
from ops.runs.run import Run

# Between a reset and its run, at each attempt. A run that is asked for too soon starts from the old mark.
PAUSES_S = (0.5, 5.0, 20.0, 40.0)
PATIENCE_S = 60.0  # for a scheduled run to end, or for ours to show
NOTE_ATTEMPTS = 3
CHANGED = 412


class DefinitionApplier:
    def __init__(self, run: Run, plan: DefinitionPlan) -> None:
        self._run = run
        self._plan = plan
        self._service = run.writers().definitions()
        self._files = ResetFiles(run)

    def apply(self, counters: ApplyCounters) -> list[Reset]:
        """Make the PUTs and then the resets, counting each as it lands. Returns the resets."""
        plan = self._plan
        for name in plan.owed.keys() - _noted_by_their_own_put(plan):
            self._note(name, owed=plan.owed[name])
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
            elif not created[reset.indexer].get("disabled"):  # a new indexer has no mark, and runs at once
                made.append(self._record(reset, requested=True))
            counters.reset += 1
            for name in (name for name, indexers in plan.owed.items() if reset.indexer in indexers):
                self._note(name, made=reset.indexer)
        return made

    def _put(self, put: Put) -> None:
        body = put.desired
        if put.kind == "datasources":
            body = signing_in(body, put.sign_in) if put.sign_in else signing_in_as_before(body, put.live or {})
            body = owing(body, self._plan.owed.get(put.name, ()))
        try:
            self._service.put(put.kind, body, put.live[ETAG] if put.live else None)
        except ServiceError as error:
            if error.status != CHANGED:
                raise
            # It may be our own PUT, whose reply was lost, or our note, or a write that changed nothing.
            now = self._service.get(put.kind, put.name)
            if now is None or not (_is_alike(put, now, body) or _is_alike(put, now, put.live)):
                raise Failed(
                    f"Someone else changed the {put.title} during this run, and their change was kept. "
                    "Run the dry run again, to see how it differs now."
                ) from error
            self._service.put(put.kind, body, now[ETAG])

    def _note(self, data_source: str, *, owed: Collection[str] = (), made: str | None = None) -> None:
        """Change which resets the live data source notes as owed, and nothing else in it."""
        for _ in range(NOTE_ATTEMPTS):
            live = self._service.data_source(data_source)
            indexers = {*resets_owed(live), *owed} - {made or ""}
            if live is None or indexers == resets_owed(live):
                return
            body = signing_in_as_before(owing(for_put(live), indexers), live)
            try:
                self._service.put("datasources", body, live[ETAG])
                return
            except ServiceError as error:
                if error.status != CHANGED:
                    raise
        raise Failed(f"Someone else keeps changing the data source {data_source}. Apply again when they have finished.")

    def _reset(self, owed: Reset) -> Reset:
        name = owed.indexer
        for pause_s in PAUSES_S:
            history = self._when_idle(name)
            self._run.safe_point()
            self._service.reset(name)
            self._run.stop.sleep(pause_s)
            self._service.start(name)
            reset = self._record(owed, requested=True, after=history.entries[-1].started if history.entries else None)
            now = self._first_sign(reset)
            if now.stage == "starting":
                return reset
            if now.run:
                self._run.log.info(f"The reset of {name} took.")
                return self._record(reset, run_started=now.run.started)
            self._run.log.info(now.evidence)
        raise Failed(f"The reset of {name} didn't take in {len(PAUSES_S)} attempts, and is still owed.")

    def _when_idle(self, name: str) -> IndexerHistory:
        for _ in polls(self._run, PATIENCE_S):
            history = IndexerHistory(self._service.status(name))
            if not history.is_busy:
                return history
        raise Failed(f"{name} is running, and a reset during a run is lost. The reset is still owed.")

    def _first_sign(self, reset: Reset) -> ResetProgress:
        for _ in polls(self._run, PATIENCE_S):
            now = progress_of(reset, IndexerHistory(self._service.status(reset.indexer)))
            if now.stage != "starting":
                break
        return now

    def _record(self, reset: Reset, **progress: object) -> Reset:
        reset = reset.model_copy(update=progress)
        self._files.save(reset)
        return reset


def _noted_by_their_own_put(plan: DefinitionPlan) -> set[str]:
    """The data sources whose note can wait: no index is PUT before them, or their difference shows what is owed."""
    puts_an_index = any(put.kind == "indexes" for put in plan.puts)
    sources = (put for put in plan.puts if put.kind == "datasources")
    return {put.name for put in sources if put.changes_what_is_pulled or not puts_an_index}


def _is_alike(put: Put, now: Row, known: Row | None) -> bool:
    return known is not None and identity_of(now) == identity_of(known) and not changes(put.kind, now, known)
