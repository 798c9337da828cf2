"""Find out which identity azure-identity signs in as."""

from __future__ import annotations

import base64
import json

from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError

from ops.clients.azure import first_line
from ops.errors import Failed

SEARCH_SCOPE = "https://search.azure.com/.default"
STORAGE_SCOPE = "https://storage.azure.com/.default"
_CLAIMS = {"appid": "client id", "oid": "object id", "tid": "tenant"}


def signed_in_as(credential: TokenCredential, scope: str) -> str:
    """Get a token, and return the client, object and tenant ids in it. The token itself is never returned."""
    try:
        token = credential.get_token(scope).token
    except AzureError as error:
        # azure-identity gives a line for each credential that it tried. The devbox uses the managed identity.
        lines = str(error.message).splitlines() or [type(error).__name__]
        cause = next((line for line in lines if "ManagedIdentityCredential" in line), lines[0])
        raise Failed(f"No token was issued: {first_line(cause)}.") from error
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    except (IndexError, ValueError):
        claims = {}  # Entra doesn't promise that a client can read its token
    ids = [f"{label} {claims[claim]}" for claim, label in _CLAIMS.items() if claim in claims]
    return ", ".join(ids) or "an identity that its token doesn't name"
