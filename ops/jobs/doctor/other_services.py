"""Checks of all but Cosmos and AI Search: Eagle, Track, the boundaries, the poison queue and the audit trail."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ops.clients.decoding import kind_of
from ops.clients.eagle import IDS_PER_LOOKUP, InMemory
from ops.clients.web import Declined
from ops.demi.order_checks import PUBLIC_IN_EAGLE
from ops.demi.poison_queue import poison_queue_name
from ops.demi.same_eagle import ALWAYS_ALLOWED
from ops.demi.sources import read_boundaries, read_track, uses_track_api
from ops.errors import Failed
from ops.jobs.doctor.checks import NETWORK, Check, Diagnosis, always, azure_remedy, stated
from ops.jobs.doctor.database import container_check
from ops.jobs.doctor.machine import SIGN_IN, usable
from ops.model.origin import can_be_denied
from ops.runs.run import Run

EAGLE = "Eagle search"
LOOKUP = "Eagle lookup by id"
DATASETS = ("Project", "ProjectNotification", "List")  # in addition to Document
SAMPLE_FROM_EACH_END = 2 * IDS_PER_LOOKUP
_TRACK_API = ("TRACK_API_BASE", "TRACK_CLIENT_ID", "TRACK_CLIENT_SECRET")
QUEUE = "Poison queue"
AUDIT = "Audit endpoint"
ACCOUNT = "AzureWebJobsStorage__accountName"


def source_checks(run: Run) -> Iterator[Check]:
    # Malformed EAGLE_ variables are ignored, so without this the requests would go to the default host.
    needs = (usable("EAGLE"),)
    remedy = always("Check EAGLE_API_BASE, and that this machine may reach it, directly or through https_proxy.")
    yield Check(EAGLE, partial(_documents, run), remedy, needs)
    for dataset in DATASETS:
        yield Check(f"Eagle dataset {dataset}", partial(_dataset, run, dataset), remedy, (EAGLE,))
    lookup_remedy = "Tell Eagle's owners. Until the lookup works, no run can publish or delete a row."
    yield Check(LOOKUP, partial(_lookup, run), always(lookup_remedy), (EAGLE,))
    yield Check("Eagle config", partial(_config, run), always("Check EAGLE_CONFIG_URL. public-config needs it."), needs)
    if run.services.has_cosmos:
        remedy = always("Run doctor again: Cosmos or Eagle answered, and then didn't.")
        yield Check("Origin of the rows", partial(_origin, run), remedy, (LOOKUP, container_check("documents")))
    yield _track_check(run)
    yield _boundaries_check(run)


def _total(run: Run, dataset: str) -> int:
    """Fetch one record of a dataset, and return the total that Eagle reports."""
    return run.services.eagle.fetch(dataset, InMemory(), on_page=lambda done, wanted: None, limit=1)


def _documents(run: Run) -> Diagnosis:
    total = _total(run, "Document")
    chosen = "" if run.target.settings.eagle_api_base else ", the default while EAGLE_API_BASE isn't set,"
    return Diagnosis("ok", f"{run.target.eagle_api_base}{chosen} serves {total:,} documents.")


def _dataset(run: Run, dataset: str) -> Diagnosis:
    return Diagnosis("ok", f"Eagle has {_total(run, dataset):,} {dataset} records.")


def _lookup(run: Run) -> Diagnosis:
    run.services.eagle.look_up("Document", ["f" * 24])  # the client adds known ids, and fails unless Eagle finds them
    return Diagnosis("ok", "Eagle finds by id the documents that it lists, and no others.")


def _config(run: Run) -> Diagnosis:
    url = run.target.eagle_config_url
    config = run.services.eagle.config()
    if not isinstance(config, dict):
        raise Failed(f"{url} must give a JSON object, but gives {kind_of(config)}.")
    named = config.get("ENVIRONMENT")
    found = f"{url} says that its ENVIRONMENT is {reprlib.repr(named)}"
    if str(named).strip().lower() != run.target.environment:
        raise Failed(f"{found}, and this run is for {run.target.environment}.")
    return Diagnosis("ok", f"{found}.")


def _origin(run: Run) -> Diagnosis:
    """Ask Eagle about the oldest and newest stored documents, since a copy of another Eagle knows only the old ones."""
    columns = "c.id, c.sourceSystem, c.documentSource"
    query = f"SELECT TOP {SAMPLE_FROM_EACH_END} {columns} FROM c WHERE {PUBLIC_IN_EAGLE} ORDER BY c.id"
    documents = run.services.container("documents")
    rows = [*documents.query(f"{query} ASC"), *documents.query(f"{query} DESC")]
    answers = run.services.eagle.look_up("Document", (row["id"] for row in rows if can_be_denied("documents", row)))
    if not answers:
        return Diagnosis("not shown", "The database has no public document from Eagle to ask about.")
    unknown = sum(record is None for record in answers.values())
    found = (
        f"{run.target.eagle_api_base} serves {len(answers) - unknown} of the database's {len(answers)} "
        "oldest and newest public documents."
    )
    if unknown > max(len(answers) // 2, ALWAYS_ALLOWED):
        remedy = "Set EAGLE_API_BASE to the Eagle that the documents came from. Test's rows come from prod's."
        return Diagnosis("failed", found, remedy)
    if unknown:
        remedy = f"If that is many, check EAGLE_API_BASE. For the whole list: {run.command('reconcile_review')}"
        return Diagnosis("note", found, remedy)
    return Diagnosis("ok", found)


def _track_check(run: Run) -> Check:
    settings = run.target.settings

    def read() -> Diagnosis:
        projects, source = read_track(run)
        return Diagnosis("ok", f"{source} gives {len(projects):,} projects.")

    if uses_track_api(settings):
        remedy = f"Check {', '.join(_TRACK_API)} and KEYCLOAK_URL, which is {settings.keycloak_url}."
        return Check("Track", read, always(remedy), (usable("KEYCLOAK"),))
    if settings.track_client_id or settings.track_client_secret:
        unset = ", ".join(name for name in _TRACK_API if not getattr(settings, name.lower()))
        return stated("Track", "failed", "Track's API is only half set up.", f"Set {unset}, or unset the rest.")
    if settings.track_projects_file:
        return Check("Track", read, always("Point TRACK_PROJECTS_FILE at Track's export, which is a JSON array."))
    found = f"Without TRACK_PROJECTS_FILE, or {', '.join(_TRACK_API)}, a seed is refused."
    return stated("Track", "not set", found, needs=(usable("TRACK"),))


def _boundaries_check(run: Run) -> Check:
    folder = run.target.settings.boundaries_dir
    if not folder:
        found = "Without BOUNDARIES_DIR, a seed needs --only projects,documents."
        return stated("Boundaries", "not set", found, needs=(usable("BOUNDARIES"),))

    def read() -> Diagnosis:
        return Diagnosis("ok", f"{folder} has {len(read_boundaries(run.services)):,} boundaries.")

    remedy = "Point BOUNDARIES_DIR at frontend/public/assets/geojson in a clone of DEMI."
    return Check("Boundaries", read, always(remedy))


def queue_check(run: Run) -> Check:
    settings = run.target.settings
    needs = (usable("AZUREWEBJOBSSTORAGE"), usable("CHUNK"))
    peek = partial(_peek, run)
    if settings.azurewebjobsstorage__accountname:
        return Check(QUEUE, peek, azure_remedy(ACCOUNT, ACCOUNT, key=None), (*needs, SIGN_IN))
    if settings.azurewebjobsstorage:
        connection = "AzureWebJobsStorage"
        return Check(QUEUE, peek, azure_remedy(connection, connection, key=connection), needs)
    if settings.chunk_restamp_queue:
        found = "CHUNK_RESTAMP_QUEUE is set, and its storage account isn't."
        return stated(QUEUE, "failed", found, f"Set {ACCOUNT}.", needs)
    return stated(QUEUE, "not set", f"Without {ACCOUNT}, rollout status can't list failed re-stamps.", needs=needs)


def _peek(run: Run) -> Diagnosis:
    name = poison_queue_name(run.target.settings)
    contents = run.services.queue(name).peek()
    status = run.command("rollout", "status")
    if contents is None:
        return Diagnosis("note", f"There is no queue {name}.", f"Check CHUNK_RESTAMP_QUEUE, or see step 5 of: {status}")
    if contents.total:
        return Diagnosis("note", f"Messages in {name}: {contents.total:,}.", f"See which are still owed: {status}")
    return Diagnosis("ok", f"{name} is empty.")


def audit_checks(run: Run) -> Iterator[Check]:
    endpoint = run.target.settings.audit_dcr_endpoint
    rule = run.target.settings.audit_dcr_immutable_id
    if endpoint and rule:
        yield Check(AUDIT, partial(_reach, run, endpoint), always(f"Check AUDIT_DCR_ENDPOINT. {NETWORK}"))
        found = "Only an event tests AUDIT_DCR_IMMUTABLE_ID and the role Monitoring Metrics Publisher."
        yield stated("Audit events", "not shown", found)
    elif endpoint or rule:
        unset = "AUDIT_DCR_IMMUTABLE_ID" if endpoint else "AUDIT_DCR_ENDPOINT"
        yield stated(AUDIT, "failed", "Auditing is half set up, so deletes would go unaudited.", f"Set {unset}.")
    else:
        found = "Without AUDIT_DCR_ENDPOINT and AUDIT_DCR_IMMUTABLE_ID, deletes send no audit event."
        yield stated(AUDIT, "not set", found, needs=(usable("AUDIT"),))


def _reach(run: Run, endpoint: str) -> Diagnosis:
    with suppress(Declined):  # the endpoint has nothing to GET, so even a refusal shows that it is reachable
        run.services.web.send("the audit endpoint", "GET", endpoint)
    return Diagnosis("ok", f"{endpoint} answers.")
