"""Checks of each form of Cosmos query that the jobs rely on: what its first page costs, and whether it scans."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from ops.clients.azure import PROBE_ID
from ops.clients.cosmos import Container
from ops.demi.coverage import Range
from ops.demi.order_checks import LABEL_WITHOUT_ID
from ops.demi.rows import FLAGGED, FROM_EAGLE, sealed_ids
from ops.demi.stamps import CHUNK_KEYS
from ops.jobs.doctor.checks import REPORT_IT, Check, Diagnosis
from ops.jobs.doctor.database import COSMOS, cosmos_remedy
from ops.jobs.doctor.outcome import QueryCost
from ops.model.rows import PARTITION_FIELD, partition_of
from ops.runs.services import Services

SAMPLE_ROWS = 20
SPARE_LOADS = 10  # Cosmos may load a few rows more than a page needs
_HIDDEN = "SELECT c.id FROM c WHERE c.isPublished = false"


@dataclass(frozen=True)
class Sample:
    """Ids and partition keys for a query, from a few stored rows. An empty container gives placeholders."""

    ids: list[str]
    partitions: list[str]


@dataclass(frozen=True)
class Form:
    name: str
    container: str
    send: Callable[[Container, Sample], object]
    scans_by_design: bool = False


def _count_a_range(chunks: Container, sample: Sample) -> int:
    ids = Range(after=sample.partitions[0][:-1], last=sample.partitions[0])
    return chunks.count(ids.where, ids.parameters)


FORMS = (
    Form("documents by id", "documents", lambda rows, sample: rows.with_ids(sample.ids)),
    Form(
        "one project's documents",
        "documents",
        lambda rows, sample: list(rows.query("SELECT * FROM c", partition=sample.partitions[0])),
    ),
    Form("Eagle's documents", "documents", lambda rows, _: list(rows.query(f"SELECT * FROM c WHERE {FROM_EAGLE}"))),
    Form("sealed documents", "documents", lambda rows, _: sealed_ids(rows)),
    Form("hidden documents", "documents", lambda rows, _: list(rows.query(_HIDDEN))),
    Form("count of flagged documents", "documents", lambda rows, _: rows.count(FLAGGED)),
    Form(
        "count of labels without ids",
        "documents",
        lambda rows, sample: rows.count(LABEL_WITHOUT_ID, partition=sample.partitions[0]),
        scans_by_design=True,
    ),
    Form(
        "chunks by document",
        "chunks",
        lambda rows, sample: list(rows.among("documentId", sample.partitions, CHUNK_KEYS)),
    ),
    Form("count of one document's chunks", "chunks", lambda rows, sample: rows.count(partition=sample.partitions[0])),
    Form("count of a range of chunks", "chunks", _count_a_range),
    Form("count of changed chunks", "chunks", lambda rows, _: rows.count("c._ts > @ts", {"@ts": int(time.time())})),
    Form(
        "documents that chunks name",
        "chunks",
        lambda rows, _: list(rows.query("SELECT DISTINCT c.documentId FROM c")),
        scans_by_design=True,
    ),
)


def query_checks(services: Services, costs: dict[str, QueryCost]) -> Iterator[Check]:
    """Yield a check for each form of query. When run, each records its measurements in `costs`."""
    if not services.has_cosmos:
        return
    remedy = cosmos_remedy(services.settings)
    samples: dict[str, Sample] = {}
    for name in dict.fromkeys(form.container for form in FORMS):
        yield Check(f"Cosmos rows: {name}", partial(_take_sample, services, name, samples), remedy, needs=(COSMOS,))
    for form in FORMS:
        measure = partial(_measure, services, form, samples, costs)
        yield Check(f"Query: {form.name}", measure, remedy, needs=(f"Cosmos rows: {form.container}",))


def _take_sample(services: Services, name: str, samples: dict[str, Sample]) -> Diagnosis:
    rows = list(services.container(name).query(f"SELECT TOP {SAMPLE_ROWS} c.id, c.{PARTITION_FIELD[name]} FROM c"))
    partitions = [key for row in rows if isinstance(key := partition_of(name, row), str) and key]
    samples[name] = Sample([row["id"] for row in rows] or [PROBE_ID], partitions or [PROBE_ID])
    return Diagnosis("ok", f"Read {len(rows)} rows, whose ids the queries use.")


def _measure(services: Services, form: Form, samples: Mapping[str, Sample], costs: dict[str, QueryCost]) -> Diagnosis:
    container = services.inspector(form.container)
    form.send(container, samples[form.container])
    if not (page := container.cost):
        return Diagnosis("unknown", "Cosmos sent no page to measure.", REPORT_IT)
    costs[form.name] = QueryCost(
        form=form.name,
        request_charge=page.request_charge,
        loaded=page.loaded,
        matched=page.matched,
        is_whole=page.is_last,
    )
    found = f"{page.request_charge:,.1f} RU{'' if page.is_last else ' for its first page'}."
    if page.loaded is None:
        return Diagnosis("unknown", f"{found} Cosmos didn't say how many rows it loaded, so it may scan.", REPORT_IT)
    found += f" Rows loaded: {page.loaded:,}. Matched: {page.matched:,}."
    if form.scans_by_design:
        return Diagnosis("ok", f"{found} This form is known to scan.")
    if page.loaded > 2 * page.matched + SPARE_LOADS:
        remedy = "Fix the container's indexing policy. If that is right, tell demi-ops's maintainers before a long run."
        return Diagnosis("failed", f"The query scans {form.container}. {found}", remedy)
    return Diagnosis("ok", found)
