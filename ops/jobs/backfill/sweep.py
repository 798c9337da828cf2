"""What no partition leads to: index rows of projects without documents, and chunks without a document."""

from __future__ import annotations

from collections.abc import Collection

from ops.clients.bounded import batched
from ops.demi.index_rows import odata_in
from ops.demi.stamps import CHUNK_KEYS, DOCUMENTS_AT_ONCE, StampComparer
from ops.jobs.backfill.listing import ListedDocuments, names_a_project
from ops.jobs.backfill.scan import Scan, Scanner
from ops.runs.run import Run

LABEL = "(no project with documents)"
DELETED = "(no document)"


def sweep_index(scanner: Scanner, listing: ListedDocuments) -> None:
    """Find the orphans among the index rows whose project has no documents."""
    projects = [str(partition) for partition in listing.ids if names_a_project(partition)]
    scan = Scan(scanner, LABEL)
    scan.of_other_documents(f"not {odata_in('projectId', projects)}")
    if not listing.ids:  # otherwise the partitions have already said that search can't be scanned
        scan.close()


def sweep_deleted(scanner: Scanner, listing: ListedDocuments) -> None:
    """Find the orphans of the named documents that have no row."""
    scan = Scan(scanner, DELETED)
    for ids in batched(sorted(listing.deleted), DOCUMENTS_AT_ONCE):
        scan.of_documents(scanner.comparer.chunks_of(ids, CHUNK_KEYS))
    scan.close()


def unlisted_documents(run: Run, listing: ListedDocuments) -> list[str]:
    """The documents that chunks name, and that the listing lacks."""
    listed = {id for ids in listing.ids.values() for id in ids}
    unlisted = []
    with run.progress("Documents that chunks name") as progress:
        for page in run.services.container("chunks").pages("SELECT DISTINCT c.documentId FROM c"):
            unlisted += [id for row in page if isinstance(id := row.get("documentId"), str) and id not in listed]
            progress.advance(len(page))
    return unlisted


def list_chunks_without_a_document(run: Run, unlisted: Collection[str]) -> int:
    """List and count those chunks. None is deleted, because its text may be all that is left of the document."""
    table = run.table("chunks_without_document", "Chunks whose document has no row", ["Document", "Chunks"])
    comparer = StampComparer(run.services)
    total = 0
    for ids in batched(unlisted, DOCUMENTS_AT_ONCE):
        run.safe_point()
        lost = sorted(set(ids) - set(comparer.reread(ids)))  # the others were uploaded during the walk
        for id, found in comparer.chunks_of(lost, CHUNK_KEYS).items():
            table.add(id, len(found))
            total += len(found)
    return total
