"""Deciding what becomes of each project."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ops.engine.ledger import Ledger
from ops.jobs.seed.reviewed import Approval
from ops.model import acl
from ops.model.changes import Change
from ops.model.freshness import PUSHED_SINCE, Freshness
from ops.model.moves import pushed_at
from ops.model.projects import is_native, merge_project, narrow_project, withdraw_project
from ops.model.registry import Registry
from ops.model.rows import Row
from ops.model.twins import with_later_holds


class ProjectPlanner:
    def __init__(self, registry: Registry, served: set[str], freshness: Freshness, approval: Approval) -> None:
        self.built = {row["id"]: row for row in registry.projects}
        self._owners = {row["eagleId"]: row["id"] for row in registry.projects if row["eagleId"]}
        self._served, self._freshness, self._approval = served, freshness, approval
        self.denied: set[str] = set()  # Eagle ids that Eagle was asked for again, and didn't answer for
        self.doomed: set[str] = set()  # project ids that reconcile will delete

    def unserved(self, stored: Mapping[str, Row]) -> dict[str, str]:
        """The stored projects whose Eagle id wasn't in the fetch, with that id."""
        eagle_ids = {id: self.built.get(id, row).get("eagleId") for id, row in stored.items() if not is_native(row)}
        return {id: str(eagle_id) for id, eagle_id in eagle_ids.items() if eagle_id and eagle_id not in self._served}

    def twins(self, stored: Mapping[str, Row]) -> dict[str, str]:
        """The stored `eagle-<id>` rows whose Eagle id now belongs to another row, with that row's id."""
        owners = {row.get("eagleId"): id for id, row in stored.items() if is_native(row)} | self._owners
        return {
            id: owners[row["eagleId"]]
            for id, row in stored.items()
            if id not in self.built and not is_native(row) and row.get("eagleId") and row["eagleId"] in owners
        }

    def wanted(self, stored: Mapping[str, Row]) -> dict[str, Row]:
        """Every project as upstream would have it, before any review."""
        rows = {id: self._wanted(id, stored) for id in dict.fromkeys([*self.built, *stored])}
        wanted = {id: row for id, row in rows.items() if row is not None}
        for id, owner in self.twins(stored).items():
            if owner in wanted and id not in self.doomed and not self._is_pushed_later(stored[id], stored.get(owner)):
                wanted[id] = narrow_project(wanted[id], wanted[owner].get("read"))
        return wanted

    def decide(self, stored: Mapping[str, Row], ledger: Ledger) -> Iterator[Change]:
        wanted = self.wanted(stored)
        for id, built in self.built.items():
            if reason := self._why_left_alone(id, stored):
                ledger.leave_alone("projects", stored.get(id) or self.twin_of(id, stored) or built, reason)
        for id, row in wanted.items():
            if change := self.approved(stored.get(id), row, ledger):
                yield change

    def approved(self, existing: Row | None, row: Row, ledger: Ledger) -> Change | None:
        return self._approval.to_write(Change("projects", existing, row), ledger)

    def _wanted(self, id: str, stored: Mapping[str, Row]) -> Row | None:
        row, built, twin = stored.get(id), self.built.get(id), self.twin_of(id, stored)
        if id in self.doomed:  # narrowed first, it would look unpublished to a rerun and be held
            return row
        if not self._why_left_alone(id, stored):
            merged = merge_project(built, row, twin) if built else row
            if row and merged and self._freshness.is_newer(row, "trackPushedAt"):
                merged = narrow_project(row, merged.get("read"))  # Track's push is newer, but Eagle still decides that
            row = merged
            if row and (not row.get("eagleId") or row["eagleId"] in self.denied):
                row = withdraw_project(row)
        # Until the Track row existed, Eagle's pushes landed on its twin.
        if row and twin and self._is_pushed_later(twin, row):
            row = narrow_project(row, twin.get("read"))
        return with_later_holds(row, twin) if row and twin else row

    def _why_left_alone(self, id: str, stored: Mapping[str, Row]) -> str | None:
        row, twin = stored.get(id), self.twin_of(id, stored)
        if row and acl.is_sealed(row):
            return "It is sealed"
        if any(each and self._freshness.is_newer(each) for each in (row, twin)):
            return PUSHED_SINCE
        return None

    def twin_of(self, id: str, stored: Mapping[str, Row]) -> Row | None:
        """The stored row that holds this project's Eagle id under another id."""
        if not (eagle_id := self.built.get(id, {}).get("eagleId")):
            return None
        holders = [row for row in stored.values() if row.get("eagleId") == eagle_id and row["id"] != id]
        # A Track row that held the id is more recent than the eagle-<id> row that it replaced.
        return min((row for row in holders if not is_native(row)), key=_is_eagle_only, default=None)

    def _is_pushed_later(self, row: Row, than: Row | None) -> bool:
        return self._freshness.is_newer(row) and pushed_at(row) > pushed_at(than or {})


def _is_eagle_only(row: Row) -> bool:
    return str(row["id"]).startswith("eagle-")
