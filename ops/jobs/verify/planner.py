"""Verify's planner: what a row or a chunk should be, going by DEMI alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ops.clients.cosmos import Container
from ops.demi.rows import copies_of
from ops.jobs.verify import problems
from ops.jobs.verify.problems import Problem
from ops.model import acl
from ops.model.changes import Change
from ops.model.chunks import current_copy, wanted_chunk_read
from ops.model.documents import no_wider_than, own_read
from ops.model.moves import no_wider_than_other_copies
from ops.model.origin import DATASETS
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.rows import Row


class Mend(NamedTuple):
    problem: Problem
    before: Row
    after: Row


def mends_of(container: str, row: Row, copies: Sequence[Row], parents: Parents) -> list[Mend]:
    """Return the steps that make a project or document no more visible than it may be, and isPublished right."""
    if acl.is_sealed(row) or not isinstance(row.get("read"), list):
        return []
    mends = []

    def mend(problem: Problem, better: Row) -> Row:
        is_flag_mended = better.get("isPublished") is not row.get("isPublished")
        if better["read"] == row["read"] and own_read(better) == own_read(row) and not is_flag_mended:
            return row
        mends.append(Mend(problem, row, better))
        return better

    if container == "documents":
        row = mend(problems.WIDER_THAN_PARENT, parents.capped(row))
        row = mend(problems.WIDER_THAN_COPY, no_wider_than_other_copies(row, copies))
    if row.get("isDeleted"):
        limit = {"read": acl.read_for(acl.STAFF), "ownRead": own_read(row)}
        row = mend(problems.DELETED_BUT_SHOWN, no_wider_than(row, limit, keeps_own=container == "documents"))
    if acl.is_public(row["read"]):
        mend(problems.PUBLIC_BUT_UNPUBLISHED, acl.with_read(row, row["read"]))
    elif row.get("isPublished"):
        mend(problems.PUBLISHED_BUT_HIDDEN, acl.with_read(row, row["read"]))
    return mends


def mended(container: str, row: Row, copies: Sequence[Row], parents: Parents) -> Row:
    mends = mends_of(container, row, copies, parents)
    return mends[-1].after if mends else row


@dataclass(frozen=True)
class RepairPlanner:
    """Decides a row again after a conflict."""

    documents: Container
    changes_of_other_rows: Callable[[str, list[Row]], Iterable[Change]]  # of any container but the three with an index

    def __call__(self, found: Found) -> Iterator[Change]:
        if found.container == "chunks":
            yield from self._of_chunks(found.rows)
        elif found.container in DATASETS:
            for copies in found.copies.values():
                for row in copies:
                    yield Change(found.container, row, mended(found.container, row, copies, found.parents))
        else:
            yield from self.changes_of_other_rows(found.container, found.rows)

    def _of_chunks(self, chunks: list[Row]) -> Iterator[Change]:
        self.documents.catch_up()
        documents = copies_of(self.documents, [chunk["documentId"] for chunk in chunks])
        for chunk in chunks:
            if not (copies := documents[chunk["documentId"]]):
                continue
            document = no_wider_than_other_copies(current_copy(copies), copies)
            if (read := wanted_chunk_read(chunk, document)) is not None:
                yield Change("chunks", chunk, acl.with_read(chunk, read))
