"""The doctor's steps. None of them opens a client that can write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from ops.clients.clocks import Clocks
from ops.jobs.doctor import machine
from ops.jobs.doctor.checks import Check, run_checks
from ops.jobs.doctor.database import FORMS, cosmos_checks, query_checks
from ops.jobs.doctor.other_services import audit_checks, queue_check, source_checks
from ops.jobs.doctor.outcome import PROBLEMS, DoctorCounters, DoctorOutcome, Finding, QueryCost, State, as_text
from ops.jobs.doctor.search import search_checks
from ops.runs.grants import grants_for
from ops.runs.job import Job, step
from ops.runs.parameters import Parameters
from ops.runs.target import choose_environment

DEADLINE_S = 35.0  # with the kernel's start and the report, that is under a minute
REQUEST_TIMEOUT_S = 15.0
ATTEMPTS = 2
LONGEST_WAIT_S = 2.0
MAX_NAMED = 5
_HEADLINE = {"note": "to note"}


class Doctor(Job[Parameters]):
    name = "doctor"
    parameters_type = Parameters
    outcome_type = DoctorOutcome
    needs_cosmos = False

    outcome: DoctorOutcome

    def aim(self) -> None:
        """Choose the target, ignoring each family of variables with a malformed one, so that the rest is checked."""
        run = self.run
        self._given = run.variables
        environment = choose_environment(self.parameters.environment, False, self._given)
        self._malformed = {} if environment == "sandbox" else machine.malformed_families(self._given)
        run.variables = {
            name: value for name, value in self._given.items() if machine.family_of(name) not in self._malformed
        }
        super().aim()

    def prepare(self) -> None:
        self._clocks = Clocks()
        self.run.services.clocks = self._clocks
        self.run.services.give_up_early(REQUEST_TIMEOUT_S, ATTEMPTS, LONGEST_WAIT_S)
        shown = machine.shown_variables(self.run, self._malformed)
        self.outcome.variables = {name: self._redacted(value) for name, value in shown.items()}

    @step
    def examine(self) -> None:
        """Run all the checks in parallel."""
        run = self.run
        costs: dict[str, QueryCost] = {}
        checks = list(self._checks(costs))
        run.log.info(f"Making {len(checks) + 1} checks, for {DEADLINE_S:g} s at most.")
        findings = run_checks(checks, DEADLINE_S, run.safe_point)
        findings.append(machine.judge_clock(self._clocks).of("Clock"))
        self._record(findings)
        self.outcome.queries = [costs[form.name] for form in FORMS if form.name in costs]

    @step
    def check(self) -> None:
        names = [finding.check for finding in self.outcome.findings or () if finding.state in PROBLEMS]
        named = "; ".join(names[:MAX_NAMED]) + ("; and more" if len(names) > MAX_NAMED else "")
        self.run.gate("checks_passed", "Checks that failed or got no answer", len(names), remedy=f"See {named}.")

    def drift(self) -> int:
        return sum(finding.state in PROBLEMS for finding in self.outcome.findings or ())

    def summarize(self) -> None:
        if not (findings := self.outcome.findings):
            return
        self.run.log.info("Findings:\n" + as_text(findings, self.outcome.grants or ()))
        counts = Counter(finding.state for finding in findings)
        where = "the sandbox, and not of Azure" if self.result.environment == "sandbox" else self.result.environment
        listed = ", ".join(f"{counts[each]} {_HEADLINE.get(each, each)}" for each in get_args(State) if counts[each])
        self.result.headline = f"Checks of {where}: {listed}."
        if self.result.status == "passed":
            self.run.suggest("See what a seed would change. It writes nothing:", "seed")
        else:
            self.run.suggest("Apply the remedies, and check again:", "doctor")

    def _checks(self, costs: dict[str, QueryCost]) -> Iterator[Check]:
        run = self.run
        yield from machine.variable_checks(run, self._given, self._malformed)
        yield from machine.machine_checks(run)
        yield from cosmos_checks(run.services)
        yield from query_checks(run.services, costs)
        yield from search_checks(run)
        yield from source_checks(run)
        yield queue_check(run)
        yield from audit_checks(run)

    def _record(self, findings: list[Finding]) -> None:
        table = self.run.table("checks", "Every check", ("Check", "Result", "Found", "Remedy"))
        for finding in findings:
            finding.found = self._redacted(finding.found)
            finding.remedy = self._redacted(finding.remedy)
            table.add(finding.check, finding.state, finding.found, finding.remedy)
        self.outcome.findings = findings
        self.outcome.grants = grants_for(
            self.run.target.settings, self._given, {each.missing_role for each in findings}
        )
        states = Counter(finding.state for finding in findings)
        self.outcome.counters = DoctorCounters(
            ok=states["ok"],
            notes=states["note"],
            not_set=states["not set"],
            not_shown=states["not shown"],
            failed=states["failed"],
            unknown=states["unknown"],
            skipped=states["skipped"],
            request_charge=round(self.run.services.meter.request_charge, 1),
        )

    def _redacted(self, text: str) -> str:
        return " ".join(machine.without_secrets(text, self._given).split())
