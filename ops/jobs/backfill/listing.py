"""Listing the documents in scope, by partition. The walk is later checked against this listing."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ops.clients.cosmos import ALL, Container, Scope
from ops.clients.search import literal
from ops.demi.rows import FLAGGED, sealed_ids
from ops.demi.selectors import SelectorResolver
from ops.jobs.backfill.parameters import BackfillParameters
from ops.model.rows import ABSENT, Partition, Row, partition_of
from ops.runs.selectors import Selectors
from ops.runs.services import Services

NULL_PROJECT = (None, ABSENT)
_KEYS = "c.id, c.projectId"


@dataclass
class ListedDocuments:
    sealed: set[str]  # the documents with a sealed copy in any partition, which are shown by id only
    ids: dict[Partition, set[str]] = field(default_factory=dict)
    counted: int = 0  # by a Cosmos COUNT query, which reveals a listing that was cut short
    partial: set[Partition] = field(default_factory=set)  # the partitions of which only the listed ids are in scope
    deleted: set[str] = field(default_factory=set)  # documents in --ids that have index rows, but no Cosmos row

    def add_all(self, documents: Container, where: str = "", within: Partition | Scope = ALL) -> None:
        before = documents.count(where, partition=within)
        self._add(documents.query(f"SELECT {_KEYS} FROM c {where and 'WHERE'} {where}".strip(), None, within))
        # Take the lower count, so that an upload or a delete during the listing doesn't look like a missed document.
        self.counted += min(before, documents.count(where, partition=within))

    def add_named(self, documents: Container, ids: Collection[str]) -> None:
        """Add every copy of those documents that aren't listed yet."""
        whole = set(self.ids)
        rows = list(documents.among("id", sorted(set(ids).difference(*self.ids.values())), _KEYS))
        self._add(rows)
        self.counted += len(rows)
        self.partial = self.ids.keys() - whole

    def _add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.ids.setdefault(partition_of("documents", row), set()).add(row["id"])


def list_documents(services: Services, parameters: BackfillParameters) -> ListedDocuments:
    documents = services.container("documents")
    listed = ListedDocuments(sealed_ids(documents))
    if parameters.scope in ("corpus", "pending"):
        listed.add_all(documents, FLAGGED if parameters.pending else "")
        return listed

    def in_the_index(names: set[str]) -> set[str]:
        if services.has_search:
            index = services.index("chunks")
            listed.deleted = {name for name in names if index.count(f"documentId eq {literal(name)}")}
        return listed.deleted

    resolver = SelectorResolver(services, _selectors(documents, parameters))
    chosen = resolver.resolve(list(services.container("projects").query("SELECT * FROM c"))).chosen
    assert chosen is not None
    resolver.require_matches(in_the_index)
    for project in sorted(chosen.parents):
        listed.ids[project] = set()  # a project without documents may still have orphans
        listed.add_all(documents, within=project)
    if parameters.ids:
        listed.add_named(documents, chosen.rows)
    return listed


def _selectors(documents: Container, parameters: BackfillParameters) -> Selectors:
    """Read the selectors. A --project that is some document's projectId is accepted, even if it is malformed."""
    if parameters.project and documents.count(partition=parameters.project):
        return Selectors(project=parameters.project)
    return Selectors.read(parameters)


def label(partition: Partition) -> str:
    """Return a partition's name in the state file and the report."""
    if partition is ABSENT:
        return "(projectId absent)"
    if partition is None:
        return "(no projectId)"
    if isinstance(partition, str):
        return partition or "(projectId empty)"
    return f"(projectId {partition}, not text)"


def names_a_project(partition: Partition) -> bool:
    return isinstance(partition, str) and partition != ""
