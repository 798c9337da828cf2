"""The arithmetic of pacing, in request units (RU) a second. Nothing here waits or reads a clock."""

from __future__ import annotations

import math

BURST_S = 0.25
CONTAINER_RU_PER_SECOND = 5000.0  # what a serverless container gives all of its clients together
SLOWEST_RU_PER_SECOND = 250.0
BACK_OFF_TO = 0.5
BACK_OFF_TO_WHEN_UNLIMITED = 0.95  # a run that may take the whole container causes 429s by itself
CREEP_RU_PER_SECOND = 25.0  # added to the rate each second
SAME_EPISODE_S = 1.0


class Debt:
    """A leaky bucket: the RU spent, kept as the time by which the allowed rate will have paid for them."""

    def __init__(self) -> None:
        self.paid_until = -math.inf

    def add(self, charge: float, ru_per_second: float, now: float) -> None:
        """Add a charge, to be paid at this rate. A negative charge is a refund."""
        self.paid_until = max(self.paid_until, now - BURST_S) + charge / ru_per_second


class Share:
    """The rate that this run allows itself in one container, whose throughput it shares with DEMI's API.

    The rate falls at a 429 and creeps back up, so it stays near what the API leaves spare.
    """

    def __init__(self) -> None:
        self.debt = Debt()
        self.usual_charge = 0.0
        self._cut_to = math.inf
        self._cut_at = -math.inf

    def ru_per_second(self, now: float) -> float:
        return self._cut_to + CREEP_RU_PER_SECOND * (now - self._cut_at)

    def back_off(self, max_rate: float, now: float) -> None:
        # Requests that were in flight together are all throttled, and count as one.
        if now - self._cut_at >= SAME_EPISODE_S:
            rate = min(self.ru_per_second(now), max_rate, CONTAINER_RU_PER_SECOND)
            kept = BACK_OFF_TO if max_rate < CONTAINER_RU_PER_SECOND else BACK_OFF_TO_WHEN_UNLIMITED
            self._cut_to = max(rate * kept, SLOWEST_RU_PER_SECOND)
            self._cut_at = now

    def note(self, charge: float) -> None:
        self.usual_charge = (self.usual_charge + charge) / 2
