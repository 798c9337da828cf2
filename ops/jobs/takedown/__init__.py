"""Takedown: hide documents and projects from the public, and hold them there."""

from ops.jobs.takedown.job import Takedown

__all__ = ["Takedown"]
