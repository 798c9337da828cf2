"""The sections of a report on changes to rows. A run that wrote shows what landed, and any other what it planned."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ops.engine.ledger import ACTIONS
from ops.reports.blocks import Block, Grid, Text, listing
from ops.reports.charts import bars
from ops.runs.folder import RunFolder
from ops.runs.result import Cell, Result

_SAME = "✓ same"
_CHUNK_WORK = {
    "pendingRaised": "Documents flagged for a re-stamp",
    "documentsReStamped": "Documents whose chunks were re-stamped",
    "patched": "Chunks re-stamped",
    "pendingCleared": "Flags cleared",
    "pendingKept": "Flags left up over a chunk that is stamped in the future",
    "pendingConflicts": "Flags left to a newer writer",
    "failedChunks": "Chunks that couldn't be written",
    "readsChanged": "Chunks given their document's new read[]",
}


def book_of(result: Result) -> tuple[str, dict[str, Any] | None]:
    name = "landed" if "landed" in result.details else "planned"
    return name, result.details.get(name) if result.account else None


def changed_rows(result: Result, action: str) -> Grid | None:
    """A plan's list is titled as one, so that nobody takes it for what happened."""
    name, _ = book_of(result)
    title = f"Rows that would be {action}" if name == "planned" else f"Rows that were {action}"
    return listing(result, f"{name}_{action}", title)


def visibility(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    name, book = book_of(result)
    if not book:
        return
    yield listing(result, f"{name}_made_public")
    if new := book["visibility"]["newPublic"]:
        are = "that the plan would make" if name == "planned" and result.live else "that are"
        yield Text(f"New rows {are} public: {new:,}. They are listed under Changes, each with who can see it.")
    yield listing(result, f"{name}_widened")
    yield listing(result, f"{name}_narrowed")
    yield listing(result, "withdrawn")
    yield listing(result, "withheld")


def changes(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    name, book = book_of(result)
    if not book:
        return
    if name == "planned" and result.began_writing:
        yield Text("This is the plan. The run didn't record which of these changes it had made.")
    if len(book["fields"]) > 2 and max(book["fields"].values()) > 1:
        yield bars("Rows in which each field differs", book["fields"])
    for action in ("updated", "moved", "created"):
        yield changed_rows(result, action)
    yield listing(result, f"{name}_followed_up")
    yield listing(result, "twins")


def not_changed(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    yield listing(result, "deferred")
    yield listing(result, "planned_left_alone")
    yield listing(result, "landed_left_alone", "Rows left alone because of what happened while this run was writing")


def planned_against_landed(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    if "landed" not in result.details:
        return
    labels = {"reviewed": "Reviewed", "planned": "Planned by this run", "landed": "Landed"}
    books = {label: result.details[name]["actions"] for name, label in labels.items() if name in result.details}
    rows: list[list[Cell]] = []
    for container in dict.fromkeys(container for book in books.values() for container in book):
        for action in ACTIONS:
            counts = [book.get(container, {}).get(action, 0) for book in books.values()]
            if any(counts):
                match = _SAME if len(set(counts)) == 1 else "✗ differs"
                rows.append([f"{container.capitalize()} {action}", *counts, match])
    if reviewed := result.details.get("reviewed"):
        yield Text(f"This run applied the plan that was reviewed in {reviewed['run']}.")
    if rows:
        yield Grid("", ["Change", *books, "Match"], rows, marked=[n for n, row in enumerate(rows) if row[-1] != _SAME])
    yield listing(result, "landed_partly")
    if not result.failed_gates:  # a failed gate lists them itself
        yield listing(result, "failed_writes")
    work = result.details.get("chunks", {})
    if chunk_rows := [[label, work[name]] for name, label in _CHUNK_WORK.items() if work.get(name)]:
        yield Grid("Chunks", ["What", "Count"], chunk_rows)


def counters_title(result: Result) -> str:
    if not result.live:
        return "What would happen"
    is_behind = result.began_writing and (result.status == "running" or result.cut_off)
    return "What had landed when the run last saved" if is_behind else "What landed"


def counter_grid(title: str, counters: dict[str, dict[str, Cell]], leave_out: tuple[str, ...] = ()) -> Grid | None:
    """A row a container."""
    names = [name for name in next(iter(counters.values()), ()) if name not in leave_out]
    rows = [[container, *(counts[name] for name in names)] for container, counts in counters.items()]
    headings = [re.sub("(?=[A-Z])", " ", name).capitalize() for name in names]
    return Grid(title, ["Container", *headings], rows) if rows else None
