"""Runs that name one project or document, whose cost shouldn't depend on how many others there are."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random

from benchmarks.corpora import Built, Corpora
from benchmarks.figures import Figure
from benchmarks.measuring import Runner, require
from benchmarks.serving import Traffic
from ops.sandbox import Sandbox
from ops.sandbox.seeded import Document, extract

PROJECT = "f" * 24
DOCUMENTS = [f"{'e' * 20}{number:04x}" for number in range(100)]
CHUNKS_PER_DOCUMENT = 19
MAX_EAGLE_REQUESTS = 15
MAX_GROWTH = 0.1  # not 0, since the sandbox spreads a query's few rows over more pages in a larger container


def requests(corpora: Corpora, runner: Runner) -> Iterator[Figure]:
    small, large = corpora.outdated(), corpora.outdated(10)
    at_one, at_ten = _measure(runner, small), _measure(runner, large)
    for name, traffic in at_ten.items():
        work = f"{name}, among {large.census.served:,} documents"
        smaller = f"among {small.census.served:,}"
        to_eagle, to_eagle_at_one = traffic.requests["eagle"], at_one[name].requests["eagle"]
        yield Figure(
            f"{work}: requests to Eagle",
            f"{to_eagle:,}",
            f"at most {MAX_EAGLE_REQUESTS}, and the same at both sizes",
            to_eagle == to_eagle_at_one <= MAX_EAGLE_REQUESTS,
            f"{to_eagle_at_one:,} {smaller}",
        )
        ours, at_a_tenth = _without_empty_pages(traffic), _without_empty_pages(at_one[name])
        yield Figure(
            f"{work}: all requests but empty pages",
            f"{ours:,}",
            f"at most {MAX_GROWTH:.0%} more",
            ours <= at_a_tenth * (1 + MAX_GROWTH),
            f"{at_a_tenth:,} {smaller}",
        )


def _measure(runner: Runner, built: Built) -> dict[str, Traffic]:
    with built.copy() as copy:
        _add_the_project_to_eagle(copy)
        first = runner.job("seed", copy, project=PROJECT, live=True)
        require("Documents created", first.counts["documents"]["created"], len(DOCUMENTS))
        require("Writes that Cosmos took", first.traffic.row_writes, len(DOCUMENTS) + 1)
        _extract_and_rename(copy)
        explained = runner.job("explain", copy, id=DOCUMENTS[0])
        broken = [(each["id"], each["detail"]) for each in explained.run.load().details["broken"]]
        require("What explain found", broken, [(DOCUMENTS[0], "displayName, displayNameSort")])
        again = runner.job("seed", copy, project=PROJECT, live=True)
        require("Documents updated", again.counts["documents"]["updated"], len(DOCUMENTS))
        require("Writes that Cosmos took", again.traffic.row_writes, len(DOCUMENTS))
    seed = f"Live `seed --project` of {len(DOCUMENTS)}"
    return {
        f"{seed} new documents": first.traffic,
        f"{seed} changed documents": again.traffic,
        "`explain` of a changed document": explained.traffic,
    }


def _add_the_project_to_eagle(built: Built) -> None:
    with Sandbox(built.folder) as sandbox:
        project = sandbox.corpus.eagle_projects()[0]
        document = next(sandbox.corpus.eagle_documents())
        sandbox.eagle.put("Project", project | {"_id": PROJECT, "name": "Benchmark Creek"})
        sandbox.eagle.put_many("Document", (document | {"_id": id, "project": PROJECT} for id in DOCUMENTS))


def _extract_and_rename(built: Built) -> None:
    """DEMI gets each document's text, and then Eagle gives the document another name."""
    with Sandbox(built.folder) as sandbox:
        for id in DOCUMENTS:
            [row] = sandbox.cosmos.select("documents", "SELECT * FROM c WHERE c.id = @id", {"@id": id})
            document = Document(0, row, [])
            extract(document, CHUNKS_PER_DOCUMENT, Random(id))
            sandbox.cosmos.put("documents", row)
            sandbox.cosmos.put_many("chunks", document.chunks)
        sandbox.search.run_indexers()
        records = [record for id in DOCUMENTS if (record := sandbox.eagle.get("Document", id))]
        sandbox.eagle.put_many("Document", (each | {"displayName": "Revised"} for each in records))


def _without_empty_pages(traffic: Traffic) -> int:
    return traffic.total - traffic.empty_pages
