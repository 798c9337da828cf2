"""The read-only Cosmos client: point reads, queries, counts and session tokens."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from enum import Enum
from functools import cached_property
from http import HTTPStatus
from typing import Any, Final

from azure.core.credentials import TokenCredential
from azure.core.utils import CaseInsensitiveDict
from azure.cosmos import ContainerProxy, CosmosClient
from azure.cosmos._cosmos_client_connection import CosmosClientConnection
from azure.cosmos.exceptions import CosmosBatchOperationError, CosmosResourceNotFoundError
from azure.cosmos.partition_key import NonePartitionKeyValue, NullPartitionKeyValue

from ops.clients.azure import PROBE_ID, ServiceError, Transport, plain_errors
from ops.clients.bounded import batched
from ops.errors import Failed
from ops.model.rows import ABSENT, KEY_FIELD, PARTITION_FIELD, Partition, Row

ROLE = "Cosmos DB Built-in Data Contributor"
PAGE_SIZE = 2000
VALUES_IN_A_QUERY = 250
WHOLE_ROWS_PAGE_SIZE = 200  # a page is in memory several times over while it is parsed
CONTINUATION_TOKEN_KB = 2  # unbounded, the token and an Entra token together can exceed the limit on headers
RU_BETWEEN_PROBES = 500

SdkOperation = tuple[str, tuple[Any, ...], dict[str, Any]]


class Scope(Enum):
    ALL = "all partitions"


ALL: Final = Scope.ALL


class _ConnectionForThreads(CosmosClientConnection):
    """A connection that keeps `last_response_headers` for each thread.

    The SDK shares one dict, and adds to it while another thread iterates, which raises a RuntimeError in mid-query.
    """

    _thread_local = threading.local()

    @property
    def last_response_headers(self) -> Any:
        if not hasattr(self._thread_local, "headers"):
            self._thread_local.headers = CaseInsensitiveDict()
        return self._thread_local.headers

    @last_response_headers.setter
    def last_response_headers(self, headers: Any) -> None:
        self._thread_local.headers = headers


def connect(endpoint: str, credential: str | TokenCredential, transport: Transport) -> CosmosClient:
    with plain_errors("Cosmos", "connect", ROLE):
        client = CosmosClient(endpoint, credential, transport=transport)
    client.client_connection.__class__ = _ConnectionForThreads
    return client


def sdk_key(partition: Partition) -> Any:
    """Convert a partition key for the SDK, where None means the null partition in one call and all in another."""
    if partition is ABSENT:
        return NonePartitionKeyValue
    return NullPartitionKeyValue if partition is None else partition


class Container:
    """Reads one container. A read sees this run's writes and what they conflicted with; see `catch_up` for more."""

    def __init__(self, proxy: ContainerProxy) -> None:
        self.name: str = proxy.id
        self._proxy = proxy
        self._ru_since_probe = 0.0

    def exists(self) -> bool:
        """Say whether the database has this container. The answer is cached, and any failure but a 404 raises."""
        return self._definition is not None

    def catch_up(self) -> None:
        """Make later reads see all that any writer has written to this container so far.

        A read goes to any replica that has reached our session token. A batch goes to the primary, and brings its
        token back, even if it only reads. That token covers one physical partition, and DEMI's containers have one.
        """
        try:
            with self._errors("read"), suppress(CosmosBatchOperationError):
                self._execute_batch(PROBE_ID, [("read", (PROBE_ID,), {})])
        except ServiceError as error:
            # A dry run needs only the Data Reader role, which can't send a batch, nor write from a stale read.
            if error.status != HTTPStatus.FORBIDDEN:
                raise

    def read(self, id: str, partition: Partition) -> Row | None:
        with self._errors("read"):
            try:
                return dict(self._proxy.read_item(id, sdk_key(partition)))
            except CosmosResourceNotFoundError as error:
                if error.sub_status:  # the container is missing or the replica is behind, so the row may exist
                    raise
                return None

    def pages(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        partition: Partition | Scope = ALL,
        page_size: int | None = None,
    ) -> Iterator[list[Row]]:
        """Yield a query's results page by page. Values go in `parameters`, as {"@id": id}, never into the text."""
        scope = {"enable_cross_partition_query": True} if partition is ALL else {"partition_key": sdk_key(partition)}
        bound = [{"name": name, "value": value} for name, value in (parameters or {}).items()]
        is_select_all = query.startswith("SELECT *")
        page_size = page_size or (WHOLE_ROWS_PAGE_SIZE if is_select_all else PAGE_SIZE)
        with self._errors("query"):
            found = self._proxy.query_items(
                query,
                parameters=bound,
                max_item_count=page_size,
                continuation_token_limit=CONTINUATION_TOKEN_KB,
                response_hook=self._after_each_page,
                **scope,
            )
            for page in found.by_page():
                rows = list(page)
                yield self._with_key_field(rows) if is_select_all and self.name not in PARTITION_FIELD else rows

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
        """Return the rows with these ids, from every partition."""
        return list(self.among("id", ids, fields))

    def among(
        self, field: str, values: Iterable[object], fields: str = "*", where: str = "", page_size: int | None = None
    ) -> Iterator[Row]:
        """Yield the rows whose `field` has one of these values. It uses IN, which Cosmos serves from its index."""
        for batch in batched(dict.fromkeys(values), VALUES_IN_A_QUERY):
            bound = {f"@v{number}": value for number, value in enumerate(batch)}
            condition = f"c.{field} IN ({', '.join(bound)})" + (f" AND ({where})" if where else "")
            for page in self.pages(f"SELECT {fields} FROM c WHERE {condition}", bound, page_size=page_size):
                yield from page

    @cached_property
    def _definition(self) -> Row | None:
        with self._errors("read"):
            try:
                return dict(self._proxy.read())
            except CosmosResourceNotFoundError:
                return None

    def _with_key_field(self, rows: list[Row]) -> list[Row]:
        """Add KEY_FIELD, the partition key's name, to rows of a container that isn't in PARTITION_FIELD."""
        paths = (self._definition or {})["partitionKey"]["paths"]
        if len(paths) != 1 or paths[0].count("/") != 1:
            raise Failed(f"The {self.name} container is partitioned by {', '.join(paths)}, and not by one plain field.")
        return [row | {KEY_FIELD: paths[0][1:]} for row in rows]

    def _execute_batch(self, partition: Partition, operations: Sequence[SdkOperation]) -> list[Row]:
        """Send one atomic batch, and keep the session token of its reply, which the SDK drops."""
        try:
            results = self._proxy.execute_item_batch(operations, sdk_key(partition), no_response=True)
        except CosmosBatchOperationError as error:
            self._keep_session_token(error.headers)
            raise
        self._keep_session_token(results.get_response_headers())
        self._note_charge(results.get_response_headers())
        return results

    def _keep_session_token(self, headers: Mapping[str, str]) -> None:
        connection = self._proxy.client_connection
        # Guard: reading our own writes
        if connection.session:  # an account at another consistency level has none
            connection.session.update_session(connection, {}, headers)  # type: ignore[no-untyped-call]

    def _after_each_page(self, headers: Mapping[str, str], body: object) -> None:
        """Count a page's charge, and probe for throttling. The SDK calls this even for pages it doesn't yield."""
        self._note_charge(headers)
        self._probe_for_throttling()

    def _note_charge(self, headers: Mapping[str, str]) -> None:
        self._ru_since_probe += float(headers.get("x-ms-request-charge", 0))

    def _probe_for_throttling(self) -> None:
        """Send a cheap read right after costly requests, so that the meter sees any 429 that they caused.

        Our next paced request would come once the container had recovered, and only DEMI's API would be throttled.
        """
        if self._ru_since_probe >= RU_BETWEEN_PROBES:
            self._ru_since_probe = 0.0
            self.read(PROBE_ID, PROBE_ID)

    def _errors(self, doing: str) -> AbstractContextManager[None]:
        return plain_errors("Cosmos", f"{doing} {self.name}", ROLE)
