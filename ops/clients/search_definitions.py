"""Reading and writing an AI Search service's definitions, as the REST API's JSON, and running its indexers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any

from azure.core import MatchConditions
from azure.core.exceptions import ResourceExistsError, ResourceNotFoundError
from azure.search.documents.indexes import SearchIndexClient, SearchIndexerClient

from ops.clients.azure import plain_errors
from ops.model.indexers import IndexerHistory
from ops.model.rows import Row
from ops.model.search_definitions import ETAG, NOUNS, Kind

READER_ROLE = "Reader"
ADMIN_ROLE = "Search Service Contributor"
IDENTITY_API_VERSION = "2024-05-01-preview"  # the stable version neither shows nor takes a data source's identity


class Definitions:
    """A read-only client of the definitions. `connection` is what `Services.search_connection()` returns."""

    def __init__(self, connection: Mapping[str, Any]) -> None:
        self._indexes = SearchIndexClient(**connection)
        self._indexers = SearchIndexerClient(**connection)
        self._data_sources = SearchIndexerClient(**{**connection, "api_version": IDENTITY_API_VERSION})

    def index(self, name: str) -> Row | None:
        return self.get("indexes", name)

    def data_source(self, name: str) -> Row | None:
        return self.get("datasources", name)

    def indexer(self, name: str) -> Row | None:
        return self.get("indexers", name)

    def get(self, kind: Kind, name: str) -> Row | None:
        readers: dict[Kind, Callable[[str], Any]] = {
            "indexes": self._indexes.get_index,
            "datasources": self._data_sources.get_data_source_connection,
            "indexers": self._indexers.get_indexer,
        }
        with _errors(f"read the {NOUNS[kind]} {name}", READER_ROLE), suppress(ResourceNotFoundError):
            return dict(readers[kind](name).as_dict())
        return None

    def indexers(self) -> list[Row]:
        with _errors("list the indexers", READER_ROLE):
            return [indexer.as_dict() for indexer in self._indexers.get_indexers()]

    def history(self, indexer: str) -> IndexerHistory:
        # Reader likely allows this too. But every caller has just read a definition, so after a 403 it doesn't.
        with _errors(f"read the status of {indexer}"):
            return IndexerHistory.read(self._indexers.get_indexer_status(indexer).as_dict(), is_time_limit)

    def close(self) -> None:
        self._indexes.close()
        self._indexers.close()
        self._data_sources.close()


class DefinitionsWriter(Definitions):
    def put(self, kind: Kind, definition: Row, etag: str | None) -> None:
        """Replace the definition that had this etag, or create one if `etag` is None. A 412 means a conflict."""
        writers: dict[Kind, Callable[..., Any]] = {
            "indexes": self._indexes.create_or_update_index,
            "datasources": self._data_sources.create_or_update_data_source_connection,
            "indexers": self._indexers.create_or_update_indexer,
        }
        condition = MatchConditions.IfNotModified if etag else MatchConditions.IfMissing
        with _errors(f"PUT the {NOUNS[kind]} {definition['name']}"):
            writers[kind](definition | {ETAG: etag} if etag else definition, match_condition=condition)

    def reset(self, indexer: str) -> None:
        with _errors(f"reset {indexer}"):
            self._indexers.reset_indexer(indexer)

    def start(self, indexer: str) -> None:
        """Start a run of the indexer. This is a no-op if its schedule has just started one."""
        with _errors(f"run {indexer}"), suppress(ResourceExistsError):
            self._indexers.run_indexer(indexer)


def is_time_limit(error_message: str) -> bool:
    """Say whether the service stopped a run at its time limit. Only the message tells that from a failure."""
    return "execution time quota" in error_message.lower()


def _errors(doing: str, role: str = ADMIN_ROLE) -> AbstractContextManager[None]:
    return plain_errors("AI Search", doing, role)
