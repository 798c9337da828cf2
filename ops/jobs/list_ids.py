"""The List-id backfill: documents that hold a List label without its id get the id, and their chunks follow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from ops.engine.applier import Applier
from ops.engine.ledger import Ledger
from ops.engine.plan import Plan
from ops.engine.session import Session
from ops.engine.summary import summarize_writes
from ops.model import acl
from ops.model.changes import Change
from ops.model.documents import LIST_FIELDS, list_labels
from ops.model.follow_ups import is_unfinished
from ops.model.freshness import PUSHED_SINCE, Freshness
from ops.model.rows import Row, timestamp
from ops.model.values import reference
from ops.runs.job import Job, step
from ops.runs.parameters import WritingParameters

FROM_EAGLE = "c.sourceSystem = 'eagle'"
Refs = tuple[str | None, ...]


class _RefsById:
    """A document's four refs. Few combinations exist, so the documents share them."""

    def __init__(self) -> None:
        self.by_id: dict[str, Refs] = {}
        self._shared: dict[Refs, Refs] = {}

    def clear(self) -> None:
        self.by_id.clear()

    def add(self, records: Sequence[Row]) -> None:
        for record in records:
            refs = tuple(reference(record.get(field)) for field in LIST_FIELDS)
            self.by_id[record["_id"]] = self._shared.setdefault(refs, refs)

    def __len__(self) -> int:
        return len(self.by_id)


def with_list_ids(row: Row, refs: Refs, labels: Mapping[str, str]) -> Row:
    """A label follows its id, so that the two never name different items."""
    values: Row = {}
    for (label_field, id_field), ref in zip(LIST_FIELDS.items(), refs, strict=True):
        # A ref that Eagle's List has lost keeps the label that it was given while it was there.
        is_same_item = row.get(id_field) in (None, ref)
        label = ref and (labels.get(ref) or (is_same_item and row.get(label_field)) or ref)
        is_bare = ref is not None and row.get(label_field) in (None, ref)
        if row.get(id_field) != ref or (is_bare and row.get(label_field) != label):
            values |= {id_field: ref, label_field: label}
    return row | values


class ListIds(Job[WritingParameters]):
    name = "list_ids"
    parameters_type = WritingParameters
    writes = "projects and documents"

    def prepare(self) -> None:
        unknown = dict.fromkeys(("scanned", "expected", "unmatched", "current", "leftAlone", "planned"))
        self.result.counters = unknown | {"patched": 0, "failed": 0}
        self._session: Session | None = None

    @step
    def fetch(self) -> None:
        eagle, self._refs = self.run.services.eagle, _RefsById()
        self._freshness = Freshness(datetime.now(UTC))
        with self.run.progress("Eagle List") as progress:
            self._labels = list_labels(eagle.fetch_all("List", progress.page))
        with self.run.progress("Eagle Document") as progress:
            eagle.fetch("Document", self._refs, progress.page)

    @step
    def plan(self) -> None:
        """One query over all partitions, so that it meets whichever ones the rows name."""
        self._plan, ledger = Plan.begin(self.run), Ledger(self.run, "planned", ["documents"])
        documents = self.run.services.container("documents")
        counts = dict.fromkeys(("scanned", "unmatched", "current", "leftAlone", "planned"), 0)
        before = documents.count(FROM_EAGLE)
        with self.run.progress("Stored documents", before) as progress:
            for page in documents.pages(f"SELECT * FROM c WHERE {FROM_EAGLE}"):
                for row in page:
                    kind, change = self._decide(row, ledger)
                    counts[kind] += 1
                    if change:
                        self._plan.add(change)
                        ledger.record(change)
                counts["scanned"] += len(page)
                progress.advance(len(page))
        self._plan.commit()
        fewest, most = sorted((before, documents.count(FROM_EAGLE)))  # the app adds and removes rows meanwhile
        self.result.counters |= counts | {"expected": min(max(counts["scanned"], fewest), most)}

    @step
    def check(self) -> None:
        gap = abs(self.result.counters["expected"] - self.result.counters["scanned"])
        self.run.gate(
            "listing_complete", "Rows by which the listing and COUNT differ", gap, remedy="INCOMPLETE. Run again."
        )

    @step
    def apply(self) -> None:
        if not self.run.may_write:
            return
        session = self._session = Session(self.run, ["documents"])
        applier = Applier(session, updated_at=timestamp(self.result.started_at))

        def reconsider(change: Change, copies: list[Row]) -> list[Change]:
            ours = [row for row in copies if len(copies) == 1 or row.get("projectId") == change.row.get("projectId")]
            return [again for row in ours if (again := self._decide(row, session.ledger)[1])]

        applier.apply("Writing documents", self._plan.writes("documents"), self._plan.count("documents"), reconsider)
        session.judge()
        applier.follow_ups.judge()

    def summarize(self) -> None:
        counters, session, meter = self.result.counters, self._session, self.run.services.meter
        if session:
            summarize_writes(session, self.name, ["--live"])
            counters |= {"patched": session.ledger.actions["documents"]["updated"], "failed": len(session.failures)}
            counters |= {"chunksPatched" if k == "patched" else k: v for k, v in self.result.details["chunks"].items()}
        counters["requestCharge"] = round(meter.request_charge, 1)
        counters["statusCounts"] = meter.answers()
        if counters["planned"] is None:
            return
        self.run.log.info("[list-ids] " + ", ".join(f"{name}: {value}" for name, value in counters.items()))
        self.result.headline = "Checked the List ids of {scanned:,} documents. Changes planned: {planned:,}".format(
            **counters
        )
        self.result.headline += f", patched: {counters['patched']:,}." if session else "."
        if left := counters["leftAlone"]:
            self.run.warn(f"Documents that keep outdated List ids, being sealed or just pushed to: {left:,}.")
        if self.result.status != "passed":
            return
        if not session and self._plan.count("documents"):
            self.run.suggest("Once this report is approved:", self.name, "--live")
        else:
            self.run.suggest("To see what the rollout needs next:", "rollout", "status")

    def _decide(self, row: Row, ledger: Ledger) -> tuple[str, Change | None]:
        """The counter that the row falls under, and its change."""
        unfinished = Change("documents", row, row) if is_unfinished(row) else None
        if (refs := self._refs.by_id.get(row["id"])) is None:
            return "unmatched", unfinished
        change = Change("documents", row, with_list_ids(row, refs, self._labels))
        if not change.fields:
            return "current", unfinished
        if acl.is_sealed(row) or self._freshness.is_newer(row):
            ledger.leave_alone("documents", row, "It is sealed" if acl.is_sealed(row) else PUSHED_SINCE)
            return "leftAlone", unfinished
        return "planned", change
