"""The rollout's steps. Each is passed on to the action that the run asks for: status, apply or watch."""

from __future__ import annotations

from ops.jobs.rollout.action import Action, RolloutParameters
from ops.jobs.rollout.apply import ApplyAction
from ops.jobs.rollout.outcome import RolloutOutcome
from ops.jobs.rollout.status.action import StatusAction
from ops.jobs.rollout.watch import WatchAction
from ops.runs.job import Job, step

ACTIONS: dict[str, type[Action]] = {"status": StatusAction, "apply": ApplyAction, "watch": WatchAction}


class Rollout(Job[RolloutParameters]):
    name = "rollout"
    parameters_type = RolloutParameters
    outcome_type = RolloutOutcome
    writes = "search definitions"

    outcome: RolloutOutcome

    def prepare(self) -> None:
        self.outcome.parent_fields = self.run.target.settings.parent_fields
        if self.parameters.action != "apply":
            del self.result.parameters["live"]  # so the report says "read only", and not "dry run"
        self.outcome.grants = []
        self._action = ACTIONS[self.parameters.action](self.run, self.parameters, self.outcome)

    @step
    def read(self) -> None:
        """For status, judge every step. For watch, find the resets. For apply, compare the definitions."""
        self._action.read()

    @step
    def check(self) -> None:
        """For apply, check the gates, and save the plan of a dry run that passes them."""
        self._action.check()

    @step
    def apply(self) -> None:
        """For a live apply, PUT the definitions and reset their indexers."""
        self._action.apply()

    @step
    def wait(self) -> None:
        """For watch and a live apply, wait for the indexer run that follows each reset."""
        self._action.wait()

    def drift(self) -> int | None:
        return self._action.drift

    def summarize(self) -> None:
        self._action.summarize()
