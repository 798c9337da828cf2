"""The documents of a few projects or ids, read without walking either side whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ops.model.origin import can_be_looked_up, is_object_id
from ops.model.rows import Row
from ops.model.selection import Named
from ops.runs.services import Services


def read_chosen(services: Services, chosen: Named, projects: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Return the chosen stored rows, and the records that Eagle serves. Each row is read before its record."""
    eagle = services.eagle
    stored = _stored(services, "id", sorted(chosen.rows))
    # Eagle finds an id that reads as a number only in its project's list.
    listed = {row.get("projectId") for row in stored if not can_be_looked_up(row["id"])}
    records = {
        record["_id"]: record
        for ref in _eagle_ids(chosen.parents | listed, projects)
        for record in eagle.documents_under(ref)
    }
    newcomers = sorted(records.keys() - chosen.rows)
    elsewhere = _stored(services, "id", newcomers)
    unsure = sorted({row["id"] for row in elsewhere} | chosen.rows.difference(records))
    answers: Mapping[str, Row | None] = records | eagle.look_up("Document", filter(is_object_id, unsure))
    sent_to_eagle = [row for row in _stored(services, "eagleId", newcomers) if row["id"] != row["eagleId"]]
    rows = {row["_etag"]: row for row in [*stored, *elsewhere, *sent_to_eagle]}
    return list(rows.values()), [record for record in answers.values() if record]


def _stored(services: Services, field: str, values: list[str]) -> list[Row]:
    return list(services.container("documents").among(field, values)) if services.has_cosmos else []


def _eagle_ids(parents: frozenset[object], projects: Sequence[Row]) -> list[str]:
    """Return Eagle's ids for these parents. A notification has the same id in Eagle and in DEMI."""
    refs = parents | {row.get("eagleId") for row in projects if row["id"] in parents}
    return sorted(filter(is_object_id, map(str, refs)))
