"""The `az` commands that grant and revoke a missing role. They are only shown, for the operator to run."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from shlex import join, quote

from ops.clients import cosmos, queue, search
from ops.clients.azure import account_name
from ops.clients.search_definitions import ADMIN_ROLE, READER_ROLE
from ops.runs.result import Part
from ops.runs.settings import Settings


class Grant(Part):
    role: str
    grant: str
    revoke: str

    @property
    def to_grant(self) -> str:
        # The devbox runs as the public API's identity, and this role can delete indexes and read the admin keys.
        return f"To grant {self.role}{', for one command only' if self.role == ADMIN_ROLE else ''}:"

    @property
    def to_revoke(self) -> str:
        return "Then revoke it at once, or the public API keeps it:" if self.role == ADMIN_ROLE else "To revoke it:"

    def __str__(self) -> str:
        return f"{self.to_grant} {self.grant}\n{self.to_revoke} {self.revoke}"


def grants_for(settings: Settings, variables: Mapping[str, str], roles: Collection[str | None]) -> list[Grant]:
    """Build the commands for these roles, each the `missing_role` of an error."""
    group = settings.ds_rg or "RESOURCE_GROUP"
    providers = f"/subscriptions/{settings.ds_sub or 'SUBSCRIPTION_ID'}/resourceGroups/{group}/providers"
    service = f"{providers}/Microsoft.Search/searchServices/{account_name(settings.search_endpoint)}"
    storage = f"{providers}/Microsoft.Storage/storageAccounts/{settings.azurewebjobsstorage__accountname or 'ACCOUNT'}"
    client = variables.get("AZURE_CLIENT_ID", "").strip() or "CLIENT_ID"
    commands = {}
    for role, scope in {READER_ROLE: service, ADMIN_ROLE: service, search.ROLE: service, queue.ROLE: storage}.items():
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
