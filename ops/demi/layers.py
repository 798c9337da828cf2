"""Read what each layer of DEMI has for an id: its Cosmos rows, its chunks, and its rows in the search indexes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from ops.clients.search import literal
from ops.demi.index_rows import index_rows_of, odata_in, other_documents
from ops.demi.rows import copies_of, select_list
from ops.errors import Failed
from ops.model.index_columns import COLUMNS
from ops.model.rows import Row
from ops.model.selection import Named
from ops.runs.services import IndexName, Services

T = TypeVar("T")


@dataclass(frozen=True)
class Layers:
    """What each layer has for one project or document. A layer that wasn't read is None."""

    container: str
    id: str
    copies: list[Row]
    indexed: list[Row] | None  # one row, or none
    chunks: list[Row] | None = None
    indexed_chunks: list[Row] | None = None

    @property
    def rows(self) -> list[Row]:
        return [*self.copies, *(self.indexed or ()), *(self.chunks or ()), *(self.indexed_chunks or ())]

    @property
    def selector_rows(self) -> list[Row]:
        """The rows to match selectors against: the Cosmos copies, or else stubs naming the other rows' projects."""
        return self.copies or [{"id": self.id, "projectId": row.get("projectId")} for row in self.rows]


class LayerReader:
    """Reads Layers, from any thread. An index that fails a read is skipped from then on, and `unread` says why."""

    def __init__(self, services: Services, *, reads_chunks: bool) -> None:
        self._services = services
        self.reads_chunks = reads_chunks
        fields = services.settings.parent_fields
        self._chunk_columns = select_list("id", "documentId", "read", "isPublished", *fields.indexed, "_ts", "_etag")
        self.indexes: list[IndexName] = (
            ["projects", "documents", "chunks"] if reads_chunks else ["projects", "documents"]
        )
        self.unread: dict[IndexName, str] = {}
        if not services.has_search:
            self.unread = dict.fromkeys(self.indexes, "SEARCH_ENDPOINT isn't set.")
        wanted = {name: ["isPublished", *columns] for name, columns in COLUMNS.items()} | {"chunks": [*fields.indexed]}
        self.columns: dict[IndexName, list[str]] = {}
        for name in self.indexes:
            found = self.from_index(name, lambda name: services.index(name).columns_among(wanted[name]))
            self.columns[name] = found or []

    def from_index(self, name: IndexName, read: Callable[[IndexName], T]) -> T | None:
        """Return `read(name)`, or None if that index is skipped or the read fails."""
        if name in self.unread or name not in self.indexes:
            return None
        try:
            return read(name)
        except Failed as error:
            self.unread[name] = str(error)
            return None

    def catch_up(self) -> None:
        for name in self.indexes:
            self._services.container(name).catch_up()

    def projects(self) -> list[Layers]:
        """Read the layers of every project that is in Cosmos or in the projects index."""
        container = self._services.container("projects")
        container.catch_up()
        stored = {row["id"]: [row] for row in container.query("SELECT * FROM c")}
        indexed = self._indexed("projects", "true")
        ids = sorted(stored.keys() | (indexed or {}).keys())
        return [Layers("projects", id, stored.get(id, []), _of(indexed, id)) for id in ids]

    def documents(self, ids: list[str]) -> list[Layers]:
        """Read chunks, then documents, then indexes. A takedown writes chunks last, and the indexes copy both."""
        services = self._services
        chunks = (
            services.container("chunks").among("documentId", ids, self._chunk_columns) if self.reads_chunks else None
        )
        by_document = _grouped(chunks, "documentId")
        copies = copies_of(services.container("documents"), ids)
        indexed = self._indexed("documents", odata_in("id", ids))
        every_chunk = (chunk for found in (by_document or {}).values() for chunk in found)
        index_rows = self.from_index(
            "chunks", lambda name: list(index_rows_of(services.index(name), ids, every_chunk, self.columns[name]))
        )
        indexed_chunks = _grouped(index_rows, "documentId")
        return [
            Layers("documents", id, copies[id], _of(indexed, id), _of(by_document, id), _of(indexed_chunks, id))
            for id in ids
        ]

    def document_ids(self, chosen: Named | None) -> list[str]:
        """Return every document id that any layer has, so that orphans are found too."""
        ids: set[str] = set(chosen.rows if chosen else ())
        if chosen and not chosen.parents:
            return sorted(ids)
        ids_by_project: dict[object, list[str]] = defaultdict(list)
        for row in self._stored("documents", chosen, "c.id, c.projectId"):
            ids_by_project[row.get("projectId")].append(row["id"])
            ids.add(row["id"])
        if self.reads_chunks:
            named = (row.get("documentId") for row in self._stored("chunks", chosen, "DISTINCT c.documentId"))
            ids.update(id for id in named if isinstance(id, str))
        scope = odata_in("projectId", chosen.parents) if chosen else "true"
        self.from_index("documents", lambda name: ids.update(self._indexed_ids(name, scope)))
        ids.update(self.from_index("chunks", lambda _: list(self._unlisted_ids(ids_by_project, scope))) or ())
        return sorted(ids)

    def _indexed_ids(self, index: IndexName, filter: str) -> Iterator[str]:
        return (row["id"] for row in self._services.index(index).walk(filter, ["id"]))

    def _unlisted_ids(self, ids_by_project: dict[object, list[str]], scope: str) -> Iterator[str]:
        """Yield the chunks index's other document ids. Its key isn't filterable, so each project is queried."""
        index = self._services.index("chunks")
        projects = {id: documents for id, documents in ids_by_project.items() if isinstance(id, str) and id}
        for id, documents in projects.items():
            for others in other_documents(index, f"projectId eq {literal(id)}", documents):
                yield from others
        for others in other_documents(index, f"{scope} and not {odata_in('projectId', projects)}"):
            yield from others

    def _stored(self, name: str, chosen: Named | None, columns: str) -> Iterator[Row]:
        container = self._services.container(name)
        if chosen:
            return container.among("projectId", sorted(chosen.parents), columns)
        return container.query(f"SELECT {columns} FROM c")

    def _indexed(self, index: IndexName, filter: str) -> dict[str, list[Row]] | None:
        columns = ["id", "read", *self.columns[index]]
        return self.from_index(index, lambda name: _grouped(self._services.index(name).walk(filter, columns), "id"))


def _grouped(rows: Iterable[Row] | None, field: str) -> dict[str, list[Row]] | None:
    if rows is None:
        return None
    groups: dict[str, list[Row]] = {}
    for row in rows:
        group = groups.setdefault(row[field], [])
        if group:
            _share_values(row, group[0])
        group.append(row)
    return groups


def _share_values(row: Row, sibling: Row) -> None:
    """Make `row` share `sibling`'s equal strings and lists. Among a document's chunks, that halves the memory."""
    for name, value in sibling.items():
        if type(value) in (str, list) and row.get(name) == value:
            row[name] = value


def _of(groups: dict[str, list[Row]] | None, id: str) -> list[Row] | None:
    return None if groups is None else groups.get(id, [])
