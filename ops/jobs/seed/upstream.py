"""Everything that the seed reads from Track, Eagle and the boundary files."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime

from ops.engine.parents import read_projects
from ops.errors import Failed
from ops.jobs.seed.intake import Intake
from ops.jobs.seed.parameters import SeedParameters
from ops.jobs.seed.shapes import Shapes
from ops.jobs.seed.sources import read_boundaries, read_track, uses_track_api
from ops.jobs.seed.work import Work
from ops.model.coordinates import NONE_USABLE
from ops.model.documents import list_labels
from ops.model.freshness import Freshness
from ops.model.registry import build_registry
from ops.model.rows import Row
from ops.model.sources import source
from ops.runs.run import Run


class Upstream:
    """Made by reading the files and joining the projects. The documents, which take minutes, come later."""

    def __init__(self, run: Run, options: SeedParameters) -> None:
        self._run, self._options = run, options
        services = run.services
        self.shapes = Shapes(run)
        track, track_source = read_track(run)
        self.shapes.require("Track", track, "name", "epic_guid")
        run.result.details["sources"] = {"Eagle": services.eagle.api_base, "Track": track_source}
        self.boundaries = read_boundaries(services) if "boundaries" in options.stages else []
        stored = read_projects(services.container("projects")) if services.has_cosmos else {}
        if not uses_track_api(services.settings):
            track = self._without_outdated(track, stored)

        self.freshness = Freshness(datetime.now(UTC))
        projects = self._fetch("Project")
        self.shapes.require("Eagle's Project", projects, "read")
        self.served_projects = {record["_id"] for record in projects}
        self.notifications = {record["_id"] for record in self._fetch("ProjectNotification")}
        self.registry = build_registry(track, projects, stored.values(), self.notifications)
        self._record_registry_facts(len(track))

    def fetch_documents(self, work: Work) -> Intake:
        run, options = self._run, self._options
        items = self._fetch("List")
        self.shapes.require("Eagle's List", items, "name")
        intake = Intake(work, self.registry, list_labels(items), self.notifications)
        with run.progress("Eagle Document") as progress:
            total = run.services.eagle.fetch(
                "Document", intake, progress.page, options.pages_in_flight, options.limit_documents
            )
        intake.check_shape(self.shapes)
        facts = run.result.details["facts"]
        facts |= {"eagleDocuments": total, "pageCap": None}
        if not options.limit_documents:
            with suppress(Failed):  # only a measurement, so it stays unknown
                facts["pageCap"] = run.services.eagle.page_cap()
        return intake

    def _without_outdated(self, export: list[Row], stored: dict[str, Row]) -> list[Row]:
        """An export has no date, and Track keeps a row that it pushes to current. So there, the stored record wins."""
        pushed = {
            id: source(row, "track") for id, row in stored.items() if row.get("trackPushedAt") and source(row, "track")
        }
        records = [record | pushed.get(str(record["track_project_id"]), {}) for record in export]
        if differing := sum(
            any(now[name] != then[name] for name in then) for now, then in zip(records, export, strict=True)
        ):
            self._run.warn(f"Projects where Track's own push differs from the export, and is kept: {differing:,}.")
        return records

    def _fetch(self, dataset: str) -> list[Row]:
        with self._run.progress(f"Eagle {dataset}") as progress:
            return self._run.services.eagle.fetch_all(dataset, progress.page, self._options.pages_in_flight)

    def _record_registry_facts(self, track_records: int) -> None:
        run, registry = self._run, self.registry
        run.result.details["facts"] = {
            "trackRecords": track_records,
            "eagleProjects": len(self.served_projects),
            "overlap": registry.overlap,
            "coordinatesRepaired": len({id for id, note in registry.coordinates if note != NONE_USABLE}),
            "coordinatesUnusable": sum(note == NONE_USABLE for _, note in registry.coordinates),
            "boundaries": len(self.boundaries),
        }
        for id, note in registry.coordinates:
            run.table("coordinates", "Coordinates that needed repair", ("Project", "What was done")).add(id, note)
        if missing := registry.missing_from_track:
            run.warn(
                f"Track's list lacks {len(missing):,} stored projects (the first is {missing[0]}), so it may be out of "
                "date. They keep their stored Track values."
            )
