"""The verify's steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ops.engine import PlannedJob, Policies
from ops.jobs.verify.accepted import Accepted, read_acceptances
from ops.jobs.verify.eagle import EagleComparison
from ops.jobs.verify.findings import Finding
from ops.jobs.verify.findings_list import find_previous, list_accepted, list_findings
from ops.jobs.verify.history import earlier_changes
from ops.jobs.verify.inspection import Inspection
from ops.jobs.verify.outcome import VerifyCounters, VerifyOutcome
from ops.jobs.verify.parameters import VerifyParameters
from ops.jobs.verify.planner import RepairPlanner
from ops.jobs.verify.problems import SEVERITIES
from ops.jobs.verify.repair_plan import RepairPlan
from ops.jobs.verify.summary import conclude
from ops.model.origin import DATASETS
from ops.runs.folder import RunFolder
from ops.runs.job import step


class Verify(PlannedJob[VerifyParameters]):
    name = "verify"
    parameters_type = VerifyParameters
    decisive = ("skip_eagle", "skip_chunks", "comments", "keep_ids", "accept")
    outcome_type = VerifyOutcome
    outcome: VerifyOutcome

    def prepare(self) -> None:
        options = self.options
        keep = frozenset() if options.skip_eagle else self.read_keep_ids(options.keep_ids)
        eagle = None if options.skip_eagle else EagleComparison(self.run, keep, options.max_surplus)
        # A live run looks at the rows that it is told not to mend too, so that it can't end green over a leak.
        selectors = self.selectors.without_new_exclusions() if self.result.live else self.selectors
        self._accepted = self._read_accepted()
        self._inspection = Inspection(
            self.run,
            selectors,
            eagle,
            reads_chunks=not options.skip_chunks,
            reads_comments=options.comments,
            accepted=self._accepted,
        )
        self._findings: list[Finding] = []  # without the accepted ones
        self._plan: RepairPlan | None = None

    @step
    def compare(self) -> None:
        """Go through the sources, the rows, the chunks and the indexes."""
        self._inspection.look()

    @step
    def plan(self) -> None:
        """Read each finding again, list those that stand, and plan the repairs."""
        inspection = self._inspection
        inspection.look_again_at_eagle()
        inspection.look_again_at_the_other_rows()
        self.selection = inspection.resolve(self.selectors) if self.result.live else inspection.selection
        others = dict.fromkeys(change.container for each in inspection.of_other_rows for change in each.changes)
        containers = (*DATASETS, *others, *(() if self.options.skip_chunks else ["chunks"]))
        planner = RepairPlanner(self.run.services.container("documents"), inspection.changes_of_other_rows)
        draft = self.begin_plan(Policies.REPAIR, containers, planner, abridged="chunks")
        plan = RepairPlan(self.run, draft, self._accepted)
        inspection.look_again_at_demi(plan.add)
        self.finish_plan({*draft.parents.projects, *inspection.other_rows.parent_ids})
        plan.list_repairs()
        self._plan = plan
        self._record_findings(plan)

    @step
    def check(self) -> None:
        self.check_plan()

    @step
    def apply(self) -> None:
        """Carry out the plan. Cosmos is mended even if search can't be read, but the run then fails."""
        self.apply_plan()
        if self.run.result.began_writing and self.run.services.has_search:
            unread = self._inspection.unread_indexes
            measure = "Indexes that couldn't be read, and so weren't mended"
            self.run.gate("indexes_read", measure, len(unread), remedy=next(iter(unread.values()), ""))

    def require_matches(self, containers: tuple[str, ...]) -> None:
        """Refuse an id that no layer or source has, unless an earlier run has removed the last trace of it."""
        met = self._inspection.met

        def is_known(id: str) -> bool:
            return id in met or any(any(earlier_changes(self.run, container, id)) for container in DATASETS)

        self.selectors.require_matches(lambda ids: filter(is_known, ids))

    def drift(self) -> int | None:
        found = len(self._findings) + (0 if self.result.live else self.draft.excluded_but_capped)
        return found or (None if self._inspection.unknowns else 0)

    def summarize(self) -> None:
        if self._plan and self.outcome.counters:
            super().summarize()
            conclude(
                self.run,
                self.outcome,
                self.options,
                self._findings,
                self._accepted_findings,
                self._plan,
                self.how_to_undo,
            )

    def _read_accepted(self) -> Accepted:
        """Read the accept file. A plan keeps its own entries, whatever has become of the file since."""
        path, plan = self.options.accept, self.options.plan
        if path is not None:
            reviewed = VerifyOutcome.of(RunFolder(plan).load()).acceptances if plan else None
            self.outcome.acceptances = read_acceptances(path) if reviewed is None else reviewed
        return Accepted(self.outcome.acceptances or [])

    def _left_out(self) -> Iterator[str]:
        options, settings = self.options, self.run.services.settings
        if options.skip_eagle:
            yield "Eagle"
        elif not settings.boundaries_dir and not self.selection.chosen:
            yield "the boundaries (BOUNDARIES_DIR isn't set)"
        if options.skip_chunks:
            yield "the chunks"
        if any(indexer.is_judged_by_age for indexer in self._inspection.indexers.values()):
            yield "the indexers' progress (a row is due in search an hour after its write)"

    def _record_findings(self, plan: RepairPlan) -> None:
        run, outcome, inspection = self.run, self.outcome, self._inspection
        self._findings = findings = [each for each in inspection.findings if not self._accepted.covers(each)]
        self._accepted_findings = accepted = list(filter(self._accepted.covers, inspection.findings))
        previous = find_previous(run, outcome)
        outcome.problems = list_findings(run, findings, previous, plan.how_to_mend)
        outcome.unknowns, outcome.skipped = inspection.unknowns, list(self._left_out())
        outcome.previous = str(previous.run.folder.path) if previous else None
        # A run that looks at less can't tell whether an entry still matches.
        is_whole = self.selection.is_everything and not (self.options.skip_eagle or self.options.skip_chunks)
        unmatched = self._accepted.unmatched(inspection.findings) if is_whole and not outcome.unknowns else []
        list_accepted(run, accepted, unmatched)
        if unmatched:
            but = "" if self.options.comments else " Keep any that is a comment's, since this run didn't compare those."
            run.warn(f"Accepted entries that match no finding, and can be taken out: {len(unmatched):,}.{but}")
        severities, checked = Counter(finding.severity for finding in findings), inspection.first.checked
        is_comparable = previous and previous.has_the_same_scope and not outcome.unknowns
        outcome.counters = counters = VerifyCounters(
            projects=checked["projects"],
            documents=checked["documents"],
            chunks=None if self.options.skip_chunks else checked["chunks"],
            index_rows=None if inspection.unread_indexes else checked["index rows"],
            other_rows=inspection.other_rows.checked,
            exposed=severities["exposed"],
            missing=severities["missing"],
            stale=severities["stale"],
            accepted=len(accepted),
            new=sum(finding.key not in previous.keys for finding in findings) if previous else None,
            gone=len(previous.keys - {each.key for each in inspection.findings})
            if previous and is_comparable
            else None,
            on_their_way=inspection.first.on_their_way,
        )
        none_found = None if outcome.unknowns else 0
        self.result.alert_counts |= {name: severities[name] or none_found for name in SEVERITIES}
        self.result.alert_counts |= {"new": counters.new, "unknown": len(outcome.unknowns)}
        for unknown in outcome.unknowns:
            run.call_attention(unknown)
