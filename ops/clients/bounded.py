"""Concurrency helpers: an ordered thread pool with back-pressure, a stoppable call, and batching."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_in_order(work: Callable[[T], R], items: Iterable[T], at_once: int) -> Generator[R, None, None]:
    """Yield `work(item)` in order, from `at_once` threads. At most twice that many results wait for the consumer."""
    remaining, pool = iter(items), ThreadPoolExecutor(at_once)
    try:
        ahead = deque(pool.submit(work, item) for item in islice(remaining, 2 * at_once))
        while ahead:
            yield ahead.popleft().result()
            ahead.extend(pool.submit(work, item) for item in islice(remaining, 1))
    finally:
        pool.shutdown(cancel_futures=True)


def run_stoppably(work: Callable[[], R], check_stop: Callable[[], None]) -> R:
    """Run `work` in a thread, and abandon it if `check_stop` raises, so that a stalled request can't delay a stop."""
    outcome: Future[R] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], timeout=0.1).done:
        check_stop()
    return outcome.result()


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
