"""Thread-safe counters."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Mapping


class Tally:
    def __init__(self, *names: str) -> None:
        self._counts = Counter(dict.fromkeys(names, 0))
        self._lock = threading.Lock()

    def add(self, counts: Mapping[str, int] | None = None, /, **named: int) -> None:
        with self._lock:
            self._counts.update(counts, **named)

    def totals(self) -> dict[str, int]:
        with self._lock:
            return dict(self._counts)
