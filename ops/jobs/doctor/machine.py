"""Checks of this machine: its folders, proxy and certificates, identity and clock."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from ops.clients import audit, identity
from ops.clients.clocks import Clocks
from ops.clients.network import route_to
from ops.jobs.doctor.checks import Check, Diagnosis, always
from ops.runs import lock
from ops.runs.folder import runs_root
from ops.runs.run import Run
from ops.runs.settings import Settings

SIGN_IN = "Sign-in"
MB = 10**6
RUNS_NEED_MB = 1000  # a first seed leaves 200 MB, and also needs room for its work file
SMALL_FILES_NEED_MB = 10
MAX_SKEW_S = 30


def machine_checks(run: Run) -> Iterator[Check]:
    settings = run.target.settings
    folders = {
        "Runs folder": (runs_root(run.variables), RUNS_NEED_MB, "or point DEMI_RUNS_DIR elsewhere"),
        "State folder": (run.target.state_root, SMALL_FILES_NEED_MB, "or point XDG_STATE_HOME elsewhere"),
        "Lock folder": (lock.LOCKS, 0, "or live runs can't take their lock"),
    }
    for name, (path, needed_mb, otherwise) in folders.items():
        yield Check(name, partial(_writable, path, needed_mb, otherwise))
    if settings.reconcile_log:
        yield Check("Reconcile log", partial(_reconcile_log, settings.reconcile_log))
    yield Check("Proxy and certificates", partial(_routes, run), always("Correct that variable, or unset it."))
    if scopes := _scopes(settings):
        remedy = "Run on the devbox, with AZURE_CLIENT_ID set to the client id of an identity that is assigned to it."
        yield Check(SIGN_IN, partial(_sign_in, run, scopes[0]), always(remedy))


def _writable(path: Path, needed_mb: int, otherwise: str) -> Diagnosis:
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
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
    proxied = ", ".join(str(route) for route in routes if route.proxy)
    trusted = "".join({f" Certificates come from {route.trust.path}." for route in routes if route.trust})
    return Diagnosis("ok", (f"Not reached directly: {proxied}." if proxied else "No proxy is used.") + trusted)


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
