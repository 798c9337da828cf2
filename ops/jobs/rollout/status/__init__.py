"""`rollout status`: steps.py judges each step, and action.py reports them and advises on the next."""
