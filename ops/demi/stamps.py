"""Compare chunks' stamps and ACLs with their documents'. This builds patches, but sends none."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ops.clients.cosmos import Container
from ops.clients.cosmos_writer import Patch
from ops.demi.rows import read_after_catch_up, select_list
from ops.errors import Refused
from ops.model import acl
from ops.model.chunks import VERSION, ParentFields, current_copy, wanted_chunk_read
from ops.model.moves import no_wider_than_other_copies
from ops.model.rows import Row, by_id
from ops.runs.services import Services

DOCUMENTS_AT_ONCE = 100
FORCED = "forced"
PARENT_FIELDS_ADVICE = "Set CHUNK_PARENT_FIELDS and CHUNK_PARENT_FIELDS_VERSION to the app's list and version."

CHUNK_KEYS = "c.id, c.documentId"
_CHUNK_FIELDS = ("documentId", VERSION, "parentStampedAt", "_ts")
_DOCUMENT_FIELDS = (
    *("parentFieldsPending", "parentFieldsPendingAt", "movedFromProjectId", "movedFromEtag", "updatedAt", "_etag"),
    *("read", "ownRead", "levelHeldAt", "sealedAt", "displayName"),
)


@dataclass(frozen=True)
class Comparison:
    walked: Row  # the document row that the caller passed
    document: Row  # the row that the chunks should agree with. It differs from `walked` only after a move
    chunks: list[Row]
    stale: list[tuple[Row, tuple[str, ...]]]  # each with its causes

    @property
    def wrong(self) -> list[Row]:
        """The stale chunks, without those that are current and listed only because of --force."""
        return [chunk for chunk, causes in self.stale if causes != (FORCED,)]


class StampComparer:
    def __init__(self, services: Services, *, force: bool = False) -> None:
        self._documents, self._chunks = services.container("documents"), services.container("chunks")
        self._force = force
        self._fields = fields = services.settings.parent_fields
        self._chunk_columns = select_list("id", *fields.names, *_CHUNK_FIELDS)
        self.document_columns = select_list("id", *fields.names, *_DOCUMENT_FIELDS)

    def compare(self, documents: Sequence[Row]) -> list[Comparison]:
        """Find each document's stale chunks, querying the chunks of all the documents together."""
        chunks = self.chunks_of(document["id"] for document in documents)
        # Chunks that name another project may be right: a move can leave the document's old row behind.
        moved = self.reread(row["id"] for row in documents if self._names_another_project(chunks[row["id"]], row))
        return [self._compared(row, moved.get(row["id"], row), chunks[row["id"]]) for row in documents]

    def chunks_of(self, document_ids: Iterable[str], columns: str | None = None) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {id: [] for id in document_ids}
        for chunk in read_after_catch_up(self._chunks, "documentId", found, columns or self._chunk_columns):
            if self._fields.is_ahead(chunk):
                raise _version_too_old(chunk, self._fields)
            found[chunk["documentId"]].append(chunk)
        return found

    def reread(self, document_ids: Iterable[str]) -> dict[str, Row]:
        """Return each document's current copy, from any partition. A deleted document is left out."""
        return {id: current_copy(rows) for id, rows in self.copies_of(document_ids).items()}

    def copies_of(self, document_ids: Iterable[str]) -> dict[str, list[Row]]:
        return by_id(read_after_catch_up(self._documents, "id", list(document_ids), self.document_columns))

    def _compared(self, walked: Row, document: Row, chunks: list[Row]) -> Comparison:
        wanted = self._fields.of(document)
        forced = (FORCED,) if self._force else ()
        stale = [(chunk, causes) for chunk in chunks if (causes := self._fields.why_stale(chunk, wanted) or forced)]
        return Comparison(walked, document, chunks, stale)

    def _names_another_project(self, chunks: list[Row], document: Row) -> bool:
        project = self._fields.of(document)["projectId"]
        return any(chunk.get("projectId", project) != project for chunk in chunks)


def count_chunks_ahead(chunks: Container, document_ids: Sequence[str], fields: ParentFields) -> int:
    """Count these documents' chunks that have a later stamp version than this run's. No other chunks are read."""
    ahead = f"c.{VERSION} > {fields.version}"
    return sum(1 for _ in chunks.among("documentId", document_ids, "c.id", ahead))


def _version_too_old(chunk: Row, fields: ParentFields) -> Refused:
    return Refused(
        f"Chunk {chunk['id']} has {VERSION} {chunk[VERSION]}, and this run stamps version {fields.version}. "
        f"No chunk with a later version was changed. {PARENT_FIELDS_ADVICE}"
    )


def chunk_acl_patches(comparer: StampComparer, document_ids: Collection[str]) -> dict[str, list[Patch]]:
    """Return, by document id, the patches that correct its chunks' ACLs."""
    # A takedown writes the document and then its chunks, so read the chunks first. If the document read then misses
    # the takedown, the chunks' etags predate it too, and the patches can't undo it.
    chunks = comparer.chunks_of(document_ids, "c.id, c.documentId, c.read, c.isPublished, c._etag")
    copies = comparer.copies_of(id for id, found in chunks.items() if found)
    documents = {
        id: no_wider_than_other_copies(current_copy(rows), rows)
        for id, rows in copies.items()
        if not any(map(acl.is_sealed, rows))
    }
    return {id: patches for id, document in documents.items() if (patches := _patches(chunks[id], document))}


def _patches(chunks: list[Row], document: Row) -> list[Patch]:
    return [
        Patch(chunk["id"], {"read": read, "isPublished": acl.is_public(read)}, etag=chunk["_etag"])
        for chunk in chunks
        if (read := wanted_chunk_read(chunk, document)) is not None
    ]
