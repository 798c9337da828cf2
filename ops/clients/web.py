"""An HTTP client with retries and size limits, for the services that have no SDK."""

from __future__ import annotations

import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx

from ops.clients.bounded import run_stoppably
from ops.clients.clocks import Clocks
from ops.clients.decoding import MAX_BYTES, parse_json, too_large
from ops.clients.network import Route, route_to
from ops.clients.retry import RetryPolicy, Transient
from ops.errors import Failed

TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
UNHINTED_THROTTLE_S = 15.0


class Declined(Failed):
    """The server answered, with a status that another attempt wouldn't change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Reply(NamedTuple):
    content: bytes
    headers: Mapping[str, str]

    def json(self, what: str) -> Any:
        return parse_json(self.content, f"The reply for {what}")


class Web:
    def __init__(
        self,
        retry: RetryPolicy,
        timeout_s: float,
        check_stop: Callable[[], None] = lambda: None,
        clocks: Clocks | None = None,
    ) -> None:
        self._retry = retry
        self._timeout_s = timeout_s
        self._check_stop = check_stop
        self._clocks = clocks
        self._clients: dict[Route, httpx.Client] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            for client in self._clients.values():
                client.close()

    def json(self, what: str, method: str, url: str, **options: Any) -> Any:
        """Send a request and parse the reply. `what` names the request in errors: "Eagle's Document page 3"."""
        return self.send(what, method, url, **options).json(what)

    def send(self, what: str, method: str, url: str, **options: Any) -> Reply:
        return self._retry.call(
            lambda: run_stoppably(lambda: self._attempt(what, method, url, options), self._check_stop)
        )

    def _attempt(self, what: str, method: str, url: str, options: Mapping[str, Any]) -> Reply:
        deadline = time.monotonic() + self._timeout_s
        route = route_to(url)
        sent_at = time.time()
        try:
            with self._client(route).stream(method, url, **options) as reply:
                if self._clocks:
                    self._clocks.note(route.host, reply.headers, sent_at)
                _require_success(reply, f"{route} answered HTTP {reply.status_code} for {what}.")
                content = bytearray()
                for part in reply.iter_bytes():
                    content += part
                    if len(content) > MAX_BYTES:
                        raise too_large(f"The reply for {what}")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("the reply is still arriving")
                return Reply(bytes(content), reply.headers)
        except httpx.RequestError as error:
            raise Transient(f"No answer from {route} for {what}: {type(error).__name__}, {error}.") from error

    def _client(self, route: Route) -> httpx.Client:
        with self._lock:
            if route not in self._clients:
                self._clients[route] = httpx.Client(
                    timeout=self._timeout_s,
                    headers={"User-Agent": "demi-ops"},
                    trust_env=False,
                    proxy=route.proxy.url if route.proxy else None,
                    # An empty context trusts nobody. httpx's default loads every certificate, which is slow.
                    verify=route.trust.context if route.trust else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                )
            return self._clients[route]


def _require_success(reply: httpx.Response, message: str) -> None:
    if reply.status_code in TRANSIENT_STATUSES:
        unhinted = UNHINTED_THROTTLE_S if reply.status_code == 429 else 0.0
        hint = hinted_wait_s(reply.headers)
        raise Transient(message, reply.status_code, unhinted if hint is None else hint)
    if reply.next_request:  # a redirect isn't followed, or secrets could go to an address that nobody checked
        moved_to = reply.next_request.url.copy_with(query=None)
        raise Failed(f"{message} It has moved to {moved_to}. If that is right, set the new address and run again.")
    if not reply.is_success:
        raise Declined(message, reply.status_code)


def hinted_wait_s(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a reply's rate-limit headers ask us to wait, or None if there are none."""
    for name, unit_s in (("x-ms-retry-after-ms", 0.001), ("retry-after", 1.0), ("ratelimit-reset", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit_s
    try:
        return (parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        window = re.search(r"\bw=(\d+)", headers.get("ratelimit-policy", ""))
        return float(window[1]) if window else None
