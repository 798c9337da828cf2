"""Reading documents' text from Cosmos: how many chunks each has, and the chunks themselves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ops.clients.cosmos import PAGE_SIZE, Container
from ops.demi.index_rows import grouped, odata_in, rows_matching
from ops.demi.rows import copies_of, read_projects, select_list
from ops.model.recovery import Addition, StoredText
from ops.model.restrictions import Restrictions
from ops.model.rows import Row
from ops.runs.services import Services

CHUNKS_AT_ONCE = 500
LEAST_WEIGHT = 5  # of a document in a group of chunks, so that one query can name all the group's documents
_PROJECT_COLUMNS = select_list("id", "eagleId", "read", "levelHeldAt", "sealedAt", "updatedAt")


def chunks_by_document(chunks: Container, ids: Iterable[str], columns: str = "*") -> defaultdict[str, list[Row]]:
    """Read these documents' chunks. They are all kept, so smaller pages would save no memory."""
    found = defaultdict(list)
    for chunk in chunks.among("documentId", ids, columns, page_size=PAGE_SIZE):
        found[chunk["documentId"]].append(chunk)
    return found


def in_groups(chunk_counts: Mapping[str, int], limit: int = CHUNKS_AT_ONCE) -> list[list[str]]:
    """Split document ids into groups whose chunks can be in memory together."""
    return grouped({id: max(count, LEAST_WEIGHT) for id, count in chunk_counts.items()}, limit)


def read_restrictions(services: Services) -> Restrictions:
    projects = services.container("projects")
    projects.catch_up()
    return Restrictions(read_projects(projects, _PROJECT_COLUMNS).values())


def read_stored_text(services: Services, ids: list[str]) -> dict[str, StoredText]:
    """Read these documents afresh. Their rows are read after their chunks, so no row is older than its chunks."""
    documents, chunks = services.container("documents"), services.container("chunks")
    chunks.catch_up()
    stored = chunks_by_document(chunks, ids)
    documents.catch_up()
    copies = copies_of(documents, ids)
    restrictions = read_restrictions(services)
    return {id: StoredText(copies[id], stored[id], restrictions) for id in ids}


def indexed_chunks(services: Services, document_ids: Iterable[str]) -> list[Row]:
    """Return these documents' rows in the chunks index, without their text."""
    return list(rows_matching(services.index("chunks"), odata_in("documentId", document_ids)))


def orphans_of(services: Services, additions: Sequence[Addition], stored: Mapping[str, StoredText]) -> list[Row]:
    """Return the index rows that came from these additions' chunks, and whose chunk is gone."""
    gone = {id for each in additions for id in each.digests.keys() - each.indexed}
    gone -= {chunk["id"] for text in stored.values() for chunk in text.chunks}
    indexed = indexed_chunks(services, stored) if gone and services.has_search else []
    return [row for row in indexed if row["chunkId"] in gone]


def miscounted(chunks: Container, expected: Mapping[str, int]) -> Iterator[str]:
    """Yield the documents that may not have their expected number of chunks.

    A COUNT comes from Cosmos's index, and loads no chunk. So it counts them all at once, and halves a sum that is off.
    """
    ids = list(expected)
    if not ids:
        return
    bound = {f"@v{number}": id for number, id in enumerate(ids)}
    found = chunks.count(f"c.documentId IN ({', '.join(bound)})", bound)
    if found == sum(expected.values()):
        return
    if not found or not any(expected.values()) or len(ids) == 1:
        yield from (id for id in ids if found or expected[id])
        return
    for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]):
        yield from miscounted(chunks, {id: expected[id] for id in half})
