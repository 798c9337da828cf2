"""Build a document row from Eagle's record, merge it onto the stored row, and cap it at its project."""

from __future__ import annotations

import re
import reprlib
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, Final

from ops.model import acl
from ops.model.rows import BadRecord, Row
from ops.model.values import record_id, reference, to_number, to_timestamp

LIST_FIELDS: Final = {
    "type": "typeId",
    "milestone": "milestoneId",
    "projectPhase": "projectPhaseId",
    "documentAuthorType": "documentAuthorTypeId",
}
# Row field -> Eagle field. Eagle's own s3Key is null on every document; internalURL has the key.
_TEXT_FIELDS: Final = {
    "displayName": "displayName",
    "documentFileName": "documentFileName",
    "description": "description",
    "documentAuthor": "documentAuthor",
    "documentSource": "documentSource",
    "region": "region",
    "eaoStatus": "eaoStatus",
    "orcsClassification": "orcsClassification",
    "edrmsRecordNumber": "edrmsRecordNumber",
    "s3Key": "internalURL",
    "mimeType": "internalMime",
    "fileExt": "internalExt",
}
# Eagle's contentExtracted describes Eagle's own index. A new row has no chunks in DEMI.
NOT_EXTRACTED: Final = {
    "contentExtracted": False,
    "contentExtractedAt": None,
    "contentPageCount": 0,
    "contentExtractionError": None,
}
EXTRACTION: Final = frozenset(
    {*NOT_EXTRACTED, "pageNumbered", "pageCount", "extraction", "extractionMethod", "pdfTitle"}
)
# JavaScript's white space, which the app's sort key collapses. Unlike Python's, it has U+FEFF and no control codes.
_WHITE_SPACE: Final = re.compile(r"(?:[^\S\x1c-\x1f\x85]|\ufeff)+")
_LEADING_PUNCTUATION: Final = re.compile(r"[\W_]*")
_DIGITS: Final = re.compile(r"[0-9]+")
_NOT_ASCII: Final = re.compile(r"[^\x00-\x7f]")


def parent_ref(record: Row) -> str | None:
    """Return the id of the project or notification that an Eagle document names."""
    return reference(record.get("project")) if isinstance(record, dict) else None


def list_labels(items: Iterable[Row]) -> dict[str, str]:
    """Return the names of Eagle's List items, by id."""
    return {item["_id"]: item["name"] for item in items if isinstance(item.get("name"), str)}


def build_document(record: Row, project_id: str, labels: Mapping[str, str]) -> Row:
    """Build the fields of a document that the seed owns. `labels` maps List ids to their names."""
    document_id = record_id(record, "Eagle document")
    row: Row = {"id": document_id, "eagleId": document_id, "projectId": project_id, "sourceSystem": "eagle"}
    for field, eagle_field in _TEXT_FIELDS.items():
        value = record.get(eagle_field) or ""
        row[field] = value if type(value) is str else _number_as_text(value, eagle_field, document_id)
    for label_field, id_field in LIST_FIELDS.items():
        row[id_field] = list_id = reference(record.get(label_field))
        row[label_field] = list_id and (labels.get(list_id) or list_id)
    row["displayName"] = name = row["displayName"] or row["documentFileName"]
    row["displayNameSort"] = sort_name(name)
    row["fileExt"] = row["fileExt"].removeprefix(".").lower()
    row["fileSize"] = to_number(record.get("internalSize"))
    row["datePosted"] = to_timestamp(record.get("datePosted"))
    row["dateUploaded"] = to_timestamp(record.get("dateUploaded"))
    row["isFeatured"] = record.get("isFeatured") is True
    row["legislation"] = record.get("legislation") or None
    row["sortOrder"] = to_number(record.get("sortOrder"))
    row["uploadSha256"] = record.get("internalOriginalSha256") or None
    row["read"] = read = acl.from_upstream(record.get("read"))
    row["ownRead"] = read.copy()
    row["isPublished"] = acl.is_public(read)
    return row


def merge_document(built: Row, stored: Row | None, parent: Row | None) -> Row:
    """Return the row to store. `parent` is the project's row, or None under a notification, which caps nothing."""
    read = built["read"] if parent is None else acl.cap(built["read"], parent.get("read"))
    if stored is None:
        return acl.with_read(built | NOT_EXTRACTED, read)
    if acl.is_sealed(stored) or stored.get("sourceSystem") == "demi":
        return dict(stored)

    row = stored | built
    row["eagleId"] = stored.get("eagleId") or built["eagleId"]
    if not built.get("uploadSha256") and stored.get("uploadSha256") and stored.get("s3Key") == built.get("s3Key"):
        row["uploadSha256"] = stored["uploadSha256"]  # pushes carry the hash; the public search may not
    # The app's cascade rebuilds read from ownRead, so ownRead is capped too, or the next cascade would lift the hold.
    own = acl.cap(built["ownRead"], own_read(stored)) if acl.is_held(stored) else built["ownRead"]
    row["ownRead"] = acl.in_stored_order(own, stored.get("ownRead"))
    row["read"] = acl.in_stored_order(acl.capped_by_hold_and_delete(read, stored), stored.get("read"))
    row["isPublished"] = acl.is_public(row["read"])
    return row


def cap_document(stored: Row, parent_read: object) -> Row:
    """Cap a document as the app's cascade does, but never widen it. `ownRead` is kept, so the app can widen it."""
    current = stored.get("read")
    if not isinstance(current, list) or acl.is_sealed(stored) or not acl.is_wider(current, parent_read):
        return dict(stored)
    own = own_read(stored)
    read = acl.cap(acl.from_upstream(own) if stored.get("sourceSystem") == "eagle" else own, parent_read)
    if stored.get("isDeleted"):
        read = acl.cap(read, acl.read_for(acl.STAFF))
    if acl.is_wider(read, current):
        read = acl.cap(read, current)
    return acl.with_read(stored | {"ownRead": own}, read)


def no_wider_than(row: Row, limit: Row, *, keeps_own: bool = True) -> Row:
    """Return `row` with its read and ownRead capped at `limit`'s. `keeps_own` is for documents, which have ownRead."""
    read = acl.narrowed(row.get("read"), limit.get("read"))
    own = acl.narrowed(own_read(row), own_read(limit))
    is_narrowed = read != row.get("read")
    if keeps_own and (is_narrowed or own != own_read(row)):
        row = row | {"ownRead": own}  # without ownRead, the app could never widen the document again
    return acl.with_read(row, read) if is_narrowed else dict(row)


def is_scan_cleared(document: Row) -> bool:
    """Say whether the virus scan has passed the document, or never applied. The indexer pulls no other."""
    status = document.get("scanStatus")
    return not isinstance(status, str) or status == "clean"


def own_read(row: Row) -> Any:
    """Return the document's own ACL: its `read` before its project capped it."""
    own = row.get("ownRead")
    return own if isinstance(own, list) and own else row.get("read")


def sort_name(name: str) -> str:
    """Return the app's sort key for a name: no case or accents, and "Item 2" before "Item 10"."""
    if not name.isascii():
        name = _NOT_ASCII.sub(_drop_accent, unicodedata.normalize("NFKD", name))
    name = _WHITE_SPACE.sub(" ", name.lower()).strip(" ")
    if not name[:1].isalnum():
        name = _LEADING_PUNCTUATION.sub("", name, count=1)
    return _DIGITS.sub(lambda digits: digits[0].zfill(12), name)


def _drop_accent(character: re.Match[str]) -> str:
    return "" if unicodedata.category(character[0]).startswith("M") else character[0]


def _number_as_text(value: object, field: str, document_id: str) -> str:
    number = to_number(value)
    if number is None:
        raise BadRecord(f"Eagle document {document_id}: {field} should be text, not {reprlib.repr(value)}")
    return str(number)


SEED_FIELDS: Final = frozenset(build_document({"_id": "any"}, "any", {}))
