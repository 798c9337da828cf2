"""The two looks. The first goes through everything, and whatever it finds must be found again to count."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ops.clients.bounded import batched
from ops.demi.indexers import Indexer, read_indexers
from ops.demi.layers import LayerReader, Layers
from ops.demi.selectors import SelectorResolver
from ops.demi.stamps import PARENT_FIELDS_ADVICE
from ops.errors import Failed, Refused
from ops.jobs.verify import problems
from ops.jobs.verify.accepted import Accepted
from ops.jobs.verify.eagle import EagleComparison, EagleView
from ops.jobs.verify.examination import CheckContext, Examination
from ops.jobs.verify.findings import Diagnosis, Finding
from ops.jobs.verify.first_look import DOCUMENTS_AT_ONCE, FirstLook
from ops.jobs.verify.mirrors import MirrorComparison
from ops.jobs.verify.other_rows import OtherRows
from ops.jobs.verify.planner import mended
from ops.model.changes import Change
from ops.model.origin import is_notification_id
from ops.model.parents import Parents
from ops.model.rows import Row
from ops.model.selection import EVERYTHING, Selection
from ops.runs.run import Run
from ops.runs.services import IndexName

MAX_FURTHER_LOOKS = 3
PAUSE_S = 3.0  # between two looks. The app writes a row, its index row and its chunks one after another
FLAG_GRACE = timedelta(minutes=15)  # the app's queue gives up within three

OnConfirmed = Callable[[list[Diagnosis], Parents], None]


class Inspection:
    """Call `look`, and then each `look_again`, that at DEMI last."""

    def __init__(
        self,
        run: Run,
        selectors: SelectorResolver,
        eagle: EagleComparison | None,
        *,
        reads_chunks: bool = True,
        reads_comments: bool = False,
        accepted: Accepted | None = None,
    ) -> None:
        self._run = run
        self._selectors = selectors
        self._eagle = eagle
        self._reads_chunks = reads_chunks
        self._reads_comments = reads_comments
        self._accepted = accepted or Accepted([])
        self.selection = EVERYTHING
        self.view: EagleView | None = None
        self.findings: list[Finding] = []
        self.indexers: dict[IndexName, Indexer] = {}
        self.of_other_rows: list[Diagnosis] = []
        self._unknown: dict[str, str] = {}  # by what wasn't seen, why not
        self._looked_at = 0.0

    @property
    def unknowns(self) -> list[str]:
        """What couldn't be compared, and why. Things with one cause share a sentence."""
        unknown = self._unknown | self.other_rows.unknown
        unknown |= {f"the {name} index": why for name, why in self._reader.unread.items()}
        if self.first.has_met_later_stamps:
            unknown["the stamps of some chunks"] = f"They are of a later version. {PARENT_FIELDS_ADVICE}"
        by_cause: dict[str, list[str]] = {}
        for what, why in unknown.items():
            by_cause.setdefault(why, []).append(what)
        return [f"Unknown: {', '.join(things)}. {why}" for why, things in by_cause.items()]

    @property
    def has_missed_eagle(self) -> bool:
        """Whether Eagle was to be compared, and couldn't be."""
        return self._eagle is not None and self.view is None

    @property
    def unread_indexes(self) -> Mapping[IndexName, str]:
        """By index, why it couldn't be read."""
        return self._reader.unread

    @property
    def met(self) -> set[str]:
        """The ids, other than projects', that some layer or source has."""
        return {*self.first.met, *self.other_rows.met, *(self.view.served_names if self.view else ())}

    def look(self) -> None:
        """Go through everything once. A whole verify walks DEMI while it waits for Eagle, whose rate is limited."""
        is_scoped = bool(self._selectors.selectors.chosen)
        if is_scoped:  # Eagle may know what the selectors name
            self._look_at_eagle()
        self._reader = LayerReader(self._run.services, reads_chunks=self._reads_chunks)
        self._begin_a_look()
        projects = self._reader.projects()
        self._projects = projects
        self.selection = self.resolve(self._selectors)
        self.first = FirstLook(self._run, self._reader, self.selection, self._context(projects))
        with self.first.walking(projects):
            if self._eagle and not is_scoped:
                self._look_at_eagle()
                self.selection = self.resolve(self._selectors)
        self._look_at_other_rows()
        self._looked_at = time.monotonic()

    def look_again_at_eagle(self) -> None:
        """Keep only the differences of projects and documents from Eagle that a second look finds too."""
        if self._eagle and self.view and self.view.findings:
            self._pause()
            try:
                standing = self._eagle.look_again(self.view.findings, self._selectors.selectors)
                self.view = replace(self.view, findings=standing)
            except (Failed, Refused) as error:
                self._unknown["whether the differences from Eagle still stand"] = str(error)

    def look_again_at_the_other_rows(self) -> None:
        if suspects := [each for each in self.of_other_rows if each.copies]:
            self._pause()
            rows = [(each.finding.container, each.copies[0]) for each in suspects]
            again = self.other_rows.look_again(rows, self.selection, self.parents())
            keys = {each.finding.key for each in suspects}
            settled = [each for each in self.of_other_rows if not each.copies]
            self.of_other_rows = settled + [each for each in again if each.finding.key in keys]

    def look_again_at_demi(self, on_confirmed: OnConfirmed = lambda diagnoses, parents: None) -> None:
        """Fill `findings`. One stands once two looks agree. `on_confirmed` gets those, parents before children."""
        suspects = self.first.suspects
        for remaining in reversed(range(MAX_FURTHER_LOOKS)):
            if suspects:
                self._pause()
                suspects = self._further_look(suspects, on_confirmed, is_last=not remaining)
        if self.of_other_rows:
            on_confirmed(self.of_other_rows, self.parents())
        self.findings += [each.finding for each in self.of_other_rows]
        # A seed would cap some of the children that verify's own plan does.
        capped = {each.finding.id for each in self.of_other_rows if each.changes}
        of_eagle = self.view.findings if self.view else []
        self.findings += [
            each for each in of_eagle if each.problem is not problems.UNDER_A_HIDDEN_PARENT or each.id not in capped
        ]
        self.findings += self._of_whole_indexes()
        self.findings.sort(key=lambda finding: finding.order)

    def changes_of_other_rows(self, container: str, rows: list[Row]) -> Iterator[Change]:
        """Yield the changes that these rows need now, asking Eagle again."""
        for diagnosis in self.other_rows.look_again([(container, row) for row in rows], self.selection, self.parents()):
            yield from (change for change in diagnosis.changes if change.container == container)

    def examine(self, container: str, id: str) -> Examination:
        """Examine one project or document as it is now, whether or not anything is wrong with it."""
        projects = self._reader.projects()
        if container == "documents":
            return Examination(self._reader.documents([id])[0], self._context(projects))
        layers = next((each for each in projects if each.id == id), Layers("projects", id, [], None))
        return Examination(layers, self._context(projects))

    def resolve(self, selectors: SelectorResolver) -> Selection:
        """Resolve selectors among the projects and notifications that any layer or source has."""
        view, stored = self.view, [row for layers in self._projects for row in layers.selector_rows]
        return selectors.resolve(stored + (view.projects if view else []), view.notifications if view else ())

    def parents(self) -> Parents:
        return self._context(self._reader.projects()).parents

    def _look_at_eagle(self) -> None:
        if self._eagle:
            try:
                self.view = self._eagle.look(self._selectors.selectors)
            except (Failed, Refused) as error:
                self._unknown["what Eagle holds"] = str(error)

    def _look_at_other_rows(self) -> None:
        eagle, view = self._eagle, self.view
        mirrors = (
            MirrorComparison(self._run, view, eagle.keep, eagle.max_surplus, self._accepted) if eagle and view else None
        )
        self.other_rows = others = OtherRows(self._run, self.view, mirrors, reads_comments=self._reads_comments)
        selectors = self._selectors.selectors
        chosen = self._selectors.unmatched(selectors.chosen or ()) - self.met
        others.find_named(chosen | (self._selectors.unmatched(selectors.exclude or ()) - self.met))
        self.of_other_rows = others.look(self.selection, self.parents(), chosen - others.named.keys())

    def _begin_a_look(self) -> None:
        """Read the indexers first, so that a run of one during the look can't make a new row seem passed over."""
        reader = self._reader
        self.indexers = read_indexers(
            self._run.services, (each for each in reader.indexes if each not in reader.unread)
        )
        for index, indexer in self.indexers.items():
            if indexer.error and not indexer.missing_role:
                self._unknown[f"what the {index} index lacks"] = str(indexer.error)
        self._began_at = datetime.now(UTC)
        reader.catch_up()

    def _context(self, projects: list[Layers]) -> CheckContext:
        view, nobody = self.view, Parents({}, is_notification_id)
        rows = {each.id: mended("projects", row, [row], nobody) for each in projects for row in each.copies}
        # A lost project that a seed will bring back public caps nothing meanwhile.
        to_come = view.public_ids if view else ()
        hidden = {each.id for each in view.findings if each.problem.may_expose} | view.closing_projects if view else ()
        return CheckContext(
            parents=Parents(rows, lambda id: is_notification_id(id) or id in to_come),
            fields=self._run.target.settings.parent_fields,
            is_rolled_out=not self._lacking_columns(),
            due_through={index: indexer.due_by(self._began_at) for index, indexer in self.indexers.items()},
            stuck_before=datetime.now(UTC) - FLAG_GRACE,
            hidden_in_eagle=None if self.has_missed_eagle else hidden,
            public_in_eagle=to_come,
        )

    def _lacking_columns(self) -> list[str]:
        if not self._reads_chunks or "chunks" in self._reader.unread:
            return []
        wanted = self._run.target.settings.parent_fields.indexed
        return [name for name in wanted if name not in self._reader.columns["chunks"]]

    def _further_look(
        self, suspects: dict[tuple[str, str], int], on_confirmed: OnConfirmed, *, is_last: bool
    ) -> dict[tuple[str, str], int]:
        """Confirm the suspects that nobody has written since the last look. Return the others that are still wrong."""
        self._begin_a_look()
        projects = self._reader.projects()
        context = self._context(projects)
        unsettled = {}

        def judge(batch: list[Layers]) -> None:
            standing: list[Diagnosis] = []
            for each in (Examination(layers, context) for layers in batch):
                key = each.layers.container, each.layers.id
                if each.diagnoses and (is_last or each.evidence == suspects[key]):
                    standing += each.diagnoses
                elif each.diagnoses:
                    unsettled[key] = each.evidence
            self.findings += [each.finding for each in standing]
            on_confirmed(standing, context.parents)

        judge([layers for layers in projects if ("projects", layers.id) in suspects])
        ids = [id for container, id in suspects if container == "documents"]
        with self._run.progress("Documents read again", len(ids)) as progress:
            for batch in batched(ids, DOCUMENTS_AT_ONCE):
                judge(self._reader.documents(batch))
                progress.advance(len(batch))
        self._looked_at = time.monotonic()
        return unsettled

    def _pause(self) -> None:
        self._run.stop.sleep(max(0.0, self._looked_at + PAUSE_S - time.monotonic()))

    def _of_whole_indexes(self) -> Iterator[Finding]:
        services = self._run.services
        for indexer in self.indexers.values():
            if indexer.problem:
                yield Finding.of_a_whole(problems.INDEXER, "indexer", indexer.name, indexer.problem)
        if self.selection.chosen:
            return
        index = services.settings.search_index
        if lacking := self._lacking_columns():
            yield Finding.of_a_whole(problems.NOT_ROLLED_OUT, "index", index, ", ".join(lacking))
        nameless = "chunkId eq null or chunkId eq '' or documentId eq null or documentId eq ''"
        if count := self._reader.from_index("chunks", lambda name: services.index(name).count(nameless)):
            yield Finding.of_a_whole(problems.NAMELESS_ROWS, "index", index, f"rows: {count:,}")
