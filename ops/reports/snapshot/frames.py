"""Open a snapshot as DataFrames. This needs no Azure access and no environment variable."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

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
