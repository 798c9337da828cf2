"""Reading the earlier runs on this target, so that `status` offers a live run only after its dry run."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from ops.demi.order_checks import OrderCheck
from ops.model.chunks import ParentFields
from ops.runs.outcome import JobOutcome, SavedRun
from ops.runs.result import Part
from ops.runs.run import Run

REVIEW_LASTS = timedelta(days=3)
_UNSCOPED = dict.fromkeys(("project", "ids", "exclude"))


class _ListIdsCounters(Part):
    scanned: int | None = None
    unmatched: int | None = None


class _EarlierOutcome(JobOutcome):
    """The fields that `status` reads from the outcome of a list-ids, a backfill or an apply."""

    counters: _ListIdsCounters = _ListIdsCounters()
    digest: str | None = None
    order_checks: tuple[OrderCheck, ...] = ()
    parent_fields: ParentFields | None = None  # a run that didn't record them doesn't count as a review

    @property
    def read_another_eagle(self) -> bool:
        """Whether most of the stored documents were unknown to the Eagle that a list-ids read."""
        return (self.counters.unmatched or 0) * 2 > (self.counters.scanned or 0)


_Earlier = SavedRun[_EarlierOutcome]


class EarlierRuns:
    """The recent runs that covered the whole corpus."""

    def __init__(self, run: Run) -> None:
        self._fields = run.target.settings.parent_fields
        found = run.earlier(_EarlierOutcome, "list_ids", "backfill", "rollout")
        self._newest_first = [each for each in found if run.result.started_at - each.result.started_at < REVIEW_LASTS]

    def list_ids_read_another_eagle(self) -> bool:
        last = _last(self._matching("list_ids"))
        return last is not None and last.outcome.read_another_eagle

    def list_ids_has_finished(self) -> bool:
        last = _last(self._matching("list_ids", live=True))
        return last is not None and last.result.status == "passed" and not last.outcome.read_another_eagle

    def list_ids_plan(self) -> tuple[str, ...]:
        return _plan_flags(self._matching("list_ids"))

    def apply_plan(self, **parameters: Any) -> tuple[str, ...]:
        applies = self._matching("rollout", action="apply", **parameters)
        return _plan_flags([each for each in applies if each.outcome.parent_fields == self._fields])

    def backfill_is_reviewed(self, *, force: bool) -> bool:
        """Say whether the last backfill had our parent fields, passed its order checks, and calls for a live run."""
        last = _last(self._matching("backfill", force=force, pending=False))
        if last is None or last.outcome.parent_fields != self._fields:
            return False
        was_in_order = all(check.passed is not False for check in last.outcome.order_checks)
        return (was_in_order or bool(last.result.parameters.get("skip_order_checks"))) and _leads_to_a_live_run(last)

    def _matching(self, job: str, **parameters: Any) -> list[_Earlier]:
        """Return the job's runs with these parameters. A parameter that a run didn't record counts as empty or off."""
        wanted = _UNSCOPED | parameters
        return [
            each
            for each in self._newest_first
            if each.result.job == job
            and all((each.result.parameters.get(name) or None) == (value or None) for name, value in wanted.items())
        ]


def _last(runs: list[_Earlier]) -> _Earlier | None:
    return next((each for each in runs if each.result.status != "refused"), None)


def _leads_to_a_live_run(earlier: _Earlier) -> bool:
    """Say whether this is a dry run that passed, or a live run that began to write and didn't finish."""
    passed = earlier.result.status == "passed"
    return earlier.result.began_writing and not passed if earlier.result.live else passed


def _plan_flags(runs: list[_Earlier]) -> tuple[str, ...]:
    """Return the flags that apply the latest reviewed plan, or none if there is no plan or a live run refused it."""
    last = next((each for each in runs if each.result.status != "refused" or each.result.parameters.get("plan")), None)
    if last is None or not _leads_to_a_live_run(last):
        return ()
    given = last.result.parameters
    plan = given.get("plan") if last.result.live else str(last.folder.path)
    digest = given.get("digest") if last.result.live else last.outcome.digest
    return ("--plan", plan, "--digest", digest) if plan and digest else ()
