"""Fetch Track's projects from its API."""

from __future__ import annotations

from ops.clients.decoding import records
from ops.clients.web import Web
from ops.errors import Failed
from ops.model.registry import flatten_track
from ops.model.rows import Row


def fetch_track_projects(web: Web, *, api_base: str, token_url: str, client_id: str, secret: str) -> list[Row]:
    """Sign in through Keycloak, and return Track's projects in the shape of its export file."""
    form = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret}
    match web.json("Track's access token", "POST", token_url, data=form):
        case {"access_token": str(token)}:
            headers = {"Authorization": f"Bearer {token}"}
        case _:
            raise Failed("Keycloak's reply for Track's access token has no access_token.")
    reply = web.json("Track's projects", "GET", f"{api_base}/api/v1/projects", headers=headers)
    return [flatten_track(record) for record in records(reply, "Track's project list")]
