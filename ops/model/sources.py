"""Normalize Track's and Eagle's project records into the flat shape that a row keeps under `sources`."""

from __future__ import annotations

import re
import reprlib
from typing import Final

from ops.model.rows import BadRecord, Row
from ops.model.values import as_object, has_value, record_id, reference, to_number

# Track's API has these and its export file doesn't, so their absence doesn't mean that they were cleared.
TRACK_API_ONLY: Final = ("ea_certificate", "eac_signed", "eac_expires")
_TRACK_PLAIN: Final = (
    *("name", "description", "epic_guid", "latitude", "longitude", "address", "abbreviation", "is_active"),
    *TRACK_API_ONLY,
)
_TRACK_NAMED: Final = ("proponent", "sub_type", "type", "project_state")
_TRUTH_VALUES: Final = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}

YEAR_FIELDS: Final = ("currentLegislationYear", "legislationYearList")
PROPONENT_FIELDS: Final = ("proponentId", "proponentName")
REVIEW_LISTS: Final = ("reviewExtensions", "reviewSuspensions")
_BLOCK: Final = re.compile(r"legislation_[0-9]{4}")
_NEVER_FROM_A_BLOCK: Final = ("_id", "read", "write", "delete", "isDeleted")
# Eagle keeps these on the project itself, and every other field in a block for each Act.
ROOT_FIELDS: Final = frozenset(
    {*_NEVER_FROM_A_BLOCK, *YEAR_FIELDS, "pins", "pinsRead", "pinsHistory", "links", "featuredDocuments"}
    | {"projectCAC", "projectCACPublished", "cacEmail", "cacMembers"}
    | {"_schemaName", "_updatedBy", "_addedBy", "_deletedBy", "__v", "score"}
)


def flatten_track(api_record: Row) -> Row:
    """Convert a record from Track's API to the shape of Track's export file."""
    flat: Row = {"track_project_id": track_id(api_record, "id")}
    flat |= {field: api_record.get(field) for field in _TRACK_PLAIN}
    for field in _TRACK_NAMED:
        value = api_record.get(field)
        flat[f"{field}_name"] = value.get("name") if isinstance(value, dict) else value
    return flat


def clean_track(record: Row) -> Row:
    """Normalize a flat Track record's types and blanks, even if a spreadsheet saved every value as text."""
    project_id = track_id(record)
    clean = {field: value if has_value(value) else None for field, value in record.items()}
    clean["track_project_id"] = project_id
    if "epic_guid" in record:
        clean["epic_guid"] = _guid(record["epic_guid"], project_id)
    if clean.get("is_active") is not None:
        clean["is_active"] = _is_active(record["is_active"], project_id)
    return clean


def _guid(guid: object, project_id: int) -> str:
    """Return the guid trimmed, and in lower case if it is an Eagle id."""
    if guid is not None and not isinstance(guid, str):
        raise BadRecord(f"Track project {project_id}: epic_guid should be text, not {reprlib.repr(guid)}")
    text = (guid or "").strip()
    return text.lower() if re.fullmatch("[0-9A-Fa-f]{24}", text) else text


def _is_active(value: object, project_id: int) -> bool:
    truth = _TRUTH_VALUES.get(str(value).strip().lower())
    if truth is None:
        raise BadRecord(f"Track project {project_id}: is_active should be true or false, not {reprlib.repr(value)}")
    return truth


def track_id(record: object, field: str = "track_project_id") -> int:
    if not isinstance(record, dict):
        raise BadRecord(f"Track project {reprlib.repr(record)} is not a JSON object")
    number = to_number(record.get(field))
    if not isinstance(number, int) or number < 0:
        raise BadRecord(
            f"Track project named {reprlib.repr(record.get('name'))} has no usable {field}: "
            f"expected a whole number, got {reprlib.repr(record.get(field))}"
        )
    return number


def flatten_eagle(record: Row) -> Row:
    """Return an Eagle project with its current block's fields at the top level, and its proponent's id and name."""
    eagle_id = record_id(record, "Eagle project")
    blocks = {field: block for field, block in record.items() if is_block(field) and as_object(block)}
    year = str(record.get("currentLegislationYear")).removeprefix("legislation_")
    named = [block for block in blocks.values() if has_value(block.get("name"))]
    block = blocks.get(f"legislation_{year}") or (named[0] if len(named) == 1 else None)
    if block is None:
        if blocks and not has_value(record.get("name")):
            raise BadRecord(f"Eagle project {eagle_id}: nothing says which of {', '.join(blocks)} is current")
        return with_proponent(record)
    inner = {field: value for field, value in block.items() if field not in _NEVER_FROM_A_BLOCK}
    root = {field: value for field, value in record.items() if field in ROOT_FIELDS or is_block(field)}
    return with_proponent(inner | root)


def with_proponent(record: Row) -> Row:
    """Fill `proponentId` and `proponentName`, which a push gives, from `proponent`, which the public search gives."""
    if has_value(record.get("proponentId")):
        return record
    proponent = record.get("proponent")
    found = {"proponentId": reference(proponent), "proponentName": as_object(proponent).get("name")}
    return record | {
        field: value for field, value in found.items() if has_value(value) and not has_value(record.get(field))
    }


def is_block(field: str) -> bool:
    """Say whether the field is a legislation block: the project's details under one Act, like `legislation_2018`."""
    return _BLOCK.fullmatch(field) is not None


def source(row: Row, name: str) -> Row:
    """Return `sources.<name>`, the row's stored upstream record, or `{}` if there is none."""
    return as_object(as_object(row.get("sources")).get(name))
