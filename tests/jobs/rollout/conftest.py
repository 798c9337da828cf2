import json
from pathlib import Path

import pytest

from ops.jobs.rollout import applier, watch
from ops.sandbox import Corpus
from ops.sandbox.search import demi

TINY = Corpus(documents=24, projects=10)


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(applier, "PAUSES_S", (0, 0, 0))
    monkeypatch.setattr(applier, "PATIENCE_S", 0.05)
    monkeypatch.setattr(watch, "GIVE_UP_S", 0.05)
    monkeypatch.setattr(watch, "FIRST_POLL_S", 0.005)


@pytest.fixture
def aged(open_sandbox):
    return open_sandbox("aged", TINY)


@pytest.fixture
def current(open_sandbox):
    return open_sandbox("current", TINY)


@pytest.fixture
def outdated(aged):
    """Its definitions folder predates the parent fields too."""
    folder = Path(aged.variables["SEARCH_DEFINITIONS_DIR"])
    for kind, definition in demi.definitions(rolled_out=False, connection_string=None):
        (folder / kind / f"{definition['name']}.json").write_text(json.dumps(definition))
    return aged
