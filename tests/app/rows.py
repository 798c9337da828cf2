"""How the app rebuilds a whole row. Whatever it doesn't know is dropped."""

import re

from tests.app import acl

LIST_REFS = ("type", "milestone", "projectPhase", "documentAuthorType")
PARENT_FIELDS = ("projectId", *(f"{name}Id" for name in LIST_REFS))
UNEXTRACTED = {
    "contentExtracted": False,
    "contentExtractedAt": None,
    "contentPageCount": 0,
    "contentExtractionError": None,
}


def _names(text):
    return frozenset(text.split())


_DOCUMENT_TEXTS = _names(
    "documentFileName description documentAuthor documentSource region eaoStatus orcsClassification edrmsRecordNumber"
)
_DOCUMENT_CARRIED = _names(
    """contentExtracted contentExtractedAt contentPageCount contentExtractionError pageNumbered pageCount extraction
    extractionMethod chunkIngestFailures chunkIngestFailedAt pdfTitle levelHeldAt syncOut syncVersion sealedAt vis
    eaglePushedAt parentFieldsPending parentFieldsPendingAt movedFromProjectId movedFromEtag"""
)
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
_COPIED_FROM_EAGLE = _names(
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
# The model derives neither the centroid nor the assessments, so it keeps them as they are.
_PROJECT_CARRIED = _names(
    """id trackProjectId eagleId sourceSystem sources read isPublished isDeleted sealedAt vis shortCode shortCodeSource
    legacyShortCodes shortLinkUrl tags levelHeldAt documentPhases syncOut syncVersion eaglePushedAt trackPushedAt
    cascadePendingAt staffEditedAt demiOwnedAt foldedInto staffNotes staffAssignments externalIds capitalInvestments
    phases works legislationTransitions regionalDistrict municipality electoralDistrict centroid eacDecisionSort
    assessments phaseIds activeWork proponentId proponentName applicableRegulation featuredDocuments updatedAt"""
)
_SORT_KEYS = dict.fromkeys(("proponentName", "projectType", "sector", "region", "dateUpdated", "eacDecisionSort"))


def document_from(record, project_id, labels, stored):
    """The row for Eagle's record, before its project caps it. `stored` is {} for a new document."""
    name = record.get("displayName") or record.get("documentFileName") or ""
    row = {
        "id": record["_id"],
        "eagleId": record["_id"],
        "projectId": project_id,
        "sourceSystem": "eagle",
        "displayName": name,
        "displayNameSort": re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name.lower()),
        "s3Key": record.get("internalURL") or "",
        "mimeType": record.get("internalMime") or "",
        "fileExt": (record.get("internalExt") or "").removeprefix(".").lower(),
        "fileSize": record.get("internalSize"),
        "isFeatured": record.get("isFeatured") is True,
        "uploadSha256": record.get("internalOriginalSha256"),
    }
    row |= {field: record.get(field) or "" for field in _DOCUMENT_TEXTS}
    row |= {field: record.get(field) for field in ("datePosted", "dateUploaded", "legislation", "sortOrder")}
    for field in LIST_REFS:
        row |= {f"{field}Id": record.get(field), field: labels.get(record.get(field), record.get(field))}
    row |= UNEXTRACTED | _only(stored, _DOCUMENT_CARRIED)
    row["ownRead"] = acl.base(record.get("read"))
    row["read"] = row["ownRead"]
    if stored.get("levelHeldAt"):
        row["read"] = acl.cap(row["read"], stored.get("read"))
        row["ownRead"] = acl.cap(row["ownRead"], acl.own_read(stored))
    return row


def project_from(stored, sources):
    """The row with new `sources` laid over it. Its `read` is left to the caller."""
    sources = stored.get("sources", {}) | sources
    track = sources.get("track") or {}
    eagle = sources.get("eagle") or {}
    from_eagle = stored if stored.get("demiOwnedAt") else eagle
    row = _SORT_KEYS | _only(stored, _PROJECT_CARRIED) | {"sources": sources}
    row |= {field: value for field, value in from_eagle.items() if _is_copied(field) and _has_value(value)}
    for field, (in_track, in_eagle) in _JOINED.items():
        values = [track.get(in_track), eagle.get(in_eagle)]
        if field == "projectState":
            values.reverse()
        if found := list(filter(_has_value, values)):
            row[field] = found[0]
    return row | _only(stored, stored.get("staffEditedAt") or {})


def known_part(container, row):
    """The fields that would be in the row after a push that changed nothing."""
    if container == "documents":
        known = {*document_from({"_id": ""}, "", {}, {}), *_DOCUMENT_CARRIED, "isPublished", "isDeleted", "updatedAt"}
        return _only(row, known)
    return _only(row, {*_PROJECT_CARRIED, *_JOINED, *filter(_is_copied, row)})


def current_copy(copies):
    """Of a document's copies, the one whose marker names another."""
    places = [copy.get("projectId") for copy in copies]
    marked = [copy for copy in copies if copy.get("movedFromEtag") and copy.get("movedFromProjectId") in places]
    return next(iter(marked or copies), None)


def main_row(projects):
    """Of the rows that name one Eagle project, the Track row before its twin."""
    return min(projects, key=lambda row: row["id"].startswith("eagle-"), default=None)


def parent_fields(row):
    return {field: row.get(field) for field in PARENT_FIELDS}


def _only(row, fields):
    return {field: value for field, value in row.items() if field in fields}


def _is_copied(field):
    return field in _COPIED_FROM_EAGLE or re.fullmatch(r"legislation_\d{4}", field)


def _has_value(value):
    return value is not None and value != [] and not (isinstance(value, str) and not value.strip())
