"""Measure this machine's clock skew against each service, from the Date header of its replies."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz


class Clocks:
    def __init__(self) -> None:
        self._ahead_s: dict[str, float] = {}
        self._lock = threading.Lock()

    def note(self, service: str, headers: Mapping[str, str], sent_at: float) -> None:
        """Record a reply that has just arrived. Its Date is a whole second, from some moment since `sent_at`."""
        if not (date := parsedate_tz(headers.get("date", ""))):
            return
        service_time = mktime_tz(date)
        ahead_s = max(sent_at - service_time - 1, 0) + min(time.time() - service_time, 0)
        with self._lock:
            # A cache repeats an old reply with its old date, so the newest date counts.
            self._ahead_s[service] = min(ahead_s, self._ahead_s.get(service, ahead_s))

    def seconds_ahead(self) -> dict[str, float]:
        """Return, by service, the least by which this machine's clock is ahead. Negative means behind."""
        with self._lock:
            return dict(self._ahead_s)
