"""The base of a job that changes rows. It brings --plan, the selectors, the gates, the journal and the account."""

from __future__ import annotations

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from ops.demi.fetch import Fetch
from ops.demi.rows import project_names, read_projects
from ops.demi.same_eagle import SameEagle
from ops.engine.account import wording
from ops.engine.account.chunk_names import read_chunk_names
from ops.engine.account.landed import add_journal
from ops.engine.account.lists import Account, Book, Reasons
from ops.engine.account.review import list_unreviewed, runs_continued_by
from ops.engine.apply.context import ApplyContext
from ops.engine.apply.new_text import TextSource
from ops.engine.apply.phases import Phases, SavedData
from ops.engine.apply.search_sync import INDEX_OF
from ops.engine.journal import Journal
from ops.engine.outcome import EngineOutcome
from ops.engine.plan.checking import check_plan, warn_of_plan
from ops.engine.plan.draft import Draft
from ops.engine.plan.file import Plan
from ops.engine.plan.review import PlannedParameters, adopt_keep_ids, adopt_plan
from ops.engine.policy import Bounds, Policy
from ops.model.naming import has_sealed_level, kind_of
from ops.model.planner import Planner
from ops.model.rows import PARTITION_FIELD, Row
from ops.model.selection import EVERYTHING, Named, Selection
from ops.model.twins import matched_eagle_id
from ops.runs.job import RUN_IT_AGAIN, Job

P = TypeVar("P", bound=PlannedParameters)


class PlannedJob(Job[P]):
    """Its steps call `begin_plan`, fill that draft, and call `finish_plan`, `check_plan` and `apply_plan`."""

    writes: ClassVar[str | None] = "projects and documents"
    outcome_type = EngineOutcome
    outcome: EngineOutcome
    decisive: ClassVar[tuple[str, ...]] = ()
    """The job's own parameters that decide a plan's content. A live run takes them from the reviewed one."""
    reviewed_by: ClassVar[tuple[str, ...]] = ()
    """The other jobs whose dry run may be this job's --plan."""
    applied_by: ClassVar[str | None] = None
    """The job that applies this one's plan, if that is another."""
    audit_source: ClassVar[str] = "demi-ops"

    draft: Draft
    journal: Journal | None = None  # once the run has begun to write

    def aim(self) -> None:
        super().aim()
        jobs, names = (self.name, *self.reviewed_by), ("max_surplus", *self.decisive)
        self.options, self.reviewed, self.selectors = adopt_plan(self.run, self.outcome, self.requested(), jobs, names)
        self.skipped: list[str] = []  # what the flags keep the run from looking at, as in "the documents"
        self._reasons: Reasons = defaultdict(Counter)  # of the notes in the plan and the journal
        self._is_account_certain = True

    # What a job may override

    def requested(self) -> P:
        """Return the parameters that the run was asked for. `options` are these, with a reviewed plan's on top."""
        return self.parameters

    def known_projects(self) -> list[Row]:
        """Return the projects that a selector may name."""
        return list(self.run.services.container("projects").query("SELECT * FROM c"))

    def require_matches(self, containers: tuple[str, ...]) -> None:
        """Refuse a selector's id that names no row of these containers, and no project or document."""
        stored = [self.run.services.container(name) for name in containers]
        self.selectors.require_matches(
            lambda ids: (row["id"] for each in stored for row in each.among("id", ids, "c.id"))
        )

    def announce_delete(self, container: str, row: Row, succeeded: bool) -> None:
        """Send the audit event of a delete. This is called just before the row goes, and again if it then stays."""
        if container in INDEX_OF and (trail := self.run.writers().audit_trail()):
            project_id = row.get(PARTITION_FIELD[container])
            trail.record_delete(
                kind_of(container), row["id"], project_id, succeeded=succeeded, source=self.audit_source
            )

    # What a job's steps call

    @cached_property
    def selection(self) -> Selection:
        """The rows that the selectors leave. The engine changes no others, whichever the job reads."""
        return EVERYTHING if self.selectors.is_everything else self.selectors.resolve(self.known_projects())

    def read_keep_ids(self, path: Path | None) -> frozenset[str]:
        """Return the ids in the keep file, or those with which the reviewed plan was made."""
        return adopt_keep_ids(self.run, self.outcome, path, self.options.plan)

    def begin_plan(
        self,
        policy: Policy,
        containers: tuple[str, ...],
        planner: Planner,
        already_read: Fetch | dict[str, Row] | None = None,
        **bounds: Any,
    ) -> Draft:
        """Begin the draft. `bounds` are further fields of `Bounds`. `already_read` is a fetch, or the projects."""
        run, options = self.run, self.options
        is_for_review = not run.result.live and self.reviewed is None
        limits = Bounds(
            containers,
            self.selection,
            max_surplus=options.max_surplus,
            reviewed=self.reviewed,
            is_for_review=is_for_review,
            **bounds,
        )
        self.require_matches(containers)
        fetch = already_read if isinstance(already_read, Fetch) else None
        projects = already_read.stored_projects if isinstance(already_read, Fetch) else already_read
        if projects is None:
            projects = read_projects(run.services.container("projects"))
        same_eagle = fetch.same_eagle if fetch else SameEagle(run.services, options.max_surplus, run.record)
        if run.result.live:
            matched = (row for row in projects.values() if row.get("eagleId") and matched_eagle_id(row))
            self.outcome.eagle_ids = {row["id"]: row["eagleId"] for row in matched if not has_sealed_level(row)}
        self.outcome.project_names = project_names(projects.values())
        notifications = fetch.notifications if fetch else None
        self.draft = Draft(run, Plan.begin(run), policy, limits, planner, projects, same_eagle, notifications)
        return self.draft

    def finish_plan(self, scope: Collection[object] = ()) -> None:
        """Close the draft, and count and list it. The children of the parents in `scope` are capped in any case."""
        self.draft.close(scope)
        warn_of_plan(self.run, self.draft)
        self._chunk_names = read_chunk_names(self.run, self.draft.plan, self.outcome.project_names or {})
        account = self._new_account("planned")
        account.add_plan(self.draft.plan)
        if self.reviewed:
            self.outcome.unreviewed = list_unreviewed(account, self.draft.plan, self.reviewed)
        self.outcome.digest = self.draft.plan.digest()
        self.outcome.planned = account.totals

    def check_plan(self, deletable: Mapping[str, int] | None = None) -> None:
        """Record the engine's gates. `deletable` is, by container, how many rows the job could ever delete."""
        check_plan(self.run, self.draft, deletable or {})

    def apply_plan(self, saved: SavedData | None = None, source: TextSource | None = None) -> None:
        """Carry out the plan, if the run is live and its gates have passed. The arguments have its put-backs' data."""
        if not self.run.may_write:
            return
        self.outcome.continues = runs_continued_by(self.run, self.outcome) or None
        context = ApplyContext(self.run, self.draft)
        self.journal = context.journal
        self.outcome.chunks = {}
        try:
            Phases(context, self.outcome.chunks, self.announce_delete).run(saved, source)
        except BaseException:
            with suppress(OSError, sqlite3.Error):  # on a full disk. `demi-ops render` makes the account later
                self._account_for(context, has_finished=False)
            raise
        self._account_for(context, has_finished=True)

    def _account_for(self, context: ApplyContext, *, has_finished: bool) -> None:
        context.journal.save()
        account = self._new_account("landed")
        add_journal(account, context.journal, self.draft.plan, has_finished=has_finished)
        self.outcome.landed = account.totals
        self._is_account_certain = not context.rows.has_unanswered_write

    # How the run ends

    @property
    def left_undone(self) -> str:
        """What the run deferred, withheld, spared or couldn't do, in words. It is empty if there is nothing."""
        return wording.left_undone(self._reasons)

    @property
    def how_to_undo(self) -> str:
        """The restores that undo this run and the runs that it continues, in words. It is empty if none wrote."""
        has_written = self.outcome.landed and not self.outcome.landed.is_empty
        earlier = [each.run for each in self.outcome.continues or ()]
        folders = [self.run.folder.path, *earlier] if has_written else earlier
        restores = ", and then ".join(self.run.command("restore", folder) for folder in folders)
        keep = "Keep these run folders" if len(folders) > 1 else "Keep the run folder"
        return f"{keep}: if this must be undone, begin with {restores}" if folders else ""

    def drift(self) -> int | None:
        """Count the plan's work, with the changes that a review defers."""
        plan = self.draft.plan
        return plan.size() + plan.count_notes("deferred") if self.run.services.has_cosmos else None

    def summarize(self) -> None:
        result, planned, landed = self.result, self.outcome.planned, self.outcome.landed
        if landed is not None:
            result.headline = wording.landed_headline(landed, is_certain=self._is_account_certain)
        elif planned is not None and not result.live:
            result.headline = wording.planned_headline(planned, has_passed=result.status == "passed")
        if result.status != "passed":
            self._suggest_after_failing()
        elif landed is not None:
            self._suggest_what_is_left("Nothing more is needed.", self.how_to_undo)
        elif planned is not None and not planned.is_empty:
            note = f"{self.left_undone} Once this report is approved, apply exactly what it shows:".strip()
            self.run.suggest(
                note,
                self.applied_by or self.name,
                "--live",
                "--plan",
                self.run.folder.path,
                "--digest",
                self.outcome.digest,
            )
        else:
            self._suggest_what_is_left("Nothing needs doing.")

    def _new_account(self, book: Book) -> Account:
        assert self.outcome.project_names is not None
        containers = self.draft.bounds.containers
        return Account(book, self.run.tables, containers, self.outcome.project_names, self._chunk_names, self._reasons)

    def _suggest_what_is_left(self, if_nothing: str, remark: str = "") -> None:
        skipped = self.skipped + (["the rows that --exclude names"] if self.selection.excluded != Named() else [])
        if skipped:
            if_nothing = f"Not looked at: {' and '.join(skipped)}."
        elif self.result.warnings or self.result.attention:
            if_nothing = "Nothing is left but what the warnings say."
        if self._reasons["deferred"] or self._reasons["overtaken"]:
            afresh = self.arguments_for(self.options.model_copy(update={"live": False, "plan": None, "digest": None}))
            self.run.suggest(f"{self.left_undone} To review what is left:", self.applied_by or self.name, *afresh)
        else:
            self.run.suggest(f"{self.left_undone or if_nothing} {remark}".strip())

    def _suggest_after_failing(self) -> None:
        run, failed = self.run, {gate.name for gate in self.result.failed_gates}
        if not self.result.began_writing:
            if failed:
                no_plan = "" if self.result.live else " A run that didn't pass has no plan to apply."
                run.suggest(f"Deal with the failed gates, then run again.{no_plan}")
        elif failed and failed <= {"chunks_restamped", "chunks_in_line"} and not self.draft.has_deletes:
            run.suggest("The rows are written, but some chunks aren't finished:", "backfill", "--live", "--pending")
        else:
            run.suggest(RUN_IT_AGAIN, self.name, *self.arguments_for(self.parameters))
