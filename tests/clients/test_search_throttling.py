"""AI Search throttles with 503. The waits here are the real policy's, on a clock that only sleeping moves."""

import logging
import threading
from collections import Counter
from contextlib import ExitStack

import pytest

from ops.clients.retry import GaveUp
from ops.jobs.verify import Verify
from ops.runs import services as wiring
from ops.runs.services import AZURE_RETRY, Services, Writers
from ops.runs.stop import Stop
from ops.runs.target import open_target
from ops.sandbox.faults import answer, before, cosmos_query, eagle_page, search_write
from tests import world
from tests.jobs.doctor.helpers import doctor, findings
from tests.support import run, variables

SPELL_S = 5


@pytest.fixture(autouse=True)
def elapsed_s(monkeypatch):
    """Threads sleep side by side, so `elapsed_s()` is the most that any one of them has slept."""
    slept = Counter()
    monkeypatch.setattr(wiring, "AZURE_RETRY", AZURE_RETRY)
    monkeypatch.setattr(Stop, "sleep", lambda self, seconds: slept.update({threading.current_thread(): seconds}))
    return lambda: max(slept.copy().values(), default=0)


@pytest.fixture
def services(current):
    with open_target("dev", variables(current)) as target, ExitStack() as resources:
        yield Services(target, resources, Stop(), logging.getLogger(__name__))


@pytest.fixture
def keys(current):
    return [row["id"] for row in world.documents(current) if row["isPublished"]][:2]


def is_for_search(request):
    return request.service == "search"


def hide(services, keys):
    return Writers(services).index("documents").merge({"id": key, "read": world.STAFF} for key in keys)


def sent_keys(sandbox):
    return [[row["id"] for row in request.json["value"]] for request in filter(search_write(), sandbox.requests)]


@pytest.mark.parametrize(("status", "attempts"), [(429, 12), (503, 12), (500, 6)])
@pytest.mark.parametrize(
    "ask",
    [
        lambda services: services.index("chunks").count(),
        lambda services: services.index("chunks").find(None, ["id"]),
        lambda services: services.definitions.indexers(),
        lambda services: hide(services, ["a"]),
    ],
    ids=["count", "find", "definitions", "merge"],
)
def test_a_503_gets_as_many_attempts_as_a_429(current, services, ask, status, attempts):
    fault = current.faults.on(is_for_search, answer(status), times=None)

    with pytest.raises(GaveUp, match=rf"HTTP {status}\. Gave up after {attempts} attempts"):
        ask(services)

    assert fault.fired == attempts


def test_a_503_from_cosmos_or_eagle_is_still_an_error(current, services):
    current.faults.on(cosmos_query(), answer(503), times=None)
    current.faults.on(eagle_page("List"), answer(503), times=None)

    with pytest.raises(GaveUp, match="after 6 attempts"):
        services.container("documents").count()
    with pytest.raises(GaveUp, match="after 3 attempts"):
        services.web.json("List", "GET", f"{services.target.eagle_api_base}/search?dataset=List")


@pytest.mark.parametrize("other", [None, 409], ids=["alone", "beside a conflict"])
def test_a_throttled_key_is_sent_again_until_the_spell_ends(current, services, keys, elapsed_s, other):
    current.search.refused_keys |= {keys[0]: 503, keys[1]: other}
    current.faults.on(lambda request: elapsed_s() >= SPELL_S, before(current.search.refused_keys.clear))

    assert hide(services, keys) == {}

    assert [row["read"] for row in current.search.rows("documents") if row["id"] in keys] == [world.STAFF] * 2
    assert sent_keys(current)[-1] == (keys if other else keys[:1])


@pytest.mark.parametrize(("status", "attempts"), [(503, 12), (409, 3), (422, 3), (400, 1)])
def test_a_key_that_stays_refused_is_returned_once_its_attempts_are_spent(current, services, keys, status, attempts):
    current.search.refused_keys[keys[0]] = status

    assert hide(services, keys) == {keys[0]: status}

    assert sent_keys(current) == [keys] + [keys[:1]] * (attempts - 1)


def test_verify_rides_out_five_seconds_of_503s(current, elapsed_s):
    world.app_writes(current, "documents", world.extracted(current)[0], read=world.STAFF, ownRead=world.STAFF)
    undisturbed = run(Verify, current, skip_eagle=True).result
    spell = current.faults.on(lambda request: is_for_search(request) and elapsed_s() < SPELL_S, answer(503), times=None)

    result = run(Verify, current, skip_eagle=True).result

    assert spell.fired >= AZURE_RETRY.error_attempts
    assert (result.status, result.attention) == ("passed", undisturbed.attention)
    assert result.drift == undisturbed.drift > 0


def test_doctor_doesnt_wait_out_a_503(current):
    current.faults.on(is_for_search, answer(503), times=None)

    assert "HTTP 503. Gave up after 2 attempts" in findings(doctor(current))["Search rows: chunks"].found
