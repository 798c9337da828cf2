"""The List-id backfill: documents that hold a List label without its id get the id, and their chunks follow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

from ops.engine.engine import Engine
from ops.engine.listing import Listings
from ops.engine.review import PlannedParameters, adopt_plan
from ops.engine.terms import Found, Terms
from ops.engine.work_file import Documents, WorkFile
from ops.model.changes import Change
from ops.model.documents import LIST_FIELDS, list_labels
from ops.model.follow_ups import is_unfinished
from ops.model.rows import Row
from ops.model.values import reference
from ops.runs.job import Job, step

FROM_EAGLE = "c.sourceSystem = 'eagle'"
KINDS = ("unmatched", "current", "leftAlone", "planned")


def with_list_ids(row: Row, record: Row, labels: Mapping[str, str]) -> Row:
    """A label follows its id, so that the two never name different items."""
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
    for id, copies in found.copies.items():
        for row in copies:
            if (record := found.answers.get(id)) and (wanted := with_list_ids(row, record, labels)) != row:
                yield Change("documents", row, wanted)


class ListIds(Job[PlannedParameters]):
    name = "list_ids"
    parameters_type = PlannedParameters
    writes = "projects and documents"

    _engine: Engine | None = None

    def prepare(self) -> None:
        options, reviewed = adopt_plan(self.run, self.parameters, ["list_ids"], ["max_surplus"])
        self._terms = Terms(("documents",), follows_eagle=True, max_surplus=options.max_surplus, reviewed=reviewed)
        self.result.counters = dict.fromkeys(("scanned", "expected", *KINDS)) | {"patched": 0, "failed": 0}

    @step
    def fetch(self) -> None:
        """Read the stored Eagle documents, in whichever partitions they are, and then Eagle's."""
        eagle = self.run.services.eagle
        self._work = WorkFile(self.run)
        self._listings = Listings(self.run)
        for page in self._listings.pages("documents", FROM_EAGLE):
            self._work.add_stored(page)
        with self.run.progress("Eagle List") as progress:
            self._labels = list_labels(eagle.fetch_all("List", progress.page))
        with self.run.progress("Eagle Document") as progress:
            eagle.fetch("Document", self._work, progress.page)
        self._work.require_the_same_eagle(self._terms.max_surplus)

    @step
    def plan(self) -> None:
        engine = Engine(self.run, self._terms, partial(plan_list_ids, self._labels))
        counts = Counter(dict.fromkeys(KINDS, 0))
        with self.run.progress("Planning documents", self._work.count_ids()) as progress:
            for batch in self._work.batches():
                counts.update(self._plan_batch(engine, batch))
                progress.advance(len(batch.copies))
        engine.draft.close()
        self._engine = engine
        listed = {"scanned": self._listings.listed["documents"], "expected": self._listings.expected["documents"]}
        self.result.counters |= listed | counts

    @step
    def check(self) -> None:
        assert self._engine is not None
        self._listings.judge()
        self._engine.check()

    @step
    def apply(self) -> None:
        assert self._engine is not None
        self._engine.apply()

    def summarize(self) -> None:
        counters, engine, meter = self.result.counters, self._engine, self.run.services.meter
        counters["requestCharge"] = round(meter.request_charge, 1)
        counters["statusCounts"] = meter.answers()
        if engine is None:
            return
        engine.summarize(self.name, self.parameters.flags())
        if engine.landed:
            counters["patched"] = engine.landed.actions["documents"]["updated"]
            counters["failed"] = self.result.tables["failed_writes"].rows
            counters |= {"chunksPatched" if k == "patched" else k: v for k, v in self.result.details["chunks"].items()}
        self.run.log.info("[list-ids] " + ", ".join(f"{name}: {value}" for name, value in counters.items()))
        checked = (
            f"Checked the List ids of {counters['scanned']:,} documents. Changes planned: {counters['planned']:,}."
        )
        self.result.headline = f"{checked} {self.result.headline}".strip()
        if self.result.status == "passed" and (engine.landed or engine.draft.ledger.is_empty):
            self.run.suggest("To see what the rollout needs next:", "rollout", "status")

    def _plan_batch(self, engine: Engine, batch: Documents) -> dict[str, int]:
        """Returns how many rows fall under each counter."""
        rows = [row for copies in batch.copies.values() for row in copies]
        matched = sum(row["id"] in batch.records for row in rows)
        proposed = list(
            plan_list_ids(self._labels, Found("documents", batch.copies, engine.draft.parents, batch.records))
        )
        ids = {change.id for change in proposed} | {row["id"] for row in rows if is_unfinished(row)}
        changes = engine.draft.decide("documents", {id: batch.copies[id] for id in ids}, batch.records)
        planned = sum(not {*LIST_FIELDS, *LIST_FIELDS.values()}.isdisjoint(change.fields) for change in changes)
        return {
            "unmatched": len(rows) - matched,
            "current": matched - len(proposed),
            "leftAlone": len(proposed) - planned,
            "planned": planned,
        }
