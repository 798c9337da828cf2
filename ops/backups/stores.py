"""Where backups are kept: a folder, or a Blob Storage container."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Annotated, Any, Protocol

from filelock import FileLock, Timeout
from pydantic import BeforeValidator

from ops.errors import Failed, Refused
from ops.runs.files import replace_file
from ops.runs.paths import read_path
from ops.runs.services import Services

# The identity's token goes to no other host. Azurite, on loopback, has the account in its path.
_CONTAINER_URL = re.compile(r"https://([a-z0-9]+\.blob\.core\.windows\.net|127\.0\.0\.1:\d+/[a-z0-9]+)/[a-z0-9-]+")


def _url_or_path(value: Any) -> str:
    text = str(value).strip()
    if "://" not in text and ".blob.core." not in text:
        return str(read_path("The path", value))
    if not _CONTAINER_URL.fullmatch(text.rstrip("/")):
        raise Refused(  # and not a ValueError, whose message would repeat any signature in the address
            "A container's address is https://ACCOUNT.blob.core.windows.net/CONTAINER, with no folder or SAS after it."
        )
    return text.rstrip("/")


Place = Annotated[str, BeforeValidator(_url_or_path), "a place"]
"""A container's URL, or an absolute path."""


def split_manifest(place: str) -> tuple[str, int | None]:
    """Split STORE/manifests/NUMBER.json into the store and the number. Any other place has no number."""
    found = re.fullmatch(r"(.+)/manifests/(\d{6})\.json", place)
    return (found[1], int(found[2])) if found else (place, None)


def _place_or_manifest(value: Any) -> str:
    text = str(value).strip()
    store, _ = split_manifest(text)
    return _url_or_path(store) + text.removeprefix(store)


PlaceOrManifest = Annotated[str, BeforeValidator(_place_or_manifest), "a place"]


class Store(Protocol):
    """Named files. Each is written whole or not at all."""

    place: str

    def require_private(self) -> None:
        """Refuse a store that others can read."""

    def locked(self) -> AbstractContextManager[None]:
        """Keep other writers out, or refuse. A kill releases the lock."""

    def names(self, folder: str) -> list[str]:
        """Return the names of a folder's files, in order, each with its folder."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def delete(self, name: str) -> None: ...


def open_store(place: str, services: Services) -> Store:
    if not _CONTAINER_URL.fullmatch(place):
        return FolderStore(Path(place))
    container = services.blob_store(place)
    container.require_private()  # for a reader too, who would want to know
    return container


class FolderStore:
    def __init__(self, path: Path) -> None:
        self.place = str(path)
        self._path = path

    def require_private(self) -> None:
        """Make the folder, or an empty one, its owner's alone. Refuse any other that others can enter."""
        if self._path.is_file():
            raise Refused(f"{self._path} is a file. Backups go to a folder or a container.")
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self._path.iterdir()):
            self._path.chmod(0o700)
            self.write(".gitignore", b"*\n")  # on the devbox, the default folder is in DEMI's clone
        if (mode := self._path.stat().st_mode & 0o777) != 0o700:
            raise Refused(
                f"{self._path} has the mode {mode:o}, and a backup has text that isn't public. "
                "Give the folder the mode 700, or name a new one."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            lock = FileLock(self._path / ".lock", mode=0o600, thread_local=False).acquire(blocking=False)
        except Timeout:
            raise Refused(f"Another backup is writing to {self._path}. Wait for it to end.") from None
        with lock:
            for leftover in self._path.glob("chunks/.*.parquet.*.tmp"):  # of a killed run, and it has text
                leftover.unlink()
            yield

    def names(self, folder: str) -> list[str]:
        return sorted(f"{folder}/{path.name}" for path in (self._path / folder).glob("[!.]*"))

    def read(self, name: str) -> bytes | None:
        try:
            return (self._path / name).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes) -> None:
        try:
            replace_file(self._path / name, content)
        except OSError as error:
            raise Failed(f"{self._path / name} couldn't be written: {error.strerror}. The disk may be full.") from error

    def delete(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)
