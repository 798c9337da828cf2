"""What `status` says of one step, and what it offers to do about it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

State = Literal["done", "owed", "waiting", "unknown", "operator"]


@dataclass(frozen=True)
class Next:
    note: str
    job: str | None = None  # None when no command of ours can help
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    """Without a `next`, a step that is waiting or unknown leads back to `status`."""

    state: State
    evidence: str
    next: Next | None = None

    @property
    def is_open(self) -> bool:
        return self.state not in ("done", "operator")
