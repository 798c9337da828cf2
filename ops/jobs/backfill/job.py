"""The backfill's steps."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

from ops.engine.describe import is_secret
from ops.engine.stamping import FOLLOW_THE_APP, Restamper, restamper
from ops.errors import Refused
from ops.jobs.backfill import cost, exit_rules, order, summary
from ops.jobs.backfill.listing import FLAGGED, Listing, label, list_documents
from ops.jobs.backfill.parameters import BackfillParameters
from ops.jobs.backfill.scan import Scanner
from ops.jobs.backfill.state import Checkpoints
from ops.jobs.backfill.sweep import list_chunks_without_a_document, sweep_index
from ops.jobs.backfill.walk import Walk
from ops.model.rows import Partition
from ops.runs.job import Job, step

NO_ORPHAN_SCAN = {"orphansFound": None} | dict.fromkeys(
    ("orphansPurged", "orphansFailed", "orphansCapped", "documentsLosingText", "orphansSkipped"), 0
)


class Backfill(Job[BackfillParameters]):
    name = "backfill"
    parameters_type = BackfillParameters
    writes = "chunks"

    _listing: Listing
    _to_walk: dict[Partition, set[str]]

    def prepare(self) -> None:
        parameters, services = self.parameters, self.run.services
        services.retry = replace(services.retry, attempts=parameters.max_attempts)
        state = parameters.state
        if parameters.scope == "corpus" and state and (state.is_dir() or not state.parent.is_dir()):
            raise Refused(f"state must be a file in a folder that exists, and {state} isn't.")
        self._owed: list[order.Check] = []
        self._checkpoints: Checkpoints | None = None
        self._restamper: Restamper | None = None
        self._scanner: Scanner | None = None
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
        self._to_walk = listing.ids
        if self.parameters.scope == "corpus":
            self._checkpoints = earlier = Checkpoints(self.run, self.parameters, listing)
            counters |= {"resumed": len(earlier.resumed), "checkpointed": earlier.checkpointed}
            counters["expected"] = earlier.state.expected
            self.result.details["state"] = {"path": str(earlier.path), "expectedAt": earlier.state.expected_at}
            self._to_walk = {
                partition: ids for partition, ids in listing.ids.items() if partition not in earlier.resumed
            }
            if earlier.resumed:
                self.run.warn(summary.not_looked_at(earlier))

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
        with self._timed():
            ahead = order.chunks_ahead(self.run, self._to_walk)
        if not self.run.gate("version", "Chunks with a higher parentFieldsVersion than this tool's", ahead):
            raise Refused(f"This run's parent fields are out of date. {FOLLOW_THE_APP}")

    @step
    def walk(self) -> None:
        if self.run.may_write:
            if self._checkpoints:
                self._checkpoints.begin()
            self._restamper = Restamper(self.run, self.run.writers(), force=self.parameters.force)
        if not self.parameters.pending:
            self._scanner = Scanner(self.run)
        self._walk = Walk(self.run, self.parameters, self._restamper, self._scanner, self._listing.sealed)
        with self._timed():
            self._walk.through(self._to_walk, self._checkpoint, self._publish)
        self._publish()
        self._name_projects(list(self.result.details["staleByProject"]))

    @step
    def sweep(self) -> None:
        """Find what no partition leads to, and then deal with the orphans of the whole run."""
        if not (self._scanner and self._walk):
            return
        counters = self.result.counters
        if self.parameters.scope == "corpus":
            with self._timed():
                sweep_index(self._scanner, self._listing)
                counters["chunksWithoutDocument"] = list_chunks_without_a_document(self.run, self._listing)
        is_count_whole = not self._scanner.skipped_reason and not self._walk.was_cut_short
        if self._scanner.orphans.purge(self.parameters.max_surplus, is_count_whole=is_count_whole):
            for partition, ids in self._walk.awaiting_purge.items():
                self._checkpoint(partition, ids)
        self._publish()
        if lost := counters.get("chunksWithoutDocument"):
            self.run.warn(f"Chunks that have no document, so that nothing can stamp them: {lost:,}.")

    @step
    def judge(self) -> None:
        counters, checkpoints = self.result.counters, self._checkpoints
        unreached = self.run.table("unreached", "Partitions that weren't walked to the end", ["Partition", "Documents"])
        missed = {partition: len(ids) for partition, ids in (self._walk.unreached if self._walk else {}).items() if ids}
        for partition, count in missed.items():
            unreached.add(label(partition), count)
        covered = counters["documents"] + counters["departed"] + counters["checkpointed"]
        short = min(counters["expected"], counters["expectedNow"]) - covered
        counters["unreached"] = max(short, sum(missed.values()))
        exit_rules.judge(self.run, self.parameters)
        if kept := counters["pendingKept"]:
            self.run.warn(f"Documents left flagged, because a wrong chunk has a stamp from the future: {kept:,}.")
        if counters["resumed"] and self.parameters.live:  # the app may have flagged rows behind the checkpoints
            documents = self.run.services.container("documents")
            documents.catch_up()
            self.result.details["stillFlagged"] = documents.count(FLAGGED)
        if not self.parameters.live:
            writes = counters["planned"] + counters["readsPlanned"] + counters["pendingFound"]
            self.result.details["forecast"] = cost.forecast(
                writes, counters["requestCharge"], self._working_s, self.parameters.max_ru_per_second
            )
        # What a --pending repair finishes needs no walk to resume, and the file would only make a later one skip work.
        elif checkpoints and {gate.name for gate in self.result.failed_gates} <= summary.FLAG_GATES:
            checkpoints.finish()

    def summarize(self) -> None:
        if self._walk:
            self._publish()
            counters = self.result.counters
            self.result.headline = summary.headline(self.parameters, counters, "unreached" in counters)
            self.result.details["summary"] = line = summary.summary_line(self.parameters.scope, counters)
            self.run.log.info(line)
        summary.suggest_next(self.run, self.parameters, self._owed)

    def _checkpoint(self, partition: str, ids: set[str]) -> None:
        if self._checkpoints and self.parameters.live:
            self._checkpoints.record(partition, ids)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Count the time towards the forecast. A notebook's pauses between steps don't count."""
        began = time.monotonic()
        yield
        self._working_s += time.monotonic() - began

    def _name_projects(self, ids: list[str]) -> None:
        rows = self.run.services.container("projects").with_ids(ids, "c.id, c.name, c.read") if ids else []
        self.result.details["projectNames"] = {row["id"]: row.get("name") for row in rows if not is_secret(row)}

    def _publish(self) -> None:
        """Copy the running totals into the result."""
        if not (walk := self._walk):
            return
        counters = self.result.counters
        meter = self.run.services.meter
        scanner = self._scanner
        counters |= walk.tally.totals()
        counters |= self._restamper.counters() if self._restamper else dict.fromkeys(restamper.COUNTERS, 0)
        counters["pendingLeftRaised"] = len(walk.left_raised)
        counters |= scanner.orphans.tally.totals() | scanner.tally.totals() if scanner else NO_ORPHAN_SCAN
        if scanner and scanner.skipped_reason and not counters["orphansFound"]:
            counters["orphansFound"] = None
        counters["orphansSkippedReason"] = scanner and scanner.skipped_reason
        counters["statusCounts"] = meter.answers()
        counters["requestCharge"] = round(meter.request_charge, 2)
        self.result.details |= {
            "staleByCause": walk.causes.totals(),
            "staleByProject": walk.stale_by_partition.totals(),
            "timeline": cost.condensed(meter.timeline()),
        }
