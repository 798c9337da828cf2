"""The ceiling: the most rows that one run may delete."""

from __future__ import annotations

import math

# Guard: the ceiling
CEILING_FLOOR = 50
CEILING_PERCENT = 2


def ceiling(rows: int, max_surplus: int | None) -> int:
    """Return the most rows that one run may delete from a container or an index of this size."""
    return max(CEILING_FLOOR, math.ceil(rows * CEILING_PERCENT / 100), max_surplus or 0)
