"""The working folders that each release left, as script/record-release made them. A test names its `release`."""

import hashlib
import json
import os
import shutil
import tarfile
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import pytest
import time_machine

pytest.register_assert_rewrite("tests.release.helpers")

PLACEHOLDER = b"/recorded"


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """`unpacked(release)` is the folder of that release's scenes."""

    @cache
    def folder(release):
        destination = tmp_path_factory.mktemp("release")
        with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4
            archive.extractall(destination)
        return destination

    return folder


@pytest.fixture
def scenes(unpacked, release):
    return unpacked(release)


@pytest.fixture
def upgrade(scenes, tmp_path, monkeypatch, skips_the_sockets):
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
    for plan in folder.glob("runs/*/plan.json"):
        _renew_digest(plan)
    digest = hashlib.sha256(f"sandbox {folder}/.sandbox demi".encode()).hexdigest()
    for state in list(folder.glob(".sandbox/state/*")):
        state.rename(state.with_name(f"sandbox-{digest[:12]}"))


def _renew_digest(plan):
    """A rollout's plan names the target too, and its digest is a hash of the file."""
    result = plan.with_name("result.json")
    recorded = json.loads(result.read_bytes())["details"]["digest"]
    result.write_text(result.read_text().replace(recorded, hashlib.sha256(plan.read_bytes()).hexdigest()[:12]))
