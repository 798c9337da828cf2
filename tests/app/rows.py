"""How the app rebuilds a document's row, dropping whatever it doesn't know, and which of several rows counts."""

import re

from tests.app import acl, projects
from tests.app.values import names, number, only, timestamp

LIST_REFS = ("type", "milestone", "projectPhase", "documentAuthorType")
PARENT_FIELDS = ("projectId", *(f"{name}Id" for name in LIST_REFS))
UNEXTRACTED = {
    "contentExtracted": False,
    "contentExtractedAt": None,
    "contentPageCount": 0,
    "contentExtractionError": None,
}


_DOCUMENT_TEXTS = names(
    "documentFileName description documentAuthor documentSource region eaoStatus orcsClassification edrmsRecordNumber"
)
_DOCUMENT_CARRIED = names(
    """contentExtracted contentExtractedAt contentPageCount contentExtractionError pageNumbered pageCount extraction
    extractionMethod chunkIngestFailures chunkIngestFailedAt pdfTitle levelHeldAt syncOut syncVersion sealedAt vis
    eaglePushedAt parentFieldsPending parentFieldsPendingAt movedFromProjectId movedFromEtag"""
)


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
        "fileSize": number(record.get("internalSize")),
        "isFeatured": record.get("isFeatured") is True,
        "uploadSha256": record.get("internalOriginalSha256"),
    }
    row |= {field: record.get(field) or "" for field in _DOCUMENT_TEXTS}
    row |= {field: record.get(field) for field in ("legislation", "sortOrder")}
    row |= {field: timestamp(record.get(field)) for field in ("datePosted", "dateUploaded")}
    for field in LIST_REFS:
        row |= {f"{field}Id": record.get(field), field: labels.get(record.get(field), record.get(field))}
    row |= UNEXTRACTED | only(stored, _DOCUMENT_CARRIED)
    row["ownRead"] = acl.base(record.get("read"))
    row["read"] = row["ownRead"]
    if stored.get("levelHeldAt"):
        row["read"] = acl.cap(row["read"], stored.get("read"))
        row["ownRead"] = acl.cap(row["ownRead"], acl.own_read(stored))
    return row


def known_part(container, row):
    """The fields that would be in the row after a push that changed nothing."""
    if container == "documents":
        known = {*document_from({"_id": ""}, "", {}, {}), *_DOCUMENT_CARRIED, "isPublished", "isDeleted", "updatedAt"}
        return only(row, known)
    return only(row, projects.known_fields(row))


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
