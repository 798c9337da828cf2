"""What a backup holds, as counters and lists: what changed since the last one, and what DEMI or the backup lacks."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic import Field

from ops.backups.catalog import Entry
from ops.jobs.backup.walk import has_its_latest_text
from ops.model.ceiling import ceiling
from ops.model.extraction import claimed_chunks
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.restrictions import has_seal
from ops.model.rows import Row
from ops.runs.outcome import JobOutcome
from ops.runs.result import Cell, Part
from ops.runs.run import Run


class BackupCounters(Part):
    documents: int = 0
    chunks: int = 0
    added: int = 0
    replaced: int = 0
    only_in_backup: int = 0
    lacking_text: int = 0
    lost: int = 0
    unsaved: int = 0
    chunks_read: int = 0


class ForgetCounters(Part):
    forgotten: int = Field(description="Documents that a forget names")
    chunks_erased: int = Field(description="Their chunks, in every backup")
    files: int = Field(description="Files that a forget rewrites")
    backups: int = Field(description="Backups that a forget rewrites")


class BackupOutcome(JobOutcome):
    counters: ForgetCounters | BackupCounters | None = None
    store: str | None = None
    number: int | None = None  # of the backup, once it is finished
    previous: int | None = None
    takedowns: list[str] | None = None  # the commands that put lost holds back


class Account:
    def __init__(self, run: Run, forgotten: frozenset[str], damaged: frozenset[str], *, is_first: bool) -> None:
        self._forgotten = forgotten
        self._damaged = damaged
        self._is_first = is_first
        self.counters = BackupCounters()
        self.recoverable = 0  # of the documents that lack text
        self.shortened = 0  # saved again with fewer chunks
        self.unsaved_again = 0  # stored documents that the last backup left unsaved too
        self._gone = 0  # documents that have lost both their row and their chunks
        self._changes = run.table("changes", "Changes since the last backup", (*ROW_COLUMNS, "Change", "Chunks"))
        self._unsaved = run.table("unsaved", "Documents whose text isn't saved whole", (*ROW_COLUMNS, "Why"))
        self._lacking = run.table(
            "lacking_text", "Documents that claim text that they lack", (*ROW_COLUMNS, "Claims", "Has", "Saved whole")
        )
        self.in_damaged_files = run.table(
            "in_damaged_files", "Documents whose saved text is in a missing or damaged file", (*ROW_COLUMNS, "File")
        )
        self.forgotten_in_demi = run.table(
            "forgotten_in_demi", "Forgotten text that DEMI still has, or claims", (*ROW_COLUMNS, "Claims", "Has")
        )

    def add(self, entry: Entry, earlier: Entry, row: Row) -> None:
        """Count and list one document. `earlier` is its entry in the last backup, and `row` is empty if it has none."""
        counters, claimed = self.counters, claimed_chunks(row)
        named = row or {"id": entry.id, "projectId": entry.project_id}
        cells = row_cells("documents", named, is_sealed=has_seal(entry.restrictions))
        if entry.id in self._forgotten:
            if entry.in_demi or claimed:
                self.forgotten_in_demi.add(*cells, claimed, entry.in_demi)
            return
        counters.documents += bool(entry.saved)
        counters.chunks += entry.saved
        counters.only_in_backup += entry.in_demi < entry.saved
        self._add_changes(entry, earlier, cells, has_row=bool(row))
        if is_damaged := entry.file in self._damaged:
            self.in_damaged_files.add(*cells, entry.file)
        if entry.in_demi < claimed:
            is_recoverable = has_its_latest_text(entry, row) and not is_damaged
            counters.lacking_text += 1
            self.recoverable += is_recoverable
            self._lacking.add(*cells, claimed, entry.in_demi, "yes" if is_recoverable else "no")
        if entry.is_unsaved:
            counters.unsaved += 1
            self.unsaved_again += earlier.is_unsaved and bool(row)
            self._unsaved.add(*cells, _why_unsaved(entry, row))

    def close(self) -> BackupCounters:
        """Return the counters. Documents that went with their rows are ordinary deletes, unless over the ceiling."""
        if self._gone > ceiling(self.counters.documents, None):
            self.counters.lost += self._gone
        return self.counters

    def _add_changes(self, entry: Entry, earlier: Entry, cells: Sequence[Cell], *, has_row: bool) -> None:
        is_new = entry.file != earlier.file
        if is_new and earlier.file:
            is_shorter = entry.saved < earlier.saved
            self.counters.replaced += 1
            self.shortened += is_shorter
            change = f"Saved again, in place of {earlier.saved:,} chunks" if is_shorter else "Saved again"
            self._changes.add(*cells, change, entry.saved)
        elif is_new:
            self.counters.added += 1
            if not self._is_first:
                self._changes.add(*cells, "New text", entry.saved)
        had = entry.saved if is_new else earlier.in_demi  # new text may have been lost since a cut-off backup saved it
        if entry.in_demi < min(entry.saved, had):
            self.counters.lost += has_row
            self._gone += not has_row
            self._changes.add(*cells, "Gone from DEMI, and kept in the backup", had - entry.in_demi)


def _why_unsaved(entry: Entry, row: Row) -> str:
    claimed = claimed_chunks(row)
    if not row:
        found = "Its chunks have no document"
    elif entry.in_demi == claimed:
        found = "It is being extracted again, or that failed"
    else:
        found = f"It claims {claimed:,} chunks and has {entry.in_demi:,}, so it may be being extracted"
    saved = "an earlier text, whole" if entry.is_whole else f"{entry.saved:,} of its chunks, as they were found"
    return f"{found}. The backup has {saved}"
