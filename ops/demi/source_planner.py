"""The planner that says what projects, documents and boundaries should be, going by their sources."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ops.demi.relinks import Relinks
from ops.model.boundaries import merge_boundary
from ops.model.changes import Change, Decision
from ops.model.document_planner import DocumentPlanner
from ops.model.planner import Found
from ops.model.project_planner import ProjectPlan, TrackRecords
from ops.model.registry import build_registry
from ops.model.relinks import Links
from ops.model.rows import Row


@dataclass(frozen=True)
class SourcePlanner:
    """It works from the sources as they were fetched, and from whatever Eagle has answered by id since."""

    track: TrackRecords
    keep: frozenset[str]
    relinks: Relinks
    documents: DocumentPlanner
    boundaries: list[Row]

    def __call__(self, found: Found) -> Iterator[Decision]:
        if found.container == "projects":
            yield from self.projects(found, self._links_to_keep(found)).decide(found)
        elif found.container == "documents":
            for id, copies in found.copies.items():
                yield from self.documents.decide(found.answers.get(id), copies, found.parents)
        elif found.container == "boundaries":
            for built in (row for row in self.boundaries if row["id"] in found.copies):
                stored = next((row for row in found.copies[built["id"]] if row.get("type") == built["type"]), None)
                yield Change("boundaries", stored, merge_boundary(built, stored))

    def projects(self, found: Found, kept_links: Links) -> ProjectPlan:
        return ProjectPlan(self.track, self.keep, found.parents.projects, found.answers, kept_links)

    def _links_to_keep(self, found: Found) -> Links:
        """Look again for what is in a relink's way, since staff may have put a hold on a project a moment ago."""
        stored = found.parents.projects
        wanted = build_registry(self.track.newest(stored), [], stored.values()).links
        denied = [id for id, record in found.answers.items() if record is None]
        return self.relinks.links_to_keep(self.relinks.judge(wanted, stored, denied))
