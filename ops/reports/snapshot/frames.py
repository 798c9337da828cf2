"""Open a snapshot as DataFrames. This needs no Azure access and no environment variable."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import pandas as pd
import pyarrow as pa

from ops.errors import Refused
from ops.jobs.corpus_stats.store import Manifest, StoredSnapshot
from ops.runs.paths import read_path, run_folder_for

# Without these, one missing size would turn the whole column into floats.
_NULLABLE = {pa.string(): pd.StringDtype(), pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    projects: pd.DataFrame
    documents: pd.DataFrame
    chunks: pd.DataFrame
    districts: pd.DataFrame
    manifest: Manifest

    def __repr__(self) -> str:
        manifest = self.manifest
        counts = self.manifest.counts
        chunks = "chunks not counted" if counts.chunks is None else f"{counts.chunks:,} chunks"
        return (
            f"<Snapshot of {manifest.environment}, {manifest.taken_at:%Y-%m-%d %H:%M} UTC: "
            f"{counts.projects:,} projects, {counts.documents:,} documents, {chunks}>"
        )


class _NoSnapshot:
    """Stands in for a notebook's `s` until its run has a snapshot, so that no cell shows an earlier run's rows."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # IPython and debuggers probe for such names
            raise AttributeError(name)
        raise Refused("No snapshot is open. Run the cells from the first, and deal with any message that stops them.")


NO_SNAPSHOT = _NoSnapshot()


def open_snapshot(path: str | Path) -> Snapshot:
    """Open the snapshot at `path`, which is a corpus-stats run folder or the snapshot folder in it."""
    stored = StoredSnapshot.open(run_folder_for(read_path("path", path)))

    def frame(name: str) -> pd.DataFrame:
        typed: pd.DataFrame = stored.table(name).to_pandas(types_mapper=_NULLABLE.get)
        return typed

    projects = frame("projects")
    documents = frame("documents")
    chunks = frame("chunks")
    # The two joins that nearly every question needs.
    names = projects.set_index("id")["name"].reindex(documents["project_id"].where(documents["parent"] == "project"))
    documents["project"] = names.array
    documents["chunks"] = chunks.set_index("document_id")["chunks"].reindex(documents["id"]).array
    return Snapshot(projects, documents, chunks, frame("districts"), stored.manifest)
