"""The gates that only a seed has: on withdrawn projects, and on the keep file."""

from __future__ import annotations

from ops.demi.fetch import Fetch
from ops.model.ceiling import ceiling
from ops.runs.run import Run

MAX_NAMED = 5


def check_withdrawn_projects(run: Run, fetch: Fetch, withdrawn: int) -> None:
    run.gate(
        "withdrawn_projects",
        "Projects that Eagle no longer serves, and that would be capped at staff",
        withdrawn,
        limit=ceiling(len(fetch.stored_projects), fetch.max_surplus),
        remedy=f"Check EAGLE_API_BASE. If it is real, begin again with --max-surplus {withdrawn}.",
        table="withdrawn",
    )


def check_keep_ids(run: Run, fetch: Fetch, *, would_delete: bool) -> None:
    """Check that each kept id names a row. One that has lost a character spares nothing, and its row would go."""
    unknown = sorted(id for id in fetch.keep if not _names_a_row(fetch, id))
    named = ", ".join(unknown[:MAX_NAMED]) + (" and more" if len(unknown) > MAX_NAMED else "")
    if would_delete:
        remedy = f"Mend them, or take them out of the file: {named}."
        run.gate("keep_ids_known", "Ids in keep_ids that name no stored row", len(unknown), remedy=remedy)
        remedy = "It may have been saved empty by mistake. Fill it, or leave out --keep-ids."
        run.gate("keep_ids_given", "Keep files that hold no id", int(not fetch.keep), remedy=remedy)
    elif unknown:
        run.warn(f"Ids in keep_ids that name no stored row, and so spare nothing: {named}.")
    elif not fetch.keep:
        run.warn("The keep_ids file holds no ids, so it spares nothing.")


def _names_a_row(fetch: Fetch, id: str) -> bool:
    is_project = any(id in (row["id"], row.get("eagleId")) for row in fetch.stored_projects.values())
    if is_project or id in fetch.documents_under or fetch.work.is_stored(id):
        return True
    if not fetch.selection.chosen:
        return False
    documents = fetch.run.services.container("documents")  # a scoped run has read only some of them
    return bool(documents.with_ids([id], "c.id") or documents.count(partition=id))
