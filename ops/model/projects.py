"""Project rows: what a rebuild may change on a stored row, and what belongs to the app and its staff."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from ops.model import acl
from ops.model.derived import with_derived
from ops.model.project_fields import COPIED, JOINED, joined_fields
from ops.model.rows import Row
from ops.model.sources import TRACK_API_ONLY, is_block, source
from ops.model.twins import take_over
from ops.model.values import as_object, has_value

_IDENTITY: Final = ("id", "trackProjectId", "eagleId", "sourceSystem")
_JOINED: Final = (*JOINED, "centroid")
# Pushes carry these and the public search may not, so their absence says nothing. Likewise the legislation blocks.
_PUSH_ONLY: Final = frozenset(
    {"proponentId", "proponentName", "applicableRegulation", "featuredDocuments", "hasMetCommentPeriods"}
    | {"currentLegislationYear", "legislationYearList"}
)
# Staff manage these in DEMI. Eagle gives only their first value.
_FILL_ONLY: Final = frozenset(
    {"pins", "pinsRead", "reviewExtensions", "reviewSuspensions", "projectCAC", "projectCACPublished", "cacEmail"}
)
_LIST_ITEMS: Final = ("currentPhaseName", "eacDecision")


def merge_project(built: Row, stored: Row | None, twin: Row | None = None) -> Row:
    """The row to store. `twin` is the stored row that has built's Eagle id under another id."""
    if stored is not None and (acl.is_sealed(stored) or is_native(stored)):
        return dict(stored)
    if twin is not None and (stored is None or not _is_matched(stored, built["eagleId"])):
        stored = take_over(built, stored, twin)
    if stored is None:
        return with_derived(built)

    row = stored | {field: built[field] for field in _IDENTITY} | {"sources": _merged_sources(built, stored)}
    fresh, fields = _upstream_fields(built, stored)
    staff_edits = as_object(stored.get("staffEditedAt"))
    for field in fields:
        if field in staff_edits or (field in _FILL_ONLY and field in stored):
            continue
        if field in fresh:
            row[field] = fresh[field]
        elif has_value(stored.get(field)) and not _may_be_omitted(field, built, stored):
            del row[field]
    return with_derived(_with_visibility(row, built, stored))


def withdraw_project(row: Row) -> Row:
    """The row capped at staff, for a project whose id Eagle has denied."""
    if row.get("demiOwnedAt") or acl.level(row.get("read")) <= acl.STAFF:
        return dict(row)
    return narrow_project(row, acl.read_for(acl.STAFF))


def narrow_project(row: Row, read: object) -> Row:
    """The row no wider than `read`, as an emptied `eagle-<id>` twin must be beside its Track row."""
    if acl.is_sealed(row) or is_native(row) or not acl.is_wider(row.get("read"), read):
        return dict(row)
    return acl.with_read(row, acl.cap(row.get("read"), read))


def is_native(row: Row) -> bool:
    """Whether the project was created in DEMI, so that neither source has a say in it."""
    return not _is_eagle_only(row) and not source(row, "track")


def _is_eagle_only(row: Row) -> bool:
    return row.get("sourceSystem") == "eagle" or str(row.get("id")).startswith("eagle-")


def _is_matched(row: Row, eagle_id: object) -> bool:
    eagle = source(row, "eagle")
    return bool(eagle) and eagle.get("_id", eagle_id) == eagle_id == row.get("eagleId")


def _is_repointed(built: Row, stored: Row) -> bool:
    """Whether the stored Eagle values describe another project than the one that Track names now."""
    eagle = source(stored, "eagle")
    return bool(source(built, "eagle") and eagle) and eagle.get("_id", stored.get("eagleId")) != built["eagleId"]


def _merged_sources(built: Row, stored: Row) -> Row:
    """The app rebuilds a row from these copies, so they too keep what our fetch can't see."""
    track, eagle = source(built, "track"), source(built, "eagle")
    stored_track, stored_eagle = source(stored, "track"), source(stored, "eagle")
    if track:
        track = {field: stored_track[field] for field in TRACK_API_ONLY if field in stored_track} | track
    if eagle and not _is_repointed(built, stored):
        eagle = {field: value for field, value in stored_eagle.items() if _is_push_only(field, eagle)} | eagle
        if "read" in eagle:
            eagle["read"] = acl.in_stored_order(eagle["read"], stored_eagle.get("read"))
    return as_object(stored.get("sources")) | {"track": track or None, "eagle": eagle or stored_eagle or None}


def _is_push_only(field: str, fetched: Row) -> bool:
    if field in ("proponentId", "proponentName") and has_value(fetched.get("proponent")):
        return False  # a stored copy would hide a change of proponent
    return field in _PUSH_ONLY or is_block(field)


def _upstream_fields(built: Row, stored: Row) -> tuple[Row, Iterable[str]]:
    """Upstream's values, and the fields that it has a say in on this row."""
    track = source(built, "track")
    if stored.get("demiOwnedAt"):
        fresh = joined_fields(track, {})
        before = joined_fields(source(stored, "track"), {}) if track else {}
        cleared = [field for field in JOINED if field in before and before[field] == stored.get(field)]
        return fresh, dict.fromkeys([*fresh, *cleared])
    if not source(built, "eagle"):
        return joined_fields(track, source(stored, "eagle")), _JOINED
    # A bare id says less than the stored List item that it names.
    known = {
        field: stored[field]
        for field in _LIST_ITEMS
        if isinstance(built.get(field), str) and as_object(stored.get(field)).get("_id") == built[field]
    }
    return built | known, (*_JOINED, *COPIED, *filter(is_block, built | stored))


def _may_be_omitted(field: str, built: Row, stored: Row) -> bool:
    """Whether upstream may still have a value for a field that our fetch gave none for."""
    if field in _PUSH_ONLY or is_block(field):
        return not _is_repointed(built, stored)
    track, track_field = source(built, "track"), JOINED.get(field, (None, None))[0]
    return bool(track) and track_field in TRACK_API_ONLY and track_field not in track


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
    return acl.with_read(row, acl.restricted(built["read"], row))
