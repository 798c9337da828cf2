"""The rules for giving a document saved text that it lacks, and for taking those chunks away again."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ops.model import acl
from ops.model.changes import Change, Note, most_hidden
from ops.model.chunks import ParentFields, without_item_hash
from ops.model.documents import EXTRACTION, NOT_EXTRACTED
from ops.model.extraction import (
    claimed_chunks,
    extracted_at,
    has_failed,
    is_extracted,
    is_same_extraction,
    last_extracted_at,
)
from ops.model.naming import has_sealed_level
from ops.model.repairs import PutBack
from ops.model.restrictions import Restriction, Restrictions, has_seal
from ops.model.rows import Row
from ops.model.values import to_timestamp

_CLAIM_FIELDS = EXTRACTION - {"pdfTitle"}  # which describes the stored file, and not its text


@dataclass(frozen=True)
class SavedText:
    """One document's chunks as a source has them, with whatever else the source knows."""

    chunks: Sequence[Row]
    document: Row = field(default_factory=dict)  # its extraction fields and s3Key when the chunks were saved
    is_whole: bool = False  # only a backup can prove that
    as_of: str | None = None  # an extraction that ended after this is a newer one
    restrictions: Sequence[Restriction] = ()
    doubt: str = ""  # a reason of the source's own for a review
    is_mixed: bool = False  # the source has two extractions of it, and only a claim says how many chunks to expect

    @cached_property
    def digest(self) -> str:
        return _digest(sorted((chunk["id"], digest_of(chunk)) for chunk in self.chunks))


@dataclass(frozen=True)
class StoredText:
    """What Cosmos has of one document."""

    copies: list[Row]
    chunks: list[Row]
    restrictions: Restrictions


@dataclass(frozen=True)
class Recovery:
    """Text that a document may be given."""

    row: Row
    text: SavedText
    missing: list[Row]
    claim: Change | None
    doubts: list[str]  # if there are any, only a reviewed plan does it

    @property
    def work(self) -> PutBack:
        """The plan's entry. Its fingerprint changes with the text, and with all that a reviewer judged the row by."""
        judged = [self.row.get(name) for name in ("s3Key", *NOT_EXTRACTED)]
        fingerprint = _digest([self.text.digest, judged, self.doubts])
        return PutBack("new text", "documents", self.row["id"], len(self.missing), self.claim, fingerprint)


@dataclass(frozen=True)
class Addition:
    """The chunks that a run adds to one document, as its journal has them: without their text."""

    row: Row  # as it was before
    digests: dict[str, str]  # by chunk id, in the order of writing
    indexed: list[str]  # the chunks that had an index row already, which may be the last copy of their text

    @classmethod
    def of(cls, recovery: Recovery, indexed: Collection[str]) -> Addition:
        digests = {chunk["id"]: digest_of(chunk) for chunk in recovery.missing}
        return cls(recovery.row, digests, [id for id in digests if id in indexed])

    def made(self, chunk: Row) -> bool:
        return self.digests.get(chunk["id"]) == digest_of(chunk)


def digest_of(chunk: Row) -> str:
    """Return a digest of what an ingest writes to a chunk, and no stamp or takedown changes."""
    return _digest([chunk.get("content"), chunk.get("extractedAt")])


def decide_recovery(
    stored: StoredText, text: SavedText, held_too: Collection[str], fields: ParentFields, now: str
) -> Recovery | Note:
    """Say what a stored document needs of the text, or why it is left alone. Holds on `held_too` give way."""
    row = most_hidden(stored.copies)
    if why := next(_restricted(stored, text, held_too), None) or next(_obstacles(stored, text, fields), None):
        named = row_to_name(stored.copies, stored.restrictions, text.restrictions, text.chunks)
        return Note("documents", named, why, "blocked")
    present = {chunk["id"] for chunk in stored.chunks}
    missing = [chunk for chunk in text.chunks if chunk["id"] not in present]
    claim = _claim(row, text, now)
    return Recovery(row, text, missing, claim, list(_doubts(row, text, has_new_claim=claim is not None)))


def row_to_name(
    copies: Sequence[Row], restrictions: Restrictions, saved: Sequence[Restriction], chunks: Sequence[Row] = ()
) -> Row:
    """Return the row for a report to name. If the document is sealed, or was, that has only its id."""
    row = most_hidden(copies)
    is_sealed = has_seal([*restrictions.in_place(copies), *saved]) or any(map(has_sealed_level, chunks))
    return {"id": row["id"], "read": acl.read_for(acl.SEALED)} if is_sealed else row


def chunk_under(document: Row, chunk: Row, fields: ParentFields) -> Row:
    """Return the chunk with the document's read and parent fields. One that has them already stays exact."""
    result = chunk
    if fields.why_stale(chunk, fields.of(document)):
        # Dated by the row, on Cosmos's clock, so that the app's next stamp is newer whatever this machine's clock says.
        result = result | fields.stamp(document, to_timestamp(document["_ts"] * 1000) or "")
    read = acl.in_stored_order(document["read"], chunk.get("read"))
    if read != chunk.get("read") or chunk.get("isPublished") not in (None, acl.is_public(read)):
        result = acl.with_read(result, read)
    return chunk if result is chunk else without_item_hash(result)


def removable(addition: Addition, copies: Sequence[Row], chunks: Sequence[Row]) -> list[Row]:
    """Return the stored chunks that the addition made, and that no later extraction counts as its own.

    An ingest skips a chunk that it finds unchanged. So under a later claim, only those beyond its count are ours.
    """
    by_id = {chunk["id"]: chunk for chunk in chunks if addition.made(chunk)}
    ours = [by_id[id] for id in addition.digests if id in by_id]
    claimed = max((claimed_chunks(row) for row in copies if not is_same_extraction(row, addition.row)), default=0)
    others = len(chunks) - len(ours)
    counted_by_the_claim = max(claimed - others, 0)
    return ours[counted_by_the_claim:]


def _restricted(stored: StoredText, text: SavedText, held_too: Collection[str]) -> Iterator[str]:
    row, restrictions = stored.copies[0], stored.restrictions
    for each in restrictions.lost(text.restrictions, stored.copies):
        yield f"The backup shows {each}, which DEMI has lost"
    for each in restrictions.gone(text.restrictions, stored.copies):
        yield f"The backup shows {each}, which staff have lifted since. A new backup records that"
    in_place = restrictions.in_place(stored.copies)
    yield from (f"There is {each}" for each in in_place if each.kind != "hold")
    if any(map(has_sealed_level, [*stored.copies, *text.chunks])):
        yield "It is sealed, or was when its text was saved"
    for each in in_place:
        if row["id"] not in held_too and not (each.on == "project" and row.get("projectId") in held_too):
            yield f"There is {each}. If its text wasn't purged on purpose, name it in --ids"


def _obstacles(stored: StoredText, text: SavedText, fields: ParentFields) -> Iterator[str]:
    row, count = stored.copies[0], len(text.chunks)
    if len(stored.copies) > 1:
        yield "It has two copies. A seed finishes its move"
    if not (isinstance(row.get("read"), list) and row["read"]):
        yield "It has no read[] to give its chunks"
    if not count:
        yield "The source has no text of it"
    latest_ingest = "" if has_failed(row) else max(extracted_at(row), last_extracted_at(stored.chunks))
    if text.as_of and latest_ingest > text.as_of:
        yield "It has been extracted since the source's text was saved"
    expected = _expected_chunks(row, text)
    if not text.is_whole and expected not in (None, count):
        yield f"Its text is {expected:,} chunks, and the source has {count:,}"
    if text.is_mixed and expected is None:
        yield "The source has two extractions of it, and it claims neither"
    saved = {chunk["id"]: chunk.get("content") for chunk in text.chunks}
    if any(chunk["id"] not in saved or saved[chunk["id"]] != chunk.get("content") for chunk in stored.chunks):
        yield "It has chunks of another extraction"
    if any(map(fields.is_ahead, text.chunks)):
        yield "Its saved chunks have a higher parentFieldsVersion than CHUNK_PARENT_FIELDS_VERSION"


def _expected_chunks(row: Row, text: SavedText) -> int | None:
    """Return how many chunks the row claims, or else claimed when the text was saved. None if neither says."""
    if is_extracted(row):
        return claimed_chunks(row)
    return claimed_chunks(row) or claimed_chunks(text.document) or None


def _claim(row: Row, text: SavedText, now: str) -> Change | None:
    """Return the update by which the row claims the text, or None if it does already."""
    is_another = text.is_whole and not is_same_extraction(row, text.document)
    if is_extracted(row) and claimed_chunks(row) == len(text.chunks) and not is_another:
        return None
    if text.is_whole:
        values = {name: value for name, value in text.document.items() if name in _CLAIM_FIELDS}
    else:
        values = {"contentExtracted": True, "contentExtractedAt": last_extracted_at(text.chunks) or now}
    return Change(
        "documents", row, row | values | {"contentPageCount": len(text.chunks), "contentExtractionError": None}
    )


def _doubts(row: Row, text: SavedText, *, has_new_claim: bool) -> Iterator[str]:
    if not claimed_chunks(row):
        yield "It claims no text"
        if not text.is_whole:
            yield "Whether the source has all of its text is unknown, and it may mix two extractions"
    elif has_failed(row):
        yield "Its last extraction failed"
    elif has_new_claim:
        yield "It claims another extraction than the backup's"
    if "s3Key" in text.document and text.document["s3Key"] != row.get("s3Key"):
        yield "Its file key differs from the backup's"
    if text.doubt:
        yield text.doubt


def _digest(values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]
