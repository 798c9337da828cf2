"""What a takedown found and did."""

from __future__ import annotations

from ops.engine import EngineOutcome
from ops.runs.result import Part


class TakedownCounters(Part):
    documents: int
    projects: int
    public_rows: int | None = None  # in all layers together: now in a dry run, and afterwards in a live one
    unread_layers: int | None = None
    audit_events: int = 0


class TakedownOutcome(EngineOutcome):
    counters: TakedownCounters | None = None
    held_at: str | None = None  # the levelHeldAt that a live run gave the records
