"""Reading a container whole. A row that a listing missed would escape its cap, so each is held to Cosmos's COUNT."""

from __future__ import annotations

from collections.abc import Iterator

from ops.clients.cosmos import Container
from ops.errors import Failed
from ops.model.rows import Row
from ops.runs.run import Run


class Listings:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._miscounted = run.table(
            "miscounted", "Listings that disagree with COUNT", ("Container", "Listed", "COUNT")
        )
        self.listed: dict[str, int] = {}
        self.expected: dict[str, int] = {}

    def pages(self, name: str, where: str = "") -> Iterator[list[Row]]:
        """Whole rows, sealed and read-less ones too. Without a database there are none."""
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
        fewest, most = sorted((before, container.count(where)))  # the app adds and removes rows meanwhile
        self.listed[name] = listed
        self.expected[name] = min(max(listed, fewest), most)
        if listed != self.expected[name]:
            self._miscounted.add(name, listed, self.expected[name])

    def rows(self, name: str) -> list[Row]:
        return [row for page in self.pages(name) for row in page]

    def judge(self) -> None:
        if self.listed:
            remedy = "INCOMPLETE: the plan may have missed stored rows. Run again."
            measure = "Containers whose listing disagrees with their COUNT"
            self._run.gate("listing_complete", measure, self._miscounted, remedy=remedy)


def sealed_ids(documents: Container) -> set[str]:
    """The documents with a sealed copy in any partition. A copy that a move left behind is as secret as that one."""
    return {row["id"] for row in documents.query("SELECT c.id FROM c WHERE ARRAY_CONTAINS(c.read, 'compliance')")}
