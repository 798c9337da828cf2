"""The restore's report."""

from __future__ import annotations

from collections.abc import Iterator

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
from ops.runs.folder import RunFolder
from ops.runs.result import Result

TITLE = "Restore"
_ENDINGS = {
    "running": "was killed",
    "passed": "passed",
    "failed": "failed",
    "refused": "was refused",
    "interrupted": "was interrupted",
}


def undone(result: Result, folder: RunFolder) -> Iterator[Block]:
    if run := result.details.get("undone"):
        yield Text(f"The run in {run['run']} {_ENDINGS[run['status']]}. {run['headline']}")
        yield Text("Here, a row that it deleted counts as created, and one that it created as deleted.")


def deletes(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    yield changed_rows(result, "deleted")


def counters(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    if "planned" in result.details:
        rows = {name: counts for name, counts in result.counters.items() if name != "chunks"}
        yield counter_grid(counters_title(result), rows)
        if (restored := result.counters["chunks"]["restored"]) is not None:
            yield Text(f"Chunks {'put' if result.live else 'to put'} back: {restored:,}.")


SECTIONS: dict[str, Section] = {
    "The run to undo": undone,
    "Planned against landed": planned_against_landed,
    "Visibility": visibility,
    "Deletes": deletes,
    "Changes": changes,
    "Not changed": not_changed,
    "Counters": counters,
}
