"""What the Azure SDK clients share: a transport that routes, paces and retries, and the translation of their errors."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson
import requests
from azure.core.exceptions import (
    AzureError,
    ClientAuthenticationError,
    IncompleteReadError,
    ServiceRequestError,
    ServiceResponseError,
)
from azure.core.pipeline.transport import RequestsTransport

from ops.clients.clocks import Clocks
from ops.clients.meter import Meter
from ops.clients.network import route_to
from ops.clients.retry import RetryPolicy, Transient
from ops.clients.web import TRANSIENT_STATUSES, hinted_wait_s
from ops.errors import Failed, OpsError

RETRY_WITH = 449  # Cosmos: a concurrent write to the same row
READ_SESSION_NOT_AVAILABLE = "1002"  # Cosmos substatus: the replica is behind. The SDK would drop its session token
RESENT = "x-demi-ops-resent"  # a header that we add to a reply when an earlier attempt may also have been applied
PROBE_ID = "demi-ops-probe"  # no row has this id or partition key. A request for it costs 1 RU, and isn't paced
_NETWORK_RULE_MESSAGES = ("not allowed by applicable rules", "firewall")  # only these tell it from any other 403

# requests reads a reply 10 KB at a time, and for a page of whole chunks that takes a tenth of a backup's CPU.
requests.models.CONTENT_CHUNK_SIZE = 2**20


class ServiceError(Failed):
    """An Azure service refused a request."""

    def __init__(self, message: str, status: int | None, detail: str, missing_role: str | None, blocked: bool) -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail  # the first line of the service's own message
        self.missing_role = missing_role
        self.is_blocked_by_network = blocked


class RoutedTransport(RequestsTransport):  # type: ignore[misc]  # azure-core exports it lazily, without a type
    """Sends each request through the proxy, and with the certificates, that `route_to` chooses."""

    def __init__(self) -> None:
        super().__init__(connection_timeout=10, read_timeout=65, use_env_settings=False)

    def send(self, request: Any, **options: Any) -> Any:
        route = route_to(request.url)
        options["proxies"] = {"all": route.proxy.url} if route.proxy else {}
        if route.trust and options.get("connection_verify", True):  # Cosmos's SDK doesn't verify a local emulator
            options["connection_verify"] = route.trust.path
        return super().send(request, **options)


class Transport(RoutedTransport):
    """Paces and retries requests beneath the SDK.

    A retry sends the same bytes, so it keeps its If-Match header, session token and continuation token. The last
    failure raises `GaveUp`, which the SDK's own retry policies don't catch.
    """

    def __init__(
        self,
        service: str,
        retry: RetryPolicy,
        meter: Meter | None = None,
        *,
        timeout_s: float | None = None,
        clocks: Clocks | None = None,
    ) -> None:
        super().__init__()
        self._service = service
        self._retry = retry
        self._meter = meter or Meter()
        self._timeout_s = timeout_s
        self._clocks = clocks

    def send(self, request: Any, **options: Any) -> Any:
        if self._timeout_s:  # set on each request, to override the timeout that Cosmos's SDK passes
            options |= {"connection_timeout": self._timeout_s, "read_timeout": self._timeout_s}
        unanswered: list[Transient] = []

        def attempt() -> Any:
            try:
                return self._attempt(request, options)
            except Transient as failure:
                if _may_have_been_applied(failure.status):
                    unanswered.append(failure)
                raise

        try:
            reply = self._retry.call(attempt)
        except OpsError as error:
            error.is_in_doubt = bool(unanswered)
            raise
        if unanswered:
            reply.headers[RESENT] = "true"
        return reply

    def _attempt(self, request: Any, options: dict[str, Any]) -> Any:
        container = _container_of(request)
        is_probe = request.headers.get("x-ms-documentdb-partitionkey") == f'["{PROBE_ID}"]'
        with nullcontext() if is_probe else self._meter.turn(container):
            reply = self._exchange(request, options)
            status, batch_wait_s = _status_and_wait(request, reply)
            charge = float(reply.headers.get("x-ms-request-charge", 0))
            self._meter.record(200 if is_probe and status == 404 else status, charge, container)
        replica_is_behind = status == 404 and reply.headers.get("x-ms-substatus") == READ_SESSION_NOT_AVAILABLE
        if status in TRANSIENT_STATUSES or status == RETRY_WITH or replica_is_behind:
            wait_s = max(batch_wait_s, hinted_wait_s(reply.headers) or 0.0)
            raise Transient(f"{self._service} answered HTTP {status}.{support_details(reply.headers)}", status, wait_s)
        return reply

    def _exchange(self, request: Any, options: dict[str, Any]) -> Any:
        sent_at = time.time()
        try:
            reply = super().send(request, **options)
        except (ServiceRequestError, ServiceResponseError, IncompleteReadError) as error:
            where = route_to(request.url)
            raise Transient(f"No answer from {self._service} at {where}: {type(error).__name__}.") from error
        if self._clocks:
            self._clocks.note(self._service, reply.headers, sent_at)
        return reply


def _may_have_been_applied(status: int | None) -> bool:
    """Say whether the service may have applied a request that failed with this status. None means no reply."""
    return status is None or status == HTTPStatus.REQUEST_TIMEOUT or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _container_of(request: Any) -> str:
    """Return the Cosmos container whose rows the request is for, or "" for any other request."""
    found = re.search(r"/colls/([^/]+)/docs", request.url)
    return found[1] if found else ""


def _status_and_wait(request: Any, reply: Any) -> tuple[int, float]:
    """Return the reply's status, or that of a batch's failed operation with the seconds that it asks us to wait."""
    if reply.status_code != 207 or "x-ms-cosmos-is-batch-request" not in request.headers:
        return reply.status_code, 0.0
    # The batch was rolled back. The operation that caused it has the real status, and the others 424.
    cause: Any = next((op for op in orjson.loads(reply.body()) if 400 <= op["statusCode"] != 424), {})
    return cause.get("statusCode", 207), cause.get("retryAfterMilliseconds", 0) / 1000


@contextmanager
def plain_errors(service: str, doing: str, role: str) -> Iterator[None]:
    """Turn an SDK's exception into a ServiceError. `role` is the role that an identity needs for the request."""
    try:
        yield
    except AzureError as error:
        status: int | None = getattr(error, "status_code", None)
        detail = first_line(error.message)
        is_blocked = status == 403 and any(sign in str(error) for sign in _NETWORK_RULE_MESSAGES)
        missing_role = None
        if is_blocked:
            cause = "its network rules block this machine. Run on the devbox"
        elif status == 403 and _was_sent_with_a_key(error):
            remedy = f"Check the key, or unset it to sign in as an identity that has the role {role}"
            cause = f"the request isn't allowed with the key that is set ({detail}). {remedy}"
        elif status == 403:
            missing_role = role
            cause = f"this identity lacks the role {role}"
        elif status == 401 or isinstance(error, ClientAuthenticationError):
            cause = f"the sign-in failed ({detail})"
        else:
            cause = detail
        code = f" (HTTP {status})" if status else ""
        details = support_details(getattr(error, "headers", {}))
        message = f"{service} refused to {doing}{code}: {cause}.{details}"
        refusal = ServiceError(message, status, detail, missing_role, is_blocked)
        refusal.is_in_doubt = _was_resent(error) or (status is not None and _may_have_been_applied(status))
        raise refusal from error


def _was_resent(error: AzureError) -> bool:
    response = getattr(error, "response", None)
    return response is not None and RESENT in response.headers


def _was_sent_with_a_key(error: AzureError) -> bool:
    """Say whether the request carried no Entra token, and so no roles. Cosmos sends a token as type=aad."""
    response = getattr(error, "response", None)
    if response is None:
        return False
    return not unquote(response.request.headers.get("Authorization", "")).startswith(("Bearer ", "type=aad"))


def account_name(endpoint: str | None) -> str:
    """Return the name of the Cosmos account or search service at this endpoint."""
    return str(urlsplit(endpoint or "").hostname).split(".")[0]


def first_line(message: object) -> str:
    """Return the first line of a service's message, without the stack trace that may follow."""
    return " ".join(str(message).split("\n", 1)[0].split())[:300].rstrip(".")


def support_details(headers: Mapping[str, str], substatus: int | None = None) -> str:
    """Return a sentence with the ids that Azure support asks for, or "" for a reply that isn't from Cosmos."""
    if "x-ms-activity-id" not in headers:
        return ""
    return f" Substatus {substatus or headers.get('x-ms-substatus', 0)}, activity id {headers['x-ms-activity-id']}."
