"""The catalog of jobs: names, titles and summaries. It imports no job, so listing them is fast."""

from __future__ import annotations

from typing import NamedTuple


class Listed(NamedTuple):
    title: str  # of its report
    summary: str
    argument: str | None = None  # the parameter that is given without a flag


JOBS = {
    "verify": Listed("Verify", "Compare Eagle, the rows, the chunks and the indexes, and mend what lies inside DEMI."),
    "explain": Listed("Explain", "Say why one document or project shows, or doesn't. It can't write.", argument="id"),
    "doctor": Listed("Doctor", "Check this machine and each service against what the jobs assume. It can't write."),
    "seed": Listed("Seed", "Fill projects, documents and boundaries from Track and Eagle."),
    "reconcile_review": Listed("Reconcile review", "Show what a reconciling seed would delete. It can't write."),
    "restore": Listed("Restore", "Undo a live run from its journal.", argument="run"),
    "backfill": Listed(
        "Chunk backfill", "Copy each document's parent fields onto its chunks, and purge orphaned index rows."
    ),
    "list_ids": Listed("List-id backfill", "Give stored documents the List ids that Eagle has for them."),
    "patch": Listed("Patch", "Set fields on the rows of one container, as a rule file says.", argument="rule"),
    "public_config": Listed("Public config", "Store the public keys of Eagle's live config."),
    "rollout": Listed(
        "Search rollout",
        "Apply search definitions, watch the indexer, or say where the rollout stands.",
        argument="action",
    ),
    "corpus_stats": Listed("Corpus stats", "Take a Parquet snapshot of the corpus and describe it. It can't write."),
}
