"""The `az` commands that grant and revoke a missing role. They are only shown, for the operator to run."""

from __future__ import annotations

from collections.abc import Collection
from shlex import join, quote

from ops.clients import cosmos, queue, search, search_definitions
from ops.clients.azure import account_name
from ops.runs.result import Part
from ops.runs.run import Run


class Grant(Part):
    role: str
    grant: str
    revoke: str


def grants_for(run: Run, roles: Collection[str | None]) -> list[Grant]:
    """Build the commands for these roles, each the `missing_role` of an error."""
    settings = run.target.settings
    group = settings.ds_rg or "RESOURCE_GROUP"
    providers = f"/subscriptions/{settings.ds_sub or 'SUBSCRIPTION_ID'}/resourceGroups/{group}/providers"
    service = f"{providers}/Microsoft.Search/searchServices/{account_name(settings.search_endpoint)}"
    storage = f"{providers}/Microsoft.Storage/storageAccounts/{settings.azurewebjobsstorage__accountname or 'ACCOUNT'}"
    client = run.variables.get("AZURE_CLIENT_ID", "").strip() or "CLIENT_ID"
    commands = {}
    for role, scope in {search_definitions.ROLE: service, search.ROLE: service, queue.ROLE: storage}.items():
        arguments = join(["--assignee", client, "--role", role, "--scope", scope])
        commands[role] = f"az role assignment create {arguments}", f"az role assignment delete {arguments}"
    # Cosmos has its own role assignments. They take an object id, and are revoked by the id that the grant prints.
    az = "az cosmosdb sql role assignment"
    account = join(["--account-name", account_name(settings.cosmos_endpoint), "--resource-group", group])
    principal = f'"$(az ad sp show --id {quote(client)} --query id --output tsv)"'
    commands[cosmos.ROLE] = (
        f"{az} create {account} --role-definition-name {quote(cosmos.ROLE)} --scope / --principal-id {principal}",
        f"{az} delete {account} --role-assignment-id ASSIGNMENT_ID",
    )
    return [Grant(role=role, grant=grant, revoke=revoke) for role, (grant, revoke) in commands.items() if role in roles]
