"""The restore's steps."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from ops.clients.bounded import batched
from ops.demi.rows import copies_of
from ops.engine import Draft, PlannedJob, PlannedParameters, Policies
from ops.errors import Refused
from ops.jobs.restore.history import History
from ops.jobs.restore.outcome import LEFT_ALONE, RestoreCounters, RestoreOutcome, Undone
from ops.jobs.restore.text import JournalledData
from ops.model.changes import Change, Decision, Note
from ops.model.deletion import lost_text_warnings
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
    audit_source = "restore"
    outcome_type = RestoreOutcome
    outcome: RestoreOutcome

    def prepare(self) -> None:
        assert self.options.run is not None
        self._history = history = History(self.run, self.options.run)
        self._containers = history.containers()
        undone = history.result
        self.outcome.undone = Undone(run=str(self.options.run), status=undone.status, headline=undone.headline)
        self.outcome.is_of_a_takedown = history.is_of_a_takedown or None
        counters = {name: RestoreCounters(journalled=history.journal.count(name)) for name in self._containers}
        self.outcome.counters = counters | {"chunks": counters.get("chunks") or RestoreCounters()}

    def known_projects(self) -> list[Row]:
        return [*super().known_projects(), *self._history.rows("projects")]

    def require_matches(self, containers: tuple[str, ...]) -> None:
        self.selectors.require_matches(self._history.names)
        if self.selection.chosen and not self._history.has_written(self.selection.chosen):
            raise Refused(f"The run in {self.options.run} wrote none of the rows that project or ids names.")

    @step
    def plan(self) -> None:
        """Compare the projects first, since they cap the documents. Then the documents, the rest, and the text."""
        history, republish = self._history, self.options.republish
        abridged = "chunks" if "chunks" in self._containers else None
        undo = Policies.UNDO_AND_REPUBLISH if republish else Policies.UNDO
        draft = self.begin_plan(undo, self._containers, history, keep=history.keep_ids, abridged=abridged)
        # A project that the run created can go only if its documents do, so its delete is decided last.
        for delete in [delete for container in self._containers for delete in self._plan_rows(draft, container)]:
            found = Found("projects", {delete.id: delete.stored_copies}, draft.parents)
            draft.propose(found, history.with_the_rest_hidden(found, delete.id, [self._once_empty(draft, delete)]))
        for container, ids in history.hidden_instead.items():
            draft.count_hidden(container, len(ids))
        self._hidden = sum(map(len, history.hidden_instead.values()))
        self._saved = JournalledData(self.run.services, history.journal, self.selection, republish=republish)
        self._saved.add_put_backs(draft)
        for warning in lost_text_warnings(self._saved.marked_by_earlier_runs(draft)):
            self.run.warn(warning)
        self.finish_plan(self._scope(draft))

    @step
    def check(self) -> None:
        self.check_plan({name: self.run.services.container(name).count() for name in self._containers})
        if self._history.is_of_a_takedown:
            self._check_lifted_takedown()

    @step
    def apply(self) -> None:
        self.apply_plan(self._saved)

    def summarize(self) -> None:
        books = [each for each in (self.outcome.planned, self.outcome.landed) if each]

        def count(*kinds: str) -> int:
            return sum(each.count_notes(container, *kinds) for each in books for container in each.notes)

        if left := count(*LEFT_ALONE):
            self.run.warn(f"Rows that can't be wholly undone: {left:,}.")
        if books and self._hidden:
            self.run.warn(
                f"Rows that the run made visible, and that are hidden because they can't be undone: {self._hidden:,}."
            )
        if withheld := count("withheld"):
            self.run.warn(
                f"Rows that stay hidden, because Eagle doesn't serve them: {withheld:,}. --republish lifts that."
            )
        super().summarize()

    def _check_lifted_takedown(self) -> None:
        """Require a person's word to lift a takedown. Eagle's proves nothing, since it usually still serves the row."""
        changes = self.draft.plan.changes
        if held := sum("levelHeldAt" in each.fields and bool(each.row.get("levelHeldAt")) for each in changes()):
            self.run.warn(
                f"Rows that get back an earlier hold, and stay hidden: {held:,}. If another takedown set that, restore "
                "it next. `explain` lists the runs that changed a record."
            )
        lifted = sum(each.may_reveal or "levelHeldAt" in each.emptied_fields for each in changes())
        if lifted and not self.result.live:
            self.run.warn(f"This lifts a takedown. Rows that lose its hold, or become more visible: {lifted:,}.")
        elif self.result.live and not (self.options.republish or self.reviewed):
            remedy = "Make a dry run, have it reviewed, and apply it with --plan. Or give --republish."
            self.run.gate(
                "takedown_lifted", "Rows whose takedown would be lifted without a review", lifted, remedy=remedy
            )

    def _plan_rows(self, draft: Draft, container: str) -> list[Change]:
        """Plan the undoing of one container's rows, apart from the deletes of projects, which are returned."""
        stored = self.run.services.container(container)
        waiting: list[Change] = []
        with self.run.progress(f"Comparing {container}", self._history.journal.count(container)) as progress:
            for ids in batched(self._history.ids(container, stored), 250):
                found = Found(container, copies_of(stored, ids), draft.parents)
                decisions = list(self._history(found))
                if container == "projects":
                    waiting += [each for each in decisions if isinstance(each, Change) and each.desired is None]
                draft.propose(found, (each for each in decisions if each not in waiting))
                progress.advance(len(ids))
        return waiting

    def _once_empty(self, draft: Draft, delete: Change) -> Decision:
        stored = self.run.services.container("documents").query("SELECT c.id, c.projectId FROM c", partition=delete.id)
        if all(map(draft.plan.takes_away, stored)):
            return delete
        return Note("projects", delete.row, "It has documents that stay", "blocked")

    def _scope(self, draft: Draft) -> set[object]:
        """Return the projects whose children the run may have changed, and the hidden parents of its documents."""
        history = self._history
        scope: set[object] = {row["id"] for row in history.rows("projects")}
        scope |= history.hidden_instead["projects"]
        scope |= {row.get("projectId") for container in CHILD_CONTAINERS for row in history.rows(container)}
        parents = {row.get("projectId") for row in history.rows("documents")}
        return scope | {id for id in parents if not draft.parents.is_public(id)}
