"""What each project should be, given Track's records, Eagle's answers and the stored rows."""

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
from ops.model.relinks import Links, without_its_eagle_project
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


class ProjectPlan:
    """Every project as its sources would have it. Eagle has no say in a project whose id isn't among the answers."""

    def __init__(
        self, track: TrackRecords, keep: frozenset[str], stored: Mapping[str, Row], answers: Answers, kept_links: Links
    ) -> None:
        served = [record for record in answers.values() if record]
        registry = build_registry(track.beside(stored), served, stored.values(), kept_links=kept_links)
        self._built = {row["id"]: row for row in registry.projects}
        self._stored = dict(stored)
        self._keep = keep
        self._denied = {id for id, record in answers.items() if record is None}
        natives = {row.get("eagleId"): id for id, row in stored.items() if was_created_in_demi(row)}
        self._owners = natives | {row["eagleId"]: registry.parent_of(row["eagleId"]) for row in registry.projects}
        self._parking = [row for row in stored.values() if parked_holds(row)]
        self._by_eagle_id: dict[str, list[Row]] = defaultdict(list)
        for id, row in stored.items():
            if row.get("eagleId") and row["eagleId"] == self._eagle_id(id) and not was_created_in_demi(row):
                self._by_eagle_id[row["eagleId"]].append(row)

    def decide(self, found: Found) -> Iterator[Decision]:
        for id in found.copies:
            row, wanted = self._stored.get(id), self.wanted(id)
            if note := self._why_left_alone(id):
                yield note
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
        for read in parked_limits(row, self._parking):
            row = narrow_project(row, read)
        return row

    def replaced_by(self, id: str) -> str | None:
        """For a stored `eagle-<id>` row: the row that its Eagle id now belongs to."""
        row = self._stored.get(id)
        if row is None or id in self._built or was_created_in_demi(row) or not row.get("eagleId"):
            return None
        return self._owners.get(row["eagleId"])

    def is_withdrawn(self, id: str) -> bool:
        """Whether the project is capped at staff because Eagle has denied it."""
        row = self._stored[id]
        return self._eagle_id(id) in self._denied and not self._is_kept(id) and withdraw_project(row) != row

    def linked(self) -> set[str]:
        """Return the projects whose change depends on another row: twins, and those that are being relinked."""
        ids = {id for id in self._built if self._gives_up_its_project(id)}
        for id in self._built:
            if others := self._others(id):
                ids |= {id, *(row["id"] for row in others)}
        return ids

    def _merged(self, id: str) -> Row | None:
        row, built = self._stored.get(id), self._built.get(id)
        if self._why_left_alone(id):
            return row
        if built is not None:
            row = without_its_eagle_project(row) if row and self._gives_up_its_project(id) else row
            row = self._rebuilt(built, row and without_delete_mark(row) if source(built, "eagle") else row)
        if row is None or was_created_in_demi(row):
            return row
        is_unserved = not row.get("eagleId") or row["eagleId"] in self._denied
        return withdraw_project(row) if is_unserved and not self._is_kept(id) else row

    def _rebuilt(self, built: Row, row: Row | None) -> Row:
        twin = self._twin(built["id"])
        row = merge_project(built, row, twin)
        if twin and not twin.get("foldedInto") and twins.later_edits(row, twin):
            row = merge_project(built, twins.with_later_edits(row, twin))
        for other in self._others(built["id"]):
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
        parking = next((other["id"] for other in self._parking if built["eagleId"] in parked_holds(other)), None)
        if parking and not row:
            return Note(
                "projects", built, f"Project {parking} has its holds and edits, in sources.formerEagle", "blocked"
            )
        return None

    def _gives_up_its_project(self, id: str) -> bool:
        return id in self._stored and Change("projects", self._stored[id], self._built[id]).is_relink

    def _others(self, id: str) -> list[Row]:
        """Return the other stored rows that have this one's Eagle id, and keep it."""
        return [row for row in self._by_eagle_id.get(self._built[id]["eagleId"], []) if row["id"] != id]

    def _twin(self, id: str) -> Row | None:
        return next((row for row in self._others(id) if row["id"].startswith("eagle-")), None)

    def _stored_owner(self, id: str) -> Row | None:
        """The Track row that has taken this `eagle-<id>` row over."""
        owner, row = self._stored.get(self.replaced_by(id) or ""), self._stored.get(id, {})
        is_taken_over = owner and owner.get("eagleId") == row["eagleId"] and not was_created_in_demi(owner)
        return owner if is_taken_over and row.get("foldedInto") in (None, self.replaced_by(id)) else None

    def _eagle_id(self, id: str) -> str | None:
        eagle_id: str | None = (self._built.get(id) or self._stored[id]).get("eagleId")
        return eagle_id

    def _is_kept(self, id: str) -> bool:
        return not self._keep.isdisjoint((id, self._eagle_id(id)))
