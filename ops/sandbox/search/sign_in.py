"""How an indexer signs in to Cosmos. The service stores whatever it is given, and only a run finds out."""

from __future__ import annotations

from ops.model.rows import Row
from ops.sandbox.cosmos.containers import DATABASE
from ops.sandbox.search.errors import SearchError

SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
RESOURCE_GROUP = "demi-sandbox"
_GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{RESOURCE_GROUP}/providers"
IDENTITY = f"{_GROUP}/Microsoft.ManagedIdentity/userAssignedIdentities/demi-search"
WORKING_SIGN_IN: Row = {
    "credentials": {
        "connectionString": f"ResourceId={_GROUP}/Microsoft.DocumentDB/databaseAccounts/sandbox;"
        f"Database={DATABASE};IdentityAuthType=AccessToken"
    },
    "identity": {"@odata.type": "#Microsoft.Azure.Search.DataUserAssignedIdentity", "userAssignedIdentity": IDENTITY},
}


def connection_settings(connection_string: str) -> dict[str, str]:
    parts = (part.partition("=") for part in connection_string.split(";"))
    return {name.strip(): value for name, _, value in parts}


def check_sign_in(source: Row) -> None:
    """Raise what a run would fail with. A connection string that names an endpoint has a key, and needs no identity."""
    if source["credentials"]["connectionString"] is None:
        raise SearchError("The indexer's data source has no connection string.")
    settings = connection_settings(source["credentials"]["connectionString"])
    if "ResourceId" in settings:
        if (source["identity"] or {}).get("userAssignedIdentity", "").lower() != IDENTITY.lower():
            raise SearchError("The data source's managed identity isn't assigned to this search service.")
        if not settings["ResourceId"].lower().startswith(f"{_GROUP.lower()}/"):
            raise SearchError("The data source's Cosmos account wasn't found in that subscription and resource group.")
    if settings["Database"] != DATABASE:
        raise SearchError(f"The data source's database '{settings['Database']}' wasn't found.")
