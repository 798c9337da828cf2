"""`rollout status`: where an environment stands on each step, and the one command to run next. It only reads Azure."""

from ops.jobs.rollout.status.steps import StatusCheck

__all__ = ["StatusCheck"]
