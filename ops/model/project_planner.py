"""The seed's planner for projects: Track's records, Eagle's answers and the stored rows in, changes and notes out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ops.model import acl, twins
from ops.model.changes import Change, Decision, Note
from ops.model.deletion import without_delete_mark
from ops.model.earlier_formats import parked_holds, parked_limits
from ops.model.planner import Answers, Found
from ops.model.projects import merge_project, narrow_project, was_created_in_demi, withdraw_project
from ops.model.registry import build_registry
from ops.model.relinks import Links, without_eagle_fields
from ops.model.rows import Row
from ops.model.sources import source


@dataclass(frozen=True)
class TrackRecords:
    records: list[Row]
    stored_at_fetch: Mapping[str, Row]  # the stored projects, as they were just before Track was read
    is_export: bool

    def newest(self, stored: Mapping[str, Row]) -> list[Row]:
        """Return Track's records, each overlaid with the stored row's `sources.track` where that is newer."""
        ids = (str(record["track_project_id"]) for record in self.records)
        return [record | self._newer_record(stored.get(id, {})) for id, record in zip(ids, self.records, strict=True)]

    def _newer_record(self, row: Row) -> Row:
        """Return `sources.track` if it changed since the fetch, or came by push, which beats an undated export."""
        has_changed = source(row, "track") != source(self.stored_at_fetch.get(row.get("id", ""), {}), "track")
        return source(row, "track") if has_changed or (self.is_export and row.get("trackPushedAt")) else {}


class ProjectPlan:
    """The row that each project should have. A project that Eagle wasn't asked about counts as not denied."""

    def __init__(
        self, track: TrackRecords, keep: frozenset[str], stored: Mapping[str, Row], answers: Answers, kept_links: Links
    ) -> None:
        served = [record for record in answers.values() if record]
        registry = build_registry(track.newest(stored), served, stored.values(), kept_links=kept_links)
        self._built = {row["id"]: row for row in registry.projects}
        self._stored = dict(stored)
        self._keep = keep
        self._denied = {id for id, record in answers.items() if record is None}
        made_in_demi = {row.get("eagleId"): id for id, row in stored.items() if was_created_in_demi(row)}
        self._owners = made_in_demi | {row["eagleId"]: registry.parent_of(row["eagleId"]) for row in registry.projects}
        self._rows_with_parked_holds = [row for row in stored.values() if parked_holds(row)]
        self._by_eagle_id: dict[str, list[Row]] = defaultdict(list)
        for id, row in stored.items():
            if row.get("eagleId") and row["eagleId"] == self._eagle_id(id) and not was_created_in_demi(row):
                self._by_eagle_id[row["eagleId"]].append(row)

    def decide(self, found: Found) -> Iterator[Decision]:
        for id in found.copies:
            row, wanted = self._stored.get(id), self.wanted(id)
            if note := self._why_left_alone(id):
                yield note
            elif row and (owner := self._successor(id)) and twins.has_unshared_staff_data(row, owner):
                yield Note("projects", row, f"The twin's staff data differs from project {owner['id']}'s, and is kept")
            if wanted is not None and wanted != row:
                yield Change("projects", row, wanted)

    def wanted(self, id: str) -> Row | None:
        """Return the row that the project should have, with a twin capped at and folded into its Track row."""
        if (row := self._merged(id)) is None or acl.is_sealed(row):
            return row
        if owner_id := self.replaced_by(id):
            row = narrow_project(row, (self._merged(owner_id) or row).get("read"))
        if (owner := self._successor(id)) and not twins.later_edits(owner, row):
            row = twins.folded(row, owner)
        for read in parked_limits(row, self._rows_with_parked_holds):
            row = narrow_project(row, read)
        return row

    def replaced_by(self, id: str) -> str | None:
        """Return the id of the row that now owns a stored `eagle-<id>` row's Eagle id, if another row does."""
        row = self._stored.get(id)
        if row is None or id in self._built or was_created_in_demi(row) or not row.get("eagleId"):
            return None
        return self._owners.get(row["eagleId"])

    def is_withdrawn(self, id: str) -> bool:
        """Say whether this plan caps the project at staff because Eagle denies it."""
        row = self._stored[id]
        return self._eagle_id(id) in self._denied and not self._is_in_keep_ids(id) and withdraw_project(row) != row

    def interdependent_ids(self) -> set[str]:
        """Return the projects whose change depends on another row: twins, and those that are being relinked."""
        ids = {id for id in self._built if self._is_relinked(id)}
        for id in self._built:
            if others := self._rows_sharing_eagle_id(id):
                ids |= {id, *(row["id"] for row in others)}
        return ids

    def _merged(self, id: str) -> Row | None:
        row, built = self._stored.get(id), self._built.get(id)
        if self._why_left_alone(id):
            return row
        if built is not None:
            row = without_eagle_fields(row) if row and self._is_relinked(id) else row
            row = self._rebuilt(built, row and _with_delete_called_off(row, built))
        if row is None or was_created_in_demi(row):
            return row
        is_unserved = not row.get("eagleId") or row["eagleId"] in self._denied
        return withdraw_project(row) if is_unserved and not self._is_in_keep_ids(id) else row

    def _rebuilt(self, built: Row, row: Row | None) -> Row:
        twin = self._twin(built["id"])
        row = merge_project(built, row, twin)
        if twin and not twin.get("foldedInto") and twins.later_edits(row, twin):
            row = merge_project(built, twins.with_later_edits(row, twin))
        for other in self._rows_sharing_eagle_id(built["id"]):
            row = twins.with_later_holds(row, other)
        return row

    def _why_left_alone(self, id: str) -> Note | None:
        row, built = self._stored.get(id, {}), self._built.get(id)
        if built is None:
            return None
        if acl.is_sealed(row):
            return Note("projects", row, "It is sealed")
        folded_into = (self._twin(id) or {}).get("foldedInto")
        if folded_into not in (None, id) and row.get("eagleId") != built["eagleId"]:
            return Note("projects", row or built, f"Its Eagle project was folded into project {folded_into}", "blocked")
        parked = (other["id"] for other in self._rows_with_parked_holds if built["eagleId"] in parked_holds(other))
        if not row and (parked_on := next(parked, None)):
            reason = f"Not created: its holds and edits are in sources.formerEagle of project {parked_on}"
            return Note("projects", built, reason, "blocked")
        return None

    def _is_relinked(self, id: str) -> bool:
        return id in self._stored and Change("projects", self._stored[id], self._built[id]).is_relink

    def _rows_sharing_eagle_id(self, id: str) -> list[Row]:
        """Return the other stored rows that have this project's Eagle id, and keep it in this plan."""
        return [row for row in self._by_eagle_id.get(self._built[id]["eagleId"], []) if row["id"] != id]

    def _twin(self, id: str) -> Row | None:
        return next((row for row in self._rows_sharing_eagle_id(id) if row["id"].startswith("eagle-")), None)

    def _successor(self, id: str) -> Row | None:
        """Return the stored Track row that has taken over from this `eagle-<id>` row, if any."""
        owner, row = self._stored.get(self.replaced_by(id) or ""), self._stored.get(id, {})
        is_taken_over = owner and owner.get("eagleId") == row["eagleId"] and not was_created_in_demi(owner)
        return owner if is_taken_over and row.get("foldedInto") in (None, self.replaced_by(id)) else None

    def _eagle_id(self, id: str) -> str | None:
        eagle_id: str | None = (self._built.get(id) or self._stored[id]).get("eagleId")
        return eagle_id

    def _is_in_keep_ids(self, id: str) -> bool:
        return not self._keep.isdisjoint((id, self._eagle_id(id)))


def _with_delete_called_off(row: Row, built: Row) -> Row:
    """Undo a delete under way, since Track or Eagle still has the project. It stays hidden unless Eagle serves it."""
    plain = without_delete_mark(row)
    return plain if source(built, "eagle") else narrow_project(plain, row.get("read"))
