"""Which fields of a project row come from Track and Eagle, and how."""

from __future__ import annotations

from typing import Any, Final

from ops.model.coordinates import find_centroid
from ops.model.rows import Row
from ops.model.sources import is_block
from ops.model.values import as_object, has_value, is_cleared_date, reference

# Row field -> (Track field, Eagle field). The first with a value wins, except in _EAGLE_FIRST.
JOINED: Final[dict[str, tuple[str, str | None]]] = {
    "name": ("name", "name"),
    "description": ("description", "description"),
    "projectType": ("type_name", "type"),
    "projectSubType": ("sub_type_name", None),
    "proponentName": ("proponent_name", "proponentName"),
    "projectState": ("project_state_name", "status"),
    "abbreviation": ("abbreviation", "shortName"),
    "address": ("address", "location"),
    "isActive": ("is_active", "activeStatus"),
    "eaCertificate": ("ea_certificate", None),
    "eacSigned": ("eac_signed", None),
    "eacExpires": ("eac_expires", None),
}
_EAGLE_FIRST: Final = frozenset({"projectState"})

COPIED: Final = (
    *("eaStatus", "eacDecision", "decisionDate", "currentPhaseName", "phaseHistory", "overallProgress"),
    *("legislation", "legislationYear", "currentLegislationYear", "legislationYearList", "applicableRegulation"),
    *("review180Start", "review45Start", "reviewExtensions", "reviewSuspensions"),
    *("substitution", "CEAAInvolvement", "CEAALink", "build", "code", "nameSearchTerms"),
    *("dateAdded", "dateUpdated", "eaStatusDate", "projectStatusDate", "activeDate"),
    *("projectLead", "projectLeadEmail", "projectLeadPhone", "projectLeadId", "projLead"),
    *("responsibleEPD", "responsibleEPDEmail", "responsibleEPDPhone", "responsibleEPDId"),
    *("CELead", "CELeadEmail", "CELeadPhone", "complianceLead", "execProjectDirector", "eaoMember"),
    *("proponentId", "primaryContact", "proMember", "addedBy", "intake", "isTermsAgreed"),
    *("sector", "commodity", "region", "fedElecDist", "provElecDist"),
    *("projectCAC", "projectCACPublished", "cacEmail", "pins", "pinsRead", "featuredDocuments"),
    *("dateCommentsOpen", "dateCommentsClosed", "duration", "hasMetCommentPeriods"),
    *("substantially", "substantiallyDate", "dispute", "disputeDate"),
)
_TRIMMED: Final = frozenset({"sector", "projectSubType", "proponentName"})
_DATES: Final = frozenset(
    {"dateUpdated", "decisionDate", "eaStatusDate", "projectStatusDate", "substantiallyDate", "disputeDate"}
    | {"activeDate", "review180Start", "review45Start"}
)
_REVIEW_LISTS: Final = ("reviewExtensions", "reviewSuspensions")


def joined_fields(track: Row, eagle: Row) -> Row:
    """The fields that either source can give, and the centroid. Pass `{}` for a source that is missing."""
    eagle = _with_proponent(eagle)
    fields: Row = {}
    for field, (track_field, eagle_field) in JOINED.items():
        values = [track.get(track_field), eagle.get(eagle_field) if eagle_field else None]
        if field in _EAGLE_FIRST:
            values.reverse()
        if found := [value for value in values if has_value(value)]:
            fields[field] = _cleaned(field, found[0])
    if point := find_centroid(track, eagle).point:
        fields["centroid"] = point
    return fields


def copied_fields(eagle: Row) -> Row:
    """The fields that only Eagle gives."""
    eagle = _with_proponent(eagle)
    fields = {field: _cleaned(field, eagle[field]) for field in COPIED if has_value(eagle.get(field))}
    if isinstance(fields.get("pins"), list):
        fields["pins"] = [pin_id for pin in fields["pins"] if (pin_id := reference(pin))]
    for field, block in eagle.items():
        if is_block(field) and isinstance(block, dict):
            fields[field] = {
                name: None if _is_cleared_date(name, value) else value
                for name, value in block.items()
                if name not in _REVIEW_LISTS
            }
    return fields


def _with_proponent(eagle: Row) -> Row:
    """The public search gives `proponent` where a push gives `proponentId` and `proponentName`."""
    if has_value(eagle.get("proponentId")):
        return eagle
    proponent, name = eagle.get("proponent"), eagle.get("proponentName")
    name = name if has_value(name) else as_object(proponent).get("name")
    return eagle | {"proponentId": reference(proponent), "proponentName": name}


def _cleaned(field: str, value: Any) -> Any:
    if field in _TRIMMED and isinstance(value, str):
        return value.strip()
    return None if _is_cleared_date(field, value) else value


def _is_cleared_date(field: str, value: object) -> bool:
    return field in _DATES and is_cleared_date(value)
