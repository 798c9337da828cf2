"""Recover's report."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.backup.account import BackupOutcome
from ops.jobs.recover.job import RecoverOutcome
from ops.reports.blocks import Block, Command, Section, Text, listing
from ops.reports.changes import changes, counter_list, not_changed, planned_against_landed
from ops.runs.outcome import SavedRun

OUTCOME = RecoverOutcome
MEANINGS = {
    "documents": "Documents that get their text",
    "chunks": "Chunks that are added",
    "needReview": "Documents that get it only from a reviewed plan",
    "leftAlone": "Documents that lack text, and are left alone",
    "withoutDocument": "Documents that have saved text and no row. A run with project or ids doesn't look",
    "lostHolds": "Holds and seals that the backup shows and DEMI has lost",
}


def to_review(run: SavedRun[RecoverOutcome]) -> Iterator[Block | None]:
    yield listing(run.result, "planned_text_to_review", vital=lambda cells: True)


def lost_holds(run: SavedRun[RecoverOutcome | BackupOutcome]) -> Iterator[Block | None]:
    yield listing(run.result, "lost_holds")
    for command in run.outcome.takedowns or ():
        yield Command("To hide them again. Only the app can seal a row:", command)
    if run.outcome.takedowns:
        yield Text("To drop a hold that is no longer wanted, run its takedown, and then restore that run.")


def text(run: SavedRun[RecoverOutcome]) -> Iterator[Block | None]:
    if run.outcome.source:
        yield Text(f"The text comes from {run.outcome.source}.")
    yield listing(run.result, "landed_text" if run.outcome.landed else "planned_text")
    yield listing(run.result, "without_document")


def counters(run: SavedRun[RecoverOutcome]) -> Iterator[Block]:
    if run.outcome.planned:
        yield counter_list(run.outcome.counters, MEANINGS)


SECTIONS: dict[str, Section] = {
    "To review first": to_review,
    "Lost holds": lost_holds,
    "Text": text,
    "Planned against landed": planned_against_landed,
    "Not changed": not_changed,
    "Changes": changes,
    "Counters": counters,
}
