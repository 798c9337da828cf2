"""The retry policy for every client. It sits beneath the SDKs' own retries, so attempts don't multiply."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import tenacity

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

        def is_exhausted(state: tenacity.RetryCallState) -> bool:
            errors = sum(failure.status not in self.throttle_statuses for failure in failures)
            return len(failures) >= self.attempts or errors >= self.error_attempts

        def wait(state: tenacity.RetryCallState) -> float:
            backoff = min(self.first_wait_s * 2.0 ** (len(failures) - 1), LONGEST_BACKOFF_S)
            return max(backoff * random.uniform(0.75, 1), min(failures[-1].wait_s, LONGEST_HINT_S))

        def recorded() -> T:
            try:
                return attempt()
            except Transient as failure:
                failures.append(failure)
                raise

        def sleep(seconds: float) -> None:
            self.on_retry(failures[-1], seconds)
            self.sleep(seconds)

        retry = tenacity.retry_if_exception_type(Transient)
        try:
            return tenacity.Retrying(retry=retry, stop=is_exhausted, wait=wait, sleep=sleep)(recorded)
        except tenacity.RetryError:
            raise GaveUp(failures[-1], len(failures)) from failures[-1]
