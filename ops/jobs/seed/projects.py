"""What each project should be, given Track's records, Eagle's answers and the stored rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ops.engine.terms import Answers, Found
from ops.model import acl, twins
from ops.model.changes import Change, Decision, Note, differing_fields
from ops.model.deletion import unmarked
from ops.model.projects import is_native, merge_project, narrow_project, withdraw_project
from ops.model.registry import build_registry
from ops.model.rows import Row
from ops.model.sources import source


@dataclass(frozen=True)
class TrackRecords:
    records: list[Row]
    read_beside: Mapping[str, Row]  # the stored projects, as they were just before the records were read
    is_export: bool

    def beside(self, stored: Mapping[str, Row]) -> list[Row]:
        """The records, except where a row holds a later one."""
        ids = (str(record["track_project_id"]) for record in self.records)
        return [record | self._later(stored.get(id, {})) for id, record in zip(ids, self.records, strict=True)]

    def _later(self, row: Row) -> Row:
        """An export has no date, and Track keeps current a row that it pushes to."""
        has_changed = source(row, "track") != source(self.read_beside.get(row.get("id", ""), {}), "track")
        return source(row, "track") if has_changed or (self.is_export and row.get("trackPushedAt")) else {}


class _Twin(NamedTuple):
    rank: int  # the lowest held the Eagle id most recently
    row: Row


_HOLDS_IT, _PARKED, _UNLINKED, _EAGLE_ONLY = range(4)


class ProjectPlan:
    """Every project as its sources would have it. Eagle has no say in a project whose id isn't among the answers."""

    def __init__(self, track: TrackRecords, keep: frozenset[str], stored: Mapping[str, Row], answers: Answers) -> None:
        served = [record for record in answers.values() if record]
        registry = build_registry(track.beside(stored), served, stored.values())
        self._built = {row["id"]: row for row in registry.projects}
        self._stored = dict(stored)
        self._keep = keep
        self._denied = {id for id, record in answers.items() if record is None}
        natives = {row.get("eagleId"): id for id, row in stored.items() if is_native(row)}
        self._owners = natives | {row["eagleId"]: id for id, row in self._built.items()}
        self._relinked = {id: twins.relinked(row, self._eagle_id(id)) for id, row in stored.items()}
        self._holders = _holders(self._relinked, self._built)

    def decide(self, found: Found) -> Iterator[Decision]:
        for id in found.copies:
            row, wanted = self._stored.get(id), self.wanted(id)
            if reason := self._why_left_alone(id):
                yield Note("projects", row or self._built[id], reason)
            elif row and (owner := self._stored_owner(id)) and twins.has_data_of_its_own(row, owner):
                yield Note("projects", row, f"Its staff data differs from that of project {owner['id']}, and stays")
            if wanted is not None and wanted != row:
                yield Change("projects", row, wanted)

    def wanted(self, id: str) -> Row | None:
        if (row := self._merged(id)) is None or acl.is_sealed(row):
            return row
        if owner_id := self.replaced_by(id):
            row = narrow_project(row, (self._merged(owner_id) or row).get("read"))
        if (owner := self._stored_owner(id)) and not twins.later_edits(owner, row):
            row = twins.folded(row, owner)
        return twins.with_parked(row, {old: kept for old, kept in twins.parked(row).items() if self._awaits(old)})

    def replaced_by(self, id: str) -> str | None:
        """For a stored `eagle-<id>` row: the row that its Eagle id now belongs to."""
        row = self._stored.get(id)
        if row is None or id in self._built or is_native(row) or not row.get("eagleId"):
            return None
        return self._owners.get(row["eagleId"])

    def is_withdrawn(self, id: str) -> bool:
        """Whether the project is capped at staff because Eagle has denied it."""
        row = self._stored[id]
        return self._eagle_id(id) in self._denied and not self._is_kept(id) and withdraw_project(row) != row

    def linked(self) -> set[str]:
        """The projects that take something from another row, or give something to one."""
        ids = {id for id, row in self._relinked.items() if twins.parked(row)}
        for id in self._built:
            if others := self._twins(id):
                ids |= {id, *(twin.row["id"] for twin in others)}
        return ids

    def _merged(self, id: str) -> Row | None:
        row, built = self._relinked.get(id), self._built.get(id)
        if self._why_left_alone(id):
            return self._stored.get(id)
        if built is not None:
            row = self._rebuilt(built, row and unmarked(row) if source(built, "eagle") else row)
        if row is None or is_native(row):
            return row
        is_unserved = not row.get("eagleId") or row["eagleId"] in self._denied
        return withdraw_project(row) if is_unserved and not self._is_kept(id) else row

    def _rebuilt(self, built: Row, row: Row | None) -> Row:
        others = self._twins(built["id"])
        row = merge_project(built, row, others[0].row if others else None)
        for other in others:
            if other.rank == _PARKED:  # staff may have added to it since the row took over
                row = merge_project(built, twins.take_over(built, row, other.row))
            elif other.rank == _EAGLE_ONLY and not other.row.get("foldedInto") and twins.later_edits(row, other.row):
                row = merge_project(built, twins.with_later_edits(row, other.row))
            row = twins.with_later_holds(row, other.row)
        return row

    def _why_left_alone(self, id: str) -> str | None:
        row = self._stored.get(id, {})
        if id not in self._built:
            return None
        if acl.is_sealed(row):
            return "It is sealed"
        others = self._twins(id)
        folded_into = others[0].row.get("foldedInto") if others else None
        if folded_into not in (None, id) and row.get("eagleId") != self._built[id]["eagleId"]:
            return f"Its Eagle project was folded into project {folded_into}"
        return None

    def _twins(self, id: str) -> list[_Twin]:
        holders = self._holders.get(self._built[id]["eagleId"], [])
        return [twin for twin in holders if twin.row["id"] != id or twin.rank == _PARKED]

    def _stored_owner(self, id: str) -> Row | None:
        """The Track row that has taken this `eagle-<id>` row over."""
        owner, row = self._stored.get(self.replaced_by(id) or ""), self._stored.get(id, {})
        is_taken_over = owner and owner.get("eagleId") == row["eagleId"] and not is_native(owner)
        return owner if is_taken_over and row.get("foldedInto") in (None, self.replaced_by(id)) else None

    def _awaits(self, eagle_id: str) -> bool:
        """Whether what is parked for this Eagle id has yet to reach a stored row."""
        owner = self._stored.get(self._owners.get(eagle_id, ""))
        if owner is None or owner.get("eagleId") != eagle_id:
            return True
        return not set(differing_fields(owner, self._merged(owner["id"]) or owner)) <= {"sources"}

    def _eagle_id(self, id: str) -> str | None:
        eagle_id: str | None = (self._built.get(id) or self._stored[id]).get("eagleId")
        return eagle_id

    def _is_kept(self, id: str) -> bool:
        return not self._keep.isdisjoint((id, self._eagle_id(id)))


def _holders(stored: Mapping[str, Row], built: Mapping[str, Row]) -> dict[str, list[_Twin]]:
    """By Eagle id, the rows that hold it or have held it, the most recent first."""
    holders: dict[str, list[_Twin]] = defaultdict(list)
    for row in sorted(stored.values(), key=lambda row: str(row.get("updatedAt")), reverse=True):
        for eagle_id, follows in twins.parked(row).items():
            holders[eagle_id].append(_Twin(_PARKED, follows))
        held = row.get("eagleId") or twins.last_eagle_id(row)
        # A row that is taking another id has parked all that it gives.
        is_repointed = twins.last_eagle_id(row) and built.get(row["id"], {}).get("eagleId") not in (None, held)
        if held and not is_native(row) and (not is_repointed or acl.is_sealed(row)):
            holders[held].append(_Twin(_rank(row, held), row))
    return {eagle_id: sorted(found, key=lambda twin: twin.rank) for eagle_id, found in holders.items()}


def _rank(row: Row, eagle_id: str) -> int:
    if str(row["id"]).startswith("eagle-"):
        return _EAGLE_ONLY
    return _HOLDS_IT if row.get("eagleId") or eagle_id in twins.parked(row) else _UNLINKED
