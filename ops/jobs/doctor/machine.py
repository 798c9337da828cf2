"""Checks of this machine: its environment variables, folders, proxy and certificates, identity and clock."""

from __future__ import annotations

import difflib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import SecretStr

from ops.clients import audit, identity
from ops.clients.clocks import Clocks
from ops.clients.network import route_to
from ops.errors import Refused
from ops.jobs.doctor.checks import Check, Diagnosis, always, stated
from ops.runs import lock
from ops.runs.disk import why_unfit_for_runs
from ops.runs.folder import MOVE_THE_RUNS, runs_root
from ops.runs.run import Run
from ops.runs.settings import Settings
from ops.runs.tables import encodable

HIDDEN = "(hidden)"
SHORTEST_SECRET = 8  # hiding anything shorter would blank ordinary words
_NAMES_A_SECRET = re.compile(r"(_KEY|SECRET|PASSWORD|TOKEN|^AzureWebJobsStorage)$", re.IGNORECASE)
_SECRET_IN_A_CONNECTION = re.compile(r"\b(AccountKey|SharedAccessSignature|sig)=[^;&\s]+", re.IGNORECASE)
_OURS = [name.upper() for name in Settings.model_fields]
_READ_ELSEWHERE = ("ENVIRONMENT", "AZURE_CLIENT_ID")
SIGN_IN = "Sign-in"
MB = 10**6
RUNS_NEED_MB = 1000  # a first seed leaves 200 MB, and also needs room for its work file
SMALL_FILES_NEED_MB = 10
MAX_SKEW_S = 30


def family_of(name: str) -> str:
    """Return the first word of a variable's name. COSMOS_KEY and COSMOS_ENDPOINT are of one family."""
    return name.upper().split("_")[0]


def usable(family: str) -> str:
    """Return the name of the check that fails when one of the family's variables is malformed."""
    return f"{family} variables"


def malformed_families(variables: Mapping[str, str]) -> dict[str, str]:
    """Return each family that has a malformed variable, with the message with which other jobs would refuse it."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for name, value in variables.items():
        if name.upper() in _OURS:
            families[family_of(name)][name] = value
    reasons = {}
    for family, own in families.items():
        try:
            Settings.read(own)
        except Refused as error:
            reasons[family] = str(error)
    return reasons


def variable_checks(run: Run, given: Mapping[str, str], malformed: Mapping[str, str]) -> Iterator[Check]:
    if run.target.environment == "sandbox":
        found = "This is the built-in sandbox. It ignores the service variables, and says nothing about Azure."
        yield stated("Target", "note", found, "Set ENVIRONMENT, COSMOS_ENDPOINT and SEARCH_ENDPOINT on the devbox.")
        return
    yield stated("Target", "ok", f"The environment is {run.target.environment}, and no endpoint is named for another.")
    for family, reason in malformed.items():
        yield stated(usable(family), "failed", reason, "Correct it. Until then, every other job is refused.")
    if lookalikes := list(_lookalikes(given)):
        yield stated("Variable names", "note", f"Ignored: {'; '.join(lookalikes)}.", "Rename any that is misspelt.")


def _lookalikes(variables: Mapping[str, str]) -> Iterator[str]:
    is_set = {name.upper() for name, value in variables.items() if value.strip()}
    known = {*_OURS, *_READ_ELSEWHERE}
    for name in sorted(is_set - known):
        for meant in difflib.get_close_matches(name, known - is_set, n=1, cutoff=0.88):
            yield f"{name}, which resembles {meant}"


def shown_variables(run: Run, malformed: Mapping[str, str]) -> dict[str, str]:
    """Return the value that the run uses for each variable, for display."""
    settings = run.target.settings
    shown = {name: run.variables.get(name, "").strip() or "(not set)" for name in _READ_ELSEWHERE}
    for name, value in settings:
        text = ", ".join(value) if isinstance(value, tuple) else str(value)
        if family_of(name) in malformed:
            text = f"(not used: see “{usable(family_of(name))}”)"
        elif value is None:
            text = "(not set)"
        elif isinstance(value, SecretStr):
            text = HIDDEN
        elif name not in settings.model_fields_set:
            text += " (the default)"
        shown[name.upper()] = text
    return shown


def without_secrets(text: str, variables: Mapping[str, str]) -> str:
    """Hide secrets in a message. A service or library may quote one, whole or up to a line break."""
    secrets = (value for name, value in variables.items() if _NAMES_A_SECRET.search(name))
    for part in {part for secret in secrets for part in secret.split() if len(part) >= SHORTEST_SECRET}:
        text = text.replace(part, HIDDEN)
    return encodable(_SECRET_IN_A_CONNECTION.sub(rf"\1={HIDDEN}", text))


def machine_checks(run: Run) -> Iterator[Check]:
    settings = run.target.settings
    folders = {
        "State folder": (run.target.state_root, SMALL_FILES_NEED_MB, "or point XDG_STATE_HOME elsewhere"),
        "Lock folder": (lock.LOCKS, 0, "or live runs can't take their lock"),
    }
    yield Check("Runs folder", partial(_runs_folder, runs_root(run.variables)))
    for name, (path, needed_mb, otherwise) in folders.items():
        yield Check(name, partial(_writable, path, needed_mb, otherwise))
    if settings.reconcile_log:
        yield Check("Reconcile log", partial(_reconcile_log, settings.reconcile_log))
    yield Check("Proxy and certificates", partial(_routes, run), always("Correct that variable, or unset it."))
    if scopes := _scopes(settings):
        remedy = "Run on the devbox, with AZURE_CLIENT_ID set to the client id of an identity that is assigned to it."
        yield Check(SIGN_IN, partial(_sign_in, run, scopes[0]), always(remedy))


def _runs_folder(path: Path) -> Diagnosis:
    diagnosis = _writable(path, RUNS_NEED_MB, "or point DEMI_RUNS_DIR elsewhere")
    if diagnosis.state == "ok" and (reason := why_unfit_for_runs(_nearest_existing(path))):
        return Diagnosis("failed", f"The file system of {path} {reason}.", MOVE_THE_RUNS)
    return diagnosis


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.lexists(each))


def _writable(path: Path, needed_mb: int, otherwise: str) -> Diagnosis:
    nearest = _nearest_existing(path)
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        return Diagnosis("failed", f"{path} can't be written, because of {nearest}.", f"Make it writable, {otherwise}.")
    free_mb = shutil.disk_usage(nearest).free // MB
    found = f"{path} is writable, with {free_mb:,} MB free."
    if free_mb < needed_mb:
        return Diagnosis("failed", found, f"Free {needed_mb:,} MB or more, {otherwise}.")
    return Diagnosis("ok", found)


def _reconcile_log(path: Path) -> Diagnosis:
    if not path.parent.is_dir():  # runs create the other folders, but not this one
        return Diagnosis("failed", f"There is no folder {path.parent}.", "Make it, or unset RECONCILE_LOG.")
    return _writable(path, SMALL_FILES_NEED_MB, "or unset RECONCILE_LOG")


def _routes(run: Run) -> Diagnosis:
    settings = run.target.settings
    addresses = (settings.cosmos_endpoint, settings.search_endpoint, run.target.eagle_api_base, settings.track_api_base)
    routes = [route_to(address) for address in addresses if address]
    ways = ", ".join(str(route) if route.proxy else f"{route} (direct)" for route in routes)
    trusted = "".join({f" Certificates come from {route.trust.path}." for route in routes if route.trust})
    return Diagnosis("ok", f"Routes: {ways}.{trusted}")


def _scopes(settings: Settings) -> list[str]:
    """Return the token scope of each service that is configured without a key."""
    needed = {
        f"https://{urlsplit(settings.cosmos_endpoint or '').hostname}/.default": (
            settings.cosmos_endpoint and not settings.cosmos_key
        ),
        identity.SEARCH_SCOPE: settings.search_endpoint and not settings.search_key,
        identity.STORAGE_SCOPE: settings.azurewebjobsstorage__accountname,
        audit.SCOPE: (settings.audit_dcr_endpoint or "").startswith("https://"),
    }
    return [scope for scope, is_needed in needed.items() if is_needed]


def _sign_in(run: Run, scope: str) -> Diagnosis:
    return Diagnosis("ok", f"Signed in as {identity.signed_in_as(run.services.identity, scope)}.")


def judge_clock(clocks: Clocks) -> Diagnosis:
    """Compare this machine's clock with the Date headers of the replies to the other checks."""
    ahead = clocks.seconds_ahead()
    if not ahead:
        return Diagnosis("unknown", "No service gave a date to compare with.", "Fix the services' problems first.")
    wrong = [
        f"{abs(seconds):,.0f} s {'ahead of' if seconds > 0 else 'behind'} {service}"
        for service, seconds in sorted(ahead.items())
        if abs(seconds) > MAX_SKEW_S
    ]
    if not wrong:
        worst = max(map(abs, ahead.values()))
        return Diagnosis("ok", f"This machine's clock is within {worst + 1:.0f} s of {', '.join(sorted(ahead))}.")
    found = f"This machine's clock is {', '.join(wrong)}."
    if len(wrong) < len(ahead):
        return Diagnosis("failed", f"{found} The other services agree with it.", "Tell that service's owners.")
    return Diagnosis("failed", found, "Set the clock, which chunk stamps record: sudo timedatectl set-ntp true")
