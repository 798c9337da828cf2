import pytest

from ops.jobs.list_ids import ListIds
from ops.sandbox.faults import after, answer, any_write, edit_reply
from tests.jobs.rollout.helpers import another_machine, obey, put_by_hand, request_to, rollout, service, states
from tests.support import failed_gates, report, run, table, writes


@pytest.fixture
def running(aged):
    """The run that follows the reset is under way."""
    aged.search.hold_runs = True
    applied = rollout(aged, "apply", live=True, no_wait=True).result
    assert (applied.status, applied.next_command) == ("passed", "demi-ops rollout watch --env dev")
    aged.search.hold_runs = False
    aged.requests.clear()
    return aged


def test_watch_waits_for_the_run_and_writes_nothing(running, monkeypatch):
    monkeypatch.setattr("ops.jobs.rollout.watch.GIVE_UP_S", 30)
    run(ListIds, running, live=True)
    suggested = rollout(running).result.next_command
    assert suggested == "demi-ops rollout watch --only chunks-indexer --env dev"
    running.requests.clear()
    running.faults.on(request_to("GET", "search.status"), after(running.search.finish_runs), skip=2)
    job = obey(running, suggested)
    assert (job.result.status, writes(running)) == ("passed", [])
    assert f"pulled {len(running.cosmos.rows('chunks'))} rows" in report(job)


def test_watch_gives_up_with_a_warning_and_does_not_pass(running):
    job = rollout(running, "watch")
    assert (failed_gates(job), job.result.next_command) == (["run_ended"], "demi-ops rollout watch --env dev")
    assert "run watch again" in job.result.warnings[0]


def test_a_failed_run_fails_watch_although_a_later_tick_succeeded(running):
    running.search.fail_next_run = "Cosmos refused the indexer"
    running.search.finish_runs()
    running.search.run_indexers()
    job = rollout(running, "watch")
    assert failed_gates(job) == ["run_succeeded"]
    assert "Cosmos refused the indexer" in job.result.message
    assert obey(running, job.result.next_command).result.counters == {"put": 0, "reset": 1}
    assert rollout(running, "watch").result.status == "passed"


@pytest.mark.parametrize(("next_run_fails", "failed"), [(None, []), ("Cosmos refused the indexer", ["run_succeeded"])])
def test_a_run_that_the_time_limit_stops_is_followed_into_the_next_and_not_reset_again(running, next_run_fails, failed):
    running.search.fail_next_run = (
        "Indexing was stopped because indexer execution time quota of 120 minutes was reached"
    )
    running.search.finish_runs()
    assert failed_gates(rollout(running, "watch")) == ["run_ended"]
    assert states(rollout(running))["data_source"] == "waiting"
    assert rollout(running, "apply").result.counters == {"put": 0, "reset": 0}

    def keep_the_progress(reply):
        reply.body["executionHistory"][0]["initialTrackingState"] = '{"highWaterMark": 7}'

    running.search.fail_next_run = next_run_fails
    running.search.run_indexers()
    running.faults.on(request_to("GET", "search.status"), edit_reply(keep_the_progress), times=None)
    assert failed_gates(rollout(running, "watch")) == failed


def test_a_run_with_failed_rows_is_no_success(running):
    def fail_rows(reply):
        for entry in reply.body["executionHistory"]:
            entry["itemsFailed"] = 2

    running.search.finish_runs()
    running.faults.on(request_to("GET", "search.status"), edit_reply(fail_rows), times=None)
    assert failed_gates(rollout(running, "watch")) == ["run_succeeded"]


@pytest.mark.parametrize(("seen", "state"), [("running", "done"), ("ended", "done"), ("never", "owed")])
def test_a_reset_that_has_left_the_history_is_owed_again_only_if_it_was_never_seen_to_take(running, seen, state):
    def say_where_it_began(reply):
        reply.body["executionHistory"][0]["initialTrackingState"] = '{"highWaterMark": -1}'

    if seen == "running":
        running.faults.on(request_to("GET", "search.status"), edit_reply(say_where_it_began))
        rollout(running)
    running.search.finish_runs()
    if seen == "ended":
        rollout(running)
    for _ in range(51):
        running.search.run_indexers()
    assert states(rollout(running))["data_source"] == state


def test_an_empty_tick_is_not_taken_for_the_run(current):
    current.search.run_indexers()
    assert "no reset to watch" in rollout(current, "watch").result.message
    current.search.ignored_resets = 1
    service(current).reset("chunks-indexer")
    current.search.run_indexers()
    job = rollout(current, "watch")
    assert failed_gates(job) == ["reset_took"]
    assert obey(current, job.result.next_command).result.counters["reset"] == 1


def test_a_reset_made_from_another_machine_is_found_in_the_history(running, tmp_path):
    running.search.finish_runs()
    running.search.run_indexers()
    job = rollout(running, "watch", {"XDG_STATE_HOME": tmp_path / "elsewhere"}, datasources="demi-chunks-ds")
    assert int(table(job, "runs")[0]["Rows pulled"]) == len(running.cosmos.rows("chunks"))


def test_a_damaged_record_is_never_read_as_nothing_owed(running, tmp_path):
    [record] = (tmp_path / "state").rglob("reset-*.json")
    record.write_text('{"format": 2}')
    assert record.name in rollout(running, "watch").result.message
    assert states(rollout(running))["data_source"] == "unknown"


def test_a_run_that_waits_in_the_queue_is_no_failure_and_is_not_reset_again(aged, tmp_path):
    run(ListIds, aged, live=True)
    aged.search.queue_runs = aged.search.hold_runs = True
    service(aged).start("documents-indexer")
    aged.search.hold_runs = False
    applied = rollout(aged, "apply", live=True, no_wait=True).result
    assert (applied.status, applied.next_command) == ("passed", "demi-ops rollout watch --env dev")
    for machine in (None, another_machine(tmp_path)):
        assert states(rollout(aged, env=machine))["data_source"] == "waiting"
        assert rollout(aged, "apply", machine).result.counters == {"put": 0, "reset": 0}
        assert failed_gates(rollout(aged, "watch", machine)) == ["run_ended"]
    aged.search.finish_runs()
    assert rollout(aged, "watch").result.status == "passed"


def test_rows_that_a_full_pull_has_yet_to_reach_are_not_stranded(current):
    current.search.put("chunks", current.search.rows("chunks")[0] | {"parentFieldsVersion": None})
    current.search.hold_runs = True
    rollout(current, "apply", live=True, no_wait=True, datasources="demi-chunks-ds")
    assert rollout(current).result.counters["stranded"] == 0


def test_a_reset_whose_run_later_shows_the_old_mark_is_repeated_from_any_machine(aged, tmp_path):
    aged.search.ignored_resets, aged.search.hold_runs = 1, True
    assert rollout(aged, "apply", live=True, no_wait=True).result.status == "passed"
    aged.search.hold_runs = False
    aged.search.finish_runs()
    assert states(rollout(aged, env=another_machine(tmp_path)))["data_source"] == "owed"
    assert rollout(aged, "apply", another_machine(tmp_path), live=True).result.counters == {"put": 0, "reset": 1}


def test_a_failed_reset_that_another_machine_has_repeated_is_not_owed_here(running, tmp_path):
    running.search.fail_next_run = "Cosmos refused the indexer"
    running.search.finish_runs()
    assert rollout(running, "apply", another_machine(tmp_path), live=True).result.counters["reset"] == 1
    assert rollout(running, "apply", live=True).result.counters["reset"] == 0
    assert list((tmp_path / "state").rglob("reset-*.json")) == []


@pytest.mark.parametrize("selected_already", [False, True])
@pytest.mark.parametrize("writes_that_landed", [1, 2, 3])
def test_any_machine_finishes_an_apply_that_was_cut_off(aged, tmp_path, selected_already, writes_that_landed):
    aged.cosmos.put_many("chunks", [row | {"typeId": "stranded"} for row in aged.cosmos.rows("chunks")])
    if selected_already:
        put_by_hand(aged, "datasources")
    aged.search.run_indexers()
    aged.faults.on(any_write(), answer(400, {"error": {"message": "Cut off"}}), skip=writes_that_landed)
    assert rollout(aged, "apply", live=True).result.status == "failed"
    for _ in range(51):  # the history forgets
        aged.search.run_indexers()
    assert rollout(aged, "apply", another_machine(tmp_path), live=True).result.status == "passed"
    assert {row["typeId"] for row in aged.search.rows("chunks")} - {None} == {"stranded"}
    assert service(aged).data_source("demi-chunks-ds")["description"] is None
    assert rollout(aged, "apply").result.counters == {"put": 0, "reset": 0}


def test_a_reset_that_an_earlier_release_recorded_as_owed_is_made(current, tmp_path):
    record = rollout(current).run.target.state_file("reset-chunks-indexer.json")
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text('{"format": 1, "indexer": "chunks-indexer", "reason": "a PUT", "requested": false}')
    assert states(rollout(current))["data_source"] == "owed"
    assert (rollout(current, "apply", live=True).result.counters["reset"], record.exists()) == (1, False)


def test_a_home_that_cannot_be_written_fails_no_action(aged, tmp_path):
    (tmp_path / "a-file").touch()
    home = {"XDG_STATE_HOME": tmp_path / "a-file" / "state"}
    assert states(rollout(aged, env=home))["data_source"] == "owed"
    for action, parameters in [("apply", {}), ("apply", {"live": True}), ("watch", {})]:
        assert rollout(aged, action, home, **parameters).result.status == "passed"
    assert states(rollout(aged, env=home))["data_source"] == "done"
