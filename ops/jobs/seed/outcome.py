"""What a seed or a reconcile review found and did."""

from __future__ import annotations

from pydantic import Field

from ops.engine import ActionCounters, EngineOutcome, Totals
from ops.runs.result import Part


class StageCounters(ActionCounters):
    fetched: int | None = Field(default=None, description="Rows from the sources")
    unchanged: int | None = Field(default=None, description="Fetched rows that the plan doesn't change")
    dropped: int | None = Field(default=None, description="Documents without a parent")
    surplus: int | None = Field(default=None, description="In a reconcile, rows that Eagle has lost")
    held: int | None = Field(default=None, description="In a reconcile, missing rows that are spared")
    deferred: int | None = Field(default=None, description="Changes that wait for a reviewed plan")


class Facts(Part):
    """About the sources. Those from `documents` on are known once the documents are fetched."""

    track_records: int
    eagle_projects: int
    overlap: dict[str, int]
    coordinates_repaired: int
    coordinates_unusable: int
    boundaries: int
    documents: int | None = None
    eagle_documents: int | None = None
    s3_key_null: int | None = Field(default=None, alias="s3KeyNull")
    without_file_key: int | None = None
    without_name: int | None = None
    size_as_string: int | None = None
    content_extracted: int | None = None
    public_by_read: int | None = None
    public_and_flagged: int | None = None
    under_notification: int | None = None
    dropped: int | None = None
    dropped_parent_refs: int | None = None
    unresolved_refs: int | None = None
    list_items: int | None = None
    page_cap: int | None = None


class Previous(Part):
    when: str
    live: bool
    facts: Facts
    counters: dict[str, StageCounters]


class Losses(Part):
    chunks: int | None
    index_rows: int | None


class SeedOutcome(EngineOutcome):
    counters: dict[str, StageCounters] = Field(default_factory=dict)
    sources: dict[str, str] | None = None
    facts: Facts | None = None
    previous: Previous | None = None
    # Of a reconcile:
    reconcile_log: str | None = None
    eligible: dict[str, int] | None = None
    ceilings: dict[str, int] | None = None
    held_because: dict[str, int] | None = None
    search_configured: bool | None = None
    losses: Losses | None = None

    def option(self, name: str) -> object:
        return (self.options or {}).get(name)

    @property
    def has_fetched_all(self) -> bool:
        return not any(map(self.option, ("limit_documents", "project", "ids")))

    def show(self, totals: Totals | None, *, is_live: bool) -> None:
        for stage, counters in self.counters.items():
            counters.show(totals, stage)
