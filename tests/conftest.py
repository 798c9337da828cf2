"""Every test gets its own folders and no service variable, so that the suite is safe on a devbox."""

import gc
import os
import shutil
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import hypothesis
import pytest

from ops.jobs.verify import inspection
from ops.runs import services
from ops.runs.settings import Settings
from ops.sandbox import Corpus, Sandbox
from tests.direct import partition_ranges_kept, skip_the_sockets
from tests.keyless import as_devbox, serve_keyless, tls  # noqa: F401

SMALL = Corpus(documents=44, projects=10, largest_project_share=0.3)  # enough to give the twin two documents
LARGE = Corpus(documents=120, projects=10)  # for tests marked large_corpus
THROUGH_SOCKETS = (
    "tests/clients",
    "tests/contract",
    "tests/sandbox",
    "tests/cli",
    "tests/jobs/doctor/test_whole_run.py",
    "tests/runs/test_job.py::test_a_stalled_request",
)

# The same examples in every run, so that a failure comes from a change and not from a draw.
hypothesis.settings.register_profile("repeatable", derandomize=True)
hypothesis.settings.load_profile("repeatable")


gc.set_threshold(100_000, 100)  # the tests make little garbage that only a collection finds


def pytest_collection_finish():
    gc.freeze()  # or each collection of garbage walks every module and test again


def _with_room_for_frames(work):
    work()


# CPython keeps frames in blocks of 16 KB, and maps and unmaps one whenever a call crosses into it, which the SDKs' deep
# calls do all the time. A frame of this size makes it map one large block instead.
_with_room_for_frames.__code__ = _with_room_for_frames.__code__.replace(co_stacksize=2**17)


def pytest_runtest_setup(item):
    item.runtest = partial(_with_room_for_frames, item.runtest)


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower() in Settings.model_fields or name.startswith(("AZURE", "Azure", "CHUNK_RESTAMP")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ENVIRONMENT", "sandbox")
    monkeypatch.setenv("DEMI_RUNS_DIR", str(tmp_path / "runs"))
    monkeypatch.setenv("DEMI_SANDBOX_DIR", str(tmp_path / "embedded"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "without"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inspection, "PAUSE_S", 0)
    monkeypatch.setattr(services, "AZURE_RETRY", replace(services.AZURE_RETRY, first_wait_s=1e-6))
    monkeypatch.setattr(services, "WEB_RETRY", replace(services.WEB_RETRY, first_wait_s=1e-6))


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """`template(stored, corpus)` is the folder of a built sandbox, to copy."""
    built = {}

    def folder(stored, corpus=SMALL):
        if (stored, corpus) not in built:
            built[stored, corpus] = tmp_path_factory.mktemp("template") / "sandbox"
            with Sandbox(built[stored, corpus], corpus, stored) as sandbox:
                if corpus == SMALL:
                    _drop_unused_labels(sandbox)
        return built[stored, corpus]

    return folder


def _drop_unused_labels(sandbox):
    """Every seed and verify reads all of them, and they would be most of a small corpus's rows."""
    used = str([list(sandbox.eagle.rows(dataset)) for dataset in ("Project", "Document", "RecentActivity")])
    for dataset in ("List", "Organization"):
        for id in [row["_id"] for row in sandbox.eagle.rows(dataset) if row["_id"] not in used]:
            sandbox.eagle.delete(dataset, id)
            if sandbox.cosmos.get("lists", id, dataset):
                sandbox.cosmos.delete("lists", id, dataset)


@pytest.fixture
def skips_the_sockets(monkeypatch, request):
    """Skip them unless the test is in THROUGH_SOCKETS, and say which."""
    if skips := not request.node.nodeid.startswith(THROUGH_SOCKETS):
        skip_the_sockets(monkeypatch)
    return skips


@pytest.fixture
def open_sandbox(template, tmp_path, skips_the_sockets, request):
    """`open_sandbox(stored, corpus)` is a running sandbox of the test's own, whose replica lags."""
    numbers = count()
    usual = LARGE if request.node.get_closest_marker("large_corpus") else SMALL

    def start(stored, corpus=usual):
        folder = shutil.copytree(template(stored, corpus), tmp_path / f"sandbox-{next(numbers)}")
        sandbox = running.enter_context(Sandbox(folder, record=True, lagging_replica=True))
        if skips_the_sockets:
            running.enter_context(partition_ranges_kept(sandbox))
        return sandbox

    with ExitStack() as running:
        yield start


@pytest.fixture
def empty(open_sandbox):
    """Eagle has a corpus, and DEMI has no rows."""
    return open_sandbox("empty")


@pytest.fixture
def aged(open_sandbox):
    """DEMI was filled by an older seed, before the parent fields existed."""
    return open_sandbox("aged")


@pytest.fixture
def current(open_sandbox):
    """DEMI agrees with Eagle, and search is rolled out."""
    return open_sandbox("current")
