"""The seed job."""

from __future__ import annotations

from ops.engine.session import Session
from ops.engine.summary import summarize_writes
from ops.jobs.seed.applying import Applying
from ops.jobs.seed.parameters import SeedParameters
from ops.jobs.seed.reviewed import Approval, adopt_plan
from ops.jobs.seed.survey import Survey
from ops.runs.job import step


class Seed(Survey[SeedParameters]):
    name = "seed"
    parameters_type = SeedParameters
    writes = "projects and documents"
    needs_cosmos = False

    def prepare(self) -> None:
        options, approval = self.parameters, Approval()
        if options.plan:
            options, approval = adopt_plan(self.run, options, options.plan)
            self.result.parameters = options.model_dump(mode="json")
        self._session: Session | None = None
        self.begin(options, approval)

    @step
    def apply(self) -> None:
        if not self.run.may_write:
            return
        assert self.planning is not None
        self._session = Session(self.run, self.options.stages)
        self._applying = Applying(self._session, self.planning, self.reconcile_log)
        self._applying.carry_out(self.options.stages)

    def summarize(self) -> None:
        super().summarize()
        if self._session is None:
            return
        summarize_writes(self._session, self.name, self.parameters.flags())
        if self.result.status != "passed":
            self._warn_of_unfinished_narrowings(self._session)
            return
        if deferred := sum(counters["deferred"] for counters in self.result.counters.values()):
            note = f"{deferred:,} changes appeared since the review and were deferred. To review them:"
            self.run.suggest(note, "seed", *self.options.flags(without=("live", "plan")))
        elif not self._session.ledger.is_empty:
            undo = self.run.command("restore", self.run.folder.path)
            self.run.suggest(f"Nothing more is needed. Keep the run folder: if this must be undone, begin with {undo}")

    def _warn_of_unfinished_narrowings(self, session: Session) -> None:
        if not session.ledger.visibility["narrowed"] or "documents" not in self.options.stages:
            return
        if not self._applying.has_capped:
            self.run.warn("A project may have narrowed while some of its documents haven't. Run again now.")
        elif (counters := self.result.counters["documents"])["deleted"] < (counters["surplus"] or 0):
            self.run.warn(
                "Surplus documents under a project that narrowed were capped instead of deleted, so a rerun holds "
                "them. A review with --include-unpublished finds them again."
            )
