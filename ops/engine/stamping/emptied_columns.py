"""Taking a value out of the projects or documents index once its row has lost it. Only a merge with null is sure to."""

from __future__ import annotations

from collections.abc import Collection

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import Patch, Writer
from ops.clients.search import MAX_PAGE, IndexWriter
from ops.demi.index_rows import odata_in
from ops.demi.rows import select_list
from ops.errors import Failed
from ops.model import acl
from ops.model.index_columns import COLUMNS, stale_columns
from ops.model.rows import Row, by_id, partition_of


def clear_emptied_columns(index: IndexWriter, rows: Writer, ids: Collection[str]) -> int:
    """Null what these rows' index rows still hold of an emptied field. Returns how many."""
    container = rows.name
    indexed = [row for some in batched(ids, MAX_PAGE) for row in index.find_whole(odata_in("id", some))]
    stored = _read(rows, [each["id"] for each in indexed])
    stale = {
        each["id"]: names
        for each in indexed
        if (row := stored.get(each["id"])) and (names := stale_columns(container, each, row))
    }
    if not stale:
        return 0
    if refused := index.merge({"id": id} | dict.fromkeys(names) for id, names in stale.items()):
        raise Failed(f"AI Search refused to empty a field of {len(refused):,} rows of the {index.name} index.")
    # A merge has no guard, so it may have covered a value that the row has just regained.
    for id, row in _read(rows, list(stale)).items():
        if any(row.get(COLUMNS[container][name]) is not None for name in stale[id]):
            outcome = rows.write_one(partition_of(container, row), Patch(id, {"read": row["read"]}, row["_etag"]))
            if not outcome.landed and not outcome.conflicted:
                raise Failed(outcome.error)
    return len(stale)


def _read(rows: Writer, ids: list[str]) -> dict[str, Row]:
    """Return, by id, the rows that have one copy and aren't sealed."""
    rows.catch_up()
    columns = select_list("id", "projectId", "read", "sealedAt", "_etag", *COLUMNS[rows.name].values())
    copies = by_id(rows.among("id", ids, columns)).values()
    return {row["id"]: row for row, *others in copies if not others and "read" in row and not acl.is_sealed(row)}
