"""The plan while it is being made. Nothing here writes to a service."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from ops.clients.bounded import batched
from ops.demi.rows import copies_of
from ops.engine.children import Children
from ops.engine.cost import row_charge
from ops.engine.denials import Denials
from ops.engine.gates import Ceilings, RowGates
from ops.engine.hiding import caps_before_opening, caps_of_excluded_children
from ops.engine.ledger import Ledger
from ops.engine.left_undone import LeftUndone
from ops.engine.lost_projects import projects_to_put_back
from ops.engine.outcome import EngineOutcome
from ops.engine.plan import Plan
from ops.engine.proof import Proof
from ops.engine.rules import Rules
from ops.engine.terms import Terms
from ops.model.changes import Change, Decision, Note
from ops.model.naming import has_sealed_level
from ops.model.origin import is_notification_id
from ops.model.parents import Parents
from ops.model.planner import Answers, Found, Planner
from ops.model.repairs import Repair
from ops.model.rows import Row, partition_of
from ops.runs.forecast import RU_PER_WRITE
from ops.runs.run import Run


class Draft:
    """Projects are decided before documents, which are capped at the projects as the plan leaves them."""

    def __init__(
        self,
        run: Run,
        outcome: EngineOutcome,
        terms: Terms,
        planner: Planner,
        proof: Proof,
        projects: Mapping[str, Row],
    ) -> None:
        self._outcome = outcome
        self._run = run
        self._terms = terms
        self._planner = planner
        self._proof = proof
        self.plan = Plan.begin(run)
        self.denials = Denials(run, terms, proof)
        self.rules = Rules(run.services, terms, proof, self.plan, self.denials)
        self.children = Children(run.services, terms, lambda found: self.rules.vet(found, planner(found)))
        self._projects = dict(projects)
        self._limits: dict[str, object] = {}
        self.parents = Parents(self._projects, proof.is_notification, self._limits)
        self.ledger = Ledger(run, "planned", terms, LeftUndone())
        self.row_gates = RowGates(run, terms)
        self.ceilings = Ceilings(run, terms)
        self.charge = 0.0  # about how many request units the planned writes would take
        self.scope: frozenset[str] = frozenset()
        self.indexes_over_the_ceiling: list[str] = []
        self.excluded_but_capped = 0
        self._leaving_compliance = 0
        self._other_files: set[str] = set()  # the documents whose file key changes

    def decide(self, container: str, copies: Mapping[str, list[Row]], answers: Answers | None = None) -> list[Change]:
        """Ask the planner about these rows, and add what the rules allow."""
        found = Found(container, copies, self.parents, answers or {})
        return self.add(found, self._planner(found))

    def add(self, found: Found, proposed: Iterable[Decision]) -> list[Change]:
        """Returns the changes that went into the plan."""
        decisions = list(proposed)
        deletes = [each.row for each in decisions if isinstance(each, Change) and each.desired is None]
        self.ceilings.deletes[found.container] += sum(
            self._terms.selection.admits(found.container, row) for row in deletes
        )
        changes = []
        other_files = {each.id for each in decisions if isinstance(each, Change) and each.changes_file_key}
        for decision in self.rules.vet(found, decisions):
            if decision.id in other_files and (isinstance(decision, Change) or decision.kind == "deferred"):
                self._other_files.add(decision.id)
            if not isinstance(decision, Change):
                self.ledger.note(decision)
            elif self._record(decision):
                changes.append(decision)
        return changes

    def hide_denied(self, unfetched: Iterable[Mapping[str, list[Row]]]) -> None:
        """Ask Eagle about the documents that its fetch lacked. Those that it denies are hidden as they are added."""
        for note in self.denials.plan(unfetched, self.parents):
            self.ledger.note(note)

    def repair(self, repair: Repair) -> bool:
        """Add a repair, unless the reviewed plan lacks it and it isn't a narrowing. Returns whether it was added."""
        self.ceilings.index_deletes[repair.container] += repair.kind == "unindex"
        reviewed = self._terms.reviewed
        is_approved = reviewed is None or repair.kind == "narrow" or reviewed.has_repair(repair)
        if is_approved:
            self.plan.add_repair(repair)
            self.charge += RU_PER_WRITE
        else:
            self.ledger.undone.add("deferred")
        return is_approved

    def limit(self, projects: Iterable[Row]) -> None:
        """Cap documents at these rows too, which this run won't write, so that none gets ahead of its project."""
        self._limits |= {row["id"]: row.get("read") for row in projects}

    def close(self, scope: Collection[object] = ()) -> None:
        """Add what hiding takes. `scope` holds the parents whose children the run answers for, changed or not."""
        chosen = self._terms.selection.chosen
        self.scope = frozenset(id for id in scope if isinstance(id, str) and (chosen is None or id in chosen.parents))
        if self._run.services.has_cosmos:
            self._put_back_lost_projects()
            self._cap_documents()
            self._cap_denied_documents()
            # Guard: any run finishes a re-stamp
            self._follow_up_flags()
            self._cap_children()
        self.indexes_over_the_ceiling = self.ceilings.indexes_over()
        for container in self.indexes_over_the_ceiling:
            # Guard: the ceiling on index deletes
            self.plan.drop_repairs("unindex", container)
        if self._other_files:
            self._run.warn(
                f"Documents whose file key changes: {len(self._other_files):,}. Their old text stays. Eagle never "
                "replaces a file, so this is a storage migration or the wrong Eagle. Only a reviewed plan does this."
            )
        if self._leaving_compliance:
            self._run.warn(
                f"Rows that would leave the compliance level, as they have no sealedAt: {self._leaving_compliance:,}."
            )
        if self.excluded_but_capped:
            self._run.warn(
                f"Excluded rows that are capped all the same: {self.excluded_but_capped:,}. Otherwise they would be "
                "more visible than their project, or be published along with it."
            )
        self._outcome.digest = self.plan.finish()
        self._outcome.planned = self.ledger.totals

    def _record(self, change: Change) -> bool:
        if not self.row_gates.admit(change):
            return False
        self.plan.add(self._terms.as_kept(change))
        self.ledger.record(change)
        self.ceilings.count(change)
        self.charge += row_charge(change)
        self._leaving_compliance += has_sealed_level(change.before) and change.widens
        self.excluded_but_capped += self._terms.selection.excludes(change.container, change.row)
        if change.container == "projects" and change.desired is not None:
            self._projects[change.id] = change.desired
        return True

    def _cap_documents(self) -> None:
        writes_documents = "documents" in self._terms.containers
        narrowed = {change.id for change in self.plan.writes("projects") if change.narrows or change.before is None}
        hidden = [id for id in sorted(self.scope if writes_documents else narrowed) if not self.parents.is_public(id)]
        for row in self._unplanned_documents(hidden):
            capped = self.parents.capped(row) if writes_documents else row
            if capped != row:
                self._record(Change("documents", row, capped))
            self.row_gates.check_parent(capped, self.parents.of(row["projectId"]) or {})

    def _cap_denied_documents(self) -> None:
        for project in [change for change in self.plan.rewrites("projects") if change.opens_a_project]:
            for rows in batched(self._unplanned_documents([project.id]), 500):
                for change in caps_before_opening(project.row, rows, self._proof, self._terms):
                    self._record(change)
            for change in caps_of_excluded_children(project.id, self._run.services, self._terms.selection):
                self._record(change)

    def _put_back_lost_projects(self) -> None:
        terms = self._terms
        if "projects" in terms.containers and (terms.hides_denied or terms.is_undo):
            absent = (id for id in self.scope if id and id not in self._projects and not is_notification_id(id))
            missing = [id for id in absent if terms.selection.admits("projects", {"id": id})]
            for change in projects_to_put_back(self._run, missing, self.plan):
                self._record(change)

    def _cap_children(self) -> None:
        """Plan the caps on comment periods and the other children. They stay, hidden, when their project goes."""
        left = {change.id for change in self.plan.deletes("projects")}
        parents = self.parents.with_hidden(left)
        for change in self.children.changes(self.scope | left, parents, self._run.services.container, self.plan):
            self._record(change)
        for container, row in self.children.withheld:
            self.ledger.note(Note(container, row, "Eagle doesn't serve its notification", "withheld"))

    def _follow_up_flags(self) -> None:
        """A rerun's planner has no change left for a document that was written, so the flag must say what is owed."""
        terms = self._terms
        if "documents" not in terms.containers or terms.is_undo or terms.only_mends or terms.ruled == "projects":
            return
        documents = self._run.services.container("documents")
        for page in documents.pages("SELECT * FROM c WHERE c.parentFieldsPending = true"):
            ids = [row["id"] for row in page if not self.plan.of_row("documents", row["id"])]
            self.add(Found("documents", copies_of(documents, ids), self.parents), [])

    def _unplanned_documents(self, project_ids: list[str]) -> Iterator[Row]:
        for row in self._run.services.container("documents").among("projectId", project_ids):
            planned = (copy for change in self.plan.of_row("documents", row["id"]) for copy in change.stored_copies)
            if partition_of("documents", row) not in (partition_of("documents", copy) for copy in planned):
                yield row
