from datetime import UTC, datetime, timedelta

import pytest

from ops.clients.search_definitions import is_time_limit
from ops.model.indexers import IndexerHistory, high_water_mark_in, judge_health

NOW = datetime(2026, 3, 1, tzinfo=UTC)
SCHEDULED = {"schedule": {"interval": "PT5M"}}
TIMED_OUT = "Indexing was stopped because indexer execution time quota of 120 minutes was reached"


def entry(status, hours_ago=0.0, **fields):
    return {"status": status, "startTime": (NOW - timedelta(hours=hours_ago)).isoformat(), **fields}


def history(*newest_first):
    return IndexerHistory.read({"executionHistory": list(newest_first)}, is_time_limit)


@pytest.mark.parametrize(
    ("definition", "entries", "health"),
    [
        (None, [], "no_indexer"),
        (SCHEDULED | {"disabled": True}, [entry("success")], "disabled"),
        ({"schedule": None}, [entry("success")], "no_schedule"),
        (SCHEDULED, [entry("transientFailure")], "failed"),
        (SCHEDULED, [entry("success", itemsFailed=1)], "failed"),
        (SCHEDULED, [entry("inProgress"), entry("transientFailure", 0.1)], "failed"),
        (SCHEDULED, [entry("success"), entry("transientFailure", 0.1)], "healthy"),
        (SCHEDULED, [entry("transientFailure", errorMessage=TIMED_OUT)], "healthy"),
        (SCHEDULED, [entry("success", 0.5)], "healthy"),
        (SCHEDULED, [entry("success", 0.6)], "late"),
        ({"schedule": {"interval": "PT2H"}}, [entry("success", 2)], "healthy"),
        (SCHEDULED, [entry("inProgress", 24)], "healthy"),
        (SCHEDULED, [entry("inProgress", 26)], "hung"),
        (SCHEDULED, [entry("inProgress", 26), entry("transientFailure", 27)], "hung"),
        (SCHEDULED, [], "healthy"),
    ],
)
def test_health(definition, entries, health):
    assert judge_health(definition, history(*entries), NOW) == health


@pytest.mark.parametrize(
    ("other", "health"),
    [(entry("inProgress", 3), "healthy"), (entry("inProgress", 26), "late"), (entry("success"), "late")],
)
def test_another_indexers_run_excuses_lateness_unless_it_has_hung(other, health):
    assert judge_health(SCHEDULED, history(entry("success", 2)), NOW, [history(other)]) == health


@pytest.mark.parametrize("state", ['{"highWaterMark": 17}', '{"HighWaterMark": "17"}', "17", '"17"', "17.0", 17])
def test_a_tracking_state_is_json_or_a_bare_number(state):
    assert high_water_mark_in(state) == 17


@pytest.mark.parametrize("state", [None, "", "{}", '{"highWaterMark": null}', "[17]", "true", '"nan"', "1e999", "x"])
def test_any_other_tracking_state_is_unknown(state):
    assert high_water_mark_in(state) is None


def test_a_run_that_began_at_a_bare_number_is_no_full_pull():
    assert not history(entry("success", initialTrackingState="17")).runs[0].is_full_pull
    assert history(entry("success", initialTrackingState="-1")).runs[0].is_full_pull


def test_the_high_water_mark_is_the_newest_that_shows_and_a_reset_clears_it():
    ended = entry("success", 1, initialTrackingState="5", finalTrackingState="17")

    assert history(entry("inProgress"), ended).high_water_mark == 17
    assert history(entry("inProgress"), entry("reset", 0.5), ended).high_water_mark == -1
