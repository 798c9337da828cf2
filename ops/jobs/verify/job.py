"""The verify's steps."""

from __future__ import annotations

from collections import Counter

from ops.engine import PlannedJob, Policies
from ops.jobs.verify.eagle import EagleComparison
from ops.jobs.verify.findings_list import find_previous, key_of, list_findings
from ops.jobs.verify.inspection import Inspection
from ops.jobs.verify.mending import Mender
from ops.jobs.verify.outcome import VerifyCounters, VerifyOutcome
from ops.jobs.verify.parameters import VerifyParameters
from ops.jobs.verify.planning import RepairPlan
from ops.jobs.verify.problems import SEVERITIES
from ops.jobs.verify.summary import conclude
from ops.runs.job import step


class Verify(PlannedJob[VerifyParameters]):
    name = "verify"
    parameters_type = VerifyParameters
    decisive = ("skip_eagle", "skip_chunks", "keep_ids")
    outcome_type = VerifyOutcome
    outcome: VerifyOutcome

    def prepare(self) -> None:
        options = self.options
        keep = frozenset() if options.skip_eagle else self.read_keep_ids(options.keep_ids)
        eagle = None if options.skip_eagle else EagleComparison(self.run, keep, options.max_surplus)
        self._inspection = Inspection(self.run, self.selectors, eagle, reads_chunks=not options.skip_chunks)
        skips = {"Eagle": options.skip_eagle, "the chunks": options.skip_chunks}
        self.outcome.skipped = [layer for layer, is_skipped in skips.items() if is_skipped]
        self.result.alert_counts = dict.fromkeys((*SEVERITIES, "new", "unknown"))
        self._plan: RepairPlan | None = None

    @step
    def compare(self) -> None:
        """Go through Eagle and the rows, and then through the rows, the chunks and the indexes."""
        self._inspection.look_at_eagle()
        self._inspection.look_at_demi()

    @step
    def plan(self) -> None:
        """Read each finding again, list those that stand, and plan the repairs."""
        inspection = self._inspection
        inspection.look_again_at_eagle()
        self.selection = inspection.selection
        containers = ("projects", "documents") if self.options.skip_chunks else ("projects", "documents", "chunks")
        mender = Mender(self.run.services.container("documents"))
        plan = RepairPlan(self.run, self.begin_plan(Policies.REPAIR, containers, mender, abridged="chunks"))
        inspection.look_again_at_demi(plan.add)
        self.finish_plan({*self.draft.parents.projects, *inspection.parent_ids})
        plan.list_repairs()
        self._plan = plan
        self._publish(plan)

    @step
    def check(self) -> None:
        self.check_plan()

    @step
    def apply(self) -> None:
        """Cosmos is mended even if search can't be read, but the run has then left part of its work undone."""
        self.apply_plan()
        if self.run.result.began_writing and self.run.services.has_search:
            unread = self._inspection.unread_indexes
            measure = "Indexes that couldn't be read, and so weren't mended"
            self.run.gate("indexes_read", measure, len(unread), remedy=next(iter(unread.values()), ""))

    def require_matches(self, containers: tuple[str, ...]) -> None:
        """An id may be in any layer."""
        self.selectors.require_matches(self._inspection.met.intersection)

    def drift(self) -> int | None:
        inspection = self._inspection
        found = len(inspection.findings) + self.draft.excluded_but_capped
        return found or (None if inspection.unknowns else 0)

    def summarize(self) -> None:
        if self._plan and self.outcome.counters:
            super().summarize()
            conclude(self.run, self.outcome, self.options, self._inspection.findings, self._plan)

    def _publish(self, plan: RepairPlan) -> None:
        run, outcome, inspection = self.run, self.outcome, self._inspection
        findings, checked = inspection.findings, inspection.checked
        previous = find_previous(run, outcome)
        keys = set(map(key_of, findings))
        severities = Counter(finding.problem.severity for finding in findings)
        outcome.problems = list_findings(run, findings, previous, plan.how_to_mend)
        outcome.unknowns = inspection.unknowns
        outcome.previous = str(previous.run.folder.path) if previous else None
        is_comparable = previous and previous.has_the_same_scope and not outcome.unknowns
        outcome.counters = counters = VerifyCounters(
            projects=checked["projects"],
            documents=checked["documents"],
            chunks=None if self.options.skip_chunks else checked["chunks"],
            index_rows=None if inspection.unread_indexes else checked["index rows"],
            exposed=severities["exposed"],
            missing=severities["missing"],
            stale=severities["stale"],
            new=sum(key_of(finding) not in previous.keys for finding in findings) if previous else None,
            gone=len(previous.keys - keys) if previous and is_comparable else None,
            on_their_way=inspection.on_their_way,
        )
        none_found = None if outcome.unknowns else 0
        self.result.alert_counts |= {name: severities[name] or none_found for name in SEVERITIES}
        self.result.alert_counts |= {"new": counters.new, "unknown": len(outcome.unknowns)}
        for unknown in outcome.unknowns:
            run.call_attention(unknown)
        if inspection.view and inspection.view.seed_refusal:
            run.warn(f"A seed would fail its gates. {inspection.view.seed_refusal}")
