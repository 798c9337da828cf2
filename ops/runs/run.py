"""One run: its folder, log, gates and clients, and the record of how it ended."""

from __future__ import annotations

import os
import signal
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any

from pydantic import ValidationError

from ops.errors import Interrupted, OpsError, Refused
from ops.model.rows import BadRecord
from ops.runs.closing import alert_line, closing_lines, ensure_a_next_step, save_a_long_command
from ops.runs.files import sync
from ops.runs.folder import RunFolder, runs_in, runs_root
from ops.runs.forecast import RU_PER_WRITE, forecast
from ops.runs.gates import GateCheck, Offenders
from ops.runs.grants import grants_for
from ops.runs.origin import open_notebook
from ops.runs.outcome import JobOutcome, Outcome_co, SavedRun
from ops.runs.parameters import Parameters, command_line
from ops.runs.progress import FILE_ONLY, Progress, open_log, wants_bar
from ops.runs.result import Gate, Status
from ops.runs.services import Services, Writers
from ops.runs.stop import Stop, handling
from ops.runs.tables import Table, Tables, encodable
from ops.runs.target import Target, choose_environment, open_target

SAVE_EVERY_S = 2.0

Rewording = Callable[[str], str]
"""Turns a message's flags into notebook parameters. A notebook gives one when the command didn't start it."""


class Run:
    target: Target
    services: Services

    def __init__(
        self,
        job: str,
        given: Mapping[str, Any],
        variables: Mapping[str, str],
        outcome: JobOutcome,
        reword: Rewording | None = None,
    ) -> None:
        self.folder, self.result = RunFolder.begin(job, given, variables)
        self.outcome = outcome
        self.variables = variables
        self.stop = Stop()
        self.counted: list[Progress] = []  # in the latest step
        self.missing_roles: set[str | None] = set()  # the run ends by showing how to grant and revoke each
        self._reword = reword
        self._worked_s = 0.0
        self._step_began = time.monotonic()
        self.resources = ExitStack()  # closed when the run ends
        self._bar = wants_bar(variables)
        self.log = open_log(self.folder.path / "run.log", self._bar)
        self.tables = self.resources.enter_context(closing(Tables(self.folder.path, self.result.tables)))
        self._presence = self.folder.presence()
        self._presence.acquire()
        self.resources.enter_context(self.stopping_on(signal.SIGTERM, signal.SIGHUP))
        self.result.pid = os.getpid()
        self.save()

    def stopping_on(self, *signals: signal.Signals) -> AbstractContextManager[None]:
        return handling(lambda _: self.stop.request("a signal"), *signals)

    def aim(self, parameters: Parameters) -> None:
        """Choose the target and set up its clients, without making a request."""
        result = self.result
        result.live, result.own_mode = parameters.is_live, parameters.own_mode
        result.parameters = parameters.model_dump(mode="json")
        result.environment = None
        result.environment = choose_environment(parameters.environment, result.live, self.variables)
        self.target = self.resources.enter_context(open_target(result.environment, self.variables))
        self.services = Services(self.target, self.resources, self.stop, self.log)
        self.services.meter.max_ru_per_second = parameters.max_ru_per_second
        result.target = self.target.key
        result.account = self.target.account
        result.database = self.target.settings.cosmos_nosql_database
        mode = "LIVE" if result.live else result.own_mode or "dry"
        self.log.info(f"{result.job}: {mode} run on {result.environment}. Run folder: {self.folder.path}")

    @property
    def may_write(self) -> bool:
        return self.result.live and bool(self.result.gates) and not self.result.failed_gates

    def writers(self) -> Writers:
        """Return the clients that write. There is no other way to them, and it is refused before the gates pass."""
        if not self.may_write:
            raise Refused("Only a live run whose gates have all passed may write.")
        is_first = not self.result.began_writing
        self.result.began_writing = True
        self.save()
        if is_first:  # after a power cut, the report and a restore need the plan as well as the journal
            for path in (*self.folder.path.glob("plan.*"), *self.folder.path.glob("*.csv")):
                sync(path)
        return Writers(self.services)

    def gate(
        self, name: str, measure: str, found: int | Table, *, limit: int = 0, remedy: str = "", table: str | None = None
    ) -> bool:
        """Record a gate on a count, or on a table of offending rows, and return whether it passed."""
        count, table = (found, table) if isinstance(found, int) else (len(found), found.name)
        return self.record(GateCheck(name, measure, count, limit, remedy), table)

    def record(self, check: GateCheck, table: str | None = None) -> bool:
        """Record a gate that was judged elsewhere, list its offending rows, and return whether it passed."""
        if isinstance(offenders := check.found, Offenders):
            table = offenders.name
            listed = self.table(table, offenders.title, offenders.columns)
            for cells in offenders.rows:
                listed.add(*cells)
        if check.failure:
            self.log.info(f"Gate {check.name} failed. {self._reworded(check.failure)}")
        gate = Gate(
            name=check.name,
            passed=not check.failure,
            count=check.count,
            limit=check.limit,
            measure=check.measure,
            failure=check.failure,
            table=table,
        )
        self.result.gates.append(gate)
        return gate.passed

    def table(self, name: str, title: str, columns: Sequence[str]) -> Table:
        """Return the run's table of that name. The first call begins it."""
        return self.tables.get(name, title, columns)

    def as_lock_holder(self) -> str:
        """Describe this run to an operator whose own run is refused because this one has the lock."""
        result = self.result
        remedy = "Wait for it to end."
        if notebook := open_notebook(self.variables):
            remedy = f"It is open in JupyterLab, in {notebook}. Run that notebook's last cell, or shut down its kernel."
        return (
            f"It is the {result.job.replace('_', '-')} that {result.user} began at {result.started_at:%Y-%m-%d %H:%M} "
            f"UTC, in process {result.pid}, with the run folder {self.folder.path}. {remedy}"
        )

    def warn(self, warning: str) -> None:
        """Put a warning on the report's first screen. It doesn't fail the run."""
        self.result.warnings.append(encodable(warning))
        self.log.info(f"Warning: {warning}", extra=FILE_ONLY)  # the screen gets it with the closing lines

    def call_attention(self, reason: str) -> None:
        """Report that something in DEMI is wrong or couldn't be read. It doesn't fail the run."""
        self.result.attention.append(encodable(reason))

    def suggest(self, note: str, job: str | None = None, *arguments: object) -> None:
        """Say what comes next, with the command if there is one."""
        self.result.next_note = note
        self.result.next_command = job and self.command(job, *arguments)

    def command(self, job: str, *arguments: object) -> str:
        return command_line(job, self.target.environment, *arguments)

    def earlier(self, outcome_type: type[Outcome_co], *jobs: str) -> list[SavedRun[Outcome_co]]:
        """Return those jobs' other runs on this target, newest first, from the runs folder and this run's parent."""
        found = []
        for root in {runs_root(self.variables), self.folder.path.parent}:
            for folder, result in runs_in(root):
                if result.job in jobs and result.target == self.target.key and folder.path != self.folder.path:
                    with suppress(ValidationError):
                        found.append(SavedRun(folder, result, outcome_type.of(result)))
        return sorted(found, key=lambda run: run.result.started_at, reverse=True)

    @contextmanager
    def in_step(self, name: str) -> Iterator[None]:
        """Save before and after a step, and time it. A notebook's pauses between steps don't count in a forecast."""
        self.result.step = name
        self.counted = []
        self._step_began = time.monotonic()
        self.save()
        self.stop.check()
        yield
        self.save()
        self._worked_s += time.monotonic() - self._step_began

    def forecast(self, writes: int, write_ru: float | None = None, *, streams: bool = False) -> None:
        """In a dry run's step, record what the live run would cost: the reads so far, and these writes."""
        if self.result.live:
            return
        meter = self.services.meter
        self.outcome.forecast = forecast(
            read_ru=meter.request_charge,
            read_seconds=self._worked_s + time.monotonic() - self._step_began,
            writes=writes,
            write_ru=writes * RU_PER_WRITE if write_ru is None else write_ru,
            max_ru_per_second=self.result.parameters["max_ru_per_second"],
            streams=streams,
        )

    def progress(self, label: str, total: int | None = None) -> Progress:
        progress = Progress(label, total, self.log, self.safe_point, bar=self._bar)
        self.counted.append(progress)
        return progress

    def safe_point(self) -> None:
        """Stop here if asked to. Call it from the job's own thread; workers call `stop.check()`."""
        self.stop.check()
        if time.monotonic() - self._saved >= SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        self.tables.flush()
        self.outcome.write_into(self.result)
        if hasattr(self, "services") and (charge := round(self.services.meter.request_charge)):
            self.result.details["requestCharge"] = charge
        self.folder.save(self.result)
        self._saved = time.monotonic()

    @property
    def has_ended(self) -> bool:
        return self.result.status != "running"

    def record_error(self, error: BaseException) -> None:
        status: Status = "failed"
        message = str(error)
        if isinstance(error, OpsError):
            self.missing_roles.add(error.missing_role)
        match error:
            case Refused():
                status = "refused"
                self.result.next_command = error.next_command
            case Interrupted() | KeyboardInterrupt():
                status = "interrupted"
                message = message or "The run was stopped by a signal."
            case OSError() | sqlite3.OperationalError():
                message = f"A file on this machine couldn't be read or written: {error}."
            case OpsError() | BadRecord():
                pass
            case _:
                message = f"Unexpected {type(error).__name__}: {error!s:.300}. The traceback is in run.log."
                self.log.error("Unexpected error", exc_info=error)
        self.result.status = status
        self.result.message = encodable(message)

    def close(self) -> None:
        result = self.result
        ensure_a_next_step(result)
        self._reword_messages()
        try:
            if any(self.missing_roles):
                self.outcome.grants = grants_for(self.target.settings, self.variables, self.missing_roles)
                for grant in self.outcome.grants:
                    self.log.info(str(grant))
            for line in closing_lines(result, self.folder.path):
                self.log.info(line, extra=FILE_ONLY if self._reword else None)
            self.log.info(alert_line(result, self.folder.path), extra=FILE_ONLY)  # the command prints it last of all
            self.save()
            save_a_long_command(result, self.folder.path)
        finally:
            self.resources.close()
            self._presence.release()
            for handler in self.log.handlers:
                handler.close()

    def _reword_messages(self) -> None:
        result = self.result
        result.headline = self._reworded(result.headline)
        result.message = self._reworded(result.message)
        result.next_note = self._reworded(result.next_note)
        result.warnings = [self._reworded(each) for each in result.warnings]
        result.attention = [self._reworded(each) for each in result.attention]
        for gate in result.gates:
            gate.failure = self._reworded(gate.failure)

    def _reworded(self, message: str) -> str:
        return self._reword(message) if self._reword else message
