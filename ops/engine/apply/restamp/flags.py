"""The pending flag on a document's row. It is up for as long as the document's chunks may be wrong."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from ops.clients.cosmos_writer import CHANGED, NOT_FOUND, Patch, WriteResult, literal
from ops.engine.apply.row_writer import RowWriter
from ops.model.chunks import is_flagged, next_token
from ops.model.rows import Partition, Row, partition_of

Clearing = Literal["pendingCleared", "pendingConflicts", "pendingMissed", "failed"]
_NOT_SEALED = "NOT IS_STRING(c.sealedAt) OR NOT ARRAY_CONTAINS(c.read, 'compliance')"


class Flags:
    def __init__(self, writer: RowWriter, *, spares_sealed: bool = False) -> None:
        self._writer = writer
        self._spares_sealed = spares_sealed

    def raise_afresh(self, document: Row, now: datetime) -> tuple[Row, WriteResult]:
        """Raise the flag with a new token, under the row's etag, so that the token vouches for the values we read."""
        pair = {"parentFieldsPending": True, "parentFieldsPendingAt": next_token(document, now)}
        patch = Patch(document["id"], pair, etag=document["_etag"])
        return document | pair, self._writer.write_unjournalled(
            "documents", partition_of("documents", document), [patch]
        )[0]

    def clear(self, documents: Iterable[Row]) -> list[tuple[Row, Clearing]]:
        """Clear the flags whose token is unchanged. Under an etag, any unrelated write would keep a flag up."""
        by_partition: dict[Partition, list[Row]] = {}
        for document in documents:
            by_partition.setdefault(partition_of("documents", document), []).append(document)
        return [
            (row, self._result_of(row, outcome))
            for partition, rows in by_partition.items()
            for row, outcome in zip(
                rows,
                self._writer.write_unjournalled("documents", partition, list(map(self._clearing_patch, rows))),
                strict=True,
            )
        ]

    def _result_of(self, document: Row, outcome: WriteResult) -> Clearing:
        if outcome.status == CHANGED:  # our own clear causes that too, if its reply was lost
            stored = self._writer.run.services.container("documents").read(
                document["id"], partition_of("documents", document)
            )
            return "pendingConflicts" if stored and is_flagged(stored) else "pendingCleared"
        if outcome.status == NOT_FOUND:
            return "pendingMissed"
        return "pendingCleared" if outcome.landed else "failed"

    def _clearing_patch(self, document: Row) -> Patch:
        token = document.get("parentFieldsPendingAt")
        condition = "NOT IS_STRING(c.parentFieldsPendingAt)"
        if isinstance(token, str):
            # Guard: the flag's token
            condition = f"c.parentFieldsPendingAt = {literal(token)}"
        if self._spares_sealed:
            condition = f"({condition}) AND ({_NOT_SEALED})"
        return Patch(document["id"], {"parentFieldsPending": False, "parentFieldsPendingAt": None}, condition=condition)
