"""Reading the rows of the search indexes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ops.clients.cosmos import Container
from ops.clients.search import MAX_PAGE, Index, literal, rejects_column
from ops.demi.rows import read_afresh, select_list
from ops.model.rows import Row


def odata_in(field: str, values: Iterable[str]) -> str:
    """Build an OData filter for these values of a field. The delimiter is a slash, which no Cosmos id contains."""
    listed = "/".join(values)
    return f"search.in({field}, {literal(listed)}, '/')" if listed else "false"


def rows_matching(
    index: Index, filter: str, except_chunks: Iterable[str] = (), columns: Sequence[str] = ()
) -> Iterator[Row]:
    """Yield the matching rows of the chunks index. Pages exclude the chunks seen so far, as `skip` can miss rows."""
    seen = set(except_chunks)
    while True:
        unseen = f"{filter} and chunkId ne null and chunkId ne '' and not {odata_in('chunkId', seen)}"
        page = index.find(unseen, ["id", "chunkId", "documentId", "read", *columns])
        new = [row for row in page if row["chunkId"] not in seen]
        yield from new
        if len(page) < MAX_PAGE or not new:
            return
        seen.update(row["chunkId"] for row in new)


def index_rows_of(
    index: Index, document_ids: Iterable[str], chunks: Iterable[Row], columns: Sequence[str]
) -> Iterator[Row]:
    """Yield these documents' rows in the chunks index. `chunks` is used to put about one page in each query."""
    sizes = Counter(chunk["documentId"] for chunk in chunks)
    pages: list[list[str]] = [[]]
    expected = 0
    for id in document_ids:
        if pages[-1] and expected + sizes[id] >= MAX_PAGE:
            pages.append([])
            expected = 0
        pages[-1].append(id)
        expected += sizes[id]
    for ids in filter(None, pages):
        yield from rows_matching(index, odata_in("documentId", ids), columns=columns)


def other_documents(index: Index, within: str, documents: Iterable[str] = ()) -> Iterator[list[str]]:
    """Yield, a page at a time, the document ids in the index rows that match `within`, except for `documents`."""
    known = {"", *documents}
    while True:
        unknown = f"{within} and documentId ne null and documentId ne '' and not {odata_in('documentId', known)}"
        page = index.find(unknown, ["documentId"])
        others = sorted({row["documentId"] for row in page} - known)
        yield others
        if len(page) < MAX_PAGE or not others:
            return
        known.update(others)


def lacks_column(error: Exception, name: str) -> bool:
    return rejects_column(error, name)


def chunks_for(chunks: Container, index_rows: Sequence[Row], names: Sequence[str] = ()) -> dict[str, Row]:
    """Read from Cosmos the chunks of these index rows, with the fields in `names`, and return them by id."""
    ids = {row["chunkId"] for row in index_rows}
    columns = select_list("id", "documentId", "_etag", "projectId", *names)
    found = read_afresh(chunks, "documentId", {row["documentId"] for row in index_rows}, columns)
    return {chunk["id"]: chunk for chunk in found if chunk["id"] in ids}
