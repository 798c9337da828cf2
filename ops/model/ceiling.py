"""How much one run may take away."""

from __future__ import annotations

import math

# Guard: the ceiling
CEILING_FLOOR = 50
CEILING_PERCENT = 2


def ceiling(rows: int, max_surplus: int | None) -> int:
    """The most that a container or an index of this many rows may lose in one run."""
    return max(CEILING_FLOOR, math.ceil(rows * CEILING_PERCENT / 100), max_surplus or 0)
