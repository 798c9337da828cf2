"""The restore's steps."""

from __future__ import annotations

from collections import Counter
from typing import Self

from pydantic import Field, model_validator

from ops.clients.bounded import batched
from ops.engine import children
from ops.engine.engine import Engine
from ops.engine.ledger import ACTIONS
from ops.engine.review import PlannedParameters, adopt_plan
from ops.engine.session import copies_of
from ops.engine.terms import Found, Terms
from ops.jobs.restore.history import History
from ops.jobs.restore.text import index_rows_owed, plan_texts
from ops.model.changes import Change, Decision, Note
from ops.runs.job import Job, step
from ops.runs.parameters import RunPath, Switch

CONTAINERS = ("projects", "documents", "boundaries")


class RestoreParameters(PlannedParameters):
    run: RunPath | None = Field(default=None, description="The run folder of the live run to undo. Required.")
    republish: Switch = Field(default=False, description="Make rows public again that Eagle doesn't serve now.")

    @model_validator(mode="after")
    def _names_a_run(self) -> Self:
        if self.run is None and self.plan is None:
            raise ValueError("run is required: the run folder of the live run to undo")
        return self


class Restore(Job[RestoreParameters]):
    name = "restore"
    parameters_type = RestoreParameters
    writes = "projects and documents"

    _engine: Engine | None = None

    def prepare(self) -> None:
        options, reviewed = adopt_plan(self.run, self.parameters, ["restore"], ("run", "republish", "max_surplus"))
        assert options.run is not None
        self._history = history = History(self.run, options.run)
        self._terms = Terms(
            CONTAINERS,
            is_undo=True,
            republish=options.republish,
            max_surplus=options.max_surplus,
            reviewed=reviewed,
            audit_source="restore",
        )
        undone = history.result
        self.result.details["undone"] = {"run": str(options.run), "status": undone.status, "headline": undone.headline}
        nothing_yet = 0 if options.live else None
        self.result.counters = {
            name: {"journalled": history.journal.count(name), **dict.fromkeys(ACTIONS, nothing_yet), "leftAlone": None}
            for name in CONTAINERS
        }
        self.result.counters["chunks"] = {"restored": nothing_yet}

    @step
    def plan(self) -> None:
        """Projects first, since they cap the documents. Those that the run created wait until they are empty."""
        engine = Engine(self.run, self._terms, self._history)
        draft, services, journal = engine.draft, self.run.services, self._history.journal
        created_projects = self._plan_rows(engine, "projects")
        self._plan_rows(engine, "documents")
        self._plan_rows(engine, "boundaries")
        draft.add(Found("projects", {}, draft.parents), self._once_empty(engine, created_projects))
        self._texts = plan_texts(services, journal, draft)
        draft.ledger.index_rows_put_back = sum(1 for _ in index_rows_owed(services, journal))
        draft.close(self._scope(engine))
        self._engine = engine
        self._publish_counters(engine)

    @step
    def check(self) -> None:
        assert self._engine is not None
        self._engine.check()

    @step
    def apply(self) -> None:
        assert self._engine is not None
        journal = self._history.journal
        texts = filter(None, map(journal.deleted_text, self._texts))
        self._engine.apply(texts=texts, index_rows=index_rows_owed(self.run.services, journal))

    def summarize(self) -> None:
        if self._engine is None:
            return
        self._publish_counters(self._engine)
        named = [self.parameters.run] if self.parameters.run else []
        self._engine.summarize(self.name, [*named, *self.parameters.flags(without=["run"])])
        if left := sum(self.result.counters[name]["leftAlone"] for name in CONTAINERS):
            self.run.warn(f"Rows that can't be wholly undone: {left:,}.")
        if withheld := self.result.tables.get("withheld"):
            self.run.warn(
                f"Rows that stay hidden, because Eagle doesn't serve them: {withheld.rows:,}. --republish lifts that."
            )

    def _plan_rows(self, engine: Engine, container: str) -> list[Change]:
        """Returns the deletes of projects, which it leaves out."""
        draft, stored, waiting = engine.draft, self.run.services.container(container), []
        with self.run.progress(f"Comparing {container}", self._history.journal.count(container)) as progress:
            for ids in batched(self._history.ids(container, stored), 250):
                found = Found(container, copies_of(stored, ids), draft.parents)
                decisions = list(self._history(found))
                if container == "projects":
                    waiting += [each for each in decisions if isinstance(each, Change) and each.desired is None]
                draft.add(found, (each for each in decisions if each not in waiting))
                progress.advance(len(ids))
        return waiting

    def _once_empty(self, engine: Engine, deletes: list[Change]) -> list[Decision]:
        plan, documents = engine.draft.plan, self.run.services.container("documents")
        leaving = Counter(change.partition for change in plan.deletes("documents"))
        leaving.update(change.source.get("projectId") for change in plan.rewrites("documents") if change.source)
        return [
            Note("projects", change.row, "It has documents that stay")
            if documents.count(partition=change.id) > leaving[change.id]
            else change
            for change in deletes
        ]

    def _scope(self, engine: Engine) -> set[object]:
        """The projects whose children the run may have changed, and the hidden parents of its documents."""
        history = self._history
        scope: set[object] = {row["id"] for row in history.rows("projects")}
        scope |= {row.get("projectId") for container in children.CONTAINERS for row in history.rows(container)}
        parents = {row.get("projectId") for row in history.rows("documents")}
        return scope | {id for id in parents if not engine.draft.parents.is_public(id)}

    def _publish_counters(self, engine: Engine) -> None:
        ledgers = [engine.draft.ledger, *filter(None, [engine.landed])]
        for name in CONTAINERS:
            self.result.counters[name]["leftAlone"] = sum(ledger.notes[name]["left_alone"] for ledger in ledgers)
        if engine.landed or not self.result.live:
            self.result.counters["chunks"]["restored"] = ledgers[-1].chunks_put_back
