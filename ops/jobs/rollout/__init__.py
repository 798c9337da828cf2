"""The search rollout: apply definitions, watch the indexer, and say which steps an environment still needs."""

from ops.jobs.rollout.action import RolloutParameters
from ops.jobs.rollout.job import Rollout

__all__ = ["Rollout", "RolloutParameters"]
