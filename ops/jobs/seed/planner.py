"""What the seed wants each row to be. The engine asks again whenever a row may have changed since the plan."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.seed.fetching import Fetch
from ops.model.boundaries import merge_boundary
from ops.model.changes import Change, Decision
from ops.model.document_planner import DocumentPlanner
from ops.model.planner import Found
from ops.model.project_planner import ProjectPlan
from ops.model.registry import build_registry
from ops.model.relinks import Links


class SeedPlanner:
    """Says what rows should be, from the sources as they were read and from whatever Eagle has answered since."""

    def __init__(self, fetch: Fetch, keep: frozenset[str], *, writes_projects: bool) -> None:
        self._track = fetch.track
        self._keep = keep
        self._relinking = fetch.relinking
        self._boundaries = {(row["id"], row["type"]): row for row in fetch.boundaries}
        eagle_ids = {
            row["id"]: row.get("eagleId") for row in [*fetch.stored_projects.values(), *fetch.registry.projects]
        }
        self.documents = DocumentPlanner(fetch.registry, eagle_ids, fetch.labels, fetch.sent_to_eagle, writes_projects)

    def __call__(self, found: Found) -> Iterator[Decision]:
        if found.container == "projects":
            yield from self.projects(found, self._links_to_keep(found)).decide(found)
        elif found.container == "documents":
            for id, copies in found.copies.items():
                yield from self.documents.decide(found.answers.get(id), copies, found.parents)
        elif found.container == "boundaries":
            for (id, kind), built in self._boundaries.items():
                if id in found.copies:
                    stored = next((row for row in found.copies[id] if row.get("type") == kind), None)
                    yield Change("boundaries", stored, merge_boundary(built, stored))

    def projects(self, found: Found, kept_links: Links) -> ProjectPlan:
        return ProjectPlan(self._track, self._keep, found.parents.projects, found.answers, kept_links)

    def _links_to_keep(self, found: Found) -> Links:
        """Look again for what is in a relink's way, since staff may have held a project a moment ago."""
        stored = found.parents.projects
        wanted = build_registry(self._track.beside(stored), [], stored.values()).links
        denied = [id for id, record in found.answers.items() if record is None]
        return self._relinking.links_to_keep(self._relinking.judge(wanted, stored, denied))
