"""Patch: set or remove fields on the rows of one container, as a rule file says."""

from ops.jobs.patch.edits import REMOVE
from ops.jobs.patch.job import Patch

__all__ = ["REMOVE", "Patch"]
