"""Guarded patches of one document's chunks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ops.clients.cosmos_writer import CHANGED, NOT_FOUND, Patch, Writer, literal
from ops.model.chunks import ParentFields
from ops.model.rows import Row

FAILURES_BEFORE_GIVING_UP = 5
FAULTS_OF_THE_ROW = (400, 413)
NOT_TRIED = "Not tried, because Cosmos had stopped taking writes."


@dataclass
class Patching:
    """The ids of the chunks, by what became of their patch."""

    landed: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)  # by the guard
    gone: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    error: str = ""


class Patcher:
    def __init__(self, chunks: Writer, fields: ParentFields) -> None:
        self._chunks = chunks
        self._fields = fields
        self._failures_in_a_row = 0
        self.has_given_up = False  # each failure spends a whole retry budget, so a walk through an outage takes weeks

    def stamp(self, document: Row, stale: Sequence[Row], instant: str) -> Patching:
        values = self._fields.stamp(document, instant)
        guard = _guard(instant, self._fields.version)
        return self.send(document["id"], [Patch(chunk["id"], values, condition=guard) for chunk in stale])

    def send(self, document_id: str, patches: Sequence[Patch]) -> Patching:
        if self.has_given_up:
            return Patching(failed={patch.id for patch in patches}, error=NOT_TRIED)
        patching = Patching()
        is_outage = False
        for patch, outcome in zip(patches, self._chunks.write(document_id, patches), strict=True):
            if outcome.landed:
                patching.landed.add(patch.id)
            elif outcome.status == CHANGED:
                patching.refused.add(patch.id)
            elif outcome.status == NOT_FOUND:
                patching.gone.add(patch.id)
            else:
                patching.failed.add(patch.id)
                patching.error = outcome.error
                is_outage |= outcome.status not in FAULTS_OF_THE_ROW
        self._failures_in_a_row = self._failures_in_a_row + 1 if is_outage else 0
        if self._failures_in_a_row >= FAILURES_BEFORE_GIVING_UP:
            self.has_given_up = True
        return patching


def _guard(instant: str, version: int) -> str:
    """`<=`, so that a patch passes its own earlier stamp: after a lost reply, under force, or after a version bump."""
    at, stored = "c.parentStampedAt", "c.parentFieldsVersion"
    # Guard: a newer stamp stays
    not_newer = f"NOT IS_STRING({at}) OR {at} <= {literal(instant)}"
    # Guard: a higher version stays
    not_ahead = f"NOT IS_DEFINED({stored}) OR IS_NULL({stored}) OR IS_STRING({stored}) OR {stored} <= {version}"
    return f"({not_newer}) AND ({not_ahead})"
