"""Reading the rows of the search indexes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ops.clients.cosmos import Container
from ops.clients.search import MAX_PAGE, Index, literal
from ops.clients.search import lacks_column as lacks_column
from ops.demi.rows import read_after_catch_up, select_list
from ops.model.rows import Row


def odata_in(field: str, values: Iterable[str]) -> str:
    """Build an OData filter for these values of a field. The delimiter is a slash, which no Cosmos id contains."""
    listed = "/".join(values)
    return f"search.in({field}, {literal(listed)}, '/')" if listed else "false"


def rows_matching(
    index: Index, filter: str, except_chunks: Iterable[str] = (), columns: Sequence[str] = ()
) -> Iterator[Row]:
    """Yield the rows of the chunks index that match the filter, other than those of `except_chunks`."""
    for page in _pages(index, filter, "chunkId", set(except_chunks), ["id", "chunkId", "documentId", "read", *columns]):
        yield from page


def _pages(index: Index, filter: str, field: str, seen: set[str], select: Sequence[str]) -> Iterator[list[Row]]:
    """Page by excluding the values of `field` seen so far, since `skip` can miss rows while the index changes."""
    while True:
        page = index.find(f"{filter} and {field} ne null and {field} ne '' and not {odata_in(field, seen)}", select)
        new = [row for row in page if row[field] not in seen]
        yield new
        if len(page) < MAX_PAGE or not new:
            return
        seen.update(row[field] for row in new)


def index_rows_of(
    index: Index, document_ids: Iterable[str], chunks: Iterable[Row], columns: Sequence[str]
) -> Iterator[Row]:
    """Yield these documents' rows in the chunks index. `chunks` is used to put about one page in each query."""
    sizes = Counter(chunk["documentId"] for chunk in chunks)
    for ids in grouped({id: sizes[id] for id in document_ids}, MAX_PAGE - 1):
        yield from rows_matching(index, odata_in("documentId", ids), columns=columns)


def grouped(chunk_counts: Mapping[str, int], limit: int) -> list[list[str]]:
    """Split document ids into groups of at most `limit` chunks. A larger document has a group to itself."""
    groups: list[list[str]] = []
    total = 0
    for id, count in chunk_counts.items():
        if not groups or total + count > limit:
            groups.append([])
            total = 0
        groups[-1].append(id)
        total += count
    return groups


def other_documents(index: Index, within: str, documents: Iterable[str] = ()) -> Iterator[list[str]]:
    """Yield, a page at a time, the document ids in the index rows that match `within`, except for `documents`."""
    for page in _pages(index, within, "documentId", {"", *documents}, ["documentId"]):
        yield sorted({row["documentId"] for row in page})


def chunks_for(chunks: Container, index_rows: Sequence[Row], names: Sequence[str] = ()) -> dict[str, Row]:
    """Read from Cosmos the chunks of these index rows, with the fields in `names`, and return them by id."""
    ids = {row["chunkId"] for row in index_rows}
    columns = select_list("id", "documentId", "_etag", "projectId", *names)
    found = read_after_catch_up(chunks, "documentId", {row["documentId"] for row in index_rows}, columns)
    return {chunk["id"]: chunk for chunk in found if chunk["id"] in ids}
