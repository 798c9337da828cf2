"""Checks of Cosmos: the account, its containers, and the cost of each form of query that the jobs rely on."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus

from ops.clients import cosmos
from ops.clients.azure import PROBE_ID, ServiceError
from ops.clients.cosmos import Container
from ops.clients.network import route_to
from ops.demi.coverage import Range
from ops.demi.order_checks import LABEL_WITHOUT_ID
from ops.demi.rows import FLAGGED, FROM_EAGLE, sealed_ids
from ops.demi.stamps import CHUNK_KEYS
from ops.errors import OpsError
from ops.jobs.doctor.checks import REPORT_IT, Check, Diagnosis, azure_remedy, stated
from ops.jobs.doctor.machine import SIGN_IN, usable
from ops.jobs.doctor.outcome import QueryCost
from ops.model.rows import CHILD_CONTAINERS, PARTITION_FIELD, Row, partition_of
from ops.runs.services import Services
from ops.runs.settings import Settings

COSMOS = "Cosmos"
SEES_OWN_WRITES = ("Session", "BoundedStaleness", "Strong")
FILTERED_ON = {
    "projects": ("isPublished",),
    "documents": ("projectId", "read/[]", "isPublished", "sourceSystem", "parentFieldsPending"),
    "chunks": ("documentId",),
}
_NO_LIVE_RUN = "Make no live run. Check COSMOS_NOSQL_DATABASE. If that is right, demi-ops needs a change."
SAMPLE_ROWS = 20
SPARE_LOADS = 10  # Cosmos may load a few rows more than a page needs
_HIDDEN = "SELECT c.id FROM c WHERE c.isPublished = false"


def container_check(name: str) -> str:
    return f"Container {name}"


def cosmos_remedy(settings: Settings) -> Callable[[OpsError], str]:
    return azure_remedy("COSMOS_ENDPOINT", "COSMOS_NOSQL_DATABASE", "COSMOS_KEY" if settings.cosmos_key else None)


def cosmos_checks(services: Services) -> Iterator[Check]:
    settings = services.settings
    if not services.has_cosmos:
        found = "COSMOS_ENDPOINT isn't set, so nothing in the database was checked, and only a dry seed can run."
        remedy = "Set COSMOS_ENDPOINT, as in https://ACCOUNT.documents.azure.com:443/, and run on the devbox."
        yield stated(COSMOS, "failed", found, remedy, needs=(usable("COSMOS"),))
        return
    check = partial(Check, remedy=cosmos_remedy(settings), needs=(COSMOS,))
    yield check(COSMOS, partial(_reach, services), needs=() if settings.cosmos_key else (SIGN_IN,))
    yield check("Cosmos consistency", partial(_consistency, services))
    for name in PARTITION_FIELD:
        yield check(container_check(name), partial(_container, services, name))
    yield check("Cosmos batches", partial(_batches, services), needs=(container_check("documents"),))
    yield stated("Cosmos writes", "not shown", f"Only a write shows the role {cosmos.ROLE}, which live runs need.")


def _reach(services: Services) -> Diagnosis:
    settings = services.settings
    missed = _missed_by_no_proxy(services)
    try:
        services.cosmos_account()
    except OpsError as error:
        if missed:
            return replace(missed, state="failed", found=f"{missed.found} {error}")
        raise
    way = "COSMOS_KEY" if settings.cosmos_key else "this machine's identity"
    database = f"{settings.cosmos_nosql_database} at {settings.cosmos_endpoint}"
    return missed or Diagnosis("ok", f"Read the database {database} with {way}.")


def _missed_by_no_proxy(services: Services) -> Diagnosis | None:
    """Return a note if the account's own host is reached directly, and a region's host through a proxy."""
    proxied = [route for route in map(route_to, services.cosmos_regions()) if route.proxy]
    if not proxied or route_to(str(services.settings.cosmos_endpoint)).proxy:
        return None
    found = f"COSMOS_ENDPOINT is reached directly, but rows are read at {', '.join(map(str, proxied))}."
    return Diagnosis("note", found, f"Add {','.join(route.host.split(':')[0] for route in proxied)} to no_proxy.")


def _consistency(services: Services) -> Diagnosis:
    account = services.cosmos_account()
    found = f"The default is {account.consistency}. Regions that take writes: {account.write_regions}."
    if account.consistency not in SEES_OWN_WRITES or account.write_regions != 1:
        remedy = "Make no live run until the account has Session consistency and one write region."
        return Diagnosis("failed", found, remedy)
    return Diagnosis("ok", found)


def _container(services: Services, name: str) -> Diagnosis:
    container = services.inspector(name)
    definition = container.definition()
    if definition is None:
        if name in CHILD_CONTAINERS:
            return Diagnosis("note", f"The database has no container {name}, so the jobs skip it.")
        remedy = "Check COSMOS_NOSQL_DATABASE, or deploy DEMI's infrastructure, which makes the containers."
        return Diagnosis("failed", f"The database has no container {name}.", remedy)
    key = ", ".join(definition["partitionKey"]["paths"])
    if key != f"/{PARTITION_FIELD[name]}":
        return Diagnosis("failed", f"{name} is partitioned by {key}, not by /{PARTITION_FIELD[name]}.", _NO_LIVE_RUN)
    if (partitions := container.physical_partitions()) != 1:
        found = f"{name} has {partitions} physical partitions. A run sees the app's latest writes in only one."
        return Diagnosis("failed", found, _NO_LIVE_RUN)
    paths = FILTERED_ON.get(name, ())
    if unindexed := [f"/{path}/?" for path in paths if not is_indexed(definition["indexingPolicy"], path)]:
        remedy = "Include those paths in the container's indexing policy, in DEMI's infrastructure."
        return Diagnosis("failed", f"{name} doesn't index {', '.join(unindexed)}, which the jobs filter on.", remedy)
    indexed = f" It indexes {', '.join(paths)}." if paths else ""
    return Diagnosis("ok", f"{name} is partitioned by {key}, in one physical partition.{indexed}")


def is_indexed(policy: Row, path: str) -> bool:
    """Say whether an indexing policy covers a path such as read/[]. The most precise matching rule decides."""
    if policy.get("indexingMode", "consistent").lower() != "consistent":
        return False
    rules = {rule["path"].replace('"', ""): True for rule in policy.get("includedPaths", ())}
    rules |= {rule["path"].replace('"', ""): False for rule in policy.get("excludedPaths", ())}
    steps = path.split("/")
    wildcards = ("/".join(["", *steps[:depth], "*"]) for depth in range(len(steps), -1, -1))
    return next((rules[each] for each in (f"/{path}/?", *wildcards) if each in rules), False)


def _batches(services: Services) -> Diagnosis:
    try:
        services.inspector("documents").send_reading_batch()
    except ServiceError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        found = f"A dry run may miss the app's latest writes, and a live one can't write. {error}"
        return Diagnosis("note", found, cosmos_remedy(services.settings)(error), error.missing_role)
    return Diagnosis("ok", "Cosmos accepts a read-only batch, which is how a run sees the app's latest writes.")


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
