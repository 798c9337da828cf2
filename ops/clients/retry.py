"""The retry policy for every client. It sits beneath the SDKs' own retries, so attempts don't multiply."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ops.errors import Failed

T = TypeVar("T")

LONGEST_BACKOFF_S = 60.0
LONGEST_HINT_S = 120.0


class Transient(Exception):
    """A failure that is worth retrying. `wait_s` is the service's Retry-After hint."""

    def __init__(self, message: str, status: int | None = None, wait_s: float = 0.0) -> None:
        super().__init__(message)
        self.status, self.wait_s = status, wait_s


class GaveUp(Failed):
    def __init__(self, last: Transient, attempts: int) -> None:
        super().__init__(f"{last} Gave up after {attempts} attempt{'s' if attempts > 1 else ''}.")
        self.status = last.status


@dataclass(frozen=True)
class RetryPolicy:
    """Retries with back-off. It gives up after `attempts` failures, or `error_attempts` that aren't throttling."""

    attempts: int = 12
    error_attempts: int = 6
    first_wait_s: float = 0.1
    throttle_statuses: frozenset[int] = frozenset({429})
    sleep: Callable[[float], None] = time.sleep
    on_retry: Callable[[Transient, float], None] = lambda failure, wait_s: None

    def call(self, attempt: Callable[[], T]) -> T:
        failures: list[Transient] = []
        while True:
            try:
                return attempt()
            except Transient as failure:
                failures.append(failure)
            last = failures[-1]
            errors = sum(each.status not in self.throttle_statuses for each in failures)
            if len(failures) >= self.attempts or errors >= self.error_attempts:
                raise GaveUp(last, len(failures)) from last
            backoff_s = min(self.first_wait_s * 2.0 ** (len(failures) - 1), LONGEST_BACKOFF_S)
            wait_s = max(backoff_s * random.uniform(0.75, 1), min(last.wait_s, LONGEST_HINT_S))
            self.on_retry(last, wait_s)
            self.sleep(wait_s)
