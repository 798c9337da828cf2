"""The doctor as a whole: a healthy DEMI, an empty machine, dead services, secrets and the terminal."""

import shutil
import threading

import pytest

from ops.jobs.doctor import Doctor
from ops.jobs.doctor import job as doctor_job
from ops.jobs.doctor.outcome import PROBLEM_BYTES, Finding, as_text
from ops.runs import target
from ops.sandbox.faults import answer, before, hang_up, throttle
from ops.sandbox.http import Hangup
from tests.jobs.doctor.helpers import always, assert_fails, doctor, findings, in_state, problems, show, to
from tests.support import contents, report, table, variables

LAST_BYTES = 4096


def test_a_healthy_demi_passes_every_check_and_is_left_as_it_was(current):
    stored = contents(current)

    job = doctor(current, **current.track_variables, **current.audit_variables)

    assert job.result.status == "passed"
    assert in_state(job, "note", "skipped") == set()
    assert in_state(job, "not set") == {"Poison queue"}
    assert in_state(job, "not shown") == {"Cosmos writes", "Search writes", "Audit events"}
    assert {request.service for request in current.requests} == {"cosmos", "search", "eagle", "track", "audit"}
    assert contents(current) == stored
    assert current.audit.events == []
    assert len(table(job, "checks")) == len(job.outcome.findings) == len(findings(job))
    assert all(cost.request_charge > 0 for cost in job.outcome.queries)
    assert "chunks by document" in report(job)


def test_an_empty_demi_passes_and_says_what_its_rows_cant_show(empty):
    job = doctor(empty)

    assert job.result.status == "passed"
    assert {"Origin of the rows", "Origin of index chunks"} <= in_state(job, "not shown")


def test_a_rollout_that_is_owed_is_a_note_with_its_command(aged):
    job = doctor(aged)

    assert job.result.status == "passed"
    assert "typeId" in findings(job)["Parent fields"].found
    assert "demi-ops rollout status --env dev" in findings(job)["Parent fields"].remedy
    assert "data source demi-chunks-ds" in findings(job)["Definitions against the folder"].found


def test_with_only_eagle_it_asks_for_cosmos_and_says_what_each_unset_variable_stops(current):
    job = doctor(current, **{name: None for name in current.variables if not name.startswith("EAGLE_")})

    assert_fails(job, ("Cosmos", "only a dry seed", "Set COSMOS_ENDPOINT"))
    assert in_state(job, "not set") == {
        *("AI Search", "Definitions folder", "Data source sign-in"),
        *("Track", "Boundaries", "Poison queue", "Audit endpoint"),
    }
    assert "a seed is refused" in findings(job)["Track"].found
    assert {"Eagle search", "Runs folder", "Clock"} <= in_state(job, "ok")


def test_with_no_variable_at_all_it_checks_the_sandbox_and_says_so(template, tmp_path):
    folders = {"DEMI_RUNS_DIR": tmp_path, "DEMI_SANDBOX_DIR": shutil.copytree(template("current"), tmp_path / "own")}

    job = Doctor.execute({}, {name: str(path) for name, path in folders.items()})

    assert job.result.status == "passed"
    assert "not of Azure" in job.result.headline
    assert "COSMOS_ENDPOINT" in findings(job)["Target"].remedy


@pytest.mark.parametrize(
    ("service", "check", "variable", "unaffected"),
    [
        ("cosmos", "Cosmos", "COSMOS_ENDPOINT", {"Indexer of chunks", "Eagle search"}),
        ("search", "Search definitions", "SEARCH_ENDPOINT", {"Container chunks", "Origin of the rows"}),
        ("eagle", "Eagle search", "EAGLE_API_BASE", {"Container chunks", "Origin of index chunks"}),
        ("track", "Track", "TRACK_API_BASE", {"Boundaries", "Origin of the rows"}),
        ("audit", "Audit endpoint", "AUDIT_DCR_ENDPOINT", {"Track", "Origin of the rows"}),
    ],
)
def test_a_dead_service_fails_and_hides_no_other(current, service, check, variable, unaffected):
    always(current, to(service), hang_up())

    job = doctor(current, **current.track_variables, **current.audit_variables)

    assert job.result.status == "failed"
    assert "Gave up after 2 attempts" in findings(job)[check].found
    assert variable in findings(job)[check].remedy
    assert unaffected <= in_state(job, "ok")


@pytest.fixture
def stall():
    """An action that holds a request until the test is over."""
    over = threading.Event()

    def hold(request, forward):
        over.wait()
        raise Hangup

    yield hold
    over.set()


def test_a_request_that_hangs_is_given_up_at_its_timeout(current, stall, monkeypatch):
    monkeypatch.setattr(doctor_job, "REQUEST_TIMEOUT_S", 0.2)
    always(current, lambda request: True, stall)

    job = doctor(current)

    for check in ("Cosmos", "Search rows: chunks", "Eagle search"):
        assert "Gave up after 2 attempts" in findings(job)[check].found
    assert findings(job)["Clock"].state == "unknown"


def test_a_check_that_outlasts_the_deadline_is_unknown_and_fails_the_run(current, stall, monkeypatch):
    monkeypatch.setattr(doctor_job, "DEADLINE_S", 0.3)
    always(current, to("eagle"), stall)

    job = doctor(current)

    assert job.result.status == "failed"
    assert findings(job)["Eagle search"].state == "unknown"
    assert "EAGLE_API_BASE" in findings(job)["Eagle search"].remedy
    assert findings(job)["Origin of the rows"].state == "skipped"


def test_a_long_wait_that_a_service_asks_for_is_cut_short(current, monkeypatch):
    monkeypatch.setattr(doctor_job, "LONGEST_WAIT_S", 0.001)
    always(current, to("eagle", "config"), throttle(120_000))
    always(current, to("cosmos", "colls/config"), throttle(120_000))

    job = doctor(current)

    assert_fails(job, ("Container config", "HTTP 429", "busy"), also={"Eagle config"})
    assert in_state(job, "unknown") == set()


def test_a_stop_ends_it_while_a_service_hangs(current, stall):
    job = Doctor({}, variables(current))
    current.faults.on(to("eagle"), before(lambda: job.run.stop.request("a signal")))
    always(current, to("eagle"), stall)

    job.examine()

    assert job.result.status == "interrupted"
    assert "Interrupted" in report(job)


def test_a_reply_of_an_unforeseen_shape_is_unknown_and_hides_no_other_check(current):
    show(current, "cosmos", "colls/chunks", lambda body: body.pop("indexingPolicy"))

    assert_fails(doctor(current), ("Container chunks", "KeyError", "maintainers"))


def test_a_malformed_variable_is_named_and_its_service_is_left_alone(current):
    job = doctor(current, COSMOS_KEY="not base64!", AUDIT_DCR_ENDPONT="x")

    assert_fails(job, ("COSMOS variables", "COSMOS_KEY: isn't an account key", "Correct it"))
    assert findings(job)["Cosmos"].state == "skipped"
    assert {request.service for request in current.requests} == {"search", "eagle"}
    assert findings(job)["Variable names"].found == "Ignored: AUDIT_DCR_ENDPONT, which resembles AUDIT_DCR_ENDPOINT."


def test_a_malformed_eagle_address_doesnt_fall_back_to_the_default_one(current, monkeypatch):
    monkeypatch.setitem(target.EAGLE_CONFIG_URLS, "dev", current.variables["EAGLE_CONFIG_URL"])

    job = doctor(current, EAGLE_API_BASE="eagle.example")

    assert_fails(job, ("EAGLE variables", "EAGLE_API_BASE: must be an http", "Correct it"))
    assert not any(map(to("eagle"), current.requests))


def test_no_secret_is_shown_even_when_a_service_quotes_it(current, capsys):
    env = current.variables | current.track_variables
    secrets = [env["COSMOS_KEY"], env["SEARCH_KEY"], env["TRACK_CLIENT_SECRET"], "the-indexers-own"]
    quoted = f"Bad: {' '.join(secrets[:3])} AccountKey={secrets[3]};"
    always(current, to("search"), answer(400, {"error": {"code": "", "message": quoted}}))

    job = doctor(current, **current.track_variables)
    report(job)

    assert "Bad: (hidden) (hidden) (hidden) AccountKey=(hidden)" in findings(job)["Search definitions"].found
    shown = capsys.readouterr().out + "".join(path.read_text() for path in job.run.folder.path.glob("*.*"))
    assert [secret for secret in secrets if secret in shown] == []


def test_the_last_4_kb_hold_every_problem_and_remedy_when_much_is_wrong(current, capsys, tmp_path):
    always(current, lambda request: "x-ms-documentdb-populatequerymetrics" in request.headers, answer(503))
    for service in ("search", "eagle", "track", "audit"):
        always(current, to(service), hang_up())
    nowhere = dict.fromkeys(("BOUNDARIES_DIR", "SEARCH_DEFINITIONS_DIR", "RECONCILE_LOG"), tmp_path / "no/where")

    job = doctor(current, **current.track_variables, **current.audit_variables, **nowhere)

    output = capsys.readouterr().out.encode()
    room_for_the_commands_own_lines = 300
    tail = output[-LAST_BYTES + room_for_the_commands_own_lines :].decode(errors="ignore")
    assert len(output) > LAST_BYTES
    assert len(problems(job)) > 20
    for check in problems(job):
        assert check in tail
        assert findings(job)[check].remedy in tail
    assert "Run on the environment" in report(job)


def test_problems_that_cant_all_fit_leave_the_first_in_view_and_count_the_others():
    many = [Finding(check=f"check {n}", state="failed", found="é" * 900, remedy=f"{n} " * 60) for n in range(60)]

    text = as_text(many, [])

    tail = text.encode()[-PROBLEM_BYTES - 100 :].decode(errors="ignore")
    assert "more problems are above" in tail
    assert many[0].remedy in tail
    assert all(each.remedy in text for each in many)
