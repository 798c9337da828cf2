"""A rolled-out DEMI that holds only the few documents that a test puts in it."""

import json
from pathlib import Path

import pytest

from ops.jobs.backfill import Backfill
from ops.model.chunks import ParentFields
from ops.model.rows import ABSENT
from ops.sandbox.search import index_key
from tests.support import run

STAMPED_AT = "2025-02-02T00:00:00.000Z"


class Demi:
    def __init__(self, sandbox):
        self.sandbox, self.cosmos, self.search, self.faults = sandbox, sandbox.cosmos, sandbox.search, sandbox.faults
        self.state_file = Path("backfill-chunk-parent-fields.state.json")

    def add(self, id, project="1", chunks=2, *, stamped=False, token=None, **fields):
        row = {"id": id, "typeId": "letter", "sourceSystem": "eagle", "read": ["public"], **fields}
        row |= {} if project is ABSENT else {"projectId": project}
        row |= {"parentFieldsPending": True, "parentFieldsPendingAt": token} if token else {}
        self.cosmos.put("documents", row)
        copied = ParentFields().stamp(row, STAMPED_AT) if stamped else {"projectId": row.get("projectId")}
        copied["read"] = row["read"]
        self.cosmos.put_many(
            "chunks", ({"id": f"{id}::c{n:03}", "documentId": id, "content": "text", **copied} for n in range(chunks))
        )

    def add_orphan(self, chunk_id, project="1", **columns):
        row = {"id": index_key(chunk_id), "chunkId": chunk_id, "documentId": chunk_id.split("::")[0]}
        self.search.put("chunks", {**row, "projectId": project, **columns})
        return row["id"]

    def document(self, id):
        [row] = [row for row in self.cosmos.rows("documents") if row["id"] == id]
        return row

    def chunks(self, id):
        return [row for row in self.cosmos.rows("chunks") if row["documentId"] == id]

    def edit(self, id, **fields):
        row = self.document(id)
        self.cosmos.delete("documents", id, row.get("projectId", ABSENT))
        self.cosmos.put("documents", row | fields)

    def edit_chunks(self, id, which=slice(None), **fields):
        self.cosmos.put_many("chunks", [row | fields for row in self.chunks(id)[which]])

    def agrees(self, *ids):
        """Whether every chunk is stamped with its document's values, and the flag is down."""
        return all(
            not self.document(id).get("parentFieldsPending")
            and "parentFieldsVersion" in chunk
            and ParentFields().of(chunk) == ParentFields().of(self.document(id))
            for id in ids
            for chunk in self.chunks(id)
        )

    def indexed(self, column="chunkId"):
        return [row[column] for row in self.search.rows("chunks")]

    def state(self):
        return json.loads(self.state_file.read_text())

    def dry(self, env=None, **parameters):
        return run(Backfill, self.sandbox, env, **{"max_ru_per_second": 0, "concurrency": 1, **parameters})

    def live(self, env=None, **parameters):
        return self.dry(env, live=True, **parameters)


@pytest.fixture
def demi(empty):
    return Demi(empty)


@pytest.fixture
def old_demi(aged):
    return Demi(aged)
