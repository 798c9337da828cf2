"""Stop a run at a safe point. A signal only records the request, and the job checks for it between writes."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ops.errors import Interrupted

POLL_S = 0.1


class Stop:
    def __init__(self) -> None:
        self._reason = ""
        self._watched: dict[str, Callable[[], bool]] = {}

    def request(self, reason: str) -> None:
        self._reason = self._reason or reason

    def watch(self, reason: str, has_happened: Callable[[], bool]) -> None:
        """Call `has_happened` at each safe point, and stop the run once it returns True."""
        self._watched[reason] = has_happened

    def check(self) -> None:
        for reason, has_happened in self._watched.items():
            if has_happened():
                self.request(reason)
        if self._reason:
            raise Interrupted(f"The run was stopped by {self._reason}, at a safe point.")

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, POLL_S))


@contextmanager
def handling(handler: Callable[[signal.Signals], None], *signals: signal.Signals) -> Iterator[None]:
    """Route signals to `handler` within this context. A SIGHUP that nohup ignores stays ignored."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handled = [each for each in signals if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]
    earlier = {each: signal.signal(each, lambda number, _: handler(signal.Signals(number))) for each in handled}
    try:
        yield
    finally:
        for each, previous in earlier.items():
            signal.signal(each, previous)
