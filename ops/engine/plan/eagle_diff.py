"""How DEMI's projects and documents differ from Track and Eagle. The seed writes that, and verify reports it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from ops.demi.children import named_parent_ids, periods_left_hidden
from ops.demi.fetch import Fetch
from ops.engine.plan.draft import Draft
from ops.engine.plan.file import Plan
from ops.engine.policy import Bounds, Policies
from ops.model.changes import Change, Decision, Note
from ops.model.documents import parent_ref
from ops.model.planner import Found
from ops.model.rows import BadRecord, Row
from ops.runs.gates import GateCheck
from ops.runs.run import Run

_LEFT_HIDDEN = "Eagle serves its notification again, and no seed raises it. Restore the run that hid it"


@dataclass
class EagleDiff:
    plan: Plan  # the changes that would bring DEMI into line, as the rules allow them
    denied: dict[str, Row] = field(default_factory=dict)  # the documents to cap at staff, since Eagle denies them
    withdrawn: list[Row] = field(default_factory=list)  # likewise, the projects
    unaskable: list[Row] = field(default_factory=list)  # public, missing from Eagle's list, and never found by id
    unstorable: list[Note] = field(default_factory=list)  # each record from which no row can be stored, with why
    twins: list[tuple[Row, str]] = field(default_factory=list)  # each `eagle-<id>` row, and its Track row's id
    without_a_parent: list[Row] = field(default_factory=list)  # stored, and served under a parent that nothing knows
    unchosen: dict[str, Change] = field(default_factory=dict)  # the changes of projects that the selectors leave out
    unchanged: Counter[str] = field(default_factory=Counter)  # by container
    parent_ids: set[object] = field(default_factory=set)  # the projects, and whatever else a child names as its parent
    row_checks: list[GateCheck] = field(default_factory=list)  # the gates on the rows that would be written


def compare_with_eagle(run: Run, fetch: Fetch, draft: Draft | None = None) -> EagleDiff:
    """Compare what was fetched with what is stored. It records nothing on the run.

    The changes are added to `draft`, which stays open. Without one, they go into a temporary plan.
    """
    if draft is not None:
        return _Comparison(run, fetch, draft).make()
    bounds = Bounds(fetch.containers, fetch.selection, fetch.keep, max_surplus=fetch.max_surplus, is_for_review=True)
    draft = Draft(
        run,
        Plan.temporary(run),
        Policies.FOLLOW_EAGLE,
        bounds,
        fetch.planner,
        fetch.stored_projects,
        fetch.same_eagle,
        fetch.notifications,
    )
    diff = _Comparison(run, fetch, draft).make()
    draft.close(diff.parent_ids)
    return replace(diff, row_checks=list(draft.row_gates.checks()), unstorable=draft.row_gates.unstorable)


class _Comparison:
    def __init__(self, run: Run, fetch: Fetch, draft: Draft) -> None:
        self._run = run
        self._fetch = fetch
        self._draft = draft
        self._selection = fetch.selection
        self._diff = EagleDiff(draft.plan)

    def make(self) -> EagleDiff:
        services, fetch, draft = self._run.services, self._fetch, self._draft
        self._compare_projects()
        if "documents" in fetch.containers:
            self._compare_documents()
        self._diff.parent_ids = {*draft.parents.projects, *fetch.documents_under}
        if services.has_cosmos:
            notifications = [id for id in fetch.notifications if self._selection.admits("projects", {"id": id})]
            for row in periods_left_hidden(services, notifications):
                draft.note(Note("commentPeriods", row, _LEFT_HIDDEN, "blocked"))
            self._diff.parent_ids |= named_parent_ids(services)
        return self._diff

    def _compare_projects(self) -> None:
        fetch, draft, diff, selection = self._fetch, self._draft, self._diff, self._selection
        stored, built = fetch.stored_projects, {row["id"] for row in fetch.registry.projects}
        deleted = {change.id for change in draft.plan.deletes("projects")}
        copies = {id: [stored[id]] if id in stored else [] for id in sorted((built | stored.keys()) - deleted)}
        answers = {**fetch.eagle_projects, **draft.proof.ask("projects", fetch.unserved_projects())}
        found = Found("projects", copies, draft.parents, answers)
        projects = fetch.planner.projects(found, fetch.kept_links)
        staying = (row for id, row in stored.items() if id not in deleted and selection.admits("projects", row))
        diff.withdrawn = [row for row in staying if projects.is_withdrawn(row["id"])]
        decisions = list(projects.decide(found))
        wanted = [each for each in decisions if isinstance(each, Change)]
        if "projects" not in fetch.containers:
            draft.limit(each.row for each in wanted if not selection.excludes("projects", each.row))
            return
        diff.unchosen = {each.id: each for each in wanted if not selection.chooses("projects", each.row)}
        draft.limit(each.row for each in diff.unchosen.values())
        draft.linked_projects = {id for id in projects.interdependent_ids() if selection.admits("projects", {"id": id})}
        changed = {change.id for change in draft.propose(found, self._with_twins_folded(found, decisions))}
        diff.unchanged["projects"] = sum(selection.chooses("projects", {"id": id}) for id in built - changed)
        chosen = (row for row in stored.values() if selection.chooses("projects", row))
        diff.twins = [(row, owner) for row in chosen if (owner := projects.replaced_by(row["id"]))]

    def _with_twins_folded(self, found: Found, decisions: list[Decision]) -> Iterable[Decision]:
        """Show linked projects as they will end. A twin is folded in a second step, once its Track row is stored."""
        linked, stored = self._draft.linked_projects, found.parents.projects
        changes = {each.id: each for each in decisions if isinstance(each, Change)}
        if linked.isdisjoint(changes):
            return decisions
        midway = {**stored, **{id: change.row for id, change in changes.items()}}
        projects = self._fetch.planner.projects(
            replace(found, parents=replace(found.parents, projects=midway)), self._fetch.kept_links
        )
        for id in linked.intersection(midway, found.copies):
            changes[id] = Change("projects", stored.get(id), projects.wanted(id))
        return [*(each for each in decisions if not isinstance(each, Change)), *changes.values()]

    def _compare_documents(self) -> None:
        fetch, draft, diff = self._fetch, self._draft, self._diff
        if not fetch.limit_documents:
            for note in draft.denials.find(self._unfetched_that_stay(), draft.parents):
                draft.note(note)
            diff.denied, diff.unaskable = dict(draft.denials.to_hide), draft.denials.unaskable
        with self._run.progress("Planning documents", fetch.work.count_ids()) as progress:
            for batch in fetch.work.batches():
                copies = {
                    id: rows
                    for id, rows in batch.copies.items()
                    if id in batch.records or not draft.plan.of_row("documents", id)
                }
                found = Found("documents", copies, draft.parents, batch.records)
                changed = {each.id for each in draft.propose(found, self._decide_documents(found)) if not each.is_noop}
                for id, record in batch.records.items():
                    if fetch.registry.parent_of(parent_ref(record)) is None:
                        diff.without_a_parent += batch.copies[id]
                    else:
                        diff.unchanged["documents"] += id not in changed
                progress.advance(len(batch.copies))

    def _unfetched_that_stay(self) -> Iterator[dict[str, list[Row]]]:
        """Yield batches of the stored documents that Eagle's list lacks, and that the draft doesn't delete."""
        with self._run.progress("Asking Eagle again") as progress:
            for batch in self._fetch.work.unfetched():
                yield {id: rows for id, rows in batch.copies.items() if not self._draft.plan.of_row("documents", id)}
                progress.advance(len(batch.copies))

    def _decide_documents(self, found: Found) -> Iterator[Decision]:
        for id, copies in found.copies.items():
            try:
                yield from self._fetch.planner.documents.decide(found.answers.get(id), copies, found.parents)
            except BadRecord as error:
                self._draft.row_gates.add_unstorable("documents", id, str(error))
