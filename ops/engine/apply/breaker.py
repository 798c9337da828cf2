"""Giving up on a service that is down. Each further request would spend a whole retry budget first."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ops.errors import Failed


class Breaker:
    """Opens after `limit` failures in a row, and stays open until it is reset."""

    def __init__(self, limit: int = 1) -> None:
        self._limit = limit
        self._failures = 0
        self.error = ""  # of the latest failure

    @property
    def is_open(self) -> bool:
        return self._failures >= self._limit

    def record(self, error: str) -> None:
        """Count a failure. An empty `error` stands for a success."""
        if error:
            self._failures += 1
            self.error = error
        elif not self.is_open:
            self._failures = 0

    def reset(self) -> None:
        self._failures = 0

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Run the block and record how it ends. If the breaker is open, raise its latest error instead."""
        if self.is_open:
            raise Failed(self.error)
        try:
            yield
        except Failed as error:
            self.record(str(error))
            raise
        self.record("")
