"""The plan while it is being made. A draft only reads the services, and records nothing on the run."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial

from ops.clients.bounded import batched
from ops.demi.children import ChildWalk
from ops.demi.rows import FLAGGED, copies_of
from ops.demi.same_eagle import SameEagle
from ops.engine.plan.cost import row_charge, work_charge
from ops.engine.plan.denials import Denials
from ops.engine.plan.file import Plan
from ops.engine.plan.gates import Ceilings, RowGates
from ops.engine.plan.lost_projects import lost_projects
from ops.engine.plan.proof import Proof
from ops.engine.plan.rules import HIDDEN_NOTIFICATION, Rules, is_shown_under_a_hidden_notification
from ops.engine.policy import Bounds, Policy
from ops.errors import Failed
from ops.model.ceiling import ceiling
from ops.model.changes import Change, Decision, Note
from ops.model.naming import has_sealed_level
from ops.model.origin import is_notification_id
from ops.model.parents import Parents
from ops.model.planner import Answers, Found, Planner
from ops.model.repairs import PutBack, Repair
from ops.model.rows import CHILD_CONTAINERS, Row, partition_of
from ops.model.surplus import WhySpared
from ops.runs.run import Run

_DEFERRED = {"new text": "would be given text", "removal": "would lose the chunks that the run added"}


class Draft:
    """Propose projects before documents, since a document is capped at its project as the plan leaves that."""

    def __init__(
        self,
        run: Run,
        plan: Plan,
        policy: Policy,
        bounds: Bounds,
        planner: Planner,
        projects: Mapping[str, Row],
        same_eagle: SameEagle,
        notifications: Iterable[str] | None = None,
    ) -> None:
        """`projects` are the stored ones. `notifications` are those that Eagle serves, if the job has fetched them."""
        self._run = run
        self._services = services = run.services
        self.plan = plan
        self.policy = policy
        self.bounds = bounds
        self.planner = planner
        self.proof = Proof(services, policy, bounds, same_eagle, projects.values(), notifications)
        self.denials = Denials(services, policy, bounds, self.proof)
        self.row_gates = RowGates(policy, bounds)
        self.ceilings = Ceilings(services, policy, bounds)
        self._projects = dict(projects)
        self._limits: dict[str, object] = {}
        self.parents = Parents(self._projects, self.proof.is_notification, self._limits)
        self.rules = Rules(services, policy, bounds, self.proof, plan, self.denials, self.parents)
        self.charge = 0.0  # about how many request units the planned writes would take
        self.linked_projects: set[str] = set()  # their changes depend on other rows, so each is decided again
        self.documents_to_recheck: set[str] = set()
        self.scope: frozenset[str] = frozenset()
        # What a reviewer is warned of:
        self.indexes_over_the_ceiling: dict[str, int] = {}
        self.with_another_file: set[str] = set()
        self.projects_without_a_row: list[str] = []
        self.excluded_but_capped = 0
        self.leaving_compliance = 0

    # What a job calls

    def decide(self, container: str, copies: Mapping[str, list[Row]], answers: Answers | None = None) -> list[Change]:
        """Ask the planner about these rows, and `propose` what it decides."""
        found = Found(container, copies, self.parents, answers or {})
        return self.propose(found, self.planner(found))

    def propose(self, found: Found, proposed: Iterable[Decision]) -> list[Change]:
        """Put the decisions through the rules, add the result to the plan, and return the changes that went in."""
        decisions = list(proposed)
        wanted = [each for each in decisions if isinstance(each, Change)]
        deletes = (each.row for each in wanted if each.desired is None)
        self.ceilings.deletes[found.container] += sum(
            self.bounds.selection.admits(found.container, row) for row in deletes
        )
        with_another_file = {each.id for each in wanted if each.changes_file_key}
        changes = []
        for decision in self.rules.vet(found, decisions):
            if decision.id in with_another_file and (isinstance(decision, Change) or decision.kind == "deferred"):
                self.with_another_file.add(decision.id)
            if isinstance(decision, Note):
                self.note(decision)
            elif self._add_change(decision):
                changes.append(decision)
        return changes

    def add(self, work: Repair | PutBack) -> bool:
        """Add a repair or a put-back, and return whether it went in. Only a narrowing may be missing from a review."""
        self.ceilings.index_deletes[work.container] += work.kind == "unindex"
        reviewed = self.bounds.reviewed
        if reviewed is not None and not work.kind.startswith("narrow") and not reviewed.includes(work):
            what = "would be repaired" if isinstance(work, Repair) else _DEFERRED.get(work.kind, "would be put back")
            container = "projects" if work.container == "projects" else "documents"
            self.note(Note(container, {"id": work.id}, what, "deferred"))
            return False
        self.plan.add_work(work)
        self.ceilings.count_work(work)
        self.charge += work_charge(work)
        return True

    def note(self, note: Note) -> None:
        """Record why a row is left as it is."""
        self.plan.add_note(note)

    def reasons_not_to_delete(self, container: str, rows: Sequence[Row], parents: Parents) -> dict[str, WhySpared]:
        """Ask Eagle about rows that the job would delete. Return, by id, why some of them must stay."""
        return self.proof.reasons_not_to_delete(container, rows, parents)

    def count_hidden(self, container: str, rows: int) -> None:
        """Count rows that the job hides on its own authority. More than the ceiling need a reviewed plan."""
        self.ceilings.count_hidden(container, rows)

    def too_many_to_hide(self, changes: Sequence[Change]) -> list[Change]:
        """Return those of one container's caps that must wait for a review, since they are over the ceiling."""
        bounds, container = self.bounds, changes[0].container
        unreviewed = [each for each in changes if not (bounds.reviewed and bounds.reviewed.of_row(container, each.id))]
        limit = ceiling(self._services.container(container).count(), bounds.max_surplus)
        return unreviewed if len(unreviewed) > limit and not bounds.is_for_review else []

    def count_emptied(self, container: str, paths: Iterable[str]) -> None:
        """Count fields that one row loses, beyond the `emptied_fields` of its change. The same ceiling applies."""
        self.ceilings.count_emptied(container, paths)

    def limit(self, projects: Iterable[Row]) -> None:
        """Cap children at these parents' read too, although the run writes no such row."""
        self._limits |= {row["id"]: row.get("read") for row in projects}

    def recheck_after_writing(self, document_ids: Iterable[str]) -> None:
        """Have these documents decided once more after their writes, in case a move has just made another copy."""
        self.documents_to_recheck.update(document_ids)

    @property
    def has_deletes(self) -> bool:
        """Whether the job proposed any delete, including one that a review defers."""
        return self.ceilings.deletes.total() > 0

    # What the engine calls

    def close(self, scope: Collection[object] = ()) -> None:
        """Add the caps that the planned changes call for. The children of `scope` are capped in any case."""
        chosen = self.bounds.selection.chosen
        self.scope = frozenset(id for id in scope if isinstance(id, str) and (chosen is None or id in chosen.parents))
        if self._services.has_cosmos:
            self._bring_back_lost_projects()
            self._cap_documents()
            self._cap_under_opening_projects()
            # Guard: any run finishes a re-stamp
            self._add_flagged_documents()
            # A container that can't be read must not hold up a takedown. The apply reads it again, and then fails.
            with suppress(Failed) if self.policy.hides_cosmos_first else nullcontext():
                self._cap_children()
        self.indexes_over_the_ceiling = self.ceilings.indexes_over_the_ceiling()
        for container in self.indexes_over_the_ceiling:  # not a gate, so that the other repairs can still be made
            # Guard: the ceiling on index deletes
            self.plan.drop_repairs("unindex", container)
        self.plan.commit()

    def child_walk(self, parents: Parents, *, is_applying: bool) -> ChildWalk:
        """Return a walk over the comment periods and other children that this run must keep within their parents."""
        # A job that names these containers itself proposes their changes like any other row's.
        raises = self.policy.raises_children and set(CHILD_CONTAINERS).isdisjoint(self.bounds.containers)
        walk = ChildWalk(
            self._services,
            parents,
            reads_public_projects=raises or self.policy.looks_under_public_projects,
            reads_public_children=raises,
            catches_up=is_applying,
            find_planned=None if is_applying else self.plan.find,
        )
        if raises:
            walk.wanted = partial(self._as_the_planner_wants, is_applying=is_applying)
        return walk

    def _as_the_planner_wants(self, container: str, row: Row, parents: Parents, *, is_applying: bool) -> Row:
        found = Found(container, {row["id"]: [row]}, parents)
        decisions = self.rules.vet(found, self.planner(found))
        for each in () if is_applying else decisions:
            if isinstance(each, Note) and each.kind in ("deferred", "withheld", "blocked"):
                self.note(each)
        return next((each.row for each in decisions if isinstance(each, Change)), row)

    def _add_change(self, change: Change) -> bool:
        if not self.row_gates.admit(change):
            return False
        self.plan.add(self.bounds.as_recorded(change))
        self.ceilings.count(change)
        self.charge += row_charge(change)
        self.leaving_compliance += has_sealed_level(change.before) and change.widens
        self.excluded_but_capped += self.bounds.selection.excludes(change.container, change.row)
        if change.container == "projects" and change.desired is not None:
            self._projects[change.id] = change.desired
        return True

    def _bring_back_lost_projects(self) -> None:
        if "projects" not in self.bounds.containers or not self.policy.checks_parents_exist:
            return
        absent = (id for id in self.scope if id and id not in self._projects and not is_notification_id(id))
        missing = [id for id in absent if self.bounds.selection.admits("projects", {"id": id})]
        for id, row in lost_projects(self._run, missing, self.plan).items():
            if row:
                self._add_change(Change("projects", None, row))
            else:
                self.projects_without_a_row.append(id)

    def _cap_documents(self) -> None:
        """Cap the documents of hidden projects. A run that may not write documents fails a gate on them instead."""
        writes_documents = "documents" in self.bounds.containers
        narrowed = {change.id for change in self.plan.writes("projects") if change.narrows or change.before is None}
        hidden = [id for id in sorted(self.scope if writes_documents else narrowed) if not self.parents.is_public(id)]
        for row in self._unplanned_documents(hidden):
            capped = self.parents.capped(row) if writes_documents else row
            if capped != row:
                self._add_change(Change("documents", row, capped))
            self.row_gates.check_parent(capped, self.parents.of(row["projectId"]) or {})

    def _cap_under_opening_projects(self) -> None:
        for project in [change for change in self.plan.rewrites("projects") if change.opens_a_project]:
            for rows in batched(self._unplanned_documents([project.id]), 500):
                for change in self.denials.caps_before_opening(project.row, rows):
                    self._add_change(change)
            for change in self.denials.caps_of_excluded_children(project.id):
                self._add_change(change)

    def _add_flagged_documents(self) -> None:
        """Plan the re-stamp of each flagged document. After a cut-off run, only the flag says that one is owed."""
        if "documents" not in self.bounds.containers or not self.policy.finishes_flags:
            return
        documents = self._services.container("documents")
        for page in documents.pages(f"SELECT * FROM c WHERE {FLAGGED}"):
            ids = [row["id"] for row in page if not self.plan.of_row("documents", row["id"])]
            self.propose(Found("documents", copies_of(documents, ids), self.parents), [])

    def _cap_children(self) -> None:
        """Plan the caps on comment periods and the other children. They stay, hidden, when their project is deleted."""
        deleted = {change.id for change in self.plan.deletes("projects")}
        walk = self.child_walk(self.parents.with_hidden(deleted), is_applying=False)
        for change in walk.changes(self.scope | deleted):
            self._add_change(change)
            stored = change.stored_copies[0]
            if self.policy.raises_children and is_shown_under_a_hidden_notification(stored, self.parents):
                # Otherwise the run would hide this child again without saying why.
                self.note(Note(change.container, stored, HIDDEN_NOTIFICATION, "withheld"))
        for container, row in walk.withheld:
            self.note(Note(container, row, HIDDEN_NOTIFICATION, "withheld"))

    def _unplanned_documents(self, project_ids: list[str]) -> Iterator[Row]:
        """Yield the stored documents of these projects that no planned change reaches."""
        for row in self._services.container("documents").among("projectId", project_ids):
            planned = (copy for change in self.plan.of_row("documents", row["id"]) for copy in change.stored_copies)
            if partition_of("documents", row) not in (partition_of("documents", copy) for copy in planned):
                yield row
