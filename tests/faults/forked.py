"""Jobs in processes of their own. Each is forked from a warm parent, so that it starts in milliseconds."""

import gc
import multiprocessing
import os
import resource
import signal
import sys
import threading

from tqdm import tqdm

from ops.runs.folder import RunFolder
from ops.sandbox.http import Hangup

_CONTEXT = multiprocessing.get_context("forkserver")
_JOBS = [
    f"ops.jobs.{name}"
    for name in (
        "seed",
        "restore",
        "takedown",
        "patch",
        "verify",
        "list_ids",
        "backfill",
        "rollout",
        "public_config",
        "corpus_stats",
    )
]
# A child imports the main module again, so what pytest imports is loaded too.
_CONTEXT.set_forkserver_preload([*_JOBS, "httpcore", "pytest", "ops.reports.html", "ops.sandbox"])
TIMEOUT_S = 120


class Forked:
    """A job whose files all go under `home`. `max_file_bytes` makes the system refuse a file that grows past it."""

    def __init__(self, job_type, sandbox, home, parameters, max_file_bytes=None):
        self._sandbox = sandbox
        self.folder = home / f"run-{len(list(home.glob('run-*')))}"
        self.folder.mkdir()
        variables = {"ENVIRONMENT": "dev", "XDG_STATE_HOME": str(home), **sandbox.variables}
        given = {**parameters, "run_dir": str(self.folder)}
        self.process = process_for(job_type, given, variables, home, max_file_bytes)

    def run(self):
        """Returns the exit code, which is minus the signal's number after a kill."""
        self.process.start()
        self.process.join(TIMEOUT_S)
        if self.process.is_alive():
            self.process.kill()
            raise TimeoutError(f"The run in {self.folder} didn't end in {TIMEOUT_S} s.")
        return self.process.exitcode

    def run_until_killed(self, match, skip=0):
        """SIGKILL the job once a matching request has landed. Returns whether it got that far."""

        def kill(request, forward):
            forward(request)
            self.process.kill()
            raise Hangup

        self._sandbox.faults.on(match, kill, skip=skip)
        code = self.run()
        self._sandbox.faults.clear()
        return code == -signal.SIGKILL

    @property
    def result(self):
        return RunFolder(self.folder).load()


def process_for(job_type, given, variables, home, max_file_bytes=None):
    return _CONTEXT.Process(target=_execute, args=(job_type, given, variables, home, max_file_bytes))


def _execute(job_type, given, variables, home, max_file_bytes):
    gc.freeze()  # or a collection would copy every page that is shared with the parent
    os.chdir(home)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a kill would leak
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if max_file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    sys.exit(job_type.execute(given, variables).result.status != "passed")
