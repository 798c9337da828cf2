"""Reading the stored rows beside their sources: Track, Eagle and the boundary files.

Stored rows are read before their sources. So a push that is newer than our copy of its record shows as a conflict.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from ops.demi.chosen_documents import read_chosen
from ops.demi.listings import Listings
from ops.demi.relinks import Relinks
from ops.demi.rows import FROM_EAGLE
from ops.demi.same_eagle import SameEagle
from ops.demi.selectors import SelectorResolver
from ops.demi.source_planner import SourcePlanner
from ops.demi.sources import read_boundaries, read_track, uses_track_api
from ops.demi.work_file import WorkFile
from ops.errors import Failed
from ops.model.document_planner import DocumentPlanner
from ops.model.documents import list_labels
from ops.model.naming import has_sealed_level
from ops.model.origin import should_be_served
from ops.model.project_planner import TrackRecords
from ops.model.projects import was_created_in_demi, withdraw_project
from ops.model.registry import Registry, build_registry
from ops.model.relinks import Links, Relink
from ops.model.rows import BadRecord, Row
from ops.model.selection import Named
from ops.runs.gates import GateCheck
from ops.runs.run import Run

PAGES_IN_FLIGHT = 6


@dataclass
class Fetch:
    """Call `read_projects` and then `read_documents`. What they read is kept in attributes, and in the work file."""

    run: Run
    selectors: SelectorResolver
    containers: tuple[str, ...] = ("projects", "documents")
    keep: frozenset[str] = frozenset()
    max_surplus: int | None = None
    limit_documents: int | None = None
    pages_in_flight: int = PAGES_IN_FLIGHT
    may_relink: Callable[[Relink], bool] = lambda relink: False
    record_gate: Callable[[GateCheck], object] = lambda check: None  # called with each gate as it is judged

    list_items: list[Row] = field(init=False, default_factory=list)
    documents_under: Counter[object] = field(init=False, default_factory=Counter)  # stored ones, by their projectId
    documents_from_eagle: int = field(init=False, default=0)  # in the whole container
    eagle_total: int | None = field(init=False, default=None)  # of its documents, if all were fetched
    sealed: set[str] = field(init=False, default_factory=set)  # the ids of the sealed documents

    def __post_init__(self) -> None:
        self.same_eagle = SameEagle(self.run.services, self.max_surplus, self.record_gate)
        self.listings = Listings(self.run)
        self.work = WorkFile(self.run)
        self._sent_to_eagle: set[str] = set()  # Eagle's ids for documents that DEMI stores under ids of its own

    def read_projects(self) -> None:
        """Read the projects and boundaries, join Track and Eagle into the registry, and resolve the selectors."""
        run, has_boundaries = self.run, "boundaries" in self.containers
        self.stored_projects = {row["id"]: row for row in self.listings.rows("projects")}
        self.stored_boundaries = self.listings.rows("boundaries") if has_boundaries else []
        with self._reading_sources():
            records, self.track_source = read_track(run)
            self.boundaries = read_boundaries(run.services) if has_boundaries else []
            self.eagle_projects = {record["_id"]: record for record in self._fetch_all("Project")}
            self.notifications = {record["_id"] for record in self._fetch_all("ProjectNotification")}
            self.track = TrackRecords(records, self.stored_projects, is_export=not uses_track_api(run.target.settings))
            self.registry = self._build_registry()
        self.projects = [*self.stored_projects.values(), *self.registry.projects]  # every version that we know
        self.selection = self.selectors.resolve(self.projects, self.notifications)
        self._decide_relinks()

    def read_documents(self) -> None:
        """Read the selected documents into the work file, and then Eagle's."""
        if chosen := self.selection.chosen:
            self._read_chosen_documents(chosen)
        else:
            self._read_all_documents()
        with self._reading_sources():
            self.list_items = self._fetch_all("List")

    def require_the_same_eagle(self) -> None:
        """Raise if most of the stored public rows are unknown to the Eagle that was read."""
        if not self.run.services.has_cosmos:
            return
        if "documents" in self.containers and not (self.selection.chosen or self.limit_documents):
            self.work.require_the_same_eagle(self.same_eagle)
        if self.containers != ("boundaries",):
            ids = [row.get("eagleId") for row in self.stored_projects.values() if should_be_served("projects", row)]
            self.same_eagle.judge("projects", len(ids), sum(id not in self.eagle_projects for id in ids))

    @cached_property
    def planner(self) -> SourcePlanner:
        """Says what each row should be. Use it only once everything has been read."""
        eagle_ids = {row["id"]: row.get("eagleId") for row in [*self.stored_projects.values(), *self.registry.projects]}
        labels, writes_projects = list_labels(self.list_items), "projects" in self.containers
        documents = DocumentPlanner(self.registry, eagle_ids, labels, self._sent_to_eagle, writes_projects)
        return SourcePlanner(self.track, self.keep, self._relinks, documents, self.boundaries)

    def unserved_projects(self) -> list[Row]:
        """Return the stored projects that Eagle's list lacks, each with the Eagle id that the registry gives it."""
        built = {row["id"]: {"eagleId": row["eagleId"]} for row in self.registry.projects}
        rows = (row | built.get(id, {}) for id, row in self.stored_projects.items() if not was_created_in_demi(row))
        unserved = [row for row in rows if row.get("eagleId") and row["eagleId"] not in self.eagle_projects]
        # A project that isn't selected still caps its selected documents, if it is due to narrow.
        return [row for row in unserved if self.selection.admits("projects", row) or withdraw_project(row) != row]

    def known_ids(self, names: set[str]) -> set[str]:
        """Return those of the names that are a boundary's id, or that of a document which Eagle serves."""
        boundaries = {row["id"] for row in self.boundaries}
        return {name for name in names if name in boundaries or self.work.is_fetched(name)}

    def _build_registry(self, kept_links: Links | None = None) -> Registry:
        stored, eagle = self.stored_projects, list(self.eagle_projects.values())
        return build_registry(self.track.newest(stored), eagle, stored.values(), self.notifications, kept_links)

    def _decide_relinks(self) -> None:
        """Allow the relinks that this run may make, and build the registry again without the others."""
        self._relinks = Relinks(self.run.services, self.eagle_projects.keys(), self.notifications)
        judged = self._relinks.judge(self.registry.links, self.stored_projects)
        self.relinks = [each for each in judged if self.selection.chooses("projects", each.first_row)]
        for each in self.relinks if "projects" in self.containers else ():
            if self.may_relink(each.relink) and not self.selection.excludes("projects", each.first_row):
                self._relinks.allow(each.relink)
        self.kept_links = self._relinks.links_to_keep(judged)
        if self.kept_links:
            self.registry = self._build_registry(self.kept_links)
            self.projects += self.registry.projects

    def _read_all_documents(self) -> None:
        for page in self.listings.pages("documents"):
            self._add_stored(page)
            self.documents_under.update(row.get("projectId") for row in page)
            self.documents_from_eagle += sum(row.get("sourceSystem") == "eagle" for row in page)
        with self._reading_sources(), self.run.progress("Eagle Document") as progress:
            eagle = self.run.services.eagle
            self.eagle_total = eagle.fetch(
                "Document", self.work, progress.page, self.pages_in_flight, self.limit_documents
            )

    def _read_chosen_documents(self, chosen: Named) -> None:
        """Read only these documents, but count whole projects and the whole container, as the ceiling needs."""
        services = self.run.services
        with self._reading_sources():
            stored, records = read_chosen(services, chosen, self.projects)
        self._add_stored(stored)
        self.work.add(records)
        if services.has_cosmos:
            documents = services.container("documents")
            parents = {id for row in stored if isinstance(id := row.get("projectId"), str)}
            self.documents_under.update(
                row["projectId"] for row in documents.among("projectId", sorted(parents), "c.projectId")
            )
            self.documents_under.update(row.get("projectId") for row in stored if row.get("projectId") not in parents)
            self.documents_from_eagle = documents.count(FROM_EAGLE)

    def _fetch_all(self, dataset: str) -> list[Row]:
        with self.run.progress(f"Eagle {dataset}") as progress:
            return self.run.services.eagle.fetch_all(dataset, progress.page, self.pages_in_flight)

    def _add_stored(self, rows: list[Row]) -> None:
        self.work.add_stored(rows)
        self._sent_to_eagle.update(
            str(row["eagleId"]) for row in rows if row.get("eagleId") not in (None, "", row["id"])
        )
        self.sealed.update(row["id"] for row in rows if has_sealed_level(row))

    @contextmanager
    def _reading_sources(self) -> Iterator[None]:
        try:
            yield
        except (Failed, BadRecord):
            self.record_gate(sources_whole(unreadable=1))
            raise


def sources_whole(unreadable: int) -> GateCheck:
    return GateCheck("sources_whole", "Sources that couldn't be read whole, or fell short of their total", unreadable)
