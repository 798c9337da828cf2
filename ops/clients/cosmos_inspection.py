"""Read-only inspection for doctor: the Cosmos account's and containers' settings, and what a query costs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from azure.cosmos import DatabaseProxy
from azure.cosmos.exceptions import CosmosBatchOperationError

from ops.clients.azure import PROBE_ID, plain_errors
from ops.clients.cosmos import ALL, ROLE, Container, Scope, sdk_key
from ops.model.rows import Partition, Row

MEASURED_PAGE_SIZE = 100


@dataclass(frozen=True)
class Account:
    consistency: str | None
    write_regions: int


def read_account(database: DatabaseProxy) -> Account:
    """Read the account's consistency level and write regions. Fails with a 404 if the database is missing."""
    with plain_errors("Cosmos", f"read the database {database.id}", ROLE):
        database.read()
        account = database.client_connection.GetDatabaseAccount()
    return Account((account.ConsistencyPolicy or {}).get("defaultConsistencyLevel"), len(account.WritableLocations))


def regional_endpoints(database: DatabaseProxy) -> list[str]:
    """Ask the account's own address for its regions' addresses, to which the SDK sends every other request."""
    with plain_errors("Cosmos", "list its regions", ROLE):
        account = database.client_connection.GetDatabaseAccount()
    return [region["databaseAccountEndpoint"] for region in account.ReadableLocations]


@dataclass(frozen=True)
class PageCost:
    request_charge: float
    loaded: int | None  # the rows that Cosmos read to make the page. None if the query metrics are missing
    matched: int  # the rows on the page, or the result of a COUNT
    is_last: bool


class _StopQuery(Exception):
    """Ends a query from inside the SDK, which would otherwise drain a COUNT or a scan before it yields."""


class Inspector(Container):
    """A container whose queries stop after one small page, to bound a scan. `cost` is the last such page's."""

    cost: PageCost | None = None

    def definition(self) -> Row | None:
        """Return the container's definition, or None if there is no such container."""
        return self._definition

    def physical_partitions(self) -> int:
        with self._errors("list the partitions of"):
            return len(list(self._proxy.read_feed_ranges()))

    def send_reading_batch(self) -> None:
        """Send the read-only batch that `catch_up` sends, and fail if Cosmos refuses it."""
        with self._errors("take a batch that reads"), suppress(CosmosBatchOperationError):
            self._execute_batch(PROBE_ID, [("read", (PROBE_ID,), {})])

    def pages(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        partition: Partition | Scope = ALL,
        page_size: int | None = None,
    ) -> Iterator[list[Row]]:
        """Yield the query's results if they fit in one page, and otherwise nothing."""
        scope = {"enable_cross_partition_query": True} if partition is ALL else {"partition_key": sdk_key(partition)}
        with self._errors("query"), suppress(_StopQuery):
            found = self._proxy.query_items(
                query,
                parameters=[{"name": name, "value": value} for name, value in (parameters or {}).items()],
                max_item_count=MEASURED_PAGE_SIZE,
                populate_query_metrics=True,
                response_hook=self._measure,
                **scope,
            )
            yield list(found)

    def _measure(self, headers: Mapping[str, str], body: Mapping[str, Any]) -> None:
        loaded = re.search(r"retrievedDocumentCount=(\d+)", headers.get("x-ms-documentdb-query-metrics", ""))
        self.cost = PageCost(
            request_charge=float(headers.get("x-ms-request-charge", 0)),
            loaded=int(loaded[1]) if loaded else None,
            matched=_matched(body["Documents"]),
            is_last=not headers.get("x-ms-continuation"),
        )
        if not self.cost.is_last:
            raise _StopQuery


def _matched(results: list[Any]) -> int:
    match results:
        case [int(count)] | [[{"item": int(count)}]]:  # a COUNT, in one partition or through a query plan
            return count
    return len(results)
