"""Peek at a storage queue. Nothing in this module can dequeue or hide a message."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from azure.core.credentials import TokenCredential
from azure.core.exceptions import ResourceNotFoundError

from ops.clients.azure import Transport, plain_errors
from ops.errors import Refused

if TYPE_CHECKING:
    from azure.storage.queue import QueueClient

ROLE = "Storage Queue Data Reader"
API_VERSION = "2025-01-05"  # Azurite refuses the SDK's default
MAX_PEEK = 32  # the service shows no more, and has no second page


@dataclass(frozen=True)
class Message:
    text: str
    inserted_at: datetime | None


@dataclass(frozen=True)
class Contents:
    total: int
    first: list[Message]


def keyless(account: str, name: str, credential: TokenCredential, transport: Transport) -> QueueClient:
    from azure.storage.queue import QueueClient  # imported late: it is slow to load, and only one job needs it

    url = f"https://{account}.queue.core.windows.net"
    return QueueClient(url, name, credential, api_version=API_VERSION, transport=transport)


def from_connection_string(text: str, name: str, transport: Transport) -> QueueClient:
    from azure.storage.queue import QueueClient

    try:
        return QueueClient.from_connection_string(text, name, api_version=API_VERSION, transport=transport)
    except ValueError:
        raise Refused("AzureWebJobsStorage isn't a storage connection string.") from None


class Queue:
    def __init__(self, client: QueueClient) -> None:
        self._client = client

    def peek(self) -> Contents | None:
        """Return the queue's length and first messages, or None if there is no such queue."""
        with plain_errors("Queue Storage", f"read {self._client.queue_name}", ROLE):
            try:
                total = self._client.get_queue_properties().approximate_message_count or 0
                peeked = self._client.peek_messages(MAX_PEEK)
            except ResourceNotFoundError:
                return None
        return Contents(max(total, len(peeked)), [Message(each.content or "", each.inserted_on) for each in peeked])
