"""The backfill's steps."""

from __future__ import annotations

import time
from dataclasses import asdict, replace

from ops.engine.describe import is_secret
from ops.engine.stamping import Restamper, restamper
from ops.errors import Refused
from ops.jobs.backfill import cost, exit_rules, order, summary
from ops.jobs.backfill.listing import FLAGGED, Listing, label, list_documents
from ops.jobs.backfill.orphans import Orphans
from ops.jobs.backfill.parameters import BackfillParameters
from ops.jobs.backfill.state import Checkpoints
from ops.jobs.backfill.sweep import list_chunks_without_a_document, sweep_index
from ops.jobs.backfill.walk import Walk
from ops.runs.job import Job, step

NO_ORPHAN_SCAN = {"orphansFound": None, "orphansPurged": 0, "orphansFailed": 0, "orphansSkipped": 0}


class Backfill(Job[BackfillParameters]):
    name = "backfill"
    parameters_type = BackfillParameters
    writes = "chunks"

    _listing: Listing

    def prepare(self) -> None:
        parameters, services = self.parameters, self.run.services
        services.retry = replace(services.retry, attempts=parameters.max_attempts)
        services.meter.max_ru_per_second = parameters.max_ru_per_second
        state = parameters.state
        if parameters.scope == "corpus" and state and (state.is_dir() or not state.parent.is_dir()):
            raise Refused(f"state must be a file in a folder that exists, and {state} isn't.")
        self._owed: list[order.Check] = []
        self._checkpoints: Checkpoints | None = None
        self._restamper: Restamper | None = None
        self._orphans: Orphans | None = None
        self._walk: Walk | None = None
        self._working_s = 0.0

    @step
    def survey(self) -> None:
        """List the documents in scope, and see how far an earlier walk got."""
        self._listing = listing = list_documents(self.run.services.container("documents"), self.parameters)
        counters = self.result.counters
        counters |= {"partitions": len(listing.ids), "resumed": 0, "checkpointed": 0}
        counters |= {"expected": listing.counted, "expectedNow": listing.counted}
        self.result.details["scope"] = self.parameters.scope
        if self.parameters.scope == "corpus":
            self._checkpoints = earlier = Checkpoints(self.run, self.parameters, listing)
            counters |= {"resumed": len(earlier.resumed), "checkpointed": earlier.checkpointed}
            counters["expected"] = earlier.state.expected
            self.result.details["state"] = {"path": str(earlier.path), "expectedAt": earlier.state.expected_at}

    @step
    def check_order(self) -> None:
        checks = order.check_order(self.run, self.parameters.scope)
        self.result.details["orderChecks"] = [asdict(check) for check in checks]
        self._owed = failed = [check for check in checks if check.passed is False]
        findings = " ".join(check.finding for check in failed)
        if failed and self.parameters.skip_order_checks:
            self.run.warn(f"The order checks are overridden. {findings}")
        elif failed and self.parameters.live:
            first = ", then ".join(str(check.command) for check in failed)
            remedy = f"First run {first}. --skip-order-checks overrides this."
            raise Refused(f"Backfill refused: {findings} {remedy}", failed[0].command)
        elif failed:
            self.run.warn(f"A live run would be refused. {findings}")
        if self.parameters.live:  # a dry run has no write to forestall, and refuses when it meets such a chunk
            ahead = order.chunks_ahead(self.run, self.parameters, self._listing)
            if not self.run.gate("version", "Chunks with a higher parentFieldsVersion than this tool's", ahead):
                raise Refused(
                    "This demi-ops is out of date: the app has parent fields that it doesn't know. Update it."
                )

    @step
    def walk(self) -> None:
        checkpoints, writers = self._checkpoints, None
        if self.run.may_write:
            if checkpoints:
                checkpoints.begin()
            writers = self.run.writers()
            self._restamper = Restamper(self.run, writers, force=self.parameters.force)
        if not self.parameters.pending:
            index = writers.index("chunks") if writers and self.run.services.has_search else None
            self._orphans = Orphans(self.run, index)
        resumed = checkpoints.resumed if checkpoints else set()
        listed = {partition: ids for partition, ids in self._listing.ids.items() if partition not in resumed}
        record = checkpoints.record if checkpoints and writers else lambda partition, documents: None
        self._walk, began = Walk(self.run, self.parameters, self._restamper, self._orphans), time.monotonic()
        self._walk.through(listed, record, self._publish)
        self._working_s = time.monotonic() - began
        self._publish()
        self._name_projects(list(self.result.details["staleByProject"]))

    @step
    def sweep(self) -> None:
        if self.parameters.scope == "corpus" and self._orphans:
            sweep_index(self._orphans, self._listing)
            lost = self.result.counters["chunksWithoutDocument"] = list_chunks_without_a_document(
                self.run, self._listing
            )
            if lost:
                self.run.warn(f"Chunks that have no document, so that nothing can stamp them: {lost:,}.")
            self._publish()

    @step
    def judge(self) -> None:
        counters, checkpoints = self.result.counters, self._checkpoints
        unreached = self.run.table("unreached", "Partitions that weren't walked to the end", ["Partition", "Documents"])
        missed = {partition: len(ids) for partition, ids in (self._walk.unreached if self._walk else {}).items() if ids}
        for partition, documents in missed.items():
            unreached.add(label(partition), documents)
        covered = counters["documents"] + counters["departed"] + counters["checkpointed"]
        covered += checkpoints.arrived_since if checkpoints else 0
        short = min(counters["expected"], counters["expectedNow"]) - covered
        counters["unreached"] = max(short, sum(missed.values()))
        exit_rules.judge(self.run, self.parameters)
        if counters["orphansCapped"]:
            self.run.warn(f"Partitions with orphans left for another pass: {counters['orphansCapped']:,}.")
        if counters["skippedNewer"]:
            self.run.warn(
                f"Chunks left as a later walk stamped them: {counters['skippedNewer']:,}. A dry run checks them."
            )
        if counters["resumed"] and self.parameters.live:  # the app may have flagged rows behind the checkpoints
            self.result.details["stillFlagged"] = self.run.services.container("documents").count(FLAGGED)
        if not self.parameters.live:
            writes = counters["planned"] + counters["pendingFound"]
            self.result.details["forecast"] = cost.forecast(
                writes, counters["requestCharge"], self._working_s, self.parameters.max_ru_per_second
            )
        # A shortfall that no partition explains is the checkpoints' own, and resuming from them would repeat it.
        elif checkpoints and (not self.result.failed_gates or (short > 0 and not missed)):
            checkpoints.finish()

    def summarize(self) -> None:
        if self._walk:
            self._publish()
            counters = self.result.counters
            self.result.headline = summary.headline(self.parameters, counters, "unreached" in counters)
            self.result.details["summary"] = line = summary.summary_line(self.parameters.scope, counters)
            self.run.log.info(line)
        summary.suggest_next(self.run, self.parameters, self._owed)

    def _name_projects(self, ids: list[str]) -> None:
        rows = self.run.services.container("projects").with_ids(ids, "c.id, c.name, c.read") if ids else []
        self.result.details["projectNames"] = {row["id"]: row.get("name") for row in rows if not is_secret(row)}

    def _publish(self) -> None:
        """Copy the running totals into the result."""
        if not (walk := self._walk):
            return
        counters, meter, orphans = self.result.counters, self.run.services.meter, self._orphans
        counters |= walk.tally.totals()
        counters |= self._restamper.counters() if self._restamper else dict.fromkeys(restamper.COUNTERS, 0)
        counters["pendingLeftRaised"] = len(walk.left_raised)
        counters |= orphans.tally.totals() if orphans else NO_ORPHAN_SCAN
        if orphans and orphans.skipped_reason and not counters["orphansFound"]:
            counters["orphansFound"] = None
        counters["orphansCapped"] = len(orphans.capped) if orphans else 0
        counters["orphansSkippedReason"] = orphans and orphans.skipped_reason
        counters["statusCounts"] = meter.answers()
        counters["requestCharge"] = round(meter.request_charge, 2)
        self.result.details |= {
            "staleByCause": walk.causes.totals(),
            "staleByProject": walk.stale_by_partition.totals(),
            "timeline": cost.condensed(meter.timeline()),
        }
