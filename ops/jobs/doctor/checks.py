"""What a check is, the remedies that checks share, and running them in parallel so that none can block another."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import asdict, dataclass
from http import HTTPStatus

from ops.clients.azure import ServiceError
from ops.clients.retry import GaveUp
from ops.clients.search_definitions import ADMIN_ROLE, READER_ROLE
from ops.errors import OpsError
from ops.jobs.doctor.outcome import Finding, State
from ops.runs.stop import POLL_S

LETS_OTHERS_RUN: tuple[State, ...] = ("ok", "note")
REPORT_IT = "Run doctor again. If this persists, send result.json to the maintainers of demi-ops."
NETWORK = "Run on the environment's devbox, and check its proxy and certificate variables."
# The devbox lacks these roles by design, so a check that needs one is a note, with this remedy.
OPTIONAL_ROLES: dict[str | None, str] = {
    READER_ROLE: (
        "So the indexes' fields, the data sources and the indexers' health weren't checked. Reader on the search "
        "service shows the definitions. That it also shows an indexer's status is likely, but unconfirmed."
    ),
    ADMIN_ROLE: f"Reader doesn't show it. To check it, have {ADMIN_ROLE} granted for one run, and then revoked.",
}


class NoAnswer(OpsError):
    """A check was still waiting at the deadline."""


@dataclass(frozen=True)
class Diagnosis:
    state: State
    found: str
    remedy: str = ""
    missing_role: str | None = None

    def of(self, check: str) -> Finding:
        return Finding(check=check, **asdict(self))


@dataclass(frozen=True)
class Check:
    name: str
    examine: Callable[[], Diagnosis]
    remedy: Callable[[OpsError], str] = lambda error: REPORT_IT  # for an error that `examine` raises
    needs: tuple[str, ...] = ()  # the names of checks that must pass first. Any that this run lacks is ignored


def stated(name: str, state: State, found: str, remedy: str = "", needs: tuple[str, ...] = ()) -> Check:
    """Build a check whose result is known without a request."""
    return Check(name, lambda: Diagnosis(state, found, remedy), needs=needs)


def always(remedy: str) -> Callable[[OpsError], str]:
    return lambda error: remedy


def run_checks(checks: Sequence[Check], deadline_s: float, safe_point: Callable[[], None]) -> list[Finding]:
    """Run the checks, and return their findings in order. One that is still waiting at the deadline is unknown."""
    results: dict[str, Future[Diagnosis]] = {check.name: Future() for check in checks}
    ended = threading.Event()

    def work(check: Check) -> None:
        wait([results[name] for name in check.needs if name in results])
        if ended.is_set():
            results[check.name].set_result(Diagnosis("skipped", "The run has ended."))
        else:
            results[check.name].set_result(_skipped(check, results) or _examine(check))

    for check in checks:
        threading.Thread(target=work, args=(check,), daemon=True).start()
    deadline = time.monotonic() + deadline_s
    try:
        while wait(results.values(), timeout=POLL_S).not_done and time.monotonic() < deadline:
            safe_point()
        safe_point()
        return [_result_at_deadline(check, results, deadline_s).of(check.name) for check in checks]
    finally:
        ended.set()


def _examine(check: Check) -> Diagnosis:
    try:
        return check.examine()
    except OpsError as error:
        if remedy := OPTIONAL_ROLES.get(error.missing_role):
            return Diagnosis("note", str(error), remedy, error.missing_role)
        return Diagnosis("failed", str(error), check.remedy(error), error.missing_role)
    except Exception as error:  # an unexpected reply mustn't stop the other checks
        return Diagnosis("unknown", f"Unexpected {type(error).__name__}: {error}.", REPORT_IT)


def _result_at_deadline(check: Check, results: Mapping[str, Future[Diagnosis]], deadline_s: float) -> Diagnosis:
    own = results[check.name]
    return own.result() if own.done() else _skipped(check, results) or _timed_out(check, deadline_s)


def _skipped(check: Check, results: Mapping[str, Future[Diagnosis]]) -> Diagnosis | None:
    for name in (each for each in check.needs if each in results):
        needed = results[name].result() if results[name].done() else None
        if needed and needed.missing_role in OPTIONAL_ROLES:
            return Diagnosis("not shown", f"It needs the role {needed.missing_role}.", "", needed.missing_role)
        if not needed or needed.state not in LETS_OTHERS_RUN:
            return Diagnosis("skipped", f"The check “{name}” must pass first.")
    return None


def _timed_out(check: Check, deadline_s: float) -> Diagnosis:
    timeout = NoAnswer(f"No answer within {deadline_s:g} s.")
    return Diagnosis("unknown", str(timeout), check.remedy(timeout))


def azure_remedy(address: str, name: str, key: str | None) -> Callable[[OpsError], str]:
    """Build the remedy for a failed Azure request. The arguments name its service, resource and key variables."""

    def remedy(error: OpsError) -> str:
        status = error.status if isinstance(error, ServiceError | GaveUp) else None
        if isinstance(error, GaveUp) and status:
            return "The service is busy or failing. Run doctor again, and then look at its health in the Azure portal."
        if isinstance(error, GaveUp | NoAnswer) or (isinstance(error, ServiceError) and error.is_blocked_by_network):
            return f"Check {address}. {NETWORK}"
        if status == HTTPStatus.NOT_FOUND:
            return f"Check {name}."
        if key and status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return f"Check {key}, or unset it to sign in as this machine's identity."
        if role := error.missing_role:
            return f"Have {role} granted to this machine's identity. A new role can take some minutes to work."
        if status == HTTPStatus.UNAUTHORIZED:
            return f"Check that AZURE_CLIENT_ID is an identity in the same tenant as {address}."
        return f"Check {address}."

    return remedy
