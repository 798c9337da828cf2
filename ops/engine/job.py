"""The base of a job that changes rows. It brings --plan, the selectors, the journal, the forecast and the summary."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, TypeVar

from ops.engine.draft import Draft
from ops.engine.engine import Engine
from ops.engine.outcome import EngineOutcome
from ops.engine.review import PlannedParameters, adopt_plan
from ops.engine.terms import Terms
from ops.model.planner import Planner
from ops.model.rows import Row
from ops.model.selection import EVERYTHING, Selection
from ops.runs.catalog import JOBS
from ops.runs.job import Job

P = TypeVar("P", bound=PlannedParameters)


class PlannedJob(Job[P]):
    """Its steps fill and close the draft from `begin_plan()`, then call `engine.check()`, then `engine.apply()`."""

    writes = "projects and documents"
    outcome_type = EngineOutcome
    outcome: EngineOutcome
    decisive: ClassVar[tuple[str, ...]] = ()
    """The job's own parameters that decide a plan's content, which a live run takes from the reviewed one."""

    _engine: Engine | None = None

    def aim(self) -> None:
        super().aim()
        names = ("max_surplus", *self.decisive)
        adopted = adopt_plan(self.run, self.outcome, self.parameters, [self.name], names)
        self.options, self._reviewed, self.selecting = adopted

    @cached_property
    def selection(self) -> Selection:
        """The rows that the selectors leave. The engine changes no others, whichever the job reads."""
        return EVERYTHING if self.selecting.is_everything else self.selecting.resolve(self.known_projects())

    def known_projects(self) -> list[Row]:
        """The projects that a selector may name."""
        return list(self.run.services.container("projects").query("SELECT * FROM c"))

    def require_matches(self, containers: tuple[str, ...]) -> None:
        """Refuse a selector's id that names no row of these containers, and no project or document."""
        stored = [self.run.services.container(name) for name in containers]
        self.selecting.require_matches(
            lambda ids: (row["id"] for each in stored for row in each.among("id", ids, "c.id"))
        )

    def begin_plan(self, terms: Terms, planner: Planner) -> Draft:
        terms = replace(terms, max_surplus=self.options.max_surplus, reviewed=self._reviewed, selection=self.selection)
        self.require_matches(terms.containers)
        self._engine = Engine(self.run, self.outcome, terms, planner)
        return self._engine.draft

    @property
    def engine(self) -> Engine:
        assert self._engine is not None, "No step has called begin_plan()."
        return self._engine

    def drift(self) -> int | None:
        return self.engine.drift

    def summarize(self) -> None:
        if self._engine is not None:
            afresh = self.options.model_copy(update={"live": False, "plan": None, "digest": None})
            self._engine.summarize(self.name, self._arguments(self.parameters), self._arguments(afresh))

    def _arguments(self, parameters: PlannedParameters) -> list[object]:
        argument = JOBS[self.name].argument or ""
        unflagged = [value] if (value := getattr(parameters, argument, None)) else []
        return [*unflagged, *parameters.flags(without=[argument])]
