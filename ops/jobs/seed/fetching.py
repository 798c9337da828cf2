"""Everything that the seed reads. Stored rows come before their sources, so a write in between shows as a conflict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ops.demi.listings import Listings
from ops.demi.same_eagle import SameEagle
from ops.demi.selectors import SelectorResolver
from ops.demi.sources import read_boundaries, read_track, uses_track_api
from ops.demi.work_file import WorkFile
from ops.engine.chosen import read_chosen
from ops.engine.plan import Plan
from ops.errors import Failed
from ops.jobs.seed.facts import measure_documents, measure_registry
from ops.jobs.seed.gates import SourceFields
from ops.jobs.seed.outcome import SeedOutcome
from ops.jobs.seed.parameters import SeedParameters
from ops.jobs.seed.relinking import Relinking, was_reviewed
from ops.model.documents import list_labels
from ops.model.naming import has_sealed_level
from ops.model.origin import should_be_served
from ops.model.project_planner import TrackRecords
from ops.model.registry import Registry, build_registry
from ops.model.relinks import Links
from ops.model.rows import BadRecord, Row
from ops.model.selection import Named
from ops.runs.run import Run


class Fetch:
    def __init__(
        self,
        run: Run,
        outcome: SeedOutcome,
        options: SeedParameters,
        selecting: SelectorResolver,
        reviewed: Plan | None = None,
        *,
        may_relink: bool = True,
    ) -> None:
        self._outcome = outcome
        self._run = run
        self._options = options
        self._selecting = selecting
        self._reviewed = reviewed
        self._may_relink = may_relink and "projects" in options.stages
        self._fields = SourceFields(run)
        self.same_eagle = SameEagle(run, options.max_surplus)
        self.listings = Listings(run)
        self.work = WorkFile(run)
        self.labels: dict[str, str] = {}
        self.documents_under: Counter[object] = Counter()
        self.documents_from_eagle = 0
        self.sent_to_eagle: set[str] = set()  # Eagle's ids for documents that DEMI holds under its own
        self.sealed: set[str] = set()

    def projects_and_boundaries(self) -> None:
        run, has_boundaries = self._run, "boundaries" in self._options.stages
        self.stored_projects = {row["id"]: row for row in self.listings.rows("projects")}
        self.stored_boundaries = self.listings.rows("boundaries") if has_boundaries else []
        with self._reading_sources():
            records, track_source = read_track(run)
            self._outcome.sources = {"Eagle": run.services.eagle.api_base, "Track": track_source}
            self.boundaries = read_boundaries(run.services) if has_boundaries else []
            self.eagle_projects = {record["_id"]: record for record in self._whole("Project")}
            self.notifications = {record["_id"] for record in self._whole("ProjectNotification")}
            self.track = TrackRecords(records, self.stored_projects, is_export=not uses_track_api(run.target.settings))
            current = self.track.beside(self.stored_projects)
            self.registry = self._registry(current)
        self.projects = [*self.stored_projects.values(), *self.registry.projects]
        self.selection = self._selecting.resolve(self.projects, self.notifications)
        self._decide_relinks(current)
        self._fields.require("Track", records, "name", "epic_guid")
        self._fields.require("Eagle's Project", list(self.eagle_projects.values()), "read")
        pairs = zip(current, records, strict=True)
        if differing := sum(any(now[name] != then[name] for name in then) for now, then in pairs):
            run.warn(f"Projects where Track's own push differs from the export, and is kept: {differing:,}.")
        self._facts = measure_registry(run, self.registry, len(records), len(self.eagle_projects), len(self.boundaries))
        self._outcome.facts = self._facts
        self._count("projects", fetched=sum(self.selection.chooses("projects", row) for row in self.registry.projects))
        self._count("boundaries", fetched=len(self.boundaries))

    def documents(self) -> None:
        run, options, chosen = self._run, self._options, self.selection.chosen
        total = None
        if chosen:
            self._read_chosen_documents(chosen)
        else:
            total = self._read_all_documents()
        with self._reading_sources():
            items = self._whole("List")
        self._fields.require("Eagle's List", items, "name")
        self.labels = list_labels(items)
        page_cap = None
        if not (options.limit_documents or chosen):
            with suppress(Failed):  # only a measurement, so it stays unknown
                page_cap = run.services.eagle.page_cap()
        measured = measure_documents(run, self.work.records(), self.registry, self.labels, self.sealed)
        self._outcome.facts = self._facts.model_copy(update=measured | {"eagle_documents": total, "page_cap": page_cap})
        self.documents_built = len(self.work) - measured["dropped"]
        self._count("documents", fetched=len(self.work), dropped=measured["dropped"])
        if len(self.work):
            self._fields.require_of_documents(measured)

    def known_ids(self, names: set[str]) -> set[str]:
        """Those that name a boundary, or a document that Eagle serves."""
        boundaries = {row["id"] for row in self.boundaries}
        return {name for name in names if name in boundaries or self.work.is_fetched(name)}

    def judge(self) -> None:
        self._judge_sources(unreadable=0)
        self._fields.judge()
        if not self._run.services.has_cosmos:
            return
        if "documents" in self._options.stages and not (self.selection.chosen or self._options.limit_documents):
            self.work.require_the_same_eagle(self.same_eagle)
        if self._options.stages != ("boundaries",):
            ids = [row.get("eagleId") for row in self.stored_projects.values() if should_be_served("projects", row)]
            self.same_eagle.judge("projects", len(ids), sum(id not in self.eagle_projects for id in ids))

    def _registry(self, track: list[Row], kept_links: Links | None = None) -> Registry:
        eagle, stored = list(self.eagle_projects.values()), self.stored_projects.values()
        return build_registry(track, eagle, stored, self.notifications, kept_links)

    def _decide_relinks(self, track: list[Row]) -> None:
        """Allow the relinks that a dry run may show, or that were reviewed, and undo the others in the registry."""
        self.relinking = Relinking(self._run.services, self.eagle_projects.keys(), self.notifications)
        judged = self.relinking.judge(self.registry.links, self.stored_projects)
        self.relinks = [each for each in judged if self.selection.chooses("projects", {"id": min(each.relink.wanted)})]
        for each in self.relinks if self._may_relink else ():
            is_approved = was_reviewed(each.relink, self._reviewed) if self._reviewed else not self._options.live
            if is_approved and not self.selection.excludes("projects", {"id": min(each.relink.wanted)}):
                self.relinking.allow(each.relink)
        self.kept_links = self.relinking.links_to_keep(judged)
        if self.kept_links:
            self.registry = self._registry(track, self.kept_links)
            self.projects += self.registry.projects

    def _read_all_documents(self) -> int:
        """Returns Eagle's total."""
        options = self._options
        for page in self.listings.pages("documents"):
            self._add_stored(page)
            self.documents_under.update(row.get("projectId") for row in page)
            self.documents_from_eagle += sum(row.get("sourceSystem") == "eagle" for row in page)
        with self._reading_sources(), self._run.progress("Eagle Document") as progress:
            eagle = self._run.services.eagle
            return eagle.fetch("Document", self.work, progress.page, options.pages_in_flight, options.limit_documents)

    def _read_chosen_documents(self, chosen: Named) -> None:
        """The counts are of whole projects and of the whole container, as the ceiling and the report need them."""
        services = self._run.services
        with self._reading_sources():
            stored, records = read_chosen(services, chosen, self.projects)
        self._add_stored(stored)
        self.work.add(records)
        if services.has_cosmos:
            documents = services.container("documents")
            parents = {id for row in stored if isinstance(id := row.get("projectId"), str)}
            siblings = documents.among("projectId", sorted(parents), "c.projectId")
            self.documents_under.update(row["projectId"] for row in siblings)
            self.documents_under.update(row.get("projectId") for row in stored if row.get("projectId") not in parents)
            self.documents_from_eagle = documents.count("c.sourceSystem = 'eagle'")

    def _count(self, stage: str, *, fetched: int, dropped: int = 0) -> None:
        if counters := self._outcome.counters.get(stage):
            counters.fetched = fetched
            counters.dropped = dropped

    def _whole(self, dataset: str) -> list[Row]:
        with self._run.progress(f"Eagle {dataset}") as progress:
            return self._run.services.eagle.fetch_all(dataset, progress.page, self._options.pages_in_flight)

    def _add_stored(self, rows: list[Row]) -> None:
        self.work.add_stored(rows)
        self.sent_to_eagle.update(
            str(row["eagleId"]) for row in rows if row.get("eagleId") not in (None, "", row["id"])
        )
        self.sealed.update(row["id"] for row in rows if has_sealed_level(row))

    @contextmanager
    def _reading_sources(self) -> Iterator[None]:
        try:
            yield
        except (Failed, BadRecord):
            self._judge_sources(unreadable=1)
            raise

    def _judge_sources(self, unreadable: int) -> None:
        self._run.gate("sources_whole", "Sources that couldn't be read whole, or fell short of their total", unreadable)
