"""Choose each request's route: the proxy to go through, and the certificates to trust.

Every client takes its route from here. httpx and the Azure SDKs would each read the variables differently.
"""

from __future__ import annotations

import os
import ssl
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi
from pydantic import HttpUrl, ValidationError

from ops.errors import Failed

CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass(frozen=True)
class Proxy:
    url: str  # may contain a password, so no message shows it
    variable: str


@dataclass(frozen=True)
class Trust:
    """The certificate authorities, in the form that requests takes and the one that httpx takes."""

    path: str
    context: ssl.SSLContext


@dataclass(frozen=True)
class Route:
    host: str
    proxy: Proxy | None
    trust: Trust | None  # None for plain HTTP

    def __str__(self) -> str:
        return f"{self.host} (through the proxy in {self.proxy.variable})" if self.proxy else self.host


def route_to(url: str) -> Route:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    proxy = None if _is_local(parts.hostname or "") or proxy_bypass(host) else _proxy_for(parts.scheme)
    return Route(host, proxy, _trust() if parts.scheme == "https" else None)


@cache
def _is_local(hostname: str) -> bool:
    """Say whether the host is loopback or link-local (a devbox's identity endpoint), which no proxy can reach."""
    try:
        address = ip_address(hostname)
    except ValueError:
        return hostname == "localhost"
    return address.is_loopback or address.is_link_local


def _proxy_for(scheme: str) -> Proxy | None:
    proxies = getproxies()
    kind = scheme if scheme in proxies else "all"
    if kind not in proxies:
        return None
    variable = f"{kind}_proxy or {kind.upper()}_PROXY"
    url = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    try:
        return Proxy(str(HttpUrl(url)), variable)
    except ValidationError:
        raise Failed(
            f"{variable} isn't the address of an HTTP proxy, as in http://proxy:3128. A SOCKS proxy can't be used. "
            "Unset the variable, or list the host in no_proxy."
        ) from None


def _trust() -> Trust:
    variable = next((name for name in CERTIFICATE_VARIABLES if os.environ.get(name)), None)
    if variable is None:
        return _load_certificates(certifi.where())
    try:
        return _load_certificates(os.environ[variable])
    except OSError as error:
        raise Failed(
            f"{variable} names {os.environ[variable]}, from which no certificates can be read: {error.strerror}. "
            "Correct or unset the variable."
        ) from error


@cache
def _load_certificates(path: str) -> Trust:
    if Path(path).is_dir():
        return Trust(path, ssl.create_default_context(capath=path))
    return Trust(path, ssl.create_default_context(cafile=path))
