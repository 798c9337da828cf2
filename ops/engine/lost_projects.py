"""A project that a run deleted just as the app filed a document under it, and was cut off before putting back."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import closing, suppress

from ops.engine.journal import Journal
from ops.engine.plan import Plan
from ops.errors import Refused
from ops.model.changes import Change
from ops.model.rows import Row, without_system_fields
from ops.runs.outcome import JobOutcome
from ops.runs.run import Run


def projects_to_put_back(run: Run, missing: Collection[str], plan: Plan) -> Iterator[Change]:
    """Yield each of the `missing` projects whose documents stay, as that run's journal has it: hidden, and marked."""
    documents = run.services.container("documents")
    rows = documents.among("projectId", missing, "c.id, c.projectId")
    parents = sorted({row["projectId"] for row in rows if not plan.takes_away(row)})
    unknown = []
    for id in parents:
        if row := _deleted_by_a_cut_off_run(run, id):
            yield Change("projects", None, without_system_fields(row))
        else:
            unknown.append(id)
    if unknown:
        run.warn(
            f"Projects that have documents and no row: {', '.join(unknown[:5])}{' and more' * (len(unknown) > 5)}. "
            "Their documents stay hidden. If a run on another machine deleted one, restore that run."
        )


def _deleted_by_a_cut_off_run(run: Run, id: str) -> Row | None:
    for earlier in run.earlier(JobOutcome, "seed", "restore"):
        if earlier.result.status != "passed" and Journal.is_in(earlier.folder.path):
            with suppress(Refused), closing(Journal.open(earlier.folder.path)) as journal:
                if deletes := [entry for entry in journal.history("projects", id) if entry.after is None]:
                    return deletes[-1].before
    return None
