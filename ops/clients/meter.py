"""Count a run's request units (RU), and pace its requests to leave room for DEMI's API."""

from __future__ import annotations

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ops.clients.pace import Debt, Share
from ops.errors import Interrupted

UNPACED_RU = 4000.0  # a head start, so that a short run never waits. A lower maximum gets none
SHORTEST_WAIT_S = 0.1  # so cheap requests go in small bursts, where one sees the 429 that another caused


class Meter:
    """Paces requests. `max_ru_per_second` limits the whole run (0: no limit). A 429 always slows its container."""

    def __init__(
        self, sleep: Callable[[float], None] = time.sleep, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.max_ru_per_second = 0.0
        self.request_charge = 0.0
        self.status_counts: Counter[int] = Counter()
        self._seconds: dict[int, tuple[float, int]] = {}
        self._debt = Debt()
        self._shares: defaultdict[str, Share] = defaultdict(Share)
        self._sleep = sleep
        self._clock = clock
        self._started = clock()
        self._lock = threading.Lock()

    @contextmanager
    def turn(self, container: str) -> Iterator[None]:
        """Wait until a request may be sent. Send and record the request inside this context.

        Its charge is known only afterwards, so the usual charge is reserved meanwhile, or all threads would go at once.
        """
        reserved = self._wait_for_turn(container)
        try:
            yield
        finally:
            with self._lock:
                self._charge(self._shares[container], -reserved)

    def record(self, status: int, charge: float, container: str = "") -> None:
        with self._lock:
            now = self._clock()
            self.request_charge += charge
            self.status_counts[status] += 1
            second = int(now - self._started)
            charged, throttled = self._seconds.get(second, (0.0, 0))
            self._seconds[second] = charged + charge, throttled + (status == 429)

            share = self._shares[container]
            if status == 429:
                share.back_off(self._max_rate, now)
            else:
                share.note(charge)
            self._charge(share, min(charge, max(self.request_charge - self._unpaced_ru, 0)))

    def answers(self) -> dict[str, int]:
        """Return the number of replies with each HTTP status, in the form that result.json stores."""
        with self._lock:
            return {str(status): count for status, count in sorted(self.status_counts.items())}

    def timeline(self) -> list[tuple[int, float, int]]:
        """Return (second of the run, RU charged, requests throttled) for each second with a request."""
        with self._lock:
            return [(second, *measured) for second, measured in self._seconds.items()]

    @property
    def _max_rate(self) -> float:
        return self.max_ru_per_second or math.inf

    @property
    def _unpaced_ru(self) -> float:
        return UNPACED_RU if self._max_rate >= UNPACED_RU else 0.0

    def _wait_for_turn(self, container: str) -> float:
        """Sleep until the run's and the container's rates allow a request, and return the charge reserved for it."""
        while True:
            with self._lock:
                share = self._shares[container]
                wait_s = max(self._debt.paid_until, share.debt.paid_until) - self._clock()
                if wait_s <= 0:
                    reserved = share.usual_charge if self.request_charge >= self._unpaced_ru else 0.0
                    self._charge(share, reserved)
                    return reserved
            try:
                self._sleep(max(wait_s, SHORTEST_WAIT_S))
            except Interrupted:  # this isn't a safe point, so stop waiting and let the job reach the next one
                return 0.0

    def _charge(self, share: Share, charge: float) -> None:
        now = self._clock()
        self._debt.add(charge, self._max_rate, now)
        share.debt.add(charge, share.ru_per_second(now), now)
