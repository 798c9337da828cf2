"""The seed's benchmarks. A dry seed compares every row with a full DEMI, which its baselines don't."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from benchmarks.corpora import Built, Corpora
from benchmarks.figures import Figure, megabytes, size_at_most
from benchmarks.measuring import Measured, Runner, require
from benchmarks.rate_limit import PAGE_LATENCY_S, near_the_floor, rate_limited
from benchmarks.serving import IDEAL, Conditions
from ops.sandbox import Sandbox


def speed(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    built, slow = corpora.current(), Conditions(page_latency_s=PAGE_LATENCY_S)
    baseline = runner.baseline("seed:seed", built, slow, False)
    require("Documents that the baseline built", baseline.counts["documents"], built.census.documents)
    work = f"Dry seed, {built.census.served:,} documents, 200 ms a page"

    def against_the_baseline(seconds: float) -> str:
        return f"{seconds:.1f} s, {baseline.wall_s / seconds:.2f}× the speed"

    command = runner.command(built, slow, "seed", "--max-ru-per-second", "0")
    _require_everything_compared(command.counts, built)
    yield Figure(
        f"{work}, through the command, with its notebook and report",
        against_the_baseline(command.wall_s),
        "at least 3.5×",
        baseline.wall_s / command.wall_s >= 3.5,
        f"{baseline.wall_s:.1f} s",
    )
    seconds = _seed_of_nothing_new(runner, built, slow, pages_in_flight=8).wall_s
    yield Figure(
        f"{work}, 8 pages in flight, `ops` alone", against_the_baseline(seconds), baseline=f"{baseline.wall_s:.1f} s"
    )


def rate_limit(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    conditions = rate_limited(corpora.scale)
    run = _seed_of_nothing_new(runner, corpora.current(), conditions)
    yield near_the_floor("Dry seed", run, conditions, 15)


def cpu(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    built = corpora.current()
    baseline = runner.baseline("pages:fetch_and_parse", built)
    require("Documents that the baseline fetched", baseline.counts["Document"], built.census.served)
    seconds = _seed_of_nothing_new(runner, built, IDEAL).cpu_s
    yield Figure(
        "CPU of a dry seed with no latency",
        f"{seconds:.1f} s, {seconds / baseline.cpu_s:.2f}×",
        baseline=f"{baseline.cpu_s:.1f} s to fetch and parse",
    )


def writes(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    with corpora.current().copy() as built:
        baseline = runner.baseline("seed:seed", built, IDEAL, True)
    require("Documents that the baseline upserted", baseline.counts["documents"], built.census.documents)
    upserted = f"{baseline.traffic.row_writes:,} row writes"
    with corpora.current().copy() as built:
        sent = _seed_of_nothing_new(runner, built, IDEAL, live=True).traffic.write_requests
        yield Figure("Live re-seed, 0% changed", f"{sent:,} writes", "no writes", sent == 0, upserted)

        before = _etags(built)
        renamed = _rename_in_eagle(built, sorted(id for container, id in before if container == "documents")[::100])
        run = runner.job("seed", built, live=True)
        written = {key for key, etag in _etags(built).items() if before.get(key) != etag}
    require("Documents fetched", run.counts["documents"]["fetched"], built.census.served)
    require("Changed documents left unwritten", len(renamed - written), 0)
    yield Figure(
        f"Live re-seed, 1% changed ({len(renamed):,} documents)",
        f"{run.traffic.row_writes:,} row writes, to {len(written):,} rows",
        "writes for that 1% only",
        written == renamed and run.traffic.row_writes == len(renamed),
        upserted,
    )


def memory(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    """Every document changes and some are deleted, which is the most that a seed has to plan and journal."""
    built = corpora.outdated()
    work = f"Peak RSS of a live seed with reconcile, {built.census.served:,} documents, all changed"
    small = _seed_of_everything(runner, built)
    yield size_at_most(f"{work}: `ops` alone", small.peak_rss, 123)
    with built.copy() as copy:
        command = runner.command(copy, IDEAL, "seed", "--live", "--reconcile", "--max-ru-per-second", "0")
    _require_everything_written(command.counts, built)
    yield size_at_most(f"{work}: the kernel with its report", command.kernel_peak_rss, 250)

    tenfold = corpora.outdated(10)
    large = _seed_of_everything(runner, tenfold)
    growth = large.peak_rss / small.peak_rss - 1
    yield Figure(
        f"Peak RSS of a live seed with reconcile, {tenfold.census.served:,} documents, all changed: `ops` alone",
        f"{megabytes(large.peak_rss)}, {growth:+.1%}",
        "at most 15% more",
        growth <= 0.15,
        f"{megabytes(small.peak_rss)} at a tenth of the size",
    )


def _seed_of_nothing_new(runner: Runner, built: Built, conditions: Conditions, **parameters: object) -> Measured:
    run = runner.job("seed", built, conditions, **parameters)
    _require_everything_compared(run.counts, built)
    return run


def _require_everything_compared(counters: Mapping[str, Any], built: Built) -> None:
    counts = counters["documents"]
    require("Documents fetched", counts["fetched"], built.census.served)
    require("Documents compared", counts["unchanged"] + counts["updated"], built.census.documents)


def _seed_of_everything(runner: Runner, built: Built) -> Measured:
    with built.copy() as copy:
        run = runner.job("seed", copy, live=True, reconcile=True)
    _require_everything_written(run.counts, built)
    require("Cosmos saw a write for every document", run.traffic.row_writes >= built.census.documents, True)
    return run


def _require_everything_written(counters: Mapping[str, Any], built: Built) -> None:
    counts, census = counters["documents"], built.census
    require("Documents updated", counts["updated"], census.documents - census.surplus)
    require("Documents deleted", counts["deleted"], census.surplus)


def _etags(built: Built) -> dict[tuple[str, str], str]:
    with Sandbox(built.folder) as sandbox:
        return {
            (container, row["id"]): row["_etag"]
            for container in ("projects", "documents", "boundaries")
            for row in sandbox.cosmos.select(container, "SELECT c.id, c._etag FROM c", {})
        }


def _rename_in_eagle(built: Built, ids: list[str]) -> set[tuple[str, str]]:
    with Sandbox(built.folder) as sandbox:
        records = [record for id in ids if (record := sandbox.eagle.get("Document", id))]
        sandbox.eagle.put_many("Document", (each | {"displayName": f"Revised {each['_id']}"} for each in records))
    return {("documents", id) for id in ids}
