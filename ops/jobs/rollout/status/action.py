"""`rollout status`: report each step, and advise on the first open one: its dry run first, and then its live run."""

from __future__ import annotations

from ops.jobs.rollout.action import Action
from ops.jobs.rollout.outcome import StepReport
from ops.jobs.rollout.status.steps import STEPS, StepStatus, Survey, repair_flags
from ops.jobs.rollout.watch import MAY_DEPLOY, REPLACE_THE_SIGN_IN
from ops.runs.run import Run

_BEGIN_DRY = "Begin with this dry run, for a reviewer."
_GO_LIVE = "The dry run has passed: once its report is reviewed, run it live."


class StatusAction(Action):
    def read(self) -> None:
        run = self.run
        self._flags = self.parameters.flags(without=("action",))
        self._survey = Survey(run, self.outcome, self.folder)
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
        listed = ", ".join(f"“{STEPS[step]}” ({each.state})" for step, each in still_open.items())
        is_unknown = all(each.state == "unknown" for each in still_open.values())
        run.call_attention(f"Status couldn't judge {listed}." if is_unknown else f"The rollout still needs {listed}.")
        # A step that only waits for the indexer comes last, since the indexer must follow any repair anyway.
        step, first = min(still_open.items(), key=lambda pair: pair[1].state == "waiting" and not pair[1].needs)
        verdict = f"The rollout isn't complete. The next step is “{STEPS[step]}” ({first.state})."
        run.result.headline = f"{'Whether the rollout is complete is unknown.' if is_unknown else verdict} {callers}"
        Adviser(run, self._survey, self._flags).suggest_for(first)


class Adviser:
    def __init__(self, run: Run, survey: Survey, flags: list[str]) -> None:
        """`flags` are passed on to the suggested rollout commands."""
        self._suggest = run.suggest
        self._survey = survey
        self._flags = flags

    def suggest_for(self, step: StepStatus) -> None:
        survey = self._survey
        match step.needs:
            case "parent_fields":
                self._suggest(f"{step.evidence} Then run status again.")
            case "other_eagle":
                note = "Set EAGLE_API_BASE to the Eagle that this database was seeded from. Then make this dry run."
                self._suggest(note, "list_ids")
            case "list_ids":
                plan = survey.earlier.list_ids_plan()
                note = f"Give the documents their List ids. {_GO_LIVE if plan else _BEGIN_DRY}"
                self._suggest(note, "list_ids", *(("--live", *plan) if plan else ()))
            case "newer_folder":
                note = "Bring that folder up to date, and run status again. Don't deploy the app yet."
                self._suggest(f"{survey.folder_problem} {note}")
            case "backfill":
                self._backfill("Stamp the chunks.", force=False)
            case "forced_backfill":
                purpose = "Patch every chunk again, so that the indexer pulls the stranded values."
                self._backfill(f"{purpose} A reset, by rollout apply --datasources, also fixes them.", force=True)
            case "pending":
                self._suggest("Re-stamp the flagged documents.", "backfill", "--live", "--pending")
            case "poison":
                self._suggest("Re-stamp what the app gave up on.", "backfill", *repair_flags(*survey.poisoned))
            case _:
                self._suggest_for_the_indexer(step)

    def _suggest_for_the_indexer(self, step: StepStatus) -> None:
        survey = self._survey
        match step.needs:
            case "definitions" | "reset" if survey.indexer.history.is_busy:
                running = survey.indexer.problem if survey.indexer.health == "hung" else "The indexer is running."
                self._status(f"{running} A reset during a run is lost, so run status again when the run has ended.")
            case "definitions":
                self._apply("Apply the search definitions, before the app is deployed.")
            case "reset":
                self._apply("Reset the indexer, so that it pulls every chunk again.", reset=True)
            case "sign_in":
                self._apply(step.evidence)
            case "watch":
                note = f"{MAY_DEPLOY}Wait for the indexer's run."
                self._suggest(note, "rollout", "watch", "--only", survey.indexer.name)
            case _:
                remedy = "Let the indexer run, as it does every five minutes" if step.state == "waiting" else "Fix that"
                self._status(f"{step.evidence} {remedy}, and run status again.")

    def _status(self, note: str) -> None:
        self._suggest(note, "rollout", "status", *self._flags)

    def _apply(self, purpose: str, *, reset: bool = False) -> None:
        survey = self._survey
        index = survey.indexer.index
        replace = survey.suspects_sign_in
        forced = [survey.source["name"]] if survey.source and (reset or replace) else []
        if plan := survey.earlier.apply_plan(only=[index], datasources=forced, replace_sign_in=replace):
            self._suggest(f"{purpose} {_GO_LIVE}", "rollout", "apply", *self._flags, "--live", *plan)
            return
        if survey.folder is None:
            purpose += " First set SEARCH_DEFINITIONS_DIR to DEMI's azure/search folder."
        arguments = ("apply", "--only", index, *self._flags, *(["--datasources", *forced] if forced else []))
        if replace:
            self._suggest(f"{purpose} {REPLACE_THE_SIGN_IN}", "rollout", *arguments, "--replace-sign-in")
        else:
            self._suggest(f"{purpose} {_BEGIN_DRY}", "rollout", *arguments)

    def _backfill(self, purpose: str, *, force: bool) -> None:
        flags = ["--force"] if force else []
        flags += ["--skip-order-checks"] if self._survey.skips_order_checks else []
        if self._survey.earlier.backfill_is_reviewed(force=force):
            self._suggest(f"{purpose} {_GO_LIVE}", "backfill", *flags, "--live")
        else:
            self._suggest(f"{purpose} {_BEGIN_DRY}", "backfill", *flags)
