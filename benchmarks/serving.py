"""A sandbox in a process of its own, which keeps its own count of what it was asked."""

from __future__ import annotations

import multiprocessing
import re
import signal
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Self

from benchmarks.api import SharedThrottle
from ops.sandbox import Sandbox
from ops.sandbox.cosmos.charges import query_charge
from ops.sandbox.faults import any_write, cosmos_write
from ops.sandbox.http import Handler, Reply, Request

_is_write, _is_cosmos_write = any_write(), cosmos_write()
_CHARGE_WITH_ONE_ROW = query_charge(loaded=1, loaded_bytes=0, returned=0, returned_bytes=0)


@dataclass(frozen=True)
class Conditions:
    page_latency_s: float = 0
    eagle_rate_limit: int | None = None
    eagle_rate_window_s: float = 60
    azure_latency_s: float = 0  # of every request to Cosmos or AI Search
    ru_per_second: float | None = None  # the limit of each container
    api_ru_per_second: float = 0  # how much of that DEMI's API takes


IDEAL = Conditions()
NEARBY = Conditions(azure_latency_s=0.005)


@dataclass
class Traffic:
    requests: Counter[str] = field(default_factory=Counter)  # by service
    empty_pages: int = 0  # a query's further pages for which Cosmos loaded no row
    write_requests: int = 0  # to any service
    row_writes: int = 0  # in Cosmos, each operation of a batch counted
    charges: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))  # by container
    api_throttled: float = 0  # as a share of the API's requests
    first_at: float = 0
    last_at: float = 0
    last_write_at: float = 0  # to any service

    @property
    def total(self) -> int:
        return self.requests.total()

    @property
    def cosmos_s(self) -> float:
        """From the first answer of Cosmos to its last."""
        return self.last_at - self.first_at

    @property
    def busiest_ru_per_second(self) -> float:
        """In the container that the run spent most on. Each has a limit of its own."""
        return max(self.charges.values()) / self.cosmos_s

    def count(self, request: Request, reply: Reply) -> None:
        self.requests[request.service] += 1
        if _is_write(request):
            self.write_requests += 1
            self.last_write_at = time.monotonic()
        if request.service != "cosmos":
            return
        if _is_cosmos_write(request):
            self.row_writes += len(request.json) if "x-ms-cosmos-is-batch-request" in request.headers else 1
        charge = float(reply.headers.get("x-ms-request-charge", 0))
        if container := re.search(r"/colls/([^/]+)/docs", request.path):
            self.charges[container[1]] += charge
        self.empty_pages += "x-ms-continuation" in request.headers and charge < _CHARGE_WITH_ONE_ROW
        self.last_at = time.monotonic()
        self.first_at = self.first_at or self.last_at


class Served:
    """`variables` lead to the sandbox while it is open. `traffic` is there once it has closed."""

    variables: dict[str, str]
    traffic: Traffic

    def __init__(self, folder: Path, conditions: Conditions) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, self._far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(folder, conditions, self._far_end), daemon=True)

    def __enter__(self) -> Self:
        self._process.start()
        self._far_end.close()  # so that the sandbox's death is an error here, and not a wait without end
        self.variables = self._pipe.recv()
        return self

    def __exit__(self, *exception: object) -> None:
        self._pipe.send("stop")
        self.traffic = self._pipe.recv()
        self._process.join()


def _serve(folder: Path, conditions: Conditions, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops us in order
    traffic, lock = Traffic(), threading.Lock()

    def observe(request: Request, forward: Handler) -> Reply:
        if conditions.azure_latency_s and request.service in ("cosmos", "search"):
            time.sleep(conditions.azure_latency_s)
        reply = forward(request)
        with lock:
            traffic.count(request, reply)
        return reply

    with Sandbox(folder) as sandbox:
        sandbox.eagle.latency_s = conditions.page_latency_s
        sandbox.eagle.rate_limit = conditions.eagle_rate_limit
        sandbox.eagle.rate_window_s = conditions.eagle_rate_window_s
        sandbox.cosmos.ru_per_second = conditions.ru_per_second
        shared = SharedThrottle(conditions.ru_per_second or 0, conditions.api_ru_per_second)
        if conditions.api_ru_per_second:
            sandbox.cosmos.throttle = shared
        sandbox.faults.on(lambda request: True, observe, times=None)
        pipe.send(sandbox.variables)
        pipe.recv()
    traffic.api_throttled = shared.worst_throttled_share()
    pipe.send(traffic)
