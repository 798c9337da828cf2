"""Recover: give documents the text that they lack, from a backup, the team's dump or the chunks index."""

from ops.jobs.recover.job import Recover

__all__ = ["Recover"]
