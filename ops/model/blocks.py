"""Refresh a project's current legislation block (`legislation_<year>`) from Eagle's public search.

A push stores a block for each Act, and the public search gives only the current one's fields, flat. The app rebuilds a
row from its blocks, so a stale block would bring the old values back.
"""

from __future__ import annotations

from typing import Final

from ops.model.references import with_stored_references
from ops.model.rows import Row
from ops.model.sources import PROPONENT_FIELDS, ROOT_FIELDS, YEAR_FIELDS, is_block
from ops.model.values import as_list, as_object, has_value, reference, to_number

# When one of these List items is cleared, Eagle's search omits the field instead of giving null.
_OMITTED_WHEN_EMPTY: Final = ("currentPhaseName", "eacDecision")


def has_blocks(record: Row) -> bool:
    return any(is_block(field) and as_object(block) for field, block in record.items())


def refreshed_legislation(stored: Row, fetched: Row) -> Row:
    """Return the year fields and current block that a row, or its `sources.eagle`, should have after this fetch.

    A project that was never pushed has neither, and gets neither.
    """
    year = _current_year(stored, fetched)
    if year is None or has_blocks(fetched) or not (has_blocks(stored) or stored.keys() & YEAR_FIELDS):
        return {}
    key = f"legislation_{year}"
    fields = {"currentLegislationYear": key, "legislationYearList": _with_year(stored.get("legislationYearList"), year)}
    if not has_blocks(stored):
        return {} if fetched.keys() & YEAR_FIELDS else fields
    return fields | {key: _refreshed_block(as_object(stored.get(key)), fetched)}


def _current_year(stored: Row, fetched: Row) -> int | None:
    stored_year = str(stored.get("currentLegislationYear")).removeprefix("legislation_")
    for year in map(to_number, (fetched.get("legislationYear"), stored_year)):
        if isinstance(year, int) and is_block(f"legislation_{year}"):
            return year
    return None


def _with_year(listed: object, year: int) -> object:
    years = [number for number in map(to_number, as_list(listed)) if number is not None]
    return listed if year in years else sorted([*years, year])


def _refreshed_block(block: Row, fetched: Row) -> Row:
    cleared = {field: None for field in _OMITTED_WHEN_EMPTY if has_value(block.get(field))}
    content = {
        field: value
        for field, value in fetched.items()
        if field not in ROOT_FIELDS and field not in PROPONENT_FIELDS and not is_block(field)
    }
    return block | cleared | with_stored_references(content, block) | _proponent_fields(block, fetched)


def _proponent_fields(block: Row, fetched: Row) -> Row:
    """Return new values for the block's `proponentId` and `proponentName`, which the app prefers to `proponent`."""
    fields: Row = {field: fetched[field] for field in PROPONENT_FIELDS if field in fetched}
    if "proponent" in fetched and reference(fetched["proponent"]) != reference(block.get("proponentId")):
        fields = dict.fromkeys(PROPONENT_FIELDS) | fields
    return {field: value for field, value in fields.items() if field in block}
