"""Checks that the Cosmos account and its containers are set up as the jobs assume."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus

from ops.clients import cosmos
from ops.clients.azure import ServiceError
from ops.errors import OpsError
from ops.jobs.doctor.checks import Check, Diagnosis, azure_remedy, stated
from ops.jobs.doctor.machine import SIGN_IN
from ops.jobs.doctor.variables import usable
from ops.model.rows import CHILD_CONTAINERS, PARTITION_FIELD, Row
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
    services.cosmos_account()
    settings = services.settings
    way = "COSMOS_KEY" if settings.cosmos_key else "this machine's identity"
    return Diagnosis(
        "ok", f"Read the database {settings.cosmos_nosql_database} at {settings.cosmos_endpoint} with {way}."
    )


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
