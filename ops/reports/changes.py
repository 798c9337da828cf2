"""The sections of a report on changes to rows. A run that wrote shows what landed, and any other what it planned."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from ops.engine import EngineOutcome, Totals
from ops.model.changes import ACTIONS
from ops.reports.blocks import Block, Grid, Text, estimate, listing
from ops.reports.charts import bars
from ops.reports.lists import KIND_OF_CHANGE
from ops.reports.verdict import is_counted_from_the_journal
from ops.runs.outcome import SavedRun
from ops.runs.result import Cell, Part, Result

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


def changed_rows(run: SavedRun[EngineOutcome], action: str) -> Grid | None:
    """List the rows of one action. A plan's list says "would be", so that nobody takes it for what happened."""
    title = f"Rows that were {action}" if run.outcome.landed else f"Rows that would be {action}"
    return listing(run.result, f"{_book(run)}_{action}", title)


def visibility(run: SavedRun[EngineOutcome]) -> Iterator[Block | None]:
    result, book = run.result, _book(run)
    if not (totals := _totals(run)):
        return
    yield listing(result, f"{book}_made_public")
    if new := totals.visibility.new_public:
        are = "that the plan would make" if book == "planned" and result.live else "that are"
        yield Text(f"New rows {are} public: {new:,}. They are listed under Changes, each with who can see it.")
    for name in (f"{book}_widened", f"{book}_narrowed", "withdrawn", "withheld"):
        yield listing(result, name)


def changes(run: SavedRun[EngineOutcome]) -> Iterator[Block | None]:
    if not (totals := _totals(run)):
        return
    if run.result.began_writing and not run.outcome.landed:
        yield Text("This is the plan. Which of these changes were made is counted when the run ends.")
    yield estimate(run.outcome.forecast)
    updated = run.result.tables.get(f"{_book(run)}_updated")
    if updated and KIND_OF_CHANGE not in updated.columns:  # version 0.1 recorded none, so its list has no groups
        yield bars("Rows in which each field differs", totals.fields)
    for action in ("updated", "moved", "created"):
        yield changed_rows(run, action)
    yield listing(run.result, f"{_book(run)}_followed_up")
    yield listing(run.result, "planned_text_deleted")
    yield listing(run.result, "planned_chunks_deleted")
    yield listing(run.result, "twins")


def not_changed(run: SavedRun[EngineOutcome]) -> Iterator[Block | None]:
    yield listing(run.result, "deferred")
    yield listing(run.result, "planned_left_alone")
    yield listing(run.result, "landed_left_alone", "Rows left alone because of what happened during this run")


def planned_against_landed(run: SavedRun[EngineOutcome]) -> Iterator[Block | None]:
    outcome = run.outcome
    if outcome.landed is None:
        return
    earlier = outcome.continues or []
    labelled = {"Reviewed": outcome.reviewed, "Planned by this run": outcome.planned, "Landed": outcome.landed}
    books = {label: totals for label, totals in labelled.items() if totals}
    rows: list[list[Cell]] = []
    unexpected = []
    for container in dict.fromkeys(container for book in books.values() for container in book.actions):
        for action in ACTIONS:
            counts = [book.count(container, action) for book in books.values()]
            if any(counts):
                reasons = list(_differences(run, container, action))
                is_expected = all(is_expected for is_expected, _ in reasons)
                unexpected += [] if is_expected else [len(rows)]
                match = f"{'✓' if is_expected else '✗ differs:'} {'; '.join(why for _, why in reasons) or 'same'}"
                rows.append([f"{_heading(container)} {action}", *counts, match])
    if outcome.reviewed:
        yield Text(f"This run applied the plan that was reviewed in {outcome.reviewed.run}.")
    for each in earlier:
        yield Text(f"This run continues the live run in {each.run}, whose own report and journal have what it wrote.")
    if rows:
        yield Grid("", ["Change", *books, "Match"], rows, marked=unexpected)
    yield listing(run.result, "planned_unreviewed")
    yield listing(run.result, "landed_partly")
    yield listing(run.result, "landed_never_sent")
    if not run.result.failed_gates:  # a failed gate lists them itself
        yield listing(run.result, "failed_writes")
    work = outcome.chunks or {}
    chunk_rows: list[list[Cell]] = [[label, work[name]] for name, label in _CHUNK_WORK.items() if work.get(name)]
    if chunk_rows:
        yield Grid("Chunks", ["What", "Count"], chunk_rows)


def _differences(run: SavedRun[EngineOutcome], container: str, action: str) -> Iterator[tuple[bool, str]]:
    """Say why the counts of one action differ. Each reason comes with whether a reviewer should expect it."""
    outcome = run.outcome
    planned, landed = outcome.planned or Totals(), outcome.landed or Totals()
    if outcome.reviewed:
        gained = planned.count(container, action) - outcome.reviewed.count(container, action)
        unreviewed = max(gained, (outcome.unreviewed or {}).get(container, {}).get(action, 0))
        if unreviewed:
            why = "narrowed since the review, which needs no approval" if action == "updated" else "begun earlier"
            yield True, f"{unreviewed:,} {why}"
        if dropped := unreviewed - gained:
            yield from _why_not_planned_again(outcome, container, action, dropped)
    extra = landed.count(container, action) - planned.count(container, action)
    if extra > 0:
        yield False, f"{extra:,} more became due while the run wrote"
    elif extra and container == "chunks" and -extra <= (outcome.chunks or {}).get("readsChanged", 0):
        yield True, f"{-extra:,} written along with their document: see “Chunks”"
    elif extra:
        causes = {
            "never sent": landed.never_sent,
            "in doubt": landed.other.get("inDoubt"),
            "unfinished": landed.other.get("halfDeleted"),
            "failed": landed.count_notes(container, "failed"),
            "overtaken by another writer": landed.count_notes(container, "overtaken"),
        }
        yield False, f"{-extra:,} {' or '.join(cause for cause, count in causes.items() if count) or 'not made'}"


def _why_not_planned_again(
    outcome: EngineOutcome, container: str, action: str, dropped: int
) -> Iterator[tuple[bool, str]]:
    """Say why this many reviewed changes aren't in the live run's own plan."""
    earlier = outcome.continues or []
    if written := min(dropped, sum(each.count(container, action) for each in earlier)):
        yield True, f"{written:,} landed in the earlier run"
    if not (rest := dropped - written):
        return
    if outcome.planned and outcome.planned.count_notes(container, "deferred", "withheld", "blocked"):
        yield False, f"{rest:,} held back, or no longer needed: see “Not changed”"
    elif outcome.narrows_the_plan:
        yield True, f"{rest:,} left out by this run's selectors, or no longer needed"
    else:
        has_doubts = any(each.other.get("inDoubt") or not each.actions for each in earlier)
        yield True, f"{rest:,} {'sent by the earlier run, or ' if has_doubts else ''}no longer needed"


def counters_title(result: Result) -> str:
    if not result.live:
        return "What would happen"
    may_have_written_since = result.began_writing and (result.status == "running" or result.cut_off)
    is_behind = may_have_written_since and not is_counted_from_the_journal(result)
    return "What had landed when the run last saved" if is_behind else "What landed"


def counter_grid(title: str, counters: Mapping[str, Part], names: Sequence[str]) -> Grid | None:
    """Return a grid with a row for each container."""
    rows = [[container, *(getattr(counts, name) for name in names)] for container, counts in counters.items()]
    return Grid(title, ["Container", *map(_heading, names)], rows) if rows else None


def counter_list(counters: Part, meanings: Mapping[str, str]) -> Grid:
    """Return a grid with a row for each counter. `meanings` is by the name in result.json."""
    values = counters.model_dump(by_alias=True)
    return Grid(
        "", ["What is counted", "Count", "Counter"], [[text, values[name], name] for name, text in meanings.items()]
    )


def _book(run: SavedRun[EngineOutcome]) -> str:
    return "landed" if run.outcome.landed else "planned"


def _totals(run: SavedRun[EngineOutcome]) -> Totals | None:
    return (run.outcome.landed or run.outcome.planned) if run.result.account else None


def _heading(name: str) -> str:
    return re.sub("_|(?=[A-Z])", " ", name).capitalize()
