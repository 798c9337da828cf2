"""The sandbox as a whole: its services, each on a loopback port, and the variables that lead a job to them."""

from __future__ import annotations

import base64
import secrets
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self, get_args

from ops.sandbox.audit import RULE_ID, AuditService
from ops.sandbox.corpus import Corpus
from ops.sandbox.cosmos import CosmosService
from ops.sandbox.eagle import CONFIG_PATH, EagleService
from ops.sandbox.faults import Action, Faults
from ops.sandbox.fill import fill
from ops.sandbox.folder import Contents, Folder, SandboxError, Stored
from ops.sandbox.http import Handler, Hangup, Reply, Request, Server
from ops.sandbox.search import SearchService
from ops.sandbox.search.sign_in import IDENTITY, RESOURCE_GROUP, SUBSCRIPTION
from ops.sandbox.track import CLIENT_ID, REALM, TrackService

_DEFAULT_CORPUS = Corpus()


class Sandbox:
    """`corpus` and `stored` fill a new folder. One that is already built is reopened as it is.

    `stored` is what DEMI holds: nothing ("empty"), what a seed and a backfill would leave ("current"), or what an
    older seed left before the parent fields existed ("aged"). The last two are in service, so they also hold the rows
    that only the app writes, such as updates. Ports and keys are new at every start.

    With `lagging_replica`, each read from Cosmos is as old as its session token allows.
    """

    def __init__(
        self,
        folder: Path | str,
        corpus: Corpus = _DEFAULT_CORPUS,
        stored: Stored = "aged",
        *,
        record: bool = False,
        lagging_replica: bool = False,
    ) -> None:
        if stored not in get_args(Stored):
            raise SandboxError(f"stored must be one of {', '.join(get_args(Stored))}, not {stored!r}.")
        self.folder, self.corpus, self.stored, self.record = Path(folder), corpus, stored, record
        self._lagging_replica = lagging_replica
        self.faults = Faults()
        self.requests: list[Request] = []
        self._running = ExitStack()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> Self:
        self.stop()
        folder = Folder(self.folder)
        contents = folder.open(Contents(self.corpus, self.stored), fill)
        self.corpus, self.stored, files = contents.corpus, contents.stored, folder.files
        cosmos_key, search_key = base64.b64encode(secrets.token_bytes(64)).decode(), secrets.token_hex(26)
        with ExitStack() as stack:
            self.cosmos = stack.enter_context(closing(CosmosService(files.cosmos, cosmos_key)))
            self.cosmos.create_containers()  # a folder from an earlier release lacks some
            self.cosmos.lagging_replica = self._lagging_replica
            self.search = stack.enter_context(closing(SearchService(files.search, search_key, self.cosmos)))
            self.eagle = stack.enter_context(closing(EagleService(files.eagle)))
            self.audit = AuditService()
            track = TrackService(files.track)
            servers = stack.enter_context(closing(_Servers(self.answer)))
            cosmos_url = servers.add("cosmos", self.cosmos.handle)
            search_url = servers.add("search", self.search.handle)
            eagle_url = servers.add("eagle", self.eagle.handle)
            track_url = servers.add("track", track.handle)
            audit_url = servers.add("audit", self.audit.handle)
            self._running = stack.pop_all()
        self.variables = {
            "COSMOS_ENDPOINT": cosmos_url,
            "COSMOS_KEY": cosmos_key,
            "COSMOS_NOSQL_DATABASE": "demi",
            "SEARCH_ENDPOINT": search_url,
            "SEARCH_KEY": search_key,
            "EAGLE_API_BASE": f"{eagle_url}/api/public",
            "EAGLE_CONFIG_URL": eagle_url + CONFIG_PATH,
            "TRACK_PROJECTS_FILE": str(files.track),
            "BOUNDARIES_DIR": str(files.boundaries),
            "SEARCH_DEFINITIONS_DIR": str(files.definitions),
            "DS_SUB": SUBSCRIPTION,
            "DS_RG": RESOURCE_GROUP,
            "DS_IDENTITY_ID": IDENTITY,
        }
        self.track_variables = {
            "TRACK_API_BASE": track_url,
            "TRACK_CLIENT_ID": CLIENT_ID,
            "TRACK_CLIENT_SECRET": track.client_secret,
            "KEYCLOAK_URL": f"{track_url}/auth",
            "KEYCLOAK_REALM": REALM,
        }
        self.audit_variables = {"AUDIT_DCR_ENDPOINT": audit_url, "AUDIT_DCR_IMMUTABLE_ID": RULE_ID}
        return self

    def stop(self) -> None:
        self._running.close()

    def answer(self, request: Request, service: Handler) -> Reply:
        """Record the request, and pass it through the faults to its service."""
        if self.record:
            self.requests.append(request)
        return self.faults.apply(request, service)


class _Servers:
    def __init__(self, front: Action) -> None:
        self._front = front
        self._servers: list[Server] = []
        self._closed = False

    def add(self, name: str, service: Handler) -> str:
        def handle(request: Request) -> Reply:
            if self._closed:  # a kept-alive connection outlives its server
                raise Hangup
            return self._front(request, service)

        self._servers.append(Server(name, handle))
        return self._servers[-1].url

    def close(self) -> None:
        self._closed = True
        for server in self._servers:
            server.stop()
