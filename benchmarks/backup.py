"""The benchmarks of the backup and of recover, with chunks of 3 KB."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.corpora import SAMPLE, Built, Corpora
from benchmarks.figures import Figure, megabytes, size_at_most
from benchmarks.measuring import Measured, Runner, require
from benchmarks.pacing import ALONE, LIMIT_RU_PER_SECOND
from benchmarks.prose import chunk_text
from benchmarks.serving import NEARBY
from ops.sandbox import Sandbox

EXTRACTED_AGAIN_AT = "2026-01-05T08:00:00.000Z"


def backups(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    built, store = corpora.with_long_text(), runner.scratch / "store"
    small = _backed_up(runner, corpora.with_long_text(SAMPLE), runner.scratch / "small")
    first = _backed_up(runner, built, store)
    dump = runner.baseline("dump:write_lines", built, NEARBY)
    require("Chunks dumped", dump.counts["chunks"], built.census.chunks)
    work = f"First backup, {built.census.chunks:,} chunks, 5 ms a request"
    speed = f"{first.wall_s:.1f} s, {dump.wall_s / first.wall_s:.2f}× the speed, into {megabytes(_size_of(store))}"
    yield Figure(f"{work}: time", speed, "no slower", first.wall_s <= dump.wall_s, f"{dump.wall_s:.1f} s")
    yield size_at_most(f"{work}: peak RSS of `ops` alone", first.peak_rss, 250)
    growth = first.peak_rss / small.peak_rss - 1
    at_a_tenth = f"{megabytes(small.peak_rss)} at a tenth of the size"
    yield Figure(f"{work}: growth of the peak RSS", f"{growth:+.1%}", "at most 15% more", growth <= 0.15, at_a_tenth)

    with built.copy() as copy:
        _extract_again(copy, extracted := built.census.documents // 100)
        second = _backed_up(runner, copy, store)
    require("Documents saved again", second.counts["replaced"], extracted)
    ours, whole = (sum(run.traffic.charges.values()) for run in (second, first))
    work = f"A backup after {extracted:,} documents (1%) were extracted again"
    yield Figure(work, f"{ours:,.0f} RU, {ours / whole:.1%}", "at most 10%", ours <= whole / 10, f"{whole:,.0f} RU")


def recoveries(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    built, store = corpora.with_long_text(), runner.scratch / "store"
    _backed_up(runner, built, store)
    with corpora.with_lost_text().copy() as copy:
        with Sandbox(copy.folder) as sandbox:
            id = next(row["id"] for row in sandbox.cosmos.rows("documents") if row["contentExtracted"])
        one = runner.baseline("reads:recover_one", copy, NEARBY, str(store), id).counts
    require("Documents recovered", one["documents"], 1)
    share = one["bytes"] / (size := _size_of(store))
    work = f"Recovering one document from a backup of {built.census.chunks:,} chunks"
    yield Figure(work, f"reads {megabytes(one['bytes'])}, {share:.2%}", "under 2%", share < 0.02, megabytes(size))

    with corpora.with_lost_text().copy() as copy:
        # A plan is for one address, and each run's sandbox has its own. So the ceiling is raised instead.
        given = {"from_": str(store), "max_surplus": built.census.documents, "max_ru_per_second": LIMIT_RU_PER_SECOND}
        run = runner.job("recover", copy, ALONE, live=True, **given)
        with Sandbox(copy.folder) as sandbox:
            stored = next(sandbox.cosmos.select("chunks", "SELECT VALUE COUNT(1) FROM c", {}))
    require("Chunks counted, and stored", (run.counts["chunks"], stored), (built.census.chunks,) * 2)
    rate = sum(run.traffic.charges.values()) / run.wall_s
    work = f"Recovering all {built.census.chunks:,} chunks at {LIMIT_RU_PER_SECOND:,} RU/s"
    measured = f"{run.wall_s:.0f} s, at {rate:,.0f} RU/s, {rate / LIMIT_RU_PER_SECOND - 1:+.1%}"
    yield Figure(work, measured, "within 10% of the limit", abs(rate / LIMIT_RU_PER_SECOND - 1) <= 0.1)
    yield size_at_most(f"{work}: peak RSS of `ops` alone", run.peak_rss, 250)


def _backed_up(runner: Runner, built: Built, store: Path) -> Measured:
    run = runner.job("backup", built, NEARBY, to=str(store))
    require(
        "Chunks saved, and documents unsaved", (run.counts["chunks"], run.counts["unsaved"]), (built.census.chunks, 0)
    )
    return run


def _size_of(store: Path) -> int:
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file())


def _extract_again(built: Built, count: int) -> None:
    """Give this many documents, drawn at random, as many chunks of other text."""
    random = Random(1)
    with Sandbox(built.folder) as sandbox:
        cosmos = sandbox.cosmos
        for row in random.sample([row for row in cosmos.rows("documents") if row["contentExtracted"]], count):
            chunks = list(cosmos.select("chunks", "SELECT * FROM c WHERE c.documentId = @id", {"@id": row["id"]}))
            again = ({"content": chunk_text(random), "extractedAt": EXTRACTED_AGAIN_AT} for _ in chunks)
            cosmos.put_many("chunks", (chunk | values for chunk, values in zip(chunks, again, strict=True)))
            cosmos.put("documents", row | {"contentExtractedAt": EXTRACTED_AGAIN_AT})
