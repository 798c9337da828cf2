"""The backfill's steps."""

from __future__ import annotations

from dataclasses import replace

from ops.demi.order_checks import OrderCheck, check_order, count_later_versions
from ops.demi.rows import FLAGGED, read_project_names
from ops.demi.stamps import PARENT_FIELDS_ADVICE
from ops.engine import Restamper
from ops.errors import Refused
from ops.jobs.backfill import exit_rules, scan
from ops.jobs.backfill.listing import list_documents
from ops.jobs.backfill.outcome import BackfillCounters, BackfillOutcome, ScopeCounts, StateFile, condensed
from ops.jobs.backfill.parameters import BackfillParameters
from ops.jobs.backfill.state import Checkpoints
from ops.jobs.backfill.walk import Walk
from ops.runs.job import Job, step


class Backfill(Job[BackfillParameters]):
    name = "backfill"
    parameters_type = BackfillParameters
    outcome_type = BackfillOutcome
    writes = "chunks"
    writing_steps = ("walk", "sweep")

    outcome: BackfillOutcome

    def prepare(self) -> None:
        services = self.run.services
        services.retry = replace(services.retry, attempts=self.parameters.max_attempts)
        state = self.parameters.state
        if self.parameters.scope == "corpus" and state and (state.is_dir() or not state.parent.is_dir()):
            raise Refused(f"state must be a file in a folder that exists, and {state} isn't.")
        self.outcome.parent_fields = self.run.target.settings.parent_fields
        self._unmet: list[OrderCheck] = []  # the order checks that failed
        self._checkpoints: Checkpoints | None = None
        self._walk_has_begun = False
        self._chunks_without_document: int | None = None
        self._unreached: int | None = None

    @step
    def survey(self) -> None:
        """List the documents in scope, and see how far an earlier walk got."""
        listed = list_documents(self.run.services, self.parameters)
        self._listed = listed
        self._to_walk = listed.ids
        self._scope = ScopeCounts(partitions=len(listed.ids), expected=listed.counted, expected_now=listed.counted)
        self.outcome.scope = self.parameters.scope
        self.outcome.counters = self._scope
        if self.parameters.scope == "corpus" and not self.parameters.check:  # --check never resumes
            self._resume(Checkpoints(self.run, self.parameters, listed))

    @step
    def check_order(self) -> None:
        """Refuse to write before the rollout's earlier steps are done, or over stamps of a later version."""
        self.outcome.order_checks = check_order(self.run, whole_corpus=self.parameters.scope == "corpus")
        self._unmet = [check for check in self.outcome.order_checks if check.passed is False]
        findings = " ".join(check.finding for check in self._unmet)
        if self._unmet and self.parameters.skip_order_checks:
            self.run.call_attention(f"The order checks are overridden. {findings}")
        elif self._unmet and self.parameters.live:
            first = ", then ".join(str(check.command) for check in self._unmet)
            remedy = f"First run {first}. --skip-order-checks overrides this."
            raise Refused(f"Backfill refused: {findings} {remedy}", self._unmet[0].command)
        elif self._unmet:
            self.run.call_attention(f"A live run would be refused. {findings}")
        ahead = count_later_versions(self.run, self._to_walk, self.parameters.concurrency)
        if not self.run.gate("version", "Chunks with a higher parentFieldsVersion than this tool's", ahead):
            raise Refused(f"This run's parent fields are out of date. {PARENT_FIELDS_ADVICE}")

    @step
    def walk(self) -> None:
        """Compare each document with its chunks and their index rows. A live run re-stamps as it goes."""
        restamper = None
        if self.run.may_write:
            if self._checkpoints:
                self._checkpoints.begin()
            restamper = Restamper(self.run, force=self.parameters.force, sealed_ids=self._listed.sealed)
        scanner = None if self.parameters.pending else scan.Scanner(self.run)
        self._walk = Walk(self.run, self.parameters, restamper, scanner, self._listed)
        only_sealed = {project for project, ids in self._listed.ids.items() if ids and ids <= self._listed.sealed}
        names = read_project_names(self.run)
        self.outcome.project_names = {id: name for id, name in names.items() if id not in only_sealed}
        self._walk_has_begun = True
        self._walk.through(self._to_walk, self._checkpoint, self._update_outcome)
        self._update_outcome()

    @step
    def sweep(self) -> None:
        """Scan what the walk by partition can't reach, and then list or delete all the orphans that the run found."""
        if not (scanner := self._walk.scanner):
            return
        if self.parameters.scope == "corpus":
            scan.sweep_index(scanner, self._listed)
            unlisted = scan.unlisted_documents(self.run, self._listed)
            self._chunks_without_document = scan.list_documentless_chunks(self.run, unlisted)
        elif self._listed.deleted:
            scan.sweep_deleted(scanner, self._listed)
            self._chunks_without_document = scan.list_documentless_chunks(self.run, self._listed.deleted)
        is_count_whole = not scanner.skipped_reason and not self._walk.was_cut_short
        if scanner.orphans.purge(self.parameters.max_surplus, is_count_whole=is_count_whole):
            for partition, ids in self._walk.awaiting_purge.items():
                self._checkpoint(partition, ids)
        self._update_outcome()
        if lost := self._chunks_without_document:
            self.run.warn(f"{lost:,} chunks in Cosmos have no document, so nothing can stamp them.")

    @step
    def judge(self) -> None:
        """Apply the exit rules. Then a dry run forecasts the live one, and a live run closes its state file."""
        self._unreached = exit_rules.count_unreached(self.run, self._scope, self._walk)
        self._update_outcome()
        exit_rules.judge(self.run, self._walk, self._unreached)
        if kept := self._walk.stamped.pending_kept:
            self.run.call_attention(f"Documents left flagged, as a stale chunk's stamp is from the future: {kept:,}.")
        if not self.parameters.live:
            if gap := self._left_unchecked():
                self.run.call_attention(gap)
            self.run.forecast(self._walk.writes_planned, streams=True)
            return
        if self._scope.resumed:  # the app may have flagged documents in the partitions that were skipped
            documents = self.run.services.container("documents")
            documents.catch_up()
            self.outcome.still_flagged = documents.count(FLAGGED)
            if flagged := self.outcome.still_flagged:
                self.run.call_attention(f"Documents that are still flagged as pending: {flagged:,}.")
        if self._checkpoints and exit_rules.needs_no_other_walk(self.result):
            self._checkpoints.finish()  # or the file would make a later walk skip work

    def drift(self) -> int | None:
        found = self._walk.drift + (0 if self.parameters.skip_order_checks else len(self._unmet))
        is_partial = self._scope.resumed or self._unreached or self._left_unchecked()
        return found or (None if is_partial else 0)

    def summarize(self) -> None:
        if self._walk_has_begun:
            counters = self._update_outcome()
            self.result.headline = exit_rules.headline(self.parameters, counters)
            self.outcome.summary = exit_rules.summary_line(self.parameters.scope, counters)
            self.run.log.info(exit_rules.summary_line(self.parameters.scope, counters, exit_rules.RUNBOOK_COUNTERS))
        if self.result.status == "passed":
            resumed = bool(self._scope.resumed)
            flagged = bool(self.outcome.still_flagged)
            exit_rules.suggest_after_pass(self.run, self._walk, self._unmet, resumed=resumed, still_flagged=flagged)
        elif self.result.status != "refused":
            exit_rules.suggest_after_failure(self.run, self.parameters, self._unmet)

    def _left_unchecked(self) -> str | None:
        """Say what the run couldn't check in AI Search, and why. None if it checked everything."""
        if (scanner := self._walk.scanner) and scanner.skipped_reason:
            return f"Orphaned index rows are unknown. {scanner.skipped_reason}"
        checks = [] if self.parameters.skip_order_checks else self.outcome.order_checks or []
        return next((check.finding for check in checks if check.passed is None), None)

    def _resume(self, earlier: Checkpoints) -> None:
        """Leave out the partitions that an earlier run finished."""
        self._checkpoints = earlier
        self._to_walk = {each: ids for each, ids in self._to_walk.items() if each not in earlier.resumed}
        self._scope.resumed = len(earlier.resumed)
        self._scope.checkpointed = earlier.checkpointed
        self._scope.expected = earlier.state.expected or 0
        self.outcome.state = StateFile(path=str(earlier.path), expected_at=earlier.state.expected_at)
        if earlier.resumed:
            self.run.warn(earlier.resume_warning)

    def _checkpoint(self, partition: str, ids: set[str]) -> None:
        if self._checkpoints and self.parameters.live:
            self._checkpoints.record(partition, ids)

    def _update_outcome(self) -> BackfillCounters:
        """Copy the running totals into the outcome."""
        meter = self.run.services.meter
        scanner = self._walk.scanner
        orphans = self._walk.orphan_counts
        counters = BackfillCounters(
            **dict(self._scope),
            **dict(self._walk.counts),
            **dict(self._walk.stamped),
            pending_left_raised=len(self._walk.left_raised),
            orphans_found=orphans.found if scanner and (orphans.found or not scanner.skipped_reason) else None,
            orphans_kept=orphans.kept,
            orphans_purged=orphans.purged,
            orphans_failed=orphans.failed,
            orphans_capped=orphans.partitions_left,
            documents_losing_text=orphans.documents_losing_text,
            orphans_skipped=len(scanner.skipped) if scanner else 0,
            orphans_skipped_reason=scanner.skipped_reason if scanner else None,
            status_counts=meter.answers(),
            request_charge=round(meter.request_charge, 2),
        )
        if self._chunks_without_document is not None:
            counters.chunks_without_document = self._chunks_without_document
        if self._unreached is not None:
            counters.unreached = self._unreached
        self.outcome.counters = counters
        self.outcome.stale_by_cause = self._walk.causes.totals()
        self.outcome.stale_by_project = self._walk.stale_by_partition.totals()
        self.outcome.timeline = condensed(meter.timeline())
        return counters
