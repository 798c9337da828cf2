"""The command is signalled, loses its terminal or loses its kernel during a live run."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from ops.jobs.seed import Seed
from ops.runs.folder import runs_root
from ops.sandbox.faults import after, cosmos_write
from tests import world
from tests.cli.helpers import last_line, only_run
from tests.support import DEMI_OPS, run, variables, writes


@pytest.fixture(autouse=True)
def _hang_ups_are_heard():
    """If the suite runs under nohup, the command would inherit that, and rightly ignore a hang-up."""
    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, earlier)


def live_seed(sandbox, output):
    arguments = [*DEMI_OPS, "seed", "--live"]
    return subprocess.Popen(arguments, env=variables(sandbox), stdout=output, stderr=subprocess.STDOUT, text=True)


def wait_until(is_true):
    deadline = time.monotonic() + 60
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def signal_and_wait(process, received):
    process.send_signal(received)
    wait_until(only_run()[0].stop_file.exists)


@pytest.mark.parametrize("received", [signal.SIGHUP, signal.SIGINT], ids=["a dropped link", "Ctrl-C through tee"])
def test_a_run_that_is_signalled_as_its_reader_goes_has_true_counts_and_a_report(empty, received):
    def hang_up():
        process.stdout.close()
        signal_and_wait(process, received)

    empty.faults.on(cosmos_write("documents"), after(hang_up))
    process = live_seed(empty, subprocess.PIPE)
    code = process.wait(timeout=120)

    folder, result = only_run()
    assert (code, result.status) == (130, "interrupted")
    assert 0 < result.counters["documents"]["created"] == len(world.documents(empty)) < 119
    assert "<title>Interrupted" in folder.report_file.read_text()
    assert last_line((folder.path / "run.log").read_text().split("Z ")[-1])["status"] == "interrupted"


@pytest.mark.large_corpus
def test_a_shutdown_terminates_the_command_and_its_kernel_and_the_same_command_finishes_the_run(empty):
    def shut_down():
        os.kill(only_run()[1].pid, signal.SIGTERM)
        signal_and_wait(process, signal.SIGTERM)

    empty.faults.on(cosmos_write("documents"), after(shut_down))
    process = live_seed(empty, subprocess.DEVNULL)
    code = process.wait(timeout=120)

    folder, result = only_run()
    assert (code, result.status) == (130, "interrupted")
    assert 0 < result.counters["documents"]["created"] == len(world.documents(empty)) < 119
    assert "<title>Interrupted" in folder.report_file.read_text()
    assert (run(Seed, empty, live=True).result.status, len(world.documents(empty))) == ("passed", 119)


def test_a_signal_that_comes_before_the_kernel_has_started_stops_the_run_before_its_first_request(empty):
    process = live_seed(empty, subprocess.PIPE)
    wait_until(lambda: any(runs_root().glob("*/.launching")))

    process.send_signal(signal.SIGTERM)
    output, _ = process.communicate(timeout=120)

    assert (process.returncode, empty.requests) == (130, [])
    assert last_line(output).items() >= {"mode": "live", "status": "interrupted", "drift": "unknown"}.items()
    assert "Running it again is safe" in output
    assert not only_run()[0].stop_file.exists()


def test_a_kernel_that_dies_is_reported_as_such(empty):
    empty.faults.on(cosmos_write("documents"), after(lambda: os.kill(only_run()[1].pid, signal.SIGKILL)))
    process = live_seed(empty, subprocess.PIPE)
    output, _ = process.communicate(timeout=120)

    line = last_line(output)
    assert (process.returncode, line["status"], line["drift"], bool(writes(empty))) == (1, "failed", "unknown", True)
    report = Path(line["run"], "report.html").read_text()
    assert all(text in report for text in ("died", "Planned changes that were never sent", "Running it again is safe"))
