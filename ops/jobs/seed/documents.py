"""Deciding what becomes of each document. The plan and every retry after a conflict go through the same rules."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from ops.engine.capping import caps
from ops.engine.ledger import Ledger
from ops.engine.parents import Parents
from ops.jobs.seed.reviewed import Approval
from ops.model import acl
from ops.model.changes import Change, was_moved_from
from ops.model.documents import cap_document, merge_document
from ops.model.follow_ups import is_unfinished
from ops.model.freshness import PUSHED_SINCE, Freshness
from ops.model.moves import absorb, current_and_leftover, outranks, take_back
from ops.model.rows import Row


@dataclass(frozen=True)
class DocumentPlanner:
    parents: Parents
    notifications: Container[str]
    sent_to_eagle: Container[str]
    freshness: Freshness
    approval: Approval
    writes_projects: bool

    def decide(self, built: Row | None, copies: list[Row], ledger: Ledger) -> list[Change]:
        """`built` is None for a stored document that this fetch has no row for. It is still capped."""
        if not copies:
            return self._create(built, ledger) if built else []
        resolved = current_and_leftover(copies, built["projectId"] if built else None)
        if resolved and resolved[1] and outranks(resolved[1], resolved[0]):
            return [Change("documents", resolved[1], take_back(resolved[1], resolved[0]), source=resolved[0])]
        if resolved is None or (reason := self._why_left_alone(copies)):
            if built:
                unclear = "It has several copies, and nothing says which is current"
                ledger.leave_alone("documents", min(copies, key=_level), reason if resolved else unclear)
            return caps(copies, self.parents) or self._unfinished(copies)
        current, leftover = resolved
        if leftover is not None:
            return self._finish_move(built, current, leftover, ledger)
        if built is None:
            return caps(copies, self.parents) or self._unfinished(copies)
        if current.get("isDeleted"):
            ledger.leave_alone("documents", current, "Eagle serves it, but it stays soft-deleted and capped at staff")
        if built["projectId"] != current.get("projectId") and (move := self._move(built, current, ledger)):
            return [move]
        change = Change("documents", current, self._merged_in_place(built, current))
        return [part] if (part := self.approval.to_write(change, ledger)) else self._unfinished(copies)

    def is_settled(self, built: Row, stored: Row) -> bool:
        """Whether the row is right as it is, and not merely left alone or deferred."""
        return self._merged_in_place(built, stored) == stored

    def _create(self, built: Row, ledger: Ledger) -> list[Change]:
        if built["id"] in self.sent_to_eagle:
            ledger.leave_alone("documents", {"id": built["id"]}, "DEMI holds it under an id of its own")
            return []
        change = Change("documents", None, merge_document(built, None, self.parents.of(built["projectId"])))
        part = self.approval.trim(change, ledger)
        if part and self.writes_projects and not self._has_home(built):
            ledger.leave_alone("documents", change.row, "Its project isn't stored yet")
            return []
        return [part] if part else []

    def _move(self, built: Row, current: Row, ledger: Ledger) -> Change | None:
        parent = self.parents.of(built["projectId"])
        change = Change("documents", None, merge_document(built, current, parent), source=current)
        if not self.approval.allows(change):
            ledger.defer(change, f"would be moved from {current.get('projectId')}")
            return None
        if not self._has_home(built):
            ledger.leave_alone("documents", current, f"It can't move until project {built['projectId']} is stored")
            return None
        return self.approval.trim(change, ledger)

    def _finish_move(self, built: Row | None, current: Row, leftover: Row, ledger: Ledger) -> list[Change]:
        row = absorb(current, leftover)
        if built:
            row = self._merged_in_place(built, row)
        elif parent := self.parents.of(current.get("projectId")):
            row = cap_document(row, parent["read"])
        change = Change("documents", current, row, source=leftover)
        if not was_moved_from(current, leftover) and not self.approval.allows(change):
            ledger.defer(change, f"would lose its old copy under {leftover.get('projectId')}")
            return caps([current, leftover], self.parents)
        # What the old copy brings is another writer's work, and no review's to defer.
        part = self.approval.trim(Change("documents", absorb(current, leftover), row), ledger)
        return [Change("documents", current, part.row if part else row, source=leftover)]

    def _merged_in_place(self, built: Row, stored: Row) -> Row:
        """Under its stored project, and no wider than the one that Eagle names either."""
        row = merge_document(built, stored, self.parents.of(built["projectId"]))
        if built["projectId"] == stored.get("projectId"):
            return row
        del row["projectId"]
        row |= {"projectId": stored["projectId"]} if "projectId" in stored else {}
        parent = self.parents.of(stored.get("projectId"))
        # Where it belongs isn't settled, so neither is its level: it may narrow, but not widen.
        row = acl.with_read(row, acl.narrowed(row["read"], stored.get("read")))
        return cap_document(row, parent["read"]) if parent else row

    def _why_left_alone(self, copies: list[Row]) -> str:
        for row in copies:
            if acl.is_sealed(row):
                return "It is sealed"
            if self.freshness.is_newer(row):
                return PUSHED_SINCE
            if row.get("sourceSystem") == "demi":
                return "It was made in DEMI"
        return ""

    def _has_home(self, built: Row) -> bool:
        return self.parents.is_stored(built["projectId"]) or built["projectId"] in self.notifications

    @staticmethod
    def _unfinished(copies: list[Row]) -> list[Change]:
        """A change that writes nothing itself, so that the follow-ups of an earlier run are finished."""
        return [Change("documents", copies[0], copies[0])] if len(copies) == 1 and is_unfinished(copies[0]) else []


def _level(row: Row) -> int:
    return acl.level(row.get("read"))
