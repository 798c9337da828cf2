"""Asking Eagle which of its notifications, updates, comment periods, comments and list items it serves."""

from __future__ import annotations

from collections.abc import Iterable

from ops.clients.eagle import Eagle, EmptyDataset
from ops.model.mirrors import COMMENTS, PERIODS, UPDATES, Mirror, mirror_of
from ops.model.origin import eagle_id
from ops.model.rows import Row
from ops.runs.services import Services


def served_records(eagle: Eagle, mirror: Mirror) -> dict[str, Row]:
    """Fetch a whole dataset, by id. It is empty only if Eagle says so, and the caller must doubt that."""
    try:
        return {record["_id"]: record for record in eagle.fetch_all(mirror.dataset, lambda done, total: None)}
    except EmptyDataset:
        return {}


def ask_about(services: Services, container: str, rows: Iterable[Row]) -> dict[str, Row | None]:
    """Return, by Eagle's id, the record that Eagle serves now for each of these mirrored rows, or None."""
    by_mirror: dict[Mirror, dict[str, Row]] = {}
    for row in rows:
        if (mirror := mirror_of(container, row)) and (id := eagle_id(container, row)):
            by_mirror.setdefault(mirror, {})[id] = row
    answers: dict[str, Row | None] = {}
    for mirror, asked in by_mirror.items():
        served = _served_among(services, mirror, asked)
        answers |= {id: served.get(id) for id in asked}
    return answers


def _served_among(services: Services, mirror: Mirror, rows: dict[str, Row]) -> dict[str, Row | None]:
    eagle = services.eagle
    if mirror in (UPDATES, PERIODS):
        return eagle.look_up(mirror.dataset, rows)
    if mirror is not COMMENTS:  # each of these fits on a page or two
        return {record["_id"]: record for record in eagle.fetch_all(mirror.dataset, lambda done, total: None)}
    # Eagle's route for one comment throws an error that nothing handles, so its period's list is read.
    periods = services.container("commentPeriods").among("id", {row.get("periodId") for row in rows.values()})
    period_ids = sorted(filter(None, {eagle_id("commentPeriods", period) for period in periods}))
    return {record["_id"]: record for id in period_ids for record in eagle.comments_of(id)}
