"""The Search service under test: the stand-in, or the real one that DEMI_CONTRACT_SEARCH_ENDPOINT names.

On a real service the suite creates indexes named contract-<random> and deletes them. It touches no other.
The indexer tests also make a data source and an indexer of that name. They only read the projects container, and need
DEMI_CONTRACT_SEARCH_SOURCE, a keyless connection string, and DEMI_CONTRACT_SEARCH_IDENTITY, which signs in with it.
"""

import os
import time
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest
from azure.core.credentials import AzureKeyCredential
from azure.identity import DefaultAzureCredential
from azure.search.documents import SearchClient
from azure.search.documents.indexes import SearchIndexClient, SearchIndexerClient

from ops.sandbox.cosmos import CosmosService
from ops.sandbox.http import Server
from ops.sandbox.search import SearchService
from ops.sandbox.search.sign_in import IDENTITY, WORKING_SIGN_IN

REAL_ENDPOINT = os.environ.get("DEMI_CONTRACT_SEARCH_ENDPOINT")
# The rest of the suite may reach only loopback.
MARKS = [pytest.mark.enable_socket] if REAL_ENDPOINT else []
SOURCE = WORKING_SIGN_IN["credentials"]["connectionString"]
if REAL_ENDPOINT:
    SOURCE = os.environ.get("DEMI_CONTRACT_SEARCH_SOURCE")
SOURCE_IDENTITY = os.environ.get("DEMI_CONTRACT_SEARCH_IDENTITY") if REAL_ENDPOINT else IDENTITY


def field(name, kind="Edm.String", *attributes):
    switches = ("key", "searchable", "filterable", "sortable", "facetable")
    return {"name": name, "type": kind, **{switch: switch in attributes for switch in switches}}


FIELDS = [
    field("id", "Edm.String", "key"),
    field("projectId", "Edm.String", "filterable"),
    field("typeId", "Edm.String", "filterable", "facetable"),
    field("version", "Edm.Int32", "filterable"),
    field("page", "Edm.Int32", "filterable", "sortable"),
    field("posted", "Edm.DateTimeOffset", "filterable"),
    field("read", "Collection(Edm.String)", "filterable"),
]


@dataclass
class Scratch:
    name: str
    indexes: SearchIndexClient
    rows: SearchClient

    def ids(self, condition):
        return sorted(row["id"] for row in self.rows.search("*", filter=condition, select=["id"]))

    def fill(self, rows):
        for start in range(0, len(rows), 1000):
            assert all(result.succeeded for result in self.rows.upload_documents(rows[start : start + 1000]))
        eventually(lambda: self.rows.get_document_count() == len(rows))


def eventually(holds, within_s=30):
    """A real service shows a write after some seconds. The stand-in shows it at once."""
    deadline = time.monotonic() + (within_s if REAL_ENDPOINT else 0)
    while not holds():
        assert time.monotonic() < deadline, "The service never showed the change."
        time.sleep(0.5)


@dataclass
class Service:
    indexes: SearchIndexClient
    indexers: SearchIndexerClient
    preview: SearchIndexerClient


@contextmanager
def _clients(endpoint, credential):
    with (
        SearchIndexClient(endpoint, credential) as indexes,
        SearchIndexerClient(endpoint, credential, api_version="2024-07-01") as indexers,
        SearchIndexerClient(endpoint, credential, api_version="2024-05-01-preview") as preview,
    ):
        yield Service(indexes, indexers, preview)


@contextmanager
def connect(folder):
    if REAL_ENDPOINT:
        key = os.environ.get("DEMI_CONTRACT_SEARCH_KEY")
        with _clients(REAL_ENDPOINT, AzureKeyCredential(key) if key else DefaultAzureCredential()) as service:
            yield service
        return
    with (
        closing(CosmosService(folder / "cosmos.db", "a2V5")) as cosmos,
        closing(SearchService(folder / "search.db", "key", cosmos)) as search,
    ):
        cosmos.create_containers()
        cosmos.put("projects", {"id": "1"})
        server = Server("search", search.handle)
        with _clients(server.url, AzureKeyCredential("key")) as service:
            yield service
        server.stop()


@contextmanager
def scratch_index(indexes):
    name = f"contract-{uuid.uuid4().hex[:12]}"
    indexes.create_index({"name": name, "fields": FIELDS})
    try:
        with indexes.get_search_client(name) as rows:
            yield Scratch(name, indexes, rows)
    finally:
        indexes.delete_index(name)
