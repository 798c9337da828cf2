"""The seed's steps. A reconcile review takes all but the last, so that it shows just what a seed does."""

from __future__ import annotations

from typing import TypeVar

from ops.demi.selectors import SelectorResolver
from ops.engine.plan import Plan
from ops.engine.review import adopt_keep_ids, adopt_plan
from ops.errors import Refused
from ops.jobs.seed.facts import compare_with_previous
from ops.jobs.seed.fetching import Fetch
from ops.jobs.seed.outcome import SeedOutcome, StageCounters
from ops.jobs.seed.parameters import REVIEWED_PARAMETERS, SeedParameters
from ops.jobs.seed.planning import Planning
from ops.jobs.seed.reconcile_log import ReconcileLog
from ops.runs.job import Job, step
from ops.runs.parameters import Parameters

P = TypeVar("P", bound=Parameters)

NO_SEARCH = "reconcile needs SEARCH_ENDPOINT: without it, deleted text would stay searchable"


class SeedPreview(Job[P]):
    outcome_type = SeedOutcome
    outcome: SeedOutcome
    planning: Planning | None = None

    def begin(self, options: SeedParameters, reviewed: Plan | None, selecting: SelectorResolver) -> None:
        run = self.run
        if options.reconcile and not run.services.has_cosmos:
            raise Refused("reconcile needs COSMOS_ENDPOINT: it compares with the stored rows.")
        if options.reconcile and not run.services.has_search:
            if options.live:
                raise Refused(f"A live {NO_SEARCH}.")
            run.warn(f"A live run would be refused, because {NO_SEARCH}.")
        self.options = options
        self._reviewed = reviewed
        self._selecting = selecting
        self._keep = adopt_keep_ids(run, self.outcome, options.keep_ids, options.plan)
        self._log = ReconcileLog(run) if options.reconcile else None
        self.outcome.reconcile_log = str(self._log.path) if self._log else None
        self.outcome.counters = {stage: StageCounters() for stage in options.stages}

    @step
    def build_registry(self) -> None:
        """Read the stored projects, then join Track and Eagle. This says which partition each document belongs in."""
        self._fetch = Fetch(self.run, self.outcome, self.options, self._selecting, self._reviewed)
        self._fetch.projects_and_boundaries()

    @step
    def fetch(self) -> None:
        """Read the stored documents, then Eagle's."""
        if "documents" in self.options.stages:
            self._fetch.documents()
        self._fetch.judge()
        deletes = self.options.reconcile and self.options.live
        if gone := self._selecting.require_matches(self._fetch.known_ids, deletes=deletes):
            self.run.warn(f"Ids that name no row, and may have been deleted already: {', '.join(sorted(gone)[:5])}.")
        compare_with_previous(self.run, self.outcome)

    @step
    def plan(self) -> None:
        """Decide the deletes, then the projects, then the documents that those cap, then the boundaries."""
        planning = Planning(self.run, self.outcome, self.options, self._fetch, self._keep, self._reviewed, self._log)
        planning.make()
        self.planning = planning
        planning.describe()

    @step
    def check(self) -> None:
        assert self.planning is not None
        self.planning.judge()

    def drift(self) -> int | None:
        assert self.planning is not None
        changes = self.planning.engine.drift
        return None if changes is None else changes + self.planning.left_to_others

    def summarize(self) -> None:
        if self.planning is None:
            return
        engine = self.planning.engine
        if self._log:
            self._log.add_the_rest(engine.draft.plan)
        if self.run.services.has_cosmos:
            afresh = self.options.flags(without=("live", "plan", "digest"))
            engine.summarize("seed", self.parameters.flags(), afresh)
            return
        built = ", ".join(f"{counts.fetched:,} {stage}" for stage, counts in self.outcome.counters.items())
        self.result.headline = f"Read {built}. Compared nothing, because COSMOS_ENDPOINT isn't set."
        self.run.suggest("Set COSMOS_ENDPOINT and run again, to see what would change.")


class Seed(SeedPreview[SeedParameters]):
    name = "seed"
    parameters_type = SeedParameters
    writes = "projects and documents"
    needs_cosmos = False

    def prepare(self) -> None:
        self.begin(
            *adopt_plan(self.run, self.outcome, self.parameters, ("seed", "reconcile_review"), REVIEWED_PARAMETERS)
        )

    @step
    def apply(self) -> None:
        assert self.planning is not None
        self.planning.engine.apply(linked=self.planning.linked)
