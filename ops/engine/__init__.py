"""The only code that writes rows. A job says what rows should be, and the engine decides whether they may be written.

This module is all that other packages import. Begin reading at job.py.
"""

from ops.engine.account.dead_runs import account_for_dead_run
from ops.engine.apply.orphans import OrphanDeleter
from ops.engine.apply.restamp.restamper import Restamper
from ops.engine.job import PlannedJob
from ops.engine.journal import Entry, Journal
from ops.engine.outcome import ActionCounters, EngineOutcome, Totals
from ops.engine.plan.draft import Draft
from ops.engine.plan.eagle_diff import EagleDiff, compare_with_eagle
from ops.engine.plan.file import Plan
from ops.engine.plan.review import PlannedParameters
from ops.engine.policy import Policies

__all__ = [
    "ActionCounters",
    "Draft",
    "EagleDiff",
    "EngineOutcome",
    "Entry",
    "Journal",
    "OrphanDeleter",
    "Plan",
    "PlannedJob",
    "PlannedParameters",
    "Policies",
    "Restamper",
    "Totals",
    "account_for_dead_run",
    "compare_with_eagle",
]
