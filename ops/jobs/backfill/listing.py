"""The documents that a run sets out to walk, by partition. What it then walks is measured against this."""

from __future__ import annotations

from dataclasses import dataclass

from ops.clients.cosmos import ALL, Container
from ops.engine.listing import sealed_ids
from ops.errors import Refused
from ops.jobs.backfill.parameters import BackfillParameters
from ops.model.rows import ABSENT, Partition, partition_of

FLAGGED = "c.parentFieldsPending = true"
NULL_PROJECT = (None, ABSENT)


@dataclass(frozen=True)
class ListedDocuments:
    ids: dict[Partition, set[str]]
    counted: int  # by Cosmos itself, which catches a listing that was cut short
    sealed: set[str]  # the documents with a sealed copy in any partition, which are shown by id only


def list_documents(documents: Container, parameters: BackfillParameters) -> ListedDocuments:
    where = FLAGGED if parameters.pending else ""
    within = parameters.project or ALL
    ids: dict[Partition, set[str]] = {}
    before = documents.count(where, partition=within)
    for row in documents.query(f"SELECT c.id, c.projectId FROM c {where and 'WHERE'} {where}".strip(), None, within):
        ids.setdefault(partition_of("documents", row), set()).add(row["id"])
    if parameters.project and not ids:
        raise Refused(
            f"No document names the project {parameters.project}. Give the projectId as the document rows hold it: "
            "Track's number, or eagle-<id>."
        )
    # The lower count, so that neither an upload nor a delete during the listing reads as a loss.
    counted = min(before, documents.count(where, partition=within))
    return ListedDocuments(ids, counted, sealed_ids(documents))


def label(partition: Partition) -> str:
    """A partition's name in the state file and the report."""
    if partition is ABSENT:
        return "(projectId absent)"
    if partition is None:
        return "(no projectId)"
    if isinstance(partition, str):
        return partition or "(projectId empty)"
    return f"(projectId {partition}, not text)"


def names_a_project(partition: Partition) -> bool:
    return isinstance(partition, str) and partition != ""
