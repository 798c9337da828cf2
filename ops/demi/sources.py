"""Reading the seed's sources other than Eagle: Track's projects and the boundary files."""

from __future__ import annotations

from pathlib import Path

from ops.clients.decoding import read_json, records
from ops.clients.track import fetch_track_projects
from ops.errors import Failed, Refused
from ops.model.boundaries import BOUNDARY_FILES, build_boundary
from ops.model.rows import BadRecord, Row
from ops.model.sources import clean_track
from ops.model.values import as_object
from ops.runs.run import Run
from ops.runs.services import Services
from ops.runs.settings import Settings


def uses_track_api(settings: Settings) -> bool:
    return bool(settings.track_api_base and settings.track_client_id and settings.track_client_secret)


def read_track(run: Run) -> tuple[list[Row], str]:
    """Return Track's projects and their source. A failed API never falls back to the file, which may be months old."""
    services, settings = run.services, run.target.settings
    if settings.track_api_base and settings.track_client_id and settings.track_client_secret:
        return fetch_track_projects(
            services.web,
            api_base=settings.track_api_base,
            token_url=f"{settings.keycloak_url}/realms/{settings.keycloak_realm}/protocol/openid-connect/token",
            client_id=settings.track_client_id,
            secret=settings.track_client_secret.get_secret_value(),
        ), settings.track_api_base
    if settings.track_client_id or settings.track_client_secret:
        run.warn(
            "Track's API needs TRACK_API_BASE, TRACK_CLIENT_ID and TRACK_CLIENT_SECRET, and one of them isn't set."
        )
    if not (path := settings.track_projects_file):
        raise Refused(
            "There is no source for Track's projects. Set TRACK_PROJECTS_FILE, or all of TRACK_API_BASE, "
            "TRACK_CLIENT_ID and TRACK_CLIENT_SECRET."
        )
    try:
        projects = [clean_track(record) for record in records(read_json(path), str(path))]
    except BadRecord as error:
        raise Failed(f"{path}: {error}.") from error
    # Without epic_guid, every project would lose its link to Eagle and be created again as an Eagle-only row.
    if not any("epic_guid" in project for project in projects):
        raise Failed(f"{path} isn't Track's export: no record has an epic_guid field.")
    return projects, str(path)


def read_boundaries(services: Services) -> list[Row]:
    if not (folder := services.settings.boundaries_dir):
        raise Refused("BOUNDARIES_DIR isn't set. Set it, or leave the stage out with --only projects,documents.")
    return [row for name, kind in BOUNDARY_FILES.items() for row in _read_boundary_file(folder / name, kind)]


def _read_boundary_file(path: Path, kind: str) -> list[Row]:
    content = read_json(path)
    if not isinstance(content, list) or any(as_object(record).get("type") == "Feature" for record in content):
        raise Failed(
            f"{path} must be a JSON array of records that each hold _id, type, name, code and simplifiedGeometry, "
            "as the app's own files are. Despite its name, it isn't a GeoJSON FeatureCollection."
        )
    try:
        built = [build_boundary(record) for record in records(content, str(path))]
    except BadRecord as error:
        raise Failed(f"{path}: {error}.") from error
    if stray := next((row for row in built if row["type"] != kind), None):
        raise Failed(f"{path}: boundary {stray['id']} has the type {stray['type']!r:.60}, not {kind!r}.")
    return built
