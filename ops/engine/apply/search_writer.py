"""The one writer of index rows. The indexer may be hours behind, never sees a delete, and may not clear a value.

An index write has no etag. So each caller reads Cosmos again afterwards, and mends what its write may have covered.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from ops.clients.search import IndexWriter
from ops.engine.apply.row_writer import RowWriter
from ops.errors import Failed
from ops.model.rows import Row
from ops.runs.services import IndexName

Refusals = dict[str, int]
"""By key, the HTTP status with which the service refused an index row."""


class SearchWriter:
    def __init__(self, rows: RowWriter) -> None:
        self._rows = rows

    def merge(self, index: IndexName, values: Iterable[Row]) -> Refusals:
        """Set some columns of index rows. A key that the index lacks is skipped."""
        return self._send(index, lambda client: client.merge(values))

    def upload(self, index: IndexName, rows: Iterable[Row]) -> Refusals:
        return self._send(index, lambda client: client.upload(rows))

    def delete(self, index: IndexName, keys: Iterable[str]) -> Refusals:
        """Delete index rows that the indexer could make again, from Cosmos or from what the journal has."""
        return self._send(index, lambda client: client.delete(keys))

    def journal_and_delete(self, index: IndexName, rows: Sequence[Row]) -> Refusals:
        """Delete whole index rows that have no row in Cosmos, once the journal has them."""
        self.journal(index, rows)
        return self.delete(index, [row["id"] for row in rows])

    def journal(self, index: IndexName, rows: Sequence[Row]) -> None:
        self._rows.journal.record_index_deletes(index, rows)

    def _send(self, index: IndexName, write: Callable[[IndexWriter], Refusals]) -> Refusals:
        try:
            return write(self._rows.clients.index(index))
        except Failed as error:
            self._rows.has_unanswered_write |= error.is_in_doubt
            raise


def describe_refusals(refused: Refusals, verb: str, index: IndexName) -> str:
    return (
        f"AI Search refused to {verb} {len(refused):,} rows of the {index} index (HTTP {next(iter(refused.values()))})."
    )


def require_accepted(refused: Refusals, verb: str, index: IndexName) -> None:
    if refused:
        raise Failed(describe_refusals(refused, verb, index))
