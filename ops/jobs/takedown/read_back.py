"""Asking each layer what it serves of a record to the public, with the filter that the app uses for that."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ops.clients.bounded import batched
from ops.demi.index_rows import odata_in
from ops.errors import Failed
from ops.jobs.takedown.records import Record
from ops.runs.services import IndexName, Services

PUBLIC_IN_COSMOS = "ARRAY_CONTAINS(c.read, 'public') AND NOT ARRAY_CONTAINS(c.read, 'compliance')"
PUBLIC_AFTER_A_CASCADE = "ARRAY_CONTAINS(c.ownRead, 'public') AND NOT ARRAY_CONTAINS(c.read, 'compliance')"
PUBLIC_IN_SEARCH = "read/any(r: r eq 'public') and not read/any(r: r eq 'compliance')"
IDS_IN_A_FILTER = 1000


@dataclass(frozen=True)
class LayerCount:
    layer: str
    public: int | None  # None if the layer couldn't be read
    is_index: bool = False


class PublicView:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.error = "" if services.has_search else "SEARCH_ENDPOINT isn't set."  # why search can't be read

    def of_document(self, record: Record) -> Iterator[LayerCount]:
        ids = [record.id]
        yield self._in_cosmos("Its row, in any partition", "documents", "id", ids)
        yield self._in_cosmos("Its own ACL", "documents", "id", ids, PUBLIC_AFTER_A_CASCADE)
        yield self._in_search("The documents index", "documents", "id", ids)
        yield self._in_cosmos("Its chunks", "chunks", "documentId", ids)
        yield self._in_search("The chunks index", "chunks", "documentId", ids)

    def of_project(self, record: Record, eagle_ids: Collection[str]) -> Iterator[LayerCount]:
        """Count its layers. Its chunks aren't among them, since search checks each hit's document."""
        ids = record.row_ids | set(self._ids("projects", "eagleId", eagle_ids))  # a seed may have just made its twin
        parents = ids.union(eagle_ids)
        yield self._in_cosmos("Its row, and its twin's", "projects", "id", ids)
        yield self._in_search("The projects index", "projects", "id", ids)
        yield self._in_cosmos("Its documents", "documents", "projectId", parents)
        yield self._in_search("The documents index", "documents", "id", self._ids("documents", "projectId", parents))
        yield self._orphans_in_search(parents)
        yield self._in_cosmos("Its comment periods", "commentPeriods", "projectId", parents)
        yield self._in_cosmos("Its comments", "comments", "periodId", self._ids("commentPeriods", "projectId", parents))
        yield self._in_cosmos("Its groups", "groups", "projectId", parents)
        inspections = self._ids("inspections", "projectId", parents, "inspection")
        yield self._in_cosmos("Its inspections", "inspections", "inspection", inspections)
        yield self._in_cosmos("Its updates", "updates", "projectId", eagle_ids)

    def _orphans_in_search(self, parent_ids: Collection[str]) -> LayerCount:
        """Count the public index rows under these projects that have no document in Cosmos."""
        layer, under = "Index rows without a document", f"{odata_in('projectId', parent_ids)} and {PUBLIC_IN_SEARCH}"
        try:
            ids = None if self.error else {row["id"] for row in self._services.index("documents").walk(under, ["id"])}
        except Failed as error:
            self.error, ids = str(error), None
        return LayerCount(
            layer, None if ids is None else len(ids - {*self._ids("documents", "id", ids)}), is_index=True
        )

    def _ids(self, name: str, field: str, values: Collection[str], key: str = "id", where: str = "") -> list[str]:
        container = self._services.container(name)
        if not values or not container.exists():
            return []
        container.catch_up()
        return [str(row.get(key)) for row in container.among(field, sorted(values), f"c.{key}", where)]

    def _in_cosmos(
        self, layer: str, name: str, field: str, values: Collection[str], where: str = PUBLIC_IN_COSMOS
    ) -> LayerCount:
        return LayerCount(layer, len(self._ids(name, field, values, where=where)))

    def _in_search(self, layer: str, index: IndexName, field: str, values: Collection[str]) -> LayerCount:
        filters = (
            f"{odata_in(field, some)} and {PUBLIC_IN_SEARCH}" for some in batched(sorted(values), IDS_IN_A_FILTER)
        )
        try:
            public = None if self.error else sum(map(self._services.index(index).count, filters))
        except Failed as error:
            self.error, public = str(error), None
        return LayerCount(layer, public, is_index=True)
