import threading
import time
from contextlib import closing

import pytest

from ops.clients.eagle import Eagle, InMemory
from ops.clients.retry import RetryPolicy
from ops.clients.web import Web, hinted_wait_s
from ops.errors import Failed
from ops.sandbox import Corpus
from ops.sandbox.faults import after, answer, before, eagle_page, hang_up


@pytest.fixture
def sandbox(open_sandbox):
    return open_sandbox("empty", Corpus(documents=1450, projects=10))


@pytest.fixture
def waits():
    return []


@pytest.fixture
def eagle(sandbox, waits):
    with closing(Web(RetryPolicy(error_attempts=3, sleep=waits.append), timeout_s=10)) as web:
        yield Eagle(web, sandbox.variables["EAGLE_API_BASE"], sandbox.variables["EAGLE_CONFIG_URL"])


def fetch(eagle, in_flight=1):
    return {record["_id"] for record in eagle.fetch_all("Document", lambda *_: None, in_flight)}


def served(sandbox):
    return {record["_id"] for record in sandbox.eagle.rows("Document")}


def test_every_page_is_asked_for_once_in_a_stable_order_and_reported(eagle, sandbox):
    progress = []

    records = eagle.fetch_all("Document", lambda *seen: progress.append(seen))

    assert {record["_id"] for record in records} == served(sandbox)
    assert progress == [(min(100 * n, 1450), 1450) for n in range(1, 16)]
    assert {(r.query["sortBy"][0], r.query["pageSize"][0]) for r in sandbox.requests} == {("+_id", "100")}
    assert len(sandbox.requests) == 15


@pytest.mark.parametrize("in_flight", [1, 4])
def test_a_slow_consumer_holds_back_the_requests(eagle, sandbox, in_flight):
    ahead = []

    def consume(done, total):
        time.sleep(0.1 if done == 200 else 0)  # long enough for a fetch without back-pressure to run ahead
        ahead.append(len(sandbox.requests) - done // 100)

    eagle.fetch("Document", InMemory(), consume, in_flight)

    assert max(ahead) < 2 * in_flight


def test_no_more_pages_are_in_flight_than_were_asked_for(eagle, sandbox):
    places, refused = threading.Semaphore(3), []

    def occupy(request, forward):
        refused.append(not places.acquire(blocking=False))
        time.sleep(0.01)
        reply = forward(request)
        places.release()
        return reply

    sandbox.faults.on(eagle_page("Document"), occupy, times=None)
    fetch(eagle, in_flight=3)

    assert refused == [False] * 15


def test_the_pages_in_flight_really_are_asked_for_at_once(eagle, sandbox):
    together = threading.Barrier(4, timeout=10)
    sandbox.faults.on(eagle_page("Document"), after(together.wait), times=4, skip=1)

    assert fetch(eagle, in_flight=4) == served(sandbox)
    assert not together.broken


@pytest.mark.parametrize("pages", [True, False])
def test_the_list_is_whole_whether_or_not_eagle_pages_it(eagle, sandbox, pages):
    sandbox.eagle.pages_list = pages

    assert len(eagle.fetch_all("List", lambda *_: None)) == 213


def test_retry_after_is_honoured_and_has_more_attempts_than_an_error(eagle, sandbox, waits):
    sandbox.faults.on(eagle_page("Document", 3), answer(429, {}, {"Retry-After": "37"}), times=5)

    assert fetch(eagle) == served(sandbox)
    assert waits == [37] * 5


def test_a_closed_connection_is_tried_again(eagle, sandbox):
    sandbox.faults.on(eagle_page("Document", 3), hang_up(), times=2)

    assert fetch(eagle) == served(sandbox)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "3", "ratelimit-reset": "9"}, 3),
        ({"ratelimit-reset": "9"}, 9),
        ({"ratelimit-policy": "200;w=60"}, 60),
        ({"x-ms-retry-after-ms": "250"}, 0.25),
        ({"retry-after": "soon"}, None),
    ],
)
def test_each_form_of_hint_is_read(headers, seconds):
    assert hinted_wait_s(headers) == seconds


def test_a_delete_during_the_walk_hides_no_live_document(eagle, sandbox):
    first = min(served(sandbox))
    sandbox.faults.on(eagle_page("Document", 2), after(lambda: sandbox.eagle.delete("Document", first)))

    assert fetch(eagle) == served(sandbox)


def test_uploads_during_the_walk_are_fetched_without_starting_again(eagle, sandbox):
    def upload():
        for n in range(60):
            sandbox.eagle.put("Document", {"_id": f"f{n:023}", "read": ["public"]})

    sandbox.faults.on(eagle_page("Document", 2), after(upload))

    assert fetch(eagle, in_flight=4) == served(sandbox)
    assert len(sandbox.requests) <= 17


def test_an_upload_while_one_page_waits_out_a_429_doesnt_start_the_walk_again(eagle, sandbox):
    overtaken = threading.Event()

    def upload_once_later_pages_are_answered():
        overtaken.wait(timeout=10)
        sandbox.eagle.put("Document", {"_id": "f" * 24, "read": ["public"]})

    sandbox.faults.on(eagle_page("Document", 12), before(upload_once_later_pages_are_answered))
    sandbox.faults.on(eagle_page("Document", 14), after(overtaken.set))

    assert fetch(eagle, in_flight=4) == served(sandbox)
    assert len(sandbox.requests) == 16


def test_many_ids_are_looked_up_twenty_at_a_time(eagle, sandbox):
    asked = [*sorted(served(sandbox))[10:60], "gone"]

    assert [id for id, record in eagle.look_up("Document", asked).items() if record] == asked[:-1]


def test_an_id_that_reads_as_a_number_is_neither_denied_nor_a_witness(eagle, sandbox):
    numbers = ["0" * 24, "0" * 22 + "e1"]
    sandbox.eagle.put_many("Document", [{"_id": id, "read": ["public"]} for id in numbers])

    assert eagle.look_up("Document", [*numbers, "gone"]) == {"gone": None}


def test_a_witness_that_was_unpublished_is_replaced(eagle, sandbox):
    eagle.look_up("Document", ["gone"])
    for id in sorted(served(sandbox))[:2]:
        sandbox.eagle.delete("Document", id)

    assert eagle.look_up("Document", ["gone"]) == {"gone": None}


def test_no_url_is_used_twice_so_no_cache_can_answer(eagle, sandbox):
    for _ in range(2):
        eagle.look_up("Document", ["gone"])

    assert len({str(request.query) for request in sandbox.requests}) == len(sandbox.requests) == 3


def test_an_old_document_published_during_the_walk_is_found(eagle, sandbox):
    publish = after(lambda: sandbox.eagle.put("Document", {"_id": "0" * 24, "read": ["public"]}))
    sandbox.faults.on(eagle_page("Document", 2), publish)

    assert fetch(eagle) == served(sandbox)


def test_a_total_that_never_holds_still_fails(eagle, sandbox):
    delete = after(lambda: sandbox.eagle.delete("Document", min(served(sandbox))))
    sandbox.faults.on(eagle_page("Document", 2), delete, times=None)

    with pytest.raises(Failed, match="total changed during each of 3 fetches"):
        fetch(eagle)


def test_an_upstream_that_ignores_paging_is_given_up_on_early(eagle, sandbox):
    first = [{"_id": id} for id in sorted(served(sandbox))[:100]]
    body = [{"searchResults": first, "meta": [{"searchResultsTotal": 4_000_000}]}]
    sandbox.faults.on(eagle_page("Document"), answer(200, body), times=None)

    with pytest.raises(Failed, match="page 1 repeats 100 records"):
        fetch(eagle)
    assert len(sandbox.requests) < 20
