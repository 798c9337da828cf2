"""Patch: set fields on the rows of one container, as a rule file says."""

from ops.jobs.patch.job import Patch

__all__ = ["Patch"]
