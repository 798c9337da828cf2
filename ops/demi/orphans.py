"""Finding orphans: rows of the chunks index that have no chunk in Cosmos."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable

from ops.demi.rows import read_after_catch_up
from ops.model.chunks import lacks_text
from ops.model.rows import Row
from ops.runs.services import Services

HOW_TO_GET_TEXT_BACK = (
    "Run demi-ops recover, which takes the text from the chunks index, or from a backup or a dump with --from. "
    "If a demi-ops run deleted the chunks, restore that run."
)


def orphans_among(index_rows: Iterable[Row], chunks: Iterable[Row]) -> list[Row]:
    """Return the index rows whose chunk isn't among `chunks`. A row without a chunkId or documentId is never one.

    Read the chunks after the index rows, and after `catch_up()`, or a chunk that was just indexed can look deleted.
    """
    stored = {(chunk["id"], chunk.get("documentId")) for chunk in chunks}
    named = (row for row in index_rows if row["chunkId"] and row["documentId"])
    return [row for row in named if (row["chunkId"], row["documentId"]) not in stored]


def documents_lacking_text(services: Services, document_ids: Collection[str]) -> dict[str, Row]:
    """Return, by id, the documents with fewer chunks than they claim. Their orphans are the text's last copy."""
    columns = "c.id, c.projectId, c.displayName, c.read, c.contentExtracted, c.contentPageCount"
    copies = read_after_catch_up(services.container("documents"), "id", document_ids, columns)
    claiming = [row for row in copies if lacks_text(row, 0)]
    chunks = read_after_catch_up(
        services.container("chunks"), "documentId", {row["id"] for row in claiming}, "c.documentId"
    )
    counts = Counter(chunk["documentId"] for chunk in chunks)
    # Guard: the last copy of text
    return {row["id"]: row for row in claiming if lacks_text(row, counts[row["id"]])}
