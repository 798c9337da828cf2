"""`rollout status`: steps.py judges each step, advice.py chooses a command, and action.py reports both."""
