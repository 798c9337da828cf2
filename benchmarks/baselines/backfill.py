"""The runbook's dry backfill: two partitions at a time, and one chunk query per document."""

from __future__ import annotations

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from azure.cosmos import CosmosClient

from ops.model.chunks import ParentFields

CONCURRENCY = 2
PAGE_SIZE = 1000
FIELDS = ParentFields()
COLUMNS = ", ".join(f"c.{name}" for name in ("id", *FIELDS.indexed))


def count_stale() -> dict[str, int]:
    with CosmosClient(os.environ["COSMOS_ENDPOINT"], os.environ["COSMOS_KEY"]) as client:
        database = client.get_database_client(os.environ["COSMOS_NOSQL_DATABASE"])
        documents, chunks = database.get_container_client("documents"), database.get_container_client("chunks")

        def walk(project: str) -> Counter[str]:
            counts: Counter[str] = Counter()
            query = f"SELECT {COLUMNS} FROM c"
            for document in documents.query_items(query, partition_key=project, max_item_count=PAGE_SIZE):
                wanted = FIELDS.of(document)
                found = list(chunks.query_items(query, partition_key=document["id"], max_item_count=PAGE_SIZE))
                stale = [chunk for chunk in found if FIELDS.why_stale(chunk, wanted)]
                counts.update(documents=1, chunks=len(found), planned=len(stale))
            return counts

        partitions = documents.query_items(
            "SELECT DISTINCT VALUE c.projectId FROM c", enable_cross_partition_query=True, max_item_count=PAGE_SIZE
        )
        with ThreadPoolExecutor(CONCURRENCY) as pool:
            return sum(pool.map(walk, map(str, partitions)), Counter[str]())
