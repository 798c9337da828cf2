"""Each check of Eagle, Track, the files, the queue and this machine fails, with its remedy, when that is wrong."""

import shutil
import time
from email.utils import formatdate

import pytest

from ops.clients.clocks import Clocks
from ops.sandbox import http
from ops.sandbox.faults import answer, eagle_lookup, eagle_page
from tests.jobs.doctor.helpers import always, assert_fails, doctor, findings, with_headers

NO_RESULTS = [{"searchResults": [], "meta": []}]


def test_each_path_that_leads_nowhere_fails_its_check(current):
    paths = dict.fromkeys(("TRACK_PROJECTS_FILE", "BOUNDARIES_DIR", "SEARCH_DEFINITIONS_DIR", "RECONCILE_LOG"), "no/ne")

    assert_fails(
        doctor(current, **paths, XDG_STATE_HOME=__file__),
        ("Track", "Can't read", "TRACK_PROJECTS_FILE"),
        ("Boundaries", "Can't read", "BOUNDARIES_DIR"),
        ("Definitions folder", "has no definitions", "SEARCH_DEFINITIONS_DIR"),
        ("Reconcile log", "There is no folder", "RECONCILE_LOG"),
        ("State folder", "can't be written", "XDG_STATE_HOME"),
    )


def test_an_optional_service_that_is_half_set_up_fails(current):
    assert_fails(
        doctor(current, TRACK_CLIENT_ID="ours", AUDIT_DCR_IMMUTABLE_ID="dcr", CHUNK_RESTAMP_QUEUE="restamp"),
        ("Track", "half set up", "Set TRACK_API_BASE, TRACK_CLIENT_SECRET"),
        ("Audit endpoint", "unaudited", "Set AUDIT_DCR_ENDPOINT"),
        ("Poison queue", "account isn't", "AzureWebJobsStorage__accountName"),
    )


def test_a_wrong_track_secret_fails(current):
    job = doctor(current, **current.track_variables | {"TRACK_CLIENT_SECRET": "not-the-secret"})

    assert_fails(job, ("Track", "HTTP 401", "TRACK_CLIENT_SECRET"))


def test_an_empty_dataset_fails(current):
    always(current, eagle_page("List"), answer(200, NO_RESULTS))

    assert_fails(doctor(current), ("Eagle dataset List", "is empty", "EAGLE_API_BASE"))


def test_a_lookup_that_finds_nothing_fails_and_isnt_taken_for_another_eagle(current):
    always(current, eagle_lookup(), answer(200, NO_RESULTS))

    job = doctor(current)

    assert_fails(job, ("Eagle lookup by id", "unreliable", "Eagle's owners"))
    assert findings(job)["Origin of the rows"].state == "skipped"


@pytest.mark.parametrize(("config", "found"), [({"ENVIRONMENT": "prod"}, "'prod'"), (None, "HTTP 404")])
def test_a_config_that_is_missing_or_another_environments_fails(current, config, found):
    current.eagle.config = config

    assert_fails(doctor(current), ("Eagle config", found, "EAGLE_CONFIG_URL"))


def test_rows_that_came_from_another_eagle_fail(current):
    for number, record in enumerate(list(current.eagle.rows("Document"))):
        current.eagle.delete("Document", record["_id"])
        current.eagle.put("Document", record | {"_id": f"ab{number:022x}"})

    assert_fails(doctor(current), ("Origin of the rows", "serves 0 of", "Set EAGLE_API_BASE"))


def test_a_few_documents_that_eagle_has_lost_are_a_note(current):
    for record in list(current.eagle.rows("Document"))[-8:]:
        current.eagle.delete("Document", record["_id"])

    job = doctor(current)

    assert job.result.status == "passed"
    assert "demi-ops reconcile-review" in findings(job)["Origin of the rows"].remedy


def test_a_nearly_full_disk_fails(current, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=300 * 10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)

    assert_fails(doctor(current), ("Runs folder", "300 MB free", "DEMI_RUNS_DIR"))


def test_certificates_that_cant_be_read_are_named(current, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "gone.pem")

    job = doctor(current, TRACK_API_BASE=current.track_variables["TRACK_API_BASE"].replace("http", "https"))

    assert_fails(job, ("Proxy and certificates", "REQUESTS_CA_BUNDLE names gone.pem", "unset it"))


@pytest.mark.parametrize(
    ("services", "offset_s", "found", "remedy"),
    [
        ({"cosmos", "search", "eagle"}, -600, "s ahead of Cosmos", "timedatectl"),
        ({"cosmos", "search", "eagle"}, 600, "s behind AI Search", "timedatectl"),
        ({"eagle"}, 600, "The other services agree", "that service's owners"),
    ],
)
def test_a_clock_that_differs_from_the_services_fails(current, services, offset_s, found, remedy):
    def with_their_date(request, forward):
        return with_headers(date=formatdate(time.time() + offset_s, usegmt=True))(request, forward)

    always(current, lambda request: request.service in services, with_their_date)

    assert_fails(doctor(current), ("Clock", found, remedy))


def test_a_slow_or_cached_reply_is_no_skew():
    clocks = Clocks()
    now = time.time()

    clocks.note("slow", {"date": formatdate(now - 100, usegmt=True)}, sent_at=now - 200)
    clocks.note("cached", {"date": formatdate(now, usegmt=True)}, sent_at=now)
    clocks.note("cached", {"date": formatdate(now - 60, usegmt=True)}, sent_at=now)
    clocks.note("dateless", {"date": "soon"}, sent_at=now)

    assert clocks.seconds_ahead() == {"slow": 0, "cached": 0}


@pytest.mark.parametrize(
    ("status", "messages", "state", "said"),
    [
        (200, 0, "ok", "chunk-restamp-poison is empty"),
        (200, 3, "note", "demi-ops rollout status"),
        (404, 0, "note", "There is no queue"),
        (403, 0, "failed", "Check AzureWebJobsStorage"),
    ],
)
def test_the_poison_queue_is_only_peeked_at(current, status, messages, state, said):
    requests = []

    def queue(request):
        requests.append(request)
        headers = {"Content-Type": "application/xml", "x-ms-approximate-messages-count": str(messages)}
        if status != 200:
            headers["x-ms-error-code"] = "QueueNotFound" if status == 404 else "AuthenticationFailed"
        return http.Reply(status, b"<QueueMessagesList/>", headers)

    server = http.Server("queue", queue)
    job = doctor(current, AzureWebJobsStorage=f"AccountName=demi;AccountKey=a2V5;QueueEndpoint={server.url}/demi")
    server.stop()

    finding = findings(job)["Poison queue"]
    assert (finding.state, said in finding.found + finding.remedy) == (state, True)
    assert {request.method for request in requests} == {"GET"}
    assert all("peekonly" in request.query for request in requests if request.path.endswith("messages"))
