"""A Blob Storage container as a store of backups. It is reached as an identity, and never with a key."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from http import HTTPStatus
from typing import TYPE_CHECKING

from azure.core.credentials import TokenCredential
from azure.core.exceptions import ResourceNotFoundError

from ops.clients.azure import ServiceError, Transport, plain_errors
from ops.errors import Failed, OpsError, Refused

if TYPE_CHECKING:
    from azure.storage.blob import BlobLeaseClient

ROLE = "Storage Blob Data Contributor"
API_VERSION = "2025-01-05"  # Azurite refuses the SDK's default
LEASE_S = 60  # the longest that ends by itself, as it must after a kill
RENEW_AFTER_S = 15


class BlobStore:
    def __init__(self, url: str, credential: TokenCredential, transport: Transport) -> None:
        from azure.storage.blob import ContainerClient  # imported late: it is slow to load, and a folder needs none

        self.place = url
        self._client = ContainerClient.from_container_url(url, credential, api_version=API_VERSION, transport=transport)
        self._lease: BlobLeaseClient | None = None
        self._renewed_at = 0.0
        self._renewing = threading.Lock()

    def close(self) -> None:
        self._client.close()

    def require_private(self) -> None:
        with self._errors("read"):
            access = self._client.get_container_properties().public_access
        if access:
            raise Refused(
                f"{self.place} allows anonymous access (at the level {access}), and a backup has text that isn't "
                "public. Set the container's access level to private."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the container's lease, which keeps out a backup on any other machine."""
        try:
            with self._errors("lease"):
                self._lease = lease = self._client.acquire_lease(LEASE_S)
        except ServiceError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            raise Refused(
                f"Another backup is writing to {self.place}. If it was killed, its lease ends within {LEASE_S} s."
            ) from None
        self._renewed_at = time.monotonic()
        try:
            yield
        finally:
            with suppress(OpsError), self._errors("lease"):  # it ends by itself
                lease.release()

    def names(self, folder: str) -> list[str]:
        with self._errors("list"):
            return sorted(self._client.list_blob_names(name_starts_with=f"{folder}/"))

    def read(self, name: str) -> bytes | None:
        self._keep_the_lease()
        with self._errors(f"read {name} in"), suppress(ResourceNotFoundError):
            return self._client.download_blob(name).readall()
        return None

    def write(self, name: str, content: bytes) -> None:
        self._keep_the_lease()
        with self._errors(f"write {name} to"):
            self._client.upload_blob(name, content, overwrite=True)

    def delete(self, name: str) -> None:
        self._keep_the_lease()
        with self._errors(f"delete {name} from"), suppress(ResourceNotFoundError):
            self._client.delete_blob(name, delete_snapshots="include")

    def _keep_the_lease(self) -> None:
        """Renew the lease when that is due. One that has run out can be renewed too, unless another run has had it."""
        with self._renewing:
            if self._lease is None or time.monotonic() - self._renewed_at < RENEW_AFTER_S:
                return
            try:
                with self._errors("renew the lease on"):
                    self._lease.renew()
            except ServiceError as error:
                raise Failed(f"Another backup may have taken over, so this one stops. {error}") from error
            self._renewed_at = time.monotonic()

    def _errors(self, doing: str) -> AbstractContextManager[None]:
        return plain_errors("Blob Storage", f"{doing} {self.place}", ROLE)
