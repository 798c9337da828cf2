"""The List-id backfill: documents that hold a List label without its id get the id, and their chunks follow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

from pydantic import ConfigDict, Field

from ops.demi.chosen_documents import read_chosen
from ops.demi.listings import Listings
from ops.demi.rows import FROM_EAGLE
from ops.demi.same_eagle import SameEagle
from ops.demi.work_file import WorkFile
from ops.engine import EngineOutcome, PlannedJob, PlannedParameters, Policies, Totals
from ops.model.changes import Change
from ops.model.documents import LIST_FIELDS, list_labels
from ops.model.planner import Found
from ops.model.rows import Row
from ops.model.values import reference
from ops.runs.job import step
from ops.runs.result import Part

LIST_IDS_AND_LABELS = frozenset({*LIST_FIELDS, *LIST_FIELDS.values()})


def with_list_ids(row: Row, record: Row, labels: Mapping[str, str]) -> Row:
    """Return the row with Eagle's List ids. Each label follows its id, so the two never name different items."""
    values: Row = {}
    for label_field, id_field in LIST_FIELDS.items():
        ref = reference(record.get(label_field))
        # A ref that Eagle's List has lost keeps the label that it was given while it was there.
        is_same_item = row.get(id_field) in (None, ref)
        label = ref and (labels.get(ref) or (is_same_item and row.get(label_field)) or ref)
        is_bare = ref is not None and row.get(label_field) in (None, ref)
        if row.get(id_field) != ref or (is_bare and row.get(label_field) != label):
            values |= {id_field: ref, label_field: label}
    return row | values


def plan_list_ids(labels: Mapping[str, str], found: Found) -> Iterator[Change]:
    for row in found.rows:
        if (record := found.answers.get(row["id"])) and (wanted := with_list_ids(row, record, labels)) != row:
            yield Change("documents", row, wanted)


class ListIdsCounters(Part):
    model_config = ConfigDict(extra="allow")  # a live run adds the re-stamp's

    scanned: int | None = None
    expected: int | None = None
    unmatched: int | None = None
    current: int | None = None
    left_alone: int | None = None
    planned: int | None = None
    patched: int | None = 0
    failed: int | None = 0
    request_charge: float | None = None
    status_counts: dict[str, int] | None = Field(default=None, description="Answers from Cosmos by HTTP status")


class ListIdsOutcome(EngineOutcome):
    counters: ListIdsCounters = ListIdsCounters(
        scanned=None, expected=None, unmatched=None, current=None, left_alone=None, planned=None
    )

    def show(self, totals: Totals | None, *, is_live: bool) -> None:
        if is_live:
            self.counters.patched = totals.count("documents", "updated") if totals else None
            self.counters.failed = sum(totals.count_notes(name, "failed") for name in totals.notes) if totals else None
        for name, count in (self.chunks or {}).items():
            setattr(self.counters, "chunksPatched" if name == "patched" else name, count)


class ListIds(PlannedJob[PlannedParameters]):
    name = "list_ids"
    parameters_type = PlannedParameters
    outcome_type = ListIdsOutcome
    outcome: ListIdsOutcome

    @step
    def fetch(self) -> None:
        """Read the stored Eagle documents, in whichever partitions they are, and then Eagle's."""
        eagle = self.run.services.eagle
        self._work = WorkFile(self.run)
        self._listings = Listings(self.run)
        if chosen := self.selection.chosen:
            stored, records = read_chosen(self.run.services, chosen, self.known_projects())
            rows = [row for row in stored if row.get("sourceSystem") == "eagle" and chosen.includes("documents", row)]
            self._work.add_stored(rows)
            self._work.add(records)
        else:
            for page in self._listings.pages("documents", FROM_EAGLE):
                self._work.add_stored(page)
            with self.run.progress("Eagle Document") as progress:
                eagle.fetch("Document", self._work, progress.page)
        with self.run.progress("Eagle List") as progress:
            self._labels = list_labels(eagle.fetch_all("List", progress.page))
        self._work.require_the_same_eagle(SameEagle(self.run.services, self.options.max_surplus, self.run.record))

    @step
    def plan(self) -> None:
        planner = partial(plan_list_ids, self._labels)
        draft = self.begin_plan(Policies.EDIT_FROM_EAGLE, ("documents",), planner)
        matched = wanted = planned = 0
        with self.run.progress("Planning documents", self._work.count_ids()) as progress:
            for batch in self._work.batches():
                proposed = list(planner(Found("documents", batch.copies, draft.parents, batch.records)))
                changes = draft.decide(
                    "documents", {each.id: batch.copies[each.id] for each in proposed}, batch.records
                )
                matched += sum(len(batch.copies[id]) for id in batch.records)
                wanted += len(proposed)
                planned += sum(not LIST_IDS_AND_LABELS.isdisjoint(change.fields) for change in changes)
                progress.advance(len(batch.copies))
        self.finish_plan()
        scanned = self._work.count_stored()
        self.outcome.counters = ListIdsCounters(
            scanned=scanned,
            expected=self._listings.expected.get("documents", scanned),
            unmatched=scanned - matched,
            current=matched - wanted,
            left_alone=wanted - planned,
            planned=planned,
        )

    @step
    def check(self) -> None:
        self._listings.record_gate()
        self.check_plan()

    @step
    def apply(self) -> None:
        self.apply_plan()

    def summarize(self) -> None:
        super().summarize()
        counters, meter = self.outcome.counters, self.run.services.meter
        counters.request_charge = round(meter.request_charge, 1)
        counters.status_counts = meter.answers()
        if self.outcome.planned is None:
            return
        self.run.save()
        self.run.log.info("[list-ids] " + ", ".join(f"{name}: {count}" for name, count in self.result.counters.items()))
        checked = f"Checked the List ids of {counters.scanned:,} documents. Changes planned: {counters.planned:,}."
        self.result.headline = f"{checked} {self.result.headline}".strip()
        is_done = not self.left_undone and (self.result.live or self.outcome.planned.is_empty)
        if self.result.status == "passed" and is_done:
            self.run.suggest("To see what the rollout needs next:", "rollout", "status")
