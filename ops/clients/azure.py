"""What the Azure SDK clients share: the transport that retries and meters, and plain errors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import orjson
from azure.core.exceptions import (
    AzureError,
    ClientAuthenticationError,
    IncompleteReadError,
    ServiceRequestError,
    ServiceResponseError,
)
from azure.core.pipeline.transport import RequestsTransport

from ops.clients.meter import Meter
from ops.clients.retry import RetryPolicy, Transient
from ops.clients.web import TRANSIENT_STATUSES, hinted_wait_s
from ops.errors import Failed

RETRY_WITH = 449  # Cosmos: a concurrent write to the same row


class ServiceError(Failed):
    """An Azure service refused a request."""

    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status


class Transport(RequestsTransport):  # type: ignore[misc]  # azure-core exports it lazily, without a type
    """Retries beneath the SDK.

    The same bytes go again, so a guard can't be dropped and a query keeps its place. Giving up raises our own error,
    which the SDK's retry layers let through.
    """

    def __init__(self, service: str, retry: RetryPolicy, meter: Meter | None = None) -> None:
        super().__init__(connection_timeout=10, read_timeout=65)
        self._service, self._retry, self._meter = service, retry, meter or Meter()

    def send(self, request: Any, **options: Any) -> Any:
        return self._retry.call(lambda: self._attempt(request, options))

    def _attempt(self, request: Any, options: dict[str, Any]) -> Any:
        self._meter.wait_for_turn()
        try:
            reply = super().send(request, **options)
        except (ServiceRequestError, ServiceResponseError, IncompleteReadError) as error:
            host = urlsplit(request.url).netloc
            raise Transient(f"No answer from {self._service} at {host}: {type(error).__name__}.") from error
        status, wait_s = reply.status_code, hinted_wait_s(reply.headers) or 0.0
        if status == 207 and "x-ms-cosmos-is-batch-request" in request.headers:
            # The batch was rolled back. The operation that caused it has the real status, and the others 424.
            cause: Any = next((op for op in orjson.loads(reply.body()) if 400 <= op["statusCode"] != 424), {})
            status, wait_s = cause.get("statusCode", status), max(wait_s, cause.get("retryAfterMilliseconds", 0) / 1000)
        self._meter.record(status, float(reply.headers.get("x-ms-request-charge", 0)))
        if status in TRANSIENT_STATUSES or status == RETRY_WITH:
            raise Transient(f"{self._service} answered HTTP {status}.{support_details(reply.headers)}", status, wait_s)
        return reply


@contextmanager
def plain_errors(service: str, doing: str, role: str) -> Iterator[None]:
    """Turn an SDK's exception into one sentence, which names the role when that is what's missing."""
    try:
        yield
    except AzureError as error:
        status: int | None = getattr(error, "status_code", None)
        detail = first_line(error.message)
        if status == 403 and any(sign in str(error) for sign in ("not allowed by applicable rules", "firewall")):
            cause = "its network rules block this machine. Run on the devbox"
        elif status == 403:
            cause = f"this identity lacks the role {role}"
        elif status == 401 or isinstance(error, ClientAuthenticationError):
            cause = f"it couldn't sign us in ({detail})"
        else:
            cause = detail
        code = f" (HTTP {status})" if status else ""
        details = support_details(getattr(error, "headers", {}))
        raise ServiceError(f"{service} refused to {doing}{code}: {cause}.{details}", status) from error


def first_line(message: object) -> str:
    """The start of a service's message, which may go on with a stack trace."""
    return " ".join(str(message).split("\n", 1)[0].split())[:300].rstrip(".")


def support_details(headers: Mapping[str, str], substatus: int | None = None) -> str:
    """A sentence to append, with what Azure's support asks for. It is empty for a reply that isn't from Cosmos."""
    if "x-ms-activity-id" not in headers:
        return ""
    return f" Substatus {substatus or headers.get('x-ms-substatus', 0)}, activity id {headers['x-ms-activity-id']}."
