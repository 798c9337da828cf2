"""`rollout status`: judge each step of the rollout, and suggest the one command to run next. It only reads Azure."""

from __future__ import annotations

from ops.jobs.rollout.action import Action
from ops.jobs.rollout.outcome import StepReport
from ops.jobs.rollout.status.advice import Adviser
from ops.jobs.rollout.status.steps import STEPS, StepStatus, Survey


class StatusAction(Action):
    def read(self) -> None:
        run = self.run
        self._flags = self.parameters.flags(without=("action",))
        self._survey = Survey(run, self.outcome, self.folder, self.errors)
        self.outcome.complete = False
        steps = self._survey.judge_steps()
        self.outcome.steps = [
            StepReport(step=step, name=STEPS[step], state=each.state, evidence=each.evidence)
            for step, each in steps.items()
        ]
        for each in self.outcome.steps:
            run.log.info(f"{each.name}: {each.state}. {each.evidence}")
        still_open = {step: each for step, each in steps.items() if each.is_open}
        self.outcome.complete = not still_open
        callers = f"Callers see: {self.outcome.callers_see or 'unknown'}."
        if still_open:
            self._conclude_incomplete(still_open, callers)
        else:
            self._conclude_complete(steps["queue"], callers)
        self.drift = self._survey.drift
        if self.parameters.check and self.folder is None:
            run.call_attention("No definition was compared. Give --definitions, or set SEARCH_DEFINITIONS_DIR.")

    def _conclude_complete(self, queue: StepStatus, callers: str) -> None:
        if self.outcome.callers_see == "partially applied":
            callers = "Searches that cover chunks without a document still say “partially applied”."
        self.run.result.headline = f"The rollout is complete. {callers}"
        if self._survey.differences:
            self.run.suggest("See how the live definitions differ from the folder.", "rollout", "apply", *self._flags)
        elif queue.state == "operator":
            self.run.suggest(f"Step 5 is yours, unless the queue is already deployed. {queue.evidence}")

    def _conclude_incomplete(self, still_open: dict[str, StepStatus], callers: str) -> None:
        run = self.run
        listed = ", ".join(f"{STEPS[step]} ({each.state})" for step, each in still_open.items())
        run.call_attention(f"Steps that aren't done: {listed}.")
        # A step that only waits for the indexer comes last, since the indexer must follow any repair anyway.
        step, first = min(still_open.items(), key=lambda pair: pair[1].state == "waiting" and not pair[1].needs)
        run.result.headline = f"The rollout isn't complete. The next step is “{STEPS[step]}” ({first.state}). {callers}"
        Adviser(run, self._survey, self._flags).suggest_for(first)
