"""Recover's steps."""

from __future__ import annotations

from pydantic import Field

from ops.backups.lost_holds import LostHolds
from ops.backups.stores import PlaceOrManifest
from ops.demi.listings import Listings
from ops.demi.text import chunks_by_document, in_groups, read_restrictions, read_stored_text
from ops.engine import Draft, EngineOutcome, PlannedJob, PlannedParameters, Policies, Totals
from ops.jobs.recover.sources import BackupSource, open_source
from ops.model.changes import Note
from ops.model.extraction import claimed_chunks
from ops.model.naming import ROW_COLUMNS, row_cells, visibility
from ops.model.recovery import Recovery, StoredText, decide_recovery
from ops.model.rows import by_id, timestamp
from ops.runs.job import step
from ops.runs.result import Part

CHUNKS_IN_A_COMPARISON = 1000


class RecoverParameters(PlannedParameters):
    from_: PlaceOrManifest | None = Field(
        default=None,
        description="A backup's folder, container URL or manifest, or a dump's file. Without it, the chunks index.",
    )


class RecoverCounters(Part):
    documents: int | None = None
    chunks: int | None = None
    need_review: int | None = None
    left_alone: int | None = None
    without_document: int | None = None
    lost_holds: int | None = None


class RecoverOutcome(EngineOutcome):
    counters: RecoverCounters = RecoverCounters(documents=None, chunks=None)
    source: str | None = None
    takedowns: list[str] | None = None  # the commands that put lost holds back

    def show(self, totals: Totals | None, *, is_live: bool) -> None:
        self.counters.documents = totals.other.get("textsPutBack", 0) if totals else None
        self.counters.chunks = totals.other.get("chunksPutBack", 0) if totals else None
        if books := [each for each in (self.planned, self.landed) if each]:
            self.counters.left_alone = sum(each.count_notes("documents", "blocked", "overtaken") for each in books)


class Recover(PlannedJob[RecoverParameters]):
    name = "recover"
    parameters_type = RecoverParameters
    decisive = ("from_",)
    outcome_type = RecoverOutcome
    outcome: RecoverOutcome

    @step
    def read(self) -> None:
        """Open the source, and find the stored documents that lack text or claim none."""
        self._source = source = open_source(self.run, self.options.from_, self.selection)
        self.outcome.source = source.description
        self._listings = Listings(self.run)
        self._stored: dict[str, object] = {}  # each chosen document's projectId
        self._wanting: dict[str, int] = {}  # the chunks that each of those claims, if it lacks them or claims none
        chunks = self.run.services.container("chunks")
        for page in self._listings.selected("documents", self.selection):
            self._stored |= {row["id"]: row.get("projectId") for row in page}
            rows = [row for row in page if self.selection.admits("documents", row)]
            stored = chunks_by_document(chunks, (row["id"] for row in rows if claimed_chunks(row)), "c.documentId")
            for row in rows:
                if len(stored[row["id"]]) < (claimed_chunks(row) or 1):
                    self._wanting[row["id"]] = claimed_chunks(row)

    @step
    def plan(self) -> None:
        """Judge each of those documents. This reads, and so checks, every file that the live run needs."""
        held_too = self._named_in_ids()
        draft = self.begin_plan(Policies.ADD_TEXT, ("documents",), lambda found: (), held_too=held_too)
        fields, now = self.run.services.settings.parent_fields, timestamp(self.result.started_at)
        sizes = {id: size for id, size in self._source.sizes(list(self._wanting)).items() if size or self._wanting[id]}
        self._doubted = self._held = 0
        with self.run.progress("Documents compared with the source", len(sizes)) as progress:
            for ids in in_groups(sizes, CHUNKS_IN_A_COMPARISON):
                texts = {id: text for id, text in self._source.texts(ids).items() if text.chunks or self._wanting[id]}
                for id, stored in read_stored_text(self.run.services, list(texts)).items() if texts else ():
                    if stored.copies and not 0 < claimed_chunks(stored.copies[0]) <= len(stored.chunks):
                        self._propose(draft, stored, decide_recovery(stored, texts[id], held_too, fields, now))
                progress.advance(len(ids))
        self.outcome.counters.need_review = self._doubted
        self._list_text_without_a_document()
        self._list_lost_holds()
        self.finish_plan()
        self._warn()

    @step
    def check(self) -> None:
        self._listings.record_gate()
        self.check_plan()

    @step
    def apply(self) -> None:
        self.apply_plan(source=self._source)

    def drift(self) -> int | None:
        """Count the documents that lack text, whether or not this source can give it to them."""
        return (super().drift() or 0) + self.draft.plan.count_notes("blocked")

    def _named_in_ids(self) -> frozenset[str]:
        """Return the documents and projects that --ids names itself. A project's name lifts no document's own hold."""
        names, chosen = set(self.selectors.selectors.ids or ()), self.selection.chosen
        if not names or chosen is None:
            return frozenset()
        by_eagle_id = self.run.services.container("documents").among("eagleId", sorted(names), "c.id")
        return chosen.parents.union(names, (row["id"] for row in by_eagle_id))

    def _propose(self, draft: Draft, stored: StoredText, decision: Recovery | Note) -> None:
        if isinstance(decision, Note):
            draft.note(decision)
            return
        row, why = decision.row, ". ".join(decision.doubts)
        if why and self.result.live and self.reviewed is None:
            draft.note(Note("documents", row, f"would be given text. {why}", "deferred"))
        elif draft.add(decision.work):
            cells = (*row_cells("documents", row), len(decision.missing), visibility(row))
            columns = (*ROW_COLUMNS, "Chunks", "Visible to")
            if why:
                title = "Documents that get text only from a reviewed plan"
                self.run.table("planned_text_to_review", title, (*columns, "Why")).add(*cells, why)
            else:
                self.run.table("planned_text", "Documents that get the text that they claim", columns).add(*cells)
            self._held += bool(stored.restrictions.in_place(stored.copies))
        self._doubted += bool(why)

    def _list_text_without_a_document(self) -> None:
        if self.selection.chosen is None:
            table = self.run.table("without_document", "Saved text that has no document", ("Id",))
            for id in self._source.other_documents(self._stored):
                table.add(id)
            self.outcome.counters.without_document = len(table)

    def _list_lost_holds(self) -> None:
        """List each hold and seal that the backup has and DEMI has lost, whether or not its document lacks text."""
        saved = {id: found for id in self._stored if (found := self._source.restrictions(id))}
        lost = LostHolds(self.run, read_restrictions(self.run.services))
        for id, copies in by_id(self.run.services.container("documents").among("id", saved)).items():
            lost.add(copies, saved[id])
        self.outcome.counters.lost_holds = len(lost.table)
        self.outcome.takedowns = lost.call_attention()

    def _warn(self) -> None:
        run, counters = self.run, self.outcome.counters
        if counters.need_review and not self.result.live:
            run.warn(
                f"Documents that get text only from this plan: {counters.need_review:,}. "
                "Review them first, since text may have been purged on purpose."
            )
        if counters.need_review and not isinstance(self._source, BackupSource):
            run.warn("Only a backup can prove that an unclaimed text is whole, or show a hold that DEMI has lost.")
        if self._held:
            run.warn(f"Held documents that get text, because --ids names them or their project: {self._held:,}.")
        if counters.without_document:
            run.warn(f"Documents that have saved text and no row: {counters.without_document:,}. A seed may add them.")
