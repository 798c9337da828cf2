"""Repeatable ids, dates and chances. Each record has its own generator, so none depends on those before it."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from random import Random

from ops.model.rows import timestamp

PUBLIC = ("sysadmin", "staff", "public")
STAFF = ("sysadmin", "staff")
REAL_PROJECTS = 393
REAL_DOCUMENTS = 61_600

_FIRST_DAY = datetime(1996, 1, 1, tzinfo=UTC)
_SPAN = timedelta(days=30 * 365)


def _digest(seed: int, kind: str, number: int) -> bytes:
    return blake2b(f"{seed}/{kind}/{number}".encode(), digest_size=8).digest()


def generator(seed: int, kind: str, number: int = 0) -> Random:
    return Random(int.from_bytes(_digest(seed, kind, number)))


def object_id(seed: int, kind: str, number: int) -> str:
    """A MongoDB id. As with real ones, a later record has a higher id."""
    return f"{0x5A000000 + number:08x}{_digest(seed, kind, number).hex()}"


def date(random: Random) -> str:
    """A moment in the registry's thirty years, more often a recent one."""
    return timestamp(_FIRST_DAY + _SPAN * random.triangular(0, 1, 0.8))


def scaled(real_count: int, projects: int, at_least: int = 1) -> int:
    """How many of something a corpus has, given how many the real registry has."""
    return max(at_least, round(real_count * projects / REAL_PROJECTS))
