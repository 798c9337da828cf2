"""When Track gains an Eagle-only project, its Track row takes over from `eagle-<id>`, which stays as its twin."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Final

from ops.model import acl
from ops.model.earlier_formats import parked_holds, parked_limits
from ops.model.rows import SYSTEM_FIELDS, Row, with_fields_of
from ops.model.sources import source
from ops.model.values import as_object, has_value, to_timestamp

HOLDS: Final = ("levelHeldAt", "sealedAt")

_SYNC_STATE: Final = ("syncOut", "syncVersion")
# A copy of the sync state would make two rows answer for one record in Eagle.
_NOT_TAKEN: Final = SYSTEM_FIELDS | {*_SYNC_STATE, "foldedInto"}
STAFF_DATA: Final = ("externalIds", "staffAssignments", "capitalInvestments", "staffNotes")


def twin_id(eagle_id: object) -> str:
    """Return the id of the row that a project has while only Eagle knows it."""
    return f"eagle-{eagle_id}"


def take_over(built: Row, stored: Row | None, twin: Row) -> Row:
    """The row to merge onto: the twin, under whatever `stored` has of its own."""
    own = stored or {}
    row = {field: value for field, value in twin.items() if field not in _NOT_TAKEN}
    row |= {field: value for field, value in own.items() if has_value(value) or field not in row}

    row = with_later_edits(with_fields_of(row, own, ["staffEditedAt"]), twin)
    eagle = source(twin, "eagle") or (source(own, "eagle") if own.get("eagleId") == built["eagleId"] else {})
    if own.get("isDeleted"):  # not Eagle's delete, so Eagle serving the record must not clear it
        eagle = {field: value for field, value in eagle.items() if field != "isDeleted"}
    twin_sources = as_object(twin.get("sources"))
    row["sources"] = twin_sources | as_object(own.get("sources")) | {"eagle": eagle or None}
    if twin.get("isDeleted"):
        row["isDeleted"] = twin["isDeleted"]
    if acl.is_sealed(twin):
        row["sealedAt"] = twin["sealedAt"]
    row["read"] = _read(built, stored, twin)
    return row


def later_edits(row: Row, twin: Row) -> Row:
    """By field, when staff edited the twin, where that was after any edit of the row's."""
    own = as_object(row.get("staffEditedAt"))
    return {name: at for name, at in as_object(twin.get("staffEditedAt")).items() if str(at) > str(own.get(name, ""))}


def with_later_edits(row: Row, twin: Row) -> Row:
    if not (later := later_edits(row, twin)):
        return row
    return with_fields_of(row, twin, later.keys() - _NOT_TAKEN) | {
        "staffEditedAt": as_object(row.get("staffEditedAt")) | later
    }


def later_holds(row: Row, twin: Row) -> Row:
    """The takedowns that reached the twin after staff last decided the row's level."""
    return {field: twin[field] for field in HOLDS if (to_timestamp(twin.get(field)) or "") > _decided_at(row, field)}


def with_later_holds(row: Row, twin: Row) -> Row:
    later = later_holds(row, twin)
    if not later or acl.is_sealed(row) or acl.is_wider(twin.get("read"), row.get("read")):
        return row
    return acl.with_read(row | later, acl.narrowed(row.get("read"), twin.get("read")))


def matched_eagle_id(row: Row) -> str | None:
    """Return the id of the Eagle project whose record the row holds. A guid that matched nothing has none."""
    eagle = source(row, "eagle")
    return (eagle.get("_id") or row.get("eagleId")) if eagle else None


def holds_on_other_rows(row: Row, projects: Sequence[Row]) -> Iterator[object]:
    """Yield the read list of each hold on the row's Eagle project that hasn't reached the row itself."""
    for other in projects if row.get("eagleId") else ():
        if other["id"] != row["id"] and other.get("eagleId") == row["eagleId"] and later_holds(row, other):
            yield other.get("read")
    yield from parked_limits(row, projects)


def has_a_hold(row: Row) -> bool:
    return any(row.get(name) for name in HOLDS) or bool(parked_holds(row))


def folded(twin: Row, owner: Row) -> Row:
    """An `eagle-<id>` row, without what the stored Track row has taken over from it."""
    gone: tuple[str, ...] = (
        ("demiOwnedAt", *_SYNC_STATE) if twin.get("demiOwnedAt") and owner.get("demiOwnedAt") else ()
    )
    if not twin.get("foldedInto") and not has_data_of_its_own(twin, owner):
        twin = twin | {"foldedInto": str(owner["id"])}
        gone += STAFF_DATA
    return {name: value for name, value in twin.items() if name not in gone}


def has_data_of_its_own(twin: Row, owner: Row) -> bool:
    return any(has_value(twin.get(name)) and twin[name] != owner.get(name) for name in STAFF_DATA)


def _decided_at(row: Row, hold: str) -> str:
    """When staff last set or lifted this hold on the row. A lifted one is null, and leaves no date of its own."""
    if hold not in row:
        return ""
    return to_timestamp(row[hold]) or to_timestamp(row.get("updatedAt")) or ""


def _read(built: Row, stored: Row | None, twin: Row) -> Any:
    served = bool(source(built, "eagle"))
    read = twin.get("read")
    if acl.is_sealed(twin):
        return read
    if stored is None:
        return read if served or twin.get("demiOwnedAt") else acl.narrowed(read, built["read"])
    if served and not _is_set_by_staff(stored):
        return read
    if _is_set_by_staff(twin) or twin.get("isDeleted"):
        return acl.narrowed(stored.get("read"), read)
    return stored.get("read")


def _is_set_by_staff(row: Row) -> bool:
    return acl.is_held(row) or bool(row.get("demiOwnedAt"))
