"""The `az` commands for a role that is missing. Granting stays with the operator."""

from __future__ import annotations

from collections.abc import Iterable
from shlex import join, quote

from ops.clients import cosmos, queue, search, search_definitions
from ops.jobs.rollout.outcome import Grant
from ops.jobs.rollout.sign_in import account_name
from ops.runs.run import Run


def grants_for(run: Run, errors: Iterable[str]) -> list[Grant]:
    """The grant and the revoke of each role that one of the errors names."""
    settings = run.target.settings
    said = " ".join(errors)
    group = settings.ds_rg or "RESOURCE_GROUP"
    providers = f"/subscriptions/{settings.ds_sub or 'SUBSCRIPTION_ID'}/resourceGroups/{group}/providers"
    service = f"{providers}/Microsoft.Search/searchServices/{account_name(settings.search_endpoint)}"
    storage = f"{providers}/Microsoft.Storage/storageAccounts/{settings.azurewebjobsstorage__accountname or 'ACCOUNT'}"
    client = run.variables.get("AZURE_CLIENT_ID", "").strip() or "CLIENT_ID"
    commands = {}
    for role, scope in {search_definitions.ROLE: service, search.ROLE: service, queue.ROLE: storage}.items():
        arguments = join(["--assignee", client, "--role", role, "--scope", scope])
        commands[role] = f"az role assignment create {arguments}", f"az role assignment delete {arguments}"
    # Cosmos keeps its own roles, which take an object id and are revoked by the id that the grant prints.
    az = "az cosmosdb sql role assignment"
    account = join(["--account-name", account_name(settings.cosmos_endpoint), "--resource-group", group])
    principal = f'"$(az ad sp show --id {quote(client)} --query id --output tsv)"'
    commands[cosmos.ROLE] = (
        f"{az} create {account} --role-definition-name {quote(cosmos.ROLE)} --scope / --principal-id {principal}",
        f"{az} delete {account} --role-assignment-id ASSIGNMENT_ID",
    )
    return [
        Grant(role=role, grant=grant, revoke=revoke)
        for role, (grant, revoke) in commands.items()
        if f"lacks the role {role}" in said
    ]
