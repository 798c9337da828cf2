"""List a whole container, and check the listing against Cosmos's COUNT, since a missed row would escape its cap."""

from __future__ import annotations

from collections.abc import Iterator

from ops.clients.bounded import batched
from ops.clients.cosmos import WHOLE_ROWS_PAGE_SIZE
from ops.errors import Failed
from ops.model.rows import Row
from ops.model.selection import Named, Selection
from ops.runs.gates import GateCheck, Offenders
from ops.runs.run import Run

_DOCUMENT_ID_FIELD = {"documents": "id", "chunks": "documentId"}


class Listings:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._miscounted = Offenders(
            "miscounted", "Listings that disagree with COUNT", ("Container", "Listed", "COUNT")
        )
        self.listed: dict[str, int] = {}
        self.expected: dict[str, int] = {}

    def pages(self, name: str, where: str = "") -> Iterator[list[Row]]:
        """Yield pages of whole rows, including sealed rows and rows without `read`. Without Cosmos, yield nothing."""
        if not self._run.services.has_cosmos:
            return
        container, listed = self._run.services.container(name), 0
        try:
            before = container.count(where)
        except Failed as error:
            raise Failed(f"The {name} {f'where {where} ' if where else ''}couldn't be counted. {error}") from error
        with self._run.progress(f"Stored {name}", before) as progress:
            for page in container.pages(f"SELECT * FROM c WHERE {where}" if where else "SELECT * FROM c"):
                yield page
                listed += len(page)
                progress.advance(len(page))
        after = before if listed == before else container.count(where)  # the app adds and removes rows meanwhile
        fewest, most = sorted((before, after))
        self.listed[name] = listed
        self.expected[name] = min(max(listed, fewest), most)
        if listed != self.expected[name]:
            self._miscounted.add(name, listed, self.expected[name])

    def selected(self, name: str, selection: Selection, where: str = "") -> Iterator[list[Row]]:
        """Yield pages of the chosen rows only. Documents and chunks are queried by id, so no COUNT applies."""
        chosen = selection.chosen
        if chosen is None or name not in _DOCUMENT_ID_FIELD:
            pages = self.pages(name, where)
        else:
            pages = batched(self._named(name, chosen, where), WHOLE_ROWS_PAGE_SIZE)
        return ([row for row in page if selection.chooses(name, row)] for page in pages)

    def _named(self, name: str, chosen: Named, where: str) -> Iterator[Row]:
        container = self._run.services.container(name)
        yield from container.among(_DOCUMENT_ID_FIELD[name], sorted(chosen.rows), where=where)
        if name == "chunks":
            by_own_id = container.among("id", sorted(chosen.rows), where=where)
            yield from (row for row in by_own_id if row.get("documentId") not in chosen.rows)

    def rows(self, name: str) -> list[Row]:
        return [row for page in self.pages(name) for row in page]

    def check(self) -> GateCheck:
        remedy = "INCOMPLETE: the plan may have missed stored rows. Run again."
        return GateCheck(
            "listing_complete", "Containers whose listing disagrees with their COUNT", self._miscounted, remedy=remedy
        )

    def record_gate(self) -> None:
        """Record the gate `listing_complete`, if any container was listed whole."""
        if self.listed:
            self._run.record(self.check())
