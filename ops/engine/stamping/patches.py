"""The guarded patch of one document's stale chunks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ops.clients.cosmos_writer import CHANGED, NOT_FOUND, Outcome, Patch, Writer, literal
from ops.model.chunks import stamp, stamped_at
from ops.model.rows import Row

FAILURES_BEFORE_GIVING_UP = 5
FAULTS_OF_THE_ROW = (400, 413)


class Patcher:
    def __init__(self, chunks: Writer) -> None:
        self._chunks = chunks
        self._failures_in_a_row = 0
        self.has_given_up = False  # each failure spends a whole retry budget, so a walk through an outage takes weeks

    def patch(self, document: Row, stale: Sequence[Row], instant: str) -> tuple[Counter[str], str]:
        """Returns what became of the chunks, by counter, and the reason if some couldn't be written."""
        if self.has_given_up:
            return Counter(failedChunks=len(stale)), "Not tried, because Cosmos had stopped taking writes."
        values = stamp(document, instant)
        guard = _guard(instant, values["parentFieldsVersion"])
        patches = [Patch(chunk["id"], values, condition=guard) for chunk in stale if stamped_at(chunk) <= instant]
        outcomes = self._chunks.write(document["id"], patches)
        counts = Counter(map(_counter, outcomes))
        counts["skippedNewer"] += len(stale) - len(patches)
        failure = next((outcome for outcome in outcomes if _counter(outcome) == "failedChunks"), None)
        is_outage = failure and failure.status not in FAULTS_OF_THE_ROW
        self._failures_in_a_row = self._failures_in_a_row + 1 if is_outage else 0
        if self._failures_in_a_row >= FAILURES_BEFORE_GIVING_UP:
            self.has_given_up = True
        return counts, failure.error if failure else ""


def _guard(instant: str, version: int) -> str:
    """`<=`, so that a patch passes its own earlier stamp: after a lost reply, under force, or after a version bump."""
    at, stored = "c.parentStampedAt", "c.parentFieldsVersion"
    not_newer = f"NOT IS_DEFINED({at}) OR IS_NULL({at}) OR {at} <= {literal(instant)}"
    not_ahead = f"NOT IS_DEFINED({stored}) OR IS_NULL({stored}) OR IS_STRING({stored}) OR {stored} <= {version}"
    return f"({not_newer}) AND ({not_ahead})"


def _counter(outcome: Outcome) -> str:
    if outcome.landed:
        return "patched"
    return {CHANGED: "skippedNewer", NOT_FOUND: "chunksGone"}.get(outcome.status or 0, "failedChunks")
