"""Eagle's rate limit, and the least time in which a run can fetch its pages under it."""

from __future__ import annotations

from benchmarks.figures import Figure
from benchmarks.measuring import Measured, require
from benchmarks.serving import Conditions

PAGE_LATENCY_S = 0.2
LIMIT, WINDOW_S = 200, 60
FLOOR_S = 180  # a seed's pages and a verify's both number from 601 to 800, so the last waits for the fourth window


def rate_limited(scale: float, azure_latency_s: float = 0) -> Conditions:
    """Return Eagle's real limit. A trial shrinks the window with the corpus, so that it still meets the limit."""
    return Conditions(PAGE_LATENCY_S, max(round(LIMIT * scale), 1), WINDOW_S * scale, azure_latency_s)


def near_the_floor(work: str, run: Measured, conditions: Conditions, percent: int) -> Figure:
    window_s = conditions.eagle_rate_window_s
    floor_s = FLOOR_S * window_s / WINDOW_S
    require("The rate limit held the run back", run.wall_s >= floor_s, True)
    return Figure(
        f"{work}, 200 ms a page, under Eagle's {conditions.eagle_rate_limit} requests in {window_s:g} s",
        f"{run.wall_s:.1f} s, {run.wall_s / floor_s - 1:.1%} over, for {run.traffic.requests['eagle']:,} requests",
        f"within {percent}% of the {floor_s:g} s floor",
        run.wall_s <= (1 + percent / 100) * floor_s,
    )
