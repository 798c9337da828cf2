"""The mapping from Track's and Eagle's fields to a project row's."""

from __future__ import annotations

from typing import Any, Final

from ops.model.coordinates import find_centroid
from ops.model.rows import Row
from ops.model.sources import REVIEW_LISTS, is_block, with_proponent
from ops.model.values import has_value, is_cleared_date, reference

# Row field -> (Track field, Eagle field). The first with a value wins, except in EAGLE_FIRST.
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
EAGLE_FIRST: Final = frozenset({"projectState"})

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
# Staff manage these in DEMI. Eagle gives only their first value.
FILL_ONLY: Final = frozenset({"pins", "pinsRead", *REVIEW_LISTS, "projectCAC", "projectCACPublished", "cacEmail"})
_TRIMMED: Final = frozenset({"sector", "projectSubType", "proponentName"})
_DATES: Final = frozenset(
    {"dateUpdated", "decisionDate", "eaStatusDate", "projectStatusDate", "substantiallyDate", "disputeDate"}
    | {"activeDate", "review180Start", "review45Start"}
)
_KEPT_WHEN_EMPTY: Final = ("pins", "pinsRead", *REVIEW_LISTS)


def joined_fields(track: Row, eagle: Row) -> Row:
    """Return the fields that either source can give, and the centroid. Pass `{}` for a missing source."""
    eagle = with_proponent(eagle)  # an older sources.eagle may lack proponentName
    fields: Row = {}
    for field, (track_field, eagle_field) in JOINED.items():
        values = [track.get(track_field), eagle.get(eagle_field) if eagle_field else None]
        if field in EAGLE_FIRST:
            values.reverse()
        if found := [value for value in values if has_value(value)]:
            fields[field] = _cleaned(field, found[0])
    if point := find_centroid(track, eagle).point:
        fields["centroid"] = point
    return fields


def copied_fields(eagle: Row) -> Row:
    """Return the fields that only Eagle gives."""
    fields = {field: _cleaned(field, eagle[field]) for field in COPIED if has_value(eagle.get(field))}
    fields |= {field: [] for field in _KEPT_WHEN_EMPTY if eagle.get(field) == []}
    if isinstance(fields.get("pins"), list):
        fields["pins"] = [pin_id for pin in fields["pins"] if (pin_id := reference(pin))]
    return fields | {
        field: _block_for_row(block) for field, block in eagle.items() if is_block(field) and isinstance(block, dict)
    }


def _block_for_row(block: Row) -> Row:
    """Return a legislation block as the row stores it: no review lists, and null for cleared dates."""
    return {
        field: None if _is_cleared_date(field, value) else value
        for field, value in block.items()
        if field not in REVIEW_LISTS
    }


def _cleaned(field: str, value: Any) -> Any:
    if field in _TRIMMED and isinstance(value, str):
        return value.strip()
    return None if _is_cleared_date(field, value) else value


def _is_cleared_date(field: str, value: object) -> bool:
    return field in _DATES and is_cleared_date(value)
