"""A live run beside other runs: the dry run that was reviewed, and the earlier live runs whose work it continues."""

from __future__ import annotations

from itertools import takewhile

from ops.engine.account.lists import Account
from ops.engine.outcome import EngineOutcome, RunTotals
from ops.engine.plan.file import Plan
from ops.model.naming import row_cells
from ops.runs.run import Run

_NARROWING = "It makes the row less visible, which needs no review"
_BEGUN_EARLIER = "It finishes what an earlier run began"


def list_unreviewed(account: Account, plan: Plan, reviewed: Plan) -> dict[str, dict[str, int]]:
    """List the planned changes that the review didn't show, and return their counts by container and action."""
    counts: dict[str, dict[str, int]] = {}
    for change in plan.changes():
        shown = reviewed.find(change.container, change.id, change.partition)
        if not change.is_noop and (shown is None or shown.is_noop or shown.action != change.action):
            by_action = counts.setdefault(change.container, {})
            by_action[change.action] = by_action.get(change.action, 0) + 1
            cells = row_cells(change.container, change.row, change.before)
            why = _NARROWING if change.action == "updated" else _BEGUN_EARLIER
            account.add_to("unreviewed", "Changes that the review didn't show", ("Why",), *cells, why)
    return counts


def runs_continued_by(run: Run, outcome: EngineOutcome) -> list[RunTotals]:
    """Return, newest first, the earlier live runs that wrote part of the same work, each with what it landed.

    They applied the same plan. Without a plan, they had the same command and didn't pass, and no run has since.
    """
    result = run.result
    wrote = [each for each in run.earlier(type(outcome), result.job) if each.result.began_writing]
    if reviewed := outcome.reviewed:
        found = [each for each in wrote if each.outcome.reviewed and each.outcome.reviewed.run == reviewed.run]
    else:
        same = (each for each in wrote if each.result.rerun_command == result.rerun_command)
        found = list(takewhile(lambda each: each.result.status != "passed", same))
    return [
        RunTotals(run=str(each.folder.path), **dict(each.outcome.landed or ()))
        for each in found
        if each.outcome.landed is None or not each.outcome.landed.is_empty
    ]
