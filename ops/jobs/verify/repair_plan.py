"""The plan that mends the findings which lie inside DEMI, and hides the mirrored rows that Eagle denies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from ops.engine import Draft
from ops.jobs.verify import problems
from ops.jobs.verify.accepted import Accepted
from ops.jobs.verify.findings import Diagnosis, Finding, Key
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
_STRUCK = "Not planned: --exclude names it"
_WITHHELD = "Not yet: Eagle hides it or couldn't be asked, or it is being deleted"
_UNREVIEWED = "Not all of it was in the reviewed plan"
_OVER_THE_CEILING = "Not planned: over the ceiling"


class RepairPlan:
    def __init__(self, run: Run, draft: Draft, accepted: Accepted) -> None:
        self._run = run
        self._draft = draft
        self._accepted = accepted
        self._repairs: dict[tuple[str, str, str], tuple[Finding, Repair]] = {}  # one of each kind for a row
        self._not_planned: dict[Key, str] = {}  # each with why

    def add(self, diagnoses: list[Diagnosis], parents: Parents) -> None:
        """Plan the work of the findings that nobody has accepted."""
        open_ones = [each for each in diagnoses if not self._accepted.covers(each.finding)]
        waiting = self._denials_over_the_ceiling(open_ones)
        planned = []
        for each in open_ones:
            if why := self._why_not_planned(each, waiting):
                self._not_planned[each.finding.key] = why
            else:
                planned.append(each)
                self._add_repairs(each)
        containers = dict.fromkeys(change.container for each in planned for change in each.changes)
        for container in sorted(containers, key=lambda name: name == "chunks"):
            self._add_changes(container, planned, parents)

    def list_repairs(self) -> None:
        columns = (*ROW_COLUMNS, "Repair", "Code")
        table = self._run.table("planned_repairs", "Repairs that change no value in a row", columns)
        for finding, repair in self._repairs.values():
            if self._draft.plan.includes(repair):
                rows = "text's index rows" if repair.container == "chunks" else "index rows"
                table.add(*finding.cells, _REPAIRS[repair.kind].format(rows), repair.kind)

    def how_to_mend(self, finding: Finding) -> str:
        problem = finding.problem
        if problem.mender != "verify":
            return problem.advice or f"demi-ops {problem.mender.replace('_', '-')}"
        if _index_to_delete_from(finding) in self._draft.indexes_over_the_ceiling:
            return _OVER_THE_CEILING
        return self._not_planned.get(finding.key, BY_THE_PLAN)

    def _why_not_planned(self, diagnosis: Diagnosis, waiting: Collection[Key]) -> str:
        finding = diagnosis.finding
        rows = diagnosis.copies or [{"id": finding.id, "projectId": finding.parent}]
        # The engine caps a row at its parent even if it is excluded.
        if self._draft.bounds.selection.excludes(finding.container, *rows):
            return "" if finding.problem is problems.WIDER_THAN_PARENT else _STRUCK
        return _WITHHELD if diagnosis.is_withheld else _OVER_THE_CEILING if finding.key in waiting else ""

    def _denials_over_the_ceiling(self, diagnoses: list[Diagnosis]) -> set[Key]:
        """Return the rows that Eagle denies, and that are too many to hide without a review."""
        by_container: dict[str, list[Change]] = defaultdict(list)
        for each in diagnoses:
            if each.finding.problem is problems.MIRROR_GONE_FROM_EAGLE:
                by_container[each.finding.container] += each.changes
        waiting = (change for changes in by_container.values() for change in self._draft.too_many_to_hide(changes))
        return {(change.id, problems.MIRROR_GONE_FROM_EAGLE.code) for change in waiting}

    def _add_changes(self, container: str, diagnoses: list[Diagnosis], parents: Parents) -> None:
        changes: dict[tuple[str, object], Change] = {}  # two findings of a row may share a change
        copies: dict[str, Sequence[Row]] = {}
        for each in diagnoses:
            for change in (change for change in each.changes if change.container == container):
                changes.setdefault((change.id, change.partition), change)
                copies[change.id] = change.stored_copies if container == "chunks" else each.copies
        found = Found(container, {id: list(rows) for id, rows in copies.items()}, parents)
        made = {change.id for change in self._draft.propose(found, changes.values())}
        for each in diagnoses:
            is_left = any(change.container == container and change.id not in made for change in each.changes)
            if is_left and each.finding.problem is not problems.WIDER_THAN_PARENT:
                self._not_planned[each.finding.key] = _UNREVIEWED

    def _add_repairs(self, diagnosis: Diagnosis) -> None:
        for repair in diagnosis.repairs:
            if self._draft.plan.includes(repair) or self._draft.add(repair):
                self._repairs.setdefault((repair.id, repair.kind, repair.container), (diagnosis.finding, repair))
            else:
                self._not_planned[diagnosis.finding.key] = _UNREVIEWED


def _index_to_delete_from(finding: Finding) -> str | None:
    if finding.problem is problems.TEXT_INDEX_ONLY:
        return "chunks"
    return finding.container if finding.problem in (problems.INDEX_ONLY, problems.PUBLIC_INDEX_ONLY) else None
