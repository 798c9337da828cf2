"""Bringing back a project that a run deleted just as the app filed a document under it.

The run would have put the project back at once, but it was cut off. Its journal has the row.
"""

from __future__ import annotations

from collections.abc import Collection
from contextlib import closing, suppress

from ops.engine.journal import Journal
from ops.engine.plan.file import Plan
from ops.errors import Refused
from ops.model.rows import Row, without_system_fields
from ops.runs.outcome import JobOutcome
from ops.runs.run import Run


def lost_projects(run: Run, missing: Collection[str], plan: Plan) -> dict[str, Row | None]:
    """Return, by id, each `missing` project whose documents stay, with its row if a journal here has that."""
    rows = run.services.container("documents").among("projectId", missing, "c.id, c.projectId")
    return {
        id: _journalled_row(run, id) for id in sorted({row["projectId"] for row in rows if not plan.takes_away(row)})
    }


def _journalled_row(run: Run, id: str) -> Row | None:
    for earlier in run.earlier(JobOutcome, "seed", "restore"):
        if earlier.result.status != "passed" and Journal.is_in(earlier.folder.path):
            with suppress(Refused), closing(Journal.open(earlier.folder.path)) as journal:
                if deletes := [entry.before for entry in journal.history("projects", id) if entry.after is None]:
                    return without_system_fields(deletes[-1] or {})
    return None
