"""The job: one set of steps for the three actions, each of which passes over the steps that aren't its own."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ops.errors import Refused
from ops.jobs.rollout.apply import Applier
from ops.jobs.rollout.folder import choose, read_folder
from ops.jobs.rollout.grants import record_grants
from ops.jobs.rollout.plan import Planner, Wishes
from ops.jobs.rollout.resets import Reset, Standing
from ops.jobs.rollout.reviewed_plan import ReviewedPlan, read_review
from ops.jobs.rollout.sign_in import REPLACE_THE_SIGN_IN, doubtful_sign_ins, sign_in_from
from ops.jobs.rollout.status import Status
from ops.jobs.rollout.watch import follow, resets_to_watch
from ops.runs.job import Job, step
from ops.runs.parameters import CommaSeparated, Location, RunPath, Switch, Text, WritingParameters

Names = Annotated[tuple[str, ...], CommaSeparated]
_ONLY_FOR_APPLY = ("live", "no_wait", "replace_sign_in", "plan", "digest")
_NOT_FOR = {"apply": (), "watch": _ONLY_FOR_APPLY, "status": (*_ONLY_FOR_APPLY, "only", "datasources")}
_REVIEWED = ("only", "datasources", "replace_sign_in")  # what a plan brings with it


class RolloutParameters(WritingParameters):
    action: Literal["apply", "watch", "status"] = Field(
        default="status", description="Say where the rollout stands, apply the definitions, or watch the indexer."
    )
    definitions: Location | None = Field(
        default=None,
        description="A folder with indexes/, datasources/ and indexers/. Defaults to $SEARCH_DEFINITIONS_DIR.",
    )
    only: Names | None = Field(default=None, description="Only these indexes or indexers. Defaults to all.")
    datasources: Names | None = Field(
        default=None, description="PUT these data sources and reset their indexers, even if they don't differ."
    )
    replace_sign_in: Switch = Field(
        default=False, description="With datasources: replace their sign-in from the DS_ variables."
    )
    no_wait: Switch = Field(default=False, description="With apply: make the reset, and leave the wait to watch.")
    plan: RunPath | None = Field(
        default=None, description="With apply: the folder of a reviewed dry run. Only what it showed is PUT."
    )
    digest: Text | None = Field(default=None, description="With plan: the digest that its report shows.")

    @model_validator(mode="after")
    def _suits_the_action(self) -> Self:
        if stray := [name for name in _NOT_FOR[self.action] if getattr(self, name)]:
            raise ValueError(
                f"{self.action} doesn't take {' or '.join(stray)}. Did you mean apply? If not, leave it out"
            )
        if self.digest and not self.plan:
            raise ValueError("digest needs plan, the run whose digest it is")
        if self.replace_sign_in and not (self.datasources or self.plan):
            raise ValueError("replace_sign_in needs datasources, to say whose sign-in to replace")
        return self


class Rollout(Job[RolloutParameters]):
    name = "rollout"
    parameters_type = RolloutParameters
    writes = "search definitions"

    def prepare(self) -> None:
        given, settings = self.parameters, self.run.target.settings
        self._folder = given.definitions or settings.search_definitions_dir
        self._planner: Planner | None = None
        self._reviewed: ReviewedPlan | None = None
        self._status: Status | None = None
        self._resets: list[Reset] = []
        self._outcomes: list[Standing] = []
        self._doubtful: list[str] = []  # data sources whose sign-in may be why a run failed
        if given.action != "apply":
            del self.result.parameters["live"]  # so the report says "read only", and not "dry run"
        if given.action != "status":
            self.run.services.search_connection()  # refuses when there is no endpoint
        if given.action == "apply":
            self._wishes = self._wishes_of_the_plan(given.plan) if given.plan else self._wishes_of_the_folder()

    def _wishes_of_the_folder(self) -> Wishes:
        if self._folder is None:
            raise Refused("apply needs the definitions. Give --definitions, or set SEARCH_DEFINITIONS_DIR.")
        given, forced = self.parameters, self.parameters.datasources or ()
        catalog = choose(read_folder(self._folder), given.only, forced)
        return Wishes(catalog, forced, given.replace_sign_in, sign_in_from(self.run.target.settings))

    def _wishes_of_the_plan(self, folder: Path) -> Wishes:
        review = read_review(folder)
        for name in _REVIEWED:
            asked, shown = self.result.parameters[name], review.parameters.get(name)
            if asked and asked != shown:
                raise Refused(
                    f"{name} is given as {asked}, but the plan was reviewed with {shown}. "
                    "Leave it out, or review again with the new value."
                )
            self.result.parameters[name] = shown
        plan = self._reviewed = ReviewedPlan.open(self.run, folder, review, self.parameters.digest)
        self.result.details["digest"] = review.details["digest"]
        return Wishes(plan.catalog(self._folder), tuple(plan.datasources), plan.replace_sign_in, plan.sign_in)

    @step
    def read(self) -> None:
        given = self.parameters
        if given.action == "status":
            self._status = Status(self.run, self._folder, given.flags(without=("action",)))
            self._status.read()
        elif given.action == "watch":
            self._resets = resets_to_watch(self.run, given.only or (), given.datasources or ())
        else:
            planner = Planner(self.run, self._wishes)
            if self._reviewed:
                self._reviewed.check_against(planner)
            planner.describe()
            self._planner = planner
            planned = {"put": len(planner.plan.puts), "reset": len(planner.plan.resets)}
            self.result.counters |= dict.fromkeys(planned, 0) if given.live else planned

    @step
    def check(self) -> None:
        if not self._planner:
            return
        self._planner.judge()
        if not (self.result.live or self.result.failed_gates):
            digest = ReviewedPlan.of(self.run, self._planner).save(self.run.folder.path)
            self.result.details |= {"digest": digest, "plan": str(self.run.folder.path)}

    @step
    def apply(self) -> None:
        if not (self.run.may_write and self._planner):
            return
        plan = self._planner.plan
        self._resets = plan.under_way + (Applier(self.run, plan).apply() if plan.puts or plan.resets else [])

    @step
    def wait(self) -> None:
        if not self._resets:
            return
        self._outcomes = follow(self.run, self._resets, wait=not self.parameters.no_wait)
        outcomes = zip(self._resets, self._outcomes, strict=True)
        written = [put.name for put in self._planner.plan.puts if put.sign_in] if self._planner else []
        self._doubtful = doubtful_sign_ins(
            self.run, [each.indexer for each, now in outcomes if now.stage == "failed"], written
        )

    def summarize(self) -> None:
        record_grants(self.run, [self.result.message, *(self._status.unreadable if self._status else ())])
        if self._planner:
            self.result.headline = self._what_is_applied()
        self.result.headline = " ".join(
            [self.result.headline, *(now.words for now in self._outcomes if now.run or now.is_under_way)]
        ).strip()
        if self.parameters.action != "status" and self.result.status != "refused":
            self._suggest()

    def _what_is_applied(self) -> str:
        put, reset = self.result.counters["put"], self.result.counters["reset"]
        if self.result.failed_gates and not (self.result.began_writing or self._outcomes):
            return "These definitions can't be applied as things stand."
        if self._planner and not (self._planner.plan.puts or self._planner.plan.resets):
            return f"The live definitions match the {'plan' if self._reviewed else 'folder'}, and no reset is owed."
        counts = f"{put} definition{'s' * (put != 1)}", f"{reset} indexer{'s' * (reset != 1)}"
        return ("PUT {} and reset {}." if self.result.live else "Would PUT {} and reset {}.").format(*counts)

    def _suggest(self) -> None:
        run, given, passed = self.run, self.parameters, self.result.status == "passed"
        # Only gates that looked at the chunks index can clear the deploy.
        is_cleared = self._planner and self._planner.covers_the_chunks
        deploy = "The definitions are in place, so the app may be deployed. " if is_cleared else ""
        if given.action == "apply" and not given.live:
            if passed and any(self.result.counters.values()):
                plan = ("--plan", run.folder.path, "--digest", self.result.details["digest"])
                flags = given.flags(without=("action", "plan", "digest", *_REVIEWED))
                run.suggest("Once this diff is reviewed, apply it.", "rollout", "apply", *flags, "--live", *plan)
            elif passed:
                run.suggest("See what else is owed.", "rollout", "status")
        elif any(now.needs_reset for now in self._outcomes):
            self._suggest_another_reset()
        elif any(now.is_under_way for now in self._outcomes):
            run.suggest(f"{deploy}Wait for the run.", "rollout", "watch")
        elif passed:
            run.suggest(f"{deploy}Go on from here.", "rollout", "status")
        elif self.result.began_writing:
            flags = given.flags(without=("action", "live"))
            run.suggest("Apply again to finish, from any machine.", "rollout", "apply", *flags, "--live")

    def _suggest_another_reset(self) -> None:
        owed = [reset for reset, now in zip(self._resets, self._outcomes, strict=True) if now.needs_reset]
        folder = ["--definitions", self.parameters.definitions] if self.parameters.definitions else []
        again = ["apply", "--only", ",".join(reset.indexer for reset in owed), *folder]
        if self._doubtful:
            flags = ("--datasources", ",".join(self._doubtful), "--replace-sign-in")
            self.run.suggest(REPLACE_THE_SIGN_IN, "rollout", *again, *flags)
        else:
            note = "Mend the cause if a run failed. Then apply again, which repeats the reset."
            self.run.suggest(note, "rollout", *again, "--live")
