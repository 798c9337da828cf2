"""The engine as a job sees it: draft a plan, check it, apply it, and say what happened."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ops.demi.rows import read_projects
from ops.demi.same_eagle import SameEagle
from ops.engine import open_delete
from ops.engine.applying import Applying, IndexRows
from ops.engine.cost import survey_chunks
from ops.engine.draft import Draft
from ops.engine.gates import judge_chunk_versions
from ops.engine.ledger import Ledger
from ops.engine.left_undone import LeftUndone
from ops.engine.outcome import EngineOutcome
from ops.engine.proof import Proof
from ops.engine.session import Session
from ops.engine.terms import Terms
from ops.model.naming import has_sealed_level
from ops.model.planner import Planner
from ops.model.rows import Row
from ops.model.selection import Named
from ops.model.twins import matched_eagle_id
from ops.runs.forecast import RU_PER_WRITE
from ops.runs.run import Run


class Engine:
    def __init__(
        self,
        run: Run,
        outcome: EngineOutcome,
        terms: Terms,
        planner: Planner,
        projects: Mapping[str, Row] | None = None,
        notifications: Iterable[str] | None = None,
        same_eagle: SameEagle | None = None,
    ) -> None:
        """`projects` are the stored ones and `notifications` the served ones, if the job has already read them."""
        self._run = run
        self._outcome = outcome
        self._terms = terms = replace(terms, is_for_review=not run.result.live and terms.reviewed is None)
        self._planner = planner
        if projects is None:
            projects = read_projects(run.services.container("projects"))
        same_eagle = same_eagle or SameEagle(run, terms.max_surplus)
        self.proof = Proof(run.services, terms, same_eagle, projects.values(), notifications)
        if run.result.live:
            outcome.eagle_ids = {
                id: row["eagleId"]
                for id, row in projects.items()
                if row.get("eagleId") and matched_eagle_id(row) and not has_sealed_level(row)
            }
        self.draft = Draft(run, outcome, terms, planner, self.proof, projects)
        self._session: Session | None = None
        self._applying: Applying | None = None

    @property
    def landed(self) -> Ledger | None:
        return self._session.ledger if self._session else None

    @property
    def failed_writes(self) -> int:
        return len(self._session.failures) if self._session else 0

    @property
    def repairs_made(self) -> int:
        return self._applying.repairing.made if self._applying else 0

    @property
    def drift(self) -> int | None:
        """The plan's changes, with those that a review defers and the text that is to come back."""
        ledger = self.draft.ledger
        deferred = ledger.undone.count("deferred")
        others = deferred + ledger.texts_put_back + ledger.index_rows_put_back
        return self.draft.plan.size() + others if self._run.services.has_cosmos else None

    def check(self, deletable: Mapping[str, int] | None = None) -> None:
        """Judge the closed draft. `deletable` is how many rows of a container the job could ever delete."""
        run = self._run
        self.draft.row_gates.judge()
        if not run.services.has_cosmos:
            return
        chunks = survey_chunks(run, self.draft.plan, is_undo=self._terms.is_undo)
        self.draft.ceilings.judge(deletable or {})
        if "documents" in self._terms.containers:
            judge_chunk_versions(run, chunks.ahead)
        put_back = self.draft.ledger.chunks_put_back
        writes = self.draft.plan.size() + chunks.writes + put_back
        run.forecast(writes, self.draft.charge + chunks.charge + put_back * RU_PER_WRITE)
        if not run.result.live and run.target.state_file(open_delete.FILE).is_file():
            run.warn("An earlier live run was cut off in the middle of a delete. The next live run ends it first.")

    def apply(
        self,
        linked: Collection[str] = (),
        texts: Iterable[tuple[Row, list[Row]]] = (),
        index_rows: Iterable[IndexRows] = (),
    ) -> None:
        """Make the plan's changes, if the run is live and its gates have passed.

        `linked` are the projects whose changes depend on one another. `texts` are documents as they once were,
        each with the chunks to put back, and `index_rows` are rows to put back in search.
        """
        if not self._run.may_write:
            return
        session = Session(
            self._run, self._outcome, self._terms, self.proof, dict(self.draft.parents.limits), self.draft.ledger.undone
        )
        self._session = session
        self._applying = Applying(session, self.draft, self._planner)
        self._applying.carry_out(linked, texts, index_rows)

    @property
    def undone(self) -> LeftUndone:
        return self.draft.ledger.undone

    def summarize(self, job: str, arguments: Sequence[object], of_a_dry_run: Sequence[object]) -> None:
        """Set the headline and the next command. `arguments` repeat the run, and `of_a_dry_run` plan it afresh."""
        run, result = self._run, self._run.result
        if self.landed is not None:
            self.landed.close()
            result.headline = self.landed.headline()
        elif self._outcome.planned and not result.live:
            result.headline = self.draft.ledger.headline()
        if result.status == "passed" and result.live:
            self._suggest_after_writing(job, of_a_dry_run)
        elif result.status == "passed":
            self._suggest_after_planning(job, of_a_dry_run)
        elif self.landed is not None:
            self._suggest_after_failing(job, arguments)
        elif result.failed_gates:
            no_plan = "" if result.live else " A run that didn't pass has no plan to apply."
            run.suggest(f"Deal with the failed gates, then run again.{no_plan}")

    def _suggest_after_planning(self, job: str, of_a_dry_run: Sequence[object]) -> None:
        run = self._run
        if self.draft.ledger.is_empty:
            self._say_what_is_left("Nothing needs doing.", "", job, of_a_dry_run)
        else:
            plan = ("--plan", run.folder.path, "--digest", self._outcome.digest)
            note = f"{self.undone.describe()} Once this report is approved, apply exactly what it shows:"
            run.suggest(note.strip(), job, "--live", *plan)

    def _suggest_after_writing(self, job: str, of_a_dry_run: Sequence[object]) -> None:
        undo = self._run.command("restore", self._run.folder.path)
        has_written = self.landed is not None and not self.landed.is_empty
        keep = f"Keep the run folder: if this must be undone, begin with {undo}" if has_written else ""
        self._say_what_is_left("Nothing more is needed.", keep, job, of_a_dry_run)

    def _say_what_is_left(self, if_nothing: str, remark: str, job: str, of_a_dry_run: Sequence[object]) -> None:
        skipped = [
            *self.undone.skipped,
            *["the rows that --exclude names"] * (self._terms.selection.excluded != Named()),
        ]
        if self._run.result.warnings or self._run.result.attention:
            if_nothing = "Nothing is left but what the warnings say."
        if skipped:
            if_nothing = f"Not looked at: {' and '.join(skipped)}."
        if self.undone.count("deferred", "overtaken"):
            self._run.suggest(f"{self.undone.describe()} To review what is left:", job, *of_a_dry_run)
        else:
            self._run.suggest(f"{self.undone.describe() or if_nothing} {remark}".strip())

    def _suggest_after_failing(self, job: str, arguments: Sequence[object]) -> None:
        run = self._run
        failed = {gate.name for gate in run.result.failed_gates}
        has_deletes = self.draft.ceilings.deletes.total() > 0
        if failed and failed <= {"chunks_restamped", "chunks_in_line"} and not has_deletes:
            run.suggest("The rows are written, but some chunks aren't finished:", "backfill", "--live", "--pending")
        else:
            run.suggest("Running it again is safe, and finishes what is left:", job, *arguments)
