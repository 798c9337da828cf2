"""What Cosmos holds when the plan is made. Every row is read, sealed and read-less ones too."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

from ops.clients.cosmos import Container
from ops.engine.parents import read_projects
from ops.jobs.seed.work import Work
from ops.model import acl
from ops.model.freshness import Freshness
from ops.model.rows import Row
from ops.runs.run import Run

LOG_EVERY = 5000


class Stored:
    """The documents themselves are in the work file."""

    def __init__(self, run: Run, work: Work, freshness: Freshness) -> None:
        self._run, self._work, self._freshness = run, work, freshness
        self.projects: dict[str, Row] = {}
        self.boundaries: dict[tuple[object, str], Row] = {}
        self.documents_under: Counter[object] = Counter()
        self.eagle_documents = 0
        self.sent_to_eagle: set[str] = set()  # Eagle's ids for documents that DEMI holds under its own
        self.sealed: set[str] = set()
        self.miscounted: list[tuple[str, int, int]] = []  # container, rows listed, its COUNT

    @contextmanager
    def reading_documents(self) -> Iterator[None]:
        """Read them in the background, while the caller waits on Eagle."""
        if not self._run.services.has_cosmos:
            yield
            return
        documents, is_unwanted = self._run.services.container("documents"), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(self._counted, documents, lambda: self._list_documents(documents, is_unwanted))
            try:
                yield
                while wait([reading], timeout=0.2).not_done:
                    self._run.safe_point()
                reading.result()
            finally:
                is_unwanted.set()

    def read_the_rest(self, stages: tuple[str, ...]) -> None:
        services = self._run.services
        if services.has_cosmos:
            self._counted(services.container("projects"), self._list_projects)
            if "boundaries" in stages:
                self._counted(services.container("boundaries"), self._list_boundaries)

    def _counted(self, container: Container, list_rows: Callable[[], int]) -> None:
        """A row that a listing missed would escape its cap."""
        before, listed, after = container.count(), list_rows(), container.count()
        if not min(before, after) <= listed <= max(before, after):  # the app adds and removes rows meanwhile
            self.miscounted.append((container.name, listed, after))

    def _list_projects(self) -> int:
        self.projects = read_projects(self._run.services.container("projects"))
        return len(self.projects)

    def _list_boundaries(self) -> int:
        rows = self._run.services.container("boundaries").query("SELECT * FROM c")
        self.boundaries = {(row.get("type"), row["id"]): row for row in rows}
        return len(self.boundaries)

    def _list_documents(self, documents: Container, is_unwanted: threading.Event) -> int:
        read = 0
        for page in documents.pages("SELECT * FROM c"):
            if is_unwanted.is_set():
                break
            self._work.add_stored(page, self._freshness)
            for row in page:
                self._note(row)
            if (read := read + len(page)) % LOG_EVERY < len(page):
                self._run.log.debug(f"Stored documents: {read:,}")
        return self._work.count_stored()

    def _note(self, row: Row) -> None:
        self.documents_under[row.get("projectId")] += 1
        self.eagle_documents += row.get("sourceSystem") == "eagle"
        if row.get("eagleId") and row["eagleId"] != row["id"]:
            self.sent_to_eagle.add(str(row["eagleId"]))
        if acl.level(row.get("read")) == acl.SEALED:
            self.sealed.add(row["id"])
