"""Which DEMI a run is aimed at. Anything ambiguous is refused."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from ops.errors import Refused
from ops.runs.paths import path_variable, shared_folder
from ops.runs.settings import Settings

EAGLE_CONFIG_URLS = {
    "dev": "https://eagle-dev.apps.silver.devops.gov.bc.ca/api/config",
    "test": "https://eagle-test.apps.silver.devops.gov.bc.ca/api/config",
    "prod": "https://projects.eao.gov.bc.ca/api/config",
}
REAL_ENVIRONMENTS = tuple(EAGLE_CONFIG_URLS)


@dataclass(frozen=True)
class Target:
    environment: str
    settings: Settings
    account: str | None  # None when there is no database to compare with
    state_root: Path

    @property
    def key(self) -> str:
        """Names the database, so that a plan, journal or state file is never used on another."""
        return f"{self.environment} {self.account} {self.settings.cosmos_nosql_database}"

    @property
    def slug(self) -> str:
        return f"{self.environment}-{hashlib.sha256(self.key.encode()).hexdigest()[:12]}"

    def state_file(self, name: str) -> Path:
        """Where work that one run owes the next is recorded. Its folder is made when `replace_file` writes it."""
        return self.state_root / self.slug / name

    @property
    def eagle_config_url(self) -> str:
        return self.settings.eagle_config_url or EAGLE_CONFIG_URLS[self.environment]

    @property
    def eagle_api_base(self) -> str:
        return self.settings.eagle_api_base or urljoin(self.eagle_config_url, "/api/public")


def choose_environment(asked: str | None, live: bool, variables: Mapping[str, str]) -> str:
    ambient = variables.get("ENVIRONMENT", "").strip().lower()
    if asked == "sandbox":
        return asked
    if ambient not in ("", "sandbox", *REAL_ENVIRONMENTS):
        raise Refused(f"ENVIRONMENT is {ambient!r}, but must be sandbox, dev, test or prod.")
    if asked and ambient in REAL_ENVIRONMENTS and asked != ambient:
        raise Refused(f"The run asks for {asked}, but ENVIRONMENT says that this machine is set up for {ambient}.")
    if chosen := asked or ambient:
        return chosen
    if live or variables.get("COSMOS_ENDPOINT", "").strip():
        reason = "This run is live" if live else "COSMOS_ENDPOINT is set"
        raise Refused(
            f"{reason}, but no environment is named, so the target is ambiguous. Give --env, or set ENVIRONMENT."
        )
    return "sandbox"


def sandbox_folder(variables: Mapping[str, str]) -> Path:
    return shared_folder(variables, "DEMI_SANDBOX_DIR", ".sandbox").resolve()


@contextmanager
def open_target(environment: str, variables: Mapping[str, str]) -> Iterator[Target]:
    if environment != "sandbox":
        yield _real_target(environment, variables)
        return
    from ops.sandbox import Sandbox  # here, so that a real run never loads it

    folder = sandbox_folder(variables)
    with Sandbox(folder) as sandbox:
        sandbox.search.run_indexers()  # stands for the five-minute schedule, which passes between two jobs
        parent_fields = {name: value for name, value in variables.items() if name.startswith("CHUNK_PARENT_FIELDS")}
        yield Target(environment, Settings.read(sandbox.variables | parent_fields), str(folder), folder / "state")


def _real_target(environment: str, variables: Mapping[str, str]) -> Target:
    settings = Settings.read(variables)
    services = {
        "COSMOS": (settings.cosmos_endpoint, settings.cosmos_key),
        "SEARCH": (settings.search_endpoint, settings.search_key),
    }
    for service, (endpoint, key) in services.items():
        if not endpoint:
            continue
        name = str(urlsplit(endpoint).hostname).split(".")[0]
        if others := set(re.split("[-_]", name)) & set(REAL_ENVIRONMENTS) - {environment}:
            raise Refused(f"{service}_ENDPOINT names {name}, which belongs to {min(others)}, not to {environment}.")
        if endpoint.startswith("http://") and not key:
            raise Refused(f"{service}_ENDPOINT is plain http, where no token may be sent. Set {service}_KEY.")
    # Prod's Eagle is public, so any DEMI may copy it. Another's read lists mean nothing here.
    foreign = {
        urlsplit(url).hostname: name for name, url in EAGLE_CONFIG_URLS.items() if name not in (environment, "prod")
    }
    for variable, url in (("EAGLE_API_BASE", settings.eagle_api_base), ("EAGLE_CONFIG_URL", settings.eagle_config_url)):
        if url and (owner := foreign.get(urlsplit(url).hostname)):
            raise Refused(f"{variable} names the Eagle of {owner}, and this run is for {environment}.")
    account = (
        urlsplit(settings.cosmos_endpoint).netloc.lower().removesuffix(":443") if settings.cosmos_endpoint else None
    )
    state_home = path_variable(variables, "XDG_STATE_HOME", "~/.local/state")
    return Target(environment, settings, account, state_home / "demi-ops")
