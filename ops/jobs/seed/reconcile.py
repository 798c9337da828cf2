"""Which stored rows Eagle has deleted. Absence from the fetch isn't proof, so each is held unless all agrees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ops.clients.bounded import batched
from ops.clients.eagle import IDS_PER_LOOKUP
from ops.engine.describe import identify
from ops.engine.ledger import ROW_COLUMNS, Ledger
from ops.engine.plan import Plan
from ops.jobs.seed.parameters import SeedParameters
from ops.jobs.seed.reconcile_log import ReconcileLog
from ops.jobs.seed.reviewed import Approval
from ops.jobs.seed.stored import Stored
from ops.jobs.seed.work import Work
from ops.model import acl
from ops.model.ceiling import ceiling
from ops.model.changes import Change
from ops.model.freshness import PUSHED_SINCE, Freshness
from ops.model.rows import Row
from ops.runs.run import Run

KEPT = "It is named in keep_ids"
STILL_SERVED = "Eagle still answers for it"
_LOG_FLAGS = {KEPT: "kept", STILL_SERVED: "keptLive"}


@dataclass
class Reconciler:
    run: Run
    options: SeedParameters
    keep: frozenset[str]
    stored: Stored
    freshness: Freshness
    approval: Approval
    log: ReconcileLog
    surplus_under: Counter[object] = field(default_factory=Counter)
    _staying_under: Counter[object] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        projects = sum(row.get("sourceSystem") == "eagle" for row in self.stored.projects.values())
        self._eligible = {"documents": self.stored.eagle_documents, "projects": projects}
        self._ceilings = {name: ceiling(rows, self.options.max_surplus) for name, rows in self._eligible.items()}
        self.run.result.details |= {"eligible": self._eligible, "ceilings": self._ceilings}

    def plan_documents(self, work: Work, plan: Plan, ledger: Ledger) -> None:
        eagle, unproven = self.run.services.eagle, self._unproven_documents(work)
        witnesses: list[str] = []
        with self.run.progress("Asking Eagle again") as progress:
            for batch in batched(unproven, IDS_PER_LOOKUP):
                witnesses = witnesses or eagle.witnesses("Document")
                served = set(eagle.still_served("Document", [row["id"] for row in batch], witnesses))
                for row in batch:
                    if row["id"] in served:
                        self._hold("documents", row, STILL_SERVED)
                        continue
                    self.surplus_under[row.get("projectId")] += 1
                    if self._doom("documents", row, plan, ledger):
                        work.doom(row["id"])
                    else:
                        self._staying_under[row.get("projectId")] += 1
                progress.advance(len(batch))

    def plan_projects(self, unserved: Mapping[str, str], denied: set[str], plan: Plan, ledger: Ledger) -> set[str]:
        """Track rows never go. Returns the ids to delete."""
        doomed = set()
        for id, eagle_id in unserved.items():
            row = self.stored.projects[id]
            if row.get("sourceSystem") != "eagle":
                continue
            reason = self._why_held(row, id, eagle_id)
            reason = reason or (STILL_SERVED if eagle_id not in denied else None)
            reason = reason or ("It has documents that stay" if self._staying_under[id] else None)
            if reason:
                self._hold("projects", row, reason)
            elif self._doom("projects", row, plan, ledger):
                doomed.add(id)
        return doomed

    def judge(self) -> None:
        for container, rows in self._eligible.items():
            surplus = self.run.result.counters[container]["surplus"]
            self.run.gate(
                f"surplus_{container}",
                f"Surplus {container}, of {rows:,} stored from Eagle",
                surplus,
                limit=self._ceilings[container],
                remedy=f"Nothing was deleted. If the loss is real, review again with --max-surplus {surplus}.",
            )

    def _unproven_documents(self, work: Work) -> Iterable[Row]:
        for row, was_fetched, copies in work.unbuilt():
            project_id = row.get("projectId")
            if row.get("sourceSystem") != "eagle" or row.get("eagleId") not in (None, row["id"]):
                self._staying_under[project_id] += 1
                continue
            project = self.stored.projects.get(str(project_id), {})
            reason = "Eagle serves it, but its parent isn't in the registry" if was_fetched else None
            reason = reason or self._why_held(row, row["id"], project_id, project.get("eagleId"))
            reason = reason or ("It has a copy under another project" if copies > 1 else None)
            if reason:
                self._hold("documents", row, reason)
            else:
                yield row

    def _why_held(self, row: Row, *names: object) -> str | None:
        if acl.level(row.get("read")) == acl.SEALED:
            return "It is sealed"
        if any(str(name).lower() in self.keep for name in names if name):
            return KEPT
        if self.freshness.is_newer(row):
            return PUSHED_SINCE
        if not acl.is_public(row.get("read")) and not self.options.include_unpublished:
            return "It isn't public, so an anonymous fetch can't see it"
        return None

    def _hold(self, container: str, row: Row, reason: str) -> None:
        self.run.result.counters[container]["held"] += 1
        if container == "documents":
            self._staying_under[row.get("projectId")] += 1
        held = self.run.table("held", "Held: missing from the fetch, but not deleted", (*ROW_COLUMNS, "Why"))
        held.add(*identify(container, row), reason)
        reasons = self.run.result.details.setdefault("heldBecause", {})
        reasons[reason] = reasons.get(reason, 0) + 1
        self.log.add(container, row, deleted=False, flag=_LOG_FLAGS.get(reason, "held"))

    def _doom(self, container: str, row: Row, plan: Plan, ledger: Ledger) -> bool:
        self.run.result.counters[container]["surplus"] += 1
        change = Change(container, row, None)
        if self.approval.trim(change, ledger) is None:
            self.log.add(container, row, deleted=False, flag="held")
            return False
        plan.add(change)
        ledger.record(change)
        return True
