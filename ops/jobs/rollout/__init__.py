"""The search rollout: apply definitions, watch the indexer, and say where an environment stands."""

from ops.jobs.rollout.job import Rollout
from ops.jobs.rollout.parameters import RolloutParameters

__all__ = ["Rollout", "RolloutParameters"]
