"""What a takedown found and did."""

from __future__ import annotations

from pydantic import Field

from ops.engine import EngineOutcome
from ops.runs.result import Part


class TakedownCounters(Part):
    documents: int = Field(description="Documents named")
    projects: int = Field(description="Projects named")
    public_rows: int | None = Field(
        default=None, description="Rows that the public can read in any layer, as the run ends"
    )
    unread_layers: int | None = Field(default=None, description="Layers that couldn't be read")
    audit_events: int = Field(default=0, description="Audit events sent")


class TakedownOutcome(EngineOutcome):
    counters: TakedownCounters | None = None
    held_at: str | None = None  # the levelHeldAt that a live run gave the records
