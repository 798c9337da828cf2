"""What a document's row says of its text, and whether some chunks are all of that text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ops.model.rows import Row
from ops.model.values import to_number, to_timestamp


def claimed_chunks(document: Row) -> int:
    """Return how many chunks the document says that it has. Despite its name, contentPageCount counts chunks."""
    return int(to_number(document.get("contentPageCount")) or 0) if document.get("contentExtracted") else 0


def has_failed(document: Row) -> bool:
    return bool(document.get("contentExtractionError"))


def is_extracted(document: Row) -> bool:
    """Say whether the last extraction succeeded. The app sets contentExtracted after a failure too."""
    return bool(document.get("contentExtracted")) and not has_failed(document)


def extracted_at(document: Row) -> str:
    """Return when the extraction succeeded, or "", which sorts before every instant."""
    return (is_extracted(document) and to_timestamp(document.get("contentExtractedAt"))) or ""


def is_same_extraction(one: Row, other: Row) -> bool:
    return (extracted_at(one), claimed_chunks(one)) == (extracted_at(other), claimed_chunks(other))


def last_extracted_at(chunks: Iterable[Row]) -> str:
    instants = {str(chunk.get("extractedAt")) for chunk in chunks}
    return max((to_timestamp(instant) or "" for instant in instants), default="")


def is_whole_text(document: Row, chunks: Sequence[Row]) -> bool:
    """Say whether these are all the chunks of the document's extraction, and none of one that is under way.

    An ingest writes its chunks first and the row last, so a chunk that is newer than the row is of the next ingest.
    """
    ended_at = extracted_at(document)
    is_settled = not ended_at or last_extracted_at(chunks) <= ended_at
    return is_extracted(document) and len(chunks) == claimed_chunks(document) and is_settled
