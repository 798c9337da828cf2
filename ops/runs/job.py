"""A job is a list of steps. Their order is enforced here, and not by the order of a notebook's cells."""

from __future__ import annotations

import functools
import os
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

from ops.errors import Failed, Interrupted, Refused
from ops.runs.catalog import JOBS
from ops.runs.lock import exclusive
from ops.runs.outcome import JobOutcome
from ops.runs.parameters import Parameters
from ops.runs.result import Result
from ops.runs.run import Rewording, Run

P = TypeVar("P", bound=Parameters)
J = TypeVar("J", bound="Job[Any]")
RUN_IT_AGAIN = "Running it again is safe, and finishes what is left:"


class OutOfOrder(RuntimeError):
    """A step was called before an earlier one, or twice. The run is unharmed."""


def step(method: Callable[[J], None]) -> Callable[[J], None]:
    """Mark a method as the job's next step. An error in it ends the run, and later steps do nothing."""

    @functools.wraps(method)
    def take(job: J) -> None:
        job.around_step(method.__name__, lambda: job._take(method.__name__, lambda: method(job)))

    take.__dict__["is_step"] = True
    return take


class Job(Generic[P]):
    name: ClassVar[str]
    parameters_type: ClassVar[type[Parameters]]
    outcome_type: ClassVar[type[JobOutcome]] = JobOutcome
    writes: ClassVar[str | None] = None  # live runs that write the same thing exclude each other
    writing_steps: ClassVar[tuple[str, ...]] = ("apply",)  # in a live run, a notebook warns before each
    needs_cosmos: ClassVar[bool] = True  # even when dry

    parameters: P
    outcome: JobOutcome  # a job narrows this to its outcome_type

    def __init__(
        self, given: Mapping[str, Any], variables: Mapping[str, str] = os.environ, reword: Rewording | None = None
    ) -> None:
        """Begin a run. Bad parameters end it as refused; they don't raise."""
        self.outcome = self.outcome_type()
        self.run = Run(self.name, given, variables, self.outcome, reword)
        # A notebook replaces this, to check and to show each step.
        self.around_step: Callable[[str, Callable[[], None]], None] = lambda name, take: take()
        self.steps_left = self.steps()
        self._prepared = False
        with self._recording_errors():
            self.parameters = cast(P, self.parameters_type.parse(given))
            self.aim()
            self.prepare()
            self._prepared = True
            if self.result.live:
                self.result.rerun_command = self.run.command(self.name, *self.arguments_for(self.parameters))
            self.run.save()

    @classmethod
    def execute(cls: type[Self], given: Mapping[str, Any], variables: Mapping[str, str] = os.environ) -> Self:
        """Run every step, without a notebook."""
        job = cls(given, variables)
        for name in cls.steps():
            getattr(job, name)()
        job.finish()
        return job

    @classmethod
    def steps(cls) -> list[str]:
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        return [name for name, member in members.items() if getattr(member, "is_step", False)]

    @property
    def result(self) -> Result:
        return self.run.result

    def arguments_for(self, parameters: Parameters) -> list[object]:
        """Return the command-line arguments that run this job with those parameters."""
        argument = JOBS[self.name].argument or "" if self.name in JOBS else ""
        unflagged = [value] if (value := getattr(parameters, argument, None)) else []
        return [*unflagged, *parameters.flags(without=[argument])]

    def aim(self) -> None:
        """Choose the target, and take its lock if the run is live."""
        self.run.aim(self.parameters)
        if (self.needs_cosmos or self.parameters.is_live) and not self.run.services.has_cosmos:
            raise Refused("COSMOS_ENDPOINT isn't set, and this run needs the database.")
        if self.parameters.is_live and self.writes:
            self.run.resources.enter_context(exclusive(self.run.target, self.writes, self.run.as_lock_holder()))

    def prepare(self) -> None:
        """Set up the job's own state, and refuse what can be refused without a request."""

    def drift(self) -> int | None:
        """Return how many things the run found to do, or None if it can't tell. Called once every step has run."""
        return None

    def summarize(self) -> None:
        """Set the headline and the next command. Called once the status is known, after any step."""

    def end_early(self, error: BaseException) -> None:
        """End the run as that error in a step would."""
        if not self.run.has_ended:
            self.run.record_error(error)
            self._close()

    def finish(self, cause: str = "The run was ended") -> Result:
        """End the run. With steps left it is interrupted, and `cause` begins the message."""
        if not self.run.has_ended:
            with self._recording_errors():
                if self.steps_left:
                    raise Interrupted(f"{cause} before its step {self.steps_left[0]}.")
                if self.result.live and not self.result.gates:
                    raise Failed("This live run recorded no gate, so it couldn't write. That is a fault in the job.")
                drift = self.drift()
                self.result.drift = None if self.result.failed_gates and not drift else drift  # a failure isn't clean
                if self.result.drift is None and self.result.parameters.get("check") and not self.result.failed_gates:
                    raise Failed("This check couldn't compare everything, so it can't say that nothing is to be done.")
                self.result.step = None
                self.result.message = " ".join(gate.failure for gate in self.result.failed_gates)
                self.result.status = "failed" if self.result.failed_gates else "passed"
                self._close()
        return self.result

    def _take(self, name: str, work: Callable[[], None]) -> None:
        if self.run.has_ended:
            return
        if name not in self.steps_left:
            raise OutOfOrder(f"{name}() has already run. To go again, begin a new run from the first cell.")
        if name != self.steps_left[0]:
            raise OutOfOrder(f"{self.steps_left[0]}() must run before {name}().")
        with self._recording_errors(), self.run.in_step(self.steps_left.pop(0)):
            work()

    @contextmanager
    def _recording_errors(self) -> Iterator[None]:
        try:
            # A kernel resets SIGINT around every cell, so this handler can't last for the whole run.
            with self.run.stopping_on(signal.SIGINT):
                yield
        except (Exception, KeyboardInterrupt) as error:
            self.run.record_error(error)
            self._close()

    def _close(self) -> None:
        try:
            if self._prepared:
                self._prepared = False
                self._summarize_or_say_why_not()
        finally:
            self.run.close()

    def _summarize_or_say_why_not(self) -> None:
        """Call `summarize`. An error in it fails a run that had passed, and never replaces an earlier error."""
        result = self.result
        try:
            with self.run.stopping_on(signal.SIGINT):
                self.summarize()
        except Exception as error:
            # Half a summary may still describe the plan, or offer to apply it.
            result.headline = ""
            result.next_note = ""
            result.next_command = None
            if result.status == "passed":
                self.run.record_error(error)
            else:
                self.run.log.error("The summary failed", exc_info=error)
                self.run.warn(f"This run has no summary, because of {type(error).__name__}. See run.log.")
