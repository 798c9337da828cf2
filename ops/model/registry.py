"""Build the registry: Track and Eagle joined into project rows, and the partition that each document belongs in."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Final

from ops.model import acl
from ops.model.coordinates import find_centroid
from ops.model.project_fields import copied_fields, joined_fields
from ops.model.projects import was_created_in_demi
from ops.model.relinks import Links
from ops.model.rows import Row, with_fields_of
from ops.model.sources import clean_track, flatten_eagle, flatten_track, source
from ops.model.twins import twin_id
from ops.model.values import as_object, reference

__all__ = ["Registry", "build_registry", "flatten_track"]

_KINDS: Final = ("matched", "without_guid", "dangling", "eagle_only", "native")


@dataclass
class Registry:
    projects: list[Row] = field(default_factory=list)  # built rows. A repeated id is kept, for a gate to find
    conflicts: list[tuple[str, str]] = field(default_factory=list)  # (project id, why it can't have its Eagle id)
    overlap: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_KINDS, 0))
    coordinates: list[tuple[str, str]] = field(default_factory=list)  # (project id, how its centroid was corrected)
    missing_from_track: list[str] = field(default_factory=list)  # ids of the rows rebuilt from their sources.track
    parents: dict[str, str] = field(default_factory=dict, repr=False)
    notifications: frozenset[str] = frozenset()

    @property
    def links(self) -> Links:
        return {row["id"]: row["eagleId"] for row in self.projects if row["sourceSystem"] == "track"}

    def parent_of(self, ref: str | None) -> str | None:
        """Return the `projectId` for a document that names this parent, or None if the parent is unknown."""
        return None if ref is None else self.parents.get(ref)


def build_registry(
    track: Sequence[Row],
    eagle: Sequence[Row],
    stored: Iterable[Row] = (),
    notification_ids: Iterable[str] = (),
    kept_links: Links | None = None,
) -> Registry:
    """Join Track's and Eagle's projects, respecting the stored rows. A row in `kept_links` ignores Track's guid."""
    stored_rows = {row["id"]: row for row in stored}
    made_in_demi = {row_id: row for row_id, row in stored_rows.items() if was_created_in_demi(row)}
    exported = [record for record in map(clean_track, track) if _row_id(record) not in made_in_demi]
    unexported = _unexported(exported, stored_rows)
    track_records = exported + unexported
    eagle_records = [flatten_eagle(record) for record in eagle]
    eagle_by_id = {record["_id"]: record for record in eagle_records}

    registry = Registry(missing_from_track=[_row_id(record) for record in unexported])
    registry.notifications = frozenset(notification_ids)
    registry.overlap["native"] = len(made_in_demi)
    claims = _Claims(made_in_demi, registry.conflicts)
    eagle_ids = claims.assign(track_records, stored_rows)
    claims.keep(kept_links or {})
    for record, eagle_id in zip(track_records, eagle_ids, strict=True):
        if kept_links and (row_id := _row_id(record)) in kept_links:
            eagle_id = kept_links[row_id]
            record = with_fields_of(record, source(stored_rows.get(row_id, {}), "track") or record, ["epic_guid"])
        _add_project(registry, record, eagle_by_id.get(eagle_id), eagle_id)
    unclaimed = [record for record in eagle_records if record["_id"] not in claims.owners]
    for record in unclaimed:
        _add_project(registry, None, record, record["_id"])

    # Later entries win. Some Track records give a notification's id as their epic_guid.
    registry.parents = (
        {_row_id(record): _row_id(record) for record in track_records}
        | {record["_id"]: twin_id(record["_id"]) for record in unclaimed}
        | claims.owners
        | {notification_id: notification_id for notification_id in registry.notifications}
    )
    return registry


class _Claims:
    """Assigns each Eagle id to one project row. Projects created in DEMI have the first claim."""

    def __init__(self, made_in_demi: dict[str, Row], conflicts: list[tuple[str, str]]) -> None:
        self._made_in_demi = made_in_demi
        self._conflicts = conflicts
        self.owners = {
            eagle_id: row_id for row_id, row in made_in_demi.items() if (eagle_id := reference(row.get("eagleId")))
        }

    def assign(self, records: list[Row], stored_rows: dict[str, Row]) -> list[str | None]:
        """Claim and return an Eagle id, or None, for each Track record."""
        eagle_ids = [self._claim(_row_id(record), record.get("epic_guid")) for record in records]
        # As in the app, a blank epic_guid doesn't undo a stored link: the export may predate it.
        for position, record in enumerate(records):
            linked = reference(stored_rows.get(_row_id(record), {}).get("eagleId"))
            if not record.get("epic_guid") and linked not in self.owners:
                eagle_ids[position] = self._claim(_row_id(record), linked)
        return eagle_ids

    def keep(self, links: Links) -> None:
        """Give these rows these Eagle ids, in place of the ids that they claimed."""
        self.owners = {eagle_id: row_id for eagle_id, row_id in self.owners.items() if row_id not in links}
        for row_id, eagle_id in links.items():
            if eagle_id:
                self.owners.setdefault(eagle_id, row_id)

    def _claim(self, row_id: str, eagle_id: str | None) -> str | None:
        if not eagle_id:
            return None
        owner = self.owners.setdefault(eagle_id, row_id)
        if owner == row_id:
            return eagle_id
        if owner not in self._made_in_demi:
            self._conflicts.append((row_id, f"Track projects {owner} and {row_id} both name Eagle id {eagle_id}."))
        elif eagle_id != _minted_id(self._made_in_demi[owner]):
            sentence = f"Track project {row_id} names Eagle id {eagle_id}, which belongs to DEMI's own project {owner}."
            self._conflicts.append((row_id, sentence))
        return None


def _minted_id(project: Row) -> object:
    """Return the Eagle id that DEMI generated when it sent its own project to Eagle."""
    return as_object(as_object(project.get("syncOut")).get("eagle")).get("mintedId")


def _row_id(track_record: Row) -> str:
    return str(track_record["track_project_id"])


def _unexported(exported: list[Row], stored_rows: dict[str, Row]) -> list[Row]:
    """Return the stored records of the rows that Track has dropped, without any guid that Track has reassigned."""
    exported_ids = {_row_id(record) for record in exported}
    claimed = {record["epic_guid"] for record in exported if record.get("epic_guid")}
    records = (
        clean_track(source(row, "track") | {"track_project_id": row_id})
        for row_id, row in stored_rows.items()
        if row_id not in exported_ids and source(row, "track")
    )
    return [record | {"epic_guid": ""} if record.get("epic_guid") in claimed else record for record in records]


def _add_project(registry: Registry, track: Row | None, eagle: Row | None, eagle_id: str | None) -> None:
    row = {
        "id": _row_id(track) if track else twin_id(eagle_id),
        "trackProjectId": track["track_project_id"] if track else None,
        "eagleId": eagle_id,
        "sourceSystem": "track" if track else "eagle",
        **joined_fields(track or {}, eagle or {}),
        **copied_fields(eagle or {}),
        "sources": {"track": track, "eagle": eagle},
    }
    # Only Eagle publishes a project. Track's is_active says nothing about who may see it.
    read = acl.from_upstream(eagle.get("read")) if eagle else acl.read_for(acl.STAFF)
    registry.projects.append(acl.with_read(row, read))
    registry.coordinates += [(row["id"], note) for note in find_centroid(track, eagle).notes]
    if eagle:
        registry.overlap["matched" if track else "eagle_only"] += 1
    else:
        registry.overlap["dangling" if eagle_id else "without_guid"] += 1
