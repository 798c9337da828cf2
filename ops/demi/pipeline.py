"""How an index is filled from Cosmos: the chunks' definitions, a data source's sign-in, and the database it reads.

AI Search accepts a wrong sign-in, and never shows a connection string. So a PUT keeps the live sign-in by default.
"""

from __future__ import annotations

from ops.clients.azure import account_name
from ops.demi.definitions_folder import Catalog
from ops.model.rows import Row
from ops.model.search_definitions import SignIn, identity_of, indexer_filling, uncopied_fields, unfilterable_fields
from ops.runs.services import IndexName, Services
from ops.runs.settings import Settings

SIGN_IN_VARIABLES = ("DS_SUB", "DS_RG", "DS_IDENTITY_ID")
SAMPLE_ROWS = 250


class ChunksPipeline:
    """The live definitions of the chunks index, its indexer and its data source. A missing one is None."""

    def __init__(self, services: Services) -> None:
        self._fields = services.settings.parent_fields
        self.name = services.settings.search_index
        self.index = services.definitions.index(self.name)
        self.indexer = indexer_filling(self.name, services.definitions.indexers())
        self.source = self.indexer and services.definitions.data_source(self.indexer["dataSourceName"])

    def missing_parent_fields(self, applied: Catalog | None = None) -> list[str]:
        """Return the parent fields that don't reach the index, or wouldn't once the `applied` definitions were PUT."""
        catalog = applied or {"indexes": {}, "datasources": {}, "indexers": {}}
        missing = unfilterable_fields(self._fields, catalog["indexes"].get(self.name, self.index))
        indexer = indexer_filling(self.name, catalog["indexers"].values()) or self.indexer
        source = indexer and catalog["datasources"].get(indexer["dataSourceName"], self.source)
        stamped = self._fields.indexed
        missing += uncopied_fields(stamped, source, indexer) if indexer and source else stamped
        return list(dict.fromkeys(missing))


def unset_sign_in_variables(settings: Settings) -> list[str]:
    return [name for name in SIGN_IN_VARIABLES if not getattr(settings, name.lower())]


def sign_in_from(settings: Settings) -> SignIn | None:
    if not (settings.ds_sub and settings.ds_rg and settings.ds_identity_id):
        return None
    resource = f"/subscriptions/{settings.ds_sub}/resourceGroups/{settings.ds_rg}/providers/Microsoft.DocumentDB"
    account = f"{resource}/databaseAccounts/{account_name(settings.cosmos_endpoint)}"
    return SignIn(account, settings.cosmos_nosql_database, settings.ds_identity_id)


def uses_another_identity(settings: Settings, data_source: Row) -> bool:
    """Say whether DS_IDENTITY_ID is set, and isn't the identity that the data source signs in with."""
    named = settings.ds_identity_id
    return named is not None and named.lower() != (identity_of(data_source) or "").lower()


def sign_of_another_database(services: Services, container_name: str, index: str | None) -> str | None:
    """Look for evidence that an index wasn't filled from this database's container, and return it as a sentence."""
    container = services.container(container_name)
    if not container.exists():
        return f"The database has no container {container.name}."
    ids = _sample_ids(services, index) if index else []
    if ids and not container.with_ids(ids, "c.id"):
        return f"The container {container.name} has none of {len(ids):,} rows sampled from the {index} index."
    return None


def _sample_ids(services: Services, index: str) -> list[str]:
    """Return the Cosmos ids of some of an index's rows. Only for DEMI's three indexes is that field known."""
    settings = services.settings
    known: dict[str, tuple[IndexName, str]] = {
        settings.search_index: ("chunks", "chunkId"),
        settings.search_index_documents: ("documents", "id"),
        settings.search_index_projects: ("projects", "id"),
    }
    if index not in known:
        return []
    which, field = known[index]
    return [row[field] for row in services.index(which).find(None, [field], SAMPLE_ROWS) if row[field]]
