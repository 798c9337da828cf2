"""The one command that mends what an explain found."""

from __future__ import annotations

from collections.abc import Sequence

from ops.jobs.verify.eagle import selector_of
from ops.jobs.verify.findings import Finding
from ops.jobs.verify.inspection import Inspection
from ops.runs.run import Run


def advise(run: Run, inspection: Inspection, id: str, findings: Sequence[Finding], flags: list[str]) -> bool:
    """Suggest what mends the worst finding that anything does, and return whether there is one. It gets the `flags`."""
    mendable = [each for each in findings if each.problem.mender != "person"]
    if inspection.has_missed_eagle:  # then a verify only hides
        mendable = [each for each in mendable if each.problem.may_expose]
    if mendable:
        _suggest_the_mend(run, id, mendable, flags)
    elif advice := next((each.problem.advice for each in findings if each.problem.advice), ""):
        run.suggest(f"{advice}.")
    elif inspection.unknowns:
        run.suggest("Mend what couldn't be read.")
    else:
        return False
    return True


def _suggest_the_mend(run: Run, id: str, findings: list[Finding], flags: list[str]) -> None:
    """Suggest the first finding's command. Only a change to one row and what is under it is offered live."""
    job = findings[0].problem.mender
    its = [each for each in findings if each.problem.mender == job]
    parents = [selector_of(each) for each in its if each.container == "projects" or selector_of(each) != each.id]
    scope = ("--ids", parents[0] if parents else id, *flags)
    if job == "reconcile_review":
        run.suggest("Review its delete. The review gives the command that makes it:", job, *scope)
    elif job == "recover":
        run.suggest(f"See what text can come back. {its[0].problem.advice}.", job, "--ids", id)
    elif its[0].container == "boundaries":
        run.suggest("See what a seed would change in the boundaries:", job, "--only", "boundaries")
    elif parents or any(each.id != id for each in its):
        note = "This reaches other rows too, so it begins with a dry run. That gives the command that mends it:"
        run.suggest(note, job, *scope)
    else:
        run.suggest("This mends it. Leave out --live to see the changes first:", job, "--live", *scope)
