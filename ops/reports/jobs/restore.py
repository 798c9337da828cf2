"""The restore's report."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.restore.outcome import RestoreOutcome
from ops.model.changes import ACTIONS
from ops.reports.blocks import Block, Section, Text
from ops.reports.changes import (
    changed_rows,
    changes,
    counter_grid,
    counters_title,
    not_changed,
    planned_against_landed,
    visibility,
)
from ops.runs.outcome import SavedRun

OUTCOME = RestoreOutcome
_ENDINGS = {
    "running": "was killed",
    "passed": "passed",
    "failed": "failed",
    "refused": "was refused",
    "interrupted": "was interrupted",
}


def undone(run: SavedRun[RestoreOutcome]) -> Iterator[Block]:
    if earlier := run.outcome.undone:
        yield Text(f"The run in {earlier.run} {_ENDINGS[earlier.status]}. {earlier.headline}")
        yield Text("Here, a row that it deleted counts as created, and one that it created as deleted.")


def deletes(run: SavedRun[RestoreOutcome]) -> Iterator[Block | None]:
    yield changed_rows(run, "deleted")


def counters(run: SavedRun[RestoreOutcome]) -> Iterator[Block | None]:
    if run.outcome.planned:
        rows = {name: counts for name, counts in run.outcome.counters.items() if counts.journalled is not None}
        yield counter_grid(counters_title(run.result), rows, ("journalled", *ACTIONS, "left_alone"))
        if (restored := run.outcome.counters["chunks"].restored) is not None:
            yield Text(f"Chunks {'put' if run.result.live else 'to put'} back: {restored:,}.")


SECTIONS: dict[str, Section] = {
    "The run to undo": undone,
    "Planned against landed": planned_against_landed,
    "Visibility": visibility,
    "Deletes": deletes,
    "Changes": changes,
    "Not changed": not_changed,
    "Counters": counters,
}
