"""What earlier runs on this target say, so that `status` leads through a dry run before it offers a live one."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from ops.runs.result import Result
from ops.runs.run import Run

REVIEW_LASTS = timedelta(days=3)


class EarlierRuns:
    def __init__(self, run: Run) -> None:
        now = run.result.started_at
        self._newest_first = [result for result in run.earlier_runs() if now - result.started_at < REVIEW_LASTS]

    def last(self, job: str, **parameters: Any) -> Result | None:
        return next((result for result in self._matching(job, parameters) if result.status != "refused"), None)

    def reviewed_plan(self, job: str, **parameters: Any) -> tuple[str, ...]:
        """The flags that hold a live run to the last dry run. Empty if that has no plan, or it was refused."""
        for result in self._matching(job, parameters):
            if result.status == "refused" and result.parameters.get("plan"):
                break
            if result.status != "refused":
                plan = result.details.get("plan") or result.parameters.get("plan")
                return ("--plan", plan, "--digest", result.details["digest"]) if plan else ()
        return ()

    def _matching(self, job: str, parameters: dict[str, Any]) -> Iterator[Result]:
        """A parameter that a run didn't have counts as empty, or off."""
        for result in self._newest_first:
            given = result.parameters
            if result.job == job and all((given.get(name) or None) == (v or None) for name, v in parameters.items()):
                yield result

    def clear_to_write(self, job: str, **parameters: Any) -> bool:
        """After a dry run that passed, or to finish a live run that began to write and didn't."""
        last = self.last(job, **parameters)
        if last is None:
            return False
        if last.live:
            return last.began_writing and last.status != "passed"
        was_premature = any(check["passed"] is False for check in last.details.get("orderChecks", ()))
        return last.status == "passed" and (not was_premature or bool(last.parameters.get("skip_order_checks")))
