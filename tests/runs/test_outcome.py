import json
from datetime import UTC, datetime

import pytest

from ops.jobs.public_config import PublicConfig, PublicConfigOutcome
from ops.reports.html import write_report
from ops.runs.forecast import forecast
from ops.runs.outcome import JobOutcome
from ops.runs.result import Part, Result
from tests.support import report, run, variables


class RowCounters(Part):
    rows_seen: int = 0
    rows_lost: int | None = None
    rows_found: int | None = None


class RowOutcome(JobOutcome):
    counters: RowCounters = RowCounters()
    last_row: str | None = None
    first_row: str | None = None


@pytest.fixture
def configured(empty):
    empty.eagle.config = {"ENVIRONMENT": "dev"}
    return empty


def test_what_is_unknown_is_null_and_what_the_job_never_came_to_is_left_out():
    outcome = RowOutcome(last_row="b")
    outcome.counters.rows_lost = None
    result = Result(job="rows", started_at=datetime.now(UTC))

    outcome.write_into(result)

    assert (result.counters, result.details) == ({"rowsSeen": 0, "rowsLost": None}, {"lastRow": "b"})
    assert RowOutcome.of(result).model_dump() == outcome.model_dump()


def test_earlier_runs_are_read_back_typed_and_a_damaged_one_is_passed_over(configured):
    created = run(PublicConfig, configured, live=True)
    damaged = run(PublicConfig, configured)
    damaged.result.details["outcome"] = "mangled"
    damaged.run.folder.save(damaged.result)
    job = PublicConfig({}, variables(configured))

    earlier = job.run.earlier(PublicConfigOutcome, "public_config")
    job.finish()

    assert [(each.folder, each.outcome.effect) for each in earlier if each.result.status == "passed"] == [
        (created.run.folder, "created")
    ]


def test_a_damaged_outcome_leaves_the_gates_readable(configured):
    folder = run(PublicConfig, configured).run.folder
    folder.result_file.write_text(json.dumps(json.loads(folder.result_file.read_text()) | {"counters": {"keys": 1}}))

    write_report(folder)

    page = folder.report_file.read_text()
    assert "This report is incomplete" in page
    assert "names_its_environment" in page


def test_only_a_dry_run_forecasts(configured):
    dry = run(PublicConfig, configured)
    live = run(PublicConfig, configured, live=True)

    assert dry.result.details["forecast"].keys() == {"writes", "requestCharge", "ruPerSecond", "seconds"}
    assert "a live run would cost about" in report(dry)
    assert "forecast" not in live.result.details


@pytest.mark.parametrize(
    ("pace", "read_seconds", "streams", "seconds"),
    [(4000, 1, False, 5), (0, 1, False, 4), (9000, 1, False, 4), (4000, 60, False, 63), (4000, 60, True, 60)],
)
def test_the_forecast_goes_at_the_slowest_of_our_pace_the_accounts_and_the_reads(pace, read_seconds, streams, seconds):
    expected = forecast(
        read_ru=8000, read_seconds=read_seconds, writes=1000, write_ru=12000, max_ru_per_second=pace, streams=streams
    )

    assert (expected.request_charge, expected.seconds) == (20000, seconds)
