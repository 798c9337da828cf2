"""Reading Cosmos. Nothing in this module can write."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from enum import Enum
from typing import Any, Final

from azure.core.credentials import TokenCredential
from azure.cosmos import ContainerProxy, CosmosClient
from azure.cosmos.exceptions import CosmosResourceNotFoundError
from azure.cosmos.partition_key import NonePartitionKeyValue, NullPartitionKeyValue

from ops.clients.azure import Transport, plain_errors
from ops.clients.bounded import batched
from ops.model.rows import ABSENT, Partition, Row

ROLE = "Cosmos DB Built-in Data Contributor"
PAGE_SIZE = 1000
VALUES_IN_A_QUERY = 250
WHOLE_ROWS_PAGE_SIZE = 200  # a page is in memory several times over while it is parsed


class Scope(Enum):
    ALL = "all partitions"


ALL: Final = Scope.ALL


def connect(endpoint: str, credential: str | TokenCredential, transport: Transport) -> CosmosClient:
    with plain_errors("Cosmos", "connect", ROLE):
        return CosmosClient(endpoint, credential, transport=transport)


def sdk_key(partition: Partition) -> Any:
    """To the SDK, None means the null partition in one call and every partition in another."""
    if partition is ABSENT:
        return NonePartitionKeyValue
    return NullPartitionKeyValue if partition is None else partition


class Container:
    def __init__(self, proxy: ContainerProxy) -> None:
        self.name: str = proxy.id
        self._proxy = proxy

    def read(self, id: str, partition: Partition) -> Row | None:
        with self._errors("read"):
            try:
                return dict(self._proxy.read_item(id, sdk_key(partition)))
            except CosmosResourceNotFoundError as error:
                if error.sub_status:  # the container is missing, or the replica is behind: no proof about the row
                    raise
                return None

    def pages(
        self, query: str, parameters: Mapping[str, Any] | None = None, partition: Partition | Scope = ALL
    ) -> Iterator[list[Row]]:
        """Values go in `parameters`, as {"@id": id}, and never into the text."""
        scope = {"enable_cross_partition_query": True} if partition is ALL else {"partition_key": sdk_key(partition)}
        bound = [{"name": name, "value": value} for name, value in (parameters or {}).items()]
        page_size = WHOLE_ROWS_PAGE_SIZE if query.startswith("SELECT *") else PAGE_SIZE
        with self._errors("query"):
            for page in self._proxy.query_items(query, parameters=bound, max_item_count=page_size, **scope).by_page():
                yield list(page)

    def query(
        self, query: str, parameters: Mapping[str, Any] | None = None, partition: Partition | Scope = ALL
    ) -> Iterator[Row]:
        for page in self.pages(query, parameters, partition):
            yield from page

    def count(
        self, where: str = "", parameters: Mapping[str, Any] | None = None, partition: Partition | Scope = ALL
    ) -> int:
        query = f"SELECT VALUE COUNT(1) FROM c WHERE {where}" if where else "SELECT VALUE COUNT(1) FROM c"
        counts: list[Any] = list(self.query(query, parameters, partition))
        return int(sum(counts))

    def with_ids(self, ids: list[str], fields: str = "*") -> list[Row]:
        """The rows with these ids, in whichever partitions they are."""
        return list(self.among("id", ids, fields))

    def among(self, field: str, values: Iterable[object], fields: str = "*", where: str = "") -> Iterator[Row]:
        """The rows whose `field` has one of these values. IN is the form that Cosmos serves from its index."""
        for some in batched(dict.fromkeys(values), VALUES_IN_A_QUERY):
            bound = {f"@v{number}": value for number, value in enumerate(some)}
            condition = f"c.{field} IN ({', '.join(bound)})" + (f" AND ({where})" if where else "")
            yield from self.query(f"SELECT {fields} FROM c WHERE {condition}", bound)

    def _errors(self, doing: str) -> AbstractContextManager[None]:
        return plain_errors("Cosmos", f"{doing} {self.name}", ROLE)
