"""What Eagle has lost, and what deleting it would take away, for a reviewer."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping

from ops.clients.search import literal
from ops.engine import Draft, EagleDiff, Plan
from ops.errors import Failed
from ops.jobs.seed.outcome import Losses
from ops.jobs.seed.parameters import SeedParameters
from ops.model.changes import Note
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.rows import Row
from ops.runs.run import Run

MAX_ROWS_MEASURED = 5000  # each costs two requests


def report_undeleted(run: Run, draft: Draft, options: SeedParameters, diff: EagleDiff, half_deleted: list[Row]) -> int:
    """In a plain seed, warn of the documents that a reconcile would delete. Return how many are half deleted."""
    review = run.command("reconcile_review", *options.flags(only=("keep_ids", "project", "ids", "exclude")))
    advice = f"A plain seed deletes nothing. To review their delete: {review}"
    if diff.denied:
        run.warn(f"Documents to cap at staff, since Eagle no longer serves them: {len(diff.denied):,}. {advice}")
    table = run.table("half_deleted", "Hidden documents whose delete was cut off", ROW_COLUMNS)
    for row in half_deleted:
        table.add(*row_cells("documents", row))
        draft.note(Note("documents", row, "Its delete was cut off, and a reconcile finishes it", "blocked"))
    if half_deleted:
        run.warn(f"{table.summary.title}: {len(half_deleted):,}. {advice}")
    return len(half_deleted)


def list_by_project(run: Run, projects: Mapping[str, Row], stored: Counter[object], surplus: Counter[object]) -> None:
    """List the projects that would lose documents. `stored` and `surplus` count documents by their projectId."""
    columns = ("Project", "Name", "Surplus documents", "Stored documents", "Note")
    emptied = []
    for id in sorted(surplus, key=lambda id: -surplus[id] / stored[id]):
        project = projects.get(str(id))
        name = row_cells("projects", project)[2] if project else "a notification or unknown project"
        note = "LOSES ALL ITS DOCUMENTS" if surplus[id] == stored[id] else ""
        run.table("surplus_by_project", "Surplus by project", columns).add(str(id), name, surplus[id], stored[id], note)
        emptied += [f"{name} ({id})"] if note else []
    if emptied:
        more = f", and {len(emptied) - 3:,} more" if len(emptied) > 3 else ""
        run.warn(f"Every document would be deleted from {', '.join(emptied[:3])}{more}.")


def measure(run: Run, plan: Plan) -> Losses:
    """Count the chunks and index rows of each planned delete. What can't be read is unknown."""
    table = run.table("losses", "Each row, and what would go with it", (*ROW_COLUMNS, "Chunks", "Index rows"))
    totals: dict[str, int | None] = {"chunks": 0, "indexRows": 0}
    can_search = run.services.has_search
    deletes = itertools.chain(plan.deletes("documents"), plan.deletes("projects"))
    total = plan.count("documents", deletes=True) + plan.count("projects", deletes=True)
    with run.progress("Measuring the deletes", total) as progress:
        for number, change in enumerate(deletes):
            chunks = index_rows = None
            if number < MAX_ROWS_MEASURED:
                is_document = change.container == "documents"
                chunks = run.services.container("chunks").count(partition=change.id) if is_document else 0
                try:
                    index_rows = _index_rows(run, change.id, is_document) if can_search else None
                except Failed as error:
                    can_search = False
                    run.warn(f"Index rows are unknown, and a live run's deletes would fail: {error}")
            table.add(*row_cells(change.container, change.row), chunks, index_rows)
            for name, count in (("chunks", chunks), ("indexRows", index_rows)):
                so_far = totals[name]
                totals[name] = None if count is None or so_far is None else so_far + count
            progress.advance()
    return Losses.model_validate(totals)


def _index_rows(run: Run, id: str, is_document: bool) -> int:
    index = run.services.index
    if not is_document:
        return int(index("projects").has(id))
    return index("chunks").count(f"documentId eq {literal(id)}") + index("documents").has(id)
