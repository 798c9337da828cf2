"""What the planned deletes would take with them, for a reviewer."""

from __future__ import annotations

import itertools
from collections import Counter

from ops.clients.search import literal
from ops.engine.describe import identify
from ops.engine.ledger import ROW_COLUMNS
from ops.engine.plan import Plan
from ops.errors import Failed
from ops.jobs.seed.stored import Stored
from ops.runs.run import Run

MAX_ROWS_MEASURED = 5000  # each costs two requests


def list_by_project(run: Run, stored: Stored, surplus_under: Counter[object]) -> None:
    columns = ("Project", "Name", "Surplus documents", "Stored documents", "Note")
    emptied = []
    for project_id, surplus in sorted(
        surplus_under.items(), key=lambda pair: -pair[1] / stored.documents_under[pair[0]]
    ):
        project, total = stored.projects.get(str(project_id)), stored.documents_under[project_id]
        name = identify("projects", project)[2] if project else "A notification or unknown project"
        note = "LOSES ALL ITS DOCUMENTS" if surplus == total else ""
        run.table("surplus_by_project", "Surplus by project", columns).add(str(project_id), name, surplus, total, note)
        emptied += [f"{name} ({project_id})"] if note else []
    if emptied:
        more = f", and {len(emptied) - 3:,} more" if len(emptied) > 3 else ""
        run.warn(f"Every document would be deleted from {', '.join(emptied[:3])}{more}.")


def measure_cascade(run: Run, plan: Plan) -> None:
    """Count the chunks and index rows of each. What can't be read is unknown."""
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
            table.add(*identify(change.container, change.row), chunks, index_rows)
            for name, count in (("chunks", chunks), ("indexRows", index_rows)):
                so_far = totals[name]
                totals[name] = None if count is None or so_far is None else so_far + count
            progress.advance()
    run.result.details["losses"] = totals


def _index_rows(run: Run, id: str, is_document: bool) -> int:
    index = run.services.index
    if not is_document:
        return int(index("projects").has(id))
    return index("chunks").count(f"documentId eq {literal(id)}") + index("documents").has(id)
