"""Merge fetched records into a project's `sources.track` and `sources.eagle`.

The app rebuilds a row from these, so they must keep the fields that a push sent and our fetch can't see.
"""

from __future__ import annotations

from typing import Final

from ops.model import acl
from ops.model.blocks import has_blocks, refreshed_legislation
from ops.model.references import with_stored_records, with_stored_references
from ops.model.rows import Row
from ops.model.sources import PROPONENT_FIELDS, ROOT_FIELDS, TRACK_API_ONLY, YEAR_FIELDS, is_block
from ops.model.values import has_value

_PUSH_ONLY: Final = frozenset(
    {*PROPONENT_FIELDS, *YEAR_FIELDS, "applicableRegulation", "featuredDocuments", "hasMetCommentPeriods"}
)
# A project's ACL and isDeleted always come from the fetch, and are never kept from the stored record.
_KEPT_ROOT_FIELDS: Final = ROOT_FIELDS - {"read", "isDeleted"}


def is_push_only(field: str) -> bool:
    """Say whether a push carries the field and the public search may not, so that its absence proves nothing."""
    return field in _PUSH_ONLY or is_block(field)


def merged_track(fetched: Row, stored: Row) -> Row:
    """Return Track's record, with the stored fields that the export lacks and the stored form of each empty value."""
    if not fetched:
        return {}
    unexported = {field: stored[field] for field in TRACK_API_ONLY if field in stored}
    still_empty = {
        field: stored[field]
        for field, value in fetched.items()
        if field in stored and not has_value(value) and not has_value(stored[field])
    }
    return unexported | fetched | still_empty


def merged_eagle(fetched: Row, stored: Row) -> Row:
    """Return Eagle's record over the stored push-only fields. Without a fetched record, return the stored one."""
    if not fetched:
        return stored
    legislation = refreshed_legislation(stored, fetched)
    kept = {field: value for field, value in stored.items() if _is_kept_from_stored(field, fetched)}
    if has_blocks(stored):
        kept |= _pushed_fields(stored, legislation)
        eagle = kept | with_stored_references(fetched, stored) | legislation
    else:
        eagle = kept | with_stored_records(fetched, stored) | legislation
    if "read" in eagle:
        eagle["read"] = acl.in_stored_order(eagle["read"], stored.get("read"))
    return eagle


def _is_kept_from_stored(field: str, fetched: Row) -> bool:
    if field in PROPONENT_FIELDS and has_value(fetched.get("proponent")):
        return False  # the stored value would hide a change of proponent
    return is_push_only(field)


def _pushed_fields(stored: Row, legislation: Row) -> Row:
    """Return the flat fields that a push stores: the root fields, and the current block's fields."""
    block: Row = next((value for field, value in legislation.items() if is_block(field)), {})
    root = {field: value for field, value in stored.items() if field in _KEPT_ROOT_FIELDS}
    return root | {field: value for field, value in block.items() if field not in ROOT_FIELDS}
