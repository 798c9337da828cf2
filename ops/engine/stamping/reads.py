"""Bringing the `read` of a document's chunks into line with the document's."""

from __future__ import annotations

from collections.abc import Collection

from ops.clients.cosmos_writer import Patch
from ops.engine.stamping.comparison import Comparer
from ops.engine.stamping.patches import Patcher
from ops.engine.stamping.tally import Tally
from ops.model import acl
from ops.model.chunks import chunk_read, owner_of_chunks
from ops.model.moves import no_wider_than_other_copies
from ops.model.rows import Row

ROUNDS = 4


def align_reads(patcher: Patcher, comparer: Comparer, document_ids: Collection[str], tally: Tally) -> dict[str, str]:
    """Patch until a fresh look finds every chunk in line. Returns the documents where that failed, with the reason."""
    failures: dict[str, str] = {}
    owed = read_patches(comparer, document_ids)
    for _ in range(ROUNDS):
        for id, patches in owed.items():
            patching = patcher.send(id, patches)
            tally.add(readsChanged=len(patching.landed))
            if patching.failed:
                failures[id] = patching.error
        owed = read_patches(comparer, owed.keys() - failures.keys())
    return failures | dict.fromkeys(owed, "Its read[], or that of its chunks, kept changing.")


def read_patches(comparer: Comparer, document_ids: Collection[str]) -> dict[str, list[Patch]]:
    """By document, the patches that would bring its chunks' read[] into line."""
    # A takedown writes the row and then the chunks. Read in the other order, a row that is too old to show the
    # takedown comes with etags that are too old to undo it.
    chunks = comparer.chunks_of(document_ids, "c.id, c.documentId, c.read, c.isPublished, c._etag")
    copies = comparer.copies_of(id for id, found in chunks.items() if found)
    documents = {
        id: no_wider_than_other_copies(owner_of_chunks(rows), rows)
        for id, rows in copies.items()
        if not any(map(acl.is_sealed, rows))
    }
    return {id: patches for id, document in documents.items() if (patches := _patches(chunks[id], document))}


def _patches(chunks: list[Row], document: Row) -> list[Patch]:
    return [
        Patch(chunk["id"], {"read": read, "isPublished": acl.is_public(read)}, etag=chunk["_etag"])
        for chunk in chunks
        if (read := chunk_read(chunk, document)) is not None
    ]
