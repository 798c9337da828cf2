"""Finding the rows of the chunks index, and taking out the values that became null.

The Cosmos indexer reads a null as "no news", so the old value would match a filter for ever.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ops.clients.azure import ServiceError
from ops.clients.cosmos_writer import Patch, Writer
from ops.clients.search import Index, IndexWriter
from ops.demi.index_rows import chunks_for, lacks_column, odata_in, rows_matching
from ops.errors import Failed
from ops.model.chunks import ParentFields
from ops.model.rows import Row
from ops.runs.tally import Tally


def merge_nulls(
    index: IndexWriter, chunks: Writer, documents: Sequence[Row], fields: ParentFields, tally: Tally
) -> dict[str, str]:
    """Empty the index's fields that are null on these documents' chunks. Returns the documents that failed, and why."""
    try:
        found = [(name, row) for name in fields.names for row in _holding_a_value(index, name, documents)]
    except Failed as error:
        return {row["id"]: str(error) for row in documents if None in fields.of(row).values()}
    # Read last of all, because a newer walk may have given the field a value again.
    stored = chunks_for(chunks, [row for _, row in found], fields.names)
    nulls = [(name, row) for name, row in found if _is_null(stored.get(row["chunkId"]), name)]
    failures = _merge(index, nulls, tally)
    # A value that the indexer brought between that read and the merge is now gone from the index.
    stored = chunks_for(chunks, [row for _, row in nulls], fields.names)
    changed = {row["chunkId"] for name, row in nulls if stored.get(row["chunkId"], {}).get(name) is not None}
    return failures | have_pulled_again(chunks, [stored[id] for id in changed])


def have_pulled_again(chunks: Writer, rows: Iterable[Row]) -> dict[str, str]:
    """Write these chunks unchanged, so that the indexer pulls them. Returns the documents that failed, and why.

    A conflict is no failure: another write has moved the chunk's _ts, or the chunk is gone.
    """
    patches = defaultdict(list)
    for chunk in rows:
        patches[chunk["documentId"]].append(Patch(chunk["id"], {"projectId": chunk.get("projectId")}, chunk["_etag"]))
    return {
        id: f"Search may be wrong about a chunk that changed meanwhile, which backfill --force mends. {outcome.error}"
        for id, of_document in patches.items()
        for outcome in chunks.write(id, of_document)
        if not outcome.landed and not outcome.conflicted
    }


def _is_null(chunk: Row | None, name: str) -> bool:
    return chunk is not None and chunk.get(name) is None


def _merge(index: IndexWriter, nulls: list[tuple[str, Row]], tally: Tally) -> dict[str, str]:
    merges: dict[str, Row] = {}
    for name, row in nulls:
        merges.setdefault(row["id"], {"id": row["id"]})[name] = None
    try:
        refused = index.merge(merges.values())
    except Failed as error:
        return {row["documentId"]: str(error) for _, row in nulls}
    tally.add(nullsMerged=len(merges) - len(refused))
    reason = "AI Search refused to take a null for one of its chunks."
    return {row["documentId"]: reason for _, row in nulls if row["id"] in refused}


def _holding_a_value(index: Index, name: str, documents: Sequence[Row]) -> list[Row]:
    ids = [document["id"] for document in documents if document.get(name) is None]
    try:
        return list(rows_matching(index, f"{odata_in('documentId', ids)} and {name} ne null")) if ids else []
    except ServiceError as error:
        if lacks_column(error, name):  # before the rollout, there is nothing to take out
            return []
        raise
