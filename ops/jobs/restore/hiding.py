"""Hiding what the undone run made visible, where restore can't take the row back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ops.engine import Entry
from ops.model import acl
from ops.model.changes import Change, Decision
from ops.model.exposure import STAFF_ONLY, Audience, audience, limited_to
from ops.model.rows import Row
from ops.model.twins import twin_id


def audience_before(container: str, entries: Sequence[Entry], projects: Mapping[str, Row]) -> Audience | None:
    """Say who could read the row before the run, or None if the run showed it to nobody new."""
    first = {entry.partition: entry.before for entry in reversed(entries)}
    written = [entry.after for entry in entries if entry.after]
    earlier = [row for row in first.values() if row]
    twin = projects.get(twin_id(written[-1].get("eagleId"))) if container == "projects" and written else None
    if twin and twin["id"] != written[-1]["id"]:
        earlier.append(twin)  # the project was in view through it, before the Track row took over
    audiences = [audience(container, row) for row in earlier] or [STAFF_ONLY]
    before = Audience(
        acl.widest([each.now for each in audiences]), acl.widest([each.after_cascade for each in audiences])
    )
    return before if any(audience(container, row).exceeds(before) for row in written) else None


def hide_what_stays(
    container: str, entries: Sequence[Entry], copies: Sequence[Row], decisions: list[Decision], limit: Audience
) -> list[Decision]:
    """Cap at the limit what the decisions leave of one id. A level that staff have set since is theirs."""
    holds = [(entry.after or {}).get("levelHeldAt") for entry in entries]

    def hidden(row: Row) -> Row:
        is_staffs = acl.is_sealed(row) or (acl.is_held(row) and row["levelHeldAt"] not in holds)
        return row if is_staffs else limited_to(container, row, limit)

    changes = [each for each in decisions if isinstance(each, Change)]
    reached = [row for change in changes for row in change.stored_copies]
    return [
        *(each for each in decisions if not isinstance(each, Change)),
        *(replace(change, desired=hidden(change.desired)) if change.desired else change for change in changes),
        *(Change(container, row, hidden(row)) for row in copies if row not in reached and hidden(row) != row),
    ]
