"""Twins: when Track gains an Eagle-only project, the Track row takes over from `eagle-<id>`, which stays stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

from ops.model import acl
from ops.model.earlier_formats import parked_holds, parked_limits
from ops.model.rows import SYSTEM_FIELDS, Row, with_fields_of
from ops.model.sources import source
from ops.model.values import as_object, has_value, to_timestamp

HOLD_AND_SEAL_FIELDS: Final = ("levelHeldAt", "sealedAt")

_SYNC_STATE: Final = ("syncOut", "syncVersion")
# Copying the sync state would make two rows sync to one record in Eagle.
_NOT_TAKEN: Final = SYSTEM_FIELDS | {*_SYNC_STATE, "foldedInto"}
STAFF_DATA: Final = ("externalIds", "staffAssignments", "capitalInvestments", "staffNotes")


def twin_id(eagle_id: object) -> str:
    """Return the id of the row that a project has while only Eagle knows it."""
    return f"eagle-{eagle_id}"


def take_over(built: Row, stored: Row | None, twin: Row) -> Row:
    """Return the row to merge Track's record onto: the twin, overlaid with the stored Track row's own values."""
    own = stored or {}
    row = {field: value for field, value in twin.items() if field not in _NOT_TAKEN}
    row |= {field: value for field, value in own.items() if has_value(value) or field not in row}

    row = with_later_edits(with_fields_of(row, own, ["staffEditedAt"]), twin)
    eagle = source(twin, "eagle") or (source(own, "eagle") if own.get("eagleId") == built["eagleId"] else {})
    if own.get("isDeleted"):  # deleted in DEMI, so Eagle serving the record must not undo the delete
        eagle = {field: value for field, value in eagle.items() if field != "isDeleted"}
    twin_sources = as_object(twin.get("sources"))
    row["sources"] = twin_sources | as_object(own.get("sources")) | {"eagle": eagle or None}
    if twin.get("isDeleted"):
        row["isDeleted"] = twin["isDeleted"]
    if acl.is_sealed(twin):
        row["sealedAt"] = twin["sealedAt"]
    row["read"] = _read_after_take_over(built, stored, twin)
    return row


def later_edits(row: Row, twin: Row) -> Row:
    """Return the twin's `staffEditedAt` entries that are newer than the row's."""
    own = as_object(row.get("staffEditedAt"))
    return {name: at for name, at in as_object(twin.get("staffEditedAt")).items() if str(at) > str(own.get(name, ""))}


def with_later_edits(row: Row, twin: Row) -> Row:
    if not (later := later_edits(row, twin)):
        return row
    return with_fields_of(row, twin, later.keys() - _NOT_TAKEN) | {
        "staffEditedAt": as_object(row.get("staffEditedAt")) | later
    }


def later_holds(row: Row, twin: Row) -> Row:
    """Return the twin's hold and seal dates that are newer than staff's last decision on the row's level."""
    return {
        field: twin[field]
        for field in HOLD_AND_SEAL_FIELDS
        if (to_timestamp(twin.get(field)) or "") > _decided_at(row, field)
    }


def with_later_holds(row: Row, twin: Row) -> Row:
    """Return the row with the twin's newer hold or seal, capped at the twin, unless the twin is the wider."""
    later = later_holds(row, twin)
    if not later or acl.is_sealed(row) or acl.is_wider(twin.get("read"), row.get("read")):
        return row
    return acl.with_read(row | later, acl.narrowed(row.get("read"), twin.get("read")))


def matched_eagle_id(row: Row) -> str | None:
    """Return the id of the Eagle project in the row's `sources.eagle`. A guid that matched nothing gives None."""
    eagle = source(row, "eagle")
    return (eagle.get("_id") or row.get("eagleId")) if eagle else None


def unmet_holds(row: Row, projects: Sequence[Row]) -> list[object]:
    """Return the ACL of each hold that the row is wider than, and that is on another row of its Eagle project."""
    others = (other for other in projects if other["id"] != row["id"] and other.get("eagleId") == row.get("eagleId"))
    holds = [other.get("read") for other in others if row.get("eagleId") and later_holds(row, other)]
    return [read for read in (*holds, *parked_limits(row, projects)) if acl.is_wider(row.get("read"), read)]


def has_hold_or_seal(row: Row) -> bool:
    return any(row.get(name) for name in HOLD_AND_SEAL_FIELDS) or bool(parked_holds(row))


def folded(twin: Row, owner: Row) -> Row:
    """Return the twin without the sync state and staff data that its Track row, `owner`, has taken over."""
    is_handed_over = twin.get("demiOwnedAt") and owner.get("demiOwnedAt")
    dropped = ["demiOwnedAt", *_SYNC_STATE] if is_handed_over else []
    if not twin.get("foldedInto") and not has_unshared_staff_data(twin, owner):
        twin = twin | {"foldedInto": str(owner["id"])}
        dropped += STAFF_DATA
    return {name: value for name, value in twin.items() if name not in dropped}


def has_unshared_staff_data(twin: Row, owner: Row) -> bool:
    return any(has_value(twin.get(name)) and twin[name] != owner.get(name) for name in STAFF_DATA)


def _decided_at(row: Row, hold: str) -> str:
    """Return when staff last set or lifted this hold or seal. A lifted one is null, so updatedAt stands in."""
    if hold not in row:
        return ""
    return to_timestamp(row[hold]) or to_timestamp(row.get("updatedAt")) or ""


def _read_after_take_over(built: Row, stored: Row | None, twin: Row) -> Any:
    served = bool(source(built, "eagle"))
    read = twin.get("read")
    if acl.is_sealed(twin):
        return read
    if stored is None:
        return read if served or twin.get("demiOwnedAt") else acl.narrowed(read, built["read"])
    if served and not _is_set_by_staff(stored):
        return read
    if _is_set_by_staff(twin) or twin.get("isDeleted"):
        # An empty list caps later writes only at team, which may be wider than the twin's hold.
        return acl.narrowed(stored.get("read") or acl.from_upstream([]), read)
    return stored.get("read")


def _is_set_by_staff(row: Row) -> bool:
    return acl.is_held(row) or bool(row.get("demiOwnedAt"))
