"""How soon a takedown has hidden one document, beside the least that any notebook takes."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random
from statistics import median

import nbformat

from benchmarks.corpora import Built, Corpora
from benchmarks.figures import Figure
from benchmarks.measuring import Runner, require
from benchmarks.serving import NEARBY
from ops.sandbox import Sandbox
from ops.sandbox.seeded import Document, extract

CHUNKS = 100
DOCUMENTS = [f"{'d' * 23}{number}" for number in range(5)]  # each is taken down once, and the median counts


def one_document(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    empty = runner.scratch / "empty.ipynb"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(metadata={"kernelspec": kernel}), empty)  # type: ignore[no-untyped-call]
    runs, baselines = [], []
    with corpora.stamped().copy() as built:
        _add_documents(built)
        for id in DOCUMENTS:
            baselines.append(runner.papermill(empty))
            runs.append(runner.command(built, NEARBY, "takedown", id, "--reason", "A benchmark.", "--live"))
            require("Rows that the public can still read", runs[-1].counts["publicRows"], 0)
        _require_hidden(built)
    hidden_s, baseline_s = median(run.last_write_s for run in runs), median(baselines)
    work = f"`takedown` of a document of {CHUNKS} chunks, beside {built.census.chunks:,} chunks, 5 ms a request"
    baseline = f"{baseline_s:.2f} s for an empty papermill notebook"
    yield Figure(
        f"{work}: until its last write",
        f"{hidden_s:.2f} s, {hidden_s / baseline_s:.2f}× as long",
        "at most 2× as long",
        hidden_s <= 2 * baseline_s,
        baseline,
    )
    yield Figure(f"{work}: until its report is written", f"{median(run.wall_s for run in runs):.2f} s")


def _add_documents(built: Built) -> None:
    with Sandbox(built.folder) as sandbox:
        [row] = sandbox.cosmos.select("documents", "SELECT TOP 1 * FROM c WHERE c.isPublished = true", {})
        for id in DOCUMENTS:
            document = Document(0, row | {"id": id, "eagleId": id}, [])
            extract(document, CHUNKS, Random(id))
            sandbox.cosmos.put("documents", document.row)
            sandbox.cosmos.put_many("chunks", document.chunks)
        sandbox.search.run_indexers()


def _require_hidden(built: Built) -> None:
    with Sandbox(built.folder) as sandbox:
        query = "SELECT c.read FROM c WHERE c.documentId = @id"
        reads = [row["read"] for id in DOCUMENTS for row in sandbox.cosmos.select("chunks", query, {"@id": id})]
    require("Chunks at staff", reads.count(["staff"]), CHUNKS * len(DOCUMENTS))
