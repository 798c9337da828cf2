"""The seed's steps. A reconcile review takes all but the last, so that it shows just what a seed does."""

from __future__ import annotations

from ops.demi.fetch import Fetch, sources_whole
from ops.demi.source_gates import registry_checks, source_fields_check
from ops.engine import EagleDiff, PlannedJob, Policies, compare_with_eagle
from ops.errors import Refused
from ops.jobs.seed import facts, gates, losses
from ops.jobs.seed.outcome import SeedOutcome, StageCounters
from ops.jobs.seed.parameters import SeedParameters
from ops.jobs.seed.reconcile_log import ReconcileLog
from ops.jobs.seed.relinks import report_relinks, was_reviewed
from ops.jobs.seed.surplus import Surplus
from ops.model.ceiling import ceiling
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.relinks import Relink
from ops.model.rows import Row, by_id
from ops.runs.job import step

NO_SEARCH = "reconcile needs SEARCH_ENDPOINT: without it, deleted text would stay searchable"


class SeedPreview(PlannedJob[SeedParameters]):
    outcome_type = SeedOutcome
    outcome: SeedOutcome
    decisive = ("only", "limit_documents", "reconcile", "keep_ids", "include_unpublished")
    applied_by = "seed"

    def prepare(self) -> None:
        run, options = self.run, self.options
        if options.reconcile and not run.services.has_cosmos:
            raise Refused("reconcile needs COSMOS_ENDPOINT: it compares with the stored rows.")
        if options.reconcile and not run.services.has_search:
            if options.live:
                raise Refused(f"A live {NO_SEARCH}.")
            run.warn(f"A live run would be refused, because {NO_SEARCH}.")
        self._keep = self.read_keep_ids(options.keep_ids)
        self._log = ReconcileLog(run) if options.reconcile else None
        self._surplus: Surplus | None = None
        self._left_to_others = 0  # deletes that were cut off, and relinks that need a person
        self.outcome.reconcile_log = str(self._log.path) if self._log else None
        self.outcome.counters = {stage: StageCounters() for stage in options.stages}
        self.skipped += [f"the {stage}" for stage in ("projects", "documents") if stage not in options.stages]
        if options.limit_documents:
            self.skipped.append(f"the documents past the first {options.limit_documents:,}")

    @step
    def build_registry(self) -> None:
        """Read the stored projects, then join Track and Eagle. This says which partition each document belongs in."""
        options = self.options
        self._fetch = Fetch(
            self.run,
            self.selectors,
            options.stages,
            self._keep,
            options.max_surplus,
            options.limit_documents,
            options.pages_in_flight,
            may_relink=self._may_relink,
            record_gate=self.run.record,
        )
        self._fetch.read_projects()
        self.selection = self._fetch.selection
        facts.measure_projects(self._fetch, self.outcome)

    @step
    def fetch(self) -> None:
        """Read the stored documents, then Eagle's."""
        if "documents" in self.options.stages:
            self._fetch.read_documents()
            facts.measure_documents(self._fetch, self.outcome)
        self.run.record(sources_whole(unreadable=0))
        self.run.record(source_fields_check(self._fetch))
        self._fetch.require_the_same_eagle()
        facts.compare_with_previous(self.run, self.outcome)

    @step
    def plan(self) -> None:
        """Decide the deletes, then the projects, then the documents that those cap, then the boundaries."""
        options, fetch = self.options, self._fetch
        draft = self.begin_plan(
            Policies.FOLLOW_EAGLE,
            options.stages,
            fetch.planner,
            fetch,
            keep=fetch.keep,
            include_unpublished=options.include_unpublished,
        )
        surplus = self._surplus = Surplus(fetch, draft)
        if self._log:
            surplus.propose_deletes(self._log)
        self._diff = diff = (
            EagleDiff(draft.plan) if options.stages == ("boundaries",) else compare_with_eagle(self.run, fetch, draft)
        )
        if "projects" in options.stages:
            self._left_to_others += report_relinks(self.run, draft, fetch)
        if "boundaries" in options.stages:
            stored = by_id(fetch.stored_boundaries)
            changes = draft.decide("boundaries", {row["id"]: stored.get(row["id"], []) for row in fetch.boundaries})
            diff.unchanged["boundaries"] = len(fetch.boundaries) - len(changes)
        if self._log:
            surplus.note_unknown_parents(diff.without_a_parent, self._log)
        elif "documents" in options.stages and not options.limit_documents:
            self._left_to_others += losses.report_undeleted(self.run, draft, options, diff, surplus.half_deleted())
        self.finish_plan(diff.parent_ids)
        self._report_plan(surplus)

    @step
    def check(self) -> None:
        run, fetch = self.run, self._fetch
        for check in registry_checks(fetch):
            run.record(check)
        self.check_plan(self._deletable())
        fetch.listings.record_gate()
        if run.services.has_cosmos:
            gates.check_withdrawn_projects(run, fetch, len(self._diff.withdrawn))
        if self.options.keep_ids:
            gates.check_keep_ids(run, fetch, would_delete=self.draft.has_deletes)

    def require_matches(self, containers: tuple[str, ...]) -> None:
        deletes = self.options.reconcile and self.options.live
        if gone := self.selectors.require_matches(self._fetch.known_ids, deletes=deletes):
            self.run.warn(f"Ids that name no row, and may have been deleted already: {', '.join(sorted(gone)[:5])}.")

    def announce_delete(self, container: str, row: Row, succeeded: bool) -> None:
        super().announce_delete(container, row, succeeded)
        if self._log:
            self._log.add_delete(container, row, succeeded)

    @property
    def left_undone(self) -> str:
        is_spared_as_unpublished = self._surplus and any(why.may_be_unpublished for why in self._surplus.spared)
        hint = " --include-unpublished deletes those that Eagle may only be hiding." if is_spared_as_unpublished else ""
        return super().left_undone + hint

    def drift(self) -> int | None:
        changes = super().drift()
        return None if changes is None else changes + self._left_to_others

    def summarize(self) -> None:
        if self.outcome.planned is None:
            return
        if self._log:
            self._log.add_the_rest(self.draft.plan)
        if self.run.services.has_cosmos:
            super().summarize()
            return
        built = ", ".join(f"{counts.fetched:,} {stage}" for stage, counts in self.outcome.counters.items())
        self.result.headline = f"Read {built}. Compared nothing, because COSMOS_ENDPOINT isn't set."
        self.run.suggest("Set COSMOS_ENDPOINT and run again, to see what would change.")

    def _may_relink(self, relink: Relink) -> bool:
        """A dry run shows a relink for review, and a live run makes it only from that plan."""
        return was_reviewed(relink, self.reviewed) if self.reviewed else not self.options.live

    def _deletable(self) -> dict[str, int]:
        projects = sum(row.get("sourceSystem") == "eagle" for row in self._fetch.stored_projects.values())
        return {"documents": self._fetch.documents_from_eagle, "projects": projects} if self.options.reconcile else {}

    def _report_plan(self, surplus: Surplus) -> None:
        """Fill the seed's own lists and counters. Until now they are unknown, in case the plan is cut short."""
        run, outcome, options, diff = self.run, self.outcome, self.options, self._diff
        assert outcome.planned is not None
        for name, title, container, rows in (
            ("withdrawn", "Projects that Eagle no longer serves, capped at staff", "projects", diff.withdrawn),
            (
                "unserved",
                "Documents to cap at staff, since Eagle no longer serves them",
                "documents",
                diff.denied.values(),
            ),
        ):
            table = run.table(name, title, ROW_COLUMNS)
            for row in rows:
                table.add(*row_cells(container, row))
        for row, owner in diff.twins:
            title = "Eagle-only projects that a Track row has replaced. They stay"
            run.table("twins", title, (*ROW_COLUMNS[:3], "Replaced by")).add(*row_cells("projects", row)[:3], owner)
        for stage, counters in outcome.counters.items():
            counters.unchanged = diff.unchanged[stage] if run.services.has_cosmos else None
            counters.deferred = outcome.planned.count_notes(stage, "deferred")
            if options.reconcile:
                counters.surplus = surplus.surplus[stage]
                counters.held = outcome.planned.count_notes(stage, "spared")
        if options.reconcile:
            outcome.eligible = self._deletable()
            outcome.ceilings = {name: ceiling(rows, options.max_surplus) for name, rows in outcome.eligible.items()}
            outcome.held_because = {why.value: count for why, count in surplus.spared.items()}
            outcome.search_configured = run.services.has_search
            losses.list_by_project(run, self._fetch.stored_projects, self._fetch.documents_under, surplus.surplus_under)
            if not options.live:
                outcome.losses = losses.measure(run, self.draft.plan)


class Seed(SeedPreview):
    name = "seed"
    parameters_type = SeedParameters
    reviewed_by = ("reconcile_review",)
    audit_source = "seed --reconcile"
    needs_cosmos = False

    @step
    def apply(self) -> None:
        self.apply_plan()
