"""The verify's benchmark, on a DEMI that is sound but for a few damaged documents."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from itertools import cycle

from benchmarks.corpora import SAMPLE, Built, Corpora
from benchmarks.figures import Figure, faster, fewer_requests, size_at_most
from benchmarks.measuring import Measured, Runner, require
from benchmarks.rate_limit import near_the_floor, rate_limited
from benchmarks.serving import NEARBY, Conditions
from ops.model.rows import Row
from ops.sandbox import Sandbox
from ops.sandbox.search import index_key

DAMAGED_DOCUMENTS = 12


def without_eagle(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    with corpora.stamped(SAMPLE).copy() as sample:
        planted = _damage(sample)
        small = _verify(runner, sample, planted, NEARBY, skip_eagle=True)
        baseline = runner.baseline("verify:count_damaged", sample, NEARBY)
    require("Documents that the baseline walked", baseline.counts["documents"], sample.census.documents)
    require("Damaged documents that the baseline found", baseline.counts.get("damaged"), len(planted))
    with corpora.stamped().copy() as built:
        large = _verify(runner, built, _damage(built), NEARBY, skip_eagle=True)

    work = f"`verify --skip-eagle`, {built.census.chunks:,} chunks, 5 ms a request"
    times = built.census.documents / sample.census.documents
    yield fewer_requests(f"{work}: requests", large.traffic.total, baseline.traffic.total * times, 20)
    yield faster(f"{work}: time", large.wall_s, baseline.counts["seconds"] * times, 5)
    yield size_at_most(f"{work}: peak RSS of `ops` alone", large.peak_rss, 150)
    growths = large.wall_s / small.wall_s, large.cpu_s / small.cpu_s, large.traffic.total / small.traffic.total
    linear = built.census.chunks / sample.census.chunks
    yield Figure(
        f"{work}: growth from a tenth of the size",
        "{:.1f}× the time, {:.1f}× the CPU, {:.1f}× the requests".format(*growths),
        f"at most {linear:.1f}×, as the chunks grow",
        max(growths) <= linear,
        f"{small.wall_s:.1f} s, {small.cpu_s:.1f} s of CPU, {small.traffic.total:,} requests",
    )


def with_eagle(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    conditions = rate_limited(corpora.scale, NEARBY.azure_latency_s)
    with corpora.stamped().copy() as built:
        run = _verify(runner, built, _damage(built), conditions)
    yield near_the_floor(f"Whole `verify`, {built.census.chunks:,} chunks", run, conditions, 20)


def _verify(runner: Runner, built: Built, planted: dict[str, str], conditions: Conditions, **flags: bool) -> Measured:
    run = runner.job("verify", built, conditions, **flags)
    census = built.census
    require("Documents checked", run.counts["documents"], census.documents)
    require("Chunks checked", run.counts["chunks"], census.chunks)
    require("Index rows checked", run.counts["indexRows"], run.counts["projects"] + census.documents + census.chunks)
    with (run.run.path / "findings.csv").open(encoding="utf-8-sig", newline="") as lines:
        found = sorted((row["Id"], row["Code"]) for row in csv.DictReader(lines))
    require("Findings", found, sorted(planted.items()))
    return run


def _damage(built: Built) -> dict[str, str]:
    """Spread over the corpus. Returns the problem that each damaged document should be found to have."""
    kinds = cycle((_lose_an_index_row, _leave_an_orphan, _spoil_a_stamp))
    with Sandbox(built.folder) as sandbox:
        query = "SELECT c.id FROM c WHERE c.contentExtracted = true AND c.isPublished = true"
        ids = [row["id"] for row in sandbox.cosmos.select("documents", query, {})]
        planted = {}
        for id in ids[:: len(ids) // DAMAGED_DOCUMENTS][:DAMAGED_DOCUMENTS]:
            [chunk] = sandbox.cosmos.select("chunks", "SELECT TOP 1 * FROM c WHERE c.documentId = @id", {"@id": id})
            planted[id] = next(kinds)(sandbox, chunk)
        sandbox.search.run_indexers()
    return planted


def _lose_an_index_row(sandbox: Sandbox, chunk: Row) -> str:
    sandbox.search.delete("chunks", index_key(chunk["id"]))
    return "text_not_indexed"


def _leave_an_orphan(sandbox: Sandbox, chunk: Row) -> str:
    gone = f"{chunk['documentId']}::p9999::c9999"
    columns = {name: chunk[name] for name in ("documentId", "projectId", "read")}
    sandbox.search.put("chunks", {"id": index_key(gone), "chunkId": gone, **columns})
    return "text_index_only"


def _spoil_a_stamp(sandbox: Sandbox, chunk: Row) -> str:
    sandbox.cosmos.put("chunks", chunk | {"typeId": "f" * 24})
    return "stamps"
