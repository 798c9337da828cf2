"""The backfill's benchmarks. Every chunk is unstamped, and one project holds a fifth of the documents."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.corpora import Built, Corpora
from benchmarks.figures import Figure, size_at_most
from benchmarks.measuring import Measured, Runner, require
from benchmarks.serving import IDEAL, Conditions
from ops.jobs.backfill.parameters import BackfillParameters
from ops.model.chunks import ParentFields
from ops.sandbox import Sandbox

ACCOUNT_RU_PER_SECOND = 5000


def dry(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    built, slow = corpora.unstamped(), Conditions(azure_latency_s=0.005)
    job, baseline = runner.job("backfill", built, slow), runner.baseline("backfill:count_stale", built, slow)
    for run in (job, baseline):
        require("Documents walked", run.counts["documents"], built.census.documents)
        require("Stale chunks found", run.counts["planned"], built.census.chunks)
    work = f"Dry backfill, {built.census.chunks:,} chunks, 5 ms a request"
    ours, theirs = job.traffic.cosmos_requests, baseline.traffic.cosmos_requests
    fewer, faster = theirs / ours, baseline.wall_s / job.wall_s
    yield Figure(
        f"{work}: Cosmos requests", f"{ours:,}, {fewer:.1f}× fewer", "at least 20× fewer", fewer >= 20, f"{theirs:,}"
    )
    yield Figure(
        f"{work}: time",
        f"{job.wall_s:.1f} s, {faster:.2f}× the speed",
        "at least 5×",
        faster >= 5,
        f"{baseline.wall_s:.1f} s",
    )


def live(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    built = corpora.unstamped()
    run, unfinished = _stamp(runner, built, IDEAL)
    work = f"Live backfill, {built.census.chunks:,} chunks, unthrottled, a fifth of them in one project"
    yield Figure(work, f"{run.wall_s:.0f} s, {unfinished:,} documents unfinished", "completes", unfinished == 0)
    yield size_at_most(f"{work}: peak RSS of `ops` alone", run.peak_rss, 150)


def throttled(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    built, account = corpora.unstamped(1 / 20), Conditions(ru_per_second=ACCOUNT_RU_PER_SECOND)
    work = f"Live backfill at {ACCOUNT_RU_PER_SECOND:,} RU/s, {built.census.chunks:,} chunks"

    run, unfinished = _stamp(runner, built, account)
    require("Documents left with a stale chunk", unfinished, 0)
    rate, pace = run.traffic.charge / run.traffic.cosmos_s, BackfillParameters().max_ru_per_second
    yield Figure(
        f"{work}, by default",
        f"{rate:,.0f} RU/s, {rate / pace - 1:+.1%}",
        f"within 10% of {pace:,} RU/s",
        abs(rate / pace - 1) <= 0.1,
    )

    run, unfinished = _stamp(runner, built, account, max_ru_per_second=0)
    used = run.traffic.chunks_charge / run.traffic.cosmos_s / ACCOUNT_RU_PER_SECOND
    yield Figure(
        f"{work}, `max_ru_per_second` lifted",
        f"{used:.1%} of the limit, {unfinished:,} documents part-stamped",
        "at least 90%, and none",
        used >= 0.9 and unfinished == 0,
    )


def _stamp(runner: Runner, built: Built, conditions: Conditions, **parameters: object) -> tuple[Measured, int]:
    """The run, and how many documents it left with a stale chunk, read from the sandbox's own files."""
    with built.copy() as copy:
        run = runner.job("backfill", copy, conditions, live=True, **parameters)
        require("Chunks patched", run.counts["patched"], built.census.chunks)
        with Sandbox(copy.folder) as sandbox:
            documents = sandbox.cosmos.select("documents", "SELECT * FROM c", {})
            fields = ParentFields()
            wanted = {row["id"]: fields.of(row) for row in documents}
            chunks = sandbox.cosmos.select("chunks", "SELECT * FROM c", {})
            stale = {row["documentId"] for row in chunks if fields.why_stale(row, wanted[row["documentId"]])}
            return run, len(stale)
