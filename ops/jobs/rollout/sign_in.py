"""How a data source signs in to Cosmos, and whether that Cosmos is the one that its index came from.

The service accepts any sign-in, and never shows a connection string. So a live one is kept unless the run says not to.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from urllib.parse import urlsplit

from ops.model.rows import Row
from ops.model.search_definitions import SignIn, identity_of
from ops.runs.run import Run
from ops.runs.services import IndexName
from ops.runs.settings import Settings

VARIABLES = ("DS_SUB", "DS_RG", "DS_IDENTITY_ID")
SAMPLE_ROWS = 250
REPLACE_THE_SIGN_IN = (
    "The run may have failed to sign in to Cosmos. If so, check DS_SUB, DS_RG and DS_IDENTITY_ID, which is the search "
    "service's identity and not this machine's, and review this dry run. If not, mend the cause and apply again."
)


def account_name(endpoint: str | None) -> str:
    return str(urlsplit(endpoint or "").hostname).split(".")[0]


def unset_variables(settings: Settings) -> list[str]:
    return [name for name in VARIABLES if not getattr(settings, name.lower())]


def sign_in_from(settings: Settings) -> SignIn | None:
    if not (settings.ds_sub and settings.ds_rg and settings.ds_identity_id):
        return None
    resource = f"/subscriptions/{settings.ds_sub}/resourceGroups/{settings.ds_rg}/providers/Microsoft.DocumentDB"
    account = f"{resource}/databaseAccounts/{account_name(settings.cosmos_endpoint)}"
    return SignIn(account, settings.cosmos_nosql_database, settings.ds_identity_id)


def names_another_identity(settings: Settings, data_source: Row) -> bool:
    named = settings.ds_identity_id
    return named is not None and named.lower() != (identity_of(data_source) or "").lower()


def doubtful_sign_ins(run: Run, failed_indexers: Iterable[str], written: Collection[str]) -> list[str]:
    """Those of their data sources whose sign-in was just written, or isn't the one that DS_IDENTITY_ID names."""
    service = run.services.definitions
    doubtful = set()
    for name in failed_indexers:
        indexer = service.indexer(name)
        source = indexer and service.data_source(indexer["dataSourceName"])
        if source and (source["name"] in written or names_another_identity(run.target.settings, source)):
            doubtful.add(source["name"])
    return sorted(doubtful)


def sign_of_another_database(run: Run, data_source: Row, index: Row | None) -> str | None:
    """What shows that the live index wasn't filled from this run's database."""
    container = run.services.container(data_source["container"]["name"])
    if not container.exists():
        return f"It has no container {container.name}."
    ids = _some_ids(run, index["name"]) if index else []
    if ids and not container.with_ids(ids, "c.id"):
        return f"Its container {container.name} holds none of {len(ids):,} rows that are in the index."
    return None


def _some_ids(run: Run, index: str) -> list[str]:
    """The Cosmos ids of some rows of one of DEMI's three indexes. Of another, we don't know where it keeps them."""
    settings = run.target.settings
    known: dict[str, tuple[IndexName, str]] = {
        settings.search_index: ("chunks", "chunkId"),
        settings.search_index_documents: ("documents", "id"),
        settings.search_index_projects: ("projects", "id"),
    }
    if index not in known:
        return []
    which, field = known[index]
    return [row[field] for row in run.services.index(which).find(None, [field], SAMPLE_ROWS) if row[field]]
