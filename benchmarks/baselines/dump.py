"""The team's dump: one query for every chunk, and a line of JSON for each."""

from __future__ import annotations

import json
import os
from pathlib import Path

from azure.cosmos import CosmosClient

PAGE_SIZE = 1000  # as their script has it


def write_lines() -> dict[str, int]:
    lines = 0
    with CosmosClient(os.environ["COSMOS_ENDPOINT"], os.environ["COSMOS_KEY"]) as client:
        chunks = client.get_database_client(os.environ["COSMOS_NOSQL_DATABASE"]).get_container_client("chunks")
        with Path("dump.ndjson").open("w", encoding="utf-8") as file:
            for chunk in chunks.query_items(
                "SELECT * FROM c", enable_cross_partition_query=True, max_item_count=PAGE_SIZE
            ):
                file.write(json.dumps(chunk) + "\n")
                lines += 1
    Path("dump.ndjson").unlink()
    return {"chunks": lines}
