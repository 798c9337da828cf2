"""Finding the chunks that are only in Cosmos, or only in the chunks index, without reading them all.

Both services can count a range of document ids cheaply. Only a few ranges are then compared row by row.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from ops.clients.search import literal
from ops.demi.index_rows import rows_matching
from ops.demi.orphans import orphans_among
from ops.runs.run import Run

DOCUMENTS_PER_RANGE = 250
RANGES_READ = 3


@dataclass(frozen=True)
class Range:
    """A range of document ids. Together the ranges cover every id, including those of deleted documents."""

    after: str
    last: str | None

    @property
    def filter(self) -> str:
        upper = f" and documentId le {literal(self.last)}" if self.last else ""
        return f"documentId gt {literal(self.after)}{upper} and chunkId ne null and chunkId ne ''"

    @property
    def where(self) -> str:
        return "c.documentId > @after" + (" AND c.documentId <= @last" if self.last else "")

    @property
    def parameters(self) -> dict[str, str]:
        return {"@after": self.after} | ({"@last": self.last} if self.last else {})


@dataclass
class Gaps:
    """The chunks that only one service has, each as its chunk id and document id."""

    orphans: list[tuple[str, str]] = field(default_factory=list)
    missing: list[tuple[str, str]] = field(default_factory=list)  # from the index, and not waiting for the indexer
    is_sample: bool = False


class Coverage:
    def __init__(self, run: Run, due_through: float | None) -> None:
        """`due_through` is that of the chunks' Indexer. While it is unknown, no chunk counts as missing."""
        self._run = run
        self._due_through = due_through
        self._index = run.services.index("chunks")
        self._chunks = run.services.container("chunks")

    def gaps(self, document_ids: Iterable[str]) -> Gaps:
        ranges = _ranges(document_ids)
        suspects = []
        with self._run.progress("Ranges of chunks counted", len(ranges)) as progress:
            for each in ranges:
                if self._counts_disagree(each):
                    suspects.append(each)
                progress.advance()
        gaps = Gaps(is_sample=len(suspects) > RANGES_READ)
        # A missing row and an orphan cancel out in a count, so any reads left over go to ranges whose counts agree.
        chosen = list(dict.fromkeys([*suspects, *ranges]))[:RANGES_READ]
        with self._run.progress("Ranges of chunks read", len(chosen)) as progress:
            for each in chosen:
                self._compare_rows(each, gaps)
                progress.advance()
        return gaps

    def _counts_disagree(self, ids: Range) -> bool:
        """Say whether the two counts differ by more than the chunks that are waiting for the indexer."""
        stored = self._chunks.count(ids.where, ids.parameters)
        indexed = self._index.count(ids.filter)
        if indexed >= stored or self._due_through is None:
            return indexed > stored
        if math.isinf(self._due_through):
            return True
        due = self._chunks.count(f"{ids.where} AND c._ts <= @ts", ids.parameters | {"@ts": self._due_through})
        return indexed < due

    def _compare_rows(self, ids: Range, gaps: Gaps) -> None:
        index_rows = list(rows_matching(self._index, ids.filter))
        self._chunks.catch_up()
        query = f"SELECT c.id, c.documentId, c._ts FROM c WHERE {ids.where}"
        chunks = list(self._chunks.query(query, ids.parameters))
        gaps.orphans += sorted({(row["chunkId"], row["documentId"]) for row in orphans_among(index_rows, chunks)})
        if self._due_through is not None:
            indexed = {(row["chunkId"], row["documentId"]) for row in index_rows}
            due = ((chunk["id"], chunk["documentId"]) for chunk in chunks if chunk["_ts"] <= self._due_through)
            gaps.missing += [key for key in due if key not in indexed]


def _ranges(document_ids: Iterable[str]) -> list[Range]:
    bounds = sorted(set(document_ids))[DOCUMENTS_PER_RANGE::DOCUMENTS_PER_RANGE]
    return [Range(after, last) for after, last in zip(["", *bounds], [*bounds, None], strict=True)]
