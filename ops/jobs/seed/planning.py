"""Making the plan: upstream beside what is stored, row by row."""

from __future__ import annotations

from collections.abc import Iterable

from ops.clients.bounded import batched
from ops.engine.describe import identify
from ops.engine.ledger import ROW_COLUMNS, Ledger
from ops.engine.parents import Parents
from ops.engine.plan import Plan
from ops.jobs.seed.documents import DocumentPlanner
from ops.jobs.seed.gates import RowGates, judge_registry
from ops.jobs.seed.parameters import SeedParameters
from ops.jobs.seed.projects import ProjectPlanner
from ops.jobs.seed.reconcile import Reconciler
from ops.jobs.seed.reviewed import Approval
from ops.jobs.seed.stored import Stored
from ops.jobs.seed.upstream import Upstream
from ops.jobs.seed.work import Work
from ops.model import acl
from ops.model.boundaries import merge_boundary
from ops.model.ceiling import ceiling
from ops.model.changes import Change
from ops.model.projects import withdraw_project
from ops.model.rows import Row
from ops.runs.run import Run


class Planning:
    """Once `make()` has run, `plan` is whole, and the planners can decide any row again."""

    documents: DocumentPlanner

    def __init__(
        self, run: Run, options: SeedParameters, upstream: Upstream, work: Work, stored: Stored, approval: Approval
    ) -> None:
        self._run, self._options, self._approval = run, options, approval
        self.upstream, self.work, self.stored = upstream, work, stored
        self.plan, self.ledger, self.gates = Plan.begin(run), Ledger(run, "planned", options.stages), RowGates(run)
        self.projects = ProjectPlanner(upstream.registry, upstream.served_projects, upstream.freshness, approval)
        self._boundaries = {(row["type"], row["id"]): row for row in upstream.boundaries}
        self._withdrawn = run.table("withdrawn", "Projects that Eagle no longer serves, capped at staff", ROW_COLUMNS)

    def make(self, reconciler: Reconciler | None) -> None:
        """Deletes are judged first, on the rows as the run found them. Projects come before the documents they cap."""
        stages, unserved = self._options.stages, self.projects.unserved(self.stored.projects)
        if stages != ("boundaries",):
            self.projects.denied = self._denied(set(unserved.values()))
        if reconciler:
            reconciler.plan_documents(self.work, self.plan, self.ledger)
            self.projects.doomed = reconciler.plan_projects(unserved, self.projects.denied, self.plan, self.ledger)
        self._list_withdrawn(unserved)
        parents = self._plan_projects() if "projects" in stages else self._parents_unwritten()
        if "documents" in stages:
            self._plan_documents(parents)
        elif "projects" in stages and self._run.services.has_cosmos:
            self._check_children_of_narrowed(parents)
        if "boundaries" in stages:
            self._plan_boundaries()
        self.plan.commit()

    def judge(self) -> None:
        run, stored = self._run, self.stored
        judge_registry(run, self.upstream.registry, self.upstream.boundaries, stored.projects)
        self.gates.judge(self._options.stages)
        if not run.services.has_cosmos:
            return
        miscounted = run.table("miscounted", "Listings that disagree with COUNT", ("Container", "Listed", "COUNT"))
        for row in stored.miscounted:
            miscounted.add(*row)
        measure = "Containers whose listing disagrees with their COUNT"
        run.gate("listing_complete", measure, miscounted, remedy="The plan may have missed stored rows. Run again.")
        run.gate(
            "withdrawn_projects",
            "Projects that Eagle no longer serves, and that would be capped at staff",
            self._withdrawn,
            limit=ceiling(len(stored.projects), self._options.max_surplus),
            remedy=f"Check EAGLE_API_BASE. If it is real: reconcile-review --max-surplus {len(self._withdrawn)}.",
        )

    def decide_boundary(self, key: tuple[object, str], existing: Row | None, ledger: Ledger) -> list[Change]:
        change = Change("boundaries", existing, merge_boundary(self._boundaries[str(key[0]), key[1]], existing))
        return [part] if (part := self._approval.to_write(change, ledger)) else []

    def _denied(self, eagle_ids: set[str]) -> set[str]:
        witnesses = sorted(self.upstream.served_projects)[:5]
        return eagle_ids - set(self._run.services.eagle.still_served("Project", sorted(eagle_ids), witnesses))

    def _list_withdrawn(self, unserved: dict[str, str]) -> None:
        for id, eagle_id in unserved.items():
            row = self.stored.projects[id]
            is_spared = id in self.projects.doomed or self.upstream.freshness.is_newer(row)
            if eagle_id in self.projects.denied and not is_spared and withdraw_project(row) != row:
                self._withdrawn.add(*identify("projects", row))

    def _plan_projects(self) -> Parents:
        stored = self.stored.projects
        changes = list(self.projects.decide(stored, self.ledger))
        self._add(changes)
        self._count("projects", len(self.projects.built), sum(change.id in self.projects.built for change in changes))
        columns = (*ROW_COLUMNS[:3], "Replaced by")
        for id, owner in self.projects.twins(stored).items():
            twins = self._run.table("twins", "Eagle-only projects that a Track row has replaced. They stay", columns)
            twins.add(*identify("projects", stored[id])[:3], owner)
        return Parents(stored | {change.id: change.row for change in changes})

    def _parents_unwritten(self) -> Parents:
        return Parents(self.stored.projects, unwritten=self.projects.wanted(self.stored.projects).values())

    def _plan_documents(self, parents: Parents) -> None:
        upstream, writes_projects = self.upstream, "projects" in self._options.stages
        self.documents = DocumentPlanner(
            parents,
            upstream.notifications,
            self.stored.sent_to_eagle,
            upstream.freshness,
            self._approval,
            writes_projects,
        )
        settled: set[bytes | None] = set()  # situations in which a document that is as fetched needs no change
        built_rows = changed = 0
        with self._run.progress("Planning documents", self.work.count_ids()) as progress:
            for batch in batched(self.work.documents(), 100):
                for document in batch:
                    built_rows += document.built_body is not None
                    if document.situation in settled:
                        continue
                    built, copies = document.rows()
                    if self._plan_document(document.id, built, copies, parents):
                        changed += built is not None
                    elif document.situation and built and self.documents.is_settled(built, copies[0]):
                        settled.add(document.situation)
                progress.advance(len(batch))
        self._count("documents", built_rows, changed)

    def _plan_document(self, id: str, built: Row | None, copies: list[Row], parents: Parents) -> bool:
        """Returns whether it changes."""
        if built is None and self.work.is_doomed(id):
            return False
        changes = self.documents.decide(built, copies, self.ledger)
        self._add(changes)
        for row in _left_by(changes, copies):
            self.gates.check_parent(row, parents.of(row.get("projectId")))
        return bool(changes)

    def _check_children_of_narrowed(self, parents: Parents) -> None:
        """Without the documents stage, nothing would cap them."""
        documents = self._run.services.container("documents")
        for change in self.plan.writes("projects"):
            was, now = change.existing.get("read") if change.existing else ["public"], change.row.get("read")
            if acl.level(now) < acl.level(was):
                for row in documents.query("SELECT * FROM c", partition=change.id):
                    self.gates.check_parent(row, parents.of(change.id))

    def _plan_boundaries(self) -> None:
        stored = self.stored.boundaries
        changes = [
            change for key in self._boundaries for change in self.decide_boundary(key, stored.get(key), self.ledger)
        ]
        self._add(changes)
        self._count("boundaries", len(self._boundaries), len(changes))

    def _add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if self.gates.admit(change):
                self.plan.add(change)
                self.ledger.record(change)

    def _count(self, container: str, built: int, changed: int) -> None:
        self._run.result.counters[container]["unchanged"] = built - changed


def _left_by(changes: list[Change], copies: list[Row]) -> list[Row]:
    """The copies of one document once these changes are made."""
    replaced = [row for change in changes for row in (change.existing, change.source)]
    return [row for row in copies if not any(row is each for each in replaced)] + [change.row for change in changes]
