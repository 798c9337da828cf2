"""The restore job."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from typing import Self

from pydantic import model_validator

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import Create
from ops.engine.applier import Applier
from ops.engine.capping import cap_children, caps
from ops.engine.deleting import AFTER_A_FAILURE, Deleter, open_delete_file
from ops.engine.journal import Journal
from ops.engine.ledger import ACTIONS, Ledger
from ops.engine.parents import Parents, read_projects
from ops.engine.plan import Plan
from ops.engine.session import Session, copies_of
from ops.engine.summary import summarize_writes
from ops.errors import Refused
from ops.jobs.restore.undoer import Undoer
from ops.jobs.seed.parameters import STAGES
from ops.model import acl
from ops.model.ceiling import ceiling
from ops.model.changes import Change, is_same_row
from ops.model.rows import Row
from ops.runs.folder import RunFolder
from ops.runs.job import Job, step
from ops.runs.parameters import Location, Positive, Switch, WritingParameters


class RestoreParameters(WritingParameters):
    run: Location | None = None
    republish: Switch = False
    max_surplus: Positive | None = None

    @model_validator(mode="after")
    def _names_a_run(self) -> Self:
        if self.run is None:
            raise ValueError("run is required: the run folder of the live seed to undo")
        return self


class Restore(Job[RestoreParameters]):
    name = "restore"
    parameters_type = RestoreParameters
    writes = "projects and documents"

    def prepare(self) -> None:
        assert self.parameters.run is not None
        folder = RunFolder(self.parameters.run)
        undone = folder.load()
        if undone.job not in ("seed", "list_ids") or not undone.live:
            kind = f"{'live' if undone.live else 'dry'} {undone.job}"
            raise Refused(f"{folder.path} is a {kind} run. Only a live seed or list-ids run can be undone.")
        if not undone.began_writing:
            raise Refused(f"The run in {folder.path} wrote nothing, so there is nothing to undo.")
        if undone.target != self.run.target.key:
            raise Refused(f"{folder.path} wrote to {undone.target}, and this run is aimed at {self.run.target.key}.")
        if folder.is_alive():
            raise Refused(f"The run in {folder.path} is still going. Stop it first.")
        self._journal = self.run.resources.enter_context(closing(Journal.open(folder.path)))
        is_complete = undone.status == "passed"
        self._undoer = Undoer(self.run, self._journal, republish=self.parameters.republish, is_complete=is_complete)
        self._ledger: Ledger | None = None
        self._session: Session | None = None
        self.result.details["undone"] = {"run": str(folder.path), "status": undone.status, "headline": undone.headline}
        self.result.counters = {
            **{
                name: {"journalled": self._journal.count(name), **dict.fromkeys((*ACTIONS, "leftAlone"), 0)}
                for name in STAGES
            },
            "chunks": {"restored": 0},
        }

    @step
    def plan(self) -> None:
        """Projects first, since they cap the documents. Those that the run created wait until they are empty."""
        self._plan, ledger = Plan.begin(self.run), Ledger(self.run, "planned", STAGES)
        self._leaving: Counter[object] = Counter()
        self._touched: set[object] = set()
        projects = list(self._undo_all("projects", ledger))
        self._add((change for change in projects if change.desired), ledger)
        stored = read_projects(self.run.services.container("projects"))
        self._undoer.parents = Parents(stored | {change.id: change.desired for change in projects if change.desired})
        self._add(self._undo_all("documents", ledger), ledger)
        self._add(self._caps_of_unjournalled(), ledger)
        self._add(self._undo_all("boundaries", ledger), ledger)
        documents = self.run.services.container("documents")
        for change in (change for change in projects if not change.desired):
            if documents.count(partition=change.id) > self._leaving[change.id]:
                self.result.counters["projects"]["leftAlone"] += 1
                ledger.leave_alone("projects", change.row, "It has documents that stay")
            else:
                self._add([change], ledger)
        self._plan.commit()
        self._ledger = ledger
        if not self.parameters.live and open_delete_file(self.run.target).exists():
            self.run.warn("A run was cut off in the middle of a delete. A live restore settles that first.")

    @step
    def check(self) -> None:
        for name in STAGES:
            rows, deletes = self.run.services.container(name).count(), self._plan.count(name, deletes=True)
            self.run.gate(
                f"surplus_{name}",
                f"Created {name} to delete, of {rows:,} stored",
                deletes,
                limit=ceiling(rows, self.parameters.max_surplus),
                remedy=f"Nothing was changed. If they should all go, run again with --max-surplus {deletes}.",
            )
        indexed = sum(self._plan.count(name, deletes=True) for name in ("projects", "documents"))
        remedy = "Set SEARCH_ENDPOINT, or their text would stay searchable."
        unsearchable = 0 if self.run.services.has_search else indexed
        self.run.gate("search_configured", "Deletes that couldn't reach the index", unsearchable, remedy=remedy)

    @step
    def apply(self) -> None:
        if not self.run.may_write:
            return
        session = self._session = Session(self.run, STAGES)
        applier, deleter = Applier(session, updated_at=None), Deleter(session, "restore")
        deleter.recover()
        for name in STAGES:
            changes = self._plan.writes(name)
            if name == "documents":
                changes = (change for change in changes if self._put_chunks_back(session, change))
            parents = self._undoer.parents if name == "documents" else None
            reconsider = partial(self._reconsider, session.ledger)
            applier.apply(f"Restoring {name}", changes, self._plan.count(name), reconsider, parents)
        for name in ("documents", "projects", "boundaries"):
            with self.run.progress(f"Deleting {name}", self._plan.count(name, deletes=True)) as progress:
                for change in self._plan.deletes(name):
                    if len(session.failures):
                        session.ledger.leave_alone(name, change.row, AFTER_A_FAILURE)
                    else:
                        deleter.delete(change)
                    progress.advance()
        cap_children(session, applier, only=self._touched)
        session.judge()
        applier.follow_ups.judge()

    def summarize(self) -> None:
        arguments = (self.parameters.run, "--live", *self.parameters.flags(without=("run", "live")))
        if self._session:
            summarize_writes(self._session, self.name, arguments)
            if restored := self.result.counters["chunks"]["restored"]:
                rows = "" if self._session.ledger.is_empty else f"{self.result.headline} "
                self.result.headline = f"{rows}Chunks put back: {restored:,}."
        elif self._ledger:
            self.result.headline = self._ledger.headline()
            if self.result.status == "passed" and not self._ledger.is_empty:
                self.run.suggest("Once this report is approved:", self.name, *arguments)
        if left := sum(self.result.counters[name]["leftAlone"] for name in STAGES):
            self.run.warn(f"Rows that can't be undone, and are left alone: {left:,}.")
        if withheld := self.result.tables["withheld"].rows:
            self.run.warn(
                f"Rows capped at staff, because Eagle doesn't serve them: {withheld:,}. --republish lifts that."
            )

    def _undo_all(self, container: str, ledger: Ledger) -> Iterable[Change]:
        stored = self.run.services.container(container)
        with self.run.progress(f"Comparing {container}", self._journal.count(container)) as progress:
            for batch in batched(self._journal.histories(container), 500):
                copies = copies_of(stored, [id for id, _ in batch])
                rows = (row for _, entries in batch for entry in entries for row in (entry.before, entry.after) if row)
                self._touched.update(row.get("id" if container == "projects" else "projectId") for row in rows)
                yield from self._undoer.decide(container, [(entries, copies[id]) for id, entries in batch], ledger)
                progress.advance(len(batch))

    def _caps_of_unjournalled(self) -> Iterable[Change]:
        """A project that goes back to a narrower level takes all its documents with it."""
        parents, documents = self._undoer.parents, self.run.services.container("documents")
        for project_id in sorted(id for id in self._touched if isinstance(id, str)):
            if (parent := parents.of(project_id)) and acl.level(parent["read"]) < acl.PUBLIC:
                rows = documents.query("SELECT * FROM c", partition=project_id)
                yield from caps((row for row in rows if not self._journal.history("documents", row["id"])), parents)

    def _add(self, changes: Iterable[Change], ledger: Ledger) -> None:
        for change in changes:
            self._plan.add(change)
            ledger.record(change)
            if change.container == "documents" and (leaving := change.source if change.desired else change.existing):
                self._leaving[leaving.get("projectId")] += 1
            if not self.parameters.live:
                self.result.counters["chunks"]["restored"] += len(self._undoer.missing_chunks(change))

    def _reconsider(self, ledger: Ledger, change: Change, copies: list[Row]) -> list[Change]:
        if not (entries := self._journal.history(change.container, change.id)):
            return caps(copies, self._undoer.parents)
        return [again for again in self._undoer.decide(change.container, [(entries, copies)], ledger) if again.desired]

    def _put_chunks_back(self, session: Session, change: Change) -> bool:
        """Before the row, so that a row never claims text that it hasn't got. Returns whether the row may follow."""
        if not (chunks := self._undoer.missing_chunks(change)):
            return True
        if not all(is_same_row(copy, change.before) for copy in session.copies("documents", [change.id])[change.id]):
            return True  # written since, which the applier will find
        outcomes = session.container("chunks").write(change.id, [Create(chunk) for chunk in chunks])
        self.result.counters["chunks"]["restored"] += sum(outcome.landed for outcome in outcomes)
        if failure := next((each for each in outcomes if not each.landed and not each.conflicted), None):
            session.fail(change, f"Its chunks couldn't be put back. {failure.error}")
        return failure is None
