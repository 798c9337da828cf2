"""Making the seed's plan: what was fetched beside what is stored, a container at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ops.engine.engine import Engine
from ops.engine.plan import Plan
from ops.engine.proof import HIDDEN_PARENT
from ops.engine.terms import Terms
from ops.jobs.seed import losses
from ops.jobs.seed.fetching import Fetch
from ops.jobs.seed.gates import judge_keep_ids, judge_registry, judge_withdrawals
from ops.jobs.seed.outcome import SeedOutcome
from ops.jobs.seed.parameters import SeedParameters
from ops.jobs.seed.planner import SeedPlanner
from ops.jobs.seed.reconcile_log import ReconcileLog
from ops.jobs.seed.relink_notes import report_relinks
from ops.jobs.seed.surplus import NOT_PUBLIC, Surplus, Verdict, dropped_documents
from ops.model.ceiling import ceiling
from ops.model.changes import Change, Decision, Note
from ops.model.deletion import is_being_deleted
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.parents import Parents
from ops.model.planner import Answers, Found
from ops.model.projects import was_created_in_demi, withdraw_project
from ops.model.rows import BadRecord, Row
from ops.runs.run import Run


class Planning:
    def __init__(
        self,
        run: Run,
        outcome: SeedOutcome,
        options: SeedParameters,
        fetch: Fetch,
        keep: frozenset[str],
        reviewed: Plan | None,
        log: ReconcileLog | None,
    ) -> None:
        self._run = run
        self._outcome = outcome
        self._options = options
        self._fetch = fetch
        self._keep = keep
        self._log = log
        terms = Terms(
            options.stages,
            follows_eagle=True,
            hides_denied=True,
            include_unpublished=options.include_unpublished,
            max_surplus=options.max_surplus,
            keep=keep,
            reviewed=reviewed,
            selection=fetch.selection,
            audit_source="seed --reconcile",
        )
        self._planner = SeedPlanner(fetch, keep, writes_projects="projects" in options.stages)
        terms = replace(terms, on_delete=log.add_delete) if log else terms
        self.engine = Engine(
            run, outcome, terms, self._planner, fetch.stored_projects, fetch.notifications, fetch.same_eagle
        )
        self._draft = self.engine.draft
        stored = Parents(fetch.stored_projects, self.engine.proof.is_notification)
        self._surplus = Surplus(self.engine.proof, stored, keep, options.include_unpublished)
        self._withdrawn = run.table("withdrawn", "Projects that Eagle no longer serves, capped at staff", ROW_COLUMNS)
        self._counts: dict[str, Counter[str]] = {stage: Counter() for stage in options.stages}
        self._surplus_under: Counter[object] = Counter()
        self._deleted_under: Counter[object] = Counter()
        self._held_because: Counter[str] = Counter()
        self.linked: set[str] = set()
        self.unchosen: dict[str, Change] = {}  # the changes of the projects that the selectors leave out
        self.left_to_others = 0  # cut-off deletes, and relinks that need a person

    def make(self) -> None:
        stages, fetch = self._options.stages, self._fetch
        if stages != ("boundaries",):
            if self._options.reconcile:
                self._plan_deletes()
            self._plan_projects({**fetch.eagle_projects, **self._ask_about_unserved_projects()})
        if "documents" in stages:
            self._plan_documents()
        if "boundaries" in stages:
            self._plan_boundaries()
        if stages != ("boundaries",) and self._run.services.has_cosmos:
            self._note_periods_left_hidden()
        self._draft.close(() if stages == ("boundaries",) else self._parent_ids())
        self._publish_counters()

    def describe(self) -> None:
        """What a reviewer needs besides the changes themselves."""
        run, options, fetch = self._run, self._options, self._fetch
        skipped = self._draft.ledger.undone.skipped
        skipped += [f"the {stage}" for stage in ("projects", "documents") if stage not in options.stages]
        if options.limit_documents:
            skipped.append(f"the documents past the first {options.limit_documents:,}")
        if options.reconcile:
            losses.list_by_project(run, fetch.stored_projects, fetch.documents_under, self._surplus_under)
            if not options.live:
                self._outcome.losses = losses.measure(run, self._draft.plan)
        elif "documents" in options.stages and not options.limit_documents:
            losses.warn_of_denied(run, options, len(self._draft.denials.to_hide))
            half_deleted = losses.list_half_deleted(run, options, self._half_deleted())
            self.left_to_others += half_deleted
            self._draft.ledger.undone.add(
                "blocked", "Its delete was cut off, and a reconcile finishes it", half_deleted
            )

    def _half_deleted(self) -> Iterator[Row]:
        def matters(row: Row) -> bool:
            return is_being_deleted(row) and self._is_selected("documents", row)

        return (row for row, reason in self._surplus.of_documents(self._fetch.work, matters) if reason is None)

    def _note_periods_left_hidden(self) -> None:
        reason = "Eagle serves its notification again, and no seed raises it. Restore the run that hid it"
        notifications = [id for id in self._fetch.notifications if self._is_selected("projects", {"id": id})]
        for row in self._draft.children.left_hidden(notifications):
            self._draft.ledger.note(Note("commentPeriods", row, reason, "blocked"))

    def _parent_ids(self) -> set[object]:
        """Return the projects, and whatever else a document or a comment period names as its parent."""
        named = self._draft.children.parent_ids() if self._run.services.has_cosmos else set()
        return {*self._draft.parents.projects, *self._fetch.documents_under, *named}

    def judge(self) -> None:
        run, fetch = self._run, self._fetch
        judge_registry(run, fetch.registry, fetch.boundaries, fetch.stored_projects)
        self.engine.check(self._deletable())
        fetch.listings.judge()
        if run.services.has_cosmos:
            judge_withdrawals(run, self._withdrawn, len(fetch.stored_projects), self._options.max_surplus)
        if self._options.keep_ids:
            unknown = sorted(id for id in self._keep if not self._names_a_row(id))
            judge_keep_ids(run, self._keep, unknown, would_delete=self._draft.ceilings.deletes.total() > 0)

    def judge_rows(self) -> None:
        """Only the gates that need no further request."""
        fetch = self._fetch
        judge_registry(self._run, fetch.registry, fetch.boundaries, fetch.stored_projects)
        self._draft.row_gates.judge()

    @property
    def deferred(self) -> int:
        return sum(notes["deferred"] for notes in self._draft.ledger.notes.values())

    def _unserved_projects(self) -> list[Row]:
        """The stored projects whose Eagle id wasn't in the fetch, each with the id that the registry gives it."""
        fetch = self._fetch
        built = {row["id"]: {"eagleId": row["eagleId"]} for row in fetch.registry.projects}
        rows = (row | built.get(id, {}) for id, row in fetch.stored_projects.items() if not was_created_in_demi(row))
        unserved = [row for row in rows if row.get("eagleId") and row["eagleId"] not in fetch.eagle_projects]
        # One that isn't selected still limits its chosen documents, if it is about to narrow.
        return [row for row in unserved if self._is_selected("projects", row) or withdraw_project(row) != row]

    def _is_selected(self, container: str, row: Row) -> bool:
        return self._fetch.selection.admits(container, row)

    def _ask_about_unserved_projects(self) -> Answers:
        return self.engine.proof.ask("projects", self._unserved_projects())

    def _plan_deletes(self) -> None:
        """Judged on the rows as the run found them."""
        with self._run.progress("Asking Eagle again") as progress:
            for verdict in self._surplus.of_documents(self._fetch.work):
                self._plan_delete("documents", verdict)
                progress.advance()
        under = self._fetch.documents_under
        for verdict in self._surplus.of_projects(
            self._unserved_projects(), lambda id: self._deleted_under[id] == under[id]
        ):
            self._plan_delete("projects", verdict)

    def _plan_delete(self, container: str, verdict: Verdict) -> None:
        assert self._log is not None
        row, reason = verdict
        if not self._fetch.selection.chooses(container, row):
            return
        if not self._is_selected(container, row):
            reason = "It is excluded"
        self._counts[container]["held" if reason else "surplus"] += 1
        if reason:
            held = self._run.table("held", "Held: missing from the fetch, but not deleted", (*ROW_COLUMNS, "Why"))
            held.add(*row_cells(container, row, is_sealed=row["id"] in self._fetch.sealed), reason)
            self._held_because[reason] += 1
            self._draft.ledger.undone.add("spared", reason)
        if reason in (NOT_PUBLIC, HIDDEN_PARENT):
            self._draft.ledger.undone.hints.add("--include-unpublished deletes those that Eagle may only be hiding.")
        is_planned = not reason and self._draft.add(
            Found(container, {}, self._draft.parents), [Change(container, row, None)]
        )
        if not is_planned:
            self._log.add_held(container, row, reason)
        if container == "documents" and not reason:
            self._surplus_under[row.get("projectId")] += 1
            self._deleted_under[row.get("projectId")] += bool(is_planned)

    def _plan_projects(self, answers: Answers) -> None:
        draft, stored = self._draft, self._fetch.stored_projects
        built = {row["id"] for row in self._fetch.registry.projects}
        leaving = {change.id for change in draft.plan.deletes("projects")}
        copies = {id: [stored[id]] if id in stored else [] for id in sorted((built | stored.keys()) - leaving)}
        found = Found("projects", copies, draft.parents, answers)
        projects = self._planner.projects(found, self._fetch.kept_links)
        for id in stored.keys() - leaving:
            if projects.is_withdrawn(id) and self._is_selected("projects", stored[id]):
                self._withdrawn.add(*row_cells("projects", stored[id]))
        decisions = list(projects.decide(found))
        selection = self._fetch.selection
        wanted = [each for each in decisions if isinstance(each, Change)]
        if "projects" not in self._options.stages:
            draft.limit(each.row for each in wanted if not selection.excludes("projects", each.row))
            return
        self.left_to_others += report_relinks(self._run, draft.ledger, self._fetch)
        self.unchosen = {each.id: each for each in wanted if not selection.chooses("projects", each.row)}
        draft.limit(each.row for each in self.unchosen.values())
        self.linked = {id for id in projects.linked() if self._is_selected("projects", {"id": id})}
        built = {id for id in built if selection.chooses("projects", {"id": id})}
        changes = draft.add(found, self._with_second_steps(found, decisions))
        self._counts["projects"]["unchanged"] = len(built - {change.id for change in changes})
        for id in stored:
            if (owner := projects.replaced_by(id)) and selection.chooses("projects", stored[id]):
                title = "Eagle-only projects that a Track row has replaced. They stay"
                table = self._run.table("twins", title, (*ROW_COLUMNS[:3], "Replaced by"))
                table.add(*row_cells("projects", stored[id])[:3], owner)

    def _with_second_steps(self, found: Found, decisions: list[Decision]) -> Iterable[Decision]:
        """A twin gives up its part only once the other row is stored. The plan shows both as they will end."""
        changes = {each.id: each for each in decisions if isinstance(each, Change)}
        if self.linked.isdisjoint(changes):
            return decisions
        stored = found.parents.projects
        midway = {**stored, **{id: change.row for id, change in changes.items()}}
        at_midway = replace(found, parents=replace(found.parents, projects=midway))
        projects = self._planner.projects(at_midway, self._fetch.kept_links)
        for id in self.linked.intersection(midway, found.copies):
            changes[id] = Change("projects", stored.get(id), projects.wanted(id))
        return [*(each for each in decisions if not isinstance(each, Change)), *changes.values()]

    def _plan_documents(self) -> None:
        draft, fetch, changed_rows = self._draft, self._fetch, 0
        if not self._options.limit_documents:
            draft.hide_denied(self._unfetched_that_stay())
        with self._run.progress("Planning documents", fetch.work.count_ids()) as progress:
            for batch in fetch.work.batches():
                copies = {
                    id: rows
                    for id, rows in batch.copies.items()
                    if id in batch.records or not draft.plan.of_row("documents", id)
                }
                found = Found("documents", copies, draft.parents, batch.records)
                changes = draft.add(found, self._decide_documents(found))
                changed = {change.id for change in changes if not change.is_noop}
                changed_rows += len(changed & batch.records.keys())
                for verdict in dropped_documents(batch.copies, batch.records, fetch.registry):
                    changed_rows -= verdict[0]["id"] in changed
                    if self._options.reconcile:
                        self._plan_delete("documents", verdict)
                progress.advance(len(batch.copies))
        self._counts["documents"]["unchanged"] = fetch.documents_built - changed_rows

    def _unfetched_that_stay(self) -> Iterator[dict[str, list[Row]]]:
        with self._run.progress("Asking Eagle again") as progress:
            for batch in self._fetch.work.unfetched():
                yield {id: rows for id, rows in batch.copies.items() if not self._draft.plan.of_row("documents", id)}
                progress.advance(len(batch.copies))

    def _decide_documents(self, found: Found) -> Iterator[Decision]:
        for id, copies in found.copies.items():
            try:
                yield from self._planner.documents.decide(found.answers.get(id), copies, found.parents)
            except BadRecord as error:
                self._draft.row_gates.refuse("documents", id, str(error))

    def _plan_boundaries(self) -> None:
        copies: dict[str, list[Row]] = {row["id"]: [] for row in self._fetch.boundaries}
        for row in self._fetch.stored_boundaries:
            copies.get(row["id"], []).append(row)
        changes = self._draft.decide("boundaries", copies)
        self._counts["boundaries"]["unchanged"] = len(self._fetch.boundaries) - len(changes)

    def _publish_counters(self) -> None:
        """Only now, so that a plan that was cut short shows as unknown."""
        outcome, options, services = self._outcome, self._options, self._run.services
        for stage, counters in outcome.counters.items():
            counters.unchanged = self._counts[stage]["unchanged"] if services.has_cosmos else None
            counters.deferred = self._draft.ledger.notes[stage]["deferred"]
            if options.reconcile:
                counters.surplus = self._counts[stage]["surplus"]
                counters.held = self._counts[stage]["held"]
        if options.reconcile:
            outcome.eligible = self._deletable()
            outcome.ceilings = {name: ceiling(rows, options.max_surplus) for name, rows in outcome.eligible.items()}
            outcome.held_because = self._held_because
            outcome.search_configured = services.has_search

    def _deletable(self) -> dict[str, int]:
        projects = sum(row.get("sourceSystem") == "eagle" for row in self._fetch.stored_projects.values())
        return {"documents": self._fetch.documents_from_eagle, "projects": projects} if self._options.reconcile else {}

    def _names_a_row(self, id: str) -> bool:
        fetch = self._fetch
        is_project = any(id in (row["id"], row.get("eagleId")) for row in fetch.stored_projects.values())
        if is_project or id in fetch.documents_under or fetch.work.is_stored(id):
            return True
        documents = self._run.services.container("documents") if fetch.selection.chosen else None  # few were read
        return bool(documents and (documents.with_ids([id], "c.id") or documents.count(partition=id)))
