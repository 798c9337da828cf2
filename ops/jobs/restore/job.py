"""The restore's steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Self

from pydantic import Field, model_validator

from ops.clients.bounded import batched
from ops.demi.rows import copies_of
from ops.engine.applying import IndexRows
from ops.engine.draft import Draft
from ops.engine.job import PlannedJob
from ops.engine.review import PlannedParameters
from ops.engine.terms import Terms
from ops.engine.text import warn_of_lost_text
from ops.errors import Refused
from ops.jobs.restore.history import History
from ops.jobs.restore.outcome import RestoreCounters, RestoreOutcome, Undone
from ops.jobs.restore.text import index_rows_owed, marked_by_other_runs, plan_texts
from ops.model.changes import Change, Decision, Note
from ops.model.planner import Found
from ops.model.rows import CHILD_CONTAINERS, Row
from ops.runs.job import step
from ops.runs.parameters import RunPath, Switch


class RestoreParameters(PlannedParameters):
    run: RunPath | None = Field(default=None, description="The run folder of the live run to undo. Required.")
    republish: Switch = Field(default=False, description="Make rows public again that Eagle doesn't serve now.")

    @model_validator(mode="after")
    def _names_a_run(self) -> Self:
        if self.run is None and self.plan is None:
            raise ValueError("run is required: the run folder of the live run to undo")
        return self


class Restore(PlannedJob[RestoreParameters]):
    name = "restore"
    parameters_type = RestoreParameters
    decisive = ("run", "republish")
    outcome_type = RestoreOutcome
    outcome: RestoreOutcome

    def prepare(self) -> None:
        assert self.options.run is not None
        self._history = history = History(self.run, self.options.run)
        self._containers = history.containers()
        undone = history.result
        self.outcome.undone = Undone(run=str(self.options.run), status=undone.status, headline=undone.headline)
        counters = {name: RestoreCounters(journalled=history.journal.count(name)) for name in self._containers}
        self.outcome.counters = counters | {"chunks": counters.get("chunks") or RestoreCounters()}

    def known_projects(self) -> list[Row]:
        return [*super().known_projects(), *self._history.rows("projects")]

    def require_matches(self, containers: tuple[str, ...]) -> None:
        self.selecting.require_matches(self._history.names)
        if self.selection.chosen and not self._history.has_written(self.selection.chosen):
            raise Refused(f"The run in {self.options.run} wrote none of the rows that project or ids names.")

    @step
    def plan(self) -> None:
        """Projects first, since they cap the documents. Those that the run created wait until they are empty."""
        terms = Terms(
            self._containers,
            is_undo=True,
            ruled="chunks" if "chunks" in self._containers else None,
            republish=self.options.republish,
            keep=self._history.keep_ids,
            audit_source="restore",
        )
        draft = self.begin_plan(terms, self._history)
        services, journal = self.run.services, self._history.journal
        waiting = [delete for container in self._containers for delete in self._plan_rows(draft, container)]
        for delete in waiting:
            found = Found("projects", {delete.id: delete.stored_copies}, draft.parents)
            draft.add(found, self._history.with_the_rest_hidden(found, delete.id, [self._once_empty(draft, delete)]))
        draft.ceilings.hidden_instead.update({name: len(ids) for name, ids in self._history.hidden_instead.items()})
        self._texts = plan_texts(services, journal, draft, self.selection)
        warn_of_lost_text(self.run, marked_by_other_runs(journal, draft))
        draft.ledger.index_rows_put_back = sum(len(rows) for _, rows in self._index_rows())
        draft.close(self._scope(draft))

    @step
    def check(self) -> None:
        self.engine.check()

    @step
    def apply(self) -> None:
        journal = self._history.journal
        texts = filter(None, map(journal.deleted_text, self._texts))
        self.engine.apply(texts=texts, index_rows=self._index_rows())

    def summarize(self) -> None:
        super().summarize()
        if self.outcome.planned is None:
            return
        planned, landed = self.engine.draft.ledger, self.engine.landed
        notes = {name: planned.notes[name] + (landed.notes[name] if landed else Counter()) for name in self._containers}
        left_alone = {name: each["left_alone"] + each["blocked"] + each["overtaken"] for name, each in notes.items()}
        for name, count in left_alone.items():
            self.outcome.counters[name].left_alone = count
        done = landed.chunks_put_back if landed else 0
        self.outcome.counters["chunks"].restored = done if self.result.live else planned.chunks_put_back
        if left := sum(left_alone.values()):
            self.run.warn(f"Rows that can't be wholly undone: {left:,}.")
        if hidden := self.engine.draft.ceilings.hidden_instead.total():
            self.run.warn(
                f"Rows that the run made visible, and that are hidden because they can't be undone: {hidden:,}."
            )
        if withheld := sum(counts["withheld"] for counts in notes.values()):
            self.run.warn(
                f"Rows that stay hidden, because Eagle doesn't serve them: {withheld:,}. --republish lifts that."
            )

    def _index_rows(self) -> Iterable[IndexRows]:
        journal = self._history.journal
        return index_rows_owed(self.run.services, journal, self.selection, republish=self.options.republish)

    def _plan_rows(self, draft: Draft, container: str) -> list[Change]:
        """Returns the deletes of projects, which it leaves out."""
        stored = self.run.services.container(container)
        waiting: list[Change] = []
        with self.run.progress(f"Comparing {container}", self._history.journal.count(container)) as progress:
            for ids in batched(self._history.ids(container, stored), 250):
                found = Found(container, copies_of(stored, ids), draft.parents)
                decisions = list(self._history(found))
                if container == "projects":
                    waiting += [each for each in decisions if isinstance(each, Change) and each.desired is None]
                draft.add(found, (each for each in decisions if each not in waiting))
                progress.advance(len(ids))
        return waiting

    def _once_empty(self, draft: Draft, delete: Change) -> Decision:
        stored = self.run.services.container("documents").query("SELECT c.id, c.projectId FROM c", partition=delete.id)
        if all(map(draft.plan.takes_away, stored)):
            return delete
        return Note("projects", delete.row, "It has documents that stay", "blocked")

    def _scope(self, draft: Draft) -> set[object]:
        """The projects whose children the run may have changed, and the hidden parents of its documents."""
        history = self._history
        scope: set[object] = {row["id"] for row in history.rows("projects")}
        scope |= history.hidden_instead["projects"]
        scope |= {row.get("projectId") for container in CHILD_CONTAINERS for row in history.rows(container)}
        parents = {row.get("projectId") for row in history.rows("documents")}
        return scope | {id for id in parents if not draft.parents.is_public(id)}
