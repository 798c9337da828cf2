"""The chunk backfill: copy every document's parent fields onto its chunks, and delete orphaned index rows."""

from ops.jobs.backfill.job import Backfill
from ops.jobs.backfill.parameters import BackfillParameters

__all__ = ["Backfill", "BackfillParameters"]
