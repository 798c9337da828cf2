"""The walk through every selected project and document. It keeps only counts, and the ids to look at again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

from ops.clients.bounded import batched, map_in_order
from ops.demi.layers import LayerReader, Layers
from ops.jobs.verify.examination import CheckContext, Examination
from ops.model.selection import Selection
from ops.runs.run import Run

DOCUMENTS_AT_ONCE = 200
BATCHES_IN_FLIGHT = 3


class FirstLook:
    def __init__(self, run: Run, reader: LayerReader, selection: Selection, context: CheckContext) -> None:
        self._run = run
        self._reader = reader
        self._selection = selection
        self._context = context
        self._documents_done = 0
        self._documents_in_all = 0
        self._is_abandoned = False
        self.checked: Counter[str] = Counter()
        self.on_their_way = 0
        self.has_met_later_stamps = False
        self.met: set[str] = set()  # the documents that some layer has
        self.suspects: dict[tuple[str, str], int] = {}  # by container and id, each one's evidence

    @contextmanager
    def walking(self, projects: list[Layers]) -> Iterator[None]:
        """Walk in a thread while the block runs, and then wait for the walk to end."""
        with ThreadPoolExecutor(1) as pool:
            walk = pool.submit(self._walk, projects)
            try:
                yield
                with self._run.progress("Documents", None) as progress:
                    while not wait([walk], timeout=0.2).done:
                        progress.reach(self._documents_done, self._documents_in_all)
                    progress.reach(self._documents_done, self._documents_in_all)
            except BaseException:
                self._is_abandoned = True
                raise
        walk.result()

    def _walk(self, projects: list[Layers]) -> None:
        for layers in projects:
            self._examine(layers)
        ids = self._reader.document_ids(self._selection.chosen)
        self._documents_in_all = len(ids)
        with closing(
            map_in_order(self._reader.documents, batched(ids, DOCUMENTS_AT_ONCE), BATCHES_IN_FLIGHT)
        ) as batches:
            for batch in batches:
                if self._is_abandoned:
                    return
                for layers in batch:
                    self._examine(layers)
                self.met.update(layers.id for layers in batch if layers.rows)
                self._documents_done += len(batch)

    def _examine(self, layers: Layers) -> None:
        if not self._selection.admits(layers.container, *layers.selector_rows):
            return
        examination = Examination(layers, self._context)
        self.checked[layers.container] += bool(layers.copies)
        self.checked["chunks"] += len(layers.chunks or ())
        self.checked["index rows"] += len(layers.indexed or ()) + len(layers.indexed_chunks or ())
        self.on_their_way += examination.is_on_its_way
        self.has_met_later_stamps |= examination.has_later_stamps
        if examination.diagnoses:
            self.suspects[layers.container, layers.id] = examination.evidence
