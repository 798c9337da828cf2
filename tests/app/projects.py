"""How the app rebuilds a project's row from its sources. Whatever it doesn't know is dropped."""

from tests.app.assessments import derived_fields
from tests.app.values import has_value, id_of, is_block, is_cleared, names, only, point, timestamp, without

# Each field of a project that both sources have, with its name in Track and in Eagle.
_JOINED = {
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
_COPIED_FROM_EAGLE = names(
    """eaStatus eacDecision decisionDate currentPhaseName phaseHistory legislation legislationYear review180Start
    review45Start reviewExtensions reviewSuspensions substitution CEAAInvolvement CEAALink applicableRegulation build
    dateAdded dateUpdated projectLead projectLeadEmail projectLeadPhone responsibleEPD responsibleEPDEmail
    responsibleEPDPhone complianceLead execProjectDirector eaoMember sector commodity region fedElecDist provElecDist
    projectCAC projectCACPublished cacEmail proponentId pins pinsRead featuredDocuments overallProgress code
    nameSearchTerms CELead CELeadEmail CELeadPhone projectLeadId responsibleEPDId projLead addedBy intake
    dateCommentsOpen dateCommentsClosed duration isTermsAgreed primaryContact proMember eaStatusDate projectStatusDate
    activeDate substantially substantiallyDate hasMetCommentPeriods dispute disputeDate currentLegislationYear
    legislationYearList"""
)
_ROOT = names(
    """_id read write delete pins pinsRead pinsHistory links featuredDocuments projectCAC projectCACPublished cacMembers
    cacEmail _schemaName _updatedBy _addedBy _deletedBy isDeleted __v score currentLegislationYear
    legislationYearList"""
)
_CARRIED = names(
    """id trackProjectId eagleId sourceSystem sources read isPublished isDeleted sealedAt vis shortCode shortCodeSource
    legacyShortCodes shortLinkUrl tags levelHeldAt documentPhases syncOut syncVersion eaglePushedAt trackPushedAt
    cascadePendingAt staffEditedAt demiOwnedAt foldedInto staffNotes staffAssignments externalIds capitalInvestments
    phases works legislationTransitions regionalDistrict municipality electoralDistrict assessments phaseIds activeWork
    updatedAt"""
)
_KEPT_WITHOUT_A_NEW_VALUE = names("proponentId proponentName applicableRegulation featuredDocuments")
_REVIEW_LISTS = names("reviewExtensions reviewSuspensions")
_FILLED_EVEN_IF_EMPTY = _REVIEW_LISTS | {"pins", "pinsRead"}
_FILLED_ONCE = _FILLED_EVEN_IF_EMPTY | {"projectCAC", "projectCACPublished", "cacEmail"}
_TRIMMED = names("sector projectSubType proponentName")
_CLEARABLE_DATES = names(
    """dateUpdated decisionDate eaStatusDate projectStatusDate substantiallyDate disputeDate activeDate review180Start
    review45Start"""
)


def project_from(stored, sources):
    """The row with new `sources` laid over it. Its `read` is left to the caller."""
    sources = stored.get("sources", {}) | sources
    if sources.get("eagle"):
        sources["eagle"] = _with_proponent(_flattened(sources["eagle"]))
    track = sources.get("track") or {}
    eagle = sources.get("eagle") or {}
    row = only(stored, _CARRIED | _KEPT_WITHOUT_A_NEW_VALUE) | {"sources": sources}
    if stored.get("demiOwnedAt"):
        row |= _copied(stored) | only(stored, {*_JOINED, "centroid"}) | _joined(track, {})
    else:
        row |= _from_eagle(eagle) | _joined(track, eagle) | only(stored, _FILLED_ONCE)
    edited = stored.get("staffEditedAt") or {}
    row = without(row, *edited) | only(stored, edited)
    return _with_sort_keys(row | derived_fields(row))


def known_fields(row):
    return {*_CARRIED, *_JOINED, *_copied(row), "centroid", "eacDecisionSort"}


def _flattened(record):
    """One legislation block in place of the flat fields."""
    blocks = {key: block for key, block in record.items() if is_block(key)}
    named = [block for block in blocks.values() if block and block.get("name")]
    current = blocks.get(record.get("currentLegislationYear")) or (named[0] if len(named) == 1 else None)
    return without(current, *_ROOT) | only(record, _ROOT) | blocks if current else record


def _with_proponent(record):
    proponent = record.get("proponent")
    if has_value(record.get("proponentId")) or not id_of(proponent):
        return record
    record = record | {"proponentId": str(id_of(proponent))}
    if isinstance(proponent, dict) and proponent.get("name") and not record.get("proponentName"):
        record["proponentName"] = proponent["name"]
    return record


def _copied(row):
    return {field: value for field, value in row.items() if field in _COPIED_FROM_EAGLE or is_block(field)}


def _from_eagle(record):
    fields = {}
    for field, value in _copied(record).items():
        if is_block(field) and value:
            fields[field] = _without_cleared_dates(without(value, *_REVIEW_LISTS))
        elif has_value(value) or (value == [] and field in _FILLED_EVEN_IF_EMPTY):
            fields[field] = _trimmed(field, value)
    if "pins" in fields:
        fields["pins"] = list(map(id_of, fields["pins"]))
    return _without_cleared_dates(fields)


def _joined(track, eagle):
    fields = {}
    for field, (in_track, in_eagle) in _JOINED.items():
        values = [track.get(in_track), eagle.get(in_eagle)]
        if field == "projectState":
            values.reverse()
        if found := list(filter(has_value, values)):
            fields[field] = _trimmed(field, found[0])
    if centroid := point(track.get("longitude"), track.get("latitude")) or _eagles_point(eagle.get("centroid")):
        fields["centroid"] = centroid
    return fields


def _eagles_point(centroid):
    match centroid:
        case [longitude, latitude] | {"coordinates": [longitude, latitude]}:
            return point(longitude, latitude)
    return None


def _trimmed(field, value):
    return value.strip() if field in _TRIMMED and isinstance(value, str) else value


def _without_cleared_dates(fields):
    return fields | {field: None for field in _CLEARABLE_DATES if is_cleared(fields.get(field))}


def _with_sort_keys(row):
    fills = dict.fromkeys(("proponentName", "projectType", "sector", "region"))
    fills["dateUpdated"] = timestamp(row.get("dateAdded"))
    phase = row.get("currentPhaseName")
    decision = row.get("eacDecision")
    keys = {
        "currentPhaseName": {"name": None} | (phase if isinstance(phase, dict) else {"_id": phase}),
        "eacDecisionSort": decision.get("name") if isinstance(decision, dict) else None,
    }
    return fills | row | keys
