"""The plan that mends the findings which lie inside DEMI."""

from __future__ import annotations

from collections import defaultdict

from ops.engine import Draft
from ops.jobs.verify import problems
from ops.jobs.verify.examining import Examination
from ops.jobs.verify.problems import Finding
from ops.model.changes import Change
from ops.model.naming import ROW_COLUMNS
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.repairs import Repair
from ops.model.rows import Row
from ops.runs.run import Run

_REPAIRS = {
    "narrow": "Narrow its {}",
    "reindex": "Have the indexer pull its {}",
    "unindex": "Delete its {} that have nothing behind them",
    "restamp": "Stamp its chunks",
}
BY_THE_PLAN = "This plan"


class RepairPlan:
    def __init__(self, run: Run, draft: Draft) -> None:
        self._run = run
        self._draft = draft
        self._repairs: list[tuple[tuple[str, ...], Repair]] = []  # one of each kind for a row, with its cells
        self._deferred: set[str] = set()
        self._withheld: set[str] = set()  # the ids for which it may only hide

    def add(self, examinations: list[Examination], parents: Parents) -> None:
        copies: dict[str, dict[str, list[Row]]] = defaultdict(dict)
        changes: dict[str, list[Change]] = defaultdict(list)
        for each in examinations:
            for change in each.changes:
                is_chunk = change.container == "chunks"
                copies[change.container][change.id] = change.stored_copies if is_chunk else each.layers.copies
                changes[change.container].append(change)
            self._add_repairs(each)
            if not each.may_show_more:
                self._withheld.add(each.layers.id)
        for container in sorted(changes, key=lambda name: name == "chunks"):
            made = self._draft.propose(Found(container, copies[container], parents), changes[container])
            self._deferred.update(set(map(_owner, changes[container])).difference(map(_owner, made)))

    def list_repairs(self) -> None:
        table = self._run.table("planned_repairs", "Repairs that change no value in a row", (*ROW_COLUMNS, "Repair"))
        for cells, repair in self._repairs:
            if self._draft.plan.includes(repair):
                rows = "text's index rows" if repair.container == "chunks" else "index rows"
                table.add(*cells, _REPAIRS[repair.kind].format(rows))

    def how_to_mend(self, finding: Finding) -> str:
        problem = finding.problem
        if problem.mender != "verify":
            return problem.advice or f"demi-ops {problem.mender.replace('_', '-')}"
        if _index_to_delete_from(finding) in self._draft.indexes_over_the_ceiling:
            return "Not planned: over the ceiling"
        if finding.id in self._deferred:
            return "Not all of it was in the reviewed plan"
        only_hides = problem.severity == "exposed" or _index_to_delete_from(finding)
        if finding.id in self._withheld and not only_hides:
            return "Not yet: Eagle hides it or couldn't be asked, or it is being deleted"
        return BY_THE_PLAN

    def _add_repairs(self, examination: Examination) -> None:
        id = examination.layers.id
        listed = set()
        for repair in dict.fromkeys(examination.repairs):
            if not self._draft.add(repair):
                self._deferred.add(id)
            elif (repair.kind, repair.container) not in listed:
                listed.add((repair.kind, repair.container))
                self._repairs.append((examination.findings[0].cells, repair))


def _index_to_delete_from(finding: Finding) -> str | None:
    if finding.problem in (problems.TEXT_INDEX_ONLY, problems.PUBLIC_TEXT_INDEX_ONLY):
        return "chunks"
    return finding.container if finding.problem in (problems.INDEX_ONLY, problems.PUBLIC_INDEX_ONLY) else None


def _owner(change: Change) -> str:
    return str(change.partition) if change.container == "chunks" else change.id
