import html
import importlib.metadata
import json
import os
import signal
import socket
import stat
import threading

import pytest

from ops.errors import Refused
from ops.jobs.seed import Seed
from ops.runs.job import Job, OutOfOrder
from ops.runs.parameters import WritingParameters
from ops.sandbox.faults import after, before, cosmos_write, eagle_page
from tests import world
from tests.support import report, run, variables, writes


def test_apply_cant_be_called_before_the_gates_nor_a_step_twice(empty):
    seed = Seed({"live": True}, variables(empty))
    seed.build_registry()

    with pytest.raises(OutOfOrder, match=r"fetch\(\) must run before apply"):
        seed.apply()
    with pytest.raises(OutOfOrder, match="already run"):
        seed.build_registry()
    assert seed.finish().status == "interrupted"
    assert writes(empty) == []


def test_a_dry_run_cant_get_a_client_that_writes(empty):
    seed = Seed({}, variables(empty))
    for step in ("build_registry", "fetch", "plan", "check"):
        getattr(seed, step)()

    with pytest.raises(Refused, match="Only a live run"):
        seed.run.writers()
    assert not hasattr(seed.run.services.container("documents"), "write")
    assert not hasattr(seed.run.services.index("chunks"), "delete")
    seed.finish()


def test_result_json_exists_from_the_start_in_a_private_folder(empty):
    seed = Seed({}, variables(empty))
    result = json.loads(seed.run.folder.result_file.read_text())
    seed.finish()

    assert (
        result.items() >= {"format": 1, "job": "seed", "environment": "dev", "live": False, "status": "running"}.items()
    )
    assert stat.S_IMODE(seed.run.folder.path.stat().st_mode) == 0o700
    assert seed.run.folder.path.name.endswith("Z-seed-dev")


def test_a_folder_that_holds_a_run_is_never_reused(empty):
    first = run(Seed, empty, run_dir="here", only="boundaries")

    with pytest.raises(Refused, match="already holds a run"):
        run(Seed, empty, run_dir="here")
    assert first.run.folder.load().status == "passed"


def test_a_second_live_seed_on_the_same_target_is_refused_until_the_first_ends(empty, current):
    first = Seed({"live": True}, variables(empty))

    message = run(Seed, empty, live=True).result.message
    holder = (first.result.user, f"process {os.getpid()}", str(first.run.folder.path))
    assert all(text in message for text in ("Another live run", *holder))
    assert run(Seed, empty, only="boundaries").result.status == "passed"
    assert run(Seed, current, live=True, only="boundaries").result.status == "passed"
    first.finish()
    assert run(Seed, empty, live=True, only="boundaries").result.status == "passed"


@pytest.mark.parametrize("received", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_run_at_a_safe_point_with_true_counts(empty, received):
    empty.faults.on(cosmos_write("documents"), after(lambda: os.kill(os.getpid(), received)), skip=1)

    result = run(Seed, empty, live=True).run.folder.load()

    assert (result.status, result.step) == ("interrupted", "apply")
    assert 0 < result.counters["documents"]["created"] == len(world.documents(empty)) < 119
    assert result.next_command == "demi-ops seed --live --env dev"


@pytest.mark.large_corpus
def test_a_stalled_request_to_eagle_doesnt_hold_up_a_stop(empty):
    released = threading.Event()

    def stall():
        os.kill(os.getpid(), signal.SIGTERM)
        released.wait(timeout=60)
        stalled.append("to the end")

    stalled = []
    empty.faults.on(eagle_page("Document", 1), before(stall))

    assert (run(Seed, empty).result.status, stalled) == ("interrupted", [])
    released.set()


@pytest.mark.large_corpus
def test_the_log_has_a_line_with_rate_and_eta_for_each_page(empty):
    log = (run(Seed, empty).run.folder.path / "run.log").read_text()

    pages = [line.split("Z ", 1)[1] for line in log.splitlines() if "Eagle Document" in line]
    assert [line.split(",")[0] for line in pages] == ["Eagle Document: 100 of 120", "Eagle Document: 120 of 120"]
    assert all("/s, ETA " in line for line in pages)


def test_someone_watching_gets_a_bar_in_place_of_the_lines(empty, capsys):
    run(Seed, empty, {"DEMI_PROGRESS": "bar"})

    screen = capsys.readouterr()
    assert "%|" in screen.err
    assert "ETA" not in screen.out


def test_an_unforeseen_error_fails_the_run_and_its_traceback_goes_to_the_log(empty, monkeypatch):
    monkeypatch.setattr("ops.demi.fetch.build_registry", lambda *_: 1 / 0)

    seed = run(Seed, empty)

    assert (seed.result.status, seed.result.step) == ("failed", "build_registry")
    assert "Traceback" in (seed.run.folder.path / "run.log").read_text()


def test_a_run_records_who_ran_it_where_with_what_and_why(empty, monkeypatch):
    monkeypatch.setenv("LOGNAME", "sam")
    seed = run(Seed, empty, only="boundaries", note="DEMI-12, <b>approved</b>")

    saved = json.loads(seed.run.folder.result_file.read_text())

    expected = ["sam", socket.gethostname(), importlib.metadata.version("demi-ops"), "DEMI-12, <b>approved</b>"]
    assert [saved[key] for key in ("user", "host", "version", "note")] == expected
    assert all(html.escape(text) in report(seed).split("</header>")[0] for text in expected)


def test_a_result_that_doesnt_say_who_ran_it_still_makes_a_report(empty):
    seed = run(Seed, empty, only="boundaries")
    saved = json.loads(seed.run.folder.result_file.read_text())
    earlier = {key: value for key, value in saved.items() if key not in ("user", "host", "version", "note")}
    seed.run.folder.result_file.write_text(json.dumps(earlier))

    first_screen = report(seed).split("</header>")[0]

    assert ("Passed" in first_screen, "None" in first_screen) == (True, False)


class Gateless(Job):
    name = "seed"
    parameters_type = WritingParameters


def test_a_live_run_that_recorded_no_gate_fails(empty):
    live, dry = run(Gateless, empty, live=True).result, run(Gateless, empty).result

    assert (live.status, dry.status) == ("failed", "passed")
    assert "recorded no gate" in live.message


@pytest.mark.parametrize(("given", "pace"), [({}, 4000), ({"max_ru_per_second": 0}, 0), ({"max_ru_per_second": 9}, 9)])
def test_every_job_is_paced(empty, given, pace):
    assert run(Gateless, empty, **given).run.services.meter.max_ru_per_second == pace
