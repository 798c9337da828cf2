"""The working folders that release 0.1.0 left, as record.py made them."""

import hashlib
import json
import os
import shutil
import tarfile
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import time_machine

PLACEHOLDER = b"/recorded"


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def upgrade(scenes, tmp_path, monkeypatch):
    """`upgrade(scene)` puts that scene in the current folder, an hour after it was recorded, and returns its facts."""
    here = tmp_path.resolve()
    monkeypatch.delenv("DEMI_RUNS_DIR")
    monkeypatch.delenv("DEMI_SANDBOX_DIR")

    def enter(scene):
        shutil.copytree(scenes / scene, here, dirs_exist_ok=True)
        _as_if_recorded_in(here)
        facts = json.loads((here / "facts.json").read_bytes())
        stack.enter_context(time_machine.travel(datetime.fromisoformat(facts["recorded_at"]) + timedelta(hours=1)))
        return facts

    with ExitStack() as stack:
        stack.callback(os.umask, os.umask(0o077))  # a notebook sets it for the whole process
        yield enter


def _as_if_recorded_in(folder):
    """A run's target names its sandbox's folder, and the state folder is named by a hash of the target."""
    for path in folder.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(PLACEHOLDER, bytes(folder)))
    digest = hashlib.sha256(f"sandbox {folder}/.sandbox demi".encode()).hexdigest()
    for state in list(folder.glob(".sandbox/state/*")):
        state.rename(state.with_name(f"sandbox-{digest[:12]}"))
