"""The clients of one run, configured in one place and opened on first use."""

from __future__ import annotations

import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from logging import Logger
from typing import Any, Literal, get_args

from azure.core.credentials import AzureKeyCredential, TokenCredential
from azure.cosmos import DatabaseProxy
from azure.search.documents import SearchClient

from ops.clients import cosmos, queue, search
from ops.clients.audit import AuditTrail
from ops.clients.azure import RoutedTransport, Transport
from ops.clients.blobs import BlobStore
from ops.clients.clocks import Clocks
from ops.clients.cosmos_inspection import Account, Inspector, read_account, regional_endpoints
from ops.clients.cosmos_writer import Writer
from ops.clients.eagle import Eagle
from ops.clients.meter import Meter
from ops.clients.retry import RetryPolicy, Transient
from ops.clients.search_definitions import Definitions, DefinitionsWriter
from ops.clients.web import Web
from ops.errors import Refused
from ops.runs.stop import Stop
from ops.runs.target import Target

IndexName = Literal["chunks", "documents", "projects"]
INDEX_NAMES: tuple[IndexName, ...] = get_args(IndexName)

AZURE_RETRY = RetryPolicy(attempts=12, error_attempts=6, first_wait_s=0.1)
WEB_RETRY = RetryPolicy(attempts=8, error_attempts=3, first_wait_s=1.0)


class Services:
    """The read-only clients. The clients that write come from `Run.writers()`."""

    def __init__(self, target: Target, resources: ExitStack, stop: Stop, log: Logger) -> None:
        self.target = target
        self.settings = target.settings
        self.resources = resources
        self.meter = Meter(stop.sleep)
        # A job may replace this before first use.
        self.retry = replace(AZURE_RETRY, sleep=stop.sleep, on_retry=self._log_retry)
        self._web_retry = replace(WEB_RETRY, sleep=stop.sleep, on_retry=self._log_retry)
        self.clocks: Clocks | None = None  # set this before first use, to measure clock skew
        self._timeout_s: float | None = None
        self._search_throttles = search.THROTTLE_STATUSES
        self._stop = stop
        self._log = log
        self._lock = threading.Lock()
        self._search_clients: dict[str, SearchClient] = {}
        self._containers: dict[str, cosmos.Container] = {}

    def give_up_early(self, timeout_s: float, attempts: int, longest_wait_s: float) -> None:
        """Limit every request's time, attempts and waits, and stop logging retries. Call this before first use."""

        def sleep(seconds: float) -> None:
            self._stop.sleep(min(seconds, longest_wait_s))

        self._timeout_s = timeout_s
        self.retry = replace(AZURE_RETRY, error_attempts=attempts, sleep=sleep)
        self._search_throttles = self.retry.throttle_statuses  # a 503 may be an outage, so it isn't waited out
        self._web_retry = replace(WEB_RETRY, attempts=attempts, sleep=sleep)

    @property
    def search_retry(self) -> RetryPolicy:
        """The retry policy for AI Search, which throttles with 503 too."""
        return replace(self.retry, throttle_statuses=self._search_throttles)

    @property
    def has_cosmos(self) -> bool:
        return self.settings.cosmos_endpoint is not None

    @property
    def has_search(self) -> bool:
        return self.settings.search_endpoint is not None

    @cached_property
    def web(self) -> Web:
        timeout_s = self._timeout_s or self.settings.seed_fetch_timeout_ms / 1000
        web = Web(self._web_retry, timeout_s, self._stop.check, self.clocks)
        return self.resources.enter_context(closing(web))

    @cached_property
    def eagle(self) -> Eagle:
        return Eagle(self.web, self.target.eagle_api_base, self.target.eagle_config_url)

    def container(self, name: str) -> cosmos.Container:
        if name not in self._containers:
            self._containers[name] = cosmos.Container(self._database.get_container_client(name))
        return self._containers[name]

    def inspector(self, container: str) -> Inspector:
        return Inspector(self._database.get_container_client(container))

    def cosmos_account(self) -> Account:
        return read_account(self._database)

    def cosmos_regions(self) -> list[str]:
        return regional_endpoints(self._database)

    def index(self, which: IndexName) -> search.Index:
        return search.Index(*self._search_client(which), self.search_retry)

    @cached_property
    def definitions(self) -> Definitions:
        return self.resources.enter_context(closing(Definitions(self.search_connection())))

    def queue(self, name: str) -> queue.Queue:
        account = self.settings.azurewebjobsstorage__accountname
        secret = self.settings.azurewebjobsstorage
        transport = self._transport("Queue Storage", self.retry)
        if account:
            client = queue.keyless(account, name, self.identity, transport)
        elif secret:
            client = queue.from_connection_string(secret.get_secret_value(), name, transport)
        else:
            raise Refused("AzureWebJobsStorage__accountName isn't set, so the queue can't be found.")
        return queue.Queue(self.resources.enter_context(client))

    def blob_store(self, url: str) -> BlobStore:
        store = BlobStore(url, self.identity, self._transport("Blob Storage", self.retry))
        return self.resources.enter_context(closing(store))

    @cached_property
    def identity(self) -> TokenCredential:
        from azure.identity import DefaultAzureCredential  # imported late: it is slow to load, and a key needs none

        return self.resources.enter_context(DefaultAzureCredential(transport=RoutedTransport()))

    def search_connection(self) -> dict[str, Any]:
        """Return the arguments that every azure-search-documents client takes."""
        if not self.settings.search_endpoint:
            raise Refused("SEARCH_ENDPOINT isn't set, and this job needs AI Search.")
        key = self.settings.search_key
        return {
            "endpoint": self.settings.search_endpoint,
            "credential": AzureKeyCredential(key.get_secret_value()) if key else self.identity,
            "transport": self._transport("AI Search", self.search_retry),
            "api_version": search.API_VERSION,
        }

    @cached_property
    def _database(self) -> DatabaseProxy:
        if not self.settings.cosmos_endpoint:
            raise Refused("COSMOS_ENDPOINT isn't set, and this job needs the database.")
        key = self.settings.cosmos_key
        transport = self._transport("Cosmos", self.retry, self.meter)
        client = cosmos.connect(
            self.settings.cosmos_endpoint, key.get_secret_value() if key else self.identity, transport
        )
        self.resources.enter_context(client)
        return client.get_database_client(self.settings.cosmos_nosql_database)

    def _transport(self, service: str, retry: RetryPolicy, meter: Meter | None = None) -> Transport:
        return Transport(service, retry, meter, timeout_s=self._timeout_s, clocks=self.clocks)

    def _search_client(self, which: IndexName) -> tuple[str, SearchClient]:
        name = {
            "chunks": self.settings.search_index,
            "documents": self.settings.search_index_documents,
            "projects": self.settings.search_index_projects,
        }[which]
        with self._lock:
            if name not in self._search_clients:
                client = SearchClient(index_name=name, **self.search_connection())
                self._search_clients[name] = self.resources.enter_context(client)
        return name, self._search_clients[name]

    def _log_retry(self, failure: Transient, wait_s: float) -> None:
        # Brief throttling is routine on a serverless account. The meter counts it.
        if failure.status != 429 or wait_s >= 1:
            self._log.info("%s Trying again in %.1f s.", failure, wait_s)


class Writers:
    """The clients that write."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._containers: dict[str, Writer] = {}

    def container(self, name: str) -> Writer:
        if name not in self._containers:
            self._containers[name] = Writer(self._services._database.get_container_client(name))
        return self._containers[name]

    def index(self, which: IndexName) -> search.IndexWriter:
        return search.IndexWriter(*self._services._search_client(which), self._services.search_retry)

    def definitions(self) -> DefinitionsWriter:
        services = self._services
        return services.resources.enter_context(closing(DefinitionsWriter(services.search_connection())))

    def audit_trail(self) -> AuditTrail | None:
        services = self._services
        endpoint = services.settings.audit_dcr_endpoint
        rule = services.settings.audit_dcr_immutable_id
        if not (endpoint and rule):
            return None
        credential = services.identity if endpoint.startswith("https://") else None
        return AuditTrail(services.web, endpoint, rule, services.target.environment, credential)
