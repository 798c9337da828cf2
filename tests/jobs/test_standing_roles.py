"""With only the devbox's roles, each job works and says what it couldn't see, or stops with a grant and its revoke."""

import pytest

from ops.jobs import job_named
from ops.jobs.backfill import Backfill
from ops.jobs.rollout import Rollout
from ops.sandbox.search.access import READER, SERVICE_CONTRIBUTOR
from tests.jobs.doctor.helpers import assert_fails, doctor, findings, in_state
from tests.support import ROOT, report, run, writes

INDEXERS = {"Indexer of projects", "Indexer of documents", "Indexer of chunks"}


def offered_roles(job, capsys):
    """The roles whose grant and revoke are both in the report, and in the 4 KB that a run-command returns."""
    output, page = capsys.readouterr().out.encode()[-3800:].decode(errors="ignore"), report(job)
    grants = job.outcome.grants or []
    for each in grants:
        assert each.grant in output
        assert each.revoke in output
        assert ("for one command only" in output) == any(each.role == SERVICE_CONTRIBUTOR for each in grants)
    assert page.count("az role assignment create") == page.count("az role assignment delete") == len(grants)
    return [each.role for each in grants]


def test_doctor_passes_and_names_what_reader_would_show(current, as_devbox, capsys):
    job = doctor(current, **as_devbox(current))

    assert (job.result.status, job.result.drift, in_state(job, "skipped")) == ("passed", 0, set())
    assert in_state(job, "not shown") >= INDEXERS | {"Index chunks", "Data source of chunks", "Parent fields"}
    assert "likely, but unconfirmed" in findings(job)["Search definitions"].remedy
    assert offered_roles(job, capsys) == [READER]
    assert SERVICE_CONTRIBUTOR not in report(job)


def test_doctor_still_finds_an_index_of_another_database(current, as_devbox):
    for row in current.cosmos.rows("projects"):
        current.cosmos.delete("projects", row["id"], row["id"])

    assert_fails(doctor(current, **as_devbox(current)), ("Origin of index projects", "wasn't filled", "the same DEMI"))


def test_with_reader_doctor_sees_everything(current, as_devbox, capsys):
    job = doctor(current, **as_devbox(current, READER))

    assert in_state(job, "not shown") == {"Cosmos writes", "Search writes"}
    assert (job.result.status, offered_roles(job, capsys)) == ("passed", [])


def test_if_reader_shows_no_status_doctor_passes_and_offers_the_admin_role_for_one_run(current, as_devbox, capsys):
    current.search.access.reader_sees_status = False

    job = doctor(current, **as_devbox(current, READER))

    assert (job.result.status, in_state(job, "note")) == ("passed", INDEXERS)
    assert "and then revoked" in findings(job)["Indexer of chunks"].remedy
    assert offered_roles(job, capsys) == [SERVICE_CONTRIBUTOR]


def test_status_says_which_steps_it_couldnt_judge(current, as_devbox, capsys):
    job = run(Rollout, current, as_devbox(current))

    assert {each.step for each in job.outcome.steps if each.state == "unknown"} == {"index", "data_source", "indexer"}
    assert job.result.headline.startswith("Whether the rollout is complete is unknown.")
    assert (job.result.status, offered_roles(job, capsys)) == ("passed", [READER])


@pytest.mark.parametrize(
    ("job_type", "parameters", "status", "roles"),
    [
        (Rollout, {"check": True}, "failed", [READER]),
        (Rollout, {"action": "apply"}, "failed", [READER]),
        (Rollout, {"action": "watch"}, "failed", [READER]),
        (Rollout, {"action": "apply", "live": True}, "failed", [READER, SERVICE_CONTRIBUTOR]),
        (Backfill, {}, "passed", [READER]),
        (Backfill, {"live": True}, "refused", [READER]),
        (Backfill, {"live": True, "project": "1"}, "passed", [READER]),
    ],
)
def test_a_job_that_reads_definitions_gives_the_grant_and_its_revoke(
    current, as_devbox, capsys, job_type, parameters, status, roles
):
    job = run(job_type, current, as_devbox(current), **parameters)

    assert (job.result.status, offered_roles(job, capsys), writes(current)) == (status, roles, [])


@pytest.mark.parametrize(("job_type", "parameters"), [(Rollout, {"check": True}), (Backfill, {"live": True})])
def test_reader_is_enough_for_a_check_of_the_rollout_and_a_whole_backfill(current, as_devbox, job_type, parameters):
    result = run(job_type, current, as_devbox(current, READER), **parameters).result

    assert (result.status, result.drift, result.attention) == ("passed", 0, [])


def test_only_a_live_apply_needs_the_admin_role(aged, as_devbox, capsys):
    dry = run(Rollout, aged, as_devbox(aged, READER), action="apply")
    assert "for that command only, then revoke it" in dry.result.next_note

    refused = run(Rollout, aged, as_devbox(aged, READER), action="apply", live=True)
    assert (refused.result.status, offered_roles(refused, capsys)) == ("failed", [SERVICE_CONTRIBUTOR])

    granted = run(Rollout, aged, as_devbox(aged, SERVICE_CONTRIBUTOR), action="apply", live=True)
    assert granted.result.status == "passed"


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("corpus_stats", {}),
        ("list_ids", {"live": True}),
        ("seed", {"live": True, "reconcile": True, "project": "1"}),
        ("reconcile_review", {}),
        ("patch", {"live": True, "rule": ROOT / "examples/trim_sectors.py"}),
        ("takedown", {"live": True, "ids": "1", "reason": "A breach."}),
    ],
)
def test_the_other_jobs_need_no_more(aged, as_devbox, name, parameters):
    result = run(job_named(name), aged, as_devbox(aged), **parameters).result

    assert result.status == "passed"
    assert not [
        request.path for request in aged.requests if request.service == "search" and "/docs" not in request.path
    ]
