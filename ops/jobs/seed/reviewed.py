"""A reviewed plan: the run folder of a dry run that passed, which limits what a live run may change."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from ops.engine.describe import differences
from ops.engine.ledger import Ledger
from ops.engine.plan import Plan
from ops.errors import Refused
from ops.jobs.seed.parameters import STAGES, SeedParameters
from ops.model.approval import approved_part
from ops.model.changes import Change, differing_fields
from ops.runs.folder import RunFolder
from ops.runs.run import Run

# What decides a plan's content. The rest may differ between the review and the live run.
REVIEWED_PARAMETERS = ("only", "limit_documents", "reconcile", "max_surplus", "keep_ids", "include_unpublished")


class Approval:
    """Without a reviewed plan, everything is approved."""

    def __init__(self, reviewed: Plan | None = None) -> None:
        self._reviewed = reviewed

    def allows(self, change: Change) -> bool:
        """Whether the plan has this kind of change to this row. It is for moves and deletes, which can't be split."""
        if self._reviewed is None:
            return True
        shown = self._reviewed.find(change.container, change.id, change.partition)
        return shown is not None and shown.action == change.action

    def trim(self, change: Change, ledger: Ledger) -> Change | None:
        """The approved part of a change. The rest is listed as deferred."""
        if self._reviewed is None:
            return change
        part = approved_part(change, self._reviewed.find(change.container, change.id, change.partition))
        if part is None:
            ledger.defer(change, f"would be {change.action}")
        elif deferred := differing_fields(part.row, change.row):
            ledger.defer(change, differences(change, deferred))
        return part

    def to_write(self, change: Change, ledger: Ledger) -> Change | None:
        """The approved part of a create or an update, unless that leaves the row as it is."""
        part = self.trim(change, ledger) if change.existing is None or change.fields else None
        return part if part and (part.existing is None or part.fields) else None


def adopt_plan(run: Run, given: SeedParameters, path: Path) -> tuple[SeedParameters, Approval]:
    """The parameters of the reviewed run, and its approval."""
    result = RunFolder(path).load()
    if result.job not in ("seed", "reconcile_review") or result.live:
        kind = f"{'live' if result.live else 'dry'} {result.job}"
        raise Refused(f"{path} is a {kind} run. A plan comes from a dry seed or a reconcile review.")
    if result.status != "passed":
        raise Refused(f"The run in {path} didn't pass (it is {result.status}), so it has no plan to apply.")
    if result.account is None:
        raise Refused(f"The run in {path} had no COSMOS_ENDPOINT and compared nothing, so it has no plan to apply.")
    if result.target != run.target.key:
        raise Refused(f"The plan in {path} is for {result.target}, and this run is aimed at {run.target.key}.")

    saved = {name: value for name, value in result.details["options"].items() if value is not None}
    reviewed = SeedParameters.parse(saved)
    for name in REVIEWED_PARAMETERS:
        asked, shown = getattr(given, name), getattr(reviewed, name)
        if name in given.model_fields_set and asked != (shown or STAGES if name == "only" else shown):
            raise Refused(
                f"{name} is given as {asked}, but the plan was reviewed with {shown}. "
                "Leave it out, or review again with the new value."
            )
    plan = run.resources.enter_context(closing(Plan.open(path)))
    run.result.details["reviewed"] = {"run": str(path), **result.details["planned"]}
    return given.model_copy(update={name: getattr(reviewed, name) for name in REVIEWED_PARAMETERS}), Approval(plan)
