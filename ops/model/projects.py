"""Merge a rebuilt project onto its stored row, keeping the fields that belong to the app and its staff."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from ops.model import acl
from ops.model.blocks import refreshed_legislation
from ops.model.derived import with_derived
from ops.model.project_fields import COPIED, EAGLE_FIRST, FILL_ONLY, JOINED, copied_fields, joined_fields
from ops.model.references import with_stored_records
from ops.model.rows import Row
from ops.model.source_copies import is_push_only, merged_eagle, merged_track
from ops.model.sources import TRACK_API_ONLY, is_block, source
from ops.model.twins import take_over
from ops.model.values import as_object, has_value

_IDENTITY: Final = ("id", "trackProjectId", "eagleId", "sourceSystem")
_JOINED: Final = (*JOINED, "centroid")


def merge_project(built: Row, stored: Row | None, twin: Row | None = None) -> Row:
    """Return the row to store. `twin` is a stored row that has `built`'s Eagle id under another id."""
    if stored is not None and (acl.is_sealed(stored) or was_created_in_demi(stored)):
        return dict(stored)
    if stored is not None and _is_repointed(built, stored):
        stored = _without_pushed_fields(stored)
    if twin is not None and (stored is None or not _is_matched(stored, built["eagleId"])):
        stored = take_over(built, stored, twin)
    if stored is None:
        return with_derived(built)

    sources = _merged_sources(built, stored)
    row = stored | {field: built[field] for field in _IDENTITY} | {"sources": sources}
    fresh, fields = _upstream_fields(built, stored, sources)
    staff_edits = as_object(stored.get("staffEditedAt"))
    for field in fields:
        if field in staff_edits or (field in FILL_ONLY and field in stored):
            continue
        if field in fresh:
            row[field] = fresh[field]
        elif _was_cleared_upstream(field, built, stored):
            row.pop(field, None)
    return with_derived(_with_visibility(row, built, stored))


def withdraw_project(row: Row) -> Row:
    """Cap a project that Eagle denies at staff, unless DEMI owns the project."""
    if row.get("demiOwnedAt") or acl.level(row.get("read")) <= acl.STAFF:
        return dict(row)
    return narrow_project(row, acl.read_for(acl.STAFF))


def narrow_project(row: Row, read: object) -> Row:
    """Cap a project at `read`, unless it is sealed or was created in DEMI."""
    if acl.is_sealed(row) or was_created_in_demi(row) or not acl.is_wider(row.get("read"), read):
        return dict(row)
    return acl.with_read(row, acl.cap(row.get("read"), read))


def was_created_in_demi(row: Row) -> bool:
    """Say whether the project was created in DEMI, so that neither Track nor Eagle may change it."""
    return not _is_eagle_only(row) and not source(row, "track")


def _is_eagle_only(row: Row) -> bool:
    return row.get("sourceSystem") == "eagle" or str(row.get("id")).startswith("eagle-")


def _is_matched(row: Row, eagle_id: object) -> bool:
    eagle = source(row, "eagle")
    return bool(eagle) and eagle.get("_id", eagle_id) == eagle_id == row.get("eagleId")


def _is_repointed(built: Row, stored: Row) -> bool:
    """Say whether the stored Eagle values describe another project than the one that Track names now."""
    eagle = source(stored, "eagle")
    return bool(source(built, "eagle") and eagle) and eagle.get("_id", stored.get("eagleId")) != built["eagleId"]


def _without_pushed_fields(row: Row) -> Row:
    """Drop the fields that only a push can refresh, unless staff edited them or DEMI owns the row."""
    if row.get("demiOwnedAt"):
        return row
    staff_edits = as_object(row.get("staffEditedAt"))
    return {field: value for field, value in row.items() if field in staff_edits or not is_push_only(field)}


def _merged_sources(built: Row, stored: Row) -> Row:
    stored_eagle = {} if _is_repointed(built, stored) else source(stored, "eagle")
    return as_object(stored.get("sources")) | {
        "track": merged_track(source(built, "track"), source(stored, "track")) or None,
        "eagle": merged_eagle(source(built, "eagle"), stored_eagle) or None,
    }


def _upstream_fields(built: Row, stored: Row, sources: Row) -> tuple[Row, Iterable[str]]:
    """Return upstream's values, and the names of the fields that upstream may set or clear on this row."""
    track, fetched = source(built, "track"), source(built, "eagle")
    if stored.get("demiOwnedAt"):
        return _upstream_fields_if_demi_owned(track, stored)
    eagle = as_object(sources["eagle"])
    fresh = joined_fields(track, eagle)
    if not fetched:
        return fresh, _JOINED
    fresh |= copied_fields(eagle | refreshed_legislation(stored, fetched))
    return with_stored_records(fresh, stored), (*_JOINED, *COPIED, *filter(is_block, fresh))


def _upstream_fields_if_demi_owned(track: Row, stored: Row) -> tuple[Row, Iterable[str]]:
    """Return Track's values, and the fields that Track sets or has cleared. Eagle can't change a row DEMI owns."""
    fresh = joined_fields(track, {})
    before = joined_fields(source(stored, "track"), {}) if track else {}
    cleared = [field for field in JOINED if field in before and before[field] == stored.get(field)]
    # The app took these from Eagle, so Track's value replaces them only when Track's value changes.
    unchanged = [field for field in EAGLE_FIRST if fresh.get(field) == before.get(field)]
    return fresh, [field for field in (*fresh, *cleared) if field not in unchanged]


def _was_cleared_upstream(field: str, built: Row, stored: Row) -> bool:
    """Say whether a field that the fetch gave no value for should be removed from the row."""
    if field == "dateUpdated":
        return True  # even a null, so that it falls back to dateAdded
    track, track_field = source(built, "track"), JOINED.get(field, (None, None))[0]
    is_not_exported = bool(track) and track_field in TRACK_API_ONLY and track_field not in track
    return has_value(stored.get(field)) and not is_push_only(field) and not is_not_exported


def _with_visibility(row: Row, built: Row, stored: Row) -> Row:
    eagle = source(built, "eagle")
    # A row is sealed here only when it has just taken over a sealed twin.
    if not eagle or stored.get("demiOwnedAt") or acl.is_sealed(stored):
        read = stored.get("read")
        return acl.with_read(row, read if isinstance(read, list) else acl.cap(built["read"], read))
    if eagle.get("isDeleted") is True:
        row = row | {"isDeleted": True}
    elif source(stored, "eagle").get("isDeleted") is True:  # Eagle made the delete, and serves the record again
        row = {field: value for field, value in row.items() if field != "isDeleted"}
    return acl.with_read(row, acl.capped_by_hold_and_delete(built["read"], row))
