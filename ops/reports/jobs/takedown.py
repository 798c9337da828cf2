"""The takedown's report, which is the record of the incident."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.takedown.job import FRONT_DOOR_PURGE
from ops.jobs.takedown.outcome import TakedownOutcome
from ops.reports.blocks import Block, Command, Grid, Section, Text, listing
from ops.reports.changes import changes, not_changed, planned_against_landed, visibility
from ops.runs.outcome import SavedRun
from ops.runs.parameters import command_line
from ops.runs.result import Cell

OUTCOME = TakedownOutcome


def incident(run: SavedRun[TakedownOutcome]) -> Iterator[Block]:
    result, outcome = run.result, run.outcome
    if outcome.options is None:
        return
    rows: list[list[Cell]] = [["Reason", outcome.options["reason"]], ["Who may still see it", outcome.options["level"]]]
    has_held = outcome.landed and any(outcome.landed.count(name, "updated") for name in ("projects", "documents"))
    if outcome.held_at and outcome.counters and has_held:
        rows += [
            ["Held at", outcome.held_at],
            ["By", f"{result.user} on {result.host}"],
            ["Audit events sent", str(outcome.counters.audit_events)],
        ]
    yield Grid("", ["What", "Value"], rows)


def layers(run: SavedRun[TakedownOutcome]) -> Iterator[Block | None]:
    yield listing(run.result, "layers", vital=lambda row: row[-1] not in (0, "0"))
    if (counters := run.outcome.counters) and counters.projects and "layers" in run.result.tables:
        yield Text("A project's chunks stay as they are. Search checks each hit's document, so they show nothing.")


def what_is_left(run: SavedRun[TakedownOutcome]) -> Iterator[Block]:
    if run.outcome.planned is None:
        return
    yield Command(
        "Front Door may serve cached pages until it is purged. Fill in this environment's names:", FRONT_DOOR_PURGE
    )
    yield Text(
        "Eagle is not told, and serves the record until staff unpublish it there. "
        "The hold keeps its pushes from showing it here."
    )
    yield Text("A download link that was already given out works for up to five minutes. The stored file stays.")
    yield Text("Copies outside, such as downloads and search engines' caches, can't be recalled.")
    if run.result.began_writing:
        undo = command_line("restore", str(run.result.environment), run.folder.path)
        yield Command("To lift this takedown later, keep the run folder, and have this dry run reviewed:", undo)
        yield Text("If the same record was taken down more than once, restore each of those runs, the latest first.")


SECTIONS: dict[str, Section] = {
    "The incident": incident,
    "Each layer": layers,
    "Planned against landed": planned_against_landed,
    "Visibility": visibility,
    "Changes": changes,
    "Not changed": not_changed,
    "What is left for you": what_is_left,
}
