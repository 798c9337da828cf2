"""What applying a plan would take: its writes, and the chunks that would follow them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ops.clients.bounded import batched
from ops.demi.rows import select_list
from ops.demi.stamps import DOCUMENTS_AT_ONCE
from ops.engine.plan.file import Plan
from ops.model.changes import VISIBILITY, Change
from ops.model.chunks import wanted_chunk_read
from ops.model.deletion import DELETE_MARK
from ops.model.follow_ups import may_write_chunks
from ops.model.repairs import PutBack, Repair
from ops.model.rows import Row
from ops.runs.forecast import RU_PER_WRITE
from ops.runs.run import Run
from ops.runs.store import dump

# Cosmos charges about this to create a row, and twice as much to replace one.
_RU_PER_ROW, _RU_PER_KB = 5.5, 0.3
_RU_TO_READ_BACK = 1
_RU_PER_NEW_CHUNK = _RU_PER_ROW + 3.5 * _RU_PER_KB
_WRITES_OF = {"created": 1, "updated": 2, "moved": 4, "deleted": 3}  # in creates. A move and a delete have two steps


def row_charge(change: Change) -> float:
    """Estimate the request units that the change's own writes take."""
    size_kb = len(dump(change.row)) / 1024
    return _WRITES_OF[change.action] * (_RU_PER_ROW + _RU_PER_KB * size_kb) + _RU_TO_READ_BACK


def work_charge(work: Repair | PutBack) -> float:
    """Estimate the request units that a repair or a put-back takes."""
    if isinstance(work, Repair):
        return RU_PER_WRITE
    return RU_PER_WRITE + work.chunks * (_RU_PER_NEW_CHUNK if work.kind == "new text" else RU_PER_WRITE)


@dataclass
class ChunkWork:
    writes: int = 0  # with a flag to clear for each document
    ahead: int = 0  # chunks that were stamped at a later version than ours
    of_undeleted: list[tuple[Row, int]] = field(
        default_factory=list
    )  # each row that loses its delete mark, and its chunks

    @property
    def charge(self) -> float:
        return self.writes * RU_PER_WRITE


def survey_chunks(run: Run, plan: Plan) -> ChunkWork:
    """Read the chunks of the documents that the plan would change or delete, and count the work on them."""
    chunks, fields, work = run.services.container("chunks"), run.target.settings.parent_fields, ChunkWork()
    columns = select_list("documentId", "read", "isPublished", *fields.indexed)
    # At a later version than ours, any field that changes may be a parent field.
    changes = (
        change
        for change in plan.rewrites("documents")
        if set(change.fields) - VISIBILITY or may_write_chunks(change, fields)
    )
    with run.progress("Changed documents whose chunks were read") as progress:
        for batch in batched(changes, DOCUMENTS_AT_ONCE):
            rows = {change.id: change.row for change in batch if may_write_chunks(change, fields)}
            work.writes += len(rows)
            counts = Counter[str]()
            for chunk in chunks.among("documentId", (change.id for change in batch), columns):
                counts[chunk["documentId"]] += 1
                work.ahead += fields.is_ahead(chunk)
                if row := rows.get(chunk["documentId"]):
                    work.writes += bool(fields.why_stale(chunk, fields.of(row))) + (
                        wanted_chunk_read(chunk, row) is not None
                    )
            unmarking = (change for change in batch if DELETE_MARK in change.fields)
            work.of_undeleted += [(change.before or {}, counts[change.id]) for change in unmarking]
            progress.advance(len(batch))
    deleted = (change.id for change in plan.deletes("documents"))
    work.writes += sum(1 for _ in chunks.among("documentId", deleted, "c.id"))
    return work
