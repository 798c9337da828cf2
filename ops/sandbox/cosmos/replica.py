"""Session consistency: writes go to the primary, and reads to a replica that may be behind it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from ops.sandbox.cosmos.containers import Container
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.store import Address, Store, Version


class Replica:
    """Each container numbers its writes, and a session token holds such a number.

    A lagging replica applies a write only once a read's token demands it, or when it is told to catch up. It keeps no
    rows of its own: it remembers what each write that it hasn't applied replaced.
    """

    def __init__(self, store: Store) -> None:
        self.lagging = False
        self._store = store
        self._written: Counter[str] = Counter()
        self._unapplied: defaultdict[str, deque[list[Version]]] = defaultdict(deque)
        self._clients: set[str] = set()
        store.before_change = self._note_write

    def catch_up(self) -> None:
        with self._store.lock:
            self._unapplied.clear()

    def meet(self, client: str) -> None:
        """Catch up for a new client, which has no token. Real lag is shorter than the start of a process."""
        with self._store.lock:
            if client not in self._clients:
                self._clients.add(client)
                self.catch_up()

    def primary_token(self, container: Container) -> str:
        with self._store.lock:
            return _token(self._written[container.table])

    @contextmanager
    def reading(self, container: Container, token: str | None) -> Iterator[str]:
        """Within this the store shows the oldest rows that the token allows. Yields the token for the reply."""
        with self._store.lock:
            written = self._written[container.table]
            demanded = _write_number(token)
            if demanded > written:
                raise CosmosError(404, "The read session is not available for the input session token.", 1002)
            unapplied = self._unapplied[container.table]
            while len(unapplied) > (written - demanded if self.lagging else 0):
                unapplied.popleft()
            replaced = [version for write in reversed(unapplied) for version in write]
            with self._store.rewound(container, replaced) if replaced else nullcontext():
                yield _token(written - len(unapplied))

    def _note_write(self, container: Container, addresses: Sequence[Address]) -> None:
        self._written[container.table] += 1
        if self.lagging:
            self._unapplied[container.table].append([self._store.version(container, each) for each in addresses])
        else:
            self._unapplied.pop(container.table, None)


def _token(write_number: int) -> str:
    return f"0:-1#{write_number}"


def _write_number(token: str | None) -> int:
    found = re.fullmatch(r"0:-1#([0-9]{1,18})", token or _token(0))
    if not found:
        raise CosmosError(400, f"The session token {token!r} is invalid.")
    return int(found[1])
