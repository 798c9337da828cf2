"""The operator's terminal goes away during a live run."""

import signal
import subprocess
import time

import pytest

from ops.runs.folder import runs_in, runs_root
from ops.sandbox.faults import after, cosmos_write
from tests import world
from tests.support import DEMI_OPS, variables


@pytest.mark.parametrize("received", [signal.SIGHUP, signal.SIGINT], ids=["a dropped link", "Ctrl-C through tee"])
def test_a_run_that_is_signalled_as_its_reader_goes_has_true_counts_and_a_report(empty, received):
    def hang_up():
        process.stdout.close()
        process.send_signal(received)
        time.sleep(0.3)  # so that the signal has been passed on before the run moves on

    empty.faults.on(cosmos_write("documents"), after(hang_up))
    process = subprocess.Popen(
        [*DEMI_OPS, "seed", "--live"], env=variables(empty), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    code = process.wait(timeout=120)

    ((folder, result),) = runs_in(runs_root())
    assert (code, result.status) == (130, "interrupted")
    assert result.counters["documents"]["created"] == len(world.documents(empty)) > 0
    assert "<title>Interrupted" in folder.report_file.read_text()
