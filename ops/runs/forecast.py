"""Estimate a live run's cost, in request units (RU) and time, from its dry run."""

from __future__ import annotations

import math

from ops.runs.result import Part

RU_PER_WRITE = 12  # changing a row of 1 to 4 KB costs 10 to 14
ACCOUNT_RU_PER_SECOND = 5000


class Forecast(Part):
    writes: int
    request_charge: int
    ru_per_second: int
    seconds: int


def forecast(
    *, read_ru: float, read_seconds: float, writes: int, write_ru: float, max_ru_per_second: int, streams: bool = False
) -> Forecast:
    """Add the writes to the dry run's reads, at the lower of the run's rate limit and the account's.

    A job that `streams` writes while it reads. Any other writes afterwards.
    """
    rate = min(max_ru_per_second or ACCOUNT_RU_PER_SECOND, ACCOUNT_RU_PER_SECOND)
    charge = read_ru + write_ru
    seconds = max(charge / rate, read_seconds if streams else read_seconds + write_ru / rate)
    return Forecast(writes=writes, request_charge=round(charge), ru_per_second=rate, seconds=math.ceil(seconds))
