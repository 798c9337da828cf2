"""Checks of the two optional services: the app's poison queue, and the audit trail."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ops.clients.web import Declined
from ops.demi.poison_queue import poison_queue_name
from ops.jobs.doctor.checks import NETWORK, Check, Diagnosis, always, azure_remedy, stated
from ops.jobs.doctor.machine import SIGN_IN
from ops.jobs.doctor.variables import usable
from ops.runs.run import Run

QUEUE = "Poison queue"
AUDIT = "Audit endpoint"
ACCOUNT = "AzureWebJobsStorage__accountName"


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
