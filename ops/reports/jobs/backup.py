"""The backup's report."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.backup.account import BackupCounters, BackupOutcome
from ops.reports.blocks import Block, Section, Text, listing
from ops.reports.changes import counter_list
from ops.reports.jobs.recover import lost_holds
from ops.runs.outcome import SavedRun

OUTCOME = BackupOutcome
MEANINGS = {
    "documents": "Documents whose text is in this backup",
    "chunks": "Their chunks",
    "added": "Documents that the last backup had no text of",
    "replaced": "Documents that were saved again",
    "onlyInBackup": "Documents that have more chunks in the backup than in DEMI",
    "lackingText": "Documents that claim text that they lack",
    "lost": "Documents that have lost chunks since the last backup. Deleted ones count only over the ceiling",
    "unsaved": "Documents whose text isn't saved whole",
    "chunksRead": "Chunks that this run read from Cosmos",
}


def saved(run: SavedRun[BackupOutcome]) -> Iterator[Block | None]:
    if isinstance(run.outcome.counters, BackupCounters):
        yield counter_list(run.outcome.counters, MEANINGS)
        yield listing(run.result, "unsaved")
        yield listing(run.result, "forgotten_in_demi")


def lost_text(run: SavedRun[BackupOutcome]) -> Iterator[Block | None]:
    if run.outcome.number:
        yield listing(run.result, "in_damaged_files")
        yield listing(run.result, "lacking_text")


def changes(run: SavedRun[BackupOutcome]) -> Iterator[Block | None]:
    if run.outcome.number and run.outcome.previous is None:
        yield Text("This is the first backup in its store.")
    elif run.outcome.number:
        yield listing(run.result, "changes") or Text(f"No text has changed since backup {run.outcome.previous}.")


def forgotten(run: SavedRun[BackupOutcome]) -> Iterator[Block | None]:
    is_done = run.result.live and run.result.status == "passed"
    yield listing(run.result, "text_deleted", None if is_done else "Documents whose text is to be erased")


SECTIONS: dict[str, Section] = {
    "Lost holds": lost_holds,
    "Lost text": lost_text,
    "Saved": saved,
    "Changes": changes,
    "Forgotten": forgotten,
}
