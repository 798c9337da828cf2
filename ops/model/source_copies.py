"""The copies of Track's and Eagle's records under a project's `sources`.

The app rebuilds a row from them, so they keep what it was sent and our fetch can't see.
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
# Who may read a project, and whether it is deleted, are only ever what Eagle says now.
_KEPT_ROOT_FIELDS: Final = ROOT_FIELDS - {"read", "isDeleted"}


def is_push_only(field: str) -> bool:
    """Whether a push carries the field and the public search may not, so that its absence says nothing."""
    return field in _PUSH_ONLY or is_block(field)


def merged_track(fetched: Row, stored: Row) -> Row:
    """Track's record, with the stored fields that its export lacks and the stored spelling of each empty value."""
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
    """Eagle's record, over what only a push gave. Without a fetched record, the stored one stands."""
    if not fetched:
        return stored
    legislation = refreshed_legislation(stored, fetched)
    kept = {field: value for field, value in stored.items() if _outlives_a_fetch(field, fetched)}
    if has_blocks(stored):
        kept |= _pushed_fields(stored, legislation)
        eagle = kept | with_stored_references(fetched, stored) | legislation
    else:
        eagle = kept | with_stored_records(fetched, stored) | legislation
    if "read" in eagle:
        eagle["read"] = acl.in_stored_order(eagle["read"], stored.get("read"))
    return eagle


def _outlives_a_fetch(field: str, fetched: Row) -> bool:
    if field in PROPONENT_FIELDS and has_value(fetched.get("proponent")):
        return False  # a stored copy would hide a change of proponent
    return is_push_only(field)


def _pushed_fields(stored: Row, legislation: Row) -> Row:
    """The flat fields that a push leaves: its root fields, and those of the current block."""
    block: Row = next((value for field, value in legislation.items() if is_block(field)), {})
    root = {field: value for field, value in stored.items() if field in _KEPT_ROOT_FIELDS}
    return root | {field: value for field, value in block.items() if field not in ROOT_FIELDS}
