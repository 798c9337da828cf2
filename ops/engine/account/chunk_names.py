"""Names for the chunks in a run's lists. A chunk has none of its own, so it takes its document's and its project's."""

from __future__ import annotations

from collections.abc import Mapping

from ops.engine.plan.file import Plan
from ops.model.naming import SEALED, has_sealed_level, kind_of, name_of
from ops.runs.folder import RunFolder
from ops.runs.result import Result
from ops.runs.run import Run
from ops.runs.tables import read_rows


def read_chunk_names(run: Run, plan: Plan, project_names: Mapping[str, str]) -> dict[str, str]:
    """Return, by document id, the name to list for the chunks that the plan changes."""
    names: dict[str, str] = {}
    if ids := plan.partitions("chunks"):
        for row in run.services.container("documents").among("id", ids, "c.id, c.projectId, c.displayName, c.read"):
            project = project_names.get(row.get("projectId") or "")
            is_sealed = has_sealed_level(row) or names.get(row["id"]) == SEALED  # any copy may be
            names[row["id"]] = SEALED if is_sealed else name_of(row) + (f", in {project}" if project else "")
    return names


def listed_chunk_names(folder: RunFolder, result: Result) -> dict[str, str]:
    """Return the same names for a dead run, from the list of its plan."""
    path, table = folder.path / "planned_updated.csv", result.tables.get("planned_updated")
    rows = read_rows(path, table) if table and path.is_file() else ()
    return {document: name for kind, _, name, document, *_ in rows if kind == kind_of("chunks") and document}
