"""Clearing an index column once its field is null in Cosmos.

The indexer may leave the old value, which would then be shown, or match a filter, for ever. Only a merge with null is
sure to clear it. An indexer run that read the row before the null and writes after the merge can still put the value
back, until the next re-stamp.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ops.clients.azure import ServiceError
from ops.clients.bounded import batched
from ops.clients.cosmos import Container
from ops.clients.search import MAX_PAGE, Index
from ops.demi.index_rows import chunks_for, lacks_column, odata_in, rows_matching
from ops.demi.rows import select_list
from ops.engine.apply.row_writer import RowWriter
from ops.engine.apply.search_writer import SearchWriter, require_accepted
from ops.errors import Failed
from ops.model import acl
from ops.model.index_columns import fields_of_columns, stale_columns
from ops.model.rows import Row, by_id
from ops.runs.services import IndexName
from ops.runs.tally import Tally


def clear_emptied_columns(writer: RowWriter, name: IndexName, ids: Collection[str]) -> int:
    """Clear the emptied columns of these projects or documents. Return how many index rows that changed."""
    index, container = writer.run.services.index(name), writer.run.services.container(name)
    indexed = {row["id"]: row for some in batched(ids, MAX_PAGE) for row in index.find_whole(odata_in("id", some))}
    stored = _read_single_copies(container, list(indexed))
    stale = {id: columns for id, row in stored.items() if (columns := stale_columns(name, indexed[id], row))}
    if not stale:
        return 0
    nulls = ({"id": id} | {column: _blank(indexed[id][column]) for column in stale[id]} for id in stale)
    require_accepted(SearchWriter(writer).merge(name, nulls), "clear a column of", name)
    now = _read_single_copies(container, list(stale)).values()
    refilled = (row for row in now if stale_columns(name, indexed[row["id"]], row) != stale[row["id"]])
    writer.touch(name, refilled)
    return len(stale)


def clear_emptied_stamps(writer: RowWriter, documents: Sequence[Row], tally: Tally) -> dict[str, str]:
    """Clear the parent fields that are null on these documents' chunks. Return the documents that failed, with why."""
    services = writer.run.services
    fields, chunks = services.settings.parent_fields, services.container("chunks")
    try:
        found = [
            (name, row) for name in fields.names for row in _with_a_value(services.index("chunks"), name, documents)
        ]
    except Failed as error:
        return {row["id"]: str(error) for row in documents if None in fields.of(row).values()}
    # The chunks are read last, because a newer re-stamp may have given the field a value again.
    stored = chunks_for(chunks, [row for _, row in found], fields.names)
    nulls = [
        (name, row) for name, row in found if row["chunkId"] in stored and stored[row["chunkId"]].get(name) is None
    ]
    failures = _merge_nulls(SearchWriter(writer), nulls, tally)
    # The merge has cleared any value that the indexer brought since that read.
    stored = chunks_for(chunks, [row for _, row in nulls], ("read", *fields.names))
    refilled = {row["chunkId"] for name, row in nulls if stored.get(row["chunkId"], {}).get(name) is not None}
    return failures | touch_chunks(writer, [stored[id] for id in sorted(refilled)])


def touch_chunks(writer: RowWriter, chunks: Collection[Row]) -> dict[str, str]:
    """Have the indexer pull these chunks again. Return the documents for which that failed, with why."""
    failures = {}
    for id in dict.fromkeys(chunk["documentId"] for chunk in chunks):
        try:
            writer.touch("chunks", (chunk for chunk in chunks if chunk["documentId"] == id))
        except Failed as error:
            failures[id] = (
                f"Search may be wrong about a chunk that changed meanwhile, which backfill --force mends. {error}"
            )
    return failures


def _blank(value: object) -> object:
    return [] if isinstance(value, list) else None  # a collection can't be null


def _read_single_copies(container: Container, ids: list[str]) -> dict[str, Row]:
    """Read, by id, the rows that have one copy and aren't sealed."""
    container.catch_up()
    columns = select_list("id", "projectId", "read", "sealedAt", "_etag", *sorted(fields_of_columns(container.name)))
    copies = by_id(container.among("id", ids, columns)).values()
    return {row["id"]: row for row, *others in copies if not others and "read" in row and not acl.is_sealed(row)}


def _with_a_value(index: Index, name: str, documents: Sequence[Row]) -> list[Row]:
    """Find the rows of the chunks index that have a value in this column, although their document has none."""
    ids = [document["id"] for document in documents if document.get(name) is None]
    try:
        return list(rows_matching(index, f"{odata_in('documentId', ids)} and {name} ne null")) if ids else []
    except ServiceError as error:
        if lacks_column(error, name):  # before the rollout, there is nothing to clear
            return []
        raise


def _merge_nulls(search: SearchWriter, nulls: list[tuple[str, Row]], tally: Tally) -> dict[str, str]:
    merges: dict[str, Row] = {}
    for name, row in nulls:
        merges.setdefault(row["id"], {"id": row["id"]})[name] = None
    try:
        refused = search.merge("chunks", merges.values())
    except Failed as error:
        return {row["documentId"]: str(error) for _, row in nulls}
    tally.add(nullsMerged=len(merges) - len(refused))
    reason = "AI Search refused to clear a parent field of one of its chunks."
    return {row["documentId"]: reason for _, row in nulls if row["id"] in refused}
