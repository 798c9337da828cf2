"""The two looks. The first goes through everything, and whatever it finds must be found again to count."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ops.clients.bounded import batched, map_in_order
from ops.demi.children import ChildWalk, named_parent_ids
from ops.demi.indexers import read_indexers
from ops.demi.layers import LayerReader, Layers
from ops.demi.selectors import SelectorResolver
from ops.demi.stamps import PARENT_FIELDS_ADVICE
from ops.errors import Failed, Refused
from ops.jobs.verify import problems
from ops.jobs.verify.eagle import EagleComparison, EagleView
from ops.jobs.verify.examining import Examination, Grounds
from ops.jobs.verify.mending import mended
from ops.jobs.verify.problems import Finding
from ops.model.chunks import current_copy
from ops.model.documents import parent_ref
from ops.model.naming import visibility
from ops.model.origin import is_notification_id
from ops.model.parents import Parents
from ops.model.rows import timestamp
from ops.model.selection import EVERYTHING
from ops.runs.run import Run
from ops.runs.services import IndexName

DOCUMENTS_AT_ONCE = 200
BATCHES_IN_FLIGHT = 3
MAX_FURTHER_LOOKS = 3
PAUSE_S = 3.0  # between two looks. The app writes a row, its index row and its chunks one after another
FLAG_GRACE = timedelta(minutes=15)  # the app's queue gives up within three

Confirmed = Callable[[list[Examination], Parents], None]


class Inspection:
    def __init__(
        self, run: Run, selecting: SelectorResolver, eagle: EagleComparison | None, *, reads_chunks: bool
    ) -> None:
        self._run = run
        self._selecting = selecting
        self._eagle = eagle
        self._reads_chunks = reads_chunks
        self.selection = EVERYTHING
        self.view: EagleView | None = None
        self.findings: list[Finding] = []
        self.checked: Counter[str] = Counter()
        self.on_their_way = 0
        self.met: set[str] = set()  # the documents that some layer has
        self.parent_ids: set[str] = set()  # the projects, and whatever else a comment period or the like names as one
        self._unknown: dict[str, str] = {}  # by what wasn't seen, why not
        self._suspects: dict[tuple[str, str], int] = {}  # each with its evidence
        self._looked_at = 0.0

    @property
    def unknowns(self) -> list[str]:
        """What couldn't be compared, and why. Things with one cause share a sentence."""
        unread = {f"the {name} index": why for name, why in self._reader.unread.items()}
        by_cause: dict[str, list[str]] = {}
        for what, why in (self._unknown | unread).items():
            by_cause.setdefault(why, []).append(what)
        return [f"Unknown: {', '.join(things)}. {why}" for why, things in by_cause.items()]

    @property
    def has_missed_eagle(self) -> bool:
        """Whether Eagle was to be compared, and couldn't be."""
        return self._eagle is not None and self.view is None

    @property
    def unread_indexes(self) -> Mapping[IndexName, str]:
        """Why each couldn't be read."""
        return self._reader.unread

    def look_at_eagle(self) -> None:
        if self._eagle:
            try:
                self.view = self._eagle.look(self._selecting.selectors)
            except (Failed, Refused) as error:
                self._unknown["what Eagle holds"] = str(error)

    def look_at_demi(self) -> None:
        self._reader = reader = LayerReader(self._run.services, reads_chunks=self._reads_chunks)
        self._begin_a_look()
        projects = reader.projects()
        self._select(projects)
        grounds = self._grounds(projects)
        for layers in projects:
            self._first_look(layers, grounds)
        ids = reader.document_ids(self.selection.chosen)
        with (
            self._run.progress("Documents", len(ids)) as progress,
            closing(map_in_order(reader.documents, batched(ids, DOCUMENTS_AT_ONCE), BATCHES_IN_FLIGHT)) as batches,
        ):
            for batch in batches:
                for layers in batch:
                    self._first_look(layers, grounds)
                self.met.update(layers.id for layers in batch if layers.rows)
                progress.advance(len(batch))
        self.met.update(self.view.served_names if self.view else ())
        self._children = {(each.container, each.id) for each in self._children_too_visible(grounds.parents)}
        self._looked_at = time.monotonic()

    def look_again_at_eagle(self) -> None:
        if self._eagle and self.view and self.view.findings:
            self._pause()
            try:
                self.view = replace(
                    self.view, findings=self._eagle.look_again(self.view.findings, self._selecting.selectors)
                )
            except (Failed, Refused) as error:
                self._unknown["whether the differences from Eagle still stand"] = str(error)

    def look_again_at_demi(self, confirmed: Confirmed) -> None:
        """Fill `findings`. One stands once two looks agree. `confirmed` gets those, projects before documents."""
        self.findings += self.view.findings if self.view else []
        if self._children:
            self._pause()
            still = self._children_too_visible(self._grounds(self._reader.projects()).parents)
            self.findings += [each for each in still if (each.container, each.id) in self._children]
        for remaining in reversed(range(MAX_FURTHER_LOOKS)):
            if self._suspects:
                self._pause()
                self._further_look(confirmed, is_last=not remaining)
        self.findings += self._of_whole_indexes()
        self.findings.sort(key=lambda finding: finding.order)

    def examine(self, container: str, id: str) -> Examination:
        """One row as it is now, whether or not anything is wrong with it."""
        projects = self._reader.projects()
        if container == "documents":
            return Examination(self._reader.documents([id])[0], self._grounds(projects))
        layers = next((each for each in projects if each.id == id), Layers("projects", id, [], None))
        return Examination(layers, self._grounds(projects))

    def parent_of(self, document: Layers) -> str | None:
        """The project that it is stored under, or else would be."""
        if document.copies:
            id = current_copy(document.copies).get("projectId")
            return id if isinstance(id, str) else None
        record = self.view.served_documents.get(document.id) if self.view else None
        return self.view.registry.parent_of(parent_ref(record)) if self.view and record else None

    def _select(self, projects: list[Layers]) -> None:
        known = [row for layers in projects for row in layers.selector_rows] + (self.view.projects if self.view else [])
        self.selection = self._selecting.resolve(known, self.view.notifications if self.view else ())

    def _begin_a_look(self) -> None:
        """The marks come first, so that an indexer's run during the look can't make a new row seem passed over."""
        reader = self._reader
        self._indexers = read_indexers(
            self._run.services, (each for each in reader.indexes if each not in reader.unread)
        )
        for index, state in self._indexers.items():
            if state.why_due_is_unknown:
                self._unknown[f"what the {index} index lacks"] = state.why_due_is_unknown
        reader.catch_up()

    def _grounds(self, projects: list[Layers]) -> Grounds:
        fields, nobody = self._run.target.settings.parent_fields, Parents({}, is_notification_id)
        rows = {each.id: mended("projects", row, [row], nobody)[0] for each in projects for row in each.copies}
        hidden = {each.id for each in (self.view.findings if self.view else ()) if each.problem.severity == "exposed"}
        return Grounds(
            parents=Parents(rows, is_notification_id),
            fields=fields,
            is_rolled_out=not self._lacking_columns(),
            marks={index: state.due_through for index, state in self._indexers.items()},
            flagged_before=timestamp(datetime.now(UTC) - FLAG_GRACE),
            may_show_more=lambda id: id not in hidden and not self.has_missed_eagle,
        )

    def _lacking_columns(self) -> list[str]:
        if not self._reads_chunks or "chunks" in self._reader.unread:
            return []
        return [
            name
            for name in self._run.target.settings.parent_fields.indexed
            if name not in self._reader.columns["chunks"]
        ]

    def _first_look(self, layers: Layers, grounds: Grounds) -> None:
        if not self.selection.admits(layers.container, *layers.selector_rows):
            return
        examination = Examination(layers, grounds)
        self.checked[layers.container] += bool(layers.copies)
        self.checked["chunks"] += len(layers.chunks or ())
        self.checked["index rows"] += len(layers.indexed or ()) + len(layers.indexed_chunks or ())
        self.on_their_way += examination.is_on_its_way
        if examination.has_later_stamps:
            self._unknown["the stamps of some chunks"] = f"They are of a later version. {PARENT_FIELDS_ADVICE}"
        if examination.findings:
            self._suspects[layers.container, layers.id] = examination.evidence

    def _further_look(self, confirmed: Confirmed, *, is_last: bool) -> None:
        """A row that was written since the last look gets another, unless there have been enough."""
        suspects, self._suspects = self._suspects, {}
        self._begin_a_look()

        def judge(batch: list[Layers], grounds: Grounds) -> None:
            standing = []
            for each in (Examination(layers, grounds) for layers in batch):
                key = each.layers.container, each.layers.id
                if each.findings and (is_last or each.evidence == suspects[key]):
                    standing.append(each)
                    self.findings += each.findings
                elif each.findings:
                    self._suspects[key] = each.evidence
            confirmed(standing, grounds.parents)

        projects = self._reader.projects()
        grounds = self._grounds(projects)
        judge([layers for layers in projects if ("projects", layers.id) in suspects], grounds)
        ids = [id for container, id in suspects if container == "documents"]
        with self._run.progress("Documents read again", len(ids)) as progress:
            for batch in batched(ids, DOCUMENTS_AT_ONCE):
                judge(self._reader.documents(batch), grounds)
                progress.advance(len(batch))
        self._looked_at = time.monotonic()

    def _pause(self) -> None:
        self._run.stop.sleep(max(0.0, self._looked_at + PAUSE_S - time.monotonic()))

    def _children_too_visible(self, parents: Parents) -> Iterator[Finding]:
        """Comment periods and the like."""
        services = self._run.services
        # No seed could widen them again, so they aren't capped for want of a project that a seed will bring.
        to_come = {row["id"] for row in self.view.registry.projects if row["isPublished"]} if self.view else set()
        self.parent_ids = {*parents.projects, *(named_parent_ids(services) - to_come)}
        scope = [id for id in self.parent_ids if self.selection.admits("projects", {"id": id})]
        for change in ChildWalk(services, parents, reads_public_projects=True).changes(scope):
            assert change.existing is not None
            levels = f"{visibility(change.existing)}, and should be {visibility(change.row)}"
            yield Finding.of(problems.WIDER_THAN_PARENT, change.container, change.row, levels)

    def _of_whole_indexes(self) -> Iterator[Finding]:
        services = self._run.services
        for state in self._indexers.values():
            if state.problem:
                yield Finding.of_a_whole(problems.INDEXER, "indexer", state.name, state.problem)
        if self.selection.chosen:
            return
        index = services.settings.search_index
        if lacking := self._lacking_columns():
            yield Finding.of_a_whole(problems.NOT_ROLLED_OUT, "index", index, ", ".join(lacking))
        nameless = "chunkId eq null or chunkId eq '' or documentId eq null or documentId eq ''"
        if count := self._reader.from_index("chunks", lambda name: services.index(name).count(nameless)):
            yield Finding.of_a_whole(problems.NAMELESS_ROWS, "index", index, f"rows: {count:,}")
