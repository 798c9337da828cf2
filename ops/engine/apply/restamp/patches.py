"""Conditional patches of one document's chunks: their stamps, and their read."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ops.clients.cosmos_writer import CHANGED, NOT_FOUND, Patch, literal
from ops.demi.stamps import StampComparer, chunk_acl_patches
from ops.engine.apply.breaker import Breaker
from ops.engine.apply.row_writer import RowWriter
from ops.model.chunks import ParentFields
from ops.model.rows import Row
from ops.runs.tally import Tally

FAILURES_BEFORE_GIVING_UP = 5
FAULTS_OF_THE_ROW = (400, 413)
ROUNDS = 4
NOT_TRIED = "Not tried, because Cosmos had stopped taking writes."


@dataclass
class PatchResults:
    """The ids of the chunks, by what became of their patch."""

    landed: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)  # by the patch's condition
    gone: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    error: str = ""


class Patcher:
    def __init__(self, writer: RowWriter, fields: ParentFields) -> None:
        self._writer = writer
        self._fields = fields
        self.breaker = Breaker(FAILURES_BEFORE_GIVING_UP)

    def stamp(self, document: Row, stale: Sequence[Row], instant: str) -> PatchResults:
        values = self._fields.stamp(document, instant)
        condition = _stamp_condition(instant, self._fields.version)
        return self.send(document["id"], [Patch(chunk["id"], values, condition=condition) for chunk in stale])

    def send(self, document_id: str, patches: Sequence[Patch]) -> PatchResults:
        if self.breaker.is_open:
            return PatchResults(failed={patch.id for patch in patches}, error=NOT_TRIED)
        results = PatchResults()
        is_outage = False
        for patch, outcome in zip(
            patches, self._writer.write_unjournalled("chunks", document_id, patches), strict=True
        ):
            if outcome.landed:
                results.landed.add(patch.id)
            elif outcome.status == CHANGED:
                results.refused.add(patch.id)
            elif outcome.status == NOT_FOUND:
                results.gone.add(patch.id)
            else:
                results.failed.add(patch.id)
                results.error = outcome.error
                is_outage |= outcome.status not in FAULTS_OF_THE_ROW
        self.breaker.record(results.error if is_outage else "")
        return results

    def align_reads(self, comparer: StampComparer, document_ids: Collection[str], tally: Tally) -> dict[str, str]:
        """Patch the chunks' read until a fresh look finds it right. Return the documents that failed, with why."""
        failures: dict[str, str] = {}
        owed = chunk_acl_patches(comparer, document_ids)
        for _ in range(ROUNDS):
            for id, patches in owed.items():
                results = self.send(id, patches)
                tally.add(readsChanged=len(results.landed))
                if results.failed:
                    failures[id] = results.error
            owed = chunk_acl_patches(comparer, owed.keys() - failures.keys())
        return failures | dict.fromkeys(owed, "Its read[], or that of its chunks, kept changing.")


def _stamp_condition(instant: str, version: int) -> str:
    """Return the condition that a chunk has no newer stamp. An equal one is ours, as after a lost reply."""
    at, stored = "c.parentStampedAt", "c.parentFieldsVersion"
    # Guard: a newer stamp stays
    not_newer = f"NOT IS_STRING({at}) OR {at} <= {literal(instant)}"
    # Guard: a higher version stays
    not_ahead = f"NOT IS_DEFINED({stored}) OR IS_NULL({stored}) OR IS_STRING({stored}) OR {stored} <= {version}"
    return f"({not_newer}) AND ({not_ahead})"
