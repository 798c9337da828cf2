"""The backfill's report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ops.demi.stamps import FORCED
from ops.engine import Journal
from ops.jobs.backfill.outcome import BackfillCounters, BackfillOutcome, Point
from ops.model.chunks import NEVER_STAMPED, OLD_VERSION
from ops.reports.blocks import Block, Chart, Command, Grid, Section, Text, estimate, listing
from ops.reports.charts import BLUE, GREY, RED, bars, chart
from ops.runs.outcome import SavedRun
from ops.runs.parameters import command_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OUTCOME = BackfillOutcome

MIN_POINTS_FOR_A_CHART = 3
CAUSES = {NEVER_STAMPED: "Never stamped", OLD_VERSION: "Stamped with an old version", FORCED: "Right, but forced"}
CHECK_RESULTS = {True: "✓ done", False: "✗ OWED", None: "not checked"}
MEANINGS = {
    "partitions": "Partitions with documents in scope",
    "resumed": "Partitions that an earlier run had finished",
    "checkpointed": "Documents in those partitions, when that run finished them",
    "expected": "Documents in scope when the walk first began",
    "expectedNow": "Documents in scope when this run began",
    "documents": "Documents walked",
    "nullProject": "Of those, documents whose projectId is null or absent",
    "departed": "Documents that left the scope or their partition before the walk came to them",
    "unreached": "Documents that the walk should have reached, and didn't",
    "chunks": "Chunks compared with their document",
    "planned": "Chunks that needed a patch",
    "skipped": "Chunks that were already right",
    "staleDocuments": "Documents with a chunk that needed a patch",
    "documentsReStamped": "Documents with a chunk patched",
    "patched": "Chunks patched",
    "skippedNewer": "Chunks left alone, because a newer walk had stamped them",
    "chunksGone": "Chunks deleted before their patch",
    "failedChunks": "Chunks that couldn't be written",
    "failedDocuments": "Documents left unfinished by a rejected write",
    "nullsMerged": "Index rows in which a field was set to null directly, as the indexer never does",
    "readsPlanned": "Chunks of flagged documents whose read[] was wrong",
    "readsChanged": "Chunks of flagged documents whose read[] was corrected",
    "pendingFound": "Documents found flagged as pending",
    "tokensRaised": "Pending flags that the walk itself set or renewed",
    "pendingCleared": "Pending flags that were found set, and cleared",
    "pendingKept": "Documents left flagged, as a stale chunk's stamp is from the future. Not a failure",
    "pendingConflicts": "Documents left flagged, as a newer write flagged them again. Not a failure",
    "pendingMissed": "Flagged documents that weren't found when their flag was to be cleared",
    "pendingLeftRaised": "Flagged documents that moved before the walk reached them",
    "orphansFound": "Rows in the chunks index that have no chunk in Cosmos (orphans)",
    "orphansKept": "Of those, kept as the last copy of their text",
    "orphansPurged": "Of those, deleted",
    "orphansFailed": "Of those, not deleted, or deleted as their chunk came back and not indexed again",
    "orphansSkipped": "Partitions that couldn't be scanned for orphans",
    "orphansCapped": "Partitions whose orphans are left, because the count was over the ceiling or incomplete",
    "documentsLosingText": "Stored documents that have orphans and no chunk",
    "chunksWithoutDocument": "Chunks whose document has no row",
    "requestCharge": "Request units (RU) that Cosmos charged",
}


def scope(run: SavedRun[BackfillOutcome]) -> Iterator[Block]:
    if not (counts := run.outcome.counters):
        return
    text = f"Documents in scope: {counts.expected_now:,}. Partitions: {counts.partitions:,}."
    if counts.resumed and (state := run.outcome.state):
        text += f" Of those, {counts.resumed:,} are skipped: {state.path} records them as finished"
        text += f" by the walk that began at {state.expected_at}."
    yield Text(text)


def order_checks(run: SavedRun[BackfillOutcome]) -> Iterator[Block]:
    if not (checks := run.outcome.order_checks):
        return
    rows = [[CHECK_RESULTS[check.passed], check.subject, check.finding] for check in checks]
    owed = [n for n, check in enumerate(checks) if check.passed is False]
    yield Grid("", ["Result", "Earlier step", "Finding"], rows, marked=owed)
    for check in checks:
        if check.command:
            yield Command(f"{check.subject}:", check.command)


def stale_chunks(run: SavedRun[BackfillOutcome]) -> Iterator[Block | None]:
    causes = run.outcome.stale_by_cause or {}
    yield bars("By cause", {CAUSES.get(cause, f"{cause} drifted"): count for cause, count in causes.items()})
    if (counts := _walked(run)) and sum(causes.values()) > counts.planned:
        yield Text("A chunk counts once for each field that drifted.")
    names = run.outcome.project_names or {}
    projects = run.outcome.stale_by_project or {}
    yield bars("By project", {f"{names[id]} · {id}" if names.get(id) else id: count for id, count in projects.items()})
    yield listing(run.result, "stale_documents")
    yield listing(run.result, "pending_kept")


def orphans(run: SavedRun[BackfillOutcome]) -> Iterator[Block | None]:
    if not (counts := _walked(run)):
        return
    if reason := counts.orphans_skipped_reason:
        yield Text(f"The index wasn't scanned in full, so it may have more orphans. {reason}")
    yield listing(run.result, "lacking_text")
    yield listing(run.result, "losing_text")
    yield listing(run.result, "another_pass")
    yield listing(run.result, "orphans")
    if counts.orphans_purged and Journal.is_in(run.folder.path):
        undo = command_line("restore", run.result.environment or "", run.folder.path)
        yield Command("The journal has the deleted rows. To see what would be put back:", undo)
    if lost := listing(run.result, "chunks_without_document"):
        yield lost
        yield Text("These chunks are left as they are. Restore or seed their documents, or have the chunks deleted.")


def cost(run: SavedRun[BackfillOutcome]) -> Iterator[Block | None]:
    if not (counts := _walked(run)):
        return
    yield estimate(run.outcome.forecast)
    yield Text(
        f"This run cost {counts.request_charge:,.0f} RU in {sum(counts.status_counts.values()):,} requests to Cosmos, "
        f"of which {counts.status_counts.get('429', 0):,} were throttled."
    )
    if len(timeline := run.outcome.timeline or []) >= MIN_POINTS_FOR_A_CHART:
        yield _over_time(timeline, run.result.parameters["max_ru_per_second"])


def counters(run: SavedRun[BackfillOutcome]) -> Iterator[Block]:
    if not (counts := _walked(run)):
        return
    recorded = counts.model_dump(by_alias=True, exclude_unset=True)
    names = [name for name in MEANINGS if name in recorded]
    if rows := [[MEANINGS[name], recorded[name], name] for name in names if recorded[name] != 0]:
        yield Grid("", ["What is counted", "Count", "Counter"], rows)
    if zeros := [name for name in names if recorded[name] == 0]:
        yield Text(f"These are 0: {', '.join(zeros)}.")
    statuses = ", ".join(f"HTTP {status}: {count:,}" for status, count in counts.status_counts.items())
    yield Text(f"Answers from Cosmos (statusCounts): {statuses}.")


def _walked(run: SavedRun[BackfillOutcome]) -> BackfillCounters | None:
    """Return the counters, or None if the walk never began."""
    return run.outcome.counters if isinstance(run.outcome.counters, BackfillCounters) else None


def _over_time(timeline: list[Point], limit: int) -> Chart:
    seconds, charges, throttles = zip(*timeline, strict=True)

    def draw(axes: Axes) -> None:
        axes.plot(seconds, charges, color=BLUE, label="RU per second")
        if limit:
            axes.axhline(limit, color=GREY, linestyle="--", linewidth=1, label="max_ru_per_second")
        axes.set(xlabel="Seconds into the run", ylabel="RU per second", ylim=(0, max(*charges, limit, 1) * 1.1))
        if any(throttles):
            right = axes.twinx()
            right.bar(seconds, throttles, seconds[1] * 0.8, color=RED, alpha=0.35, label="Requests throttled")
            right.set(ylabel="Requests throttled", ylim=(0, max(throttles) * 2))
        axes.figure.legend(loc="outside upper right", ncols=2, frameon=False)

    description = f"At most {max(charges):,} RU per second, with {sum(throttles):,} requests throttled."
    return chart("Request units and throttling over time", description, draw)


SECTIONS: dict[str, Section] = {
    "Scope": scope,
    "Order checks": order_checks,
    "Stale chunks": stale_chunks,
    "Orphans": orphans,
    "Cost": cost,
    "Counters": counters,
}
