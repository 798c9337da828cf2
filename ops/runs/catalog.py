"""The catalog of jobs: names, titles and summaries. It imports no job, so listing them is fast."""

from __future__ import annotations

from typing import NamedTuple


class CatalogEntry(NamedTuple):
    title: str  # of its report
    summary: str
    argument: str | None = None  # the parameter that is given without a flag
    takes_ids: bool = False  # plain arguments are added to --ids
    alert_counts: tuple[str, ...] = ()  # its own names on the last line. Each is unknown until the job gives it a value


JOBS = {
    "takedown": CatalogEntry(
        "Takedown",
        "Hide documents or projects from the public in every layer, and hold them there. Give ids or links first.",
        takes_ids=True,
    ),
    "verify": CatalogEntry(
        "Verify",
        "Compare Eagle, the rows, the chunks and the indexes, and mend what lies inside DEMI.",
        alert_counts=("exposed", "missing", "stale", "new", "unknown"),
    ),
    "explain": CatalogEntry(
        "Explain", "Say why one document or project shows, or doesn't. It can't write.", argument="id"
    ),
    "doctor": CatalogEntry(
        "Doctor", "Check this machine and each service against what the jobs assume. It can't write."
    ),
    "seed": CatalogEntry("Seed", "Fill projects, documents and boundaries from Track and Eagle."),
    "reconcile_review": CatalogEntry("Reconcile review", "Show what a reconciling seed would delete. It can't write."),
    "restore": CatalogEntry("Restore", "Undo a live run from its journal.", argument="run"),
    "backup": CatalogEntry("Backup", "Save the chunks to a folder or a Blob container. It writes nothing to DEMI."),
    "recover": CatalogEntry("Recover", "Give documents the text that they lack, from a backup, a dump or the index."),
    "backfill": CatalogEntry(
        "Chunk backfill", "Copy each document's parent fields onto its chunks, and purge orphaned index rows."
    ),
    "list_ids": CatalogEntry("List-id backfill", "Give stored documents the List ids that Eagle has for them."),
    "patch": CatalogEntry("Patch", "Set fields on the rows of one container, as a rule file says.", argument="rule"),
    "public_config": CatalogEntry("Public config", "Store the public keys of Eagle's live config."),
    "rollout": CatalogEntry(
        "Search rollout",
        "Apply search definitions, watch the indexer, or say where the rollout stands.",
        argument="action",
    ),
    "corpus_stats": CatalogEntry(
        "Corpus stats", "Take a Parquet snapshot of the corpus and describe it. It can't write."
    ),
}
