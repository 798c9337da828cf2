"""Taking a row out of search. The indexer never sees a delete, so nothing else will."""

from __future__ import annotations

from ops.clients import search
from ops.errors import Failed
from ops.model.rows import Row
from ops.runs.services import Writers

MAX_ROUNDS = 20


def purge_indexes(writers: Writers, container: str, id: str) -> None:
    if container == "documents":
        _purge_chunk_rows(writers.index("chunks"), id)
        _delete_keys(writers.index("documents"), [id])
    elif container == "projects":
        _delete_keys(writers.index("projects"), [id])


def _purge_chunk_rows(index: search.IndexWriter, document_id: str) -> None:
    """A deleted key can still be found for some seconds, so this ends when a search finds no key that is new."""
    of_document, deleted = f"documentId eq {search.literal(document_id)}", set[str]()
    for _ in range(MAX_ROUNDS):
        found: list[Row] = []
        while len(page := index.find(of_document, ["id"], skip=len(found))) == search.MAX_PAGE:
            found += page
        keys = {row["id"] for row in found + page} - deleted
        if not keys:
            return
        _delete_keys(index, sorted(keys))
        deleted |= keys
    raise Failed(f"The {index.name} index keeps gaining rows of document {document_id}.")


def _delete_keys(index: search.IndexWriter, keys: list[str]) -> None:
    if refused := index.delete(keys):
        status = next(iter(refused.values()))
        raise Failed(f"AI Search refused to delete {len(refused):,} rows of the {index.name} index (HTTP {status}).")
