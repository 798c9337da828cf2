"""Whether the index holds the chunks that Cosmos holds, which no stamp can show.

Both services count a range of document ids from their own indexes. Only a few ranges are then read, row by row.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ops.clients.search import literal
from ops.demi.index_rows import rows_matching
from ops.model.rows import Row
from ops.runs.run import Run

DOCUMENTS_A_RANGE = 250
RANGES_READ = 3


@dataclass(frozen=True)
class Range:
    """A range of document ids. Together the ranges cover every id, also those of documents that are gone."""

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
    """The chunks that only one side has, each as its id and its document's."""

    orphans: list[tuple[str, str]] = field(default_factory=list)
    missing: list[tuple[str, str]] = field(default_factory=list)  # although the indexer has passed them
    is_sample: bool = False


class Coverage:
    def __init__(self, run: Run, mark: float | None) -> None:
        self._run = run
        self._mark = mark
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
        # A missing row and an orphan cancel out in a count, so what the suspects leave is spent on other ranges.
        chosen = list(dict.fromkeys([*suspects, *ranges]))[:RANGES_READ]
        with self._run.progress("Ranges of chunks read", len(chosen)) as progress:
            for each in chosen:
                self._read(each, gaps)
                progress.advance()
        return gaps

    def _counts_disagree(self, ids: Range) -> bool:
        """Whether the two counts differ by more than the chunks that are on their way can explain."""
        stored = self._chunks.count(ids.where, ids.parameters)
        indexed = self._index.count(ids.filter)
        if indexed >= stored or self._mark is None:
            return indexed > stored
        return indexed < self._chunks.count(f"{ids.where} AND c._ts <= @mark", ids.parameters | {"@mark": self._mark})

    def _read(self, ids: Range, gaps: Gaps) -> None:
        indexed = {(row["chunkId"], row["documentId"]) for row in rows_matching(self._index, ids.filter)}
        self._chunks.catch_up()  # Cosmos comes second, so a chunk that the app has just added is no orphan
        listed = self._chunks.query(f"SELECT c.id, c.documentId, c._ts FROM c WHERE {ids.where}", ids.parameters)
        stored = {(chunk["id"], chunk["documentId"]): self._was_passed(chunk) for chunk in listed}
        gaps.orphans += sorted(indexed - stored.keys())
        gaps.missing += [key for key, was_passed in stored.items() if was_passed and key not in indexed]

    def _was_passed(self, chunk: Row) -> bool:
        return self._mark is not None and chunk["_ts"] <= self._mark


def _ranges(document_ids: Iterable[str]) -> list[Range]:
    bounds = sorted(set(document_ids))[DOCUMENTS_A_RANGE::DOCUMENTS_A_RANGE]
    return [Range(after, last) for after, last in zip(["", *bounds], [*bounds, None], strict=True)]
