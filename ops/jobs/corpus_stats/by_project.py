"""Every project with its documents counted, as a list for a spreadsheet."""

from __future__ import annotations

from collections import Counter, defaultdict

from ops.jobs.corpus_stats.store import StoredSnapshot, rows_of
from ops.runs.run import Run

_COLUMNS = ["Project", "Id", "Documents", "Public", "Extracted", "Known size (MB)"]


def list_by_project(run: Run, snapshot: StoredSnapshot) -> None:
    """List the projects, largest first. Every document is in one row, so the column adds up to the corpus."""
    names = {
        project["id"]: "(sealed project)" if project["visibility"] == "sealed" else project["name"] or "(no name)"
        for project in rows_of(snapshot.table("projects"))
    }
    totals = defaultdict(Counter, {(name, id): Counter[str]() for id, name in names.items()})
    documents = snapshot.table("documents").select(["project_id", "parent", "visibility", "is_extracted", "file_size"])
    for document in rows_of(documents):
        id = document["project_id"] or ""
        homes = {"project": names.get(id), "unknown": "(not a stored project)", None: "(sealed documents)"}
        total = totals[homes.get(document["parent"]) or "(no project)", id]
        total["documents"] += 1
        total["public"] += document["visibility"] == "public"
        total["extracted"] += document["is_extracted"] is True
        total["bytes"] += document["file_size"] or 0

    table = run.table("documents_by_project", "The projects with the most documents", _COLUMNS)
    for (name, id), total in sorted(totals.items(), key=lambda item: (-item[1]["documents"], item[0])):
        if name == "(sealed documents)":
            table.add(name, id, total["documents"], 0, None, None)
        else:
            table.add(name, id, total["documents"], total["public"], total["extracted"], round(total["bytes"] / 1e6, 1))
