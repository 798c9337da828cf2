"""One module or package a job."""

from __future__ import annotations

import importlib
from typing import Any

from ops.runs.job import Job


def job_named(name: str) -> type[Job[Any]]:
    """Import the job. That is done on demand, so that a command pays only for its own job's imports."""
    job_type: type[Job[Any]] = getattr(importlib.import_module(f"ops.jobs.{name}"), name.title().replace("_", ""))
    return job_type
