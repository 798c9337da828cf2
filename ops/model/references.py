"""Keep the stored form of a reference. Eagle sends an id, a short record or a whole one, and each means the same."""

from __future__ import annotations

from ops.model.rows import Row
from ops.model.sources import REVIEW_LISTS
from ops.model.values import as_object, reference


def with_stored_references(fetched: Row, stored: Row) -> Row:
    """Return `fetched`, with the stored form of each reference that still names the same record."""
    return {
        # An entry of a review list has an id too, but is the record itself.
        field: stored[field] if field not in REVIEW_LISTS and _is_same_reference(value, stored.get(field)) else value
        for field, value in fetched.items()
    }


def with_stored_records(fetched: Row, stored: Row) -> Row:
    """Return `fetched`, with the stored record wherever `fetched` has only that record's id."""
    bare_ids = {field: value for field, value in fetched.items() if _is_bare(value)}
    return fetched | with_stored_references(bare_ids, stored)


def _is_same_reference(fetched: object, stored: object) -> bool:
    """Say whether both have the same id, and the record wasn't renamed. Lists must agree item by item."""
    if isinstance(fetched, list) and isinstance(stored, list):
        return len(fetched) == len(stored) and all(map(_is_same_reference, fetched, stored))
    if not (isinstance(fetched, dict) or isinstance(stored, dict)):
        return isinstance(fetched, str) and fetched == stored
    new_name, old_name = as_object(fetched).get("name"), as_object(stored).get("name")
    is_renamed = bool(new_name and old_name) and new_name != old_name
    return reference(fetched) is not None and reference(fetched) == reference(stored) and not is_renamed


def _is_bare(value: object) -> bool:
    return all(map(_is_bare, value)) if isinstance(value, list) else isinstance(value, str)
