"""What a backup holds, as counters and lists: what changed since the last one, and what DEMI or the backup lacks."""

from __future__ import annotations

from pydantic import Field

from ops.backups.catalog import Entry
from ops.jobs.backup.walk import has_its_saved_text
from ops.model.extraction import claimed_chunks
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.restrictions import has_seal
from ops.model.rows import Row
from ops.runs.outcome import JobOutcome
from ops.runs.result import Part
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


class Account:
    def __init__(self, run: Run, forgotten: frozenset[str], *, is_first: bool) -> None:
        self._forgotten = forgotten
        self._is_first = is_first
        self.counters = BackupCounters()
        self.recoverable = 0  # of the documents that lack text
        self._changes = run.table("changes", "Changes since the last backup", (*ROW_COLUMNS, "Change", "Chunks"))
        self._unsaved = run.table("unsaved", "Documents whose text isn't saved whole", (*ROW_COLUMNS, "Why"))
        self._lacking = run.table(
            "lacking_text", "Documents that claim text that they lack", (*ROW_COLUMNS, "Claims", "Has", "Saved whole")
        )
        self.still_stored = run.table("forgotten_in_demi", "Forgotten text that is still in DEMI", ROW_COLUMNS)

    def add(self, entry: Entry, earlier: Entry, row: Row) -> None:
        """Count and list one document. `earlier` is its entry in the last backup, and `row` is empty if it has none."""
        counters, claimed = self.counters, claimed_chunks(row)
        named = row or {"id": entry.id, "projectId": entry.project_id}
        cells = row_cells("documents", named, is_sealed=has_seal(entry.restrictions))
        is_saved = has_its_saved_text(entry, row)
        counters.documents += bool(entry.chunks)
        counters.chunks += entry.chunks
        counters.only_in_backup += entry.stored < entry.chunks
        if entry.file and entry.file != earlier.file:
            counters.added += not earlier.file
            counters.replaced += bool(earlier.file)
            if not self._is_first:
                self._changes.add(*cells, "Saved again" if earlier.file else "New text", entry.chunks)
        elif entry.stored < min(entry.chunks, earlier.stored):
            counters.lost += bool(row)
            self._changes.add(*cells, "Gone from DEMI, and kept in the backup", earlier.stored - entry.stored)
        if entry.stored < claimed:
            counters.lacking_text += 1
            self.recoverable += is_saved
            self._lacking.add(*cells, claimed, entry.stored, "yes" if is_saved else "no")
        if entry.stored and entry.id in self._forgotten:
            self.still_stored.add(*cells)
        elif entry.stored and (not is_saved or entry.stored > entry.chunks):
            counters.unsaved += 1
            self._unsaved.add(*cells, _why_unsaved(entry, row))


def _why_unsaved(entry: Entry, row: Row) -> str:
    claimed = claimed_chunks(row)
    if not row:
        found = "Its chunks have no document"
    elif entry.stored == claimed:
        found = "It is being extracted again, or that failed"
    else:
        found = f"It claims {claimed:,} chunks and has {entry.stored:,}, so it may be being extracted"
    saved = "an earlier text, whole" if entry.is_whole else f"{entry.chunks:,} of its chunks, as they were found"
    return f"{found}. The backup has {saved}"
