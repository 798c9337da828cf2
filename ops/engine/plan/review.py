"""A reviewed plan: the run folder of a dry run that passed, which limits what a live run may change."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Self, TypeVar

from pydantic import Field, StringConstraints, model_validator

from ops.demi.selectors import SelectorResolver
from ops.engine.outcome import EngineOutcome, RunTotals
from ops.engine.plan.file import Plan
from ops.errors import OpsError, Refused
from ops.runs.folder import RunFolder
from ops.runs.id_file import read_id_file
from ops.runs.parameters import MaxSurplus, RunPath, Text, WritingParameters
from ops.runs.result import Result
from ops.runs.run import Run
from ops.runs.selectors import NAMES, SelectorParameters, Selectors


class PlannedParameters(WritingParameters, SelectorParameters):
    """What every job with a plan takes."""

    plan: RunPath | None = Field(
        default=None, description="The run folder of a reviewed dry run. Only its changes are made."
    )
    digest: Annotated[Text, StringConstraints(to_lower=True)] | None = Field(
        default=None, description="The digest that the approved report shows. Any other plan is refused."
    )
    max_surplus: MaxSurplus = None

    def decides(self, name: str) -> object:
        """Return a parameter's value, in the form in which a plan and a flag must agree on it."""
        return getattr(self, name)

    @model_validator(mode="after")
    def _digest_needs_a_plan(self) -> Self:
        if self.digest and not self.plan:
            raise ValueError("digest has no effect without plan")
        return self


P = TypeVar("P", bound=PlannedParameters)


def adopt_plan(
    run: Run, outcome: EngineOutcome, given: P, jobs: Collection[str], names: Collection[str]
) -> tuple[P, Plan | None, SelectorResolver]:
    """Return the parameters to run with, the reviewed plan and the selectors. A plan brings its values of `names`."""
    parameters = given
    plan = None
    selecting = SelectorResolver(run.services, Selectors.read(given))
    if given.plan:
        result = _passed_dry_run(run, RunFolder(given.plan), jobs)
        reviewed = type(outcome).of(result)
        plan = run.resources.enter_context(closing(Plan.open(given.plan)))
        _check_digest(plan.digest(), reviewed.digest, given)
        saved = reviewed.options or result.parameters
        selecting = SelectorResolver(
            run.services, selecting.selectors, Selectors.model_validate(saved), plan.ids_and_parents
        )
        shown = {name: result.parameters.get(name) for name in NAMES if getattr(given, name) is None}
        parameters = given.model_copy(update=_reviewed_values(saved, given, names) | shown)
        run.result.parameters = parameters.model_dump(mode="json")
        outcome.reviewed = RunTotals(run=str(given.plan), **dict(reviewed.planned or ()))
        outcome.narrows_the_plan = selecting.selectors != Selectors.model_validate(saved)
    outcome.options = parameters.model_dump(mode="json", include=set(names))
    outcome.options |= selecting.selectors.model_dump(mode="json", exclude_none=True)
    return parameters, plan, selecting


def adopt_keep_ids(run: Run, outcome: EngineOutcome, path: Path | None, plan: Path | None) -> frozenset[str]:
    """Return the ids to keep, and record them. A plan keeps its own, whatever has become of the file since."""
    if path is None:
        return frozenset()
    reviewed = type(outcome).of(RunFolder(plan).load()).keep_ids if plan else None
    if reviewed is None:  # there is no plan, or one of version 0.2, which recorded only the path
        keep = read_id_file(path)
    else:
        keep = frozenset(reviewed)
        with suppress(OpsError):  # the file may be gone, or on another machine
            if added := read_id_file(path) - keep:
                run.warn(f"Ids that {path} has gained since the review, and that are kept too: {len(added):,}.")
                keep |= added
    outcome.keep_ids = sorted(keep)
    return keep


def _passed_dry_run(run: Run, folder: RunFolder, jobs: Collection[str]) -> Result:
    result, path = folder.load(), folder.path
    if result.job not in jobs or result.live:
        wanted = " or ".join(job.replace("_", "-") for job in jobs)
        raise Refused(
            f"{path} is a {'live' if result.live else 'dry'} {result.job} run. The plan must be a dry {wanted}."
        )
    if result.status != "passed":
        raise Refused(f"The run in {path} didn't pass (it is {result.status}), so it has no plan to apply.")
    if result.account is None:
        raise Refused(f"The run in {path} had no COSMOS_ENDPOINT and compared nothing, so it has no plan to apply.")
    if result.target != run.target.key:
        raise Refused(f"The plan in {path} is for {result.target}, and this run is aimed at {run.target.key}.")
    return result


def _check_digest(found: str, shown: str | None, given: PlannedParameters) -> None:
    if shown not in (None, found):  # the first release recorded none
        raise Refused(
            f"The plan in {given.plan} has the digest {found}, but its report showed {shown}. "
            "It isn't the plan that was reviewed. Make a new dry run."
        )
    if given.digest not in (None, found):
        raise Refused(f"The plan in {given.plan} has the digest {found}, not {given.digest}. Check which was approved.")


def _reviewed_values(
    saved: Mapping[str, object], given: PlannedParameters, names: Collection[str]
) -> dict[str, object]:
    reviewed = given.parse({name: saved[name] for name in names if saved.get(name) is not None} | {"plan": given.plan})
    for name in given.model_fields_set.intersection(names):
        asked, shown = given.decides(name), reviewed.decides(name)
        if asked != shown:
            raise Refused(
                f"{name} is given as {asked}, but the plan was reviewed with {shown}. "
                "Leave it out, or review again with the new value."
            )
    return {name: getattr(reviewed, name) for name in names}
