import pytest

from ops.jobs.backup import walk
from ops.sandbox import Corpus
from tests import world

TINY = Corpus(documents=24, projects=8, largest_project_share=0.4)


@pytest.fixture
def demi(open_sandbox):
    """A small DEMI that agrees with Eagle."""
    return open_sandbox("current", TINY)


@pytest.fixture
def unseeded(open_sandbox):
    """Another environment, with the same Eagle and no rows."""
    return open_sandbox("empty", TINY)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def ids(demi):
    """Public documents of project 1 that have several chunks each."""
    return [id for id in world.extracted(demi) if len(world.chunks(demi, id)) > 1 and world.public_sees(demi, id)]


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(walk, "CHUNKS_IN_A_FILE", 30)
