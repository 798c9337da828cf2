"""The run folder. It holds rows that aren't public, so it is private to its owner."""

from __future__ import annotations

import errno
import itertools
import os
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self, get_args

from filelock import FileLock, Timeout
from pydantic import ValidationError

from ops.clients.decoding import read_json
from ops.errors import OpsError, Refused
from ops.runs import origin
from ops.runs.catalog import JOBS
from ops.runs.disk import NO_LOCKS, why_unfit_for_runs
from ops.runs.files import replace_file
from ops.runs.paths import read_path, shared_folder
from ops.runs.result import FORMAT, Result
from ops.runs.tables import encodable
from ops.runs.target import REAL_ENVIRONMENTS

# The process that does the work, and the command, which is there from before that one starts until after it ends.
Process = Literal["running", "launching"]
MOVE_THE_RUNS = "Point DEMI_RUNS_DIR at a folder on a local disk, and copy reports to the share afterwards."


def runs_root(variables: Mapping[str, str] = os.environ) -> Path:
    return shared_folder(variables, "DEMI_RUNS_DIR", "runs")


def first_result(job: str, given: Mapping[str, Any], variables: Mapping[str, str]) -> Result:
    """Return the result with which a run begins, before its parameters are validated."""
    named = str(given.get("environment") or variables.get("ENVIRONMENT") or "sandbox").strip().lower()
    environment = named if named in ("sandbox", *REAL_ENVIRONMENTS) else None
    return Result(
        job=job,
        environment=environment,
        user=encodable(origin.user()),
        host=platform.node(),
        version=origin.version(),
        note=encodable(str(given.get("note") or "").strip()) or None,
        started_at=datetime.now(UTC),
        alert_counts=dict.fromkeys(JOBS[job].alert_counts if job in JOBS else ()),
    )


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def begin(cls, job: str, given: Mapping[str, Any], variables: Mapping[str, str]) -> tuple[Self, Result]:
        """Make the folder and its result.json. This comes before validation, so that a refusal has a report too."""
        result = first_result(job, given, variables)
        try:
            if asked := str(given.get("run_dir") or "").strip():
                folder = cls(read_path("run_dir", asked))
                folder._claim(job)
            else:
                name = f"{result.started_at:%Y%m%dT%H%M%SZ}-{job}-{result.environment or 'unknown'}"
                folder = cls(_new_folder(runs_root(variables), name))
            folder.save(result)
        except OSError as error:
            raise Refused(f"Can't make the run folder {error.filename}: {error.strerror}.") from error
        return folder, result

    def _claim(self, job: str) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _require_fit_for_runs(self.path, "Give run_dir a folder on a local disk.")
        if not any(self.path.iterdir()):
            if self.path.stat().st_mode & 0o077:
                self.path.chmod(0o700)
        elif self.result_file.exists():
            earlier = self.load()
            made_for_us = (earlier.job, earlier.status, earlier.pid) == (job, "running", None)
            if not made_for_us:
                raise Refused(f"{self.path} already holds a run, whose plan and journal must stay. Name a new folder.")

    @property
    def result_file(self) -> Path:
        return self.path / "result.json"

    @property
    def report_file(self) -> Path:
        return self.path / "report.html"

    @property
    def stop_file(self) -> Path:
        """The file by which the command stops its run. Unlike a signal, it reaches a kernel that is still starting."""
        return self.path / ".stop"

    def save(self, result: Result, *, is_progress: bool = True) -> None:
        """Write result.json. Unless this `is_progress` of the run itself, the time of its last save stays."""
        if is_progress:
            result.saved_at = datetime.now(UTC)
        replace_file(self.result_file, result.model_dump_json(indent=1).encode())

    def load(self) -> Result:
        if not self.result_file.is_file():
            raise Refused(f"{self.path} isn't a run folder: it has no result.json.")
        content = read_json(self.result_file)
        if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
            raise Refused(f"{self.result_file} has format {content['format']}, which needs a newer demi-ops.")
        try:
            return Result.model_validate(content)
        except ValidationError as error:
            raise Refused(f"{self.result_file} isn't the result of a demi-ops run.") from error

    def presence(self, of: Process = "running") -> FileLock:
        """Return the lock that a process holds while it lives. The system releases it however the process dies."""
        return FileLock(self.path / f".{of}", thread_local=False)

    def is_alive(self) -> bool:
        return any(_is_held(self.presence(of)) for of in get_args(Process))


def _is_held(lock: FileLock) -> bool:
    if not Path(lock.lock_file).exists():
        return False
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP):
            raise
        folder = Path(lock.lock_file).parent
        raise Refused(f"The file system of {folder} {NO_LOCKS}. Copy that folder to a local disk.") from error


def _require_fit_for_runs(folder: Path, remedy: str) -> None:
    if reason := why_unfit_for_runs(folder):
        raise Refused(f"The file system of {folder} {reason}. {remedy}")


def _new_folder(root: Path, name: str) -> Path:
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    _require_fit_for_runs(root, MOVE_THE_RUNS)
    for number in itertools.count(1):
        path = root / (name if number == 1 else f"{name}-{number}")
        try:
            path.mkdir(mode=0o700)
        except FileExistsError:
            continue
        break
    return path


def folders_in(root: Path) -> list[RunFolder]:
    return [RunFolder(path.parent) for path in sorted(root.glob("*/result.json"))]


def runs_in(root: Path) -> list[tuple[RunFolder, Result]]:
    """Return the readable runs under `root`, newest first."""
    runs = []
    for folder in folders_in(root):
        with suppress(OpsError, OSError):
            runs.append((folder, folder.load()))
    return sorted(runs, key=lambda run: run[1].started_at, reverse=True)
