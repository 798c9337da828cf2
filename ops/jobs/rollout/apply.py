"""`rollout apply`: compare the definitions with the live ones, PUT those that differ, and then wait as watch does."""

from __future__ import annotations

from pathlib import Path

from ops.clients.search_definitions import ADMIN_ROLE, READER_ROLE
from ops.demi.definitions_folder import choose, read_folder
from ops.demi.pipeline import sign_in_from
from ops.errors import Refused
from ops.jobs.rollout.applier import DefinitionApplier
from ops.jobs.rollout.gates import check_gates, list_differences
from ops.jobs.rollout.outcome import ApplyCounters, RolloutOutcome
from ops.jobs.rollout.planning import DefinitionPlan, WantedDefinitions
from ops.jobs.rollout.reviewed_plan import ReviewedPlan, read_review
from ops.jobs.rollout.watch import MAY_DEPLOY, WatchAction
from ops.model.naming import plural

_FROM_THE_PLAN = ("only", "datasources", "replace_sign_in")  # the parameters that a reviewed plan supplies


class ApplyAction(WatchAction):
    def prepare(self) -> None:
        super().prepare()
        self._plan: DefinitionPlan | None = None
        self._reviewed: ReviewedPlan | None = None
        self._counters = ApplyCounters(put=0, reset=0)
        review = self.parameters.plan
        self._wanted = self._wanted_by_the_review(review) if review else self._wanted_by_the_folder()

    def read(self) -> None:
        plan = DefinitionPlan(self.run, self._wanted)
        if self._reviewed:
            self._reviewed.check_against(plan)
        list_differences(self.run, plan)
        self._plan = plan
        self.new_sign_ins = [put.name for put in plan.puts if put.sign_in]
        self.drift = len(plan.differing) + len(plan.overdue)
        if not self.parameters.live:
            self._counters = ApplyCounters(put=len(plan.puts), reset=len(plan.resets))
        self.outcome.counters = self._counters

    def check(self) -> None:
        assert self._plan
        check_gates(self.run, self._plan)
        if not (self.parameters.live or self.run.result.failed_gates):
            self.outcome.digest = ReviewedPlan.of(self.run, self._plan).save(self.run.folder.path)
            self.outcome.plan = str(self.run.folder.path)

    def apply(self) -> None:
        if self.run.may_write and (plan := self._plan):
            made = [] if plan.is_empty else DefinitionApplier(self.run, plan).apply(self._counters)
            self.resets = plan.under_way + made

    def summarize(self) -> None:
        result = self.run.result
        applied = [self._describe(self._plan)] if self._plan else []
        result.headline = " ".join(applied + self.describe_runs())
        if result.status == "refused":
            return
        if self.parameters.live:
            self._suggest_after_a_live_run()
        elif result.status == "passed":
            self._suggest_after_a_dry_run()

    def _wanted_by_the_folder(self) -> WantedDefinitions:
        if self.folder is None:
            raise Refused("apply needs the definitions. Give --definitions, or set SEARCH_DEFINITIONS_DIR.")
        given = self.parameters
        forced = given.datasources or ()
        catalog = choose(read_folder(self.folder), given.only, forced)
        return WantedDefinitions(catalog, forced, given.replace_sign_in, sign_in_from(self.run.target.settings))

    def _wanted_by_the_review(self, folder: Path) -> WantedDefinitions:
        review = read_review(folder)
        for name in _FROM_THE_PLAN:
            asked = self.run.result.parameters[name]
            shown = review.parameters.get(name)
            if asked and asked != shown:
                raise Refused(
                    f"{name} is given as {asked}, but the plan was reviewed with {shown}. "
                    f"Leave {name} out, or review a new dry run with the new value."
                )
            self.run.result.parameters[name] = shown
        shown_digest = RolloutOutcome.of(review).digest
        plan = self._reviewed = ReviewedPlan.open(self.run, folder, shown_digest, self.parameters.digest)
        self.outcome.digest = shown_digest
        return WantedDefinitions(plan.catalog(self.folder), tuple(plan.datasources), plan.replace_sign_in, plan.sign_in)

    def _describe(self, plan: DefinitionPlan) -> str:
        result = self.run.result
        if result.failed_gates and not (result.began_writing or self.progresses):
            return "These definitions can't be applied, because a gate failed."
        if plan.is_empty:
            return f"The live definitions match the {'plan' if self._reviewed else 'folder'}, and no reset is owed."
        definitions = plural(self._counters.put, "definition")
        indexers = plural(self._counters.reset, "indexer")
        return f"{'PUT' if result.live else 'Would PUT'} {definitions} and reset {indexers}."

    def _suggest_after_a_dry_run(self) -> None:
        run = self.run
        if self._plan and not self._plan.is_empty:
            plan = ("--plan", run.folder.path, "--digest", self.outcome.digest)
            flags = self.parameters.flags(without=("action", "plan", "digest", *_FROM_THE_PLAN))
            note = f"Once this diff is reviewed, apply it. Grant {ADMIN_ROLE} for that command only, then revoke it."
            run.suggest(note, "rollout", "apply", *flags, "--live", *plan)
        else:
            run.suggest("See which of the rollout's steps are left.", "rollout", "status")

    def _suggest_after_a_live_run(self) -> None:
        run = self.run
        if READER_ROLE in run.missing_roles:  # Reader alone would only get the next run as far as its first PUT
            run.missing_roles.add(ADMIN_ROLE)
        # The app's deploy is safe only if the gates checked the chunks index.
        may_deploy = self._plan and self._plan.covers(run.target.settings.search_index)
        if not self.suggest_after_the_runs(MAY_DEPLOY if may_deploy else "") and run.result.began_writing:
            flags = self.parameters.flags(without=("action", "live"))
            run.suggest("Apply again to finish, from any machine.", "rollout", "apply", *flags, "--live")
