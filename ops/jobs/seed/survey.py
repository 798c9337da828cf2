"""The steps that read, plan and gate. A seed and a reconcile review share them, so a review shows what a seed does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from ops.engine.deleting import open_delete_file
from ops.engine.ledger import ACTIONS
from ops.errors import Failed, Refused
from ops.jobs.seed.facts import compare_with_previous
from ops.jobs.seed.intake import Intake
from ops.jobs.seed.keep_ids import read_keep_ids
from ops.jobs.seed.losses import list_by_project, measure_cascade
from ops.jobs.seed.parameters import SeedParameters
from ops.jobs.seed.planning import Planning
from ops.jobs.seed.reconcile import Reconciler
from ops.jobs.seed.reconcile_log import ReconcileLog
from ops.jobs.seed.reviewed import REVIEWED_PARAMETERS, Approval
from ops.jobs.seed.stored import Stored
from ops.jobs.seed.upstream import Upstream
from ops.jobs.seed.work import Work
from ops.model.rows import BadRecord
from ops.runs.job import Job, step
from ops.runs.parameters import Parameters

P = TypeVar("P", bound=Parameters)

COUNTERS = ("fetched", "created", "updated", "unchanged", "moved", "dropped", "surplus", "held", "deleted", "deferred")
NO_SEARCH = "reconcile needs SEARCH_ENDPOINT: without it, deleted text would stay searchable"


class Survey(Job[P]):
    upstream: Upstream
    planning: Planning | None = None

    def begin(self, options: SeedParameters, approval: Approval) -> None:
        run = self.run
        if options.reconcile and not run.services.has_cosmos:
            raise Refused("reconcile needs COSMOS_ENDPOINT: it compares with the stored rows.")
        if options.reconcile and not run.services.has_search:
            if options.live:
                raise Refused(f"A live {NO_SEARCH}.")
            run.warn(f"A live run would be refused, because {NO_SEARCH}.")
        self.options, self._approval = options, approval
        self._keep = read_keep_ids(options.keep_ids) if options.keep_ids else frozenset()
        self.reconcile_log = ReconcileLog(run) if options.reconcile else None
        self._work = Work(run)
        self._intake: Intake | None = None
        self._reconciler: Reconciler | None = None
        self.result.details["options"] = options.model_dump(mode="json", include=set(REVIEWED_PARAMETERS))
        # What a live run has written is known from the start. The rest is unknown until it is measured.
        known = dict.fromkeys(ACTIONS, 0) if options.live else {}
        self.result.counters = {stage: dict.fromkeys(COUNTERS) | known for stage in options.stages}

    @step
    def build_registry(self) -> None:
        with self._reading_sources():
            self.upstream = Upstream(self.run, self.options)
        for stage, rows in (("projects", self.upstream.registry.projects), ("boundaries", self.upstream.boundaries)):
            self.result.counters.get(stage, {}).update(fetched=len(rows), dropped=0)

    @step
    def fetch(self) -> None:
        self._stored = Stored(self.run, self._work, self.upstream.freshness)
        if "documents" in self.options.stages:
            with self._stored.reading_documents(), self._reading_sources():
                self._intake = self.upstream.fetch_documents(self._work)
        self._judge_sources(unreadable=0)
        self.upstream.shapes.judge()
        self._stored.read_the_rest(self.options.stages)
        if self._intake is not None:
            self._intake.report(self.run, self._stored.sealed)
        compare_with_previous(self.run)

    @step
    def plan(self) -> None:
        run, options, upstream, stored = self.run, self.options, self.upstream, self._stored
        for counters in self.result.counters.values():
            counters |= dict.fromkeys((*ACTIONS, "deferred", *(("surplus", "held") if options.reconcile else ())), 0)
        planning = Planning(run, options, upstream, self._work, stored, self._approval)
        for id, problem in self._intake.unusable if self._intake is not None else ():
            planning.gates.refuse("documents", id, problem)
        if self.reconcile_log:
            self._reconciler = Reconciler(
                run, options, self._keep, stored, upstream.freshness, self._approval, self.reconcile_log
            )
        planning.make(self._reconciler)
        self.planning = planning
        if self._reconciler:
            self._describe_deletes(planning, self._reconciler)
        if not run.services.has_cosmos:
            for counters in self.result.counters.values():
                counters |= dict.fromkeys((*ACTIONS, "unchanged"))
        elif not options.live and open_delete_file(run.target).exists():
            run.warn("An earlier live run was cut off in the middle of a delete. The next live run settles it first.")

    @step
    def check(self) -> None:
        assert self.planning is not None
        self.planning.judge()
        if self._reconciler:
            self._reconciler.judge()

    def summarize(self) -> None:
        run, result, planning = self.run, self.result, self.planning
        if planning is None:
            return
        if self.reconcile_log:
            self.reconcile_log.add_the_rest(planning.plan)
        if not run.services.has_cosmos:
            built = ", ".join(f"{counts['fetched']:,} {stage}" for stage, counts in result.counters.items())
            result.headline = f"Read {built}. Compared nothing, because COSMOS_ENDPOINT isn't set."
            run.suggest("Set COSMOS_ENDPOINT and run again, to see what would change.")
            return
        result.headline = planning.ledger.headline()
        if result.status == "passed" and not result.live:
            note = "Nothing needs doing. This would apply the empty plan:" if planning.ledger.is_empty else None
            run.suggest(
                note or "Once this report is approved, apply exactly what it shows:",
                "seed",
                "--live",
                "--plan",
                run.folder.path,
            )
        elif result.failed_gates:
            run.suggest("Deal with the failed gates, then run again. A run that didn't pass has no plan to apply.")

    def _describe_deletes(self, planning: Planning, reconciler: Reconciler) -> None:
        self.result.details["searchConfigured"] = self.run.services.has_search
        list_by_project(self.run, planning.stored, reconciler.surplus_under)
        if not self.options.live:
            measure_cascade(self.run, planning.plan)
        if unknown := sorted(id for id in self._keep if not self._names_a_row(id, planning.stored)):
            self.run.warn(
                f"{len(unknown):,} ids in keep_ids name no stored row, so they spare nothing: {', '.join(unknown[:5])}."
            )
        elif self.options.keep_ids and not self._keep:
            self.run.warn(f"{self.options.keep_ids} holds no ids, so it spares nothing.")

    def _names_a_row(self, id: str, stored: Stored) -> bool:
        is_project = any(id in (row["id"], row.get("eagleId")) for row in stored.projects.values())
        return self._work.is_stored(id) or id in stored.documents_under or is_project

    @contextmanager
    def _reading_sources(self) -> Iterator[None]:
        try:
            yield
        except (Failed, BadRecord):
            self._judge_sources(unreadable=1)
            raise

    def _judge_sources(self, unreadable: int) -> None:
        self.run.gate("sources_whole", "Sources that couldn't be read whole, or fell short of their total", unreadable)
