"""Finding the rows of the chunks index, and taking out the values that became null.

The Cosmos indexer reads a null as "no news", so the old value would match a filter for ever.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ops.clients.azure import ServiceError
from ops.clients.search import MAX_PAGE, Index, IndexWriter, literal
from ops.engine.stamping.comparison import Comparer
from ops.model.chunks import PARENT_FIELDS
from ops.model.rows import Row


def among(field: str, values: Iterable[str]) -> str:
    """An OData clause. The delimiter is a slash, which no Cosmos id may hold."""
    listed = "/".join(values)
    return f"search.in({field}, {literal(listed)}, '/')" if listed else "false"


def rows_matching(index: Index, filter: str, except_chunks: Iterable[str] = ()) -> Iterator[Row]:
    """Each page excludes the rows already seen, since `skip` loses rows while the index changes."""
    seen = set(except_chunks)
    while True:
        unseen = f"{filter} and chunkId ne null and chunkId ne '' and not {among('chunkId', seen)}"
        page = index.find(unseen, ["id", "chunkId", "documentId"])
        new = [row for row in page if row["chunkId"] not in seen]
        yield from new
        if len(page) < MAX_PAGE or not new:
            return
        seen.update(row["chunkId"] for row in new)


def lacks_column(error: ServiceError, name: str) -> bool:
    return error.status == 400 and name in str(error)


def merge_nulls(index: IndexWriter, comparer: Comparer, documents: Sequence[Row]) -> tuple[int, set[str]]:
    """Returns how many index rows were mended, and the documents with a row that the service refused."""
    found = [(name, row) for name in PARENT_FIELDS for row in _holding_a_value(index, name, documents)]
    # Read last of all, because a newer walk may have given the field a value again.
    stored = comparer.chunks_of(row["documentId"] for _, row in found)
    chunks = {chunk["id"]: chunk for each in stored.values() for chunk in each}
    merges: dict[str, Row] = {}
    for name, row in found:
        if row["chunkId"] in chunks and chunks[row["chunkId"]].get(name) is None:
            merges.setdefault(row["id"], {"id": row["id"]})[name] = None
    refused = index.merge(merges.values())
    return len(merges) - len(refused), {row["documentId"] for _, row in found if row["id"] in refused}


def _holding_a_value(index: Index, name: str, documents: Sequence[Row]) -> list[Row]:
    ids = [document["id"] for document in documents if document.get(name) is None]
    try:
        return list(rows_matching(index, f"{among('documentId', ids)} and {name} ne null")) if ids else []
    except ServiceError as error:
        if lacks_column(error, name):  # before the rollout, there is nothing to take out
            return []
        raise
